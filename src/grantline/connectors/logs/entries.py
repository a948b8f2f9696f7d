"""An entry, what a caller wants of one, and what a source of them must do."""

import re
from collections.abc import Callable, Sequence
from datetime import tzinfo
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from grantline.connectors.api import Call
from grantline.connectors.logs import levels, stamps
from grantline.connectors.logs.capabilities import Search
from grantline.contract.errors import CallError
from grantline.guards.redaction import KINDS, MASK_PREFIX, mask

MASKS = re.compile("|".join(re.escape(mask(kind)) for kind in KINDS))


class Entry(Struct, kw_only=True):
    """Its texts are already redacted."""

    id: str
    time: int | None
    level: str | None
    text: str
    message: str
    """What is grouped in a summary."""
    origin: str
    evidence: str
    trace_id: str | None = None
    """If the source keeps it apart from the text."""


class Wanted:
    """The filter of one search. `since` is included and `until` is not."""

    def __init__(self, arguments: Search, now: int, zone: tzinfo | None) -> None:
        self.now = now
        self.query, self.trace_id = arguments.query.strip(), arguments.trace_id.strip()
        self.origin = arguments.origin.strip()
        self.since = stamps.asked("since", arguments.since, now, zone)
        self.until = stamps.asked("until", arguments.until, now, zone)
        self.level = levels.named(arguments.level)
        if arguments.level and not self.level:
            raise CallError("invalid_arguments", f"`level` must be one of {', '.join(levels.LEVELS)}.")
        if self.since is not None and self.until is not None and self.since >= self.until:
            span = f"{stamps.iso(self.since)} is not before {stamps.iso(self.until)}"
            raise CallError("invalid_arguments", f"`since` must be the earlier time, but {span}.")
        if re.search("[\0\r\n]", self.query + self.trace_id):
            raise CallError("invalid_arguments", "A search matches within one line. Leave out the line break.")
        self._phrases = {_comparable(spelling) for spelling in (self.query, in_json(self.query))}
        self._trace = re.compile(rf"(?<![0-9a-z]){re.escape(_comparable(self.trace_id))}(?![0-9a-z])")

    @property
    def timed(self) -> bool:
        return self.since is not None or self.until is not None

    def admits(self, time: int | None, level: str | None) -> bool:
        if self.level and levels.RANK.get(level or "", -1) < levels.RANK[self.level]:
            return False
        if time is None:
            return not self.timed
        return time >= (self.since or 0) and (self.until is None or time < self.until)

    def is_in(self, redacted: str, trace_id: str | None = None) -> bool:
        """Only what a caller may see is compared, so no search can tell what a mask hides."""
        if not (self.query or self.trace_id):
            return True
        text = _comparable(redacted)
        traced = not self.trace_id or self.trace_id.lower() == (trace_id or "").lower() or self._trace.search(text)
        return bool(traced) and any(phrase in text for phrase in self._phrases)


def _comparable(text: str) -> str:
    """A mask equals only a mask. Were its letters to match, they would tell if the hidden text has them too."""
    return (MASKS.sub("\0", text) if MASK_PREFIX in text else text).lower()


def in_json(text: str) -> str:
    return msgspec.json.encode(text).decode()[1:-1]


def longest_unmasked(text: str) -> str:
    """All of a caller's text that a source can be asked for, since no log holds our masks."""
    return max(MASKS.split(text), key=len)


def spellings(text: str) -> set[str]:
    """How a caller's text may stand in a log, plain or JSON."""
    text = longest_unmasked(text)
    found = {text, in_json(text)}
    for escaped in ("[<>&]", "[<>&=']", "[^\0-\x7f]"):  # Go; Gson; Python and PHP
        found |= {re.sub(escaped, _as_escape, spelling) for spelling in found}
    return found | {spelling.replace("/", r"\/") for spelling in found}


def _as_escape(character: re.Match[str]) -> str:
    return "\\u" + character[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")


Take = Callable[[Entry], bool]
"""Is offered each entry in turn. False leaves that one for the next page."""


class Remainder(NamedTuple):
    position: Any = None
    """Of the entry that was left, if one was."""
    notes: Sequence[str] = ()


class Source(Protocol):
    @property
    def zone(self) -> tzinfo | None:
        """Of the times that name none."""

    async def scan(self, wanted: Wanted, take: Take, position: Any, call: Call) -> Remainder:
        """Offers the wanted entries, newest first. About `call.limit` will be taken."""

    async def around(self, id: str, before: int, after: int, call: Call) -> tuple[list[Entry], int]:
        """Neighbours in the order of writing, and the index among them of the entry itself."""


def no_entry() -> CallError:
    return CallError("not_found", "No entry has this `id`; it may have expired. Take an object_id from logs.search.")
