"""MCP over streamable HTTP."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import Any

from grantline.config.settings import Reference
from grantline.connectors.api import Context
from grantline.connectors.mcp import wire
from grantline.connectors.mcp.channel import MODERN, OPENERS, Channel, Hear, Lost, Refused
from grantline.connectors.mcp.settings import McpSettings
from grantline.contract.errors import CallError, TokenRefused
from grantline.contract.invocation import Progress
from grantline.guards.credentials import Secret
from grantline.guards.http import Http, Stream

_SSE = "text/event-stream"
_SESSION, _VERSION = "Mcp-Session-Id", "MCP-Protocol-Version"
_ABOUT_THE_SESSION = (-32000, -32001, -32022, -32600)
"""The codes with which servers say that they do not know our session, or no longer speak its version."""
_MAX_UNSENT = 256
_SEND_SECONDS, _FAREWELL_SECONDS, _DRAIN_SECONDS = 10, 1, 0.05


class _Events:
    """Reads server-sent events, and remembers where a broken stream can be taken up."""

    def __init__(self) -> None:
        self.last_id: str | None = None
        self.retry_seconds = 1.0
        self.restart()

    def restart(self) -> None:
        self._lines = wire.Lines(wire.MAX_MESSAGE_BYTES)
        self._data: list[bytes] = []
        self._size = 0
        self._id = self.last_id
        self._after_return = False

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        """Each event's data. Raises OverflowError for an event over the limit."""
        skip, self._after_return = self._after_return and chunk.startswith(b"\n"), chunk.endswith(b"\r")
        if skip or b"\r" in chunk:  # a line may end in CR, LF or both
            chunk = chunk[skip:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        for line in self._lines.feed(chunk):
            if not line:
                data, self._data, self._size, self.last_id = b"\n".join(self._data), [], 0, self._id
                yield data
            elif line.startswith((b"data:", b"\xef\xbb\xbfdata:")):  # a stream may open with a byte order mark
                self._data.append(line.partition(b":")[2])  # the spaces around it mean nothing in JSON
                self._size += len(line)
                if self._size > wire.MAX_MESSAGE_BYTES or type(line) is wire.Overlong:
                    raise OverflowError
            elif line.startswith(b"id:"):
                self._id = line[3:].strip().decode(errors="replace")
            elif line.startswith(b"retry:") and (milliseconds := line[6:20].strip()).isdigit():
                self.retry_seconds = max(int(milliseconds) / 1000, 0.01)
        if self._lines.overflowing:
            raise OverflowError


class HttpChannel(Channel):
    probe_seconds = 10

    def __init__(self, http: Http, settings: McpSettings, context: Context, secrets: dict[Reference, Secret]) -> None:
        super().__init__(context)
        self._http, self._url = http, settings.url or ""
        self._headers = {"Content-Type": "application/json", "Accept": f"application/json, {_SSE}"}
        for name, value in settings.headers.items():
            self._headers[name] = value if isinstance(value, str) else secrets[value].reveal()
        self._bearer = secrets[settings.credential] if settings.credential else None
        self._sending: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        """Each request makes its own connection."""

    async def close(self) -> None:
        self.lost = True
        with suppress(CallError, TimeoutError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                await asyncio.gather(*self._sending)
                if _SESSION in self._headers:
                    await self._http.request("DELETE", self._url, headers=self._with({}))

    def _with(self, headers: dict[str, str]) -> dict[str, str]:
        if self._bearer:  # an OAuth token changes within a session
            token = self._bearer.reveal()
            self._headers["Authorization"] = token if token.lower().startswith("bearer ") else f"Bearer {token}"
        return {**self._headers, _VERSION: self.version, **headers} if self.version else self._headers | headers

    async def request(
        self,
        method: str,
        params: dict[str, Any],
        progress: Progress | None = None,
        headers: dict[str, str] | None = None,
        hear: Hear | None = None,
    ) -> dict[str, Any]:
        if self.lost:
            raise self.error("source_unavailable", "has been disconnected.", kind=Lost)
        id, body = self._encode(method, params, progress)
        modern = self.version == MODERN
        headers = self._with({"Mcp-Method": method, **(headers or {})} if modern else {})
        try:
            with await self._http.stream("POST", self._url, headers=headers, body=body, max_bytes=None) as stream:
                if stream.status != 200:
                    raise await self._refusal(stream, method, id)
                if method == "initialize" and _SESSION in stream.headers:
                    self._headers[_SESSION] = stream.headers[_SESSION]
                if not stream.headers.get("Content-Type", "").lower().startswith(_SSE):
                    reply = wire.decode(await self._read(stream))
                    if reply is None or (reply.id != id and reply.error is None):
                        raise self.unreadable()
                    return self._result(reply)
                events = _Events()
                reply = await self._read_events(stream, events, id, progress, hear)
            while reply is None and events.last_id and not modern:
                reply = await self._resume(events, id, progress, hear)
            if reply is None:
                raise self.error("source_unavailable", "ended its reply before the answer.", uncertain=True)
            return self._result(reply)
        except asyncio.CancelledError:
            if not modern:  # in the modern era, closing the stream has said it
                self._cancel(method, id)
            raise
        except CallError:
            if method == "tools/call":  # what answers next time may be a new version of the server
                self.changed_at = time.monotonic()
            raise

    async def _read(self, stream: Stream) -> bytes:
        stream.max_bytes = wire.MAX_MESSAGE_BYTES
        try:
            return await stream.read()
        except CallError as error:
            raise self._too_large() if error.code == "too_large" else error from None

    async def _read_events(
        self, stream: Stream, events: _Events, id: int | None, progress: Progress | None, hear: Hear | None
    ) -> wire.Message | None:
        """The answer to `id`, or None if the stream ends first."""
        chunks = stream.chunks()
        try:
            async for chunk in chunks:
                for data in events.feed(chunk):
                    if (message := wire.decode(data)) is None:
                        if id and wire.reply_id(data) == id:
                            raise self.unreadable()
                    elif message.method:
                        if (heard := self._hear(message, hear)) and progress and heard[0] == id:
                            await progress(*heard[1])
                    elif id and (message.id == id or (message.id is None and message.error)):
                        await _drain(chunks)
                        return message
        except OverflowError:
            raise self._too_large() from None
        return None

    async def _resume(
        self, events: _Events, id: int, progress: Progress | None, hear: Hear | None
    ) -> wire.Message | None:
        """A legacy server may end a stream early and have us fetch the rest. The request is not sent again."""
        await asyncio.sleep(events.retry_seconds)
        events.restart()
        headers = self._with({"Accept": _SSE, "Last-Event-ID": events.last_id or ""})
        try:
            with await self._http.stream("GET", self._url, headers=headers, max_bytes=None) as stream:
                if stream.status == 200:
                    return await self._read_events(stream, events, id, progress, hear)
        except CallError as error:
            error.uncertain = True
            raise
        events.last_id = None
        return None

    async def _refusal(self, stream: Stream, method: str, id: int) -> Exception:
        status = stream.status
        if status in (401, 403):
            problem = (
                f"refused access (HTTP {status}). Check `credential` and `headers`; it may want `credential.oauth`."
            )
            return self.error("source_rejected", problem, kind=TokenRefused if status == 401 else CallError)
        if status == 429:
            return self.error("rate_limited", "is limiting requests (HTTP 429). Try again later.")
        if status == 413:
            return self.error("too_large", "refused a request of this size (HTTP 413). Send less.")
        reply = wire.decode(await self._read(stream))
        error = wire.RpcError(reply.error) if reply and reply.error and reply.id == id else None
        if status in (400, 404) and method not in OPENERS:
            forgotten = status == 404 and _SESSION in self._headers
            if forgotten or error is None or error.code in _ABOUT_THE_SESSION:
                problem = f"no longer knows this session (HTTP {status}), so nothing was called. Try again."
                return self.error("source_unavailable", problem, kind=Lost)
        if 400 <= status < 500:
            mend = "Check that `url` is its streamable HTTP address, which often ends in /mcp."
            return error or self.error("source_unavailable", f"answered HTTP {status}. {mend}", kind=Refused)
        return self.error("source_unavailable", f"answered HTTP {status}. Check its log.", uncertain=True, kind=Refused)

    async def listen(self) -> None:
        with await self._http.stream("GET", self._url, headers=self._with({"Accept": _SSE}), max_bytes=None) as stream:
            if stream.status != 200 or not stream.headers.get("Content-Type", "").lower().startswith(_SSE):
                raise self.error("source_unavailable", "offers no stream of notifications.")
            await self._read_events(stream, _Events(), None, None, None)

    async def notify(self, method: str) -> None:
        await self._post({"jsonrpc": "2.0", "method": method})

    async def _post(self, message: dict[str, Any]) -> None:
        await self._http.request("POST", self._url, headers=self._with({}), body=wire.encode(message))

    def _send(self, message: dict[str, Any]) -> None:
        async def send() -> None:
            with suppress(CallError, TimeoutError):
                async with asyncio.timeout(_SEND_SECONDS):
                    await self._post(message)

        if len(self._sending) < _MAX_UNSENT and not self.lost:
            task = asyncio.create_task(send())
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """The stream's end follows the answer closely, and a connection is used again only if it is read to the end."""
    with suppress(CallError, TimeoutError):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in chunks:
                pass
