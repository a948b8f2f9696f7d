"""An MCP server's side of standard input and output. It knows nothing of the gateway, so the bridge shares it."""

import asyncio
import os
import re
import select
import signal
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any, BinaryIO, cast

import anyio
import msgspec
from mcp.server.context import CallNext, HandlerResult
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from grantline.guards.limits import MAX_REQUEST_BYTES, too_large
from grantline.surfaces.mcp.sdk import Context

_DRAIN_SECONDS = 2
_MAX_UNREAD = 16
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[\w.:-]{1,100}")'
_ID_FIRST = re.compile(rb'\s*\{(?:\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,)*\s*' + _ID)
_ID_LAST = re.compile(_ID + rb'(?:\s*,\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*")*\s*\}\s*$')


class Oversized(msgspec.Struct):
    request_id: Any


class _Output:
    """As much of a file as the SDK uses. A thread writes only what might have to wait for the client."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._turn = file, asyncio.Lock()

    async def write(self, text: str) -> None:
        line = text.encode()
        async with self._turn:
            if len(line) <= select.PIPE_BUF and select.select([], [self._file], [], 0)[1]:
                self._send(line)
            else:
                await anyio.to_thread.run_sync(self._send, line)

    async def flush(self) -> None:
        pass

    def _send(self, line: bytes) -> None:
        self._file.write(line)
        self._file.flush()


class Wire:
    """`refuse_oversized` gives the result of a call whose line was too long to read."""

    def __init__(self, server: Server[Any], refuse_oversized: Callable[[], Awaitable[Any]]) -> None:
        self._server, self._refuse_oversized = server, refuse_oversized
        self._incoming: asyncio.Queue[bytes | Oversized] = asyncio.Queue()
        self._room = threading.Semaphore(_MAX_UNREAD)
        self._held: bytes | None = None
        self._running = 0
        server.middleware.insert(0, self._count)
        # The wire gets descriptors of its own, so that a stray print cannot corrupt it.
        self._input, self._output = open(os.dup(0), "rb"), _Output(open(os.dup(1), "wb"))  # noqa: SIM115
        os.dup2(2, 1)

    async def serve(self) -> None:
        """Until input ends, the client goes or a signal comes."""
        serving = asyncio.create_task(self._run())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        with suppress(asyncio.CancelledError):
            try:
                await serving
            except* BrokenPipeError:
                pass  # the client has gone

    async def _count(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        awaited = ctx.method.startswith(("tools/", "prompts/", "resources/", "completion/"))
        self._running += awaited
        try:
            return await call_next(ctx)
        finally:
            self._running -= awaited

    async def _run(self) -> None:
        threading.Thread(target=self._read, args=(self._input, asyncio.get_running_loop()), daemon=True).start()
        while True:
            files = cast("list[anyio.AsyncFile[str]]", [self._lines(), self._output])
            async with stdio_server(*files) as (read, write):
                await self._server.run(read, write, self._server.create_initialization_options())
            if self._held is None:
                return

    async def _lines(self) -> AsyncIterator[str]:
        """Ends early if a client probes with `server/discover` and then opens a legacy session all the same.

        The SDK fixes the era at the first request, so that takes a second run.
        """
        opening, probed = True, False
        line: bytes | Oversized = self._held or await self._next()
        self._held = None
        while line:
            if isinstance(line, Oversized):
                await self._refuse(line)
            elif opening and probed and _method(line) == "initialize":
                self._held = line
                break
            else:
                opening = probed = opening and _method(line) == "server/discover"
                yield line.decode(errors="replace")
            line = await self._next()
        with suppress(TimeoutError):  # a script may send its requests and close at once
            async with asyncio.timeout(_DRAIN_SECONDS):
                await asyncio.sleep(0.02)
                while self._running:
                    await asyncio.sleep(0.01)
                await asyncio.sleep(0.02)

    async def _next(self) -> bytes | Oversized:
        line = await self._incoming.get()
        self._room.release()
        return line

    async def _refuse(self, request: Oversized) -> None:
        answer = {"result": await self._refuse_oversized()}
        if request.request_id is None:
            answer = {"error": {"code": -32600, "message": too_large().message}}
        await self._output.write(
            msgspec.json.encode({"jsonrpc": "2.0", "id": request.request_id, **answer}).decode() + "\n"
        )

    def _read(self, wire: BinaryIO, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has ended
            while self._room.acquire():
                line = wire.readline(MAX_REQUEST_BYTES)
                cut = len(line) == MAX_REQUEST_BYTES and not line.endswith(b"\n")
                loop.call_soon_threadsafe(self._incoming.put_nowait, _skip(line, wire) if cut else line)
                if not line:
                    return


def _skip(start: bytes, wire: BinaryIO) -> Oversized:
    """Reads past a line without keeping it. Clients put the id first or last."""
    tail = start[-400:]
    while not tail.endswith(b"\n") and (more := wire.readline(1 << 20)):
        tail = (tail + more)[-400:]
    found = _ID_FIRST.match(start[:400]) or _ID_LAST.search(tail)
    return Oversized(msgspec.json.decode(found[1]) if found else None)


def _method(line: bytes) -> object:
    try:
        return msgspec.json.decode(line, type=dict[str, Any]).get("method")
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
