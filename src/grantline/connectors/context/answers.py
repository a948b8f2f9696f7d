"""Asks each source that the caller may read, filters what comes back once more, and merges it."""

import asyncio
import heapq
from typing import Any

from grantline.connectors.api import Call, Found
from grantline.connectors.cards import capabilities as cards
from grantline.connectors.context.capabilities import GetDocument
from grantline.connectors.docs import capabilities as docs
from grantline.connectors.docs.paging import page_of_ranked, page_of_text, wanted
from grantline.connectors.docs.scopes import Audience
from grantline.connectors.pages import masks_in
from grantline.contract.capability import Capability
from grantline.contract.errors import CallError
from grantline.contract.result import Item
from grantline.guards.paths import MAX_FILE_BYTES

_DEPTH = 100  # the most that is taken from one source
_USUAL_FULL_SCORE = 0.5  # what a folder gives a passage of usual length that holds each term once
_NOT_THERE = ("not_found", "invalid_arguments", "denied")  # the ways in which a source refuses another's id

Request = tuple[Capability, dict[str, Any]]


async def search(settings: object, arguments: cards.Search, call: Call) -> Found:
    audience = Audience(call.principal, arguments.scopes)
    narrowed = {} if arguments.scopes is None else {"scopes": arguments.scopes}
    requests = {
        name: (capability, {"query": arguments.query} | (narrowed if capability is cards.SEARCH else {}))
        for name, capability in _open_to(call, cards.SEARCH, docs.SEARCH).items()
    }
    # Only cards take `scopes`, so of documents more are fetched, to fill the page after the filter.
    depth = _DEPTH if narrowed else min(wanted(call), _DEPTH)
    answers, failures = await _ask(requests, depth, call)
    if failures and not answers:
        raise CallError("source_unavailable", " ".join(_named(failures)))
    lists = (audience.filter(found.items) for found in answers.values())
    # Each source keeps its own order, so going deeper never changes the pages already sent.
    ranked = list(heapq.merge(*lists, key=lambda item: -_score(item, arguments.query)))
    items, following = page_of_ranked(ranked, [f"{_source(item)}/{item.object_id}" for item in ranked], call)
    notes = _named(failures) if requests else ["No source is open to you."]
    if following is None and depth == _DEPTH and any(found.next is not None for found in answers.values()):
        notes.append(f"Only the best {_DEPTH} of each source were taken. Narrow the query to see others.")
    notes += (f"`{name}`: {note}" for name, found in answers.items() for note in found.notes)
    return Found(list(items), following, redactions=masks_in(items, "passage"), notes=notes)


async def get_document(settings: object, arguments: GetDocument, call: Call) -> Found:
    requests = {
        name: (capability, {"id": arguments.id})
        for name, capability in _open_to(call, cards.GET, docs.GET_DOCUMENT).items()
        if arguments.source in (None, name)
    }
    # A peer gives only a first page, as large as this call's. So the text is fetched whole, and cut here.
    room, call.max_bytes = call.max_bytes, MAX_FILE_BYTES
    answers, failures = await _ask(requests, 1, call)
    call.max_bytes = room
    items = Audience(call.principal).filter(item for found in answers.values() for item in found.items)
    if len(items) > 1:
        choices = ", ".join(f"`{_source(item)}`" for item in items)
        raise CallError("invalid_arguments", f"Several sources have this id. Name the `source`, one of: {choices}.")
    if items:
        page = page_of_text(items[0], call)
        if page.next is None and answers[_source(items[0])].next is not None:
            page.notes = [*page.notes, "The source has more of this document. Read on with docs.get_document."]
        return page
    if real := {name: error for name, error in failures.items() if error.code not in _NOT_THERE}:
        raise CallError(next(iter(real.values())).code, " ".join(_named(real)))
    raise CallError("not_found", "There is no such document. Give an `object_id` that context.search returned.")


def _open_to(call: Call, *capabilities: Capability) -> dict[str, Capability]:
    assert call.peers
    return {name: capability for capability in capabilities for name in call.peers.open_to(capability)}


async def _ask(requests: dict[str, Request], limit: int, call: Call) -> tuple[dict[str, Found], dict[str, CallError]]:
    async def ask(name: str) -> Found | CallError:
        assert call.peers
        try:
            found = await call.peers.read(name, *requests[name], limit)
        except CallError as error:
            return error
        return found.error or found

    outcomes = dict(zip(requests, await asyncio.gather(*map(ask, requests)), strict=True))
    return (
        {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Found)},
        {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, CallError)},
    )


def _named(failures: dict[str, CallError]) -> list[str]:
    return [f"`{name}` failed ({error.code}): {error.message}" for name, error in failures.items()]


def _source(item: Item) -> str:
    return item.source.resource if item.source else ""


def _score(item: Item, query: str) -> float:
    """A source that gives no score is judged by how much of the query its title and passage show."""
    if "score" in item.fields:
        return float(item.fields["score"])
    from grantline.connectors.docs.terms import query_terms, terms

    asked = set(query_terms(query))
    shown = terms("\n".join(item.fields.get(name, "") for name in ("title", "heading", "passage")))
    return _USUAL_FULL_SCORE * len(asked.intersection(shown)) / (len(asked) or 1)
