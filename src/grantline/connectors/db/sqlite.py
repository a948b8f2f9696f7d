"""SQLite. A statement that has proved quick runs on the event loop, under a stopwatch; all else runs on a thread."""

import asyncio
import os
import re
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from grantline.connectors.api import Call
from grantline.connectors.db.capabilities import ResultColumn
from grantline.connectors.db.failures import failure, rejected
from grantline.connectors.db.guard import UNSAFE_FUNCTIONS, SchemaChanged, Verdict
from grantline.connectors.db.page import Page
from grantline.connectors.db.parameters import Template
from grantline.connectors.db.schema import Keys, Name, Relation, Schema, Wanted, ascii_lower, loosely
from grantline.connectors.db.scopes import Shape
from grantline.connectors.db.sqlite_schema import read_keys, read_schema
from grantline.connectors.db.tokens import unquoted
from grantline.connectors.db.values import json_text
from grantline.contract.errors import CallError

T = TypeVar("T")

_THREADS = 16
_QUICK_SECONDS = 0.002
_LOCK_WAIT_SECONDS = 5
_MAX_VALUE_BYTES = 128 << 20
# The stopwatch is read only between steps, so on the loop no one step may be long.
_LIMITS_ON_LOOP = {sqlite3.SQLITE_LIMIT_LENGTH: 64 << 10, sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 64}
_LONG_STEPS = frozenset(
    ["format", "printf", "instr", "replace", "trim", "ltrim", "rtrim", "unhex", "json_patch", "glob"]
)
_STORAGE_CLASSES = {int: "integer", float: "real", str: "text", dict: "blob"}
_NAME = r"""(?:[\w$]++|(?:"[^"]*+")++|(?:`[^`]*+`)++|'[^']*+'|\[[^\]]*+\])"""
_OWN = "/* grantline */ "  # a caller's text has no comments, so it never meets these in the statement cache
_MESSAGES = [
    (re.compile(pattern, re.DOTALL), problem)
    for pattern, problem in {
        r"no such column: \"?([^\"]+)": "column",
        r"no such table: (.+)": "table",
        r"no such function: (.+)|wrong number of arguments to function (\w+)": "function",
        r"ambiguous column name: (.+)": "ambiguous",
        r'near "(.*)": syntax error|incomplete input|unrecognized token': "syntax",
        r"misuse of|aggregate functions are not allowed|HAVING clause on": "grouping",
        r".*(?:same number of|columns - expected|values for \d+ columns)|row value misused": "width",
        r".*(?:ORDER|GROUP) BY term": "position",
        r"malformed JSON|JSON path error|bad JSON path": "json",
        r"not authorized|authorization denied|access to .* is prohibited|You can only execute one": "write",
        r"NOT NULL constraint failed: (.+)": "null",
        r"UNIQUE constraint": "duplicate",
        r"FOREIGN KEY constraint": "reference",
        r"CHECK constraint": "check",
        r"datatype mismatch|cannot store|integer overflow": "value",
        r"interrupted": "timeout",
        r"database (?:\w+ )?is locked": "busy",
        r"string or blob too big|too many|Expression tree is too large|parser stack overflow": "size",
    }.items()
]


