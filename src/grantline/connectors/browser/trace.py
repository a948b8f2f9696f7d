"""Reads a Playwright trace. Only the parts named here are kept: no page, header, body, argument or result."""

import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct, field

from grantline.connectors.browser.archive import Archive
from grantline.connectors.browser.har import Time, request_event, without_data
from grantline.connectors.browser.keyboard import Keyboard, is_shown_key
from grantline.connectors.browser.recording import Event, Picture, Recording
from grantline.connectors.browser.secrets import MAX_BODY_BYTES
from grantline.connectors.tests.folder import Damaged, Oversized

VERSIONS = range(7, 11)
_MAX_LINES = 2_000_000
_RUNNER = "test.trace"
_SNAPSHOT = re.compile(rb'\{"type": ?"frame-snapshot"')
_HOUSEKEEPING = re.compile(r"hook|fixture|attach|test\.attach")
_ARGUMENTS = re.compile(r'(?: \w+)?\(.*|".*', re.DOTALL)


class _Failure(Struct):
    message: str = ""


class _Attachment(Struct):
    content_type: str = field(default="", name="contentType")
    name: str = ""
    file: str | None = None
    sha1: str | None = None


class _Line(Struct, rename="camel"):
    """The fields of all the kinds of line that are read."""

    type: str
    version: int = 0
    wall_time: Time | None = None
    monotonic_time: Time | None = None
    call_id: str = ""
    start_time: Time = 0
    end_time: Time = 0
    time: Time = 0
    timestamp: Time = 0
    title: str | None = None
    api_name: str | None = None
    method: str = ""
    params: dict[str, Any] | None = None
    error: _Failure | None = None
    attachments: list[_Attachment] | None = None
    message: str = ""
    message_type: str = ""
    text: str | None = None
    location: dict[str, Any] | None = None
    file: str | None = None
    sha1: str | None = None
    snapshot: Any = None


def read(archive: Archive, mind_deadline: Callable[[], None]) -> Recording:
    reader, count = _Reader(archive), 0
    for name in (*archive.names(".trace"), *archive.names(".network")):
        for number, line in enumerate(archive.lines(name), 1):
            mind_deadline()
            if (count := count + 1) > _MAX_LINES:
                raise Oversized(f"has over {_MAX_LINES:,} lines, the most that is read")
            try:
                reader.take(line, from_runner=name == _RUNNER)
            except (ValueError, RecursionError):
                raise Damaged(f"is damaged: line {number} of its {name[:40]} is not as Playwright writes it") from None
    return reader.finish()


