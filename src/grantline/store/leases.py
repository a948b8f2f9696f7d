"""Leases as stored: found by their token's keyed hash, revoked with their descendants, and metered exactly."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import msgspec

from grantline.contract.errors import CallError
from grantline.contract.times import timestamp
from grantline.policy.leases import Lease, Link
from grantline.store.database import Database, Transaction
from grantline.store.engine import now_micros
from grantline.store.keys import Keys

_MILLION = 1_000_000
_MAX_BIGINT = 2**63 - 1


@dataclass(slots=True)
class _Spent:
    calls: int
    writes: int
    bytes: int
    cost_millionths: int
    rate_clear_at: int
    """When the allowance of `calls_per_minute` is full again."""


class Leases:
    def __init__(self, database: Database, keys: Keys, project: str) -> None:
        self._database, self._project = database, project
        self._hash = keys.hasher("token", 32)

    async def by_token(self, token: str) -> Lease | None:
        """The lease, unless it is unknown or revoked. Another replica's revocation holds within a second."""
        sql = "SELECT lease FROM leases WHERE token_hash = ? AND project = ? AND revoked_at IS NULL"
        row = await self._database.recent_row(sql, (self._token_hash(token), self._project))
        return _decode(row[0]) if row else None

    async def by_id(self, lease_id: str) -> Lease | None:
        sql = "SELECT lease FROM leases WHERE project = ? AND id = ? AND revoked_at IS NULL"
        row = await self._database.recent_row(sql, (self._project, lease_id))
        return _decode(row[0]) if row else None

    async def even_if_revoked(self, lease_id: str) -> Lease | None:
        row = await self._database.row(
            "SELECT lease FROM leases WHERE project = ? AND id = ?", (self._project, lease_id)
        )
        return _decode(row[0]) if row else None

    def is_revoked(self, transaction: Transaction, lease_id: str) -> bool:
        sql = "SELECT 1 FROM leases WHERE project = ? AND id = ? AND revoked_at IS NULL"
        return transaction.row(sql, (self._project, lease_id)) is None

    def add(self, transaction: Transaction, lease: Lease, token: str | None) -> bool:
        """False if that token already has a lease."""
        if lease.parent and self.is_revoked(transaction, lease.parent):
            raise CallError("unauthenticated", "The parent lease has been revoked.")
        sql = (
            "INSERT INTO leases (project, id, token_hash, lineage, lease, expires_at) VALUES (?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (token_hash) DO NOTHING RETURNING id"
        )
        token_hash, lineage = token and self._token_hash(token), "".join(f"/{link.lease}" for link in lease.chain)
        stored, expires_at = msgspec.json.encode(lease).decode(), int(lease.expires_at * _MILLION)
        return transaction.row(sql, (self._project, lease.id, token_hash, lineage, stored, expires_at)) is not None

    def end(self, transaction: Transaction, lease_id: str) -> None:
        """Takes a lease that has no token off the active list, when its process exits."""
        sql = "UPDATE leases SET expires_at = ? WHERE project = ? AND id = ?"
        transaction.execute(sql, (now_micros(), self._project, lease_id))

    def revoke(self, transaction: Transaction, lease_id: str) -> list[str]:
        """Gives the ids newly revoked: the lease and its descendants."""
        found = transaction.row("SELECT lineage FROM leases WHERE project = ? AND id = ?", (self._project, lease_id))
        if found is None:
            raise CallError("not_found", f"There is no lease `{lease_id}`. `grantline lease list` shows them.")
        sql = (
            "UPDATE leases SET revoked_at = ? WHERE project = ? AND substr(lineage, 1, ?) = ? AND revoked_at IS NULL "
            "RETURNING id"
        )
        transaction.after_commit.append(self._database.forget_recent_rows)
        return [row[0] for row in transaction.rows(sql, (now_micros(), self._project, len(found[0]), found[0]))]

    def revoke_all(self, transaction: Transaction) -> int:
        sql = (
            "UPDATE leases SET revoked_at = ? WHERE project = ? AND revoked_at IS NULL AND expires_at > ? RETURNING id"
        )
        transaction.after_commit.append(self._database.forget_recent_rows)
        return len(list(transaction.rows(sql, (now_micros(), self._project, now_micros()))))

    async def listed(self, *, ended_too: bool) -> list[dict[str, Any]]:
        sql = (
            "SELECT lease, expires_at, revoked_at, calls, writes, bytes, cost_millionths FROM leases WHERE project = ?"
        )
        parameters: list[Any] = [self._project]
        if not ended_too:
            sql, parameters = sql + " AND revoked_at IS NULL AND expires_at > ?", [self._project, now_micros()]

        def oldest_first(transaction: Transaction) -> list[dict[str, Any]]:
            rows = sorted(transaction.rows(sql, parameters), key=lambda row: _decode(row[0]).issued_at)
            return [_shown(*row) for row in rows]

        return await self._database.read(oldest_first)

    def spend(
        self, transaction: Transaction, lease: Lease, *, calls: int = 0, writes: int = 0, cost: float = 0
    ) -> None:
        """Takes from the lease and from each ancestor that has a budget: from all, or from none."""
        metered = [link for link in lease.chain if link.terms.metered]
        clear_times = [self._afford(transaction, link, calls, writes, round(cost * _MILLION)) for link in metered]
        for link, clear_at in zip(metered, clear_times, strict=True):
            spent = self._spent(transaction, link)
            spent.calls += calls
            spent.writes += writes
            spent.cost_millionths += round(cost * _MILLION)
            spent.rate_clear_at = clear_at

    def charge(self, transaction: Transaction, lease: Lease, size: int, cost: float, *, withhold: bool) -> bool:
        """Adds what is known only afterwards. With `withhold`, a result that does not fit is not charged: False."""
        metered = [link for link in lease.chain if link.terms.metered]
        fits = not withhold or all(
            link.terms.max_bytes is None or self._spent(transaction, link).bytes + size <= link.terms.max_bytes
            for link in metered
        )
        for link in metered:
            spent = self._spent(transaction, link)
            spent.bytes += size if fits else 0
            spent.cost_millionths += round(cost * _MILLION)
        return fits

    def _spent(self, transaction: Transaction, link: Link) -> _Spent:
        """What is changed in it is saved with the commit."""
        key = (self._project, link.lease)
        spent: _Spent | None = transaction.kept.get(key)
        if spent is None:
            sql = "SELECT calls, writes, bytes, cost_millionths, rate_clear_at FROM leases WHERE project = ? AND id = ?"
            if (row := transaction.row(sql, key)) is None:
                raise CallError("unauthenticated", "The lease no longer exists. Ask for a new one.")
            spent = transaction.kept[key] = _Spent(*row)
            transaction.before_commit.append(partial(_save, transaction, key, spent))
        return spent

    def _afford(self, transaction: Transaction, link: Link, calls: int, writes: int, cost: int) -> int:
        """Refuses what the budget cannot bear, and gives the time at which the rate's allowance is full again."""
        terms, spent = link.terms, self._spent(transaction, link)
        for what, limit, total in (
            ("calls", terms.max_calls, spent.calls + calls),
            ("writes", terms.max_writes, spent.writes + writes),
            ("result bytes", terms.max_bytes, spent.bytes + calls),  # a call needs at least one byte left
            ("cost", terms.max_cost, (spent.cost_millionths + cost) / _MILLION),
        ):
            if limit is not None and total > limit:
                raise CallError("budget_exhausted", f"The lease's budget in {what} ({limit}) is spent. Ask for more.")
        if terms.calls_per_minute is None or not calls:
            return spent.rate_clear_at
        now = now_micros()
        spent.rate_clear_at = min(spent.rate_clear_at, now + 60 * _MILLION)  # later only if the clock was set back
        clear_at = max(spent.rate_clear_at, now) + 60 * _MILLION // terms.calls_per_minute
        if (wait := (clear_at - now) / _MILLION - 60) > 0:
            message = f"The lease allows {terms.calls_per_minute} calls a minute. Try again in {math.ceil(wait)} s."
            raise CallError("rate_limited", message)
        return clear_at

    def _token_hash(self, token: str) -> str:
        return self._hash(token.encode(errors="replace")).hex()


