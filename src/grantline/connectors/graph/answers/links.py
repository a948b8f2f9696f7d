"""`link.trace_route`, `link.trace_page` and `link.trace_table`."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

from msgspec.structs import replace

from grantline.connectors.api import Call, Found
from grantline.connectors.graph.addresses import fit, segments
from grantline.connectors.graph.capabilities import TracePage, TraceRoute, TraceTable
from grantline.connectors.graph.index import Index
from grantline.connectors.graph.items import capped, item, paged
from grantline.connectors.graph.model import HOLE, Chain, Hop, bare
from grantline.contract.errors import CallError, did_you_mean
from grantline.contract.result import Item

_TABLE_HOPS = ("read", "write", "indirect")
_MAX_HOPS, _MAX_PAGES, _MAX_UNRESOLVED = 60, 150, 8
_MAX_OTHER_PAGES, _MAX_IN_OVERVIEW = 4, 1500


def _tables(chain: Chain, kind: str) -> list[str]:
    return sorted(hop.name for hop in chain.hops if hop.kind == kind)


def _hops(index: Index, chain: Chain, requests: list[Hop], shows: Callable[[Hop], bool]) -> list[dict[str, Any]]:
    """The requests, and those from the handler down that are shown. `after` passes over the others."""
    home = index.map.files[chain.hops[0].file].repo

    def written(hop: Hop, after: int | None) -> dict[str, Any]:
        repo, path = index.map.files[hop.file].repo, index.path(hop.file)
        place = {"kind": hop.kind, "name": hop.name, "file": path, "line": hop.line}
        return place | ({"repo": repo} if repo != home else {}) | ({} if after is None else {"after": after})

    listed = [written(hop, None) for hop in requests]
    places: dict[int | None, int | None] = {None: None}
    for at, hop in enumerate(chain.hops):
        places[at] = places[hop.after]
        if shows(hop):
            listed.append(written(hop, places[at]))
            places[at] = len(listed) - 1
    return listed


def _overview(lists: dict[str, set[str]]) -> str:
    """Lets the first page answer the question, though it has room for only some of the routes."""
    parts = []
    for heading, names in lists.items():
        lengths = accumulate(len(name) + len(", ") for name in sorted(names))
        listed = sorted(names)[: sum(length <= _MAX_IN_OVERVIEW for length in lengths)]
        if more := len(names) - len(listed):
            listed.append(f"and {more} more")
        if listed:
            parts.append(f" {heading}: {', '.join(listed)}.")
    return "".join(parts)


def _item(index: Index, chain: Chain, hops: list[dict[str, Any]], notes: list[str]) -> Item:
    name, handler = chain.name, chain.hops[0]
    place = index.place(handler.name, handler.file, handler.line)
    reads, writes, indirect = (_tables(chain, kind) for kind in _TABLE_HOPS)
    callers = sorted({index.path(each.file) for each in chain.requests})
    fields = {
        "method": chain.method,
        "path": chain.path,
        "handler": place,
        "callers": capped(callers, f"callers of {name}", notes, _MAX_PAGES),
        "pages": capped(sorted(map(index.path, chain.pages)), f"pages of {name}", notes, _MAX_PAGES),
        "reads": reads,
        "writes": writes,
        "indirect": indirect,
        "hops": capped(hops, f"hops of {name}", notes, _MAX_HOPS),
        "unresolved": capped(chain.unresolved, f"unresolved places of {name}", notes, _MAX_UNRESOLVED),
    }
    return item("route", name, _summary(len({*reads, *writes}), bool(indirect), bool(chain.unresolved)), place, fields)


def _summary(tables: int, has_indirect: bool, has_unresolved: bool) -> str:
    if tables:
        touches = "touches 1 table" if tables == 1 else f"touches {tables} tables"
        return f"{touches}, and perhaps more: see unresolved" if has_unresolved else touches
    if has_unresolved:
        return "its tables could not be resolved"
    return "touches no table itself" if has_indirect else "touches no table"


def trace_route(index: Index, arguments: TraceRoute, call: Call) -> Found:
    method, path = arguments.method.strip().upper(), arguments.path.strip()
    if (verb := path.partition(" ")[0]).isalpha() and " " in path:
        method, path = method or verb.upper(), path.removeprefix(verb).strip()
    address, chains = segments(path), index.map.chains
    fits = [
        (at, found)
        for at, route in enumerate(index.paths)
        if (found := fit(address, route)) and found.by_prefix_alone and not found.guesses
    ]
    ranks = {
        at: (found.is_exact, found.literals, chains[at].path.endswith("/") == path.endswith("/"))
        for at, found in fits
        if method in ("", "ANY") or chains[at].method in (method, "ANY")
    }
    if not ranks:
        others = sorted({chains[at].method for at, _ in fits})
        similar = {
            chain.path for chain, route in zip(chains, index.paths, strict=True) if set(route) & set(address) - {HOLE}
        }
        hint = f" That path takes {', '.join(others)}." if others else did_you_mean(path, sorted(similar)[:300])
        raise CallError("not_found", f"None of the {len(chains)} routes matches `{f'{method} {path}'.strip()}`.{hint}")
    best = max(ranks.values())
    notes = [] if best[0] else ["No route has that very path; these match its end."]
    return paged(
        [chains[at] for at, rank in ranks.items() if rank == best],
        lambda chain: _item(index, chain, _hops(index, chain, chain.requests[:10], lambda hop: True), notes),
        call,
        notes,
    )


def _files(index: Index, written: str) -> list[int]:
    path = written.strip().replace("\\", "/").removeprefix("./")
    known = [
        *(page.file for page in index.map.pages),
        *{hop.file for chain in index.map.chains for hop in chain.requests},
    ]
    for files in (known, index.files_named.get(path.rpartition("/")[2], [])):
        same = [at for at in files if index.path(at) == path]
        if found := same or [at for at in files if index.path(at).endswith(f"/{path}")]:
            return list(dict.fromkeys(found))
    address = segments(path.replace("/#/", "/"))
    fits = ((page.file, fit(address, segments(each))) for page in index.map.pages for each in page.paths)
    ranks = [(file, found.literals) for file, found in fits if found and found.is_exact]
    if ranks:
        best = max(rank for _, rank in ranks)
        return list(dict.fromkeys(file for file, rank in ranks if rank == best))
    # A page that a menu row names has no address in the code, but its file usually spells it.
    ending = f"/{path.strip('/')}"
    return [
        page.file
        for page in index.map.pages
        if index.path(page.file).rpartition(".")[0].removesuffix("/index").endswith(ending)
    ]


def trace_page(index: Index, arguments: TracePage, call: Call) -> Found:
    if not (files := _files(index, arguments.path)):
        hint = did_you_mean(arguments.path, [index.path(page.file) for page in index.map.pages[:500]])
        raise CallError("not_found", f"None of the {len(index.map.pages)} pages is `{arguments.path}`.{hint}")
    pages = [page for page in index.map.pages if page.file in files]
    notes = [f"That matches {len(files)} files: {', '.join(map(index.path, files[:10]))}."] if len(files) > 1 else []
    unmatched = [each for page in pages for each in page.unresolved]
    notes += [f"Unresolved: {each}." for each in capped(unmatched, "unresolved requests", notes, _MAX_UNRESOLVED)]
    if not pages:
        notes.append("No router was found to mount this file, so these are only the requests that it writes itself.")

    def requests(chain: Chain) -> list[Hop]:
        reached = {chain.pages[file] for file in files if file in chain.pages}
        return [hop for at, hop in enumerate(chain.requests) if at in reached or hop.file in files]

    def described(chain: Chain) -> Item:
        hops = _hops(index, chain, requests(chain), lambda hop: hop.kind in ("read", "write"))
        others = sorted(chain.pages.keys() - files, key=index.path)
        if left_out := set(others[_MAX_OTHER_PAGES:]):  # a route that signs in may have every page
            notes.append(f"`pages` names at most {_MAX_OTHER_PAGES} other pages. link.trace_route gives them all.")
            chain = replace(chain, pages={file: at for file, at in chain.pages.items() if file not in left_out})
        return _item(index, chain, hops, notes)

    found = [chain for chain in index.map.chains if requests(chain)]
    headings = ("Together they read", "They write", "They touch indirectly")
    lists = {
        heading: {table for chain in found for table in _tables(chain, kind)}
        for heading, kind in zip(headings, _TABLE_HOPS, strict=True)
    }
    unresolved = {chain.name for chain in found if chain.unresolved}
    return paged(found, described, call, notes, _overview(lists | {"These may touch more": unresolved}))


def trace_table(index: Index, arguments: TraceTable, call: Call) -> Found:
    chains, notes = index.map.chains, list[str]()
    table, column = bare(arguments.table.strip()).lower(), bare(arguments.column.strip()).lower()
    if arguments.table.lower().startswith(("information_schema.", "pg_catalog.")):
        table = arguments.table.lower()
    touched = {name.lower() for chain in chains for name in chain.columns}
    if table not in touched and table not in index.map.tables:
        hint = did_you_mean(table, touched | index.map.tables.keys())
        raise CallError("not_found", f"No model, schema or statement names a table `{arguments.table}`.{hint}")
    touching = [(chain, names) for chain in chains for name, names in chain.columns.items() if name.lower() == table]
    if column:
        declared = index.map.tables.get(table)
        if declared and column not in declared and not any(column in names for _, names in touching):
            hint = did_you_mean(column, declared)
            raise CallError("not_found", f"Nothing names a column `{arguments.column}` of `{table}`.{hint}")
        touching = [(chain, names) for chain, names in touching if column in names or "*" in names]
        if whole := sum(column not in names for _, names in touching):
            notes.append(f"{whole} of these {len(touching)} routes use whole rows, and do not name the column.")
    if others := sum(bool(chain.unresolved) and table not in map(str.lower, chain.columns) for chain in chains):
        notes.append(f"{others} other routes have unresolved parts, and may touch it too.")

    def is_wanted(hop: Hop) -> bool:
        return hop.kind in _TABLE_HOPS and hop.name.lower() == table

    # Writers first, and routes that touch it only indirectly last.
    order = {"write": 0, "read": 1, "indirect": 2}
    found = sorted(
        (chain for chain, _ in touching),
        key=lambda chain: min(order[hop.kind] for hop in filter(is_wanted, chain.hops)),
    )
    overview = _overview({"Their pages": {index.path(page) for chain in found for page in chain.pages}})
    return paged(
        found, lambda chain: _item(index, chain, _hops(index, chain, [], is_wanted), notes), call, notes, overview
    )
