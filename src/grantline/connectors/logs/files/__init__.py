"""The `logfiles` kind of resource. Every command imports this, so what reads the files is loaded on use."""

import glob
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from grantline.connectors.api import Connector, Context, Proposal
from grantline.connectors.logs.family import offers
from grantline.connectors.logs.files.settings import LOG_NAMES, LogFilesSettings
from grantline.guards.paths import matcher

if TYPE_CHECKING:
    from grantline.connectors.logs.files.folder import LogFolder

_USUAL_FOLDERS = ("logs", "log", "var/log", "var/logs", "storage/logs", "runtime/logs", "tmp/logs", "*/logs", "*/log")
_NOT_THE_PROJECTS = (".", "node_modules", "vendor", "test", "fixtures")


@asynccontextmanager
async def _open(settings: LogFilesSettings, context: Context) -> AsyncIterator["LogFolder"]:
    from grantline.connectors.logs.files.folder import LogFolder

    yield LogFolder(settings, context)


def _files(settings: LogFilesSettings, folder: Path) -> list[Path]:
    root, globs = settings.place()
    anchored = (each.lstrip("/") if "/" in each else f"**/{each}" for each in globs)
    return [Path(glob.escape(str(root)), each) for each in anchored]


def _detect(project: Path) -> Iterator[Proposal]:
    is_log = matcher(LOG_NAMES)
    usual = (path for pattern in _USUAL_FOLDERS for path in sorted(glob.glob(pattern, root_dir=project)))
    for path in dict.fromkeys(usual):
        folder = project / path
        ours = not path.startswith(_NOT_THE_PROJECTS) and folder.resolve() == project.resolve() / path
        if ours and any(is_log(name) for _, _, names in os.walk(folder) for name in names):
            yield Proposal(path.replace("/", "_"), {"path": path})
    if any(path.is_file() for path in project.glob("*.log")):
        yield Proposal("root_logs", {"path": "*.log"})


connector: Connector[LogFilesSettings, "LogFolder"] = Connector(
    version="1",
    settings=LogFilesSettings,
    open=_open,
    imports=lambda settings: [f"{__name__}.folder", "grantline.connectors.logs.answers"],
    offers=lambda name, settings, pins: offers(lambda folder, call: folder),
    check=lambda folder, call: folder.check(call),
    files=_files,
    exclusive=True,
    detect=_detect,
    limits_objects=True,
)
