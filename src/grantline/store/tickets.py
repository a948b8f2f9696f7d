"""Small values that every process must see for a while: one-time links, sessions, the outcome of the last check.

Each is sealed, so whoever can write the database still cannot make one.
"""

from typing import Any, TypeVar

import msgspec

from grantline.store.database import Database, Row, Transaction
from grantline.store.engine import now_micros
from grantline.store.keys import Keys

T = TypeVar("T")


class Tickets:
    def __init__(self, database: Database, keys: Keys, project: str) -> None:
        self._database, self._keys, self._project = database, keys, project
        self._hash = keys.hasher("ticket", 32)

    async def put(self, kind: str, name: str, value: Any, seconds: float) -> None:
        key, expires_at = self._key(kind, name), now_micros() + int(seconds * 1e6)
        sealed = self._keys.seal_value(value, f"{key} {expires_at}".encode())

        def put(transaction: Transaction) -> None:
            sql = "DELETE FROM tickets WHERE project = ? AND (name_hash = ? OR expires_at <= ?)"
            transaction.execute(sql, (self._project, key, now_micros()))
            transaction.execute("INSERT INTO tickets VALUES (?, ?, ?, ?)", (self._project, key, expires_at, sealed))

        await self._database.write(put)

    async def get(self, kind: str, name: str, shape: type[T]) -> T | None:
        sql = "SELECT name_hash, expires_at, sealed FROM tickets WHERE project = ? AND name_hash = ?"
        return self._opened(await self._database.row(sql, (self._project, self._key(kind, name))), shape)

    async def take(self, kind: str, name: str, shape: type[T]) -> T | None:
        """Of all who race for it, one gets it."""
        if await self.get(kind, name, shape) is None:
            return None  # a stranger's guess costs no commit
        sql = "DELETE FROM tickets WHERE project = ? AND name_hash = ? RETURNING name_hash, expires_at, sealed"
        key = (self._project, self._key(kind, name))
        return self._opened(await self._database.write(lambda transaction: transaction.row(sql, key)), shape)

    def _key(self, kind: str, name: str) -> str:
        return self._hash(msgspec.json.encode([self._project, kind, name])).hex()

    def _opened(self, row: Row | None, shape: type[T]) -> T | None:
        if row is None:
            return None
        key, expires_at, sealed = row
        if expires_at <= now_micros():
            return None
        try:
            return self._keys.unseal_value(sealed, f"{key} {expires_at}".encode(), shape)
        except ValueError:
            return None
