"""From what a connector found to the one result: filter, redact, then bound."""

import asyncio
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from grantline.config.project import ProjectSettings
from grantline.connectors.api import Found
from grantline.contract.capability import Capability
from grantline.contract.errors import CallError, changed_between_pages
from grantline.contract.result import Error, Item, Page, Redaction, Result, Source, Trust, ids_of
from grantline.contract.times import timestamp
from grantline.gateway.cursors import Cursors, Place
from grantline.gateway.trip import Granted
from grantline.guards.limits import MAX_RELAYED_BYTES, THREAD_BYTES
from grantline.guards.redaction import Redactor

ENVELOPE_BYTES = 2048
"""Kept free in each page for all that is not an item."""
_MAX_NOTES = 5
_NOTE_LENGTH = 300
_WHOLE, _LOW, _RESTRICTED = Page(), Trust(), Trust("potentially_sensitive")

_encode = msgspec.json.Encoder().encode

Masked = Counter[tuple[str, str]]
"""One item's masks, by field and kind."""


class Shaper:
    def __init__(self, project: ProjectSettings, cursors: Cursors) -> None:
        self._project, self._cursors = project, cursors

    def room(self, granted: Granted) -> int:
        """How many bytes of items a connector may return."""
        capability = granted.route.target.capability
        if capability.definition is not None:
            return MAX_RELAYED_BYTES + ENVELOPE_BYTES
        return (capability.page_bytes or self._project.limits.page_bytes) - ENVELOPE_BYTES

    async def shape(self, granted: Granted, place: Place, span: int, found: Found) -> tuple[Result, int]:
        """Also gives the size of the items."""
        capability, redactor = granted.route.target.capability, granted.route.resource.redactor()
        masks = _declared(granted, found.redactions, place.skip) if found.redactions else {}
        items, encoded = await _clean(granted, _unsent(found.items, place), masks, redactor)
        notes = _notes(found.notes, redactor) if found.notes else []

        size, count, room = len(encoded), len(items), self.room(granted)
        if place.skip:
            count = min(count, granted.arguments.get("limit", count))
        if count < len(items) or size + 100 * sum(map(len, masks.values())) + sum(map(len, notes)) > room:
            count, size = _fit(items[:count], masks, room - len(_encode(notes)), capability)
        if count < len(items):
            sent = place.skip + count
            rest = Place(place.position, sent, span, ids_of(found.items[:sent]))
            page = Page(True, self._cursors.make(granted, rest))
        else:
            page = _WHOLE if found.next is None else Page(True, self._cursors.make(granted, Place(found.next)))

        result = Result(
            status="error" if found.error else "ok",
            capability=capability.versioned_id,
            source=self.source(granted, found.version and redactor.text(found.version), items),
            items=items[:count],
            page=page,
            redactions=[each for at in sorted(masks) if at < count for each in _listed(at, masks[at])] if masks else [],
            trust=_LOW if capability.risk == "R0" else _RESTRICTED,
            audit_ref=None,
            notes=notes,
            error=Error(found.error.code, redactor.text(found.error.message)) if found.error else None,
        )
        return result, size

    async def cleaned(self, granted: Granted, found: Found) -> Found:
        """Filtered and redacted, but not bound: for another connector to build on."""
        masks = _declared(granted, found.redactions, 0)
        items, _ = await _clean(granted, found.items, masks, granted.route.resource.redactor())
        return replace(found, items=items, redactions=[each for at in sorted(masks) for each in _listed(at, masks[at])])

    def source(self, granted: Granted, version: str | None, items: Sequence[Item]) -> Source:
        target = granted.route.target
        declared = target.capability.field_names if target.capability.read_only else ()
        fields = declared or dict.fromkeys(name for item in items for name in item.fields)
        return Source(
            source_system=target.settings.kind,
            resource=target.resource,
            environment=target.settings.environment,
            version=version,
            permission_scope=f"{self._project.project}/{target.resource}:{target.capability.operation}",
            visible_because=granted.decision.visible_because,
            owner=target.settings.owner,
            raw_fields_allowed_for_current_user=[name for name in fields if name not in granted.decision.hidden_fields],
            retrieved_at=timestamp(time.time()),
        )


