"""One HTTP request and its reply, straight on ASGI: a framework's routing would be a quarter of a call's cost."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any, TypeVar

import msgspec
from starlette.types import Message, Receive, Scope, Send

from grantline.contract.errors import CallError, Code
from grantline.contract.result import Result
from grantline.guards.limits import MAX_REQUEST_BYTES, too_large
from grantline.policy.evaluator import Caller

T = TypeVar("T")

BODY_SECONDS = 30
_JSON = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]

STATUS: dict[Code, int] = {
    "invalid_arguments": 400,
    "unauthenticated": 401,
    "denied": 403,
    "unknown_capability": 404,
    "not_found": 404,
    "conflict": 409,
    "definition_changed": 409,
    "too_large": 413,
    "source_rejected": 422,
    "budget_exhausted": 429,
    "rate_limited": 429,
    "internal": 500,
    "source_unavailable": 502,
    "outcome_unknown": 502,
    "busy": 503,
    "audit_unavailable": 503,
    "timeout": 504,
}

_encode = msgspec.json.Encoder().encode


class Left(Exception):
    """The client has closed its connection."""


class Exchange:
    __slots__ = ("_gone", "_task", "_watcher", "caller", "challenge", "headers", "receive", "scope", "send", "token")

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self.send = scope, receive, send
        self.headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        self.token = token.strip() if scheme.lower() == "bearer" else None
        self._gone = False
        self.caller: Caller | None = None
        self.challenge = b""
        """Set when the caller's token was not good."""

    @property
    def is_small(self) -> bool:
        """Whether the body is declared to be under 100,000 bytes."""
        return 0 < len(self.headers.get("content-length", "")) < 6

    async def body(self) -> bytes:
        declared = self.headers.get("content-length", "0")
        if len(declared) > 6 and (len(declared) > 12 or int(declared) > MAX_REQUEST_BYTES):
            raise too_large()
        timer = asyncio.timeout(BODY_SECONDS)
        try:
            async with timer:
                chunks, size, more = [], 0, True
                while more:
                    message = await self.receive()
                    if message["type"] == "http.disconnect":
                        raise Left
                    chunks.append(message["body"])
                    size, more = size + len(message["body"]), message.get("more_body", False)
                    if size > MAX_REQUEST_BYTES:
                        raise too_large()
        except TimeoutError:
            raise CallError("timeout", f"The request did not arrive whole within {BODY_SECONDS} s.") from None
        return b"".join(chunks)

    def replaying(self, body: bytes) -> Receive:
        """For an application that reads the body again."""
        unread: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

        async def receive() -> Message:
            return unread.pop() if unread else await self.receive()

        return receive

    async def while_connected(self, work: Awaitable[T]) -> T:
        """Cancels the work if the client leaves."""
        task = asyncio.current_task()
        assert task
        self._task = task
        self._watch()
        try:
            return await work
        except asyncio.CancelledError:
            if self._gone and not task.uncancel():
                raise Left from None
            raise
        finally:
            self._stop_watching()

    async def send_whole(self, status: int, body: bytes, headers: Iterable[tuple[bytes, bytes]]) -> None:
        all_headers = [*headers, (b"content-length", b"%d" % len(body))]
        await self.send({"type": "http.response.start", "status": status, "headers": all_headers})
        await self.send({"type": "http.response.body", "body": body})

    def reply(self, status: int, value: Any, headers: Iterable[tuple[bytes, bytes]] = ()) -> Awaitable[None]:
        return self.send_whole(status, _encode(value), [*_JSON, *headers])

    def reply_with(self, result: Result) -> Awaitable[None]:
        status = STATUS[result.error.code] if result.error else 200 if result.ok else 202
        headers = [(b"retry-after", b"1")] if status == 503 else []
        return self.reply(status, result, [(b"www-authenticate", self.challenge)] if self.challenge else headers)

    def _watch(self) -> None:
        async def watch() -> None:
            while (await self.receive())["type"] != "http.disconnect":
                pass
            self._give_up()

        self._watcher = asyncio.create_task(watch())

    def _stop_watching(self) -> None:
        self._watcher.cancel()

    def _give_up(self) -> None:
        self._gone = True
        self._task.cancel()
