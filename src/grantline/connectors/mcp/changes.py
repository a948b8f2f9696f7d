"""A server's news of changes, on its way to the clients that may hear it."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from grantline.connectors.mcp.channel import Channel
from grantline.connectors.mcp.wire import Message, RpcError
from grantline.contract.client import Client
from grantline.contract.errors import CallError

LISTS = {f"notifications/{name}/list_changed": name for name in ("tools", "prompts", "resources")}
QUIET_SECONDS = 0.5
"""After each notice. What comes meanwhile is merged, so that a noisy server cannot flood the ledger."""

_CHECK_SECONDS, _AGAIN_SECONDS = 1, 5


class Changes:
    def __init__(self, channel: Channel, modern_meta: dict[str, Any] | None) -> None:
        self._channel, self._meta = channel, modern_meta
        self.client: Client | None = None
        """Of the session's latest call."""
        self._untold: set[str] = set()
        self._tellers: dict[str, asyncio.Task[None]] = {}
        self._updated: dict[str, set[asyncio.Event]] = {}
        self._followers: dict[Callable[[], None], str] = {}
        """What each calls once the server has confirmed, and its URI."""

    def hear(self, message: Message) -> None:
        match message.method, message.params:
            case method, _ if method in LISTS and self.client:
                self._untold.add(name := LISTS[method])
                if name not in self._tellers or self._tellers[name].done():
                    self._tellers[name] = asyncio.create_task(self._tell_of_list(name))
            case "notifications/resources/updated", {"uri": str(uri)}:
                for updated in self._updated.get(uri, ()):
                    updated.set()
            case "notifications/subscriptions/acknowledged", {"notifications": {"resourceSubscriptions": [str(uri)]}}:
                for begun in [begun for begun, wanted in self._followers.items() if wanted == uri]:
                    begun()

    def close(self) -> None:
        for teller in self._tellers.values():
            teller.cancel()

    async def follow(self, uri: str, client: Client, begun: Callable[[], None]) -> None:
        """Until it is cancelled, or the server stops telling. Raises `CallError` once the client may not hear."""
        self._updated.setdefault(uri, set()).add(updated := asyncio.Event())
        self._followers[begun] = uri
        holding = asyncio.create_task(self._hold(uri, begun))
        holding.add_done_callback(lambda _: updated.set())
        try:
            while await updated.wait() and not holding.done():
                updated.clear()
                await client.tell("changes", {"uri": uri})
                await asyncio.sleep(QUIET_SECONDS)
        finally:
            holding.cancel()
            del self._followers[begun]
            self._updated[uri].remove(updated)
            if not self._updated[uri]:
                del self._updated[uri]
                if not self._meta:
                    self._channel.request_and_forget("resources/unsubscribe", {"uri": uri})

    async def _hold(self, uri: str, begun: Callable[[], None]) -> None:
        with suppress(RpcError, CallError):
            if self._meta:
                wanted = {"notifications": {"resourceSubscriptions": [uri]}, "_meta": self._meta}
                await self._channel.request("subscriptions/listen", wanted)
                return
            while True:
                seen = self._channel.changed_at
                await self._channel.request("resources/subscribe", {"uri": uri})
                begun()
                while seen == self._channel.changed_at and not self._channel.lost:  # else it may have restarted
                    await asyncio.sleep(_CHECK_SECONDS)

    async def _tell_of_list(self, name: str) -> None:
        while name in self._untold and self.client:
            self._untold.remove(name)
            with suppress(CallError):
                await self.client.tell("changes", {"list": name})
            await asyncio.sleep(QUIET_SECONDS)


Hold = Callable[[], AbstractAsyncContextManager[Changes]]
"""Keeps the caller's session open, starting one if need be."""


class Subscriptions:
    """Each lasts until its client leaves or may no longer hear, and moves to the next session when one is lost."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    async def start(self, hold: Hold, uri: str, client: Client, seconds: float) -> None:
        """Waits a while for the server to confirm."""
        begun = asyncio.Event()
        following = asyncio.create_task(_keep_following(hold, uri, client, begun.set))
        leaving = asyncio.create_task(client.left.wait())
        following.add_done_callback(lambda _: leaving.cancel())
        leaving.add_done_callback(lambda _: following.cancel())
        self._tasks.add(following)
        following.add_done_callback(self._tasks.discard)
        with suppress(TimeoutError):
            await asyncio.wait_for(begun.wait(), min(_AGAIN_SECONDS, seconds))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _keep_following(hold: Hold, uri: str, client: Client, begun: Callable[[], None]) -> None:
    while True:
        with suppress(CallError):  # the server cannot be reached just now
            async with hold() as changes:
                try:
                    await changes.follow(uri, client, begun)
                except CallError as refusal:
                    if refusal.code not in ("busy", "rate_limited", "audit_unavailable"):
                        return
        await asyncio.sleep(_AGAIN_SECONDS)
