"""Loads one page in a new browser, records a trace of that, and reads it as any other trace is read."""

import asyncio
import json
import os
import re
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.json import encode
from yarl import URL

from grantline.connectors.api import Call, Context, Finding, Found
from grantline.connectors.browser import archive, capabilities, chromium, trace
from grantline.connectors.browser.items import Items
from grantline.connectors.browser.proxy import MAX_BYTES, Proxy
from grantline.connectors.browser.recording import Recording
from grantline.connectors.browser.settings import Address, BrowserSettings
from grantline.connectors.pages import masks_in
from grantline.connectors.tests.folder import Damaged
from grantline.contract.errors import CallError
from grantline.guards.redaction import Redactor

if TYPE_CHECKING:
    from playwright.async_api import Browser, Page

_MAX_BROWSERS = 2
_SETTLE_SECONDS = 2
_EVENT_BYTES = 24 << 10
_MAX_BLOCKED = 20
_NETWORK_ERROR = re.compile(r"net::ERR_\w+")

_TEXT_HOLDERS = """() => {
  const holders = [], roots = [document];
  for (const root of roots) {
    const walker = document.createTreeWalker(root);
    for (let node; (node = walker.nextNode()); ) {
      if (node.shadowRoot) roots.push(node.shadowRoot);
      if (node.nodeName == "INPUT" || node.nodeName == "TEXTAREA") holders.push([node, "value"]);
      else if (node.nodeType == 3 && !/^(SCRIPT|STYLE)$/i.test(node.parentNode.nodeName)) holders.push([node, "data"]);
    }
  }
  return holders.filter(([node, key]) => node[key].trim().length > 3);
}"""
_READ = "holders => JSON.stringify(holders.map(([node, key]) => node[key]))"
_WRITE = "(holders, changes) => changes.forEach(([at, text]) => holders[at][0][holders[at][1]] = text)"


@dataclass
class _Visit:
    recording: Recording
    url: str
    status: int | None = None
    picture: bytes | None = None
    notes: list[str] = field(default_factory=list)


class Captures:
    def __init__(self, settings: BrowserSettings, context: Context) -> None:
        self._settings, self._context = settings, context
        self._allowed = frozenset(filter(None, map(Address.of, settings.origins)))
        self._turns = asyncio.Semaphore(_MAX_BROWSERS)
        self._running: set[asyncio.Task[Found]] = set()

    async def close(self) -> None:
        await asyncio.gather(*self._running, return_exceptions=True)

    async def check(self) -> list[Finding]:
        try:
            async with self._browser():
                return []
        except CallError as error:
            return [Finding("error", error.message)]

    async def capture_page(self, arguments: capabilities.CapturePage, call: Call) -> Found:
        if self._context.objects is not None:
            raise CallError("denied", "Your role reaches only some recordings of this resource, and no live page.")
        url, proxy = self._admitted(arguments.url), Proxy(self._allowed)
        await proxy.vet(Address(url.raw_host or "", url.port or 0))
        await self._turns.acquire()
        # Cancelling Playwright as it starts or stops would strand its processes, so the task minds the deadline itself.
        self._running.add(task := asyncio.create_task(self._capture(str(url), proxy, arguments, call)))
        task.add_done_callback(self._finished)
        return await asyncio.shield(task)

    def _finished(self, task: asyncio.Task[Found]) -> None:
        self._running.discard(task)
        self._turns.release()
        if not task.cancelled():
            task.exception()  # if its caller has left, asyncio would log it

    def _admitted(self, written: str) -> URL:
        if Address.of(written) is None or (url := URL(written)).scheme not in ("http", "https") or "\\" in written:
            raise CallError("invalid_arguments", "Give a whole http:// or https:// URL.")
        if url.raw_user or url.raw_password:
            raise CallError("invalid_arguments", "Give the URL without a user or password: pages load signed out.")
        origins = self._settings.origins
        allowed = {(each.scheme, each.raw_host, each.port) for each in map(URL, origins)}
        if (url.scheme, url.raw_host, url.port) not in allowed:
            raise CallError("denied", f"That URL is outside the resource's `origins`: {', '.join(origins)}")
        return url

    @asynccontextmanager
    async def _browser(self) -> AsyncIterator["Browser"]:
        """What it fetches for itself meets a proxy that refuses everything."""
        if find_spec("playwright") is None:
            raise CallError("source_unavailable", "Capturing a page needs an extra: pip install 'grantline[browser]'.")
        await asyncio.to_thread(import_module, "playwright.async_api")  # it takes long enough to hold up other calls
        from playwright.async_api import async_playwright

        async with Proxy(()).serving() as closed, async_playwright() as playwright:
            browser = await chromium.launch(playwright, self._settings, closed.url)
            try:
                yield browser
            finally:
                await browser.close()

    async def _capture(self, url: str, proxy: Proxy, arguments: capabilities.CapturePage, call: Call) -> Found:
        async with proxy.serving(), self._browser() as browser, asyncio.timeout(call.seconds_left):
            from playwright.async_api import Error

            try:
                visit = await _visit(browser, proxy, url, call, arguments.screenshot and self._settings.screenshots)
            except Error:
                raise CallError("source_unavailable", "The page crashed or closed itself before it was read.") from None
            except Damaged as damage:
                raise damage.error("the page's trace") from None
        return await asyncio.to_thread(_found, visit, proxy, arguments.verbose, call.redactor)


