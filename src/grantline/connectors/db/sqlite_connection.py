"""Opens a SQLite file, and carries values in and errors out."""

import re
import sqlite3
from pathlib import Path
from typing import Any

from grantline.connectors.db.failures import failure, rejected
from grantline.connectors.db.guard import Verdict
from grantline.connectors.db.values import json_text
from grantline.contract.errors import CallError

_LOCK_WAIT_SECONDS = 5
_MAX_VALUE_BYTES = 128 << 20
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


def connect(path: Path, mode: str) -> sqlite3.Connection:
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


def connect_read_only(path: Path) -> sqlite3.Connection:
    connection = connect(path, "ro")
    connection.execute("PRAGMA query_only = ON")
    return connection


def _text_or_bytes(raw: bytes) -> str | bytes:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw


def bound(value: Any) -> Any:
    if type(value) is int:
        return value if -(2**63) <= value < 2**63 else str(value)
    return json_text(value) if isinstance(value, list | dict) else value


def translated(error: sqlite3.Error, sql: str, verdict: Verdict | None = None) -> CallError:
    name = getattr(error, "sqlite_errorname", "SQLITE_MISUSE")
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_IOERR")):
        return CallError("source_unavailable", f"The file is not a SQLite database that can be opened ({name}).")
    if name.startswith("SQLITE_READONLY"):
        return CallError("source_rejected", f"The SQLite file, or its folder, cannot be written here ({name}).")
    for pattern, problem in _MESSAGES:
        if match := pattern.match(str(error)):
            return failure(problem, match[match.lastindex] if match.lastindex else "", sql, verdict)
    return rejected("it is not valid for SQLite", name) if name == "SQLITE_ERROR" else rejected(name[7:], name)
