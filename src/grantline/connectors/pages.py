"""Fills one page with items, cutting a long text where the next page can take it up."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.json import encode

from grantline.connectors.api import Call, Found
from grantline.contract.errors import CallError
from grantline.contract.result import Item, Redaction
from grantline.contract.times import timestamp
from grantline.guards.paths import shown
from grantline.guards.redaction import MASK, MASK_PREFIX


def when(epoch: float | None) -> str | None:
    return timestamp(epoch) if epoch is not None and 0 <= epoch < 1 << 37 else None  # a commit can claim any time


def lines_of(path: str, first: int, last: int) -> str:
    return f"{shown(path)}#L{first}-L{last}"


def changed(path: str) -> CallError:
    return CallError("conflict", f"`{shown(path)}` has changed since the last page. Call again without `cursor`.")


def masks_in(items: Sequence[Item], field: str | None = None) -> list[Redaction]:
    """What was masked before the road saw it, in one field or in all."""
    return [
        redaction
        for at, item in enumerate(items)
        for name, value in item.fields.items()
        if field in (None, name) and MASK_PREFIX in (text := str(value))
        for redaction in _masks(at, name, text)
    ]


def _masks(at: int, field: str, text: str) -> list[Redaction]:
    counts = Counter(MASK.findall(text))
    return [Redaction(f"items.{at}.fields.{field}", kind, count) for kind, count in counts.items()]


def _before_cut_mask(text: str, piece: str) -> str:
    """The piece, less a mask that its end cuts in two, unless that would leave nothing."""
    mask = MASK.match(text, piece.rfind("["))
    return piece[: mask.start()] if mask and mask.start() and mask.end() > len(piece) else piece


class Page:
    def __init__(self, call: Call) -> None:
        self.items: list[Item] = []
        self._redactions: list[Redaction] = []
        self._limit = call.limit
        self._room = call.max_bytes - len("[]")

    @property
    def full(self) -> bool:
        return len(self.items) >= self._limit

    def add(self, item: Item) -> bool:
        """False if it must wait for the next page. The first item never waits."""
        size = len(encode(item)) + len(",")
        if self.items and (self.full or size > self._room):
            return False
        self.items.append(item)
        self._room -= size
        return True

    def add_text(self, text: str, make: Callable[[str], Item]) -> str | None:
        """Adds the item that `make` builds of a text, and returns the part taken; None if it must wait.

        Only a text too long for a page of its own is cut: after a line, unless one line is itself too long.
        """
        if len(text) <= self._room and len(encode(item := make(text))) < self._room:
            return text if self.add(item) else None
        if self.items:
            return None
        piece = text[: self._room]
        while (excess := len(encode(make(piece))) + 1 - self._room) > 0 and len(piece) > 1:
            size = len(encode(piece))
            piece = piece[: max(1, len(piece) * (size - excess) // size)]
        if len(piece) < len(text):
            piece = piece[: piece.rfind("\n") + 1] or _before_cut_mask(text, piece)
        self.add(make(piece))
        return piece

    def report_masks(self, field: str) -> None:
        """Says what is masked in a field of the item just added, whose text was redacted before it was cut."""
        for redaction in _masks(len(self.items) - 1, field, self.items[-1].fields[field]):
            self._redactions.append(redaction)
            self._room -= len(encode(redaction)) + len(",")

    def found(self, next: Any, version: str | None, *notes: str) -> Found:
        if version and version.endswith("-dirty"):
            notes = ("This includes work-tree changes that are not committed.", *notes)
        return Found(self.items, next, version, self._redactions, notes)
