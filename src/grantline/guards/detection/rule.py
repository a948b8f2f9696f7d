"""What a detector is, and the pieces from which its patterns are made."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import re2

Range = tuple[int, int]

# Each piece also matches its own JSON encoding, which is what lets one scan of an encoded result clear all of it.
_BREAK = r"^|\\+[bfnrt]|\\+u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]{1,12}m"
START = rf"(?:{_BREAK}|[^0-9A-Za-z])"
"""The start of a word: also after an escape, a percent code, a terminal colour or Chinese text."""
NUMBER_START = rf"(?:(?:{_BREAK})\.?|[^0-9A-Za-z.]|\D\.)"
"""The same, but not after a decimal point, or every long fraction would have to be looked at."""
SPACE = r"(?:[ \t]|\\+t)"
QUOTE = r"""(?:\\*["'`])"""
IS = rf"{QUOTE}?\]?{SPACE}*(?:[:=]|:=|=>|：){SPACE}*{QUOTE}?"
"""What stands between a name and its value."""


class Detector(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def pattern(self) -> bytes:
        """Matches every text in which `find` finds something, and the JSON encoding of that text."""

    def find(self, data: bytes) -> Iterable[Range]: ...


def options(pattern_bytes: int) -> Any:
    chosen = re2.Options()
    chosen.encoding = re2.Options.Encoding.LATIN1
    chosen.max_mem = (8 << 20) + 100 * pattern_bytes  # a ceiling on the automaton, which grows with what it reads
    chosen.log_errors = False  # an error would quote the pattern, which may hold a credential
    return chosen


@dataclass(frozen=True)
class Rule:
    """A pattern whose one group is the sensitive part, if `accepts` agrees."""

    kind: str
    source: str
    accepts: Callable[[bytes, int, int], bool] = lambda data, start, end: True

    @property
    def pattern(self) -> bytes:
        return self.source.encode()

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(self.pattern, options(len(self.pattern)))

    def find(self, data: bytes) -> Iterator[Range]:
        end = 0
        while match := self._compiled.search(data, end):
            start, end = match.span(1)  # what follows the group may be the next match's START
            if self.accepts(data, start, end):
                yield start, end
