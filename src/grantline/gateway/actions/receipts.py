"""What a write returns in place of the source's reply, and what a resource's `reveal` may add to it."""

from collections.abc import Iterable
from typing import Any

from grantline.config.settings import BadSetting
from grantline.connectors.api import Found
from grantline.contract.capability import Capability
from grantline.contract.errors import did_you_mean
from grantline.gateway.actions.answers import action_item
from grantline.gateway.shaping import without
from grantline.gateway.trip import Granted
from grantline.store.actions import Action

_ITEM_PARTS = ("object_id", "evidence_url_or_path", "updated_at", "summary")
_WHOLE = "result"


def receipt(granted: Granted, action: Action, found: Found) -> Found:
    """Only what the capability calls safe, and what the resource reveals."""
    capability, reveal = granted.route.target.capability, granted.route.target.settings.reveal
    if capability.relayed or capability.receipt is None:
        return found
    fields: dict[str, Any] = {}
    for item in (without(each, granted.decision.hidden_fields) for each in found.items[:1]):
        inner = item.fields.get("structuredContent") if capability.definition else item.fields
        known = {} if capability.definition else {part: getattr(item, part) for part in _ITEM_PARTS}
        known |= inner if isinstance(inner, dict) else {}
        fields = {name: known[name] for name in (*capability.receipt, *reveal) if name in known}
        if _WHOLE in reveal:
            fields[_WHOLE] = item.fields if capability.definition else known
    summary = f"{capability.id} {'failed' if found.error else 'was done'}"
    return Found([action_item(action, "receipt", summary, fields)], notes=found.notes, error=found.error)


def check_reveal(key: str, reveal: Iterable[str], capabilities: Iterable[Capability]) -> None:
    """Raises `BadSetting` for a name that none of one resource's writes can return."""
    declared = [_revealable(each) for each in capabilities if not (each.read_only or each.relayed)]
    if not declared or None in declared:  # its tools are not pinned yet, or one may return anything
        return
    known = sorted({_WHOLE, *(name for names in declared for name in names or ())})
    for name in reveal:
        if name not in known:
            mend = did_you_mean(name, known) or f" They have: {', '.join(known)}."
            raise BadSetting(key, f"no write of this resource returns `{name}`.{mend}")


def _revealable(capability: Capability) -> Iterable[str] | None:
    """None for an outside tool that does not say what it returns."""
    if capability.definition is not None:
        schema = capability.definition.get("outputSchema")
        if not isinstance(schema, dict) or schema.get("additionalProperties"):
            return None
        return schema.get("properties") or None
    if capability.schema is not None and not capability.field_names:
        return None
    return (*_ITEM_PARTS, *capability.field_names, *(capability.receipt or ()))
