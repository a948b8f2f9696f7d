"""Runs a judged statement on SQLite, which is itself held to what the guard saw."""

import re
import sqlite3
import time
from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path
from typing import Any

from grantline.connectors.db.capabilities import ResultColumn
from grantline.connectors.db.guard import UNSAFE_FUNCTIONS, SchemaChanged, Verdict
from grantline.connectors.db.page import Page
from grantline.connectors.db.schema import Name, ascii_lower, loosely
from grantline.connectors.db.scopes import Shape
from grantline.connectors.db.sqlite_connection import bound, connect_read_only
from grantline.connectors.db.tokens import unquoted

# The stopwatch is read only between steps, so on the loop no one step may be long.
_LIMITS_ON_LOOP = {sqlite3.SQLITE_LIMIT_LENGTH: 64 << 10, sqlite3.SQLITE_LIMIT_LIKE_PATTERN_LENGTH: 64}
_STORAGE_CLASSES = {int: "integer", float: "real", str: "text", dict: "blob"}
_NAME = r"""(?:[\w$]++|(?:"[^"]*+")++|(?:`[^`]*+`)++|'[^']*+'|\[[^\]]*+\])"""
_OWN = "/* grantline */ "  # a caller's text has no comments, so it never meets these in the statement cache


class Reader:
    """A connection that cannot write, for one state of the file and one version of its schema."""

    def __init__(self, path: Path, stamp: Hashable) -> None:
        self.stamp, self.stop_at, self.compiled = stamp, float("inf"), False
        self._verdict: Verdict | None = None
        self.connection = connect_read_only(path)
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
            cursor.execute(verdict.template.numbered, [bound(value) for value in values])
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
