"""What frameworks find. A `Table`, `SqlScript`, `Page` or `Route` goes on the program, and the others on a frame."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar

from grantline.connectors.graph.resolver.values import Frame, Function, Module

T = TypeVar("T")

COMMON_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
METHODS = (*COMMON_METHODS, "HEAD", "OPTIONS")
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


class Forwarded(NamedTuple):
    """A wrapper's request. It belongs to whichever caller wrote the address."""

    request: Request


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
    """A place where the map cannot follow, which an answer lists as `unresolved`."""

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


class SqlScript(NamedTuple):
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
    gap: str | None = None
    """Why its path may be wrong."""
    incidental: bool = False
    """It is served, though nothing declares it. Such a route is listed only if a front end asks for it."""

    @classmethod
    def to(cls, handler: Function, method: str, path: str, frames: list[Frame], indirect: list[Frame]) -> "Route":
        return cls(method, path, handler.scope.module, handler.fact.name, handler.fact.line, frames, indirect)


def touch(
    frame: Frame, tables: Iterable[str | None], operation: Operation, line: int, columns: frozenset[str] = EVERY_COLUMN
) -> None:
    frame.findings += [Access(table, operation, line, columns) for table in tables if table]


def found_in(frame: Frame, kind: type[T]) -> list[T]:
    return [each for each in frame.findings if type(each) is kind]


def leading_to(frames: list[Frame], wanted: Callable[[Frame], bool]) -> set[Frame]:
    """Those from which a wanted one can be reached."""
    callers: dict[Frame, list[Frame]] = defaultdict(list)
    for frame in frames:
        for callee in frame.calls:
            callers[callee].append(frame)
        for each in frame.findings:
            if type(each) is Around:
                callers[each.frame].append(frame)
    found = set(waiting := list(filter(wanted, frames)))
    while waiting:
        for caller in callers[waiting.pop()]:
            if caller not in found:
                found.add(caller)
                waiting.append(caller)
    return found
