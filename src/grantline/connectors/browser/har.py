"""Reads HAR files, and the entries of the same form in a trace. Headers and bodies only teach what to mask."""

import json
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from grantline.connectors.browser.recording import Event, Recording
from grantline.connectors.browser.secrets import MAX_BODY_BYTES, Secrets
from grantline.connectors.tests.folder import Damaged
from grantline.guards.text import decode

Time = Annotated[float, Meta(gt=-1e14, lt=1e14)]
Members = Callable[[str], bytes]
"""A body that is stored beside the entries; empty if it is missing or large."""


class _Body(Struct):
    text: str | None = None
    encoding: str | None = None
    mime_type: str | None = field(default=None, name="mimeType")
    file: str | None = field(default=None, name="_file")
    sha1: str | None = field(default=None, name="_sha1")


class _Request(Struct, rename="camel"):
    method: str
    url: str
    post_data: _Body | None = None


class _Response(Struct):
    status: Annotated[int, Meta(gt=-1000, lt=1000)] | None = None
    content: _Body | None = None
    playwright_failure: str | None = field(default=None, name="_failureText")
    chrome_failure: str | None = field(default=None, name="_error")


class _Message(Struct):
    data: str = ""


class _Entry(Struct, rename="camel"):
    started_date_time: str
    request: _Request
    response: _Response | None = None
    time: Time | None = None
    monotonic: Time | None = field(default=None, name="_monotonicTime")
    messages: list[_Message] = field(default_factory=list, name="_webSocketMessages")


class _Page(Struct):
    title: str | None = None


class _Log(Struct):
    entries: list[Any]
    pages: list[_Page] | None = None


class _Har(Struct):
    log: _Log


def read(data: bytes, members: Members, mind_deadline: Callable[[], None]) -> Recording:
    recording, decoded = Recording("har"), decode(data)

    def condense(found: dict[str, Any]) -> object:
        """An entry becomes its event at once. Holding them all would take gigabytes, and long collections."""
        if "startedDateTime" in found and "request" in found:
            mind_deadline()
            return request_event(found, recording.secrets, members, monotonic=False)
        return found

    try:
        log = msgspec.convert(recording.secrets.load(decoded.text if decoded else "", condense), _Har).log
        for event in log.entries:
            if not isinstance(event, Event):
                raise ValueError
            recording.add(event)
    except json.JSONDecodeError as error:
        raise Damaged(f"is damaged or still being written: bad JSON at line {error.lineno}") from None
    except (ValueError, RecursionError, OverflowError):
        raise Damaged("is not in the form of a HAR file. Export it again") from None
    recording.title = (log.pages and log.pages[0].title) or ""
    if recording.finish().events:
        recording.started = recording.zero / 1000
    return recording


def request_event(raw: object, secrets: Secrets, members: Members, *, monotonic: bool) -> Event:
    entry = msgspec.convert(raw, _Entry)
    request, response = entry.request, entry.response or _Response()
    secrets.learn_url(request.url)
    if request.post_data:
        secrets.learn_body(_text(request.post_data, members))
    if response.content and any(kind in (response.content.mime_type or "") for kind in ("json", "urlencoded")):
        secrets.learn_body(_text(response.content, members))
    for message in entry.messages:
        secrets.learn_body(message.data)

    status, failure = max(response.status or 0, 0), response.playwright_failure or response.chrome_failure
    fields: dict[str, str | int] = {"method": request.method, "url": without_data(request.url)}
    if status:
        fields["status"] = status
    if failure or not status:
        fields["error"] = failure or "no response"
    # Playwright's -1 without a failure is a request that was still under way when the recording ended.
    failed = bool(failure) or status >= 400 or response.status == 0
    at = (entry.monotonic or 0) if monotonic else _epoch(entry.started_date_time) * 1000
    return Event("request", at, fields, entry.time if (entry.time or 0) > 0 else None, failed, notable=failed)


def without_data(url: str) -> str:
    """A `data:` URL is a whole body."""
    return url.partition(",")[0][:60] + ",…" if url.startswith("data:") else url


def _epoch(written: str) -> float:
    moment = datetime.fromisoformat(written)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _text(body: _Body, members: Members) -> str:
    if not body.text:
        name = body.file or (body.sha1 and f"resources/{body.sha1}")
        return members(name).decode(errors="replace") if name else ""
    if body.encoding == "base64" and len(body.text) < MAX_BODY_BYTES:
        with suppress(ValueError):
            return b64decode(body.text).decode(errors="replace")
    return body.text
