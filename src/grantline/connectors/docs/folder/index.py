"""Keeps the segments in step with the files. Only one thread at a time may use it."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from zlib import crc32

from msgspec.structs import replace

from grantline.connectors.docs.folder.document import Document
from grantline.connectors.docs.folder.listing import File
from grantline.connectors.docs.folder.segment import Segment
from grantline.connectors.turns import give_way
from grantline.contract.errors import CallError
from grantline.guards.paths import Confinement, shown
from grantline.guards.redaction import Redactor

SEGMENTS = 16
"""A change rebuilds and saves one of them, and a first build that is cut short keeps those that it finished."""
_SETTLING_NS = 50_000_000  # a file written again within a tick of the kernel's clock can keep its stamp

Reader = Callable[[str, bytes, Redactor], Document]


def segment_of(path: str) -> int:
    return crc32(os.fsencode(path)) % SEGMENTS


class Index:
    def __init__(self, cache: Path, read: Reader, unreadable_scope: str | None) -> None:
        """`cache` is within a folder for its version and settings. Those for any others are deleted."""
        self._cache, self._read, self._unreadable_scope = cache, read, unreadable_scope
        self.redactor: Redactor | None = None
        """The one that the last whole update used; None while one is due."""
        self._loaded = False
        self.segments = [Segment.empty()] * SEGMENTS
        self.stopped = False
        """Any thread may set this, to end an update early."""

    def update(self, files: dict[str, File], paths: Confinement, redactor: Redactor) -> None:
        if not self._loaded:
            for outdated in set(self._cache.parents[1].glob("*")) - {self._cache.parent}:
                shutil.rmtree(outdated, ignore_errors=True)
            self.segments, self._loaded = [Segment.load(self._cache / str(at)) for at in range(SEGMENTS)], True
        shares: list[dict[str, str]] = [{} for _ in range(SEGMENTS)]
        for path in files:
            shares[segment_of(path)][shown(path)] = path
        checked, self.redactor = self.redactor, None
        for at, (segment, share) in enumerate(zip(self.segments, shares, strict=True)):
            stale = {
                document.path
                for document in segment.documents
                if document.path not in share
                or document.stamp != files[share[document.path]].stamp
                or (checked is not redactor and document.shows_more_than(redactor))
            }
            wanted = [path for name, path in share.items() if name in stale or name not in segment.by_path]
            read = list(self._documents(wanted, files, paths, redactor))
            if len(stale) != len(read) or any(segment.by_path.get(document.path) != document for document in read):
                self.segments[at] = segment.updated(stale, read)
                self.segments[at].save(self._cache / str(at))
        self.redactor = redactor

    def forget(self) -> None:
        self.segments, self.redactor, self._loaded = [Segment.empty()] * SEGMENTS, None, True

    def delete_cache(self) -> None:
        shutil.rmtree(self._cache, ignore_errors=True)

    def _documents(
        self, wanted: list[str], files: dict[str, File], paths: Confinement, redactor: Redactor
    ) -> Iterator[Document]:
        for path in wanted:
            if self.stopped:
                raise CallError("source_unavailable", "Grantline is shutting down.")
            give_way()
            target, stamp = files[path]
            settled = abs(time.time_ns() - stamp.changed_ns) > _SETTLING_NS
            try:
                document = self._read(path, paths.read(target), redactor)
            except CallError as error:
                document = Document(shown(path), scope=self._unreadable_scope, problem=(error.code, error.message))
            is_transient = document.problem is not None and document.problem[0] in ("source_unavailable", "not_found")
            trusted = stamp if settled and not is_transient else None
            yield replace(document, stamp=trusted, modified=stamp.modified_ns / 1e9)
