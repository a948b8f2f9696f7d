"""The store in one file, for the processes of one machine."""

import asyncio
import logging
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from grantline.store.engine import LOCK_SECONDS, Engine, Row, StoreError, Transaction, unavailable

log = logging.getLogger(__name__)


class _Transaction(Transaction):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__()
        self._connection = connection

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self._connection.execute(sql, parameters)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> Iterable[Row]:
        return self._connection.execute(sql, parameters)

    stream = rows

    def exclude_other_projects(self) -> None:
        pass  # the file has one writer at a time


class Sqlite(Engine):
    def __init__(self, path: Path, *, alone: bool = False) -> None:
        """With `alone`, no other process may have the file open, and only `writing` works."""
        self._path = path
        self._recent: dict[tuple[str, Row], Row] = {}
        with suppress(FileExistsError):  # SQLite gives its other files this one's mode
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        self._inode = path.stat().st_ino
        try:
            self._writer = self._connect()
            self._use_write_ahead_log()
            self._reader = self._writer if alone else self._connect()
        except sqlite3.Error as error:
            raise StoreError(error) from None
        if alone:
            self._exclude_others()

    @contextmanager
    def writing(self, *, patient: bool = False) -> Iterator[Transaction]:
        if os.stat(self._path).st_ino != self._inode:
            raise StoreError(f"{self._path} was replaced while in use")
        transaction = _Transaction(self._writer)
        try:
            transaction.execute("BEGIN IMMEDIATE")
            yield transaction
            transaction.flush()
            transaction.execute("COMMIT")
        except sqlite3.Error as error:
            raise StoreError(error) from None
        finally:
            if self._writer.in_transaction:
                with suppress(sqlite3.Error):
                    self._writer.rollback()

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        try:
            with closing(self._connect()) as connection:
                connection.execute("BEGIN")
                yield _Transaction(connection)
        except sqlite3.Error as error:
            raise StoreError(error) from None

    async def row(self, sql: str, parameters: Sequence[Any]) -> Row | None:
        try:  # it costs less than a hop to another thread would
            found = self._reader.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            log.error("The store cannot be read: %s", error)
            raise unavailable() from None
        return found[0] if found else None

    async def recent_row(self, sql: str, parameters: Row) -> Row | None:
        """Calls that begin in one turn of the loop had all arrived before it, so one read is fresh for them all."""
        if (key := (sql, parameters)) in self._recent:
            return self._recent[key]
        if found := await self.row(sql, parameters):
            if not self._recent:
                asyncio.get_running_loop().call_soon(self.forget_recent_rows)
            self._recent[key] = found
        return found

    def forget_recent_rows(self) -> None:
        self._recent.clear()

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA secure_delete = ON")
        return connection

    def _use_write_ahead_log(self) -> None:
        # The switch takes no notice of the busy time-out when processes start together.
        give_up = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                self._writer.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError:
                if time.monotonic() > give_up:
                    raise
                time.sleep(0.01)

    def _exclude_others(self) -> None:
        try:
            self._writer.executescript(
                "PRAGMA busy_timeout = 500; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; END"
            )
        except sqlite3.OperationalError:
            self.close()
            raise StoreError(f"{self._path} is in use. Stop every gateway that has it open.") from None
