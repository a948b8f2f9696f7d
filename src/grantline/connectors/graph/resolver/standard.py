"""What the languages' own libraries make of texts, lists and records, as far as those are known."""

import re
from collections.abc import Iterable

from grantline.connectors.graph.languages import facts as f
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
_UNCHANGED = frozenset((
    "strip", "lstrip", "rstrip", "trim", "toString", "String", "str", "encode", "intern", "stripIndent", "valueOf",
    "normalize",
))  # fmt: skip
_PASSING = frozenset(
    ("String", "str", "dedent", "text", "encodeURI", "_", "gettext", "freeze", "list", "tuple", "reactive", "unref")
)
_FORMATTING = frozenset(("format", "Sprintf", "Errorf"))
_LISTING = frozenset(("asList", "of", "StringBuilder", "StringBuffer", "singletonList"))


def join(parts: Iterable[Value]) -> Value:
    parts = list(parts)
    if any(type(part) is Items for part in parts) and not any(type(part) is str for part in parts):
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
        if name.isdecimal() and int(name) < len(given):
            value: Value | None = given[int(name)]
        else:
            value = named.get(name) if name else next(rest, None)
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
    if name in ("lower", "toLowerCase"):
        return text.lower()
    if name in ("upper", "toUpperCase"):
        return text.upper()
    return text if name in _UNCHANGED else None


def list_method(items: Items, name: str, arguments: Arguments) -> Value | None:
    if name in ("append", "push", "add", "extend", "insert", "unshift"):
        given = arguments.positional[1:] if name == "insert" else arguments.positional
        if len(items.items) <= (_MAX_GROWTH if arguments.frame.function else _MAX_LENGTH):
            items.items += flatten(arguments.get(0)) if name == "extend" else given
        return items
    if name == "concat":
        return Items([*items.items, *arguments.positional])
    if name in ("join", "toString"):
        return _between(arguments.text(0) or "", items.items)
    return items if name in ("filter", "slice", "sort", "reverse", "flat", "stream", "copy") else None


def record_method(record: Record, name: str, arguments: Arguments) -> Value | None:
    if name in ("get", "pop"):
        wanted, default = arguments.text(0) or "", arguments.get(1)
        is_absent = all(map(str.isidentifier, (wanted, *record.entries))) and not record.frame.function
        return record.entries.get(wanted) or either([default] if is_absent else [*record.entries.values(), default])
    return _listed(record, as_pairs=name == "items") if name in ("items", "values") else None


def _listed(record: Record, as_pairs: bool) -> Items:
    return Items([Items([name, value]) if as_pairs else value for name, value in record.entries.items()])


def function(callee: Opaque, arguments: Arguments) -> Value | None:
    """The few that build texts, lists and records."""
    if not arguments.positional and not arguments.keywords and callee.name not in _LISTING:
        return None
    name, given, first = callee.name, arguments.positional, arguments.get(0)
    owner = callee.of.name if isinstance(callee.of, Opaque) else ""
    if name == f.DEFAULT:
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
        return _listed(first, as_pairs=name == "entries")
    if name == "keys" and isinstance(first, Record):
        return Items(list(first.entries))
    if name == "ref" and not isinstance(first, Items) and any("/" in each for each in texts(first)):
        return first
    if name in ("urlJoin", "urljoin", "joinURL") and texts(Items(given)):
        return _between("/", given)
    if name == "join" and callee.library in ("path", "node:path") and all(type(each) is str for each in given):
        return re.sub("/+", "/", "/".join(texts(Items(given))))
    if name == "URL" and texts(first):
        return first
    if name in ("getenv", "get") and owner in ("os", "environ") and isinstance(arguments.get(1), str):
        return given[1]
    if name in ("Field", "config"):
        default = arguments.get(0 if name == "Field" else None, "default")
        return default if isinstance(default, str) else None
    return None


def _between(separator: str, items: list[Value]) -> Value:
    return join([part for item in items for part in (separator, item)][1:])
