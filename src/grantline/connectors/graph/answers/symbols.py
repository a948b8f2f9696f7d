"""`graph.*`."""

import re
from typing import Any

from grantline.connectors.api import Call, Found
from grantline.connectors.graph.capabilities import FindSymbol, GetImpact, TraceCalls
from grantline.connectors.graph.index import Index
from grantline.connectors.graph.items import NO_USE_FOUND, ambiguous, capped, paged, risk, symbol_item
from grantline.contract.errors import CallError, did_you_mean
from grantline.contract.result import Item

_MAX_UNRESOLVED = 10


def _definition(index: Index, at: int) -> dict[str, Any]:
    symbol = index.map.symbols[at]
    return index.place(symbol.name, symbol.file, symbol.line) | {"kind": symbol.kind}


def enclosing(index: Index, file: int, line: int) -> int | None:
    """The innermost symbol that holds a line."""
    symbols = index.map.symbols
    around = (
        at
        for at in index.by_file.get(file, ())
        if symbols[at].kind == "module" or symbols[at].line <= line <= symbols[at].end
    )
    return max(around, key=lambda at: (symbols[at].line, symbols[at].kind != "module", -symbols[at].end), default=None)


def _named(index: Index, written: str, within: str) -> list[int]:
    symbols, written = index.map.symbols, written.strip().removesuffix("()")
    if place := re.fullmatch(r"(.+\.\w+)(?::|#L)(\d{1,9})", written):  # `FILE:LINE`
        files = index.files_ending(place[1])
        return [at for file in files if (at := enclosing(index, file, int(place[2]))) is not None]
    if place := re.fullmatch(r"([^:]+\.\w+):([^:].*)", written):  # `FILE:NAME`
        files = index.files_ending(place[1])
        files = [file for file in files if index.path(file) == place[1]] or files
        return [at for file in files for at in index.by_file.get(file, ()) if symbols[at].name == place[2]]
    wanted = re.sub(r"#|::", ".", written)
    found = index.by_name.get(wanted.lower()) or index.by_name.get(wanted.rpartition(".")[2].lower(), [])
    within = within.strip().replace("\\", "/").removeprefix("./").strip("/")

    def qualified(at: int) -> list[str]:
        module = index.path(symbols[at].file).rpartition(".")[0].replace("/", ".")
        return [f".{prefix}.{symbols[at].name}" for prefix in (module, module.rpartition(".")[0])]

    found = [at for at in found if f"/{within}/" in f"/{index.path(symbols[at].file)}/" or not within]
    exact = [at for at in found if any(name.endswith(f".{wanted}") for name in qualified(at))]
    return exact or [at for at in found if any(name.lower().endswith(f".{wanted.lower()}") for name in qualified(at))]


def _chosen(index: Index, written: str, within: str) -> list[int]:
    """One symbol, with its overloads and implementations."""
    symbols, found = index.map.symbols, _named(index, written, within)
    if not found:
        name = written.rpartition(".")[2].lower()
        similar = (
            symbols[each[0]].name.rpartition(".")[2]
            for key, each in index.by_name.items()
            if key[:3] == name[:3] and key != name
        )
        hint = did_you_mean(name, similar) or " Try graph.find_symbol."
        raise CallError("not_found", f"No symbol is named `{written}`.{hint}")
    owners = {at: owner for at in found if (owner := symbols[at].owner) is not None}
    inherited = {  # an abstract method calls its implementations, and a class calls its ancestors
        at
        for each in owners
        for at in symbols[each].calls
        if at in owners and owners[each] in symbols[owners[at]].calls
    }
    if len({(symbols[at].file, symbols[at].name) for at in found if at not in inherited}) > 1:
        raise ambiguous(written, [_definition(index, at) for at in found])
    return sorted(found, key=lambda at: at in inherited)


def _with_members(index: Index, chosen: list[int]) -> list[int]:
    symbols = index.map.symbols
    return [*chosen, *(at for each in chosen for at in index.by_file[symbols[each].file] if symbols[at].owner == each)]


def _unresolved_callers(index: Index, targets: list[int]) -> list[str]:
    symbols = index.map.symbols
    names = dict.fromkeys(symbols[at].name.rpartition(".")[2] for at in targets)
    return [
        f"{index.path(symbols[at].file)}:{line}: calls {name} on something of unknown type"
        for name in names
        for at, line in index.unresolved_calls.get(name, ())
    ]


def _unresolved_callees(index: Index, callers: list[int]) -> list[str]:
    symbols = (index.map.symbols[at] for at in callers)
    return [f"{index.path(each.file)}:{line}: {name}" for each in symbols for name, line in each.unresolved.items()]


def find_symbol(index: Index, arguments: FindSymbol, call: Call) -> Found:
    if found := _named(index, arguments.name, arguments.path):
        return paged(found, lambda at: symbol_item(_definition(index, at)), call)
    part = arguments.name.strip().lower()
    keys = sorted((key for key in index.by_name if part in key), key=len)[:200]
    found = [
        at for key in keys for at in index.by_name[key] if arguments.path in index.path(index.map.symbols[at].file)
    ]
    notes = ["No symbol has that very name; these contain it."] if found else []
    return paged(found, lambda at: symbol_item(_definition(index, at)), call, notes)


def trace_calls(index: Index, arguments: TraceCalls, call: Call) -> Found:
    symbols, upward = index.map.symbols, arguments.direction == "callers"
    chosen = _with_members(index, _chosen(index, arguments.symbol, arguments.path))
    reached = index.spread(chosen, upward, arguments.depth)

    def related(at: int) -> Item:
        depth, previous = reached[at]
        caller, callee = (at, previous) if upward else (previous, at)
        relation = "calls" if upward else "called by"
        summary = f"{relation} {symbols[previous].name} on line {symbols[caller].calls[callee]}"
        return symbol_item(_definition(index, at), summary, depth=depth, via=symbols[previous].name)

    notes = []
    if missed := _unresolved_callers(index, chosen) if upward else _unresolved_callees(index, chosen):
        notes.append(f"{len(missed)} calls could not be resolved, so there may be more: {'; '.join(missed[:3])}.")
    wanted = [at for at, step in reached.items() if step.depth and (upward or symbols[at].kind != "class")]
    return paged(wanted, related, call, notes)


def get_impact(index: Index, arguments: GetImpact, call: Call) -> Found:
    symbols, notes = index.map.symbols, list[str]()
    chosen = _chosen(index, arguments.symbol, arguments.path)
    changed = _with_members(index, chosen)
    above = index.spread(changed, upward=True)
    callers = [at for at, step in above.items() if 0 < step.depth <= arguments.depth]
    routes, pages = index.reached_from(changed)
    unresolved = _unresolved_callers(index, changed)
    if not callers and not routes and not pages:
        unresolved.append(NO_USE_FOUND)
    place = _definition(index, chosen[0])
    files = list(dict.fromkeys(index.path(symbols[at].file) for at in callers))
    verdict = risk(len(above) - len(set(changed)), max(len(routes), len(pages)), not unresolved)
    found = symbol_item(
        place,
        f"{verdict} impact: {len(callers)} callers in {len(files)} files, {len(routes)} routes, {len(pages)} pages",
        risk=verdict,
        callers=capped([symbols[at].name for at in callers], "callers", notes),
        files=capped(files, "files", notes, 20),
        routes=capped(routes, "routes", notes),
        pages=capped(pages, "pages", notes),
        unresolved=capped(unresolved, "unresolved calls", notes, _MAX_UNRESOLVED),
    )
    return Found([found], notes=notes)
