"""JSON has one kind of number, and CEL two that it will not mix. An argument's schema says which it is."""

from collections.abc import Callable, Mapping
from typing import Any

_EXACT_BELOW = 2**53


def typed(value: Any, schema: Any, undeclared: Callable[[Any], float]) -> Any:
    """`value`, with each whole number an int or a float however it was written, so that 5 and 5.0 decide alike."""
    schema = unwrapped(schema)
    if isinstance(value, Mapping):
        named, others = schema.get("properties", {}), schema.get("additionalProperties")
        return {name: typed(inner, named.get(name, others), undeclared) for name, inner in value.items()}
    if isinstance(value, list):
        return [typed(inner, schema.get("items"), undeclared) for inner in value]
    if type(value) in (int, float) and abs(value) < _EXACT_BELOW and value == int(value):
        kind = schema.get("type")
        return int(value) if kind == "integer" else float(value) if kind == "number" else undeclared(value)
    return value


def unwrapped(schema: Any) -> Mapping[str, Any]:
    """A schema of one type or null, as that type's."""
    if not isinstance(schema, Mapping):
        return {}
    if isinstance(kinds := schema.get("type"), list):
        options = [{**schema, "type": kind} for kind in kinds]
    else:
        options = schema.get("anyOf", [])
    options = [each for each in options if isinstance(each, Mapping) and each.get("type") != "null"]
    return options[0] if len(options) == 1 else schema
