"""Follows each route down to its tables."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from grantline.connectors.graph import model
from grantline.connectors.graph.frameworks.findings import Access, Around, Gap, Route, Statement, Table, leading_to
from grantline.connectors.graph.indexing.schema import Schema
from grantline.connectors.graph.indexing.symbols import Symbols
from grantline.connectors.graph.resolver.values import Frame, Module, walk

_NO_ONES_OWN = frozenset(
    (
        "get",
        "set",
        "add",
        "append",
        "update",
        "remove",
        "delete",
        "pop",
        "filter",
        "find",
        "map",
        "list",
        "items",
        "values",
        "search",
        "test",
        "start",
        "send",
        "close",
        "run",
        "load",
    )
)


class _Local(NamedTuple):
    accesses: list[Access]
    gaps: list[str]


def place(module: Module, line: int) -> str:
    return f"{module.path}:{line}"


class Chains:
    def __init__(self, frames: list[Frame], tables: list[Table], schema: Schema, symbols: Symbols) -> None:
        self._schema, self._symbols = schema, symbols
        self._spellings = {table.name.lower(): table.name for table in tables}
        self._locals: dict[Frame, _Local] = {}
        with_data = leading_to(frames, _touches_data)
        self._risky = {(each.module.source.language, each.function.name) for each in with_data if each.function}
        self._relevant = leading_to(frames, lambda frame: _touches_data(frame) or bool(self._blind_calls(frame)))

    def _blind_calls(self, frame: Frame) -> list[tuple[str, int]]:
        """Calls on something of unknown type, where a function of that name does touch a table."""
        language = frame.module.source.language
        return [
            (name, line)
            for name, line in frame.unresolved.items()
            if (language, name) in self._risky and name not in _NO_ONES_OWN
        ]

    def _local(self, frame: Frame) -> _Local:
        if known := self._locals.get(frame):
            return known
        accesses = [each for each in frame.facts if type(each) is Access]
        gaps = [f"{place(frame.module, each.line)}: {each.reason}" for each in frame.facts if type(each) is Gap]
        gaps += [
            f"{place(frame.module, line)}: the receiver of {name} has no known type"
            for name, line in self._blind_calls(frame)
        ]
        for statement in (each for each in frame.facts if type(each) is Statement):
            touches, gap = self._schema.touched(statement.sql)
            accesses += [
                Access(each.table, each.operation, statement.line, each.columns, statement.module) for each in touches
            ]
            gaps += [f"{place(statement.module or frame.module, statement.line)}: {gap}"] if gap else []
        written = {each.table for each in accesses if each.operation == "write"}
        accesses = [
            each._replace(
                table=self._spellings.setdefault(each.table.lower(), each.table),
                operation=each.operation
                if each.operation != "mention"
                else "write"
                if each.table in written
                else "read",
            )
            for each in sorted(accesses, key=lambda each: each.operation == "mention")
        ]
        return self._locals.setdefault(frame, _Local(accesses, gaps))

    def _reach(self, starts: Iterable[Frame]) -> dict[Frame, Frame | None]:
        return walk(starts, lambda _, callee: callee in self._relevant)

    def of(self, route: Route) -> model.Chain:
        symbols, direct = self._symbols, self._reach(route.frames)
        entries = [symbols.of(frame) for frame in (*route.frames, *route.indirect)]
        handler = model.Hop(
            "handler", route.name or symbols.all[entries[0]].name, symbols.files[route.module], route.line, None
        )
        chain = model.Chain(route.method, route.path, entries, [handler], {}, [], [], {})
        hop_of: dict[int, int] = {symbols.of(frame): 0 for frame in route.frames}

        def hop(frame: Frame) -> int:
            """An interface's method is left out, since its implementation or its statement says more."""
            caller, at = direct[frame], symbols.of(frame)
            if at not in hop_of and caller:
                after, symbol = hop(caller), symbols.all[at]
                if frame.function and frame.function.body is None:
                    return after
                if at not in hop_of:
                    hop_of[at] = len(chain.hops)
                    chain.hops.append(model.Hop("call", symbol.name, symbol.file, symbol.line, after))
            return hop_of.get(at, 0)

        seen: set[tuple[str, str]] = set()
        columns: dict[str, set[str]] = defaultdict(set)
        for frame in (*direct, *self._around(route, direct)):
            accesses, gaps = self._local(frame)
            chain.unresolved += gaps if frame in direct else []
            for access in accesses:
                columns[access.table] |= access.columns
                kind: model.HopKind = (
                    "indirect" if frame not in direct else "write" if access.operation == "write" else "read"
                )
                if (
                    not {(access.table, each) for each in ((kind, "read", "write") if kind == "indirect" else (kind,))}
                    & seen
                ):
                    seen.add((access.table, kind))
                    after = 0 if kind == "indirect" else hop(frame)
                    chain.hops.append(
                        model.Hop(kind, access.table, symbols.files[access.module or frame.module], access.line, after)
                    )
        chain.columns = {table: sorted(names) for table, names in columns.items()}
        chain.unresolved += [f"{place(route.module, route.line)}: {route.doubt}"] if route.doubt else []
        chain.unresolved = list(dict.fromkeys(chain.unresolved))
        return chain

    def _around(self, route: Route, direct: dict[Frame, Frame | None]) -> list[Frame]:
        found: dict[Frame, None] = {}
        starts, new = route.indirect, list(direct)
        while new:
            starts = [*starts, *(each.frame for frame in new for each in frame.facts if type(each) is Around)]
            new = [frame for frame in self._reach(starts) if frame not in found and frame not in direct]
            found |= dict.fromkeys(new)
            starts = []
        return list(found)


def _touches_data(frame: Frame) -> bool:
    return any(type(each) in (Access, Statement, Gap) for each in frame.facts)