class _Reader:
    """A connection that cannot write, for one state of the file and one version of its schema."""

    def __init__(self, path: Path, stamp: Hashable) -> None:
        self.stamp, self.stop_at, self.compiled = stamp, float("inf"), False
        self._verdict: Verdict | None = None
        self.connection = _connect_read_only(path)
        # Opening a virtual table looks like a write to the authorizer, so it is done before there is one.
        self.connection.execute("SELECT * FROM pragma_table_list").fetchall()
        self.connection.execute("SELECT * FROM json_each('[]'), json_tree('[]')").fetchall()
        self.connection.set_authorizer(self._authorize)
        self.connection.set_progress_handler(self._overdue, 20_000)
        self._counter = self.counter()
        self.version = (self._counter, hash(tuple(self.own("SELECT sql FROM sqlite_master"))))

    def own(self, sql: str) -> list[Any]:
        return self.connection.execute(_OWN + sql).fetchall()

    def counter(self) -> int:
        return int(self.own("PRAGMA schema_version")[0][0])

    def is_current(self) -> bool:
        return self.counter() == self._counter

    def move_to_loop(self) -> None:
        self.own("PRAGMA busy_timeout = 0")
        self.connection.text_factory = str
        self.connection.set_progress_handler(self._overdue, 250)
        for limit, value in _LIMITS_ON_LOOP.items():
            self.connection.setlimit(limit, value)

    def read(self, verdict: Verdict, values: list[Any], page: Page) -> None:
        if verdict.schema.version != self.version:
            raise SchemaChanged
        self._verdict, self.compiled = verdict, False
        cursor = self.connection.cursor()
        try:
            cursor.execute(verdict.template.numbered, [_bound(value) for value in values])
            described = _described(verdict.shape, cursor.description or ())
            columns: list[ResultColumn] = [{"name": name, "type": type_} for name, type_ in described]
            page.start(columns)
            while wanted := page.wanted:
                page.take(batch := cursor.fetchmany(wanted))
                if len(batch) < wanted:
                    break
                if self._overdue():
                    raise sqlite3.OperationalError("interrupted")
        finally:
            cursor.close()
            self._verdict, self.stop_at = None, float("inf")
            # A change of schema makes SQLite compile the statement again, which the authorizer sees.
            if self.compiled and not self.is_current():
                raise SchemaChanged
        for at, column in enumerate(columns):
            if not column["type"]:
                kinds = {_STORAGE_CLASSES[type(row[at])] for row in page.rows if row[at] is not None}
                column["type"] = kinds.pop() if len(kinds) == 1 else "any"

    def _overdue(self) -> bool:
        return time.monotonic() > self.stop_at

    def _authorize(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        if self._verdict is None:
            return sqlite3.SQLITE_OK
        self.compiled = True
        if action == sqlite3.SQLITE_READ:
            return _authorize_read(self._verdict, first or "", second or "")
        allowed = (
            action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE)
            or (action == sqlite3.SQLITE_FUNCTION and not UNSAFE_FUNCTIONS["sqlite"].fullmatch(second or ""))
            or (action == sqlite3.SQLITE_PRAGMA and first in ("data_version", "page_size") and not second)  # full text
        )
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _authorize_read(verdict: Verdict, table: str, column: str) -> int:
    """Holds SQLite to the tables that the guard saw, and keeps masked values from being read at all."""
    relation = verdict.schema.find(Name("", table))
    if relation and (shape := verdict.reads.get(relation)):
        masked = any(output.mask and output.name == column for output in shape.outputs)
        return sqlite3.SQLITE_IGNORE if masked else sqlite3.SQLITE_OK
    if relation is None:
        allowed = not table.lower().startswith(("sqlite_", "pragma_", "dbstat"))
    elif relation.kind == "system":
        allowed = any(each.kind == "virtual" and table.startswith(f"{each.name}_") for each in verdict.reads) or (
            table == "sqlite_master" and verdict.schema.find(Name("", "sqlite_schema")) in verdict.reads
        )
    else:
        allowed = not column and ascii_lower(table) in verdict.ctes
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


class Sqlite:
    name = "sqlite"

    def __init__(self, path: Path) -> None:
        self._path, self._name = path, str(path)
        self._threads = ThreadPoolExecutor(_THREADS, "grantline-sqlite")
        self._idle: list[_Reader] = []
        self._on_loop: _Reader | None = None
        self._schema: Schema | None = None

    async def schema(self, wanted: Wanted | None, call: Call) -> Schema:
        def load(reader: _Reader) -> Schema:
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

        def run(reader: _Reader) -> None:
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

    async def _on_thread(self, work: Callable[[_Reader], T], call: Call, verdict: Verdict | None = None) -> T:
        working: list[_Reader] = []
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
            raise _translated(error, verdict.template.numbered if verdict else "", verdict) from None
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

    def _reader(self) -> _Reader:
        stamp = self._stamp()
        with suppress(IndexError):
            while reader := self._idle.pop():
                if reader.stamp == stamp and reader.is_current():
                    return reader
                reader.connection.close()
        return _Reader(self._path, stamp)


