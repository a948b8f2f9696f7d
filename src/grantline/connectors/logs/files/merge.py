"""Merges the files' entries, newest first, and finds its place again after they have grown or been rotated."""

import heapq
import time
import zlib
from collections.abc import Iterator
from typing import Any

from grantline.connectors.logs.entries import Remainder, Take, Wanted
from grantline.connectors.logs.files.blocks import DISORDER
from grantline.connectors.logs.files.gzipped import Damaged
from grantline.connectors.logs.files.reader import Hit, Reader, problem
from grantline.connectors.logs.stamps import SECOND
from grantline.contract.errors import CallError

_MAX_OPEN = 16
_ALWAYS_LISTED = 16
_ZONE_SPREAD = 26 * 3600
_EARLIEST_WRITE = 400 * 86400  # a file that claims an earlier one has lost its time, as in some archives
_FIRST = 1 << 64
"""The order of a file that must be opened before any entry is sent."""


class Stream:
    """The wanted entries of one file."""

    def __init__(self, reader: Reader, wanted: Wanted, below: int | None) -> None:
        self.reader, self.below = reader, below
        self.end: int | None = None
        self.head: Hit | None = None
        self.tag = f"{zlib.crc32(reader.content.name.encode()) & 0xFFFF:04x}"
        # No entry is later than the last write, though its zone may be misread. So an old file can wait unopened.
        latest = reader.content.written + _ZONE_SPREAD
        self.order = int(latest * SECOND) if _EARLIEST_WRITE < latest < time.time() else _FIRST
        self._wanted = wanted
        self._hits: Iterator[Hit] | None = None

    def advance(self) -> bool:
        self._hits = self._hits or self.reader.matches(self._wanted, self.end, self.below)
        self.head = next(self._hits, None)
        if self.head:
            self.end, self.order = self.head.start, self.head.order
        return self.head is not None

    def place(self, end: int) -> str:
        """In hex: 4 digits of tag, 8 of mark, and the offset. Short, since a cursor holds one for each busy file."""
        return f"{self.tag}{self.reader.mark(end)}{end:x}" + ("" if self.below is None else f":{self.below:x}")

    def go_to(self, place: str) -> None:
        """If the place is in this file, under whatever name."""
        mark, (offset, _, below) = place[4:12], place[12:].partition(":")
        end = int(offset, 16)
        if self.reader.content.size >= end and self.reader.mark(end) == mark:
            self.end, self.below, self.order = end, int(below, 16) if below else None, _FIRST

    def release(self) -> None:
        """Gives up its descriptor and its block until it is next advanced."""
        self._hits = None
        self.reader.content.close()


class Merge:
    """A position is the lowest order sent so far, and the offsets of the files whose next entries are near it.

    Any other file has sent all that it has at that order or above, and nothing below it.
    """

    def __init__(self, readers: list[Reader], wanted: Wanted, position: Any) -> None:
        self._wanted = wanted
        self._lowest: int | None = position[0] if position else None
        self._places: list[str] = position[1] if position else []
        self._streams = [Stream(reader, wanted, self._lowest) for reader in readers]
        self._open: dict[Stream, None] = {}
        self._failures: dict[Stream, str] = {}
        self._notes: list[str] = []

    def run(self, take: Take) -> Remainder:
        self._resume()
        since = self._wanted.since or 0
        heap = [(-stream.order, at, stream) for at, stream in enumerate(self._streams) if stream.order >= since]
        heapq.heapify(heap)
        while heap:
            _, at, stream = heap[0]
            if stream.head:
                if not take(stream.head.entry):
                    break
                self._lowest = stream.order if self._lowest is None else min(self._lowest, stream.order)
            if self._advance(stream):
                heapq.heapreplace(heap, (-stream.order, at, stream))
            else:
                heapq.heappop(heap)
        failures = list(self._failures.values())
        if failures and len(failures) == len(self._streams):
            raise CallError("source_unavailable", " ".join(failures[:5]))
        notes = [*(f"Not searched in full: {failure}" for failure in failures), *self._notes]
        return Remainder(self._position([stream for _, _, stream in sorted(heap)]) if heap else None, notes)

    def _advance(self, stream: Stream) -> bool:
        self._open.pop(stream, None)
        try:
            if stream.head is None and self._wanted.timed and self._lacks_dates(stream.reader):
                return False
            if stream.advance():
                self._open[stream] = None
                if len(self._open) > _MAX_OPEN:
                    idle = next(iter(self._open))
                    del self._open[idle]
                    idle.release()
                return True
        except (Damaged, CallError) as error:
            self._excuse(stream, error)
        stream.release()
        return False

    def _lacks_dates(self, reader: Reader) -> bool:
        if lacks := bool(reader.content.size) and not reader.blocks.timed:
            name = reader.content.name
            self._notes.append(f"`{name}` has no dates that can be read. Search it without `since` and `until`.")
            reader.content.close()
        return lacks

    def _excuse(self, stream: Stream, error: Damaged | CallError) -> None:
        if isinstance(error, CallError) and error.code != "source_unavailable":
            raise error
        self._failures[stream] = problem(stream.reader, error)

    def _position(self, waiting: list[Stream]) -> Any:
        places: list[str] = []
        for stream in waiting:
            if stream.head and (len(places) < _ALWAYS_LISTED or stream.order >= (self._lowest or 0) - DISORDER):
                places.append(stream.place(stream.head.end))
                stream.release()
        return self._lowest, places

    def _resume(self) -> None:
        moved = [place for place in self._places if not self._claim(place, by_name=True)]
        lost = [place for place in moved if not self._claim(place, by_name=False)]
        if lost:
            self._notes.append("A file has been removed or overwritten since the last page. Its entries are missing.")

    def _claim(self, place: str, *, by_name: bool) -> bool:
        for stream in self._streams:
            if stream.end is None and (place.startswith(stream.tag) or not by_name):
                try:
                    stream.go_to(place)
                except (Damaged, CallError) as error:
                    self._excuse(stream, error)
                stream.release()
                if stream.end is not None:
                    return True
        return False
