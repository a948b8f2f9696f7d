"""Grantline, with every check on, beside its peers with none. `python -m bench --help`."""

import argparse
import json
import os
import platform
import random
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import uvloop

from bench.load import Work, drive
from bench.servers import CACHE, OTHER_CORE, QUERY, ROWS, TOOLS, Lab, Server

Measure = dict[str, float]


@dataclass
class Case:
    title: str
    ours: Callable[[Lab], Server]
    peer: Callable[[Lab], Server]
    work: Callable[[Server], Work]
    target: float
    connections: int = 32
    ratio: Callable[..., float] = lambda ours, peer: ours["calls_per_second"] / peer["calls_per_second"]


def by_median(ours: Measure, peer: Measure, direct: Measure | None = None) -> float:
    """Of the time that each takes, or that each adds to a direct call."""
    least = direct["p50_ms"] if direct else 0
    return (peer["p50_ms"] - least) / (ours["p50_ms"] - least)


def echoing(size: int) -> Callable[[Server], Work]:
    """The text is real source code, from Python's standard library, and differs from call to call."""
    source = "".join(Path(module.__file__ or "").read_text() for module in (argparse, random, statistics, platform))

    def text(number: int) -> str:
        start = number * 7919 % (len(source) - size)
        return f"call {number:012,} {source[start : start + size - 18]}"

    return lambda server: Work(
        "tools/call",
        lambda number: {"name": server.tool, "arguments": {"text": text(number)}},
        lambda number, result: not result.get("isError") and result["content"][0]["text"] == text(number),
    )


def querying(server: Server) -> Work:
    def params(number: int) -> dict[str, Any]:
        order = number * 7919 % ROWS
        return {"name": server.tool, "arguments": {"sql": QUERY, "params": [order]} if server.token else {"id": order}}

    def is_right(number: int, result: dict[str, Any]) -> bool:
        order, answer = number * 7919 % ROWS, msgspec.json.decode(result["content"][0]["text"])
        row = answer["items"][0]["fields"]["rows"][0] if server.token else list(answer.values())
        return bool(row == [order, f"sku-{order}", order % 7])

    return Work("tools/call", params, is_right)


def listing(server: Server) -> Work:
    return Work("tools/list", lambda number: {}, lambda number, result: len(result["tools"]) == TOOLS)


CASES = {
    "small": Case("200 B, HTTP upstream", Lab.grantline_on_http, Lab.fastmcp, echoing(200), 10),
    "large": Case("64 KB, HTTP upstream", Lab.grantline_on_http, Lab.fastmcp, echoing(65536), 4),
    "small-stdio": Case("200 B, stdio upstream", Lab.grantline_on_stdio, Lab.mcp_proxy, echoing(200), 3),
    "large-stdio": Case("64 KB, stdio upstream", Lab.grantline_on_stdio, Lab.mcp_proxy, echoing(65536), 2),
    "latency": Case("200 B, one connection", Lab.grantline_on_http, Lab.fastmcp, echoing(200), 2, 1, by_median),
    "sqlite": Case("SQLite query", Lab.grantline_on_sqlite, Lab.toolbox, querying, 2),
    "list": Case(
        "List of 1,000 tools", Lab.grantline_with_many_tools, lambda lab: lab.toolbox(TOOLS), listing, 2, 1, by_median
    ),
}
PARTS = ("start", "stalls", "reads", "logs", "families")
"""Modules beside this one, each with a table of its own."""


def measure(server: Server, case: Case, seconds: float) -> Measure:
    before = sum(server.process.cpu_times()[:2])
    tally = uvloop.run(drive(server.port, server.era, server.token, case.work(server), case.connections, seconds))
    return {
        "calls_per_second": len(tally.latencies) / tally.seconds,
        "cpu_us": (sum(server.process.cpu_times()[:2]) - before) / len(tally.latencies) * 1e6,
        "p50_ms": statistics.median(tally.latencies) * 1e3,
        "p99_ms": statistics.quantiles(tally.latencies, n=100)[98] * 1e3,
        "resident_mb": server.process.memory_info().rss / 1e6,
    }


def compare(case: Case, rounds: int, seconds: float) -> dict[str, Measure]:
    """Medians of interleaved rounds, after one that warms up."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=CACHE) as folder, ExitStack() as stack:  # not /tmp, which may be memory
        lab = Lab(Path(folder), stack)
        servers = [case.ours(lab), case.peer(lab), *([lab.echo] if case is CASES["latency"] else [])]
        taken = [[measure(server, case, seconds) for server in servers] for _ in range(rounds + 1)][1:]
    return {
        server.name: {key: statistics.median(each[at][key] for each in taken) for key in taken[0][at]}
        for at, server in enumerate(servers)
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join([*CASES, *PARTS])}; by default, all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_args()
    if unknown := set(options.cases) - {*CASES, *PARTS}:
        parser.error(f"there is no case {unknown.pop()}")
    chosen, cores = options.cases or [*CASES, *PARTS], os.sched_getaffinity(0)
    os.sched_setaffinity(0, {OTHER_CORE})

    print(f"Python {platform.python_version()}; median of {options.rounds} rounds of {options.seconds:g} s\n")
    print("| Work | Server | Ratio | Target | Calls/s | CPU µs | p50 ms | p99 ms | Resident MB |")
    print("|---|---|" + "--:|" * 7)
    figures = {}
    for name in filter(CASES.__contains__, chosen):
        case = CASES[name]
        figures[name] = results = compare(case, options.rounds, options.seconds)
        ours = f"{case.title} | Grantline | **{case.ratio(*results.values()):.1f}×** | {case.target}×"
        for server, each in results.items():
            row = ours if server == "Grantline" else f"| {server} | |"
            print(
                f"| {row} | {each['calls_per_second']:,.0f} | {each['cpu_us']:,.0f} "
                f"| {each['p50_ms']:.2f} | {each['p99_ms']:.2f} | {each['resident_mb']:.0f} |",
                flush=True,
            )
    if options.json:
        options.json.write_text(json.dumps(figures, indent=2))
    os.sched_setaffinity(0, cores)
    for part in filter(PARTS.__contains__, chosen):
        print(flush=True)
        subprocess.run([sys.executable, "-m", f"bench.{part}"], check=True)


if __name__ == "__main__":
    main()
