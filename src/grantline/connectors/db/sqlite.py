"""SQLite. A statement that has proved quick runs on the event loop, under a stopwatch; all else runs on a thread."""

import asyncio
import os
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from grantline.connectors.api import Call
from grantline.connectors.db.guard import SchemaChanged, Verdict
from grantline.connectors.db.page import Page
from grantline.connectors.db.parameters import Template
from grantline.connectors.db.schema import Keys, Relation, Schema, Wanted
from grantline.connectors.db.sqlite_connection import bound, connect, translated
from grantline.connectors.db.sqlite_reader import Reader
from grantline.connectors.db.sqlite_schema import read_keys, read_schema
from grantline.contract.errors import CallError

T = TypeVar("T")

_THREADS = 16
_QUICK_SECONDS = 0.002
_LONG_STEPS = frozenset(
    ["format", "printf", "instr", "replace", "trim", "ltrim", "rtrim", "unhex", "json_patch", "glob"]
)


class Sqlite:
    name = "sqlite"

    def __init__(self, path: Path) -> None:
        self._path, self._name = path, str(path)
        self._threads = ThreadPoolExecutor(_THREADS, "grantline-sqlite")
        self._idle: list[Reader] = []
        self._on_loop: Reader | None = None
        self._schema: Schema | None = None

    async def schema(self, wanted: Wanted | None, call: Call) -> Schema:
        def load(reader: Reader) -> Schema:
            if not (schema := self._schema) or schema.version != reader.version:
                schema = self._schema = read_schema(reader.connection, reader.version)
            return schema

        return await self._on_thread(load, call)

    async def keys(self, relation: Relation, call: Call) -> Keys:
        return await self._on_thread(lambda reader: read_keys(reader.connection, relation.name), call)

    async def read(self, verdict: Verdict, values: list[Any], page: Page, call: Call) -> None:
        if verdict.quick and (reader := self._on_loop):
            if reader.stamp == self._stamp() and reader.version == verdict.schema.version:
                stop_at = reader.stop_at = time.monotonic() + _QUICK_SECONDS
                try:
                    reader.read(verdict, values, page)
                    verdict.quick = time.monotonic() < stop_at
                    return
                except SchemaChanged:
                    self._on_loop = None
                    reader.connection.close()
                    raise
                except sqlite3.Error:  # too slow, too large or locked; a real error will come again below
                    verdict.quick = False
            else:
                self._on_loop = None
                reader.connection.close()

        def run(reader: Reader) -> None:
            started = time.thread_time()
            reader.read(verdict, values, page)
            short = time.thread_time() - started < _QUICK_SECONDS / 2
            verdict.quick = short and _LONG_STEPS.isdisjoint(verdict.wanted.functions)

        await self._on_thread(run, call, verdict)
        if verdict.quick and not self._on_loop:
            with suppress(IndexError):  # a thread may take the last one first
                self._on_loop = self._idle.pop()
                self._on_loop.move_to_loop()

    @asynccontextmanager
    async def writing(self, call: Call) -> AsyncIterator["_Writer"]:
        self._stamp()
        writer = _Writer(self._path, call)
        try:
            await writer.run(Template(("PRAGMA foreign_keys = ON",)), ())
            await writer.run(Template(("BEGIN IMMEDIATE",)), ())
            yield writer
            await writer.run(Template(("COMMIT",)), ())
        finally:
            await writer.close()

    async def powers(self, call: Call) -> list[str]:
        return []

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
        for reader in filter(None, (*self._idle, self._on_loop)):
            reader.connection.close()

    def _stamp(self) -> Hashable:
        """Changes when the file is replaced or copied over, which an open connection would not notice."""
        try:
            status = os.stat(self._name)
        except OSError as error:
            raise CallError("source_unavailable", f"Cannot open {self._path}: {error.strerror}. Check `url`.") from None
        return status.st_ino, status.st_mtime_ns, status.st_size

    async def _on_thread(self, work: Callable[[Reader], T], call: Call, verdict: Verdict | None = None) -> T:
        working: list[Reader] = []
        stop_at = call.deadline

        def run() -> T:
            reader = self._reader()
            working.append(reader)
            reader.stop_at = stop_at
            try:
                return work(reader)
            finally:
                reader.stop_at = float("inf")

        future = self._threads.submit(run)
        try:
            return await asyncio.wrap_future(future)
        except sqlite3.Error as error:
            raise translated(error, verdict.template.numbered if verdict else "", verdict) from None
        except asyncio.CancelledError:
            stop_at = 0
            for reader in working:
                reader.stop_at = 0
                reader.connection.interrupt()
            raise
        finally:
            if stop_at:
                self._idle += working
            else:
                future.add_done_callback(lambda _: working[0].connection.close() if working else None)

    def _reader(self) -> Reader:
        stamp = self._stamp()
        with suppress(IndexError):
            while reader := self._idle.pop():
                if reader.stamp == stamp and reader.is_current():
                    return reader
                reader.connection.close()
        return Reader(self._path, stamp)


class _Writer:
    """One transaction on a thread of its own, so that closing it waits for the statement under way."""

    def __init__(self, path: Path, call: Call) -> None:
        self._path, self._call = path, call
        self._thread = ThreadPoolExecutor(1, "grantline-sqlite")
        self._connection: sqlite3.Connection | None = None

    async def run(self, template: Template, values: Sequence[Any]) -> Sequence[Sequence[Any]]:
        def run() -> list[Any]:
            if not self._connection:
                self._connection = connect(self._path, "rw")
                self._connection.set_progress_handler(lambda: self._call.seconds_left < 0, 20_000)
            return self._connection.execute(template.numbered, [bound(value) for value in values]).fetchall()

        try:
            return await asyncio.wrap_future(self._thread.submit(run))
        except sqlite3.Error as error:
            refusal = translated(error, template.numbered)
            refusal.uncertain = template.numbered == "COMMIT" and "IOERR" in error.sqlite_errorname
            raise refusal from None

    async def close(self) -> None:
        closed = self._thread.submit(lambda: self._connection.close() if self._connection else None)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))
