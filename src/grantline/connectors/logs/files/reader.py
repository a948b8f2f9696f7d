"""The entries of one log file."""

import zlib
from collections.abc import Iterator, Sequence
from hashlib import blake2s
from itertools import islice
from typing import NamedTuple

import stringzilla

from grantline.connectors.logs import lines
from grantline.connectors.logs.entries import Entry, Wanted
from grantline.connectors.logs.files.blocks import BLOCK, Blocks
from grantline.connectors.logs.files.content import Content
from grantline.connectors.logs.files.needles import Needles, needles_for
from grantline.connectors.logs.key_lines import without_key_lines
from grantline.connectors.turns import give_way
from grantline.contract.errors import CallError

_KEY_REACH = 16 << 10  # the length of a private key that is logged a line at a time
_LOOK_BACK = 16


class Raw(NamedTuple):
    start: int
    data: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.data)


class Hit(NamedTuple):
    entry: Entry
    start: int
    end: int
    order: int
    """Its time, or else that of an entry just above it, or else 0."""


class Reader:
    def __init__(self, content: Content) -> None:
        self.content, self.blocks = content, Blocks(content)
        self._near_key: dict[int, bool] = {}

    def matches(self, wanted: Wanted, end: int | None, below: int | None) -> Iterator[Hit]:
        """Last first: those that begin before the offset `end`, and whose order is less than `below`."""
        until = min((bound for bound in (wanted.until, below) if bound is not None), default=None)
        end = self.content.size if end is None else end
        numbers = self.blocks.within(wanted.since, until, end)
        for raw in self._backwards(numbers, end, needles_for(wanted, self.content)):
            give_way()
            text = lines.readable(self.content.text(raw.data))
            line = lines.parse(text, self.blocks.clock)
            if not text.strip() or not wanted.admits(time := line.time or self._time_above(raw), line.level):
                continue
            order = time or 0
            if (below is None or order < below) and wanted.is_in((entry := self._entry(raw, text, line)).text):
                yield Hit(entry, raw.start, raw.end, order)

    def around(self, start: int, before: int, after: int) -> tuple[list[Entry], int] | None:
        """None unless an entry begins there, since text read from elsewhere could begin inside a secret."""
        if start >= self.content.size:
            return None
        earlier = list(islice(self._backwards(self.blocks.within(None, None, start + 1), start + 1), before + 1))
        if earlier[0].start != start:
            return None
        entries = []
        for raw in (*reversed(earlier), *islice(self._forwards(earlier[0].end), after)):
            text = lines.readable(self.content.text(raw.data))
            entries.append(self._entry(raw, text, lines.parse(text, self.blocks.clock)))
        return entries, len(earlier) - 1

    def mark(self, end: int) -> str:
        """Knows the file up to an offset again, after it has grown or been renamed, copied or gzipped."""
        seen = self.content.read(0, min(end, 1024)) + self.content.read(max(0, end - 1024), end)
        return blake2s(seen, digest_size=4).hexdigest()

    def _backwards(self, numbers: Iterator[int], end: int, needles: Sequence[Needles] = ()) -> Iterator[Raw]:
        """Those entries of some blocks that may hold the needles."""
        for number in self._promising(numbers, needles[0]) if needles else numbers:
            offset, block = self.blocks.read(number)
            if not all(each.are_in(b"\n" + block) for each in needles[:-1]):
                continue
            floor = len(block)
            places = needles[-1].places(block) if needles else None
            while floor:
                at = next((place for place in places if place < floor), -1) if places else floor - 1
                if at < 0:
                    break
                floor, stop = self.blocks.bounds(block, at, floor)
                if offset + floor < end:
                    yield Raw(offset + floor, block[floor:stop])

    def _promising(self, numbers: Iterator[int], needles: Needles) -> Iterator[int]:
        """Rules blocks out by their fixed stretches of the file, which spares finding where they begin and end."""
        cleared = None  # a block runs on into the stretch of the next, so both must be clear
        for number in numbers:
            self.content.reading.stop_if_cancelled()
            stretch = self.content.read(max(0, number * BLOCK - 1), (number + 1) * BLOCK + needles.longest)
            is_clear = number > 0 and not needles.are_in(stretch)
            if not (is_clear and cleared == number + 1):
                yield number
            if is_clear and (cleared == number + 1 or stretch.find(b"\n", 0, BLOCK) >= 0):
                cleared = number

    def _forwards(self, start: int) -> Iterator[Raw]:
        for number in range(max(0, start // BLOCK - 1), -(-self.content.size // BLOCK)):
            offset, block = self.blocks.read(number)
            while start < offset + len(block):
                stop = self.blocks.bounds(block, start - offset, len(block))[1]
                yield Raw(start, block[start - offset : stop])
                start = offset + stop

    def _time_above(self, raw: Raw) -> int | None:
        """For an entry that has none of its own among others that have, such as a panic."""
        if not self.blocks.timed:
            return None
        above = self.content.read(max(0, raw.start - 8192), raw.start).split(b"\n")
        heads = (line for line in reversed(above) if self.blocks.head.match(line))
        times = (lines.parse(line.decode(errors="replace"), self.blocks.clock).time for line in heads)
        return next(filter(None, islice(times, _LOOK_BACK)), None)

    def _entry(self, raw: Raw, text: str, line: lines.Line) -> Entry:
        redacted = self._redacted(raw, text)
        first_line = redacted.partition("\n")[0]
        return Entry(
            id=f"{self.content.name}:{raw.start:x}:{zlib.crc32(first_line.encode()):08x}",
            time=line.time,
            level=line.level,
            text=redacted,
            message=(line if redacted == text else lines.parse(redacted, self.blocks.clock)).message,
            origin=self.content.name,
            evidence=self.content.evidence(raw.start),
        )

    def _redacted(self, raw: Raw, text: str) -> str:
        content, redactor = self.content, self.content.reading.redactor
        if not any(map(self._has_key, range(raw.start // _KEY_REACH, raw.end // _KEY_REACH + 1))):
            return redactor.text(text)
        # The markers that show these lines to be a key may be in other entries.
        above = content.read(max(0, raw.start - _KEY_REACH), raw.start).decode("latin-1")
        below = content.read(raw.end, raw.end + _KEY_REACH).decode("latin-1")
        first = above.count("\n")
        redacted = redactor.text(f"{above}{text}\n{below}").split("\n")
        return without_key_lines("\n".join(redacted[first : first + text.count("\n") + 1]))

    def _has_key(self, stretch: int) -> bool:
        if stretch not in self._near_key:
            data = self.content.read(max(0, stretch - 1) * _KEY_REACH, (stretch + 2) * _KEY_REACH)
            self._near_key[stretch] = stringzilla.find(data, b"PRIVATE KEY") >= 0
        return self._near_key[stretch]


def problem(reader: Reader, error: Exception) -> str:
    return error.message if isinstance(error, CallError) else f"`{reader.content.name}` {error}."