async def _visit(browser: "Browser", proxy: Proxy, url: str, call: Call, wants_picture: bool) -> _Visit:
    from playwright.async_api import Error
    from playwright.async_api import TimeoutError as Slow

    def share(part: float) -> float:
        """Of the time left, in ms. Never 0, which Playwright takes for no limit."""
        return max(1, call.seconds_left * part * 1000)

    context = await browser.new_context(proxy=chromium.through(proxy.url), accept_downloads=False)
    await context.tracing.start(snapshots=True)  # without snapshots, no requests are recorded
    page, status, notes = await context.new_page(), None, []
    navigations: list[str] = []
    page.on("request", lambda each: navigations.append(each.url) if each.is_navigation_request() else None)
    try:
        response = await page.goto(url, wait_until="commit", timeout=share(0.5))
        status = response.status if response else None
    except Slow:
        raise CallError("timeout", "The page's server did not answer in time. Try again, or raise `timeout`.") from None
    except Error as error:
        raise _failure(error.message, proxy, navigations[-1] if navigations else url) from None
    try:
        await page.wait_for_load_state("load", timeout=share(0.4))
        with suppress(Slow):
            await page.wait_for_load_state("networkidle", timeout=min(share(0.3), _SETTLE_SECONDS * 1000))
    except Slow:
        notes.append("The page had not finished loading.")
    with tempfile.TemporaryDirectory(prefix="grantline-") as folder:
        await context.tracing.stop(path=Path(folder, "trace.zip"))
        visit = _Visit(await asyncio.to_thread(_read, Path(folder, "trace.zip"), call), page.url, status, notes=notes)
    try:
        async with asyncio.timeout(share(0.6) / 1000):
            visit.recording.title = await page.title()
            if wants_picture:
                await _mask_text(page, lambda text: visit.recording.secrets.clean(text, call.redactor))
                visit.picture = await page.screenshot(type="jpeg", quality=80)
    except (TimeoutError, Error):
        notes.append("The page was too busy, or kept navigating, so there is no screenshot.")
    return visit


def _failure(message: str, proxy: Proxy, last_url: str) -> CallError:
    if (address := Address.of(last_url)) and (refusal := proxy.refusals.get(address)):
        return CallError(refusal.code, f"The page was not loaded. {refusal.message}")
    cause = _NETWORK_ERROR.search(message)
    return CallError("source_unavailable", f"The page did not load: {cause[0] if cause else 'it may be a download'}.")


def _read(file: Path, call: Call) -> Recording:
    def mind_deadline() -> None:
        if call.seconds_left < 0:
            raise TimeoutError

    with archive.opened(os.open(file, os.O_RDONLY)) as opened:
        return trace.read(opened, mind_deadline)


async def _mask_text(page: "Page", clean: Callable[[str], str]) -> None:
    """Masks the page's own text, since nothing can be masked once it is a picture."""

    def changes(texts: str) -> list[list[int | str]]:
        return [[at, new] for at, text in enumerate(json.loads(texts)) if (new := clean(str(text))) != text]

    for frame in page.frames:
        if frame.url:  # a lazy frame that never loaded would never answer
            holders = await frame.evaluate_handle(_TEXT_HOLDERS)
            await holders.evaluate(_WRITE, await asyncio.to_thread(changes, await holders.evaluate(_READ)))


def _found(visit: _Visit, proxy: Proxy, verbose: bool, redactor: Redactor) -> Found:
    recording = visit.recording
    recording.events = [event for event in recording.events if event.kind != "step"]  # they are our own
    for event in recording.events:
        address = Address.of(str(event.fields["url"])) if event.kind == "request" and event.failed else None
        if address in proxy.refusals:
            event.fields["error"] = proxy.refusals[address].message
    place = recording.secrets.clean(visit.url, redactor, 300)
    items = Items(recording, place, time.time(), redactor)
    blocked = sorted(str(address) for address, refusal in proxy.refusals.items() if refusal.code == "denied")
    shown = [
        items.overview(url=place, status=visit.status, blocked=[items.clean(each) for each in blocked[:_MAX_BLOCKED]])
    ]
    events, room = list(items.numbered(None, verbose)), _EVENT_BYTES
    for at, (number, event) in enumerate(events):
        if (room := room - len(encode(item := items.event(number, event)))) < 0:
            visit.notes.append(f"{len(events) - at} later events are left out.")
            break
        shown.append(item)
    if len(blocked) > _MAX_BLOCKED:
        visit.notes.append(f"Only the first {_MAX_BLOCKED} blocked hosts are listed.")
    if proxy.bytes_left <= 0:
        visit.notes.append(f"The page was cut off after {MAX_BYTES >> 20} MiB of traffic.")
    masks = masks_in(shown)
    if visit.picture:
        shown.append(items.screenshot(max((event.end for event in recording.events), default=0), visit.picture))
    return Found(shown, redactions=masks, notes=visit.notes)
