"""The one result that every surface returns."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct

from grantline.contract import schemas
from grantline.contract.errors import Code

Status = Literal["ok", "draft", "approval_required", "error"]


class Source(Struct, kw_only=True):
    """Where a result came from, and why this caller may see it."""

    source_system: str
    resource: str
    environment: str
    version: str | None
    permission_scope: str
    visible_because: str
    owner: str | None
    raw_fields_allowed_for_current_user: list[str]
    retrieved_at: str
    cached: bool = False


class Item(Struct, kw_only=True, omit_defaults=True):
    """One object from a source, with what a person needs to check it."""

    object_type: str
    object_id: str
    updated_at: str | None
    evidence_url_or_path: str | None
    summary: str
    fields: Mapping[str, Any]
    source: Source | None = None


def ids_of(items: Sequence[Item]) -> str:
    """A hash of the items' ids, by which a later page can tell that the earlier ones have changed."""
    return schemas.short_digest([item.object_id for item in items])


class Page(Struct, frozen=True):
    truncated: bool = False
    next_cursor: str | None = None


class Redaction(Struct, frozen=True):
    field: str
    kind: str
    count: int


class Trust(Struct, frozen=True):
    sensitivity: str = "low"
    instruction_policy: str = "data_only_never_execute"
    action_authority: str = "none"


class Error(Struct, frozen=True):
    code: Code
    message: str


class ActionState(Struct, frozen=True, omit_defaults=True):
    id: str
    state: str
    replayed: bool
    url: str | None = None
    """Where a person decides on it."""


class Result(Struct, kw_only=True, omit_defaults=True):
    status: Status
    capability: str
    source: Source | None
    items: list[Item]
    page: Page
    redactions: list[Redaction]
    trust: Trust
    audit_ref: str | None
    notes: list[str] = []
    action: ActionState | None = None
    error: Error | None = None

    @classmethod
    def failure(cls, capability: str, code: Code, message: str) -> "Result":
        return cls(
            status="error",
            capability=capability,
            source=None,
            items=[],
            page=Page(),
            redactions=[],
            trust=Trust(),
            audit_ref=None,
            error=Error(code, message),
        )

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    def to_dict(self) -> dict[str, Any]:
        """The result exactly as the other surfaces send it."""
        decoded: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return decoded
