"""What frameworks find. A `Table`, `Script`, `Page` or `Route` goes on the program, and the others on a frame."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from grantline.connectors.graph.resolver.values import HOLE, Frame, Module

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS")
EVERY_COLUMN = frozenset("*")
ANY_COLUMN = "any_column__"
"""Stands in SQL for a column that is chosen at run time."""
Operation = Literal["read", "write", "mention"]
"""A table that is only mentioned, as in a write's own condition, is read unless that frame writes it."""


class Request(NamedTuple):
    method: str
    """Empty if it is not stated."""
    url: str
    line: int
    link: bool = False
    """Only an address in the page, which may not be a route's at all."""
    module: Module | None = None
    """Where the address is written, if not in the frame's own file."""


class Access(NamedTuple):
    table: str
    operation: Operation
    line: int
    columns: frozenset[str] = EVERY_COLUMN
    module: Module | None = None
    """Where it is written, if not in the frame's own file."""


class Statement(NamedTuple):
    """SQL, which is parsed only if a route reaches it."""

    sql: str
    line: int
    module: Module | None = None


class Gap(NamedTuple):
    reason: str
    line: int


class Message(NamedTuple):
    """Text that is logged or raised."""

    template: str
    line: int


class Around(NamedTuple):
    """Runs when this frame does, with no visible call: an aspect, a guard or a listener."""

    frame: Frame
    line: int


class Table(NamedTuple):
    name: str
    columns: frozenset[str]


class Script(NamedTuple):
    """SQL that declares part of the schema."""

    path: str
    sql: str


class Page(NamedTuple):
    module: Module
    frames: list[Frame]
    path: str = ""
    mounted_by: Module | None = None


@dataclass
class Route:
    method: str
    path: str
    module: Module
    name: str
    line: int
    frames: list[Frame]
    indirect: list[Frame] = field(default_factory=list)
    doubt: str | None = None
    incidental: bool = False
    """It is served, though nothing declares it. Such a route is listed only if a front end asks for it."""


def add(
    frame: Frame, tables: Iterable[str | None], operation: Operation, line: int, columns: frozenset[str] = EVERY_COLUMN
) -> None:
    frame.facts += [Access(table, operation, line, columns) for table in tables if table]


def leading_to(frames: list[Frame], wanted: Callable[[Frame], bool]) -> set[Frame]:
    """Those from which a wanted one can be reached."""
    callers: dict[Frame, list[Frame]] = defaultdict(list)
    for frame in frames:
        for callee in frame.calls:
            callers[callee].append(frame)
        for fact in frame.facts:
            if type(fact) is Around:
                callers[fact.frame].append(frame)
    found = set(waiting := list(filter(wanted, frames)))
    while waiting:
        for caller in callers[waiting.pop()]:
            if caller not in found:
                found.add(caller)
                waiting.append(caller)
    return found


def path_of(*parts: str) -> str:
    """Joins the parts of a route's path, and writes every parameter as `{name}`."""
    path = re.sub(r"/{2,}", "/", "/" + "/".join(part for part in parts if part))
    path = re.sub(
        r"<(?:[^<>:]*:)?(\w+)>|(?<=[/.-]):(\w+)(?:\([^()]*\))?\??", lambda found: f"{{{found[1] or found[2]}}}", path
    )
    return re.sub(r"\{(\w+):(?!path\})(?:[^{}]|\{[^{}]*\})*\}", r"{\1}", path).replace(HOLE, "{?}")


def covers(prefix: str, path: str) -> bool:
    """Whether middleware that is added at a prefix runs for a route's path."""
    wanted, given = (path_of(each).strip("/").split("/") for each in (re.split(r"[{(]?\.?\*", prefix)[0], path))
    pairs = zip(wanted, given, strict=False)
    return len(wanted) <= len(given) and all(each in ("", its) or each[0] == "{" for each, its in pairs)


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def bare(table: str) -> str:
    """Without its schema or quotes."""
    return table.rpartition(".")[2].strip('`"[] ')
