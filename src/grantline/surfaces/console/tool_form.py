"""A capability's input schema as a form, and the filled form as arguments."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from grantline.gateway.validation import read_arguments
from grantline.surfaces.showing import as_json

_PREFIX = "argument."


class Field(NamedTuple):
    name: str
    key: str
    value: str
    kind: str
    description: str
    choices: list[str]
    default: str
    required: bool


def fields(schema: dict[str, Any], form: Mapping[str, str], defaults: Mapping[str, Any]) -> list[Field]:
    found = []
    for name, declared in schema.get("properties", {}).items():
        own = declared if isinstance(declared, dict) else {}
        own = next((each for each in own.get("anyOf", ()) if isinstance(each, dict)), {}) | own
        kind = own["type"] if isinstance(own.get("type"), str) else ""
        choices = [_typed(each) for each in own.get("enum", (True, False) if kind == "boolean" else ())]
        default = _typed(defaults[name]) if name in defaults else ""
        required = name in schema.get("required", ())
        if name != "idempotency_key" or required:
            key = _PREFIX + name
            found.append(
                Field(name, key, form.get(key, ""), kind, own.get("description", ""), choices, default, required)
            )
    return sorted(found, key=lambda field: not field.required)


def arguments(form: Mapping[str, str]) -> dict[str, Any]:
    """Each field goes as the text that was typed. The road reads it as JSON where the schema takes no text."""
    typed = {key.removeprefix(_PREFIX): value for key, value in form.items() if key.startswith(_PREFIX)}
    return typed | read_arguments(form.get("json", "").encode())


def _typed(value: object) -> str:
    return value if isinstance(value, str) else as_json(value)
