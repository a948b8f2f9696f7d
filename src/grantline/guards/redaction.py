"""Masks credentials, well-known secret formats and, where asked, personal data."""

import re
from collections import Counter
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from grantline.guards import raw_json

if TYPE_CHECKING:
    from grantline.guards.detection.scanner import Scanner

MASK_PREFIX = "[REDACTED:"
MASK = re.compile(re.escape(MASK_PREFIX) + r"(\w{1,30})\]")
KINDS = ("secret", "email", "phone", "card", "national_id")
_MAX_LABEL_LENGTH = 100
_SEQUENCES = (list, tuple, set, frozenset)
_BASE64 = re.compile(r"[0-9A-Za-z+/\r\n]*+=*+\s*+")


def mask(kind: str) -> str:
    return f"{MASK_PREFIX}{kind}]"


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class Redactor:
    """Immutable and safe to share between threads. Redacting twice changes nothing more."""

    def __init__(self, known: frozenset[str], *, personal: bool) -> None:
        self.personal = personal
        self._known = known

    @cached_property
    def _scanner(self) -> "Scanner":
        return _scanner_for(self._known, self.personal)

    def may_change(self, encoded: bytes) -> bool:
        """False only if `value` would change nothing in the data of which this is the msgspec JSON encoding."""
        return self._scanner.suspects(encoded) is not None

    def spans(self, text: str) -> list[Span]:
        """What `text` masks: character ranges, in order and apart."""
        data = _encode(text)
        if not self._scanner.suspects(data):
            return []
        spans, bytes_read, characters_read = [], 0, 0
        for start, end, kind in self._scanner.hits(data):
            first = characters_read + len(_decode(data[bytes_read:start]))
            bytes_read, characters_read = end, first + len(_decode(data[start:end]))
            spans.append(Span(first, characters_read, kind))
        return spans

    def text(self, text: str, counts: Counter[str] | None = None) -> str:
        """Replaces only the sensitive part and keeps every line break. Adds what it masked to `counts`, by kind."""
        return self._labelled(b"", text, counts)

    def value(self, value: Any, counts: Counter[str] | None = None) -> Any:
        """`text` on every string in JSON-like data, keys included. Numbers and the input itself are left alone."""
        if isinstance(value, str):
            return self._labelled(b"", value, counts)
        if isinstance(value, dict):
            return self._mapping(value, counts)
        if isinstance(value, _SEQUENCES):
            return [self.value(inner, counts) for inner in value]
        if isinstance(value, msgspec.Raw):
            if not self.may_change(bytes(value)):
                return value
            return msgspec.Raw(msgspec.json.encode(self.value(raw_json.opened(value), counts)))
        if isinstance(value, msgspec.Struct):
            return self.value(msgspec.to_builtins(value), counts)
        return value

    def _labelled(self, label: bytes, text: str, counts: Counter[str] | None) -> str:
        data = label + _encode(text)
        if not self._scanner.suspects(data):
            return text
        pieces: list[str] = []
        position = len(label)
        for start, end, kind in self._scanner.hits(data, position):
            pieces += _decode(data[position:start]), mask(kind)
            position = end
            if counts is not None:
                counts[kind] += 1
        return "".join(pieces) + _decode(data[position:]) if pieces else text

    def _mapping(self, mapping: dict[Any, Any], counts: Counter[str] | None) -> dict[Any, Any]:
        redacted: dict[Any, Any] = {}
        repeats: dict[str, int] = {}
        for key, inner in mapping.items():
            name = self._labelled(b"", key, counts) if isinstance(key, str) else key
            if not (isinstance(inner, str) and isinstance(name, str)):
                inner = self.value(inner, counts)
            elif not _is_binary(mapping, key):
                # The key is read with its value, as in JSON text: it can show that the value is a credential.
                inner = self._labelled(_encode(f'{name}":"') if len(name) <= _MAX_LABEL_LENGTH else b"", inner, counts)
            if name is not key:
                masked = name
                while name in redacted or name in mapping:
                    repeats[masked] = repeats.get(masked, 1) + 1
                    name = f"{masked}#{repeats[masked]}"
            redacted[name] = inner
        return redacted


@lru_cache(maxsize=4)
def _scanner_for(known: frozenset[str], personal: bool) -> "Scanner":
    """Loaded and compiled at first use, which many commands never reach, and shared between resources."""
    from grantline.guards.detection.scanner import Scanner

    return Scanner(known, personal=personal, masks=map(mask, KINDS))


def _is_binary(block: dict[Any, Any], key: str) -> bool:
    """Whether this is the payload of an MCP image, audio or blob, where a chance match would ruin the file."""
    is_payload = (key == "data" and block.get("type") in ("image", "audio")) or (key == "blob" and "uri" in block)
    return is_payload and bool(_BASE64.fullmatch(block[key]))


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