async def _clean(
    granted: Granted, items: list[Item], masks: dict[int, Masked], redactor: Redactor
) -> tuple[list[Item], bytes]:
    if hidden := granted.decision.hidden_fields:
        items = [without(item, hidden) for item in items]
    encoded = _encode(items)
    if len(encoded) > THREAD_BYTES:
        return await asyncio.to_thread(_redact, items, encoded, masks, redactor)
    return _redact(items, encoded, masks, redactor)


def _unsent(items: list[Item], place: Place) -> list[Item]:
    if not place.skip:
        return items
    if ids_of(items[: place.skip]) != place.sent:
        raise changed_between_pages()
    return items[place.skip :]


def without(item: Item, hidden: frozenset[str]) -> Item:
    if hidden.isdisjoint(item.fields):
        return item
    fields = {name: value for name, value in item.fields.items() if name not in hidden}
    return replace(item, fields=fields, summary=item.object_id)  # the summary may quote a hidden field


def _declared(granted: Granted, redactions: Sequence[Redaction], skip: int) -> dict[int, Masked]:
    """What the connector masked itself, in the items and fields that are sent."""
    masks: dict[int, Masked] = {}
    for redaction in redactions:
        _, index, field = redaction.field.split(".", 2)
        if int(index) >= skip and field.removeprefix("fields.") not in granted.decision.hidden_fields:
            masks.setdefault(int(index) - skip, Counter())[field, redaction.kind] += redaction.count
    return masks


def _redact(
    items: list[Item], encoded: bytes, masks: dict[int, Masked], redactor: Redactor
) -> tuple[list[Item], bytes]:
    if not redactor.may_change(encoded):
        return items, encoded
    redacted = []
    for at, item in enumerate(items):
        masked: Masked = Counter()
        redacted.append(_redact_item(item, redactor, masked))
        if masked:
            masks.setdefault(at, Counter()).update(masked)
    return redacted, _encode(redacted)


def _redact_item(item: Item, redactor: Redactor, masked: Masked) -> Item:
    def clean(place: str, value: Any) -> Any:
        counts: Counter[str] = Counter()
        value = redactor.value(value, counts)
        for kind, count in counts.items():
            masked[redactor.text(place)[:80], kind] += count
        return value

    fields: dict[str, Any] = {}
    for name, value in msgspec.to_builtins(item.fields, builtin_types=(msgspec.Raw,)).items():
        # With its name, which tells whether a short value is a credential.
        ((shown, cleaned),) = clean(f"fields.{name}", {name: value}).items()
        fields[f"{shown} ({len(fields)})" if shown in fields else shown] = cleaned
    texts = ("object_type", "object_id", "updated_at", "evidence_url_or_path", "summary")
    return replace(item, fields=fields, **{name: clean(name, getattr(item, name)) for name in texts})


def _listed(at: int, masked: Masked) -> list[Redaction]:
    return [Redaction(f"items.{at}.{field}", kind, count) for (field, kind), count in masked.items()]


def _notes(notes: Sequence[str], redactor: Redactor) -> list[str]:
    shown = [redactor.text(note) for note in notes[:_MAX_NOTES]]
    shown = [note if len(note) <= _NOTE_LENGTH else note[:_NOTE_LENGTH] + "…" for note in shown]
    return [*shown, f"And {len(notes) - _MAX_NOTES} more."] if len(notes) > _MAX_NOTES else shown


def _fit(items: list[Item], masks: dict[int, Masked], room: int, capability: Capability) -> tuple[int, int]:
    """How many items fit, and their size. The first may use the slack in the envelope's allowance."""
    size = 0
    for at, item in enumerate(items):
        more = len(_encode(item)) + 1 + (len(_encode(_listed(at, masks[at]))) if at in masks else 0)
        if size + more > room + (ENVELOPE_BYTES // 2 if at == 0 else 0):
            if at == 0 or not capability.paging:
                raise CallError("too_large", f"The answer is over the limit of {room >> 10} KiB. Ask for less.")
            return at, size
        size += more
    return len(items), size
