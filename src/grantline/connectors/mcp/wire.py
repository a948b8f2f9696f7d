"""JSON-RPC messages, as far as a client needs them."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from grantline.guards import raw_json

MAX_RESULT_BYTES = 8 << 20
MAX_MESSAGE_BYTES = MAX_RESULT_BYTES + 1024
EDGE_BYTES = 128
"""How much of each end of a message `reply_id` needs."""

_CONTENT = {"content": b"[", "structuredContent": b"{"}
_VERSION = rb'(?:\s*,?\s*"jsonrpc"\s*:\s*"2\.0"\s*,?)?\s*'
_ID_FIRST = re.compile(rb'\s*\{%s"id"\s*:\s*(\d+)\s*,%s"(?:result|error)"' % (_VERSION, _VERSION))
_ID_LAST = re.compile(rb'[,{]\s*"id"\s*:\s*(\d+)%s\}\s*\Z' % _VERSION)


class Message(Struct, gc=False):
    id: int | str | None = None
    method: str | None = None
    params: Any = None
    result: Any = None
    error: Any = None


class _Large(Message, gc=False):
    result: dict[str, Raw] | None = None


class RpcError(Exception):
    """The server answered with an error. Its words are not fit for a caller until redacted."""

    def __init__(self, error: Any) -> None:
        fields = error if isinstance(error, dict) else {}
        self.code: int | None = fields["code"] if isinstance(fields.get("code"), int) else None
        self.words = str(fields.get("message", ""))
        self.data: dict[str, Any] = fields["data"] if isinstance(fields.get("data"), dict) else {}


encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Message).decode
_decode_large = msgspec.json.Decoder(_Large).decode


def decode(data: bytes) -> Message | None:
    """None for what is not a message. In a large result of a tool, the content may be `Raw`."""
    if len(data) >= raw_json.LARGE_BYTES and raw_json.may_stay_raw(data):
        with suppress(ValueError, RecursionError):
            return _with_raw_content(data)
    try:
        return _decode(data)
    except (ValueError, RecursionError):
        pass
    # Servers do send half an emoji, stray bytes and NaN, none of which could be passed on as JSON.
    try:
        text = json.dumps(json.loads(data.decode("utf-8-sig", "replace"), parse_constant=_null), ensure_ascii=False)
        return _decode(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
    except (ValueError, RecursionError):
        return None


def _with_raw_content(data: bytes) -> Message:
    message: Message = _decode_large(data)
    for key, value in (message.result or {}).items():
        if not raw_json.starts_with(value, _CONTENT.get(key, b"")):
            message.result[key] = raw_json.whole(value)
    return message


def _null(constant: str) -> None:
    return None


def reply_id(data: bytes) -> int | None:
    """Which request an unreadable or oversized message answers, if one of its ends says so."""
    found = _ID_FIRST.match(data[:EDGE_BYTES]) or _ID_LAST.search(data[-EDGE_BYTES:])
    return int(found[1]) if found else None


class Lines:
    """Cuts a stream at line feeds. A line over the limit keeps only its two ends, and comes as `Overlong`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self._size = 0

    @property
    def overflowing(self) -> bool:
        return self._size > self._limit

    def feed(self, chunk: bytes) -> list[bytes]:
        lines, start = [], 0
        while (end := chunk.find(b"\n", start)) >= 0:  # several times faster than `split` on long lines
            line = chunk[start:end]
            if self._size or len(line) > self._limit:
                self._keep(line)
                line = b"".join(self._parts)
                if self._size > self._limit:
                    line = Overlong(line)
                self._parts, self._size = [], 0
            lines.append(line)
            start = end + 1
        if start < len(chunk):
            self._keep(chunk[start:])
        return lines

    def _keep(self, part: bytes) -> None:
        self._parts.append(part)
        self._size += len(part)
        if self._size > self._limit:
            whole = b"".join(self._parts)
            self._parts = [whole[:EDGE_BYTES], whole[-EDGE_BYTES:]]


class Overlong(bytes):
    """The two ends of a line that was too long to keep."""