class _Reader:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._recording = archive, Recording("trace")
        self._keyboard = Keyboard(self._recording.secrets)
        # Playwright's test runner records the same calls as the browser does, with assertions and titles besides.
        self._has_runner = _RUNNER in archive
        self._steps: dict[str, Event] = {}
        self._last_logs: dict[str, str] = {}
        self._errors: list[str] = []
        self._knows_version = False

    def take(self, raw: bytes, *, from_runner: bool) -> None:
        if _SNAPSHOT.match(raw):
            self._keyboard.on_snapshot(raw)
        elif not raw.isspace():
            self._take(msgspec.convert(self._recording.secrets.load(raw), _Line), from_runner)

    def _take(self, line: _Line, from_runner: bool) -> None:
        recording, parameters = self._recording, line.params or {}
        gives_steps = from_runner == self._has_runner
        match line.type:
            case "context-options":
                self._begin(line)
            case "before":
                recording.secrets.learn_url(str(parameters.get("url", "")))
                if not from_runner:
                    self._keyboard.on_call(line.call_id, line.start_time, line.method, parameters)
                if gives_steps:
                    recording.add(step := _step(line, parameters, from_runner))
                    self._steps[line.call_id] = step
            case "log":
                self._keyboard.on_log(line.call_id, line.message)
                self._last_logs[line.call_id] = line.message
            case "after" if gives_steps and line.call_id in self._steps:
                self._end(self._steps[line.call_id], line)
            case "error":
                self._errors.append(line.message)
            case "console":
                recording.add(_console(line.time, line.message_type, line.text or "", line.location))
            case "event" if line.method == "pageError":
                recording.add(_console(line.time, "exception", _thrown(parameters.get("error")), None))
            case "screencast-frame":
                self._picture(line.timestamp, line.file, line.sha1)
            case "resource-snapshot":
                recording.add(request_event(line.snapshot, recording.secrets, self._body, monotonic=True))

    def _body(self, name: str) -> bytes:
        return self._archive.new_body(name, MAX_BODY_BYTES)

    def _begin(self, line: _Line) -> None:
        if line.version not in VERSIONS:
            known = f"{VERSIONS[0]} to {VERSIONS[-1]} (Playwright 1.45 to 1.66)"
            raise Damaged(f"is a trace of version {line.version}, and Grantline reads {known}")
        recording, self._knows_version = self._recording, True
        recording.title = recording.title or line.title or ""
        if line.wall_time and line.monotonic_time is not None and line.monotonic_time < recording.zero:
            recording.zero, recording.started = line.monotonic_time, line.wall_time / 1000

    def _end(self, step: Event, line: _Line) -> None:
        step.duration = max(0, line.end_time - step.at)
        if line.error:
            # Only the runner's errors say what the call was waiting for, or what it found.
            last_log = "" if self._has_runner else self._last_logs.get(line.call_id, "").strip()
            step.fields["error"] = f"{line.error.message}\n{last_log}" if last_log else line.error.message
            step.failed = step.notable = True
        for attachment in line.attachments or ():
            if attachment.name == "screenshot" and attachment.content_type.startswith("image/"):
                self._picture(line.end_time, attachment.file, attachment.sha1)

    def _picture(self, at: float, file: str | None, sha1: str | None) -> None:
        if (member := file or f"resources/{sha1}") in self._archive:
            self._recording.pictures.append(Picture(at, member))

    def finish(self) -> Recording:
        if not self._knows_version:
            raise Damaged("is damaged: it does not say which version of trace it is")
        recording = self._recording
        told = {step.fields.get("error") for step in self._steps.values()}
        end = max((event.end for event in recording.events), default=0)
        for error in self._errors:  # such as a timeout of the whole test
            if error not in told:
                recording.add(Event("step", end, {"action": "test", "error": error}, failed=True))
        recording.exposures = self._keyboard.exposures()
        return recording.finish()


def _step(line: _Line, parameters: dict[str, Any], from_runner: bool) -> Event:
    category = line.method if line.method != "step" else line.call_id.partition("@")[0]
    action = line.title or line.api_name or line.method
    if not (category in ("expect", "test.step", "tracingGroup") or _HOUSEKEEPING.fullmatch(category)):
        # The title of a call can quote its argument: `Fill "hunter2"`.
        action = (_ARGUMENTS.sub("", action[:200]) if from_runner else line.api_name or line.method).strip()
    fields: dict[str, str | int] = {"action": action}
    if is_shown_key(key := str(parameters.get("key", ""))):
        fields["action"] = f"{action} {key}"
    for name, shown_as in (("selector", "target"), ("locator", "target"), ("url", "url")):
        if isinstance(value := parameters.get(name), str) and value:
            fields[shown_as] = without_data(value)
    return Event("step", line.start_time, fields, notable=not (from_runner and _HOUSEKEEPING.fullmatch(category)))


def _console(at: float, level: str, text: str, location: dict[str, Any] | None) -> Event:
    fields: dict[str, str | int] = {"level": level, "text": text}
    if location and isinstance(url := location.get("url"), str) and url.startswith("http"):
        fields["url"] = url
    failed = level in ("error", "exception", "assert")
    return Event("console", at, fields, failed=failed, notable=failed or level == "warning")


def _thrown(error: Any) -> str:
    if isinstance(error, dict) and isinstance(error.get("error"), dict):
        return str(error["error"].get("stack") or error["error"].get("message"))
    value = error.get("value") if isinstance(error, dict) else None
    return str(value["s"]) if isinstance(value, dict) and "s" in value else "Something that is not an Error was thrown."
