"""Kept HTTP/1.1 connections to vetted addresses, beneath `guards.http`. llhttp parses the replies.

A general client would be a third of a proxied call's cost, and would resend, redirect and resolve unless stopped.
"""

import asyncio
import errno
import socket
import ssl
import time
import zlib
from collections import deque
from collections.abc import Callable
from typing import Any

import aiohappyeyeballs
import httptools
from multidict import CIMultiDict

from grantline.contract.errors import CallError
from grantline.guards import egress

# Node, Apache and uvicorn drop a connection idle for 5 s. A request that crossed with that would end as unknown.
IDLE_SECONDS = 4
MAX_HEAD_BYTES = 512 << 10
_BUFFER_BYTES = 256 << 10
_BROKEN = "broke off or garbled its reply. Check the service's log."
_NOT_HTTP = "sent a reply that is not valid HTTP. Check the resource's `url`."


class Response:
    """One reply, as it arrives."""

    def __init__(self, connection: "Connection") -> None:
        self.status, self.origin = 0, connection.pool.origin
        self.headers: CIMultiDict[str] = CIMultiDict()
        self.chunks: deque[bytes] = deque()
        self.buffered, self.had_body, self.complete = 0, False, False
        self.problem: str | None = None
        self._connection = connection
        self._waiter: asyncio.Future[None] | None = None
        self._inflater: Any = None

    async def head(self) -> None:
        while not self.status:
            await self._more()
        if self.headers.get("content-encoding", "").lower() in ("gzip", "x-gzip", "deflate"):
            self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)

    async def chunk(self) -> bytes:
        """The next part of the decompressed body; empty at its end."""
        while self.chunks or not self.complete:
            if not self.chunks:
                await self._more()
            elif data := self._inflate() if self._inflater else self._take():
                return data
        if self._inflater and self.had_body and not self._inflater.eof:
            raise self._failure(_BROKEN)
        return b""

    def whole(self) -> bytes | None:
        """The rest of the body, if it is all here and plain."""
        if not self.complete or self._inflater:
            return None
        body, self.buffered = b"".join(self.chunks), 0
        self.chunks.clear()
        return body

    def release(self) -> None:
        """Closing the connection is how a server learns that the rest is not wanted."""
        if not self.complete:
            self._connection.close()

    def wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _more(self) -> "asyncio.Future[None]":
        if self.problem:
            raise self._failure(self.problem)
        self._connection.resume()
        self._waiter = self._connection.pool.loop.create_future()
        return self._waiter

    def _take(self) -> bytes:
        data = self.chunks.popleft()
        self.buffered -= len(data)
        return data

    def _inflate(self) -> bytes:
        """A little at a time, so that a cap on the size holds before the memory is spent."""
        if self._inflater.eof:  # gzip may have several members
            self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        try:
            data: bytes = self._inflater.decompress(self._take(), _BUFFER_BYTES)
        except zlib.error:
            raise self._failure(_BROKEN) from None
        rest = self._inflater.unused_data if self._inflater.eof else self._inflater.unconsumed_tail
        if rest or (len(data) == _BUFFER_BYTES and not self._inflater.eof):
            self.chunks.appendleft(rest)
            self.buffered += len(rest)
        return data

    def _failure(self, problem: str) -> CallError:
        return CallError("source_unavailable", f"{self.origin} {problem}", uncertain=True)


