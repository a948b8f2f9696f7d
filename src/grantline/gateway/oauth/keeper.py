"""Keeps one resource's access tokens ready. By itself it gets them with the client's own credentials."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from grantline.connectors.api import Call
from grantline.contract.errors import CallError, TokenRefused
from grantline.gateway.oauth.server import AuthServer
from grantline.gateway.resources import Resource
from grantline.guards.credentials import Renewed, Secret
from grantline.store.grants import Grant

T = TypeVar("T")
Work = Callable[[Any], Awaitable[T]]

CLIENT = ""
"""The holder of the token that stands for the client itself."""
_REFUSAL_PAUSE_SECONDS = 10
_KEPT_EXPIRED_SECONDS = 3600


@dataclass
class Held:
    secret: Renewed
    grant: Grant
    refused: bool = False
    refused_at: float = 0


class Keeper:
    def __init__(self, resource: Resource) -> None:
        self.name, self.server, self._resource = resource.name, AuthServer(resource), resource
        self._held: dict[str, Held] = {}
        self._renewals: dict[str, asyncio.Task[Secret]] = {}

    async def ready(self, call: Call, work: Work[T], *, writes: bool) -> Work[T]:
        """Gives the call its token. If the source turns that down, it is renewed, and only a read is repeated."""

        async def equip() -> str:
            call.access_token = await self._token(call)
            call.redactor = self._resource.redactor()  # one that knows the token
            return call.access_token.reveal()

        async def minding_refusal(client: Any) -> T:
            try:
                return await work(client)
            except TokenRefused as refusal:
                if not self._turned_down(call, sent) or refusal.uncertain:
                    raise
            await equip()
            if writes:
                raise CallError(
                    "source_unavailable", f"`{self.name}` refused a token, which is now renewed. Try again."
                )
            return await work(client)

        sent = await equip()
        return minding_refusal

    async def missing(self, user: str) -> str | None:
        """What a person must do before there can be a token for them."""
        return None

    async def close(self) -> None:
        await asyncio.gather(*self._renewals.values(), return_exceptions=True)

    async def _token(self, call: Call) -> Secret:
        holder = self._holder(call)
        held = self._held.get(holder)
        if held and not held.refused and time.time() < held.grant.tokens.renew_at and await self._stands(holder, held):
            return held.secret
        if holder not in self._renewals:
            # A task of its own: concurrent calls share it, and a caller who leaves cannot lose a new refresh token.
            renewal = self._renewals[holder] = asyncio.create_task(self._renew(holder))
            renewal.add_done_callback(lambda done: done.cancelled() or done.exception())  # all callers may have left
        return await asyncio.shield(self._renewals[holder])

    def _turned_down(self, call: Call, token: str) -> bool:
        """Notes that the source refused it. False if a new one has only just failed to help."""
        held = self._held.get(self._holder(call))
        if held and not held.refused and held.grant.tokens.access == token:
            if time.time() < held.refused_at + _REFUSAL_PAUSE_SECONDS:
                return False
            held.refused, held.refused_at = True, time.time()
        return True

    def _holder(self, call: Call) -> str:
        return CLIENT

    async def _stands(self, holder: str, held: Held) -> bool:
        return True

    async def _obtain(self, holder: str, refused: str | None) -> Grant:
        tokens = await self.server.tokens({"grant_type": "client_credentials", **self.server.wanted})
        return Grant(tokens=tokens, signed_in_at=0)

    async def _renew(self, holder: str) -> Secret:
        held = self._held.get(holder)
        try:
            grant = await self._obtain(holder, held.grant.tokens.access if held and held.refused else None)
        finally:
            del self._renewals[holder]
        now, access = time.time(), grant.tokens.access
        self._resource.credentials.learn(access, grant.tokens.expires_at - now)
        if held and held.grant.signed_in_at == grant.signed_in_at:
            held.secret.renew(access)
            held.grant, held.refused = grant, False
        else:
            held = Held(Renewed(access), grant)
        recent = now - _KEPT_EXPIRED_SECONDS
        self._held = {name: each for name, each in self._held.items() if each.grant.tokens.expires_at > recent}
        self._held[holder] = held
        return held.secret
