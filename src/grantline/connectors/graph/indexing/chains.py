"""Follows each route down to its tables."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from grantline.connectors.graph import model
from grantline.connectors.graph.frameworks.findings import (
    Access,
    Around,
    Gap,
    Route,
    Statement,
    Table,
    found_in,
    leading_to,
)
from grantline.connectors.graph.indexing.schema import Schema
from grantline.connectors.graph.indexing.symbols import Symbols
from grantline.connectors.graph.resolver.values import Frame, Module, walk

_TOO_COMMON = frozenset((
    "get", "set", "add", "append", "update", "remove", "delete", "pop", "filter", "find", "map", "list", "items",
    "values", "search", "test", "start", "send", "close", "run", "load",
))  # fmt: skip
"""A method with such a name is far more likely a library's than the project's."""


class _Local(NamedTuple):
    """What one frame does itself."""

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
        self._risky = {(each.module.language, each.function.name) for each in with_data if each.function}
        self._relevant = leading_to(frames, lambda frame: _touches_data(frame) or bool(self._unresolved_calls(frame)))

    def _unresolved_calls(self, frame: Frame) -> list[tuple[str, int]]:
        """Calls on something of unknown type, where a function of that name does touch a table."""
        language = frame.module.language
        return [
            (name, line)
            for name, line in frame.unresolved.items()
            if (language, name) in self._risky and name not in _TOO_COMMON
        ]

    def _local(self, frame: Frame) -> _Local:
        if known := self._locals.get(frame):
            return known
        accesses = found_in(frame, Access)
        gaps = [f"{place(frame.module, each.line)}: {each.reason}" for each in found_in(frame, Gap)]
        for name, line in self._unresolved_calls(frame):
            gaps.append(f"{place(frame.module, line)}: the receiver of {name} has no known type")
        for sql, line, module in found_in(frame, Statement):
            touches, gap = self._schema.touched(sql)
            accesses += [Access(each.table, each.operation, line, each.columns, module) for each in touches]
            if gap:
                gaps.append(f"{place(module or frame.module, line)}: {gap}")
        written = {each.table for each in accesses if each.operation == "write"}
        mentioned = [
            each._replace(operation="write" if each.table in written else "read")
            for each in accesses
            if each.operation == "mention"
        ]
        accesses = [each for each in accesses if each.operation != "mention"] + mentioned
        spelt = [each._replace(table=self._spellings.setdefault(each.table.lower(), each.table)) for each in accesses]
        return self._locals.setdefault(frame, _Local(spelt, gaps))

    def _reach(self, starts: Iterable[Frame]) -> dict[Frame, Frame | None]:
        return walk(starts, lambda _, callee: callee in self._relevant)

    def of(self, route: Route) -> model.Chain:
        symbols, direct = self._symbols, self._reach(route.frames)
        entries = [symbols.of(frame) for frame in (*route.frames, *route.indirect)]
        name = route.name or symbols.all[entries[0]].name
        handler = model.Hop("handler", name, symbols.files[route.module], route.line, None)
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

        kinds: dict[str, set[model.HopKind]] = defaultdict(set)
        columns: dict[str, set[str]] = defaultdict(set)
        for frame in (*direct, *self._around(route, direct)):
            for access in self._local(frame).accesses:
                columns[access.table] |= access.columns
                kind: model.HopKind = "write" if access.operation == "write" else "read"
                if frame in direct and kind not in kinds[access.table]:
                    after = hop(frame)
                elif not kinds[access.table]:
                    kind, after = "indirect", 0
                else:
                    continue
                kinds[access.table].add(kind)
                file = symbols.files[access.module or frame.module]
                chain.hops.append(model.Hop(kind, access.table, file, access.line, after))
        chain.columns = {table: sorted(names) for table, names in columns.items()}
        chain.unresolved = list(dict.fromkeys(gap for frame in direct for gap in self._local(frame).gaps))
        if route.gap:
            chain.unresolved.append(f"{place(route.module, route.line)}: {route.gap}")
        return chain

    def _around(self, route: Route, direct: dict[Frame, Frame | None]) -> list[Frame]:
        """The frames that run only indirectly."""
        found: dict[Frame, None] = {}
        starts, new = route.indirect, list(direct)
        while new:
            starts = [*starts, *(each.frame for frame in new for each in found_in(frame, Around))]
            new = [frame for frame in self._reach(starts) if frame not in found and frame not in direct]
            found |= dict.fromkeys(new)
            starts = []
        return list(found)


def _touches_data(frame: Frame) -> bool:
    return any(type(each) in (Access, Statement, Gap) for each in frame.findings)
