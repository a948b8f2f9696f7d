"""Moves the ledger's oldest records to a file, in which they still verify."""

import gzip
import io
import os
import tempfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from grantline.config.saving import sync_folder
from grantline.contract.errors import CallError
from grantline.contract.record import Record
from grantline.store import chain
from grantline.store.chain import Link
from grantline.store.checkpoints import Checkpoint, Checkpoints
from grantline.store.database import Row, Transaction
from grantline.store.keys import Ring
from grantline.store.numbers import BLOCK
from grantline.store.state import Store

_REMOVED_AT_ONCE = 5 * BLOCK
"""Calls wait while a commit removes them."""
_MAX_LINE = 16 << 20


class _Header(Struct):
    """The first line. Each of the others is a row of the ledger, as a JSON array."""

    grantline_archive: int
    project: str
    after: Link
    through: Link
    proof: str = ""

    def proofs(self, ring: Ring) -> list[str]:
        facts = msgspec.json.encode([self.project, self.after, self.through])
        return [key.hasher("archive")(facts).hex() for _, key in ring.keys]


class Archive(Struct):
    file: str
    first: int
    last: int
    problems: list[str]


async def archive(store: Store, project: str, path: Path, before: float, by: str) -> Archive | None:
    """None if no record is that old. Nothing is removed until the file is durable and has been verified."""
    if path.exists():
        raise CallError("conflict", f"{path} exists already. Name a new file.")
    if not path.parent.is_dir():
        raise CallError("not_found", f"There is no folder {path.parent}. Make it first.")
    store.ledger.checkpoints.flush()
    checkpoints = store.ledger.checkpoints.lines()

    def write(transaction: Transaction) -> list[Link]:
        if problems := store.ledger.check(checkpoints, transaction).problems:
            raise CallError("conflict", f"The ledger does not verify, so nothing was archived. {problems[0]}")
        return _write(transaction, project, store.keys.stored(transaction), path, int(before * 1e6))

    if not (steps := await store.database.read(write)):
        return None
    (written,) = await verify(store, project, [path])
    if written.problems:
        raise CallError("conflict", f"{path} did not read back whole, so nothing was removed. {written.problems[0]}")

    def remove(through: Link, transaction: Transaction) -> None:
        if transaction.row("SELECT 1 FROM ledger WHERE project = ? AND seq = ?", (project, through[0])) is None:
            return  # another operator was quicker
        detail = {"through": through, "file": path.name}
        store.ledger.append(transaction, Record(kind="event", status="archived", user=by, detail=detail))
        # The lower bound spares a walk over rows that earlier steps removed.
        sql = "DELETE FROM ledger WHERE project = ? AND seq >= ? AND seq <= ?"
        transaction.execute(sql, (project, through[0] - _REMOVED_AT_ONCE, through[0]))

    for through in steps:
        await store.database.write(partial(remove, through))
    forget = "DELETE FROM ledger_index WHERE project = ? AND block <= ?"
    await store.database.write(lambda transaction: transaction.execute(forget, (project, written.last // BLOCK)))
    return written


async def verify(store: Store, project: str, paths: list[Path]) -> list[Archive]:
    """In the ledger's order. A gap between two of them is a problem too."""
    ring = await store.database.read(store.keys.stored)
    found = sorted(
        (_verify(path, project, ring, store.ledger.checkpoints) for path in paths), key=lambda each: each.first
    )
    reached = None
    for each in found:
        if reached and each.first > reached + 1:
            each.problems.append(f"Records {reached + 1} to {each.first - 1} are in none of these files.")
        reached = max(reached or 0, each.last)
    return found


def _write(transaction: Transaction, project: str, ring: Ring, path: Path, before: int) -> list[Link]:
    """Gives the links through which to remove, step by step."""
    after = chain.archived(transaction, project)
    kept = transaction.stream("SELECT seq, at FROM ledger WHERE project = ? ORDER BY seq", (project,))
    last = next((seq - 1 for seq, at in kept if at >= before), None)
    last = chain.head(transaction, project)[0] if last is None else last
    through = transaction.row("SELECT seq, mac FROM ledger WHERE project = ? AND seq = ?", (project, last))
    if through is None:
        return []
    header, steps = _Header(1, project, after, through), []
    header.proof = header.proofs(ring)[-1]
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        with gzip.GzipFile("", "wb", 3, draft) as packed, io.BufferedWriter(packed, 1 << 20) as lines:
            lines.write(msgspec.json.encode(header) + b"\n")
            for row in transaction.stream(
                "SELECT * FROM ledger WHERE project = ? AND seq <= ? ORDER BY seq", (project, last)
            ):
                lines.write(msgspec.json.encode(row) + b"\n")
                seq, mac = row[1:3]
                if seq % _REMOVED_AT_ONCE == 0 or seq == last:
                    steps.append((seq, mac))
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
    sync_folder(path.parent)
    return steps


def _verify(path: Path, project: str, ring: Ring, checkpoints: Checkpoints) -> Archive:
    found = Archive(str(path), 0, 0, [])
    try:
        with path.open("rb") as raw:
            file = io.BufferedReader(gzip.GzipFile(fileobj=raw), 1 << 20) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            lines: Iterator[bytes] = iter(partial(file.readline, _MAX_LINE), b"")
            header = msgspec.json.decode(next(lines, b""), type=_Header)
            if header.project != project or header.proof not in header.proofs(ring):
                found.problems.append("It is not an archive of this project's ledger, or its first line was edited.")
                return found
            found.first, found.last = header.after[0] + 1, header.through[0]
            # A rewrite, even with the key, changes every later link, so the latest checkpoint shows it.
            noted = max((each for each in checkpoints.lines() if 0 < each[0] <= found.last), default=None)
            rows = map(partial(_row, project, noted), lines)
            _, last, found.problems = chain.check(rows, header.after, project, ring)
            if last != header.through:
                found.problems.append(f"It should end with record {found.last}, but ends with {last[0]}.")
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile):
        found.problems.append("It is damaged, or is not an archive.")
    return found


_decode = msgspec.json.Decoder(tuple[str | int | None, ...]).decode


def _row(project: str, noted: Checkpoint | None, line: bytes) -> Row:
    of_project, seq, mac, *_ = row = _decode(line)
    if of_project != project or (noted and seq == noted[0] and not str(mac).startswith(noted[1])):
        raise ValueError("not a row of this ledger")
    return row
