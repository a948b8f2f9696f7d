"""`kind = "audit"`: the ledger as a resource. The gateway hands it a client that can only search."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Protocol, TypedDict

import msgspec

from grantline.config.lock import Pins
from grantline.config.settings import ResourceSettings
from grantline.connectors.api import Call, Connector, Found, Offer, supplied_by_gateway
from grantline.contract.capability import Arguments, Capability, Paging
from grantline.contract.errors import CallError
from grantline.contract.invocation import AUDIT_SCOPE
from grantline.contract.record import Search
from grantline.contract.result import Item

MAX_EVENT_BYTES = 8 << 10


class Records(Protocol):
    async def search(self, search: Search, limit: int) -> list[dict[str, Any]]: ...


class AuditSettings(ResourceSettings, frozen=True):
    source_has_permissions: ClassVar[bool] = False


class Trace(Arguments):
    audit_ref: str | None = None
    trace_id: str | None = None
    session_id: str | None = None
    workflow_run: str | None = None
    capability: str | None = None
    action: str | None = None
    user: str | None = None


class RecordFields(TypedDict):
    record: dict[str, Any]


QUERY_TRACE = Capability(
    id="audit.query_trace",
    description="Ledger records that match, newest first: your own, or anyone's if you hold the audit scope.",
    risk="R1",
    arguments=Trace,
    fields=RecordFields,
    paging=Paging(default_limit=20, max_limit=200),
    audited=Trace.__struct_fields__,
)


class Happening(Arguments):
    type: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    summary: str = ""
    data: dict[str, Any] = {}


WRITE_EVENT = Capability(
    id="audit.write_event",
    description="Add an event of your own to the ledger. It is kept for good, so leave private data out.",
    risk="R2",
    operation="write",
    arguments=Happening,
    errors=("too_large",),
    audited=("type",),
    receipt=None,
    joins_repeats=False,
)


async def query_trace(records: Records, trace: Trace, call: Call) -> Found:
    search = Search(**msgspec.structs.asdict(trace), before=call.position)
    auditor = call.principal.holds(AUDIT_SCOPE)
    if not auditor:
        if trace.user not in (None, call.principal.user):
            return Found([])
        search.user = call.principal.user
        search.without_refusals = trace.capability is not None  # a match would show that a hidden name is real
    found = await records.search(search, call.limit + 1)
    items = [_item(record if auditor else as_its_caller_saw_it(record)) for record in found[: call.limit]]
    return Found(items, next=found[call.limit - 1]["seq"] if len(found) > call.limit else None)


def as_its_caller_saw_it(record: dict[str, Any]) -> dict[str, Any]:
    """The record of a refusal would tell what is hidden from what does not exist."""
    if record.get("verdict") != "deny":
        return record
    plain = ("audit_ref", "seq", "at", "project", "kind", "status", "user", "lease", "surface", "verdict", "error_code")
    return {key: record[key] for key in (*plain, "session_id", "workflow_run", "trace_id") if key in record}


def _item(record: dict[str, Any]) -> Item:
    return Item(
        object_type="audit_record",
        object_id=record["audit_ref"],
        updated_at=record["at"],
        evidence_url_or_path=f"ledger#{record['audit_ref']}",
        summary=f"{record.get('capability', record['kind'])}: {record.get('error_code', record['status'])}",
        fields={"record": record},
    )


async def write_event(records: Records, event: Happening, call: Call) -> Found:
    if len(msgspec.json.encode(event)) > MAX_EVENT_BYTES:
        raise CallError("too_large", f"An event holds at most {MAX_EVENT_BYTES >> 10} KiB. Send a summary.")
    item = Item(
        object_type="audit_event",
        object_id=call.action_id or "",
        updated_at=None,
        evidence_url_or_path=f"ledger#{call.action_id}",
        summary=event.type,
        fields={},
    )
    return Found([item], event=msgspec.structs.asdict(event))


def _offers(name: str, settings: AuditSettings, pins: Pins) -> Iterable[Offer[Records]]:
    return [Offer(QUERY_TRACE, query_trace), Offer(WRITE_EVENT, write_event)]


connector: Connector[AuditSettings, Records] = Connector(
    version="1", settings=AuditSettings, open=supplied_by_gateway, offers=_offers
)
