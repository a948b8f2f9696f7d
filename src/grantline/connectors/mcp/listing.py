"""What one of a server's lists holds now, as far as a session knows."""

import asyncio
import time
from typing import Any

from grantline.connectors.mcp.channel import METHOD_NOT_FOUND, Channel
from grantline.connectors.mcp.pins import ListType, Pinned
from grantline.connectors.mcp.wire import RpcError, encode
from grantline.contract.schemas import digest

MAX_PAGES = 1000
MAX_ENTRIES = 10_000
MAX_LISTING_BYTES = 32 << 20


class Listing:
    def __init__(self, list_type: ListType, channel: Channel, params: dict[str, Any]) -> None:
        self._list_type, self._channel, self._params = list_type, channel, params
        self._hashes: dict[str, str] = {}
        self._listed_at = float("-inf")
        self._listing: asyncio.Event | None = None

    async def fetch(self) -> dict[str, dict[str, Any]]:
        """Every page, or an error."""
        list_type, params, error = self._list_type, self._params, self._channel.error
        entries: dict[str, dict[str, Any]] = {}
        cursors: set[str] = set()
        size = 0
        while True:
            try:
                page = await self._channel.request(list_type.method, params)
            except RpcError as refusal:
                if refusal.code == METHOD_NOT_FOUND and not cursors:
                    return entries
                raise self._channel.rejection(refusal, f"refused to list its {list_type.noun}s") from None
            listed, cursor = page.get(list_type.field), page.get("nextCursor")
            if not isinstance(listed, list) or not isinstance(cursor, str | None):
                raise error("source_unavailable", f"sent a list of {list_type.noun}s that is not valid MCP.")
            entries |= list_type.entries(listed)
            size += len(encode(page)) if cursor or cursors else 0
            if len(entries) > MAX_ENTRIES or len(cursors) >= MAX_PAGES or size > MAX_LISTING_BYTES:
                limits = f"{MAX_ENTRIES} {list_type.noun}s, {MAX_PAGES} pages or {MAX_LISTING_BYTES >> 20} MiB"
                raise error("too_large", f"lists over {limits}.")
            if not cursor:
                return entries
            if cursor in cursors:
                raise error("source_unavailable", f"repeats a page of its {list_type.noun}s without end.")
            cursors.add(cursor)
            params = params | {"cursor": cursor}

    def is_since(self, moment: float) -> bool:
        return self._listed_at > moment and self._listed_at > self._channel.changed_at and not self._channel.lost

    async def refresh(self, moment: float) -> None:
        """Has it listed after `moment`. Callers that wait together share one listing."""
        for _ in range(3):  # it may change while it is listed, but we do not chase it for ever
            # Not a lock, which would wake one waiter in each turn of a busy loop.
            while self._listing and not self.is_since(moment):
                await self._listing.wait()
            if self.is_since(moment):
                return
            started, self._listing = time.monotonic(), (listed := asyncio.Event())
            try:
                self._hashes = {name: digest(definition) for name, definition in (await self.fetch()).items()}
                self._listed_at = started
            finally:
                self._listing = None
                listed.set()

    def require(self, pinned: Pinned) -> None:
        if (found := self._hashes.get(self._list_type.mark + pinned.name)) != pinned.hash:
            what = f"{'has changed' if found else 'no longer offers'} the {self._list_type.noun} `{pinned.name}`"
            problem = f"{what}, so it was not called. Review it with `grantline pin`."
            raise self._channel.error("definition_changed", problem)
