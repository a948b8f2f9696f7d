"""The store at work: one writer thread that commits together whatever is waiting.

Store logic is plain functions of a `Transaction`. A commit that fails, or whose outcome is unknown, refuses all its
jobs and is never tried again: their callers then neither dispatch nor release anything.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from grantline.contract.errors import CallError
from grantline.store.engine import Engine, StoreError, unavailable
from grantline.store.engine import Row as Row
from grantline.store.engine import Transaction as Transaction

T = TypeVar("T")

STALL_SECONDS = 10
_READING_THREADS = 4
_IDLE_TURN_SECONDS = 30e-6  # a turn of the loop that is shorter found nothing to do
_GATHER_SECONDS = 0.002

log = logging.getLogger(__name__)

Job = Callable[[Transaction], Any]
"""It may refuse with `CallError`, but only before it has written: the jobs beside it still commit."""
_Batch = list[tuple[Job, "asyncio.Future[Any]"]]


class Database:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.row, self.recent_row, self.forget_recent_rows = engine.row, engine.recent_row, engine.forget_recent_rows
        self._loop = asyncio.get_running_loop()
        self._reading = ThreadPoolExecutor(_READING_THREADS, "grantline-read")
        self._waiting: _Batch = []
        self._waiting_since = 0.0
        self._committing: _Batch | None = None
        self._stalled = False
        self._batches: SimpleQueue[_Batch | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="grantline-store", daemon=True)
        self._thread.start()
        self._watchdog = self._loop.call_later(STALL_SECONDS / 2, self._watch, None)
        self.failing = False
        """Whether the last commit failed."""

    def write(self, job: Callable[[Transaction], T]) -> "asyncio.Future[T]":
        """Resolves once durable. The job runs even if nobody waits for it."""
        future: asyncio.Future[T] = self._loop.create_future()
        if self._stalled:
            future.set_exception(unavailable())
            return future
        if not self._waiting:
            self._waiting_since = time.monotonic()
            if self._committing is None:
                self._loop.call_soon(self._gather, self._waiting_since)
        self._waiting.append((job, future))
        return future

    async def read(self, job: Callable[[Transaction], T]) -> T:
        """A read of any length, on one snapshot."""

        def run() -> T:
            try:
                with self._engine.reading() as transaction:
                    return job(transaction)
            except StoreError as error:
                log.error("The store cannot be read: %s", error)
                raise CallError("audit_unavailable", "The store cannot be read. Try again later.") from None

        return await self._loop.run_in_executor(self._reading, run)

    async def close(self) -> None:
        if self._waiting or self._committing:
            with suppress(CallError):
                await self.write(lambda _: None)
        self._watchdog.cancel()
        self._reading.shutdown(wait=False, cancel_futures=True)
        self._batches.put(None)
        if not self._stalled:
            self._thread.join()

    def _gather(self, last_turn: float) -> None:
        """While the loop is busy, more calls are about to end, and a commit costs the same for them all."""
        now = time.monotonic()
        if now - last_turn > _IDLE_TURN_SECONDS and now - self._waiting_since < _GATHER_SECONDS:
            self._loop.call_soon(self._gather, now)
        else:
            self._hand_over()

    def _hand_over(self) -> None:
        if self._waiting and self._committing is None:
            self._committing, self._waiting = self._waiting, []
            self._batches.put(self._committing)

    def _work(self) -> None:
        while (batch := self._batches.get()) is not None:
            try:
                outcomes, after_commit = self._commit(batch)
            except Exception as error:
                log.error("The store cannot be written: %s", error)
                outcomes, after_commit = None, []
            self._loop.call_soon_threadsafe(self._settle, batch, outcomes, after_commit)
        self._engine.close()

    def _commit(self, batch: _Batch) -> tuple[list[Any] | None, list[Callable[[], None]]]:
        outcomes = []
        with self._engine.writing() as transaction:
            for job, _ in batch:
                try:
                    outcomes.append(job(transaction))
                except CallError as refusal:
                    outcomes.append(refusal)
        return outcomes, transaction.after_commit

    def _settle(self, batch: _Batch, outcomes: list[Any] | None, after_commit: list[Callable[[], None]]) -> None:
        self._committing, self._stalled, self.failing = None, False, outcomes is None
        if outcomes is None:
            _refuse(batch)
        else:
            for (_, future), outcome in zip(batch, outcomes, strict=True):
                if not future.done():
                    (future.set_exception if isinstance(outcome, CallError) else future.set_result)(outcome)
            for callback in after_commit:
                callback()
        if self._waiting:
            self._gather(self._waiting_since)

    def _watch(self, seen: _Batch | None) -> None:
        """A disk that hangs must not hang the callers."""
        if seen is not None and seen is self._committing:
            self._stalled = self.failing = True
            _refuse(seen + self._waiting)
            self._waiting = []
        self._watchdog = self._loop.call_later(STALL_SECONDS / 2 + 1, self._watch, self._committing)


def _refuse(batch: _Batch) -> None:
    for _, future in batch:
        if not future.done():
            future.set_exception(unavailable())