class _Writer:
    """One transaction on a thread of its own, so that closing it waits for the statement under way."""

    def __init__(self, path: Path, call: Call) -> None:
        self._path, self._call = path, call
        self._thread = ThreadPoolExecutor(1, "grantline-sqlite")
        self._connection: sqlite3.Connection | None = None

    async def run(self, template: Template, values: Sequence[Any]) -> Sequence[Sequence[Any]]:
        def run() -> list[Any]:
            if not self._connection:
                self._connection = _connect(self._path, "rw")
                self._connection.set_progress_handler(lambda: self._call.seconds_left < 0, 20_000)
            return self._connection.execute(template.numbered, [_bound(value) for value in values]).fetchall()

        try:
            return await asyncio.wrap_future(self._thread.submit(run))
        except sqlite3.Error as error:
            refusal = _translated(error, template.numbered)
            refusal.uncertain = template.numbered == "COMMIT" and "IOERR" in error.sqlite_errorname
            raise refusal from None

    async def close(self) -> None:
        closed = self._thread.submit(lambda: self._connection.close() if self._connection else None)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        f"{path.as_uri()}?mode={mode}",
        timeout=_LOCK_WAIT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    connection.text_factory = _text_or_bytes
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE_BYTES)
    return connection


def _connect_read_only(path: Path) -> sqlite3.Connection:
    connection = _connect(path, "ro")
    connection.execute("PRAGMA query_only = ON")
    return connection


def _text_or_bytes(raw: bytes) -> str | bytes:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def _bound(value: Any) -> Any:
    if type(value) is int:
        return value if -(2**63) <= value < 2**63 else str(value)
    return json_text(value) if isinstance(value, list | dict) else value


@lru_cache(maxsize=512)
def _described(shape: Shape, description: tuple[tuple[Any, ...], ...]) -> list[tuple[str, str]]:
    """The driver gives no types, so a column has its declared one, or else that of its values."""
    masked = {loosely(output.name): output.name for output in shape.outputs if output.mask}
    names = []
    for name, *_ in description:
        # SQLite names a column that it was kept from reading as it was written, such as `(c.email)`.
        plain = masked and re.fullmatch(rf"[(\s]*(?:{_NAME}\s*\.\s*)*({_NAME})[)\s]*", name)
        last = loosely(plain[1] if plain[1][0] not in "\"'`[" else unquoted(plain[1])) if plain else ""
        names.append(name if loosely(name) in masked else masked.get(last, name))
    if shape.ordered and len(shape.outputs) == len(names):
        return [(name, output.type) for name, output in zip(names, shape.outputs, strict=True)]
    types = {output.name: output.type for output in reversed(shape.outputs)}
    return [(name, types.get(name, "")) for name in names]


def _translated(error: sqlite3.Error, sql: str, verdict: Verdict | None = None) -> CallError:
    name = getattr(error, "sqlite_errorname", "SQLITE_MISUSE")
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_IOERR")):
        return CallError("source_unavailable", f"The file is not a SQLite database that can be opened ({name}).")
    if name.startswith("SQLITE_READONLY"):
        return CallError("source_rejected", f"The SQLite file, or its folder, cannot be written here ({name}).")
    for pattern, problem in _MESSAGES:
        if match := pattern.match(str(error)):
            return failure(problem, match[match.lastindex] if match.lastindex else "", sql, verdict)
    return rejected("it is not valid for SQLite", name) if name == "SQLITE_ERROR" else rejected(name[7:], name)