def _save(transaction: Transaction, key: tuple[str, str], spent: _Spent) -> None:
    transaction.execute(
        "UPDATE leases SET calls = ?, writes = ?, bytes = ?, cost_millionths = ?, rate_clear_at = ? "
        "WHERE project = ? AND id = ?",
        (spent.calls, spent.writes, spent.bytes, min(spent.cost_millionths, _MAX_BIGINT), spent.rate_clear_at, *key),
    )


@lru_cache(maxsize=4096)
def _decode(stored: str) -> Lease:
    return msgspec.json.decode(stored, type=Lease)


def _shown(stored: str, expires_at: int, revoked_at: int | None, *spent: int) -> dict[str, Any]:
    lease = _decode(stored)
    calls, writes, size, cost = spent
    terms = lease.chain[-1].terms
    return {
        "id": lease.id,
        "user": lease.subject.user,
        "label": lease.label,
        "parent": lease.parent,
        "state": "revoked" if revoked_at else "active" if expires_at > now_micros() else "expired",
        "issued_at": timestamp(lease.issued_at),
        "expires_at": timestamp(expires_at / _MILLION),
        "terms": msgspec.to_builtins(terms),
        "spent": {"calls": calls, "writes": writes, "bytes": size, "cost": cost / _MILLION} if terms.metered else None,
    }
