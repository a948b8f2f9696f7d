"""Whether a gateway stays flat over very many calls, and answers everyone at 1,000 connections.

usage: python -m bench.endurance [CALLS]    (a million if left out; exits 1 if either claim fails)
"""

import asyncio
import json
import os
import resource
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import msgspec
import psutil
import uvloop

from bench.load import LEGACY, MODERN, Connection, connect
from bench.servers import ECHO, free_port, is_open

ROUNDS, CONNECTIONS, CALLS_PER_CONNECTION = 10, 32, 250
CROWD, CROWD_SECONDS = 1000, 10
MAX_GROWTH_MB = 8
SPARE_DESCRIPTORS = 16  # pools open connections as chance needs them, up to their limits
QUICK_SECONDS = 5  # each of two queues may take 2 s


class Sample(NamedTuple):
    calls: int
    megabytes: float
    descriptors: int
    children: int
    threads: int


def call_number(number: int) -> tuple[str, dict[str, Any], str]:
    """A tool, arguments that no other call has, and what the reply must hold."""
    text = f"n{number}n"
    if number % 200 == 0:
        return "code_search", {"query": f"needle{number % 7}"}, f"needle{number % 7}"
    if number % 200 == 1:
        return "audit_write_event", {"type": "note", "data": {"text": text}}, "succeeded"
    if number % 20 == 2:
        return text, {}, "unknown_capability"
    if number % 20 == 3:
        return "far_echo", {text: 1}, "invalid_arguments"
    if number % 20 == 4:
        return "db_query", {"sql": f"select '{text}' as {text}"}, text
    if number % 20 < 9:
        return "db_query", {"sql": "select ? from orders limit 1", "params": [text]}, text
    return "far_echo" if number % 2 else "near_echo", {"text": text}, text


async def make_call(connection: Connection, number: int) -> str:
    name, arguments, expected = call_number(number)
    body = await connection.send("tools/call", {"name": name, "arguments": arguments}, number)
    if msgspec.json.decode(body).get("id") == number:
        if expected.encode() in body:
            return "answered"
        if b'\\"busy\\"' in body:
            return "busy"
    raise AssertionError(f"wrong reply to call {number}: {body[:600]!r}")


async def one_round(port: int, token: str, numbers: Iterator[int]) -> None:
    """Clients of both eras come and go, and a stranger knocks between them."""

    async def client(era: str) -> None:
        while some := [number for _, number in zip(range(CALLS_PER_CONNECTION), numbers, strict=False)]:
            connection, stranger = await connect(port, era, token), await connect(port, MODERN, f"glt_{some[0]}")
            assert b"unauthenticated" in await stranger.send("tools/list", {}, 1)
            for number in some:
                await make_call(connection, number)
            connection.transport.close()
            stranger.transport.abort()

    await asyncio.gather(*(client((LEGACY, MODERN)[each % 2]) for each in range(CONNECTIONS)))


async def endure(gateway: psutil.Process, port: int, token: str, calls: int) -> bool:
    print("| Calls | Memory, MB | Descriptors | Children | Threads | Calls/s |\n|---|---|---|---|---|---|")
    samples, step = [], calls // ROUNDS
    for start in range(0, step * ROUNDS, step):
        began = time.perf_counter()
        await one_round(port, token, iter(range(start, start + step)))
        rate = step / (time.perf_counter() - began)
        await asyncio.sleep(0.5)
        memory, children = gateway.memory_info().rss / 1e6, len(gateway.children(recursive=True))
        samples.append(last := Sample(start + step, memory, gateway.num_fds(), children, gateway.num_threads()))
        print(f"| {last.calls:,} | {memory:.1f} | {last.descriptors} | {children} | {last.threads} | {rate:,.0f} |")
    early, late = samples[: ROUNDS // 2], samples[ROUNDS // 2 :]  # pools and bounded caches fill in the first half
    allowed = {"megabytes": MAX_GROWTH_MB, "descriptors": SPARE_DESCRIPTORS, "children": 0}
    grown = [
        name
        for name, spare in allowed.items()
        if min(getattr(each, name) for each in late[-2:]) > max(getattr(each, name) for each in early) + spare
    ]
    print(f"\nGrew in the second half: {', '.join(grown) or 'nothing'}.\n")
    return not grown


async def crowd(port: int, token: str, numbers: Iterator[int]) -> bool:
    waits: dict[str, list[float]] = {"answered": [], "busy": []}

    async def repeat(connection: Connection) -> None:
        while (sent := time.perf_counter()) < until:
            waits[await make_call(connection, next(numbers))].append(time.perf_counter() - sent)
        connection.transport.close()

    async with asyncio.timeout(CROWD_SECONDS + 60):
        connections = await asyncio.gather(*(connect(port, MODERN, token) for _ in range(CROWD)))
        until = time.perf_counter() + CROWD_SECONDS
        await asyncio.gather(*map(repeat, connections))
    print(f"| At {CROWD:,} connections | Calls | Median, ms | Slowest, ms |\n|---|---|---|---|")
    for outcome, seconds in waits.items():
        ordered = sorted(seconds) or [0]
        print(f"| {outcome} | {len(seconds):,} | {ordered[len(ordered) // 2] * 1e3:.0f} | {ordered[-1] * 1e3:.0f} |")
    return max(waits["answered"] + waits["busy"]) < QUICK_SECONDS


@contextmanager
def running(command: list[str], port: int) -> Iterator[psutil.Process]:
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None and not is_open(port):
                time.sleep(0.05)
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def make_project(folder: Path, echo_port: int) -> Path:
    with closing(sqlite3.connect(folder / "orders.db")) as database:
        database.executescript("create table orders (id integer primary key); insert into orders values (1);")
    (folder / "repo").mkdir()
    (folder / "repo" / "notes.txt").write_text("".join(f"needle{number}\n" for number in range(7)))
    for words in (
        "init --quiet",
        "add .",
        "-c user.name=bench -c user.email=bench@example.com commit --quiet -m notes",
    ):
        subprocess.run(["git", *words.split()], cwd=folder / "repo", check=True)
    resources = {
        "far": f'kind = "mcp"\nurl = "http://127.0.0.1:{echo_port}/mcp"\ntools = {{ echo = "R0" }}',
        "near": f'kind = "mcp"\ncommand = {json.dumps(ECHO)}\ntools = {{ echo = "R0" }}',
        "orders": 'kind = "sql"\nurl = "sqlite:///orders.db"\ntables = ["*"]',
        "repo": 'kind = "git"\npath = "repo"',
        "ledger": 'kind = "audit"',
    }
    tables = [
        f'[resources.{name}]\naccess = "tool"\nallow = ["read", "write"]\n{rest}\n' for name, rest in resources.items()
    ]
    (config := folder / "grantline.toml").write_text("".join(['project = "bench"\n', *tables]))
    return config


def main(calls: int) -> bool:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * CROWD), hard))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        os.environ["GRANTLINE_STATE_DIR"] = str(folder / "state")
        stack.enter_context(running([*ECHO, str(echo_port := free_port())], echo_port))
        command = [sys.executable, "-m", "grantline", "--config", str(make_project(folder, echo_port))]
        subprocess.run([*command, "pin", "--yes"], check=True, stdout=subprocess.DEVNULL)
        token = json.loads(subprocess.check_output([*command, "lease", "issue", "--json"]))["token"]
        gateway = stack.enter_context(running([*command, "serve", "--port", str(port := free_port())], port))
        is_flat = uvloop.run(endure(gateway, port, token, calls))
        return uvloop.run(crowd(port, token, iter(range(calls, 2**53)))) and is_flat


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000) else 1)
