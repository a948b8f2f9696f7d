"""Answers each capability from an index."""

import asyncio
from collections.abc import Callable
from typing import Any

from grantline.connectors.api import Call, Found
from grantline.connectors.graph import capabilities
from grantline.connectors.graph.answers import links, logs, symbols
from grantline.connectors.graph.index import Index
from grantline.contract.capability import Capability

_MAX_PROBLEMS = 3
_ANSWERS: dict[Capability, Callable[[Index, Any, Call], Found]] = {
    capabilities.FIND_SYMBOL: symbols.find_symbol,
    capabilities.TRACE_CALLS: symbols.trace_calls,
    capabilities.GET_IMPACT: symbols.get_impact,
    capabilities.TRACE_ROUTE: links.trace_route,
    capabilities.TRACE_PAGE: links.trace_page,
    capabilities.TRACE_TABLE: links.trace_table,
}


async def answer(capability: Capability, index: Index, arguments: Any, call: Call) -> Found:
    if capability is capabilities.TRACE_LOG:
        found = await logs.trace_log(index, arguments, call)
    else:
        found = await asyncio.to_thread(_ANSWERS[capability], index, arguments, call)
    found.version = index.version
    if problems := index.problems:
        listed = problems[:_MAX_PROBLEMS]
        if more := len(problems) - len(listed):
            listed.append(f"and {more} more, which `grantline check` lists")
        found.notes = [*found.notes, f"Not wholly mapped: {'; '.join(listed)}."]
    return found
