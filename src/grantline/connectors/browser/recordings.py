"""The three capabilities over a folder of traces and HAR files. They block, and so run in a thread."""

import math
import os
import threading
from bisect import bisect_right
from collections import OrderedDict
from itertools import islice

from grantline.connectors.api import Call, Context, Finding, Found
from grantline.connectors.browser import archive, capabilities, har, trace
from grantline.connectors.browser.items import Items
from grantline.connectors.browser.recording import Event, Picture, Recording
from grantline.connectors.browser.secrets import MAX_BODY_BYTES
from grantline.connectors.browser.settings import BrowserSettings
from grantline.connectors.pages import Page, changed, masks_in
from grantline.connectors.tests.folder import Damaged, Oversized, RunFolder, Stamp
from grantline.connectors.tests.model import short_id
from grantline.contract.errors import CallError
from grantline.guards.paths import shown

MAX_HAR_BYTES = 128 << 20
_ENDINGS = (".har", ".zip")
_KEPT_FILES = 200
_KEPT_BYTES = 256 << 20  # of the files; what is kept of them is much smaller
_DRAWING_MS = 100


class Recordings:
    def __init__(self, settings: BrowserSettings, context: Context) -> None:
        self._settings, self._context = settings, context
        self._kept: OrderedDict[str, tuple[Stamp, Recording | CallError | None]] = OrderedDict()
        self._lock = threading.Lock()

    def check(self, call: Call) -> list[Finding]:
        try:
            found = self.list_recordings(capabilities.ListRecordings(), call)
        except CallError as error:
            return [Finding("warning", error.message)]
        nothing = [] if found.items else ["No Playwright trace or HAR file was found. Check `path` and `include`."]
        return [Finding("warning", note) for note in found.notes or nothing]

    def list_recordings(self, arguments: capabilities.ListRecordings, call: Call) -> Found:
        folder, words = RunFolder(self._settings, self._context, call), arguments.query.casefold().split()
        files = folder.files(_ENDINGS)
        keys = sorted((-stamp.modified, shown(path), path) for path, stamp in files.items())
        page, following, errors = Page(call), None, []
        for age, place, path in keys:
            was_sent = call.position is not None and [age, place] < call.position
            if was_sent or not all(word in place.casefold() for word in words):
                continue
            content = None if page.full else self._content(folder, path, files[path])
            if isinstance(content, CallError):
                errors.append(content)
            elif page.full or (content and not page.add(Items(content, place, -age, call.redactor).overview())):
                following = [age, place]
                break
        if errors and not page.items and call.position is None:
            raise CallError(errors[0].code, errors[0].message)
        notes = [*folder.notes, *(error.message for error in errors)]
        return Found(page.items, following, None, masks_in(page.items), notes)

    def get_recording(self, arguments: capabilities.GetRecording, call: Call) -> Found:
        folder = RunFolder(self._settings, self._context, call)
        path, stamp, recording = self._named(folder, arguments.id)
        version, start = call.position or (short_id(stamp), 0)
        if version != short_id(stamp):
            raise changed(path)
        items, page, following = Items(recording, shown(path), stamp.modified, call.redactor), Page(call), None
        if call.position is None:
            page.add(items.overview())
        for at, (number, event) in islice(enumerate(items.numbered(arguments.only, arguments.verbose)), start, None):
            folder.mind_deadline()
            if not page.add(items.event(number, event)):
                following = version, at
                break
        return Found(page.items, following, version, masks_in(page.items))

    def get_screenshot(self, arguments: capabilities.GetScreenshot, call: Call) -> Found:
        folder = RunFolder(self._settings, self._context, call)
        written, mark, number = arguments.id.rpartition("#")
        names_event = bool(mark) and number.isdecimal() and len(number) < 10
        path, stamp, recording = self._named(folder, written if names_event else arguments.id)
        if not recording.pictures:
            raise CallError("not_found", f"`{shown(path)}` holds no screenshots. Record a trace with them turned on.")
        if names_event and not 1 <= int(number) <= len(recording.events):
            raise CallError("not_found", "There is no such event. `browser.get_recording` gives their ids.")
        event = recording.events[int(number) - 1] if names_event else _last_failure(recording)
        at, member = _picture(recording, event.end if event else math.inf)
        try:
            with archive.opened(folder.confinement.open(path)) as opened:
                if member not in opened:
                    raise CallError("conflict", f"`{shown(path)}` has just changed. Call again.")
                data = opened.read(member, capabilities.MAX_IMAGE_BYTES)
            item = Items(recording, shown(path), stamp.modified, call.redactor).screenshot(at, data)
        except Damaged as damage:
            raise damage.error(path) from None
        return Found([item], version=short_id(stamp))

    def _named(self, folder: RunFolder, written: str) -> tuple[str, Stamp, Recording]:
        path = folder.confinement.parse(written)
        stamp = folder.files(_ENDINGS).get(path)
        content = self._content(folder, path, stamp) if stamp else None
        if isinstance(content, CallError):
            raise CallError(content.code, content.message)
        if not stamp or not content:
            raise CallError("not_found", "There is no such recording. `browser.list_recordings` gives their ids.")
        return path, stamp, content

    def _content(self, folder: RunFolder, path: str, stamp: Stamp) -> Recording | CallError | None:
        with self._lock:
            if path not in self._kept or self._kept[path][0] != stamp:
                folder.mind_deadline()
                try:
                    self._kept[path] = stamp, _read(folder, path)
                except Damaged as damage:
                    self._kept[path] = stamp, damage.error(path)
                except CallError as error:
                    return error
            self._kept.move_to_end(path)
            while len(self._kept) > 1 and self._keeps_too_much():
                self._kept.popitem(last=False)
            return self._kept[path][1]

    def _keeps_too_much(self) -> bool:
        return len(self._kept) > _KEPT_FILES or sum(stamp.size for stamp, _ in self._kept.values()) > _KEPT_BYTES


def _read(folder: RunFolder, path: str) -> Recording | None:
    """None for a zip file of something else."""
    descriptor = folder.confinement.open(path)
    if path.lower().endswith(".har"):
        with open(descriptor, "rb") as file:
            if os.fstat(descriptor).st_size > MAX_HAR_BYTES:
                raise Oversized(f"is over {MAX_HAR_BYTES >> 20} MiB, the most that is read. Export it without content")
            return har.read(file.read(), lambda name: b"", folder.mind_deadline)
    with archive.opened(descriptor) as opened:
        if opened.names(".trace"):
            return trace.read(opened, folder.mind_deadline)
        if names := opened.names(".har"):
            data = opened.read(names[0], MAX_HAR_BYTES)
            return har.read(data, lambda name: opened.new_body(name, MAX_BODY_BYTES), folder.mind_deadline)
    return None


def _picture(recording: Recording, moment: float) -> Picture:
    """A frame arrives a little after what it shows."""
    for until in (moment + _DRAWING_MS, moment):
        picture = recording.pictures[max(0, bisect_right(recording.pictures, until, key=lambda each: each.at) - 1)]
        if not any(start <= picture.at <= end for start, end in recording.exposures):
            return picture
    problem = "A password or token stood readable in a field at that moment, so the picture is withheld."
    raise CallError("denied", f"{problem} Ask for an event before it was typed, or on a later page.")


def _last_failure(recording: Recording) -> Event | None:
    """An earlier one was caught, or the test would have stopped there."""
    return next((event for event in reversed(recording.events) if event.kind == "step" and event.failed), None)
