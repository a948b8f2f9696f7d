"""Cancels calls at their deadlines. Nearly all end long before, so one timer serves them all."""

import asyncio
import math
import time
from typing import Any

from grantline.connectors.api import Call

_PAUSED_SECONDS = 0.1  # between looks at a call whose clock is stopped


class Deadlines:
    def __init__(self) -> None:
        self.running: set[Deadline] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._looks_at = math.inf

    def look_by(self, moment: float) -> None:
        if moment < self._looks_at:
            if self._timer:
                self._timer.cancel()
            self._looks_at = moment
            self._timer = asyncio.get_running_loop().call_later(moment - time.monotonic(), self._look)

    def _look(self) -> None:
        self._looks_at, now = math.inf, time.monotonic()
        for each in list(self.running):
            if each.call.pauses:
                self.look_by(max(each.call.deadline, now + _PAUSED_SECONDS))
            elif each.call.deadline > now:
                self.look_by(each.call.deadline)
            else:
                self.running.remove(each)
                each.task.cancel()


class Deadline:
    """Like `asyncio.timeout`, its block ends in `TimeoutError`, unless the caller has left as well."""

    __slots__ = ("_all", "_cancelling", "call", "task")
    task: "asyncio.Task[Any]"

    def __init__(self, call: Call, among: Deadlines) -> None:
        self.call, self._all = call, among

    def __enter__(self) -> None:
        task = asyncio.current_task()
        assert task
        self.task, self._cancelling = task, task.cancelling()
        self._all.running.add(self)
        self._all.look_by(self.call.deadline)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self in self._all.running:
            self._all.running.remove(self)
        elif self.task.uncancel() <= self._cancelling and kind is asyncio.CancelledError:
            raise TimeoutError
