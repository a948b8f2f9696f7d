"""JSON Schemas in the plain form that every major client accepts: no references, no nullable unions."""

from hashlib import sha256
from typing import Any

import msgspec


def digest(value: Any) -> str:
    return "sha256:" + sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def short_digest(value: Any) -> str:
    """Enough to notice a change, as between pages."""
    return digest(value)[-16:]


def of_type(model: Any, *, keep_null: bool = False) -> dict[str, Any]:
    """An argument that may be None is published as merely optional; the road drops a null that is sent for it."""
    schema = msgspec.json.schema(model)
    definitions = schema.pop("$defs", {})

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            named = definitions[node["$ref"].rpartition("/")[2]]
            node = {key: value for key, value in named.items() if key not in ("title", "description")} | node
            del node["$ref"]
        if "anyOf" in node:
            options = [plain(option) for option in node["anyOf"] if keep_null or option != {"type": "null"}]
            rest = {key: value for key, value in node.items() if key != "anyOf"}
            return plain(rest) | (options[0] if len(options) == 1 else {"anyOf": options})
        node = {key: value for key, value in node.items() if key not in ("default", "required") or value}
        if "enum" in node and all(isinstance(choice, str) for choice in node["enum"]):
            node["type"] = "string"
        if "properties" in node:
            node["properties"] = {name: plain(child) for name, child in node["properties"].items()}
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                node[key] = plain(node[key])
        return node

    return plain(schema)


def of_result(fields: Any) -> dict[str, Any]:
    """The result of a capability whose items have these fields. None is required, since a role can hide any."""
    fields_schema = of_type(fields, keep_null=True) if fields else {"type": "object"}
    fields_schema.pop("required", None)
    text = {"type": "string"}
    item = {
        "type": "object",
        "properties": {"object_type": text, "object_id": text, "summary": text, "fields": fields_schema},
        "required": ["object_type", "object_id", "summary", "fields"],
    }
    return {
        "type": "object",
        "properties": {
            "status": text,
            "capability": text,
            "source": {"type": "object"},
            "items": {"type": "array", "items": item},
            "page": {"type": "object"},
            "redactions": {"type": "array", "items": {"type": "object"}},
            "trust": {"type": "object"},
            "audit_ref": text,
        },
        "required": ["status", "capability", "source", "items", "page", "redactions", "trust", "audit_ref"],
    }
