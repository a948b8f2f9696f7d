"""Large JSON that is only passed on stays as its bytes, in a `Raw`.

Decoding it and encoding it again would be much of a call's cost, and cannot be interrupted for other calls.
"""

from typing import Any

import msgspec
import stringzilla
from msgspec import Raw

LARGE_BYTES = 8 << 10

_decode = msgspec.json.Decoder().decode
_elements = msgspec.json.Decoder(list[Raw]).decode
_members = msgspec.json.Decoder(dict[str, Raw]).decode
# Other escapes have one spelling. A line break could part a name from its value.
_NOT_AS_WE_WRITE = (b"\\u", b"\\/", b"\n", b"\r")


def may_stay_raw(data: bytes) -> bool:
    """Whether a scan of these bytes finds all that a scan of our own encoding of them would."""
    if any(stringzilla.find(data, each) >= 0 for each in _NOT_AS_WE_WRITE):
        return False
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False


def starts_with(raw: Raw, brackets: bytes) -> bool:
    return memoryview(raw)[0] in brackets


def whole(value: Any) -> Any:
    return _decode(value) if isinstance(value, Raw) else value


def opened(raw: Raw) -> Any:
    """All of a small value. Of a large one, the top level: the arrays and objects within it stay raw."""
    if len(raw) < LARGE_BYTES or not starts_with(raw, b"[{"):
        return _decode(raw)
    if starts_with(raw, b"["):
        return _elements(raw)
    return {key: inner if starts_with(inner, b"[{") else _decode(inner) for key, inner in _members(raw).items()}
