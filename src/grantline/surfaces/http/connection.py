"""uvicorn's connection, with what it leaves unbounded: the size of a request's head, and the time that it may take."""

import asyncio
import time
from collections.abc import Callable

import msgspec
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from grantline.contract.errors import Code
from grantline.contract.result import Result
from grantline.surfaces.http.exchange import STATUS

MAX_HEAD_BYTES = 256 << 10  # just over one read, which may hold the end of one request and the start of the next
HEAD_SECONDS = 30.0
_NEVER = float("inf")


class Connection(HttpToolsProtocol):
    _held_bytes = 0
    when_lost: Callable[[], None] | None = None
    due = _NEVER
    """When to give up on the client. The server looks now and then, which costs less than a timer a request."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.due = time.monotonic() + HEAD_SECONDS

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self.when_lost:
            self.when_lost()

    def data_received(self, data: bytes) -> None:
        self._held_bytes += len(data)
        super().data_received(data)
        if self._held_bytes > MAX_HEAD_BYTES:
            self._refuse("too_large", f"The request's line and headers are over {MAX_HEAD_BYTES >> 10} KiB.")
        elif self.cycle and self.cycle.response_complete:
            self.due = min(self.due, time.monotonic() + HEAD_SECONDS)

    def on_headers_complete(self) -> None:
        self._held_bytes, self.due = 0, _NEVER
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if self.pipeline or self.flow.read_paused or self.transport.get_write_buffer_size():
            super().on_response_complete()
        else:
            self.due = time.monotonic() + self.timeout_keep_alive

    def send_400_response(self, msg: str) -> None:
        self._refuse("invalid_arguments", "That is not valid HTTP. Look for a control character in a header.")

    def _refuse(self, code: Code, message: str) -> None:
        body = msgspec.json.encode(Result.failure("", code, message))
        headers = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
        if not self.transport.is_closing():
            self.transport.write(STATUS_LINE[STATUS[code]] + headers + body)
            self.transport.close()
