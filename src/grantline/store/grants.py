"""Each person's OAuth grant for a resource, sealed, with the claim by which one process at a time refreshes it."""

import secrets
from contextlib import suppress

import msgspec
from msgspec import Struct

from grantline.store.database import Database, Transaction
from grantline.store.engine import now_micros
from grantline.store.keys import Keys

_ONE = "WHERE project = ? AND name_hash = ?"


class Tokens(Struct, kw_only=True):
    """What a token endpoint issued. Times are seconds since 1970."""

    access: str
    refresh: str | None
    renew_at: float
    expires_at: float

    def __repr__(self) -> str:
        return "Tokens(...)"


class Client(Struct, kw_only=True):
    """Who Grantline is to an authorisation server. The fields are named as in RFC 7591."""

    client_id: str
    client_secret: str | None = None
    token_endpoint_auth_method: str | None = None

    def __repr__(self) -> str:
        return f"Client({self.client_id})"


class Grant(Struct, kw_only=True):
    tokens: Tokens
    signed_in_at: float
    client: Client | None = None
    """The one that was registered for this sign-in, where the configuration names none."""
    stamp: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))
    """New at each refresh and sign-in."""


class Grants:
    """Of one resource. A grant opens only under the `terms` on which it was given, so it never follows a new URL."""

    def __init__(self, database: Database, keys: Keys, project: str, resource: str, terms: object) -> None:
        self._database, self._keys, self._project, self._resource = database, keys, project, resource
        self._terms, self._hash = terms, keys.hasher("grant", 32)

    async def get(self, user: str) -> Grant | None:
        if row := await self._database.row(f"SELECT sealed FROM grants {_ONE}", self._key(user)):
            with suppress(ValueError):
                return self._keys.unseal_value(row[0], self._binding(user), Grant)
        return None

    async def recent_stamp(self, user: str) -> str | None:
        row = await self._database.recent_row(f"SELECT stamp FROM grants {_ONE}", self._key(user))
        return row[0] if row else None

    def put(self, transaction: Transaction, user: str, grant: Grant) -> None:
        sealed = self._keys.seal_value(grant, self._binding(user))
        self.remove(transaction, user)
        transaction.execute("INSERT INTO grants VALUES (?, ?, ?, 0, ?)", (*self._key(user), grant.stamp, sealed))

    def remove(self, transaction: Transaction, user: str) -> bool:
        return transaction.row(f"DELETE FROM grants {_ONE} RETURNING 1", self._key(user)) is not None

    def holds(self, transaction: Transaction, user: str, grant: Grant) -> bool:
        """False once it has been refreshed, replaced or removed."""
        return transaction.row(f"SELECT stamp FROM grants {_ONE}", self._key(user)) == (grant.stamp,)

    async def claim(self, user: str, grant: Grant, seconds: float) -> bool:
        """Of all who race to refresh it, one may, until they `put`, `release`, or run out of time."""

        def claim(transaction: Transaction) -> bool:
            now = now_micros()
            sql = f"UPDATE grants SET claimed_until = ? {_ONE} AND stamp = ? AND claimed_until < ? RETURNING 1"
            return transaction.row(sql, (now + int(seconds * 1e6), *self._key(user), grant.stamp, now)) is not None

        return await self._database.write(claim)

    async def release(self, user: str, grant: Grant) -> None:
        sql = f"UPDATE grants SET claimed_until = 0 {_ONE} AND stamp = ?"
        await self._database.write(lambda transaction: transaction.execute(sql, (*self._key(user), grant.stamp)))

    def _key(self, user: str) -> tuple[str, str]:
        return self._project, self._hash(msgspec.json.encode([self._resource, user])).hex()

    def _binding(self, user: str) -> bytes:
        return msgspec.json.encode(["grant", self._project, self._resource, user, self._terms])


def remove_all(transaction: Transaction, project: str) -> None:
    transaction.execute("DELETE FROM grants WHERE project = ?", (project,))
