"""Prompts, resources and templates as capabilities, with their completions and subscriptions; and the client's part."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from grantline.config.lock import Pins
from grantline.connectors.api import Call, Found, Offer, Withheld, supplied_by_gateway
from grantline.connectors.grading import Grading, is_glob
from grantline.connectors.mcp import templates
from grantline.connectors.mcp.pins import PROMPTS, RESOURCES, TEMPLATES, ListType, Pinned
from grantline.connectors.mcp.settings import McpSettings
from grantline.contract.capability import Capability, Primitive, Risk
from grantline.contract.client import capability_id
from grantline.contract.errors import CallError
from grantline.contract.result import Item

if TYPE_CHECKING:
    from grantline.connectors.mcp.upstream import Upstream

Offers = Iterator[Offer["Upstream"] | Withheld]

_TEXT, _OBJECT = {"type": "string"}, {"type": "object"}
_MESSAGE = {"type": "object", "properties": {"message": _OBJECT, "answer": _OBJECT}}
_COMPLETION = {
    "type": "object",
    "properties": {
        "argument": {"type": "object", "properties": {"name": _TEXT, "value": _TEXT}, "required": ["name", "value"]},
        "context": _OBJECT,
    },
    "required": ["argument"],
    "additionalProperties": False,
}


class _Argument(Struct):
    name: str
    description: str | None = None
    required: bool | None = None


class _Definition(Struct, rename="camel"):
    """As much as a client insists on. One entry that lacks it would cost the client the whole list."""

    name: str
    title: str | None = None
    description: str | None = None
    mime_type: str | None = None
    arguments: list[_Argument] | None = None
    annotations: dict[str, Any] | None = None
    icons: list[dict[str, Any]] | None = None


@dataclass(frozen=True)
class _Handlers:
    pinned: Pinned
    uri_of: Callable[[dict[str, Any]], str]

    async def get_prompt(self, upstream: "Upstream", arguments: dict[str, Any], call: Call) -> Found:
        name = self.pinned.name
        result = await upstream.request(self.pinned, "prompts/get", {"name": name, "arguments": arguments}, call)
        return _found("prompt", name, result)

    async def read(self, upstream: "Upstream", arguments: dict[str, Any], call: Call) -> Found:
        uri = self.uri_of(arguments)
        return _found("resource", uri, await upstream.request(self.pinned, "resources/read", {"uri": uri}, call))

    async def complete(self, upstream: "Upstream", arguments: dict[str, Any], call: Call) -> Found:
        name, is_prompt = self.pinned.name, self.pinned.list_type is PROMPTS
        ref = {"type": "ref/prompt", "name": name} if is_prompt else {"type": "ref/resource", "uri": name}
        result = await upstream.request(self.pinned, "completion/complete", arguments | {"ref": ref}, call)
        return _found("completion", name, result)

    async def subscribe(self, upstream: "Upstream", arguments: dict[str, Any], call: Call) -> Found:
        uri = self.uri_of(arguments)
        await upstream.subscribe(self.pinned, uri, call)
        return _found("subscription", uri, {})


def offers(resource: str, settings: McpSettings, pins: Pins) -> Offers:
    for kind in dict.fromkeys(settings.relay):
        if kind != "completion":
            id, definition = capability_id(resource, kind), {"inputSchema": _MESSAGE}
            capability = Capability(id=id, description=kind, definition=definition, primitive="client")
            yield Offer(capability, supplied_by_gateway)
    for table, list_types in (("prompts", [PROMPTS]), ("resources", [RESOURCES, TEMPLATES])):
        if risks := getattr(settings, table):
            grading = Grading(resource, risks, settings.prefix)
            pinned = {list_type: list_type.among(pins) for list_type in list_types}
            for list_type in list_types:
                yield from _offers_of(f"resources.{resource}.{table}", settings, grading, list_type, pinned)
            for name in risks:
                if not is_glob(name) and not any(name in names for names in pinned.values()):
                    id = grading.prefix + list_types[-1 if "{" in name else 0].mark + name
                    yield Withheld(id, f"`{name}` is not pinned. Run `grantline pin`.")


def _offers_of(
    key: str, settings: McpSettings, grading: Grading, list_type: ListType, pinned: dict[ListType, Pins]
) -> Offers:
    for name, pin in pinned[list_type].items():
        id = grading.prefix + list_type.mark + name
        if (grade := grading.of(name)) is None:
            yield Withheld(id, f"`{name}` is not listed in {key}. Add it with its risk.")
            continue
        try:
            definition = msgspec.convert(pin.definition, _Definition)
        except msgspec.ValidationError as flaw:
            yield Withheld(id, f"The server's definition of `{name}` cannot be used: {flaw}.")
            continue
        schema = templates.schema_of(name if list_type is TEMPLATES else "")
        published = name
        if list_type is PROMPTS:
            schema["properties"] = dict.fromkeys((each.name for each in definition.arguments or ()), _TEXT)
            schema["required"] = list({each.name: None for each in definition.arguments or () if each.required})
            published = re.sub(r"[^\w-]", "_", grading.prefix + name)
        capability = Capability(
            id=id,
            fixed_name=list_type.mark + published,
            description=definition.description or "",
            definition=pin.definition | {"inputSchema": schema},
            risk=grade.risk,
            primitive=list_type.noun,  # type: ignore[arg-type]
            talks_back=settings.talks_back,
        )
        uri_of = partial(_uri, name, grade.risk, grading, pinned if list_type is TEMPLATES else None)
        handlers = _Handlers(Pinned(list_type, name, pin.hash, capability), uri_of)
        yield Offer(capability, handlers.get_prompt if list_type is PROMPTS else handlers.read)
        if "completion" in settings.relay and list_type is not RESOURCES:
            yield Offer(_part(capability, "completion", _COMPLETION), handlers.complete)
        if "changes" in settings.relay and list_type is not PROMPTS:
            yield Offer(_part(capability, "subscription", schema), handlers.subscribe)


def _part(whole: Capability, primitive: Primitive, schema: dict[str, Any]) -> Capability:
    prefix, mark, name = whole.id.partition(f"{whole.primitive}:")
    return replace(
        whole,
        id=f"{prefix}{primitive}:{mark}{name}",
        fixed_name=f"{primitive}:{whole.name}",
        definition={**(whole.definition or {}), "inputSchema": schema},
        primitive=primitive,
        part_of=whole.id,
    )


def _uri(name: str, risk: Risk, grading: Grading, pinned: dict[ListType, Pins] | None, values: dict[str, Any]) -> str:
    """A template is no way round an entry that names the same resource more closely, or at a higher risk."""
    if pinned is None:
        return name
    uri = templates.expand(name, values)
    decoded = unquote(uri)
    for spelling in {uri, decoded, re.sub(r"(?<![:/])//+", "/", re.split(r"[?#]", decoded)[0]).rstrip("/")}:
        grade, closest = grading.of(spelling), templates.closest(pinned[TEMPLATES], spelling)
        has_own_entry = spelling in pinned[RESOURCES] or (closest and templates.is_closer(closest[0], name))
        if has_own_entry or (grade and grade.risk > risk):
            raise CallError("not_found", "There is no such resource, or it is not granted to you.")
    return uri


def _found(object_type: str, name: str, result: dict[str, Any]) -> Found:
    item = Item(
        object_type=object_type,
        object_id=name,
        updated_at=None,
        evidence_url_or_path=name if object_type == "resource" else None,
        summary=f"{object_type} {name}",
        fields=result,
    )
    return Found([item])
