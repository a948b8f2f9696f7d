"""What the ledger is told of a call."""

import re
import time
from hashlib import sha256
from itertools import islice
from typing import Any

import msgspec

from grantline.contract.record import Outcome, Record
from grantline.contract.result import Result
from grantline.gateway.resources import Redactors
from grantline.gateway.trip import Trip
from grantline.guards.redaction import MASK_PREFIX
from grantline.store.keys import Keys

_MAX_TEXT = 200
_MAX_ARGUMENTS = 32
_MAX_OBJECT_IDS = 20
_ALWAYS_AUDITED = ("resource", "limit")
_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")

_canonical = msgspec.json.Encoder(order="sorted").encode


def trace_id(traceparent: str | None) -> str | None:
    parsed = _TRACEPARENT.fullmatch(traceparent) if traceparent else None
    return parsed[1] if parsed else None


def is_as_sent(recorded: object) -> bool:
    """Whether an argument in a record is the caller's own value, not a hash, a mask or a part of it."""
    return not (
        isinstance(recorded, str)
        and (recorded.startswith("hash:") or recorded.endswith("…") or MASK_PREFIX in recorded)
    )


def _digestible(value: Any) -> bytes:
    """Long text skips JSON's escaping, and goes through SHA-256, which processors speed up. No JSON starts with `#`."""
    if isinstance(value, str) and len(value) > _MAX_TEXT:
        return b"#" + sha256(value.encode()).digest()
    return _canonical(value)


class Recorder:
    def __init__(self, keys: Keys, redactors: Redactors) -> None:
        self._hash, self._redactors = keys.hasher("arguments"), redactors

    def record(self, trip: Trip, result: Result | None) -> Record:
        """Without a result, the caller left before the answer."""
        invocation = trip.invocation
        was_read = result and result.source and not result.action
        if not was_read:  # a read's shaping has only just looked for new credentials
            self._redactors.current()
        record = Record(
            kind="call",
            status=result.status if result else "cancelled",
            surface=invocation.surface,
            session_id=invocation.session_id and self._safe(invocation.session_id),
            workflow_run=invocation.workflow_run and self._safe(invocation.workflow_run),
            trace_id=trace_id(invocation.traceparent),
            duration_ms=int((time.monotonic() - trip.started) * 1e6) / 1e3,
            cost=trip.cost,
        )
        if caller := trip.caller:
            record.user, record.organisation = caller.principal.user, caller.principal.organisation
            record.lease = caller.lease.id
        audited: tuple[str, ...] = ()
        if route := trip.route:
            capability = route.target.capability
            record.capability, record.capability_version = capability.id, capability.version
            record.schema_hash, record.risk = capability.schema_hash, capability.risk
            record.resource, record.environment = route.target.resource, route.target.settings.environment
            record.connector_version = route.resource.connector.version
            audited = capability.audited + _ALWAYS_AUDITED if capability.raw_schema is None else capability.audited
            if route.alias:
                record.detail = {"alias": route.alias.name, "mode": route.alias.settings.mode, "agrees": trip.agrees}
        elif invocation.name:
            record.capability = self._safe(invocation.name)
        if invocation.during:
            record.detail = {"during": invocation.during}
        if trip.arguments is not None:
            record.arguments, record.arguments_hash = self._summarise(trip, trip.arguments, audited)
        record.verdict, record.rule = (trip.decision.verdict, trip.decision.rule) if trip.decision else ("deny", None)
        if result and result.error:
            record.error_code = result.error.code
        if result and result.action:
            record.action = result.action.id
            record.approval = {"state": result.action.state, "replayed": result.action.replayed}
        if result and result.source:
            record.source_version, record.retrieved_at = result.source.version, result.source.retrieved_at
            object_ids = [item.object_id[:_MAX_TEXT] for item in result.items[:_MAX_OBJECT_IDS]]
            masks = sum(redaction.count for redaction in result.redactions) if result.redactions else 0
            record.result = Outcome(len(result.items), trip.result_bytes, result.page.truncated, masks, object_ids)
        return record

    def safe(self, text: str) -> str:
        """A caller's words, fit to keep for ever."""
        self._redactors.current()
        return self._safe(text)

    def _safe(self, text: str) -> str:
        text = self._redactors.latest(personal=True).text(text.encode(errors="replace").decode()).replace("\0", "")
        return text if len(text) <= _MAX_TEXT else text[:_MAX_TEXT] + "…"

    def _summarise(self, trip: Trip, arguments: dict[str, Any], audited: tuple[str, ...]) -> tuple[dict[str, Any], str]:
        hashes = {name: "hash:" + self._hash(_digestible(value)).hex() for name, value in arguments.items()}
        declared = trip.route.target.capability.input_schema.get("properties", ()) if trip.route else ()
        summary = {}
        for name, value in islice(arguments.items(), _MAX_ARGUMENTS):
            if name not in audited or isinstance(value, dict | list):
                value = hashes[name]
            elif isinstance(value, str):
                value = self._safe(value)
            summary[name if name in declared else self._safe(name)] = value
        return summary, self._hash(_canonical(hashes)).hex()
