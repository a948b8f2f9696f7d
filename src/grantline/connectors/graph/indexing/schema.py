"""What a project's SQL scripts declare: tables, delete cascades, and stored functions and procedures."""

import re
from collections import defaultdict
from collections.abc import Iterator

from grantline.connectors.graph.frameworks.findings import EVERY_COLUMN, Table
from grantline.connectors.graph.indexing.statements import Touch, by_keyword, touched
from grantline.connectors.graph.model import HOLE, bare

_CREATE = re.compile(r"(?i)create\s+table\s+(?:if\s+not\s+exists\s+)?([^\s(]+)\s*\(")
_TOKEN = re.compile(r"""--.*|# .*|/\*(?s:.*?)(?:\*/|\Z)|'(?:[^'\\\n]|\\.)*+'|(?P<token>"[^"\n]*"|\w+|[(),;])""")
"""Comments and texts match without a `token`, so that the commas and brackets in them do not count."""
_CONSTRAINTS = frozenset(("primary", "key", "unique", "index", "constraint", "foreign", "check", "fulltext"))
_KEYS = re.compile(
    r"(?i)(?:create|alter)\s+table\s+(?:if\s+(?:not\s+)?exists\s+|only\s+)*([^\s(]+)"
    r"|references\s+([^\s(]+)[^,;]{0,200}?\bon\s+delete\s+(cascade|set)"
)
_ROUTINE = re.compile(
    r"(?is)\bcreate\s+(?:or\s+replace\s+|definer\s*=\s*\S+\s+)?(?:function|procedure)\s+([^\s(]+)\s*\("
    r"(.*?)(?=\b(?:create|alter|drop)\s+(?!temp)|\bdelimiter\b|\Z)"
)
_TEMPORARY = re.compile(r"(?i)(\w+)\s+as\s*\(|\bselect\b[^;]*?\binto\s+(\w+)")


class Schema:
    def __init__(self, scripts: list[str]) -> None:
        """A later script's routine replaces an earlier one's. Within one, what follows the first undoes it."""
        self.tables = [table for script in scripts for table in _tables(script)]
        self._routines: dict[str, str] = {}
        self._dependents: dict[str, dict[str, bool]] = defaultdict(dict)
        """By table: those that a delete changes, and whether it deletes their rows."""
        for script in scripts:
            self._routines |= {bare(name).lower(): body for name, body in reversed(_ROUTINE.findall(script))}
            if not re.search(r"(?i)on\s+delete", script):  # quicker than the search below
                continue
            owner = ""
            for table, target, rule in _KEYS.findall(script):
                owner = bare(table) or owner
                if target:
                    self._dependents[bare(target).lower()][owner] = rule.lower() == "cascade"

    def touched(self, sql: str) -> tuple[list[Touch], str | None]:
        """With the reason, if there may be more."""
        found, gap = touched(sql)
        if called := list(self._called(sql, set())):
            gap = gap if found else None
        if self._dependents and re.match(r"(?i)\s*delete\b", sql):
            targets = (each.table for each in found if each.operation == "write")
            called += [Touch(name, "write", EVERY_COLUMN) for each in targets for name in self._deleted(each, set())]
        return found + called, gap

    def _called(self, sql: str, seen: set[str]) -> Iterator[Touch]:
        for name in re.findall(r"(\w+)[\"`]?\s*\(", sql.lower()) if self._routines else ():
            if name in self._routines and name not in seen:
                seen.add(name)
                body = re.sub(r"--.*", "", self._routines[name])
                local = {each.lower() for pair in _TEMPORARY.findall(body) for each in pair}
                yield from (each for each in by_keyword(body) if each.table.lower() not in {*local, "lateral"})
                yield from self._called(body, seen)

    def _deleted(self, table: str, seen: set[str]) -> Iterator[str]:
        for other, cascades in self._dependents.get(table.lower(), {}).items():
            yield other
            if cascades and other not in seen:
                seen.add(other)
                yield from self._deleted(other, seen)


def _tables(script: str) -> list[Table]:
    _, *parts = _CREATE.split(script)
    named = zip(parts[::2], parts[1::2], strict=True)
    return [Table(bare(name), frozenset(_columns(rest))) for name, rest in named if HOLE not in name]


def _columns(definitions: str) -> Iterator[str]:
    """The first word of each, up to the bracket that closes them."""
    depth, previous = 1, ","
    for token in filter(None, (found["token"] for found in _TOKEN.finditer(definitions))):
        depth += {"(": 1, ")": -1}.get(token, 0)
        if not depth or token == ";":
            return
        if depth == 1 and token != ")":
            if previous == "," and token.lower() not in _CONSTRAINTS:
                yield bare(token)
            previous = token
