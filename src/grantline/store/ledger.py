"""The append-only record, as a keyed hash chain per project."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from msgspec import Struct

from grantline.contract.record import Record, Search
from grantline.store import chain
from grantline.store.chain import REF_DIGITS, START, audit_ref, mac_of
from grantline.store.checkpoints import Checkpoint, Checkpoints
from grantline.store.database import Database, Row, Transaction
from grantline.store.engine import now_micros
from grantline.store.keys import STAMP_SQL, Keys

_EXPORT_BATCH = 2000
_CHECKPOINTS_AT_ONCE = 500
_EQUAL = ("kind", "status", "lease", "capability", "resource", "session_id", "workflow_run", "trace_id", "action")
_HEAD = f"SELECT seq, mac, {STAMP_SQL} FROM ledger WHERE project = ? ORDER BY seq DESC LIMIT 1"

_to_json = msgspec.json.Encoder().encode


class Verification(Struct):
    ok: bool
    records: int
    after_last_checkpoint: int
    """A cut within these could not be seen."""
    problems: list[str]
    archived: int = 0
    """So many older records are in archives, and are verified there."""


class Ledger:
    def __init__(self, database: Database, keys: Keys, project: str, checkpoints: Checkpoints) -> None:
        self._database, self._keys, self._project, self.checkpoints = database, keys, project, checkpoints

    def record(self, record: Record) -> "asyncio.Future[str]":
        """Gives the record's `audit_ref` once it is durable."""
        return self._database.write(partial(self._link, _columns(record)))

    def append(self, transaction: Transaction, record: Record) -> str:
        """Records something in the same commit as the change that it describes."""
        return self._link(_columns(record), transaction)

    def last_number(self, transaction: Transaction) -> int:
        """Of all that are linked so far, in this commit too."""
        rows = transaction.inserts("ledger", self._project)
        return int(rows[-1][1]) if rows else chain.head(transaction, self._project)[0]

    async def search(self, search: Search, limit: int, *, oldest_first: bool = False) -> list[dict[str, Any]]:
        where, parameters = _conditions(search)
        sql = (
            f"SELECT seq, mac, at, record FROM ledger WHERE project = ?{where} "
            f"ORDER BY seq {'ASC' if oldest_first else 'DESC'} LIMIT ?"
        )
        return await self._database.read(
            lambda transaction: [
                self._shown(*row) for row in transaction.rows(sql, [self._project, *parameters, limit])
            ]
        )

    async def numbered(self, numbers: Sequence[int]) -> list[dict[str, Any]]:
        """These records, oldest first."""
        places = ",".join("?" * len(numbers)) or "NULL"
        sql = f"SELECT seq, mac, at, record FROM ledger WHERE project = ? AND seq IN ({places}) ORDER BY seq"
        return await self._database.read(
            lambda transaction: [self._shown(*row) for row in transaction.rows(sql, [self._project, *numbers])]
        )

    async def export(self, search: Search) -> AsyncIterator[list[dict[str, Any]]]:
        """Every match, oldest first, in batches."""
        while records := await self.search(search, _EXPORT_BATCH, oldest_first=True):
            yield records
            search = msgspec.structs.replace(search, after=records[-1]["seq"])

    async def verify(self) -> Verification:
        self.checkpoints.flush()
        return await self._database.read(partial(self.check, self.checkpoints.lines()))

    def check(self, checkpoints: Iterator[Checkpoint], transaction: Transaction) -> Verification:
        """The checkpoints must have been asked for before the snapshot was taken."""
        ring, archived = self._keys.stored(transaction), chain.archived(transaction, self._project)
        rows = transaction.stream("SELECT * FROM ledger WHERE project = ? ORDER BY seq", (self._project,))
        count, (last, _), problems = chain.check(rows, archived, self._project, ring)
        has_first, checkpointed = False, 0
        while some := list(islice(checkpoints, _CHECKPOINTS_AT_ONCE)):
            numbers = [seq for seq, _, _ in some]
            has_first = has_first or START[0] in numbers
            checkpointed = max(checkpointed, *numbers)
            sql = f"SELECT seq, mac FROM ledger WHERE project = ? AND seq IN ({','.join('?' * len(some))})"
            macs: dict[int, str] = dict(transaction.rows(sql, (self._project, *numbers)))
            problems += [
                f"Record {seq} is not the one that was checkpointed: the tail was cut and regrown."
                for seq, noted, _ in some
                if str(macs.get(seq, noted))[:REF_DIGITS] != noted
            ]
            del problems[chain.MAX_PROBLEMS :]
        if not has_first:
            folder = self.checkpoints.folder
            problems.insert(
                0, f"The first checkpoint file is not in {folder}: it was removed, or is on another machine."
            )
        if checkpointed > last:
            problems.append(f"The tail was cut: {chain.span(last + 1, checkpointed).lower()} removed.")
        return Verification(not problems, count, max(last - checkpointed, 0), problems, archived[0])

    def _link(self, columns: Row, transaction: Transaction) -> str:
        rows = transaction.inserts("ledger", self._project)
        if rows:
            seq, previous = rows[-1][1:3]
        else:
            seq, previous, stamp = transaction.row(_HEAD, (self._project, self._project)) or (*START, None)
            if stamp != self._keys.ring.stamp:
                self._keys.follow(transaction)
            transaction.after_commit.append(lambda: self.checkpoints.note(audit_ref(*rows[-1][1:3])))
        mac = mac_of(self._keys.ring.newest.link, previous, self._project, seq + 1, columns)
        rows.append((self._project, seq + 1, mac, *columns))
        return audit_ref(seq + 1, mac)

    def _shown(self, seq: int, mac: str, at: int, record: str) -> dict[str, Any]:
        moment = datetime.fromtimestamp(at / 1e6, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        try:
            fields = msgspec.json.decode(record, type=dict[str, Any])
        except msgspec.DecodeError:
            fields = {"kind": "damaged", "status": "error"}
        return {"audit_ref": audit_ref(seq, mac), "seq": seq, "at": moment, "project": self._project, **fields}


def _columns(record: Record) -> Row:
    return (
        now_micros(),
        record.kind,
        record.status,
        record.user and record.user.replace("\0", "\ufffd"),  # as PostgreSQL would keep it
        record.lease,
        record.capability,
        record.resource,
        record.session_id,
        record.workflow_run,
        record.trace_id,
        record.action,
        _to_json(record).decode(),
    )


def _conditions(search: Search) -> tuple[str, list[Any]]:
    conditions: list[tuple[str, Any]] = [(f"{column} = ?", getattr(search, column)) for column in _EQUAL]
    conditions += [("user_id = ?", search.user), ("seq < ?", search.before), ("seq > ?", search.after)]
    conditions += [(sql, int(at * 1e6)) for sql, at in (("at >= ?", search.since), ("at < ?", search.until)) if at]
    if search.without_refusals:
        conditions.append(("record NOT LIKE ?", '%"verdict":"deny"%'))
    if search.audit_ref is not None:
        seq, _, mac = search.audit_ref.partition("-")
        conditions.append(("seq = ?", int(seq) if seq.isdecimal() and len(seq) < 18 else 0))
        conditions.append((f"substr(mac, 1, {REF_DIGITS}) = ?", mac))
    given = [(sql, value) for sql, value in conditions if value is not None]
    return "".join(f" AND {sql}" for sql, _ in given), [value for _, value in given]
