"""Reads a gzip file at any offset, so that it can be searched backwards without being unpacked anywhere."""

import os
import threading
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

_WINDOW = 2 << 20
_INPUT = 16 << 10
_GZIP = zlib.MAX_WBITS | 16
MAX_BYTES = 4 << 30
_MAX_POINTS = MAX_BYTES // _WINDOW  # each holds about 50 KiB


class Damaged(Exception):
    """The message ends a sentence that begins with the file's name."""


class Point(NamedTuple):
    """Where a window begins: the offset in the file, and the state of the decompressor."""

    offset: int
    inflater: Any


class Index(NamedTuple):
    points: list[Point]
    size: int


class Indexes:
    """Keeps the most recently used, since making one takes a pass over its file."""

    def __init__(self) -> None:
        self._known: dict[object, Index] = {}
        self._lock = threading.Lock()

    def of(self, descriptor: int, stop_if_cancelled: Callable[[], None]) -> Index:
        status = os.fstat(descriptor)
        key = status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
        index = self._known.get(key) or _index(descriptor, stop_if_cancelled)
        with self._lock:
            self._known.pop(key, None)
            while self._known and sum(len(each.points) for each in (index, *self._known.values())) > _MAX_POINTS:
                del self._known[next(iter(self._known))]
            self._known[key] = index
        return index


def _index(descriptor: int, stop_if_cancelled: Callable[[], None]) -> Index:
    points, size = [Point(0, zlib.decompressobj(_GZIP))], 0
    while True:
        stop_if_cancelled()
        window, following = _inflate(descriptor, points[-1])
        size += len(window)
        if len(window) < _WINDOW:
            return Index(points, size)
        if size >= MAX_BYTES:
            raise Damaged(f"unpacks to over {MAX_BYTES >> 30} GiB, the most that is read")
        points.append(following)


def _inflate(descriptor: int, point: Point) -> tuple[bytes, Point]:
    offset, inflater, pieces, room = point.offset, point.inflater.copy(), [], _WINDOW
    while room:
        data = os.pread(descriptor, _INPUT, offset)
        if inflater.eof:
            if not data.strip(b"\0"):
                break
            inflater = zlib.decompressobj(_GZIP)  # files joined with `cat`
        try:
            pieces.append(inflater.decompress(data, room))
        except zlib.error:
            raise Damaged("is a damaged gzip file") from None
        if not (data or pieces[-1] or inflater.eof):
            raise Damaged("is a gzip file that ends too soon")
        offset += len(data) - len(inflater.unused_data if inflater.eof else inflater.unconsumed_tail)
        room -= len(pieces[-1])
    return b"".join(pieces), Point(offset, inflater)


class Gzipped:
    def __init__(self, index: Index) -> None:
        self._points, self.size = index
        self._windows: dict[int, bytes] = {}

    def read(self, descriptor: int, count: int, offset: int) -> bytes:
        end = min(offset + count, self.size)
        return b"".join(
            self._window(descriptor, number)[max(0, offset - number * _WINDOW) : end - number * _WINDOW]
            for number in range(offset // _WINDOW, -(-end // _WINDOW))
        )

    def _window(self, descriptor: int, number: int) -> bytes:
        if number not in self._windows:
            near = {other: data for other, data in self._windows.items() if abs(other - number) == 1}
            self._windows = near | {number: _inflate(descriptor, self._points[number])[0]}
        return self._windows[number]

    def forget(self) -> None:
        self._windows = {}
