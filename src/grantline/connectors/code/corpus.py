"""Keeps the redacted text of files between searches."""

import threading
from collections.abc import Hashable

from msgspec import Struct

from grantline.connectors.code.snapshots import File, Snapshot
from grantline.guards.redaction import Redactor
from grantline.guards.text import decode

_MAX_BYTES = 64 << 20
_MAX_FILES = 200_000


class _Entry(Struct, gc=False):
    stamp: Hashable
    text: bytes | None
    """None if there was no room for it."""
    masked: bool
    plain: bool
    """Whether the text is the file's own bytes."""


class Corpus:
    """A search sees nothing but what `text` gives, so neither its hits nor its effort depend on a secret."""

    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding
        self._redactor: Redactor | None = None
        self._entries: dict[Hashable, _Entry] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def text(self, snapshot: Snapshot, file: File, redactor: Redactor) -> tuple[bytes, bool]:
        """A file's redacted text as UTF-8 with LF line ends (empty if it is binary), and whether any was masked."""
        key = (file.stamp,) if isinstance(file.stamp, str) else file.path
        with self._lock:
            if redactor is not self._redactor or len(self._entries) > _MAX_FILES:
                self._redactor, self._entries, self._bytes = redactor, {}, 0
            entries = self._entries
        known = entries.get(key)
        if known and known.stamp != file.stamp:
            known = None
        if known and known.text is not None:
            return known.text, known.masked
        data = snapshot.read(file)
        # The file may have been replaced since it was listed, and then nothing is known of it.
        if known and known.plain and snapshot.regular(file.path) == file:
            return data, False
        original, encoding = decode(data, self._encoding) or ("", None)
        redacted = redactor.text(original)
        masked = redacted != original
        text = data if encoding == "utf-8" and not masked else redacted.encode()
        if b"\r" in text:  # ten times as quick as finding that there is nothing to replace
            text = text.replace(b"\r\n", b"\n")
        if file.is_settled:
            with self._lock:
                if entries is self._entries:
                    self._bytes -= len(old.text or b"") if (old := entries.get(key)) else 0
                    fits = not text or self._bytes + len(text) <= _MAX_BYTES
                    self._bytes += len(text) if fits else 0
                    entries[key] = _Entry(file.stamp, text if fits else None, masked, text == data)
        return text, masked
