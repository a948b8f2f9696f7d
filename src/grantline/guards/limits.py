"""Bounds on what one request may hold, and on how many run at once."""

import asyncio
from collections import deque
from collections.abc import Awaitable
from typing import Any

from msgspec import Struct

from grantline.contract.errors import CallError

MAX_ARGUMENT_BYTES = 4 << 20
MAX_REQUEST_BYTES = MAX_ARGUMENT_BYTES + (64 << 10)
MAX_RELAYED_BYTES = 8 << 20
MAX_DEPTH = 64
THREAD_BYTES = 128 << 10  # above this, going through a value on the event loop would hold up other calls
_NESTING = (dict, list)  # `dict | list` would be built anew for each of a million values


def too_large() -> CallError:
    return CallError("too_large", f"The arguments are over {MAX_ARGUMENT_BYTES >> 20} MiB. Send less at a time.")


def too_deep() -> CallError:
    return CallError("too_large", f"The arguments nest more than {MAX_DEPTH} levels deep. Flatten them.")


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, _NESTING)
        ]
        if not level:
            return
    raise too_deep()


class Gate:
    """Lets so many in at once. A few more wait briefly, taking turns by caller; the rest are `busy`."""

    def __init__(self, name: str, capacity: int, max_waiting: int, max_wait: float) -> None:
        self._name, self._max_waiting, self._max_wait = name, max_waiting, max_wait
        self._capacity = self._free = capacity
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @property
    def is_empty(self) -> bool:
        return self._free == self._capacity

    def turn(self, caller: str = "") -> "Turn":
        return Turn(self, caller)

    async def enter(self, caller: str) -> None:
        if self._free:
            self._free -= 1
            return
        if sum(map(len, self._waiting.values())) >= self._max_waiting:
            self._make_room_for(caller)
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(caller, deque()).append(turn)
        try:
            async with asyncio.timeout(self._max_wait):
                await turn
        except BaseException as error:
            if turn.cancelled():
                self._forget(caller, turn)
            elif not turn.exception():
                self.leave()  # the turn came just as the wait ended
            if isinstance(error, TimeoutError):
                raise self._busy() from None
            raise

    def leave(self) -> None:
        while self._waiting:
            queue = self._waiting.pop(caller := next(iter(self._waiting)))
            turn = queue.popleft()
            if queue:
                self._waiting[caller] = queue  # to the back
            if not turn.done():
                turn.set_result(None)
                return
        self._free += 1

    def _make_room_for(self, caller: str) -> None:
        """At the cost of whoever has the most waiting, so that a greedy caller starves no other."""
        longest = max(self._waiting.values(), key=len, default=deque())
        if len(longest) <= len(self._waiting.get(caller, ())) + 1:
            raise self._busy()
        if not (evicted := longest.pop()).done():
            evicted.set_exception(self._busy())

    def _forget(self, caller: str, turn: "asyncio.Future[None]") -> None:
        if turn in (queue := self._waiting.get(caller, deque())):
            queue.remove(turn)
            if not queue:
                del self._waiting[caller]

    def _busy(self) -> CallError:
        return CallError("busy", f"{self._name} is at its limit of concurrent calls. Nothing was done; try again soon.")


class Turn(Struct):
    gate: Gate
    caller: str

    def __aenter__(self) -> Awaitable[None]:
        return self.gate.enter(self.caller)

    async def __aexit__(self, *_: object) -> None:
        self.gate.leave()
