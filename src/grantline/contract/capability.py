"""A versioned tool contract."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, Literal

import msgspec
from msgspec import Struct

from grantline.contract import schemas
from grantline.contract.errors import Code

Risk = Literal["R0", "R1", "R2", "R3", "R4"]
"""Ordered as text: "R1" < "R2"."""
Operation = Literal["read", "write", "delete"]
Primitive = Literal["tool", "prompt", "resource", "template", "completion", "subscription", "client"]

MAX_NAME_LENGTH = 46  # what is left of 64 after the longest prefix that a major client adds


class Arguments(Struct, kw_only=True, forbid_unknown_fields=True):
    """Base of a built-in capability's arguments. The road adds `resource`, `limit`, `cursor`, `idempotency_key`."""


class Paging(Struct, frozen=True):
    default_limit: int = 50
    max_limit: int = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class Capability:
    """Built in (`arguments` is a type), the operator's own (`schema`) or an MCP tool (`definition`, as pinned)."""

    id: str
    description: str
    version: int = 1
    risk: Risk = "R0"
    operation: Operation = "read"
    arguments: type[Arguments] = Arguments
    fields: Any = None
    """A TypedDict that describes each item's `fields`."""
    schema: Mapping[str, Any] | None = None
    """A JSON Schema in place of `arguments`. The handler then takes a dict, and returns items as any other does."""
    origin: str | None = None
    """A hash of what else decides its behaviour, such as a pin. An approval does not outlast it."""
    definition: Mapping[str, Any] | None = None
    paging: Paging | None = None
    scopes: tuple[str, ...] = ()
    """The caller must hold each of these."""
    errors: tuple[Code, ...] = ()
    """What its source can cause, beside the codes that any call can get."""
    audited: tuple[str, ...] = ()
    """Arguments that the ledger may keep as text. It keeps the others as keyed hashes."""
    evidence: tuple[str, ...] = ("object_id", "evidence_url_or_path")
    cost: float = 0
    receipt: tuple[str, ...] | None = ()
    """Of a write: the fields, such as counts, that its receipt may show. None returns the whole result instead."""
    joins_repeats: bool = True
    """Of a write: whether an identical call without a key is the same action."""
    object_arguments: tuple[str, ...] = ()
    """Those that take an `object_id`. The road also accepts there the id of the action that made the object."""
    page_bytes: int | None = None
    """In place of the usual page size, for an item that cannot be split, such as an image."""
    fixed_name: str | None = None
    takes_resource: bool = True
    primitive: Primitive = "tool"
    """What it is in MCP. Only a tool is in lists of tools."""
    part_of: str | None = None
    """The id of another capability of the same resource, which the caller must be granted too."""
    talks_back: bool = False
    """Whether its source may speak to the agent's client, through `Call.client`."""

    def __post_init__(self) -> None:
        if (self.operation == "read") != (self.risk <= "R1") or (self.operation == "delete" and self.risk != "R4"):
            raise ValueError(f"a {self.operation} cannot be {self.risk}: reads are R0 or R1, and a delete is R4")

    @cached_property
    def versioned_id(self) -> str:
        return f"{self.id}@{self.version}"

    @cached_property
    def name(self) -> str:
        """The spelling that every major MCP client accepts."""
        if self.primitive != "tool":
            return self.fixed_name or self.id
        name = self.fixed_name or re.sub(r"[^A-Za-z0-9_-]", "_", self.id)
        if len(name) <= MAX_NAME_LENGTH and self.id.isascii():
            return name
        return f"{name[: MAX_NAME_LENGTH - 9]}_{sha256(self.id.encode()).hexdigest()[:8]}"

    @cached_property
    def spellings(self) -> tuple[str, ...]:
        return self.id, self.name, self.versioned_id

    @cached_property
    def raw_schema(self) -> Mapping[str, Any] | None:
        """Of its own arguments, unless they are a type."""
        return self.definition["inputSchema"] if self.definition else self.schema

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """What an argument means when it is left out, so that a rule cannot be passed by leaving it out."""
        if self.raw_schema is None:
            given = {field.encode_name: field.default for field in msgspec.structs.fields(self.arguments)}
        else:
            declared = self.input_schema.get("properties", {})
            given = {name: schema.get("default") for name, schema in declared.items() if isinstance(schema, dict)}
        return {name: value for name, value in given.items() if value is not None and value is not msgspec.NODEFAULT}

    @cached_property
    def field_names(self) -> tuple[str, ...]:
        return tuple(getattr(self.fields, "__annotations__", ()))

    @property
    def repeats(self) -> Literal["run", "key", "join"]:
        """What a repeat does: runs again; runs again unless it has the same key; or joins the first, key or not."""
        return "run" if self.read_only else "join" if self.joins_repeats and not self.relayed else "key"

    @cached_property
    def read_only(self) -> bool:
        return self.operation == "read"

    @cached_property
    def relayed(self) -> bool:
        """Whether the source's reply passes through whole."""
        return self.definition is not None and self.risk <= "R2"

    @cached_property
    def added_arguments(self) -> dict[str, Any]:
        """Schemas of the arguments that the road itself takes, and no connector sees."""
        key = {"type": "string", "maxLength": 200, "description": "The same key replays; a new key repeats the write."}
        taken = "idempotency_key" in (self.raw_schema or {}).get("properties", ())
        if self.definition is not None:
            return {} if self.relayed or taken else {"idempotency_key": key}
        added: dict[str, Any] = {"resource": {"type": "string"}} if self.takes_resource else {}
        if not self.read_only and not taken:
            added["idempotency_key"] = key
        if self.paging:
            added["limit"] = {"type": "integer", "minimum": 1, "maximum": self.paging.max_limit}
            added["cursor"] = {"type": "string"}
        return added

    def own_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """A call's arguments without those that the road takes."""
        added = self.added_arguments
        return {name: value for name, value in arguments.items() if name not in added} if added else arguments

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        own = dict(self.raw_schema) if self.raw_schema else schemas.of_type(self.arguments)
        if not self.added_arguments:
            return own
        return own | {"properties": own.get("properties", {}) | self.added_arguments}

    @cached_property
    def output_schema(self) -> dict[str, Any] | None:
        if self.definition is not None and self.relayed:
            return self.definition.get("outputSchema")
        return schemas.of_result(self.fields if self.read_only or self.receipt is None else None)

    @cached_property
    def schema_hash(self) -> str:
        return schemas.digest(self.definition or [self.input_schema, self.output_schema, *filter(None, [self.origin])])
