"""One log file's bytes, whether plain, gzipped or UTF-16, as they were when a call first read them."""

import codecs
import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

import stringzilla

from grantline.connectors.logs.files.gzipped import Damaged, Gzipped, Indexes
from grantline.contract.errors import CallError
from grantline.guards.paths import MAX_FILE_BYTES, Confinement, shown
from grantline.guards.redaction import Redactor
from grantline.guards.text import decode

SAMPLE = 64 << 10
_MAX_NUMBERED = 16 << 20  # counting the lines before an entry means reading them


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What the files of one call are read with."""

    paths: Confinement
    redactor: Redactor
    zone: tzinfo | None
    encoding: str | None
    indexes: Indexes
    stop_if_cancelled: Callable[[], None]


class Content:
    """It opens at the first use, and again after `close`. Offsets count from where the text begins."""

    def __init__(self, path: str, status: os.stat_result, reading: Reading) -> None:
        self.path, self.name, self.written, self.reading = path, shown(path), status.st_mtime, reading
        self._status = status
        self._descriptor: int | None = None
        self._gzipped: Gzipped | None = None
        self._transcoded: bytes | None = None
        self._start = 0
        self._counted = 0, 1

    @cached_property
    def size(self) -> int:
        size = self._status.st_size
        if self._stored(2, 0) == b"\x1f\x8b":
            self._gzipped = Gzipped(self.reading.indexes.of(self._opened(), self.reading.stop_if_cancelled))
            size = self._gzipped.size
        if self._stored(2, 0) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            if size > MAX_FILE_BYTES:
                raise Damaged(f"is UTF-16 and over {MAX_FILE_BYTES >> 20} MiB; save it as UTF-8")
            if not (text := decode(self._stored(size, 0))):
                raise Damaged("is damaged UTF-16")
            self._transcoded = text.text.encode()
            return len(self._transcoded)
        # Truncating a file under a writer that keeps its place leaves zeros before the text.
        while (head := self._stored(SAMPLE, self._start)) == bytes(SAMPLE):
            self.reading.stop_if_cancelled()
            self._start += SAMPLE
        self._start += len(head) - len(head.lstrip(b"\0").removeprefix(codecs.BOM_UTF8))
        return max(0, size - self._start)

    def read(self, start: int, end: int) -> bytes:
        count = min(end, self.size) - start
        if count <= 0:
            return b""
        if len(data := self._stored(count, self._start + start)) < count:
            raise self._rotated()
        return data

    def _stored(self, count: int, offset: int) -> bytes:
        if self._transcoded is not None:
            return self._transcoded[offset : offset + count]
        try:
            return (self._gzipped.read if self._gzipped else os.pread)(self._opened(), count, offset)
        except OSError as error:
            raise Damaged(f"cannot be read: {error.strerror}") from None

    def _opened(self) -> int:
        if self._descriptor is None:
            try:
                self._descriptor = self.reading.paths.open(self.path)
            except CallError as error:
                raise self._rotated() if error.code == "not_found" else error from None
            if not os.path.samestat(os.fstat(self._descriptor), self._status):
                raise self._rotated()
        return self._descriptor

    def _rotated(self) -> CallError:
        return CallError("conflict", f"`{self.name}` was rotated while it was being read. Make the same call again.")

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
        if self._gzipped:
            self._gzipped.forget()

    @cached_property
    def legacy(self) -> str | None:
        """The encoding of the entries that are not UTF-8, if it is set or the ends of the file show it."""
        if self.reading.encoding:
            return self.reading.encoding
        head = self.read(0, SAMPLE).rpartition(b"\n")[0]
        tail = self.read(max(0, self.size - SAMPLE), self.size).partition(b"\n")[2]
        text = decode(b"\n".join((head, tail)).replace(b"\0", b""))
        return text.encoding if text and not text.encoding.startswith("utf") else None

    def text(self, data: bytes) -> str:
        data = data.replace(b"\0", b"").replace(b"\r\n", b"\n").rstrip(b"\r\n")
        if data.isascii():
            return data.decode()
        text = decode(data, self.legacy)
        return text.text if text else data.decode(self.legacy or "utf-8", "replace")

    def evidence(self, offset: int) -> str:
        if self.size > _MAX_NUMBERED:
            return f"{self.name}#B{self._start + offset + 1}"
        known, line = self._counted
        breaks = stringzilla.count(self.read(min(known, offset), max(known, offset)), b"\n")
        self._counted = offset, line + (breaks if offset > known else -breaks)
        return f"{self.name}#L{self._counted[1]}"
