"""How answers are written, whichever index gave them."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

from msgspec.json import encode

from grantline.connectors.api import Call, Found
from grantline.connectors.graph.capabilities import PAGING
from grantline.contract.errors import CallError
from grantline.contract.result import Item

T = TypeVar("T")

NO_USE_FOUND = "no use was found, but a framework, reflection or another repository may still reach it"
_BRIEF_BYTES = 4400  # with the envelope and a cursor, under 1,500 tokens
_MAX_LISTED = 40
_MAX_CHOICES = 8


def item(kind: str, id: str, summary: str, place: dict[str, Any], fields: dict[str, Any]) -> Item:
    evidence = f"{place['file']}#L{place['line']}"
    return Item(
        object_type=kind, object_id=id, updated_at=None, evidence_url_or_path=evidence, summary=summary, fields=fields
    )


def symbol_id(place: dict[str, Any]) -> str:
    return f"{place['file']}:{place['name']}"


def symbol_item(place: dict[str, Any], summary: str = "", **more: Any) -> Item:
    return item("symbol", symbol_id(place), summary or f"{place['kind']} {place['name']}", place, place | more)


def paged(
    rows: Sequence[T], make: Callable[[T], Item], call: Call, notes: list[str] | None = None, overview: str = ""
) -> Found:
    """`make` may add to `notes`. `overview` speaks of all the rows, for a first page that lacks some of them."""
    start, notes, items = call.position or 0, [] if notes is None else notes, list[Item]()
    closing = [] if start else [f"There are {len(rows)} in all; a higher `limit` gives more at once.{overview}"]
    room = _BRIEF_BYTES if call.limit <= PAGING.default_limit else call.max_bytes
    for row in rows[start : start + call.limit]:
        earlier_notes, made = len(notes), make(row)
        room -= len(encode(made))
        is_last = start + len(items) + 1 == len(rows)
        if items and room < len(encode(notes if is_last else notes + closing)):
            del notes[earlier_notes:]
            break
        items.append(made)
    if (end := start + len(items)) < len(rows):
        return Found(items, end, notes=list(dict.fromkeys(notes + closing)))
    return Found(items, notes=list(dict.fromkeys(notes)))


def capped(values: Sequence[T], what: str, notes: list[str], most: int = _MAX_LISTED) -> list[T]:
    if len(values) > most:
        notes.append(f"Only the first {most} of {len(values)} {what} are listed.")
    return list(values[:most])


def ambiguous(name: str, places: Sequence[dict[str, Any]]) -> CallError:
    choices = ", ".join(f"`{symbol_id(place)}`" for place in places[:_MAX_CHOICES])
    return CallError("invalid_arguments", f"`{name}` names {len(places)} symbols. Give `path`, or one's id: {choices}.")


def risk(affected: int, routes: int, certain: bool) -> Literal["low", "medium", "high", "unknown"]:
    """Finding little is not evidence of little: a framework or an unresolved call may reach the symbol."""
    if affected > 20 or routes > 5:
        return "high"
    if not certain or not (affected or routes):
        return "unknown"
    return "medium" if affected > 5 or routes > 1 else "low"
