"""What the store asks of a database. All else is written once, in SQL that SQLite and PostgreSQL both accept."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import chain
from typing import Any

from grantline.contract.errors import CallError

Row = tuple[Any, ...]

LOCK_SECONDS = 5
_ROWS_PER_INSERT = 64


class StoreError(OSError):
    """The database failed. Unlike a refusal, it ends the whole transaction."""


def now_micros() -> int:
    """The time, as the tables keep it."""
    return time.time_ns() // 1000


def unavailable() -> CallError:
    return CallError(
        "audit_unavailable",
        "The ledger cannot be written, so the call is refused. Try again, or have the operator check the store.",
    )


class Transaction(ABC):
    """Parameters are written `?`, and are text, whole numbers or None."""

    def __init__(self) -> None:
        self._inserts: dict[tuple[str, str], list[Row]] = {}
        self.kept: dict[object, Any] = {}
        """What the jobs of one commit share, so that a row which they all change is read and written once."""
        self.before_commit: list[Callable[[], None]] = []
        self.after_commit: list[Callable[[], None]] = []
        """Run on the event loop."""

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        """It may travel with the next statement that gives rows, and fail only then."""

    @abstractmethod
    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterable[Row]: ...

    @abstractmethod
    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Iterable[Row]:
        """For more rows than memory should hold."""

    @abstractmethod
    def exclude_other_projects(self) -> None:
        """For a change to the tables themselves: waits for any other transaction that has called this."""

    def row(self, sql: str, parameters: Sequence[Any] = ()) -> Row | None:
        found = list(self.rows(sql, parameters))
        return found[0] if found else None

    def inserts(self, table: str, project: str) -> list[Row]:
        """Rows added to this list go in together, just before the commit."""
        return self._inserts.setdefault((table, project), [])

    def insert(self, table: str, rows: Sequence[Row]) -> None:
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            some = rows[start : start + _ROWS_PER_INSERT]
            self.execute(_insert_statement(table, len(some[0]), len(some)), list(chain.from_iterable(some)))

    def flush(self) -> None:
        for step in self.before_commit:
            step()
        for (table, _), rows in self._inserts.items():
            self.insert(table, rows)


@lru_cache(maxsize=256)
def _insert_statement(table: str, columns: int, rows: int) -> str:
    return f"INSERT INTO {table} VALUES " + ",".join([f"({','.join('?' * columns)})"] * rows)


class Engine(ABC):
    @abstractmethod
    def writing(self, *, patient: bool = False) -> AbstractContextManager[Transaction]:
        """The only writer of its project, in any process. It is durable once the block has ended without an error.

        After an error it may or may not have been committed. One thread at a time; `patient` lifts the time limits.
        """

    @abstractmethod
    def reading(self) -> AbstractContextManager[Transaction]:
        """One snapshot, from any thread."""

    @abstractmethod
    async def row(self, sql: str, parameters: Sequence[Any]) -> Row | None:
        """A look-up by key."""

    @abstractmethod
    async def recent_row(self, sql: str, parameters: Row) -> Row | None:
        """The same, but a row that is found may be up to half a second old."""

    @abstractmethod
    def forget_recent_rows(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
