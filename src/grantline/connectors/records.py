"""JSON values of any shape as items, for the connectors whose capabilities the operator defines."""

from collections.abc import Sequence
from typing import Any

from grantline.connectors.vendor.times import utc
from grantline.contract.errors import changed_between_pages
from grantline.contract.result import Item, ids_of

Mark = tuple[int, str]
"""How many items of one answer have been sent, and a hash of their ids."""

_USUAL = {
    "id": ("id",),
    "url": ("html_url", "web_url", "url"),
    "updated": ("updated_at", "updatedAt"),
    "summary": ("title", "name"),
}
_MAX_SUMMARY = 200


def as_fields(value: Any) -> dict[str, Any]:
    if value is None:
        return {}
    return value if isinstance(value, dict) else {"value": value}


def as_item(object_type: str, fields: dict[str, Any], place: str, where: str | None, **said: Any) -> Item:
    """Each of `id`, `url`, `updated` and `summary` is as `said`, or else in a field with a usual name.

    `place` and `where` stand in for the id and the URL of a value that has none.
    """

    def part(name: str) -> str:
        values = [said[name]] if name in said else map(fields.get, _USUAL[name])
        return next((str(value) for value in values if type(value) in (str, int, float) and value != ""), "")

    object_id, summary = part("id") or place, part("summary")
    return Item(
        object_type=object_type,
        object_id=object_id,
        updated_at=utc(part("updated")),
        evidence_url_or_path=part("url") or where,
        summary=summary if 0 < len(summary) <= _MAX_SUMMARY else object_id,  # half a secret would escape redaction
        fields=fields,
    )


def window(items: Sequence[Item], after: Mark | None, limit: int) -> tuple[list[Item], Mark | None]:
    """One page of an answer that comes whole each time, and the mark of the next."""
    start, sent = after or (0, None)
    if sent and sent != ids_of(items[:start]):
        raise changed_between_pages()
    end = start + limit
    return list(items[start:end]), (end, ids_of(items[:end])) if end < len(items) else None
