"""Brings a client's answer to the call that waits for it. The two may have come to different workers."""

import asyncio
from typing import Any

from grantline.store.tickets import Tickets

_POLL_SECONDS = 0.1
_KEEP_SECONDS = 60
_EXPECTED, _LETTER = "mcp-expected", "mcp-letter"


class Mailbox:
    def __init__(self, tickets: Tickets) -> None:
        self._tickets = tickets
        self._waiting: dict[str, asyncio.Future[dict[str, Any]]] = {}

    async def expect(self, address: str, seconds: float) -> None:
        await self._tickets.put(_EXPECTED, address, True, seconds)

    async def claim(self, address: str) -> bool:
        """Whether an answer is expected there. Only the first who asks is told yes."""
        return bool(await self._tickets.take(_EXPECTED, address, bool))

    async def send(self, address: str, letter: dict[str, Any]) -> None:
        if (here := self._waiting.get(address)) and not here.done():
            here.set_result(letter)
        else:
            await self._tickets.put(_LETTER, address, letter, _KEEP_SECONDS)

    async def receive(self, address: str) -> dict[str, Any]:
        here: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()
        self._waiting[address] = here
        try:
            while not (await asyncio.wait([here], timeout=_POLL_SECONDS))[0]:
                if (letter := await self._tickets.take(_LETTER, address, dict[str, Any])) is not None:
                    return letter
            return here.result()
        finally:
            del self._waiting[address]
