"""The tables and columns that SQL touches."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp

from grantline.connectors.graph.frameworks.findings import ANY_COLUMN, EVERY_COLUMN, Operation
from grantline.connectors.graph.model import HOLE, bare

logging.getLogger("sqlglot").setLevel(logging.ERROR)

_UNKNOWN = "unknown__"
_PLACEHOLDER = re.compile(r"%\(\w+\)s|%[sd]\b|\?\d+|\$(?:\d+|\0)|:#\{[^}]*\}|(?i:(?<=limit )|(?<=offset ))\0")
_MORE_THAN_A_VALUE = re.compile(r"(?<![='%])(?<![=<>] )\0")
"""A hole that is neither in quotes nor compared with, and so may name a table."""
_NO_TABLES = re.compile(
    r"(?i)^\s*(?:begin|start)(?:\s+transaction)?\s*;|;\s*commit\s*;?\s*$|(?<=update)\s+or\s+(?:ignore|replace)\b"
)
_AFTER_KEYWORD = re.compile(
    r"(?i)\b(delete\s+from|from|join|into|(?<!key )(?<!for )(?<!do )update|truncate\s+table)\s+([`\"\w.]++)(?!\()"
)
_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.TruncateTable, exp.Create, exp.Drop, exp.Alter)


class Touch(NamedTuple):
    table: str
    operation: Operation
    columns: frozenset[str]


@cache
def touched(sql: str) -> tuple[list[Touch], str | None]:
    """With the reason, if there may be more."""
    text = _PLACEHOLDER.sub("?", _NO_TABLES.sub("", sql))
    text = re.sub(r"(?i)^(\s*insert\s+into\s+\S+)\s+set\s+\?", r"\1 values (?)", text)  # a row as one parameter
    if re.match(r"(?i)[\s{]*call\b", text):
        return [], "the stored procedure is not in the repository"
    found = _parsed(text.replace(HOLE, _UNKNOWN)) or (_parsed(text.replace(HOLE, " ")) if HOLE in text else None)
    gap = "part of the SQL is put in at run time" if _MORE_THAN_A_VALUE.search(text) else None
    if found is None:
        found = by_keyword(text.replace(HOLE, _UNKNOWN))
        gap = gap or "the SQL did not parse, so its tables were read by keyword"
    return [each for each in found if _UNKNOWN not in each.table and each.table.lower() != "dual"], gap


def by_keyword(sql: str) -> list[Touch]:
    """For SQL that does not parse."""
    plain = re.sub(r"'[^']*'|(?i:(?:extract|trim|substring)\s*\([^)]*\)|distinct\s+from)", "''", sql)
    temporary = re.findall(r"(?i)(\w+)\s+as\s*(?:materialized\s*)?\(", plain)
    return [
        Touch(bare(name), "read" if keyword.lower() in ("from", "join") else "write", EVERY_COLUMN)
        for keyword, name in _AFTER_KEYWORD.findall(plain)
        if name not in temporary
    ]


def _parsed(sql: str) -> list[Touch] | None:
    sql = re.sub(r"(?i)^\s*replace\s+into", "insert into", sql)
    for dialect in ("postgres", "mysql") if '"' in sql and "`" not in sql else ("mysql", "postgres"):
        try:
            trees = list(filter(None, sqlglot.parse(sql, read=dialect)))
        except Exception:  # on some faulty SQL, its errors are not its own
            continue
        if trees and all(isinstance(tree, (exp.Query, *_WRITES)) for tree in trees):
            return [touch for tree in trees for touch in _touches(tree)]
    return None


def _touches(tree: exp.Expr) -> list[Touch]:
    temporary = {each.alias.lower() for each in tree.find_all(exp.CTE)}
    tables = [each for each in tree.find_all(exp.Table) if each.name and each.name.lower() not in temporary]
    aliases = {each.alias.lower(): each.name for each in tables if each.alias}
    names = {each.name.lower(): each.name for each in tables} | aliases
    columns: dict[str, set[str]] = defaultdict(set)
    for column in tree.find_all(exp.Column):
        for owner in [names[column.table.lower()]] if column.table.lower() in names else names.values():
            columns[owner].add("*" if column.name == ANY_COLUMN else column.name.lower())
    for select in tree.find_all(exp.Select):
        if any(isinstance(each, exp.Star) for each in select.expressions):
            for table in select.find_all(exp.Table):
                columns[table.name].add("*")
    written = []
    for table, listed in _written(tree):
        written.append(table)
        columns[names.get(table.name.lower(), "")] |= listed
    targets = {names.get(each.name.lower()) for each in written}
    found = []
    for table in tables:
        name = names[table.name.lower()]
        system = f"{table.db}." if table.db.lower() in ("information_schema", "pg_catalog") else ""
        is_target = any(table is each for each in written) or (name in targets and not table.find_ancestor(exp.Select))
        found.append(Touch(system + name, "write" if is_target else "read", frozenset(columns[name])))
    return found


def _written(tree: exp.Expr) -> Iterator[tuple[exp.Table, set[str]]]:
    """Each target of a write, with the columns that it is given. Those of an update are found like any other."""
    for statement in tree.find_all(*_WRITES):
        target = statement.args.get("tables") or statement.this or statement.expressions
        for each in target if isinstance(target, list) else [target]:
            table, listed = (each.this, each.expressions) if isinstance(each, exp.Schema) else (each, [])
            if isinstance(table, exp.Table):
                columns = {column.name.lower().replace(ANY_COLUMN, "*") for column in listed}
                yield table, columns if columns or isinstance(statement, exp.Update) else {"*"}
