"""One configured server, and the sessions that its callers have with it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from grantline.config.settings import Reference
from grantline.connectors.api import Call, Context, Finding
from grantline.connectors.mcp.changes import Changes, Subscriptions
from grantline.connectors.mcp.channel import Channel, Lost, server_error
from grantline.connectors.mcp.headers import Mirrors
from grantline.connectors.mcp.pins import PROMPTS, RESOURCES, TEMPLATES, TOOLS, Pinned
from grantline.connectors.mcp.review import compare
from grantline.connectors.mcp.session import Session
from grantline.connectors.mcp.settings import McpSettings
from grantline.connectors.mcp.stdio import StdioChannel
from grantline.contract.errors import CallError, TokenRefused
from grantline.guards.credentials import Secret

T = TypeVar("T")
Connect = Callable[[dict[Reference, Secret]], Channel]

MAX_PROCESSES, MAX_HTTP_SESSIONS = 32, 256
_BACK_OFF_SECONDS = (0, 0.25, 0.5, 1, 2, 5)
_SPARE_SECONDS = 0.05


@dataclass(eq=False, slots=True)
class _Seat:
    """A session, and how it is being used."""

    key: str
    identity: int
    """Stands for the credentials that it was opened with."""
    session: Session
    opening: asyncio.Task[None] = field(init=False)
    failure: CallError | None = None
    used_at: float = 0
    calls: int = 0
    retired: bool = False


@dataclass(frozen=True)
class _BackOff:
    failure: CallError
    count: int
    until: float


@asynccontextmanager
async def open_upstream(settings: McpSettings, context: Context) -> AsyncIterator["Upstream"]:
    async with AsyncExitStack() as stack:
        connect: Connect = partial(StdioChannel, settings, context)
        if settings.url:
            from grantline.connectors.mcp.streamable import HttpChannel
            from grantline.guards.http import Http

            http = await stack.enter_async_context(Http([settings.url], ca_file=settings.ca_file))
            connect = partial(HttpChannel, http, settings, context)
        upstream = Upstream(settings, context, connect)
        stack.push_async_callback(upstream.close)
        yield upstream


class Upstream:
    def __init__(self, settings: McpSettings, context: Context, connect: Connect) -> None:
        self._settings, self._connect = settings, connect
        self._error = partial(server_error, context.resource)
        self._pins = context.pins
        self._references = settings.references
        self._max_seats = settings.max_sessions or (MAX_HTTP_SESSIONS if settings.url else MAX_PROCESSES)
        self._seats: dict[str, _Seat] = {}
        self._unclosed: set[_Seat] = set()
        self._closing: set[asyncio.Task[None]] = set()
        self._back_offs: dict[int, _BackOff] = {}  # by identity, so that one user's bad token holds up nobody else
        self._subscriptions = Subscriptions()
        self._legacy = False
        self._sweeper = asyncio.create_task(self._sweep())

    def request(
        self, pinned: Pinned, method: str, params: dict[str, Any], call: Call, mirrors: Mirrors | None = None
    ) -> Awaitable[dict[str, Any]]:
        return self._use(pinned, call, lambda session: session.request(pinned, method, params, call, mirrors or {}))

    async def subscribe(self, pinned: Pinned, uri: str, call: Call) -> None:
        """Without a client, it only finds out whether one could."""

        async def require_subscriptions(session: Session) -> None:
            if not session.offers("resources", "subscribe"):
                raise self._error("source_rejected", "does not tell of changes to its resources.")

        await self._use(pinned, call, require_subscriptions)
        if call.client:
            await self._subscriptions.start(partial(self._held, call), uri, call.client, call.seconds_left / 2)

    @asynccontextmanager
    async def _held(self, call: Call) -> AsyncIterator[Changes]:
        seat = self._take(call)
        try:
            await asyncio.wait([seat.opening])
            if seat.failure:
                raise CallError(seat.failure.code, seat.failure.message)
            yield seat.session.changes
        finally:
            self._release(seat)

    async def _use(self, pinned: Pinned, call: Call, work: Callable[[Session], Awaitable[T]]) -> T:
        """Runs `work` in the caller's session, if the server still says what was pinned."""
        read_only = pinned.capability.read_only
        moment = time.monotonic() - (self._settings.recheck_after if read_only else 0)
        retried = False
        while True:
            seat, sent = self._take(call), False
            try:
                if not ((listing := seat.session.listings.get(pinned.list_type)) and listing.is_since(moment)):
                    async with self._preparing(seat, call):
                        await seat.session.listings[pinned.list_type].refresh(moment)
                seat.session.listings[pinned.list_type].require(pinned)
                sent = True
                return await work(seat.session)
            except Lost as error:
                self._retire(seat)
                if retried or (sent and (error.uncertain or not read_only)):
                    raise
                retried = True
            finally:
                self._release(seat)

    async def discover(self, call: Call) -> dict[str, dict[str, Any]]:
        """Prompts and resources are asked for only where the operator grants some."""
        settings, seat = self._settings, self._take(call)
        wanted = {TOOLS: True, PROMPTS: settings.prompts, RESOURCES: settings.resources, TEMPLATES: settings.resources}
        try:
            async with self._preparing(seat, call):
                lists = [await seat.session.listings[each].fetch() for each in wanted if wanted[each]]
            return {name: definition for entries in lists for name, definition in entries.items()}
        except Lost:
            self._retire(seat)
            raise
        finally:
            self._release(seat)

    async def check(self, call: Call) -> list[Finding]:
        try:
            offered = await self.discover(call)
        except CallError as error:
            return [Finding("error", error.message)]
        return list(compare(self._pins, offered, call.redactor))

    async def close(self) -> None:
        self._sweeper.cancel()
        await self._subscriptions.close()
        for seat in list(self._unclosed):
            self._dismiss(seat)
        await asyncio.wait([self._sweeper, *self._closing])

    @asynccontextmanager
    async def _preparing(self, seat: _Seat, call: Call) -> AsyncIterator[None]:
        """No tool is called in here, so no failure is uncertain. It ends ahead of the deadline in order to say so."""
        was_open = seat.opening.done()
        try:
            async with asyncio.timeout(call.seconds_left - _SPARE_SECONDS):
                if not was_open:
                    await asyncio.wait([seat.opening])
                if seat.failure:
                    kind = TokenRefused if isinstance(seat.failure, TokenRefused) else CallError
                    raise kind(seat.failure.code, seat.failure.message)
                yield
        except TimeoutError:
            if was_open:  # it has hung, so the next call gets a new one
                self._retire(seat)
            state = "did not list what it offers in time" if was_open else "is still starting"
            raise self._error("timeout", f"{state}, so nothing was called. Try again, or raise `timeout`.") from None
        except CallError as error:
            error.uncertain = False
            raise

    def _take(self, call: Call) -> _Seat:
        per = self._settings.session_per
        key = call.lease_id if per == "lease" else call.principal.user if per == "user" else ""
        secrets = [call.credential(reference) for reference in self._references]
        identity = hash(tuple(secret.identity for secret in secrets))
        seat = self._seats.get(key)
        if seat and (seat.identity != identity or (seat.session.channel.lost and seat.opening.done())):
            self._retire(seat)
            seat = None
        seat = seat or self._add(key, identity, dict(zip(self._references, secrets, strict=True)))
        seat.calls += 1
        return seat

    def _release(self, seat: _Seat) -> None:
        seat.calls -= 1
        seat.used_at = time.monotonic()
        if seat.retired:
            self._retire(seat)

    def _add(self, key: str, identity: int, secrets: dict[Reference, Secret]) -> _Seat:
        if self._sweeper.done():
            raise self._error("source_unavailable", "has been stopped, since Grantline is shutting down.")
        if (back_off := self._back_offs.get(identity)) and (wait := back_off.until - time.monotonic()) > 0:
            failure = back_off.failure
            raise CallError(failure.code, f"{failure.message} It can be tried again in {max(wait, 0.1):.1f} s.")
        if len(self._seats) >= self._max_seats:
            if not (idle := [seat for seat in self._seats.values() if not seat.calls]):
                raise self._error("busy", "has all its sessions in use. Try again, or raise `max_sessions`.")
            self._retire(min(idle, key=lambda seat: seat.used_at))
        seat = self._seats[key] = _Seat(key, identity, Session(self._settings, partial(self._connect, secrets)))
        self._unclosed.add(seat)
        # A task of its own, so that a slow start outlasts the call that began it.
        seat.opening = asyncio.create_task(self._open(seat))
        return seat

    async def _open(self, seat: _Seat) -> None:
        seat.failure = self._error("source_unavailable", "was stopped as it started.")
        try:
            if self._closing and self._settings.command:  # keeps the bound, and frees what the last child held
                await asyncio.wait(self._closing)
            async with asyncio.timeout(self._settings.start_timeout):
                await seat.session.open(expect_legacy=self._legacy)
        except TimeoutError:
            late = f"did not start within {self._settings.start_timeout:g} s. Check it, or raise `start_timeout`."
            self._back_off(seat, self._error("source_unavailable", late))
        except CallError as failure:
            self._back_off(seat, failure)
        else:
            seat.failure, self._legacy = None, not seat.session.modern
            self._back_offs.pop(seat.identity, None)
        finally:
            if seat.failure:
                self._retire(seat)

    def _back_off(self, seat: _Seat, failure: CallError) -> None:
        last = self._back_offs.get(seat.identity)
        count = min(last.count + 1, len(_BACK_OFF_SECONDS) - 1) if last else 0
        self._back_offs[seat.identity] = _BackOff(failure, count, time.monotonic() + _BACK_OFF_SECONDS[count])
        seat.failure = failure

    def _retire(self, seat: _Seat) -> None:
        """It takes no more calls, and is closed once it has finished those that it has."""
        seat.retired = True
        if self._seats.get(seat.key) is seat:
            del self._seats[seat.key]
        if not seat.calls:
            self._dismiss(seat)

    def _dismiss(self, seat: _Seat) -> None:
        async def close() -> None:
            seat.opening.cancel()
            await asyncio.wait([seat.opening])
            await seat.session.close()

        if seat in self._unclosed:
            self._unclosed.remove(seat)
            task = asyncio.create_task(close())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

    async def _sweep(self) -> None:
        idle_timeout = self._settings.idle_timeout
        while True:
            await asyncio.sleep(min(idle_timeout / 4, 30))
            now = time.monotonic()
            for seat in list(self._seats.values()):
                if not seat.calls and seat.opening.done() and now - seat.used_at > idle_timeout:
                    self._retire(seat)
            self._back_offs = {key: each for key, each in self._back_offs.items() if now < each.until + 60}
