"""The store in PostgreSQL, for replicas. A lock for each project makes their writers take turns, as SQLite's does."""

import asyncio
import itertools
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any

from grantline.store.engine import LOCK_SECONDS, Engine, Row, StoreError, Transaction, unavailable
from grantline.store.postgres_wire import Wire

RECENT_SECONDS = 0.5
IDLE_HOLDER_SECONDS = 3
"""Then the server drops a replica that froze, or was cut off, in its turn. The others wait longer than this."""
WRITE_SECONDS = LOCK_SECONDS + 2
_READ_SECONDS = 60
_LOOK_UP_THREADS = 3
_ROWS_PER_FETCH = 2000
_LOCK = "SELECT pg_advisory_xact_lock(?)"

log = logging.getLogger(__name__)


class _Transaction(Transaction):
    def __init__(self, wire: Wire) -> None:
        super().__init__()
        self._wire, self._cursors = wire, itertools.count()

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self._wire.send(sql, parameters)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        self._wire.send(sql, parameters)
        return self._wire.receive()

    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Iterable[Row]:
        cursor = f"rows_{next(self._cursors)}"
        self.execute(f"DECLARE {cursor} NO SCROLL CURSOR FOR {sql}", parameters)
        return itertools.chain.from_iterable(iter(lambda: self.rows(f"FETCH {_ROWS_PER_FETCH} FROM {cursor}"), []))

    def exclude_other_projects(self) -> None:
        self.execute(_LOCK, (_lock_number("tables"),))


class Postgres(Engine):
    def __init__(self, url: str, password: Callable[[], str | None], project: str) -> None:
        self._url, self._password, self._project_lock = url, password, _lock_number(f"project {project}")
        self._idle_writers: list[Wire] = []
        self._idle_readers: list[Wire] = []
        self._closed = False
        self._looking_up = ThreadPoolExecutor(_LOOK_UP_THREADS, "grantline-look-up")
        self._recent: dict[tuple[str, Row], asyncio.Future[Row | None]] = {}
        self._recent_until = 0.0

    @contextmanager
    def writing(self, *, patient: bool = False) -> Iterator[Transaction]:
        limits = (
            f"SET lock_timeout = {LOCK_SECONDS * 1000}",
            f"SET idle_in_transaction_session_timeout = {int(IDLE_HOLDER_SECONDS * 1000)}",
        )
        with self._wire(self._idle_writers, None if patient else WRITE_SECONDS, limits) as wire:
            transaction = _Transaction(wire)
            # Each statement then sees all that the lock's last holder wrote.
            transaction.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
            transaction.execute(_LOCK, (self._project_lock,))
            if patient:
                transaction.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield transaction
            transaction.flush()
            transaction.rows("COMMIT")

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._wire(self._idle_readers, _READ_SECONDS) as wire:
            transaction = _Transaction(wire)
            transaction.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield transaction
            transaction.rows("COMMIT")

    async def row(self, sql: str, parameters: Sequence[Any]) -> Row | None:
        def look_up() -> Row | None:
            with self._wire(self._idle_readers, LOCK_SECONDS) as wire:
                return _Transaction(wire).row(sql, parameters)

        try:
            async with asyncio.timeout(LOCK_SECONDS):
                return await asyncio.get_running_loop().run_in_executor(self._looking_up, look_up)
        except OSError as error:
            log.error("The store cannot be read: %s", str(error) or "it did not answer in time")
            raise unavailable() from None

    async def recent_row(self, sql: str, parameters: Row) -> Row | None:
        if (now := time.monotonic()) > self._recent_until:
            self._recent, self._recent_until = {}, now + RECENT_SECONDS
        recent, key = self._recent, (sql, parameters)
        if asked := recent.get(key):
            # What was missing when another call asked may have been added since, and must be found at once.
            return (asked.result() if asked.done() else await asyncio.shield(asked)) or await self.row(sql, parameters)

        def keep_only_a_row(asked: "asyncio.Future[Row | None]") -> None:
            if asked.cancelled() or asked.exception() or asked.result() is None:
                del recent[key]

        asked = recent[key] = asyncio.ensure_future(self.row(sql, parameters))
        asked.add_done_callback(keep_only_a_row)
        return await asyncio.shield(asked)

    def forget_recent_rows(self) -> None:
        self._recent = {}

    def close(self) -> None:
        self._closed = True
        self._looking_up.shutdown(cancel_futures=True)
        for wire in self._idle_writers + self._idle_readers:
            wire.close()

    @contextmanager
    def _wire(self, idle: list[Wire], seconds: float | None, settings: Sequence[str] = ()) -> Iterator[Wire]:
        wire = _usable(idle) or Wire(self._url, self._password(), seconds, settings)
        wire.seconds = seconds
        try:
            yield wire
        except BaseException as error:
            wire.close()
            while isinstance(error, StoreError) and (other := _usable(idle)):  # they have likely been cut off too
                other.close()
            raise
        if self._closed:
            wire.close()
        else:
            idle.append(wire)


def _usable(idle: list[Wire]) -> Wire | None:
    with suppress(IndexError):
        while not (wire := idle.pop()).is_usable():
            wire.close()
        return wire
    return None


def _lock_number(name: str) -> int:
    return int.from_bytes(sha256(f"grantline {name}".encode()).digest()[:8], signed=True)
