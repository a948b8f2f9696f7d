"""Finds and counts ledger records by any mix of terms, at no cost to a call.

An index on the ledger itself would be one more page for each commit to write. This one is made later, a full block at
a time, by whoever reads it. It is derived and outside the chain: emptying its table loses nothing.
"""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from grantline.store.database import Database, Row, Transaction
from grantline.store.numbers import BLOCK, Numbers

T = TypeVar("T")

MINUTE, HOUR, DAY = 60, 3600, 86400
LATENCY_MS = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)
"""The term `latency:N` is a call that took up to the Nth of these; one more N takes the rest."""

_FACETS = ("kind", "status", "user", "lease", "capability", "resource", "session_id", "workflow_run")
_COLUMNS = ", ".join(_FACETS).replace("user", "user_id")
_IN_THE_LEDGERS_OWN_INDEXES = ("trace_id", "action")
_REFUSALS = ("denied", "unauthenticated", "budget_exhausted", "rate_limited")
_INDEXED = "indexed:"
_BLOCKS_MADE_ON_THE_SPOT = 2
_BITS = [1 << place for place in range(BLOCK)]


class _Inside(Struct):
    """What has no column of its own."""

    verdict: str | None = None
    error_code: str | None = None
    duration_ms: float | None = None


_decode = msgspec.json.Decoder(_Inside).decode


def outcome_of(kind: str, status: str, verdict: str | None, error_code: str | None) -> str | None:
    """How a call ended, in one word."""
    if kind != "call":
        return None
    if verdict == "deny" or error_code in _REFUSALS:
        return "refused"
    return "answered" if status == "ok" else "held" if status in ("draft", "approval_required") else "failed"


def slot_term(step: int, slot: int) -> str:
    """The records of one minute, hour or day, counted from 1970."""
    return f"every{step}:{slot}"


class Snapshot:
    """The index at one moment. A term is `FACET:VALUE`."""

    def __init__(self, project: str, transaction: Transaction) -> None:
        self._project, self._transaction = project, transaction
        self.first, self.head, missing = _progress(project, transaction)
        self.everything = Numbers.between(self.first, self.head)
        newest = [self.head // BLOCK, *missing][:_BLOCKS_MADE_ON_THE_SPOT]
        self._fresh = {block: _terms(project, block, transaction) for block in newest}
        self.unindexed = BLOCK * len(set(missing) - set(newest))
        """How many records no term finds yet."""

    def any_of(self, terms: Iterable[str]) -> Numbers:
        found, indexed = Numbers(), []
        for term in set(terms):
            facet, _, value = term.partition(":")
            if facet in _IN_THE_LEDGERS_OWN_INDEXES:
                sql = f"SELECT seq FROM ledger WHERE project = ? AND {facet} = ?"
                for (seq,) in self._transaction.rows(sql, (self._project, value)):
                    found.add(seq // BLOCK, _BITS[seq % BLOCK])
            else:
                indexed.append(term)
        if indexed:
            places = ",".join("?" * len(indexed))
            sql = f"SELECT block, shift, bits FROM ledger_index WHERE project = ? AND term IN ({places})"
            for block, shift, bits in self._transaction.rows(sql, (self._project, *indexed)):
                found.add(block, int(bits, 16) << shift)
        for block, fresh in self._fresh.items():
            for term in fresh.keys() & indexed:
                found.add(block, fresh[term])
        return found

    def time_of(self, seq: int) -> float | None:
        row = self._transaction.row("SELECT at FROM ledger WHERE project = ? AND seq = ?", (self._project, seq))
        return row[0] / 1e6 if row else None


class LedgerIndex:
    def __init__(self, database: Database, project: str) -> None:
        self._database, self._project = database, project
        self._catching_up = asyncio.Lock()

    async def read(self, job: Callable[[Snapshot], T]) -> T:
        return await self._database.read(lambda transaction: job(Snapshot(self._project, transaction)))

    async def catch_up(self, *, wait: bool = True) -> None:
        """Indexes every full block, newest first. Processes that do so together share the work."""
        if wait or not self._catching_up.locked():
            async with self._catching_up:
                while rows := await self._database.read(self._next_block):
                    await self._database.write(partial(self._keep, rows))

    def _next_block(self, transaction: Transaction) -> list[Row]:
        _, _, missing = _progress(self._project, transaction)
        if not missing:
            return []
        block, rows = missing[0], []
        for term, bits in (_terms(self._project, block, transaction) | {_INDEXED: 1}).items():
            shift = (bits & -bits).bit_length() - 1  # the zeros below the lowest bit are not stored
            rows.append((self._project, term, block, shift, f"{bits >> shift:x}"))
        return rows

    def _keep(self, rows: Sequence[Row], transaction: Transaction) -> None:
        for row in rows:
            transaction.execute("INSERT INTO ledger_index VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", row)


def _progress(project: str, transaction: Transaction) -> tuple[int, int, list[int]]:
    """The first and last records' numbers, and the full blocks that are not indexed, newest first."""
    (head,) = transaction.row("SELECT seq FROM ledger WHERE project = ? ORDER BY seq DESC LIMIT 1", (project,)) or (0,)
    (first,) = transaction.row("SELECT seq FROM ledger WHERE project = ? ORDER BY seq LIMIT 1", (project,)) or (1,)
    sql = "SELECT block FROM ledger_index WHERE project = ? AND term = ?"
    done = {block for (block,) in transaction.rows(sql, (project, _INDEXED))}
    return first, head, [block for block in reversed(range(first // BLOCK, head // BLOCK)) if block not in done]


def _terms(project: str, block: int, transaction: Transaction) -> dict[str, int]:
    sql = f"SELECT seq, at, record, {_COLUMNS} FROM ledger WHERE project = ? AND seq >= ? AND seq < ?"
    rows = list(transaction.rows(sql, (project, block * BLOCK, (block + 1) * BLOCK)))
    if not rows:
        return {}
    numbers, times, records, *plain = zip(*rows, strict=True)
    columns: dict[str, Sequence[Any]] = dict(zip(_FACETS, plain, strict=True))
    inside = list(map(_inside, records))
    columns["verdict"] = ["deny" if each.verdict == "deny" else None for each in inside]
    columns["error_code"] = [each.error_code for each in inside]
    columns["outcome"] = [
        outcome_of(kind, status, each.verdict, each.error_code)
        for kind, status, each in zip(columns["kind"], columns["status"], inside, strict=True)
    ]
    columns["latency"] = [
        None if outcome in (None, "refused") else bisect_left(LATENCY_MS, each.duration_ms or 0)
        for outcome, each in zip(columns["outcome"], inside, strict=True)
    ]
    bits = [_BITS[seq % BLOCK] for seq in numbers]
    terms = {
        f"{facet}:{value}": found for facet, column in columns.items() for value, found in _group(column, bits).items()
    }
    minutes = _group([at // (MINUTE * 1_000_000) for at in times], bits)
    for step in (MINUTE, HOUR, DAY):
        slots = _group([minute * MINUTE // step for minute in minutes], minutes.values())
        terms |= {slot_term(step, slot): found for slot, found in slots.items()}
    return terms


def _group(values: Iterable[Any], bits: Iterable[int]) -> dict[Any, int]:
    grouped: dict[Any, int] = defaultdict(int)
    for value, bit in zip(values, bits, strict=True):
        if value is not None:
            grouped[value] |= bit
    return grouped


def _inside(record: str) -> _Inside:
    try:
        return _decode(record)
    except msgspec.DecodeError:
        return _Inside()  # `verify` names a damaged record; it must not hide its neighbours
