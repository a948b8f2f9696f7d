"""Answers `tools.search` and `tools.describe`, from what one caller may use and nothing else."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from grantline.connectors.api import Call, Found
from grantline.contract.errors import CallError
from grantline.contract.result import Item
from grantline.gateway import finder, listing
from grantline.gateway.access import View
from grantline.gateway.catalogue import Tool
from grantline.gateway.search import meaning
from grantline.gateway.search.index import Index
from grantline.gateway.trip import Granted

_SUMMARY_LENGTH = 200
# One of its own: searches that wait for an index must not use up the threads that other calls need.
_THREAD = ThreadPoolExecutor(1, "tool search")
_warn_once = cache(logging.getLogger(__name__).warning)


async def answer(view: View, granted: Granted, call: Call) -> Found:
    if granted.route.target.capability is finder.DESCRIBE:
        if (tool := view.find(granted.typed.name)) is None:
            raise CallError("not_found", "There is no such tool, or it is not granted to you. Use tools.search.")
        return Found([_item(listing.describe(view, tool), "input_schema")])
    ranked = await asyncio.get_running_loop().run_in_executor(_THREAD, _ranked, view, granted.typed.query)
    start = call.position or 0
    described = [listing.describe(view, tool) for tool in ranked[start : start + call.limit]]
    for each in described:
        whole = " ".join(call.redactor.text(each["description"]).split())
        each["description"] = whole if len(whole) <= _SUMMARY_LENGTH else whole[:_SUMMARY_LENGTH] + "…"
    return Found([_item(each) for each in described], start + call.limit if start + call.limit < len(ranked) else None)


def _ranked(view: View, query: str) -> list[Tool]:
    if Index not in view.memo:
        view.memo[Index] = Index({tool: _served_by(view, tool) for tool in view.tools()}, _encoder())
    index: Index = view.memo[Index]
    return index.ranked(query)


def _served_by(view: View, tool: Tool) -> str:
    settings = {name: route.resource.settings for name, (route, _) in view.open_routes(tool).items()}
    phrases = (phrase for name, each in settings.items() for phrase in (name, each.kind, each.description) if phrase)
    return " ".join(dict.fromkeys(phrases))


def _encoder() -> meaning.Encoder | None:
    try:
        return meaning.encoder()
    except CallError as error:
        _warn_once(error.message)
        return None


def _item(listed: dict[str, Any], *more: str) -> Item:
    return Item(
        object_type="tool",
        object_id=listed["id"],
        updated_at=None,
        evidence_url_or_path=None,
        summary=listed["id"],
        fields={key: listed[key] for key in (*finder.SEARCH.field_names, *more)},
    )
