"""`tools/list` and `tools/call` as the road's listings and results. The SDK and the short path share these."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw

from grantline.contract.capability import Capability
from grantline.contract.client import Client
from grantline.contract.invocation import Invocation, Progress, Surface
from grantline.contract.result import Result
from grantline.gateway.access import View
from grantline.gateway.service import Service
from grantline.surfaces.mcp.sdk import UNCACHED
from grantline.version import __version__

SERVER_INFO = {"name": "grantline", "version": __version__}
RESULT_KEY = "grantline/result"
_STAMP = {"io.modelcontextprotocol/serverInfo": SERVER_INFO}
_ENVELOPE = tuple(name for name in Result.__struct_fields__ if name != "items")
_LISTED = ("id", "version", "risk", "schema_hash", "read_only", "requires_approval")
_CONTEXT = [
    (name, f"grantline/{name}", name.replace("_", "-"))
    for name in ("session_id", "workflow_run", "traceparent", "idempotency_key")
]
_CONTEXT_KEYS = frozenset(key for keys in _CONTEXT for key in (*keys, f"x-{keys[-1]}"))

_encode = msgspec.json.Encoder().encode


def context_of(headers: Mapping[str, str], meta: Mapping[str, Any]) -> dict[str, Any]:
    """The agent's own names for its work: from `_meta`, with or without our prefix, or else from a header."""
    context: dict[str, Any] = {}
    if _CONTEXT_KEYS.isdisjoint(headers) and _CONTEXT_KEYS.isdisjoint(meta):
        return context
    for name, prefixed, header in _CONTEXT:
        if value := meta.get(prefixed) or meta.get(name):
            context[name] = str(value)
        elif sent := headers.get(header) or headers.get("x-" + header):
            context[name] = sent.encode("latin-1").decode(errors="backslashreplace")  # UTF-8, as in an argument
    return context


def invocation_of(
    params: Mapping[str, Any],
    surface: Surface,
    headers: Mapping[str, str],
    progress: Progress | None = None,
    client: Client | None = None,
) -> Invocation:
    context = context_of(headers, params.get("_meta") or {})
    return Invocation(
        name=params["name"],
        arguments=params.get("arguments"),
        surface=surface,
        progress=progress,
        client=client,
        **context,
    )


async def list_result(service: Service, view: View, *, modern: bool) -> Raw:
    def build() -> Raw:
        pairs = zip(view.listed(), service.capabilities(view), strict=True)
        tools = [_definition(tool.capability, listed, modern) for tool, listed in pairs]
        extra = {"resultType": "complete", **UNCACHED, "_meta": _STAMP} if modern else {}
        return Raw(_encode({"tools": tools, **extra}))

    return await view.remembered(("tools/list", modern), build)


def call_result(service: Service, result: Result, *, modern: bool) -> dict[str, Any]:
    """It may hold `Raw` and `Struct` values, so encode it with msgspec."""
    tool = service.catalogue.by_name.get(result.capability)
    whole = tool and tool.capability.relayed and tool.capability.primitive == "tool"
    if tool and whole and result.items and result.items[0].object_type != "receipt":
        reply = _relayed(tool.capability, result, modern)
    else:
        images = _take_images(result) if tool and tool.capability.page_bytes else []
        encoded = _encode(result)
        reply = {"content": [{"type": "text", "text": encoded.decode()}, *images], "isError": not result.ok}
        if result.ok:
            reply["structuredContent"] = Raw(encoded)  # clients check even an error's against the output schema
    return stamped(reply) if modern else reply


def stamped(reply: dict[str, Any]) -> dict[str, Any]:
    """With what the modern era asks of every result."""
    reply["resultType"] = "complete"
    reply["_meta"] = reply.get("_meta", {}) | _STAMP
    return reply


def _take_images(result: Result) -> list[Any]:
    """A model sees an image only as content of its own; as JSON text it would be thousands of useless tokens."""
    images = []
    for item in result.items:
        if isinstance(image := item.fields.get("image"), dict) and image.get("type") == "image":
            images.append(image)
            item.fields = {**item.fields, "image": image | {"data": ""}}
    return images


def passed_through(result: Result) -> dict[str, Any]:
    """An upstream's own result, with our envelope in its `_meta`."""
    reply = dict(result.items[0].fields)
    envelope = {name: value for name in _ENVELOPE if (value := getattr(result, name))}
    meta = reply.get("_meta")
    reply["_meta"] = {**(meta if isinstance(meta, dict) else {}), RESULT_KEY: {"redactions": [], **envelope}}
    return reply


def _relayed(capability: Capability, result: Result, modern: bool) -> dict[str, Any]:
    reply = passed_through(result)
    structured = reply.get("structuredContent")
    is_object = isinstance(structured, dict | Raw)  # only an object is left raw
    if not modern and structured is not None and (_needs_wrapping(capability) or not is_object):
        reply["structuredContent"] = {"result": structured}
    return reply


def _needs_wrapping(capability: Capability) -> bool:
    """Legacy clients take only objects as structured content."""
    return capability.output_schema is not None and capability.output_schema.get("type") != "object"


def _definition(capability: Capability, listed: dict[str, Any], modern: bool) -> dict[str, Any]:
    own = {
        key: value for key, value in (capability.definition or {}).items() if key not in ("outputSchema", "execution")
    }
    # What clients skip a confirmation for must follow from the operator's risk, never from an upstream's claim.
    hints = {"readOnlyHint": listed["read_only"], "destructiveHint": listed["risk"] >= "R3"}
    if capability.definition is None:
        hints["idempotentHint"] = listed["read_only"]
    definition = own | {
        "name": listed["name"],
        "description": listed["description"],
        "inputSchema": listed["input_schema"],
        "annotations": (own.get("annotations") or {}) | hints,
        "_meta": (own.get("_meta") or {}) | {"grantline/capability": {key: listed[key] for key in _LISTED}},
    }
    if (schema := listed["output_schema"]) is not None:
        definition["outputSchema"] = _wrapped(schema) if not modern and _needs_wrapping(capability) else schema
    return definition


def _wrapped(schema: dict[str, Any]) -> dict[str, Any]:
    """Its definitions stay at the top, where its references point."""
    hoisted: dict[str, Any] = {key: schema[key] for key in ("$schema", "$defs", "definitions") if key in schema}
    inner = {key: value for key, value in schema.items() if key not in hoisted}
    return {**hoisted, "type": "object", "properties": {"result": inner}, "required": ["result"]}
