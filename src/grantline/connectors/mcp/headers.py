"""The HTTP headers in which the modern era repeats a call's name and its `x-mcp-header` arguments."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import msgspec

HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
Mirrors = dict[str, tuple[str, ...]]
"""By header, the path of the argument that it repeats."""

_MARK = "x-mcp-header"
_DATA = ("const", "default", "enum", "examples")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")


def mirrors_of(schema: dict[str, Any]) -> Mirrors:
    """Raises ValueError for a mark that the protocol forbids."""
    mirrors: Mirrors = {}
    if _MARK.encode() not in msgspec.json.encode(schema):
        return mirrors
    for path, marked in _marks(schema, ()):
        name = marked[_MARK]
        if not path or marked.get("type") not in ("string", "integer", "boolean"):
            raise ValueError(f"`{_MARK}` stands elsewhere than on a plain string, integer or boolean property")
        if not isinstance(name, str) or not HEADER_NAME.fullmatch(name):
            raise ValueError(f"an `{_MARK}` is not the name of a header")
        if f"mcp-param-{name.lower()}" in map(str.lower, mirrors):
            raise ValueError(f"two properties have the same `{_MARK}`")
        mirrors[f"Mcp-Param-{name}"] = path
    return mirrors


def _marks(node: Any, path: tuple[str, ...] | None) -> Iterator[tuple[tuple[str, ...] | None, dict[str, Any]]]:
    """The path is None once the way has left `properties`."""
    if isinstance(node, list):
        for inner in node:
            yield from _marks(inner, None)
    elif isinstance(node, dict):
        if _MARK in node:
            yield path, node
        for keyword, value in node.items():
            if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
                for name, inner in value.items():
                    yield from _marks(inner, (*path, name) if path is not None and keyword == "properties" else None)
            elif keyword not in _DATA:
                yield from _marks(value, None)


def call_headers(name: str, mirrors: Mirrors, arguments: dict[str, Any]) -> dict[str, str]:
    headers = {"Mcp-Name": _encode(name)}
    for header, path in mirrors.items():
        value: Any = arguments
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, str):
            headers[header] = _encode(value)
        elif isinstance(value, bool):
            headers[header] = "true" if value else "false"
        elif isinstance(value, int | float):  # JSON Schema counts 2.0 as an integer
            headers[header] = str(int(value))
    return headers


def _encode(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{b64encode(text.encode()).decode()}?="
