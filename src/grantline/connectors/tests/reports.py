"""The `reports` kind of resource. Every command imports this, so what reads the files is loaded on use."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grantline.connectors.api import Call, Connector, Context, Finding, Found, Offer, Proposal
from grantline.connectors.tests import capabilities
from grantline.connectors.tests.folder import RunFolderSettings, proposed, survey
from grantline.contract.capability import Capability

if TYPE_CHECKING:
    from grantline.connectors.tests.answers import Reports

_USUAL_FOLDERS = ("surefire-reports", "failsafe-reports", "test-results", "test-reports", "allure-results")
_JUNIT_OPENING = re.compile(rb"<testsuites?[\s>]")
_SNIFFED_PER_FOLDER = 20


class ReportsSettings(RunFolderSettings, frozen=True, kw_only=True):
    path: Path


@asynccontextmanager
async def _open(settings: ReportsSettings, context: Context) -> AsyncIterator["Reports"]:
    from grantline.connectors.tests.answers import Reports

    yield Reports(settings, context)


def _offer(capability: Capability) -> Offer["Reports"]:
    async def handler(reports: "Reports", arguments: Any, call: Call) -> Found:
        found: Found = await reports.run(methodcaller(capability.id.removeprefix("tests."), arguments), call)
        return found

    return Offer(capability, handler)


async def _check(reports: "Reports", call: Call) -> list[Finding]:
    return await reports.run(lambda view: view.check(), call)


def _detect(project: Path) -> Iterator[Proposal]:
    from grantline.connectors.tests.catalogue import is_allure

    places: list[Path] = []
    for folder, names in survey(project):
        if any(folder.is_relative_to(place) for place in places):
            continue
        sniffed = [name for name in names if name.lower().endswith(".xml")][:_SNIFFED_PER_FOLDER]
        reports = [folder / name for name in sniffed if _is_junit(project / folder / name)]
        if not folder.parts:
            places += reports
        elif reports or any(map(is_allure, names)):
            usual = [each for each in (folder, *folder.parents) if each.name in _USUAL_FOLDERS]
            places.append(usual[0] if usual else folder)
    if places:
        yield Proposal("tests", proposed(places))


def _is_junit(file: Path) -> bool:
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as opened:
                return bool(_JUNIT_OPENING.search(opened.read(1024)))
    return False


def _files(settings: ReportsSettings, folder: Path) -> Iterator[Path]:
    for place in settings.places():
        if place.suffix.lower() == ".xml" or settings.path != folder or settings.include is not None:
            yield place
        else:  # the whole project is searched, but the rest of it is not this resource's
            yield from (place / "**" / name for name in ("*.xml", "*-result.json", "*-container.json", "*-attachment*"))


connector = Connector(
    version="1",
    settings=ReportsSettings,
    open=_open,
    imports=lambda settings: [f"{__package__}.answers"],
    offers=lambda name, settings, pins: map(_offer, capabilities.ALL),
    check=_check,
    files=_files,
    detect=_detect,
    limits_objects=True,
)
