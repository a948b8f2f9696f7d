"""A document's schemas as plain JSON Schema, with every reference followed."""

from typing import Any
from urllib.parse import unquote

from grantline.connectors.openapi.endpoint import Unusable

MAX_NODES = 20_000
"""For one operation. References and YAML's aliases can multiply a small document without end."""

_PLAIN = frozenset(
    ("type", "description", "format", "pattern", "enum", "const", "default", "required", "multipleOf", "uniqueItems")
) | {f"{end}{what}" for end in ("min", "max") for what in ("imum", "Length", "Items", "Properties")}
_ONE = ("items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else")
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_MAPS = ("properties", "patternProperties")


class Resolver:
    def __init__(self, document: dict[str, Any]) -> None:
        self._document, self._nodes = document, 0

    def followed(self, node: Any) -> dict[str, Any]:
        """What stands beside a reference, such as a description, wins."""
        seen: list[str] = []
        while "$ref" in node:
            if (reference := node["$ref"]) in seen:
                raise Unusable(f"The reference {reference[:200]!r} leads to itself.")
            seen.append(reference)
            node = self._target(reference) | {key: value for key, value in node.items() if key != "$ref"}
        return dict(node)

    def schema(self, node: Any, within: tuple[str, ...] = ()) -> Any:
        self._count()
        if isinstance(node, bool):
            return node
        if reference := node.get("$ref"):
            if reference in within:
                return {}  # where a schema contains itself, the API checks the rest
            within = (*within, reference)
        node = self.followed(node)
        plain = {key: self._literal(value) for key, value in node.items() if key in _PLAIN}
        plain |= {key: self.schema(node[key], within) for key in _ONE if key in node}
        plain |= {key: [self.schema(each, within) for each in node[key]] for key in _LISTS if key in node}
        for key in filter(node.get, _MAPS):
            plain[key] = {str(name): self.schema(each, within) for name, each in node[key].items()}
        self._add_exclusive_bounds(node, plain)
        _drop(self._read_only(node, within) if node.keys() & {"properties", "allOf"} else set(), plain)
        return _or_null(_merged(plain)) if node.get("nullable") else _merged(plain)

    def _add_exclusive_bounds(self, node: dict[str, Any], plain: dict[str, Any]) -> None:
        """Before OpenAPI 3.1 each is a flag on the usual bound, and since then a number."""
        for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            value = node.get(exclusive, False)
            if not isinstance(value, bool):
                plain[exclusive] = self._literal(value)
            elif value and bound in plain:
                plain[exclusive] = plain.pop(bound)

    def _read_only(self, node: Any, within: tuple[str, ...]) -> set[str]:
        """The properties, its own or inherited, that are for replies alone."""
        if not isinstance(node, dict) or node.get("$ref") in within:
            return set()
        self._count()
        within, node = (*within, node.get("$ref", "")), self.followed(node)
        properties = (node.get("properties") or {}).items()
        own = {str(name) for name, each in properties if isinstance(each, dict) and self.followed(each).get("readOnly")}
        return own.union(*(self._read_only(part, within) for part in node.get("allOf", ())))

    def _literal(self, value: Any) -> Any:
        self._count()
        if isinstance(value, dict):
            return {str(key): self._literal(inner) for key, inner in value.items()}
        return [self._literal(inner) for inner in value] if isinstance(value, list) else value

    def _target(self, reference: str) -> dict[str, Any]:
        if not reference.startswith("#/"):
            raise Unusable(f"The reference {reference[:200]!r} leaves the document. Bundle it into one file.")
        node: Any = self._document
        try:
            for step in unquote(reference[2:]).split("/"):
                step = step.replace("~1", "/").replace("~0", "~")
                node = node[int(step) if step.isdecimal() and step not in node else step]
        except (LookupError, TypeError):
            raise Unusable(f"The reference {reference[:200]!r} leads nowhere.") from None
        return dict(node)

    def _count(self) -> None:
        self._nodes += 1
        if self._nodes > MAX_NODES:
            raise Unusable(f"Its arguments have over {MAX_NODES:,} parts. Declare it as a `call`, with those you need.")


def is_plain_object(schema: Any) -> bool:
    simple = {"type", "description", "properties", "required", "default", "additionalProperties"}
    return isinstance(schema, dict) and schema.keys() <= simple and not schema.get("additionalProperties")


def _drop(names: set[str], schema: dict[str, Any]) -> None:
    """Even where they are required, which any part of an `allOf` may say."""
    required = schema.pop("required", None)  # in a Swagger parameter it is a flag
    if isinstance(required, list) and (kept := [name for name in map(str, required) if name not in names]):
        schema["required"] = kept
    for name in names:
        schema.get("properties", {}).pop(name, None)
    for part in schema.get("allOf", ()) if names else ():
        if isinstance(part, dict):
            _drop(names, part)


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    """Generators write a nullable reference as `nullable` beside an `allOf`, whose parts would refuse null."""
    if schema.keys() & {"allOf", "anyOf", "oneOf"}:
        return {"anyOf": [schema, {"type": "null"}]}
    if isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"].append(None)
    return schema


def _merged(schema: dict[str, Any]) -> dict[str, Any]:
    """`allOf` mostly spells inheritance. As one object, its properties can be arguments."""
    parts = [*schema.get("allOf", ()), {key: value for key, value in schema.items() if key != "allOf"}]
    if len(parts) == 1 or not all(is_plain_object(part) and part.get("type", "object") == "object" for part in parts):
        return schema
    names = [name for part in parts for name in part.get("properties", ())]
    if len(set(names)) < len(names):
        return schema
    merged = {key: value for part in parts for key, value in part.items()}
    merged["properties"] = {name: each for part in parts for name, each in part.get("properties", {}).items()}
    return merged | {"required": list(dict.fromkeys(name for part in parts for name in part.get("required", ())))}
