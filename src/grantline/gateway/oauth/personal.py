"""Grants that people gave by signing in: kept in the store, and refreshed by one process at a time."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from grantline.connectors.api import Call
from grantline.contract.errors import CallError
from grantline.contract.invocation import OWNER
from grantline.contract.record import Record
from grantline.gateway.oauth.keeper import Held, Keeper
from grantline.gateway.oauth.server import REQUEST_SECONDS, DeadGrant
from grantline.gateway.resources import Resource
from grantline.store.database import Transaction
from grantline.store.grants import Client, Grant, Grants, Tokens
from grantline.store.state import Store

CLAIM_SECONDS = 2 * REQUEST_SECONDS
"""The request, and as long again to save its answer. Then a process that died in its turn is passed over."""
_POLL_SECONDS = 0.05


class PersonalTokens(Keeper):
    def __init__(self, resource: Resource, store: Store, project: str, public_url: Callable[[], str | None]) -> None:
        super().__init__(resource)
        self._store, self._public_url = store, public_url
        oauth = self.server.settings
        terms = [self.server.url, oauth.issuer, oauth.token_url, oauth.client_id, sorted(oauth.scopes)]
        self.grants = Grants(store.database, store.keys, project, resource.name, [*terms, self.server.target])

    async def signed_in_at(self, user: str) -> float | None:
        grant = await self.grants.get(user)
        return grant.signed_in_at if grant and (grant.tokens.refresh or grant.tokens.expires_at > time.time()) else None

    async def sign_in(self, user: str, tokens: Tokens, by: str, client: Client | None = None) -> None:
        def save(transaction: Transaction) -> None:
            self.grants.put(transaction, user, Grant(tokens=tokens, signed_in_at=time.time(), client=client))
            self._record(transaction, "oauth_signed_in", user, by)

        await self._store.database.write(save)
        self._held.pop(user, None)

    async def sign_out(self, user: str, by: str) -> bool | None:
        """Whether the server confirmed that it has revoked the grant too; None if there was none."""

        def remove(transaction: Transaction) -> bool:
            if removed := self.grants.remove(transaction, user):
                self._record(transaction, "oauth_signed_out", user, by)
            return removed

        grant = await self.grants.get(user)
        if not await self._store.database.write(remove):
            return None
        self._held.pop(user, None)
        return grant is not None and await self.server.revoke(grant.tokens, grant.client)

    async def missing(self, user: str) -> str | None:
        return None if await self.signed_in_at(user) else self._signed_out(user, "is not").message

    def _how_to_sign_in(self, user: str) -> str:
        in_console = [f"open {url}/console/accounts"] if (url := self._public_url()) else []
        if user == OWNER.user:
            return f"A person must {', or '.join([f'run `grantline login {self.name}`', *in_console])}."
        by_operator = f"have the operator run `grantline login {self.name} --user NAME`"
        return f"That person must {', or '.join([*in_console, by_operator])}."

    def _holder(self, call: Call) -> str:
        return call.principal.user

    async def _stands(self, holder: str, held: Held) -> bool:
        return await self.grants.recent_stamp(holder) == held.grant.stamp

    async def _obtain(self, holder: str, refused: str | None) -> Grant:
        while grant := await self.grants.get(holder):
            tokens = grant.tokens
            if tokens.access != refused and time.time() < tokens.renew_at:
                return grant
            if not tokens.refresh:
                raise self._signed_out(holder, "is no longer")
            try:
                await self.server.metadata()  # ahead of the claim, whose time is for one request
                if not await self.grants.claim(holder, grant, CLAIM_SECONDS):
                    await asyncio.sleep(_POLL_SECONDS)
                elif renewed := await self._refresh(holder, grant, tokens.refresh):
                    return renewed
            except DeadGrant:
                raise self._signed_out(holder, "is no longer") from None
            except CallError:
                if tokens.access != refused and time.time() < tokens.expires_at:
                    return grant  # it was being renewed early, and still works
                raise
        raise self._signed_out(holder, "is not")

    async def _refresh(self, user: str, old: Grant, refresh: str) -> Grant | None:
        """Under the claim. None if the person has signed out, or in again, meanwhile."""
        claim_ends = time.monotonic() + CLAIM_SECONDS

        def end(transaction: Transaction) -> None:
            if self.grants.holds(transaction, user, old):
                self.grants.remove(transaction, user)
                self._record(transaction, "oauth_expired", user, None)

        def save(transaction: Transaction) -> bool:
            if self.grants.holds(transaction, user, old):
                self.grants.put(transaction, user, new)
            return self.grants.holds(transaction, user, new)

        try:
            form = {"grant_type": "refresh_token", "refresh_token": refresh, **self.server.target}
            tokens = await self.server.tokens(form, old.client)
            new = Grant(tokens=tokens, signed_in_at=old.signed_in_at, client=old.client)
        except DeadGrant:
            await self._store.database.write(end)
            raise
        except CallError:
            await self.grants.release(user, old)
            raise
        while time.monotonic() < claim_ends:  # the old refresh token is spent, so a failed commit is worth repeating
            with suppress(CallError):
                return new if await self._store.database.write(save) else None
            await asyncio.sleep(10 * _POLL_SECONDS)
        return new if await self._store.database.write(save) else None

    def _record(self, transaction: Transaction, status: str, user: str, by: str | None) -> None:
        record = Record(kind="event", status=status, user=user, resource=self.name, detail={"by": by} if by else None)
        self._store.ledger.append(transaction, record)

    def _signed_out(self, user: str, state: str) -> CallError:
        message = f"`{user}` {state} signed in to `{self.name}`. {self._how_to_sign_in(user)} Then call again."
        return CallError("source_unavailable", message)
