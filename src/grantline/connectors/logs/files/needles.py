"""Finds, at the speed of memory, the few places in a file where a wanted entry can be."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from os.path import commonprefix

import stringzilla

from grantline.connectors.logs import levels
from grantline.connectors.logs.entries import Wanted, longest_unmasked, spellings
from grantline.connectors.logs.files.content import Content

_LOWER = bytes(range(256)).lower()


class Needles:
    """Bytes of which every wanted entry holds one, once its ASCII letters are in lower case."""

    def __init__(self, needles: set[bytes]) -> None:
        self._needles = {needle.lower() for needle in needles}
        self.longest = max(map(len, needles))
        self._has_case = any(needle.islower() and b"\\" not in needle for needle in self._needles)
        self._has_escapes = any(b"\\" in needle for needle in self._needles)
        kin = (list(group) for _, group in groupby(sorted(self._needles), key=lambda needle: needle[:2]))
        self._by_start = {commonprefix(group): group for group in kin}  # noqa: RUF071 (these are no paths)

    def are_in(self, data: bytes) -> bool:
        """A search costs its passes over the bytes, so needles that begin alike share one.

        Plain logs hold no JSON escapes, and Chinese has no case.
        """
        is_escaped = self._has_escapes and b"\\" in data
        if self._has_case or is_escaped:
            data = stringzilla.translate(data, _LOWER)
        for start, needles in self._by_start.items():
            at = stringzilla.find(data, start) if is_escaped or b"\\" not in start else -1
            if at >= 0 and any(stringzilla.find(data, needle, at) >= 0 for needle in needles):
                return True
        return False

    def places(self, block: bytes) -> Iterator[int]:
        """An offset within each line of a block that holds one, last first."""
        lowered = b"\n" + stringzilla.translate(block, _LOWER)
        last = {needle: stringzilla.rfind(lowered, needle) for needle in self._needles}
        while (found := max(last.values())) >= 0:
            at = found if lowered[found] == ord("\n") else found - 1
            yield at
            end = block.rfind(b"\n", 0, at) + 1
            for needle, place in last.items():
                if place >= end:
                    last[needle] = stringzilla.rfind(lowered, needle, 0, end) if end else -1


def needles_for(wanted: Wanted, content: Content) -> list[Needles]:
    """A wanted entry holds a needle of each. The first are the quickest to look for."""
    found = [_of_text(text, content) for text in (wanted.trace_id, wanted.query) if longest_unmasked(text)]
    if wanted.level and wanted.level in levels.at_least("warn"):
        found.append(Needles({sign.encode() for sign in levels.telltales(wanted.level)}))
    return found


def _of_text(text: str, content: Content) -> Needles:
    cases = {text} if text.isascii() else {text, text.lower(), text.upper(), text.capitalize(), text.title()}
    needles = set()
    for spelling in {spelling for case in cases for spelling in spellings(case)}:
        needles.add(spelling.encode())
        if not spelling.isascii():
            with suppress(UnicodeError):
                needles.add(spelling.encode(content.legacy or "gb18030"))
    return Needles(needles)
