"""Exports the ledger from where the last export stopped."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import msgspec

from grantline.config.saving import replace_file
from grantline.contract.errors import CallError, ConfigError
from grantline.contract.record import Search
from grantline.store.ledger import Ledger

Send = Callable[[list[dict[str, Any]]], Awaitable[None]]

_BATCH = 500
_POLL_SECONDS = 0.5
_MAX_PAUSE_SECONDS = 30

log = logging.getLogger(__name__)


async def export(ledger: Ledger, search: Search, send: Send, bookmark: Path | None, *, follow: bool) -> None:
    """The bookmark moves only after `send` has returned, so nothing is lost and at most one batch is repeated."""
    if bookmark:
        search.after = await _read_bookmark(ledger, bookmark)
    pause = _POLL_SECONDS
    while True:
        try:
            await _catch_up(ledger, search, send, bookmark)
            pause = _POLL_SECONDS
        except CallError as error:
            if not follow:
                raise
            pause = min(pause * 2, _MAX_PAUSE_SECONDS)
            log.warning("%s Trying again in %g s.", error.message, pause)
        if not follow:
            return
        await asyncio.sleep(pause)


async def _catch_up(ledger: Ledger, search: Search, send: Send, bookmark: Path | None) -> None:
    newest = await ledger.search(Search(), 1)
    head = newest[0]["seq"] if newest else 0
    async for records in ledger.export(msgspec.structs.replace(search, before=head + 1)):
        for start in range(0, len(records), _BATCH):
            await send(batch := records[start : start + _BATCH])
            search.after = batch[-1]["seq"]
            if bookmark:
                _write_bookmark(bookmark, batch[-1]["audit_ref"])
    search.after = max(head, search.after or 0)  # what did not match need not be read again


async def _read_bookmark(ledger: Ledger, bookmark: Path) -> int:
    """The number of the last record sent."""
    try:
        ref = bookmark.read_text("utf-8-sig", "replace").strip() if bookmark.exists() else ""
    except OSError as error:
        raise ConfigError(f"Cannot read {bookmark}: {error.strerror}.") from None
    if not ref:
        _write_bookmark(bookmark, "")  # fails before anything is sent
        return 0
    if found := await ledger.search(Search(audit_ref=ref), 1):
        return int(found[0]["seq"])
    oldest = await ledger.search(Search(), 1, oldest_first=True)
    if oldest and ref.startswith(f"{oldest[0]['seq'] - 1}-"):  # it was the last to be archived
        return int(oldest[0]["seq"]) - 1
    raise ConfigError(
        f"{bookmark} names no record of this ledger: it is another project's, or the ledger was restored, cut or "
        "archived past it. Run `grantline audit verify`; delete the file to send everything again."
    )


def _write_bookmark(bookmark: Path, ref: str) -> None:
    try:
        replace_file(bookmark, f"{ref}\n")
    except OSError as error:
        raise ConfigError(f"Cannot write {bookmark}: {error.strerror}.") from None
