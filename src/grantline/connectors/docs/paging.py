"""Pages of a ranked list and of a long text. If either changes between pages, the caller is told."""

from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from grantline.connectors.api import Call, Found
from grantline.connectors.code.document import fingerprint
from grantline.connectors.pages import Page, changed
from grantline.contract import schemas
from grantline.contract.errors import changed_between_pages
from grantline.contract.result import Item

T = TypeVar("T")


def wanted(call: Call) -> int:
    """How many of the best are needed to fill this page, and to know whether another follows."""
    sent: int = call.position[0] if call.position else 0
    return sent + call.limit + 1


def page_of_ranked(ranked: Sequence[T], ids: Sequence[str], call: Call) -> tuple[Sequence[T], Any]:
    """This page's share, and the position of the next."""
    sent, seen = call.position or (0, _digest([]))
    if seen != _digest(ids[:sent]):
        raise changed_between_pages()
    end = sent + call.limit
    return ranked[sent:end], (end, _digest(ids[:end])) if len(ranked) > end else None


def page_of_text(item: Item, call: Call) -> Found:
    """Of an item whose `text` is already redacted."""
    text, version = item.fields.get("text"), item.fields.get("version")
    if text is None:
        return Found([item], version=version)
    offset, seen = call.position or (0, None)
    now = fingerprint(text.encode())
    if seen not in (None, now):
        raise changed(item.object_id)
    page = Page(call)
    rest = text[offset : offset + call.max_bytes]
    offset += len(page.add_text(rest, lambda piece: replace(item, fields={**item.fields, "text": piece})) or "")
    page.report_masks("text")
    return page.found((offset, now) if offset < len(text) else None, version)


def _digest(ids: Sequence[str]) -> str:
    return schemas.short_digest(sorted(ids))
