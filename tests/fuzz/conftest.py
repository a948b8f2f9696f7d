import asyncio
import threading
from contextlib import AsyncExitStack

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal

from tests.support.inside import inside


class Running:
    """A gateway on a thread of its own, so that a property's many examples can share it."""

    def __init__(self, loop):
        self._loop, self._stop = loop, asyncio.Event()

    def wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    async def serve(self, project, toml, ready):
        async with AsyncExitStack() as stack:
            self.gateway = await stack.enter_async_context(inside(project, toml))
            self.url = await stack.enter_async_context(self.gateway.http())
            self.sdk_url = await stack.enter_async_context(self.gateway.http(short_path=False))
            self.agent = await self.gateway.agent()
            self.headers = {"authorization": f"Bearer {self.agent.token}"}
            self.web = stack.enter_context(httpx2.Client(base_url=self.url, headers=self.headers, timeout=60))
            ready.set()
            await self._stop.wait()

    def call(self, name, arguments):
        return self.wait(self.agent.call(name, arguments))


@pytest.fixture
def start(project):
    ready, serving = threading.Event(), []

    def start(toml):
        serving.append(portal.start_task_soon(running.serve, project, toml, ready))
        while not ready.wait(0.05):
            assert not serving[0].done(), serving[0].result()
        return running

    # The portal, unlike a bare loop, ends the tasks that libraries leave behind.
    with start_blocking_portal() as portal:
        running = Running(portal.call(asyncio.get_running_loop))
        yield start
        portal.call(running._stop.set)
        for each in serving:
            each.result(60)
