"""What large work does to small calls beside it: python -m bench.stalls [WORDS OF A ROW ...]

A small proxied call is due every 5 ms, and its time counts from when it was due. The gateway, with all its threads
and its indexer, has one core. It is started anew for each row, so the first use of a resource counts too.
"""

import asyncio
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import msgspec
import uvloop

from bench.codemap import generate
from bench.load import MODERN, connect
from bench.servers import CACHE, ECHO, OTHER_CORE, TOOLS, Lab, Server

EVERY_SECONDS, LEAST_SECONDS = 0.005, 3
SLOW_SQL = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000000) select sum(i) from n"
_SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def lines(count: int) -> str:
    return "".join(
        f"2027-01-02T09:30:{n % 60:02}Z INFO order {n} of buyer{n}@example.com paid, {'ok' if n % 20 else _SECRET}\n"
        for n in range(count)
    )


def records(count: int) -> dict[str, Any]:
    return {"rows": [{"id": n, "buyer": f"buyer{n}@example.com", "tags": ["paid", "sent"]} for n in range(count)]}


def call(name: str, **arguments: Any) -> tuple[str, dict[str, Any]]:
    return "tools/call", {"name": name, "arguments": arguments}


LARGE_WORK: dict[str, Callable[[], tuple[str, dict[str, Any]]] | None] = {
    "Nothing": None,
    "3 MB of text is redacted": lambda: call("large_echo", text=lines(40_000)),
    "20,000 records are redacted": lambda: call("large_echo", text="", data=records(20_000)),
    "3,000 source files are indexed": lambda: call("link_trace_route", path="/thing7/edit"),
    "3,000 documents are indexed": lambda: call("docs_search", query="order 7"),
    "A slow query runs": lambda: call("db_query", sql=SLOW_SQL),
    "100,000 log entries are summarised": lambda: call("logs_summarize"),
    "1,000 tools are listed": lambda: ("tools/list", {}),
}


def make_resources(folder: Path) -> str:
    for name in ("repo", "docs", "logs"):
        (folder / name).mkdir()
    generate(folder / "repo", 3000)
    for number in range(3000):
        (folder / f"docs/{number}.md").write_text(f"# Order {number}\n\n{lines(15)}")
    (folder / "logs/app.log").write_text(lines(100_000))
    (folder / "empty.db").touch()
    upstream = json.dumps(["env", f"ECHO_TOOLS={TOOLS}", *ECHO])
    resources = {
        "large": f'kind = "mcp"\ncommand = {upstream}\ntools = {{ "*" = "R0" }}\npersonal_data = "mask"',
        "repo": f'kind = "git"\npath = "{folder}/repo"',
        "map": 'kind = "codemap"\nrepos = ["repo"]',
        "docs": f'kind = "folder"\npath = "{folder}/docs"',
        "db": f'kind = "sql"\nurl = "sqlite:///{folder}/empty.db"\ntables = ["*"]',
        "logs": f'kind = "logfiles"\npath = "{folder}/logs"',
    }
    return "".join(
        f'[resources.{name}]\naccess = "tool"\nallow = ["read"]\n{body}\n' for name, body in resources.items()
    )


def repeat_large(title: str, port: int, token: str | None) -> float:
    """In a process of its own, so that reading a large reply does not hold up the stopwatch. Gives the first's time."""

    async def repeat() -> float:
        connection, work, times = await connect(port, MODERN, token), LARGE_WORK[title], list[float]()
        request = work and work()
        while sum(times) < LEAST_SECONDS:
            started = time.perf_counter()
            if request:
                reply = msgspec.json.decode(await connection.send(request[0], dict(request[1]), 1))
                assert not reply["result"].get("isError"), reply
            await asyncio.sleep(0.05)
            times.append(time.perf_counter() - started)
        return times[0] - 0.05

    return uvloop.run(repeat())


async def small_calls(server: Server, title: str, pool: ProcessPoolExecutor) -> tuple[list[float], float]:
    idle, latencies = [await connect(server.port, MODERN, server.token) for _ in range(8)], list[float]()

    async def one(due: float) -> None:
        connection = idle.pop() if idle else await connect(server.port, MODERN, server.token)
        reply = await connection.send(*call(server.tool, text="a small call"), 1)
        assert b'"text":"a small call"' in reply, reply
        latencies.append(time.perf_counter() - due)
        idle.append(connection)

    await one(time.perf_counter())
    latencies.clear()
    large = asyncio.wrap_future(pool.submit(repeat_large, title, server.port, server.token))
    async with asyncio.TaskGroup() as group:
        while not large.done():
            group.create_task(one(time.perf_counter()))
            await asyncio.sleep(EVERY_SECONDS)
    return latencies, large.result()


def main() -> None:
    os.sched_setaffinity(0, {OTHER_CORE})
    CACHE.mkdir(parents=True, exist_ok=True)
    print("| While | Its first call, ms | Small calls | p50 ms | p99 ms | Slowest ms |\n|---|" + "--:|" * 5)
    with TemporaryDirectory(dir=CACHE) as folder, ProcessPoolExecutor(1, get_context("fork"), os.nice, (10,)) as pool:
        resources = make_resources(Path(folder))
        pool.submit(lines, 0).result()  # it forks now, before there is a loop
        for title in (each for each in LARGE_WORK if not sys.argv[1:] or any(word in each for word in sys.argv[1:])):
            with ExitStack() as stack:
                server = Lab(Path(mkdtemp(dir=folder)), stack).grantline_on_http(resources)
                latencies, first = uvloop.run(small_calls(server, title, pool))
            figures = statistics.median(latencies), statistics.quantiles(latencies, n=100)[98], max(latencies)
            cells = " | ".join(f"{each * 1e3:.1f}" for each in figures)
            print(f"| {title} | {first * 1e3:,.0f} | {len(latencies):,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
