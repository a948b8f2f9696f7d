"""Every family through every surface, beside the plain tool: python -m bench.families [FAMILY ...]

Each has a small input and one ten times as large, and pages are large enough to hold either answer. A figure is the
median of warm calls; the CLI's is of whole processes, with the indexes already on disk. Every reply is checked for its
status and its count. Grantline and the plain tool have one core. The plain tool keeps nothing between calls, while
Grantline keeps its indexes and parsed reports. Remote servers are canned, on loopback, and take almost no time.
"""

import inspect
import os
import sys
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import uvloop

from bench.families import actions, databases, files, remote, tools
from bench.families.project import Case, Maker, Project
from bench.servers import CACHE, MEASURED_CORE, keep_bytecode
from bench.surfaces import Ask
from scripts.reference import KINDS, built_in

MAKERS: dict[Maker, set[str]] = {
    files.repository: {"code"},
    databases.queries: {"db"},
    files.documents: {"docs", "knowledge_card", "context"},
    files.code_map: {"graph", "link"},
    files.log_files: {"logs"},
    files.evidence: {"tests", "browser"},
    remote.vendors: {vendor.family for vendor in remote.VENDORS.values()},
    remote.cluster: {"qinglong"},
    tools.tools: {"mcp", "python"},
    actions.actions: {"audit", "writes", "action"},
}
SCALES = (1, 10)
COLUMNS = ("Python", "MCP, stdio", "MCP, HTTP", "REST", "CLI")
FEWEST_CALLS, MOST_CALLS, ENOUGH_SECONDS = 3, 31, 0.1


def catalogue() -> set[str]:
    """The families of the built-in capabilities, and the kinds whose capabilities are the operator's own."""
    offered = built_in()
    prefixes = {capability.id.partition(".")[0] for capability in offered}
    return {"chat" if each in ("feishu", "wecom") else each for each in prefixes} | set(KINDS).difference(
        *offered.values()
    )


async def checked(ask: Ask, case: Case) -> float:
    fresh = {"idempotency_key": uuid.uuid4().hex} if case.family == "writes" else {}  # or it would be a replay
    seconds, result = await ask(case.capability, case.arguments | fresh)
    if result["status"] != case.status or case.count(result) != case.expected:
        sys.exit(f"{case.capability} ({case.input}) should be {case.status} with {case.expected}: {result!s:.2000}")
    return seconds


async def plainly(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    if inspect.isawaitable(done := work()):
        await done
    return time.perf_counter() - began


async def milliseconds(call: Callable[[], Awaitable[float]], warming: int) -> float:
    for _ in range(warming):
        await call()
    times = list[float]()
    while len(times) < FEWEST_CALLS or (len(times) < MOST_CALLS and sum(times) < ENOUGH_SECONDS):
        times.append(await call())
    return 1000 * median(times)


def cell(figure: float) -> str:
    return f"{figure:,.{2 if figure < 1 else 1 if figure < 100 else 0}f}"


async def row(project: Project, case: Case) -> str:
    plain = case.plain and await milliseconds(partial(plainly, case.plain), 2)
    ours = [await milliseconds(partial(checked, project.surfaces[name], case), 2 * (name != "CLI")) for name in COLUMNS]
    ratio = f"{cell(ours[0] / plain)}×" if plain and max(ours[0], plain) > 10 else ""
    cells = (case.family, f"`{case.capability}`", case.input, case.tool, cell(plain) if plain else "")
    return f"| {' | '.join([*cells, *map(cell, ours), ratio])} |"


async def rows(make: Maker, scale: int, wanted: set[str]) -> list[tuple[str, str]]:
    with TemporaryDirectory(dir=CACHE) as folder:  # not /tmp, which may be memory
        async with AsyncExitStack() as stack:
            project = Project(Path(folder), scale, stack)
            return [(case.family, await row(project, case)) async for case in make(project) if case.family in wanted]


def require_rows(families: set[str]) -> None:
    if families:
        sys.exit(f"There is no row for {', '.join(sorted(families))}.")


async def main(named: list[str]) -> None:
    known = set().union(*MAKERS.values())
    require_rows((catalogue() | set(named)) - known)
    wanted, timed = set(named) or known, set()
    print("Times are in ms. The ratio is Python's to the plain tool, where either takes over 10.\n")
    print(f"| Family | Call | Input | Plain tool | Plain | {' | '.join(COLUMNS)} | Ratio |")
    print("|---" * 4 + "|--:" * (len(COLUMNS) + 2) + "|")
    for make in (each for each, families in MAKERS.items() if families & wanted):
        for sizes in zip(*[await rows(make, scale, wanted) for scale in SCALES], strict=True):
            for family, line in sizes:
                timed.add(family)
                print(line, flush=True)
    require_rows(wanted - timed)


if __name__ == "__main__":
    os.sched_setaffinity(0, {MEASURED_CORE})
    CACHE.mkdir(parents=True, exist_ok=True)
    keep_bytecode()
    uvloop.run(main(sys.argv[1:]))