class Connection(asyncio.Protocol):
    """Carries one request at a time. A byte that answers none closes it, so that no caller gets another's reply."""

    transport: asyncio.Transport

    def __init__(self, pool: "Pool") -> None:
        self.pool = pool
        self._parser = httptools.HttpResponseParser(self)
        self._response: Response | None = None
        self._head_only = self._reusable = self._paused = self._closed_by_us = False
        self._unparsed = 0

    def send(self, request: bytes, *, head_only: bool, reusable: bool) -> Response:
        self._response = response = Response(self)
        self._head_only, self._reusable, self._unparsed = head_only, reusable and not head_only, 0
        self.transport.write(request)
        return response

    def resume(self) -> None:
        if self._paused and not self.transport.is_closing():
            self._paused = False
            self.transport.resume_reading()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        response = self._response
        self._unparsed += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._unparsed = MAX_HEAD_BYTES
        if response is None or self._unparsed >= MAX_HEAD_BYTES:
            self._fail(_BROKEN if response and response.status else _NOT_HTTP)
        elif response.complete:
            self.resume()
            if self._reusable and not self.transport.get_write_buffer_size():
                self.pool.keep(self)
            else:
                self.close()
        elif response.buffered > _BUFFER_BYTES and not self._paused:
            self._paused = True
            self.transport.pause_reading()
        if response:
            response.wake()

    def connection_lost(self, error: Exception | None) -> None:
        if (response := self._response) and response.status and error is None and not self._closed_by_us:
            chunked = "chunked" in response.headers.get("transfer-encoding", "").lower()
            response.complete = not chunked and "content-length" not in response.headers  # such a body ends so
        self._fail(_BROKEN)
        del self._parser  # it refers back, so the transport's buffers would wait for a collection

    def close(self) -> None:
        self._closed_by_us = True
        self.pool.forget(self)
        self.transport.abort()

    def _fail(self, problem: str) -> None:
        response, self._response = self._response, None
        if response:
            response.problem = problem
            response.wake()
        self.close()

    # The parser's callbacks. With no request under way they raise, which it reports as its own error.

    def on_message_begin(self) -> None:
        self._current.headers.clear()  # those of a 1xx

    def on_header(self, name: bytes, value: bytes) -> None:
        if not (response := self._current).status:  # else it is a trailer
            response.headers.add(name.decode("latin-1"), value.decode(errors="replace").rstrip())

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self._current.status, self._unparsed = status, 0
            self._reusable &= self._parser.should_keep_alive()
            if self._head_only:
                self.on_message_complete()

    def on_body(self, data: bytes) -> None:
        response, self._unparsed = self._current, 0
        response.chunks.append(data)
        response.buffered += len(data)
        response.had_body = True

    def on_message_complete(self) -> None:
        if self._current.status:
            self._current.complete, self._response = True, None

    @property
    def _current(self) -> Response:
        if self._response is None:
            raise LookupError("nothing was asked")
        return self._response


class Pool:
    """The connections to one origin. The road bounds how many are in use."""

    def __init__(self, origin: str, host: str, port: int, tls: Callable[[], ssl.SSLContext] | None, name: str) -> None:
        self.origin, self._host, self._port, self._tls, self._name = origin, host, port, tls, name
        self.loop = asyncio.get_running_loop()
        self._idle: dict[Connection, float] = {}
        """Until when each may be used again, soonest first."""
        self._sweeper: asyncio.TimerHandle | None = None
        self._open: set[Connection] = set()

    def idle(self) -> Connection | None:
        while self._idle:
            connection, until = self._idle.popitem()
            if time.monotonic() < until and not connection.transport.is_closing():
                return connection
            connection.close()
        return None

    async def dial(self) -> Connection:
        """Only a failure here shows that nothing was sent."""
        addresses = await egress.vetted_addresses(self._host, self._port)
        found: list[Any] = [
            (socket.AF_INET6, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, self._port, 0, 0))
            if ":" in address
            else (socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (address, self._port))
            for address in addresses
        ]
        tls: dict[str, Any] = {"ssl": self._tls(), "server_hostname": self._name} if self._tls else {}
        try:
            dialled = await aiohappyeyeballs.start_connection(found, happy_eyeballs_delay=0.25, loop=self.loop)
            _, connection = await self.loop.create_connection(lambda: Connection(self), sock=dialled, **tls)
        except OSError as error:
            raise CallError("source_unavailable", f"{self.origin} {_why_unreachable(error)}") from None
        self._open.add(connection)
        if connection.transport.is_closing():
            connection.close()
            raise CallError("source_unavailable", f"{self.origin} closed the connection at once. Try again.")
        return connection

    def keep(self, connection: Connection) -> None:
        self._idle[connection] = time.monotonic() + IDLE_SECONDS
        self._sweeper = self._sweeper or self.loop.call_later(IDLE_SECONDS, self._sweep)

    def forget(self, connection: Connection) -> None:
        self._idle.pop(connection, None)
        self._open.discard(connection)

    def close(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
        for connection in list(self._open):
            connection.close()

    def _sweep(self) -> None:
        now = time.monotonic()
        for connection in [each for each, until in self._idle.items() if until <= now]:
            connection.close()
        self._sweeper = self.loop.call_later(IDLE_SECONDS / 4, self._sweep) if self._idle else None


def _why_unreachable(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return "has a certificate that is expired, for another name or from an unknown CA. Check it, or the CA."
    if isinstance(error, ssl.SSLError):
        return "did not complete a TLS handshake. Check whether its `url` should begin with http://."
    if error.errno == errno.ECONNREFUSED:
        return "refused the connection. Check that the service is running, and the resource's `url`."
    return "cannot be reached. Check the network, and the resource's `url`."
