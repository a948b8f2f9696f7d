"""Pages through a server's entries by their sort keys alone, so that no cursor expires and ties are not lost."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from grantline.connectors.logs.entries import Entry, Remainder, Take, Wanted
from grantline.connectors.logs.key_lines import without_key_lines
from grantline.connectors.logs.stamps import iso
from grantline.contract.errors import CallError
from grantline.guards.redaction import Redactor

MAX_BATCH = 5000
"""Loki's default limit, and half of OpenSearch's."""
_USUAL_BATCH = 1000

Key = tuple[int, ...]
"""A time, then whatever else the server sorts by."""


class Row(NamedTuple):
    key: Key
    tie: str
    """Tells apart the rows of one key."""
    entry: Callable[[], Entry]


class Batch(NamedTuple):
    rows: list[Row]
    edge: Key | None
    """If the server may have more: the key at which it stopped, whose rows may not all be here."""


Fetch = Callable[[Key | None, int], Awaitable[Batch]]
"""Gets so many rows, from a key downwards and with that key's own."""


async def scan(fetch: Fetch, wanted: Wanted, take: Take, position: Any, limit: int) -> Remainder:
    """The server's filter may let through too much. What decides is the redacted text."""
    resume = (tuple(position[0]), position[1]) if position else None
    key = resume[0] if resume else None
    size, most = min(limit + 10, _USUAL_BATCH), MAX_BATCH
    notes: list[str] = []

    def offer(rows: list[Row]) -> Row | None:
        for row in sorted(rows, key=lambda row: row[:2], reverse=True):
            if resume is None or row[:2] <= resume:
                entry = row.entry()
                fits = wanted.admits(entry.time, entry.level) and wanted.is_in(entry.text, entry.trace_id)
                if fits and not take(entry):
                    return row
        return None

    while True:
        try:
            rows, edge = await fetch(key, size)
        except CallError as error:
            if error.code != "too_large" or size < 4:
                raise
            size = most = size // 4
            continue
        if edge is not None and key is not None and edge >= key:  # one key fills the batch
            if size < most:
                size = min(most, size * 8)
                continue
            notes.append(f"Over {size:,} entries share the time {iso(key[0])}. Some are missing; narrow the search.")
            edge = (*key[:-1], key[-1] - 1)
        rows = [row for row in rows if (edge is None or row.key > edge) and (key is None or row.key <= key)]
        if left := await asyncio.to_thread(offer, rows):
            return Remainder(left[:2], notes)
        if edge is None:
            return Remainder(None, notes)
        key, size = edge, min(most, max(size, min(size * 4, _USUAL_BATCH)))


def redacted(text: str, redactor: Redactor) -> str:
    return without_key_lines(redactor.text(text.rstrip("\r\n")))
