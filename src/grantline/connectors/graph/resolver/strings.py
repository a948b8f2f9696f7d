"""Builds text as far as it is known."""

import re
from collections.abc import Iterable

from grantline.connectors.graph.resolver.values import (
    HOLE,
    UNKNOWN,
    Arguments,
    Either,
    Items,
    Opaque,
    Record,
    Value,
    either,
    flatten,
    options,
    texts,
)

_MAX_VARIANTS, _MAX_LENGTH, _MAX_GROWTH = 8, 20_000, 100
_PLACEHOLDER = re.compile(r"\{(\w*)[^{}]{0,20}\}|%(?:\((\w+)\))?[-\d.]*[sdvrfq]")
_UNCHANGED = frozenset(
    ("strip", "trim", "toString", "String", "str", "encode", "intern", "stripIndent", "valueOf", "normalize")
)
_PASSING = frozenset(
    ("String", "str", "dedent", "text", "encodeURI", "_", "gettext", "freeze", "list", "tuple", "reactive", "unref")
)
_FORMATTING = frozenset(("format", "Sprintf", "Errorf"))
_LISTING = frozenset(("asList", "of", "StringBuilder", "StringBuffer", "singletonList"))


def join(parts: Iterable[Value]) -> Value:
    parts = list(parts)
    if parts and any(type(part) is Items for part in parts) and not any(type(part) is str for part in parts):
        return Items([each for part in parts for each in (part.items if isinstance(part, Items) else [part])])
    variants, known = [""], not parts
    for part in parts:
        pieces = [each for each in options(part) if isinstance(each, str)]
        known = known or bool(pieces)
        variants = [(start + piece)[:_MAX_LENGTH] for start in variants for piece in pieces or [HOLE]][:_MAX_VARIANTS]
    return either(variants) if known else UNKNOWN


def _format(template: str, given: list[Value], named: dict[str, Value]) -> Value:
    parts: list[Value] = []
    reached, rest = 0, iter(given)
    for found in _PLACEHOLDER.finditer(template):
        name = found[1] or found[2] or ""
        value = (
            given[int(name)]
            if name.isdecimal() and int(name) < len(given)
            else named.get(name)
            if name
            else next(rest, None)
        )
        parts += [template[reached : found.start()], UNKNOWN if value is None else value]
        reached = found.end()
    return join([*parts, template[reached:]])


def text_method(text: str, name: str, arguments: Arguments) -> Value | None:
    given = arguments.positional
    if name in ("format", "formatted"):
        return _format(text, given, arguments.keywords)
    if name == "%":
        return _format(text, flatten(given[0]), given[0].entries if isinstance(given[0], Record) else {})
    if name == "concat":
        return join([text, *given])
    if name == "join" and given and isinstance(given[0], Items):
        return _between(text, given[0].items)
    if name in ("replace", "replaceAll") and len(given) >= 2:
        new = given[1] if isinstance(given[1], str) else HOLE
        return text.replace(given[0], new)[:_MAX_LENGTH] if isinstance(given[0], str) and given[0] else text
    if name in ("lower", "toLowerCase", "upper", "toUpperCase"):
        return text.lower() if "ower" in name else text.upper()
    if name in ("rstrip", "lstrip"):
        return text
    return text if name in _UNCHANGED else None


def list_method(items: Items, name: str, arguments: Arguments) -> Value | None:
    if name in ("append", "push", "add", "extend", "insert", "unshift"):
        added = flatten(arguments.get(0)) if name == "extend" else arguments.positional[name == "insert" :]
        is_growing = arguments.frame.function and len(items.items) > _MAX_GROWTH
        items.items += [] if is_growing or len(items.items) > _MAX_LENGTH else added
        return items
    if name == "concat":
        return Items([*items.items, *arguments.positional])
    if name in ("join", "toString"):
        return _between(arguments.text(0) or "", items.items)
    return items if name in ("filter", "slice", "sort", "reverse", "flat", "stream", "copy") else None


def library_function(callee: Opaque, arguments: Arguments) -> Value | None:
    """The few functions of the standard libraries that build text, lists and objects."""
    if not arguments.positional and not arguments.keywords and callee.name not in _LISTING:
        return None
    name, given, first = callee.name, arguments.positional, arguments.get(0)
    owner = callee.of.name if isinstance(callee.of, Opaque) else ""
    if name == "$default":
        return given[1] if first is UNKNOWN else first
    if callee.library == "environ" and "default" in arguments.keywords:
        return arguments.keywords["default"]
    if name in _PASSING and isinstance(first, str | Items | Record | Either):
        return first
    if name in _FORMATTING and isinstance(first, str):
        return _format(first, given[1:], {})
    if name in _LISTING and (name != "of" or owner in ("List", "Set")):
        return Items(list(given))
    records = [each for each in given if isinstance(each, Record)]
    if name in ("assign", "merge", "extend", "dict") and (arguments.keywords or (records and len(given) > 1)):
        merged = {key: value for each in records for key, value in each.entries.items()}
        if name == "assign" and isinstance(first, Record) and first.frame is arguments.frame:
            first.entries |= merged
        return Record(merged | arguments.keywords, arguments.frame)
    if name in ("values", "entries") and isinstance(first, Record):
        return Items([Items(list(pair)) if name == "entries" else pair[1] for pair in first.entries.items()])
    if name == "keys" and isinstance(first, Record):
        return Items(list(first.entries))
    if name == "ref" and any("/" in each for each in texts(first) if not isinstance(first, Items)):
        return first
    if name in ("urlJoin", "urljoin", "joinURL") and texts(Items(given)):
        return _between("/", given)
    if name == "join" and callee.library in ("path", "node:path") and all(type(each) is str for each in given):
        return re.sub("/+", "/", "/".join(texts(Items(given))))
    if name == "URL" and texts(first):
        return first
    if name in ("getenv", "get") and owner in ("os", "environ") and isinstance(arguments.get(1), str):
        return given[1]
    if name in ("Field", "config") and isinstance(
        default := arguments.get(0 if name == "Field" else None, "default"), str
    ):
        return default
    return None


def _between(separator: str, items: list[Value]) -> Value:
    return join([part for item in items for part in (separator, item)][1:])
