import asyncio
import time
from types import SimpleNamespace

import pytest

from grantline.connectors.api import Call
from grantline.gateway.deadlines import Deadline, Deadlines


def call_of(seconds):
    return SimpleNamespace(deadline=time.monotonic() + seconds, pauses=0)


async def work(among, call, seconds):
    with Deadline(call, among):
        await asyncio.sleep(seconds)
    return "done"


async def test_each_call_ends_at_its_own_deadline_whatever_the_order_of_their_starts():
    among, ended = Deadlines(), []

    async def overrun(seconds):
        with pytest.raises(TimeoutError):
            await work(among, call := call_of(seconds), 60)
        assert time.monotonic() >= call.deadline and not asyncio.current_task().cancelling()
        ended.append(seconds)

    results = await asyncio.gather(work(among, call_of(30), 0.4), *map(overrun, (0.3, -1, 0.1)))
    assert results[0] == "done" and ended == [-1, 0.1, 0.3] and not among.running


async def test_a_deadline_does_not_reach_what_its_task_does_afterwards():
    assert await work(Deadlines(), call_of(0.05), 0) == "done"
    await asyncio.sleep(0.1)
    assert not asyncio.current_task().cancelling()


async def test_a_caller_who_leaves_at_the_deadline_is_not_taken_for_a_time_out():
    async def slow_to_stop():
        with Deadline(call_of(0), Deadlines()):
            try:
                await asyncio.sleep(60)
            finally:
                asyncio.current_task().cancel()
                await asyncio.sleep(60)

    await asyncio.wait([task := asyncio.create_task(slow_to_stop())])
    assert task.cancelled()


async def test_a_stopped_clock_goes_on_with_the_time_that_was_left():
    unused = dict.fromkeys(("principal", "lease_id", "limit", "position", "max_bytes", "redactor", "credentials"))
    call, answered = Call(deadline=time.monotonic() + 0.2, **unused), False
    with pytest.raises(TimeoutError), Deadline(call, Deadlines()):
        with call.paused():
            await asyncio.sleep(0.4)
        answered = True
        await asyncio.sleep(60)
    assert answered
