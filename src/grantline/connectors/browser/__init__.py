"""The `browser` kind of resource. Every command imports this, so the readers and Playwright are loaded on use."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from grantline.config.lock import Pins
from grantline.connectors.api import Call, Connector, Context, Finding, Found, Offer, Proposal, Withheld
from grantline.connectors.browser import capabilities
from grantline.connectors.browser.settings import BrowserSettings
from grantline.connectors.tests.folder import proposed, survey
from grantline.contract.capability import Capability

if TYPE_CHECKING:
    from grantline.connectors.browser.capture import Captures
    from grantline.connectors.browser.recordings import Recordings

# Besides the recordings: an unpacked trace, and the page's text that Playwright saves on a failure, passwords included.
_RAW_FILES = ("*.har", "*.zip", "*.trace", "*.network", "error-context.md")


class Client(NamedTuple):
    settings: BrowserSettings
    recordings: "Recordings"
    captures: "Captures"


@asynccontextmanager
async def _open(settings: BrowserSettings, context: Context) -> AsyncIterator[Client]:
    from grantline.connectors.browser.capture import Captures
    from grantline.connectors.browser.recordings import Recordings

    client = Client(settings, Recordings(settings, context), Captures(settings, context))
    try:
        yield client
    finally:
        await client.captures.close()


def _reading(capability: Capability) -> Offer[Client]:
    async def handler(client: Client, arguments: Any, call: Call) -> Found:
        answer: Callable[[Any, Call], Found] = getattr(client.recordings, capability.id.removeprefix("browser."))
        return await asyncio.to_thread(answer, arguments, call)

    return Offer(capability, handler)


def _offers(name: str, settings: BrowserSettings, pins: Pins) -> Iterator[Offer[Client] | Withheld]:
    for capability in (capabilities.LIST_RECORDINGS, capabilities.GET_RECORDING, capabilities.GET_SCREENSHOT):
        if settings.path is None:
            yield Withheld(capability.id, "the resource has no `path` of recordings")
        elif capability is capabilities.GET_SCREENSHOT and not settings.screenshots:
            yield Withheld(capability.id, "the resource says `screenshots = false`")
        else:
            yield _reading(capability)
    if settings.origins:
        yield Offer(capabilities.CAPTURE_PAGE, lambda client, *rest: client.captures.capture_page(*rest))
    else:
        yield Withheld(capabilities.CAPTURE_PAGE.id, "the resource lists no `origins` that a page may load from")


async def _check(client: Client, call: Call) -> list[Finding]:
    findings = await asyncio.to_thread(client.recordings.check, call) if client.settings.path else []
    return findings + (await client.captures.check() if client.settings.origins else [])


def _files(settings: BrowserSettings, folder: Path) -> Iterator[Path]:
    for place in settings.places():
        if place.suffix.lower() in (".har", ".zip"):
            yield place
        else:
            yield from (place / "**" / name for name in _RAW_FILES)


def _detect(project: Path) -> Iterator[Proposal]:
    places: list[Path] = []
    for folder, names in survey(project):
        found = [folder / name for name in names if name.lower().endswith((".har", ".har.zip", "trace.zip"))]
        if not folder.parts:
            places += found
        elif found and not any(folder.is_relative_to(place) for place in places):
            # Playwright makes a new folder for each test, so the one above them is the place to watch.
            places.append(next((each for each in folder.parents if each.name == "test-results"), folder))
    if places:
        yield Proposal("browser", proposed(places))


connector = Connector(
    version="1",
    settings=BrowserSettings,
    open=_open,
    imports=lambda settings: [f"{__name__}.capture", f"{__name__}.recordings"],
    offers=_offers,
    check=_check,
    files=_files,
    exclusive=True,
    detect=_detect,
    limits_objects=True,
)
