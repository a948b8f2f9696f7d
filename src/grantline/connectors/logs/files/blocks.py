"""Divides a file into blocks of whole entries, and tells which blocks a range of time can be in."""

import re
from collections.abc import Iterator
from functools import cached_property

from grantline.connectors.logs import levels, lines
from grantline.connectors.logs.files.content import SAMPLE, Content
from grantline.connectors.logs.files.gzipped import Damaged
from grantline.connectors.logs.stamps import SECOND, Clock

BLOCK = 256 << 10
"""Block n begins with the first entry at or after n times this. An entry is cut only where it spans a whole block."""
MAX_LINE = 8 << 20
DISORDER = 60 * SECOND
"""How far out of order entries may be written and still be found by time."""
_MIN_SAMPLES = 64
_PROBE = 4 << 10
_LONGEST_HEAD = 5 << 10

_JSON = r'\{ ?"'
_TIMED_JSON = rf'\{{(?:[^\n]{{0,4000}}?, ?)?"(?:{"|".join(lines.TIME_KEYS)})": ?"?\d{{2}}'
_LEVEL_FIRST = rf"(?=[A-Z]{{4}}){levels.ANY_SPELLING}:(?:[\w.]+:|    )"  # as Python's and uvicorn's defaults are
_TRACE_LINE = r"Traceback \(|Caused by:|During handling|The above exception|goroutine \d|[\w.$]+(?:Error|Exception)\b"
_RECORDS, _STAMPED, _UNSTAMPED = (
    re.compile(f"(?m)^(?:{pattern})".encode())
    for pattern in (
        f"{_JSON}|{lines.STAMPED}|panic: ",
        f"{lines.STAMPED}|{_LEVEL_FIRST}|{_TIMED_JSON}|panic: ",
        rf"(?!{_TRACE_LINE})[^\s\x00]",
    )
)


class Blocks:
    def __init__(self, content: Content) -> None:
        self.content = content
        self.clock = Clock(content.reading.zone, content.written)
        self._times: dict[int, int | None] = {}

    @cached_property
    def head(self) -> re.Pattern[bytes]:
        """Matches at the first line of an entry. Any other line belongs to the entry above it."""
        sample = self.content.read(0, SAMPLE)
        if re.match(_JSON.encode(), sample):
            return _RECORDS
        if _STAMPED.search(sample):
            return _STAMPED
        if b"\0" in sample:
            raise Damaged("is not text, and of compressed files only gzip is read")
        return _UNSTAMPED

    @cached_property
    def timed(self) -> bool:
        """Whether an entry at either end of the file has a date."""
        return any(
            self._time_at(start + head.start())
            for start in {0, max(0, self.content.size - SAMPLE)}
            for head in self.head.finditer(self.content.read(start, start + SAMPLE))
        )

    def start(self, number: int) -> int:
        content, mark = self.content, number * BLOCK
        if not 0 < mark < content.size:
            return min(mark, content.size)
        near = content.read(mark - 1, mark + _PROBE)
        if head := self.head.search(near, 1, near.rfind(b"\n") + 1):
            return mark - 1 + head.start()
        data = content.read(mark - 1, mark + BLOCK + _LONGEST_HEAD)
        if (head := self.head.search(data, 1)) and head.start() <= BLOCK:
            return mark - 1 + head.start()
        if len(data) <= BLOCK:
            return content.size
        if b"\n" not in data:
            data = content.read(mark - 1, mark + MAX_LINE)
        if b"\n" in data:
            return mark + data.index(b"\n")
        if len(data) <= MAX_LINE:
            return content.size
        raise Damaged(f"has a line of over {MAX_LINE >> 20} MiB, the most that is read")

    def read(self, number: int) -> tuple[int, bytes]:
        self.content.reading.stop_if_cancelled()
        start = self.start(number)
        return start, self.content.read(start, self.start(number + 1))

    def bounds(self, block: bytes, at: int, ceiling: int) -> tuple[int, int]:
        """Of the entry that holds a byte of a block. It ends by `ceiling`, where another or the next block begins."""
        start = block.rfind(b"\n", 0, at) + 1
        while start and not self.head.match(block, start):
            start = block.rfind(b"\n", 0, start - 1) + 1
        end = block.find(b"\n", at) + 1
        while 0 < end < ceiling and not self.head.match(block, end):
            end = block.find(b"\n", end) + 1
        return start, end or len(block)

    def within(self, since: int | None, until: int | None, end: int) -> Iterator[int]:
        """The blocks that begin before an offset and may hold these times, last first.

        A stretch is passed over only if its ends are in order, and are both well outside the range on the same side.
        """
        count = -(-self.content.size // BLOCK)
        pending = [(0, min(count, -(-end // BLOCK)))] if end and count else []
        while pending:
            low, high = pending.pop()
            if since is None and until is None:
                yield from reversed(range(low, high))
            elif high - low <= max(1, count // _MIN_SAMPLES) and self._outside(low, high, since, until):
                continue
            elif high - low == 1:
                yield low
            else:
                pending += (low, (low + high) // 2), ((low + high) // 2, high)

    def _outside(self, low: int, high: int, since: int | None, until: int | None) -> bool:
        first, last = self._time_of(low), self._time_of(high)
        if first is None or last is None or first > last + DISORDER:
            return False
        return last + DISORDER < (since or 0) or (until is not None and first - DISORDER >= until)

    def _time_of(self, number: int) -> int | None:
        if number not in self._times:
            self.content.reading.stop_if_cancelled()
            self._times[number] = self._time_at(self.start(number))
        return self._times[number]

    def _time_at(self, start: int) -> int | None:
        data = self.content.read(start, start + _PROBE)
        if b"\n" not in data:  # JSON is read only whole
            data = self.content.read(start, start + BLOCK)
        return lines.parse(data.decode(errors="replace"), self.clock).time
