"""The store on each engine: a replica's throughput, the cost of a record, and a large ledger.

usage: python -m bench.store [RECORDS]    (200,000 unless given; ten million take minutes, and 20 GB)
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
import psutil
import uvloop

from bench import load, servers
from grantline.contract.record import Record, Search
from grantline.store.state import Place, open_store
from tests.store import engines

ROUNDS, SECONDS, CONNECTIONS = 3, 1.0, 32
WRITTEN_EACH = 400 * CONNECTIONS
ENGINES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
RESOURCE = f"""[resources.up]
kind = "mcp"
command = {json.dumps(servers.ECHO)}
access = "tool"
allow = ["read"]
tools = {{ echo = "R0" }}
"""
ECHO = load.Work(
    "tools/call",
    lambda number: {"name": "up_echo", "arguments": {"text": f"{number:0200}"}},
    lambda number, result: result["content"][0]["text"] == f"{number:0200}",
)


def cpu_seconds(process: psutil.Process, *, children: bool = False) -> float:
    spent = 0.0
    for each in [process, *(process.children() if children else ())]:
        with suppress(psutil.NoSuchProcess):
            spent += sum(each.cpu_times()[:4])
    return spent


class Replica:
    def __init__(self, project: engines.OnSqlite, stack: ExitStack) -> None:
        self.project, self.port = project, servers.free_port()
        self._environment = os.environ | {"GRANTLINE_STATE_DIR": str(project.state)}
        project.configure(RESOURCE).json("pin", "--yes", env=self._environment)
        self.tokens = {
            metered: project.json("lease", "issue", *["--max-calls", 10**9] * metered, env=self._environment)["token"]
            for metered in (False, True)
        }
        process = subprocess.Popen(
            project.command("serve", "--port", self.port),
            env=self._environment,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: os.sched_setaffinity(0, {servers.MEASURED_CORE}),
        )
        stack.callback(servers._stop, process)
        assert process.stderr and process.stderr.readline()
        self.process = psutil.Process(process.pid)

    def measure(self, database: psutil.Process, connections: int, metered: bool) -> tuple[float, ...]:
        """Calls a second, the median in ms, and the replica's and the database's CPU µs for each call."""
        before = cpu_seconds(self.process), cpu_seconds(database, children=True)
        tally = uvloop.run(load.drive(self.port, load.LEGACY, self.tokens[metered], ECHO, connections, SECONDS))
        after, calls = (cpu_seconds(self.process), cpu_seconds(database, children=True)), len(tally.latencies)
        cpu = ((end - start) / calls * 1e6 for start, end in zip(before, after, strict=True))
        return calls / tally.seconds, statistics.median(tally.latencies) * 1e3, *cpu


def compare(replicas: list[Replica], database: psutil.Process, what: str, connections: int, metered: bool) -> None:
    rounds = [[each.measure(database, connections, metered) for each in replicas] for _ in range(ROUNDS)]
    local, shared = ([*map(statistics.median, zip(*each, strict=True))] for each in zip(*rounds, strict=True))
    if connections == 1:
        print(f"| {what}, median | {local[1]:.2f} ms | {shared[1]:.2f} ms |", flush=True)
        return
    print(f"| {what}, calls/s | {local[0]:,.0f} | {shared[0]:,.0f} ({shared[0] / local[0]:.0%}) |")
    print(
        f"| … CPU per call | {local[2]:.0f} µs | {shared[2]:.0f} µs, and {shared[3]:.0f} in the database |", flush=True
    )


async def append(place: Place, count: int, at_once: int) -> float:
    """Copies of a real call's record, through the store's own path. Gives records a second."""
    async with open_store(place.folder, place.project, place.shared) as store:
        (last,) = await store.ledger.search(Search(kind="call"), 1)
        record, started = msgspec.convert(last, Record), time.perf_counter()
        for _ in range(count // at_once):
            await store.database.write(
                lambda transaction: [store.ledger.append(transaction, record) for _ in range(at_once)]
            )
        return count / (time.perf_counter() - started)


def write_beside_others(place: Place) -> tuple[float, float]:
    os.sched_setaffinity(0, {servers.MEASURED_CORE})
    rate = uvloop.run(append(place, WRITTEN_EACH, CONNECTIONS))
    return (ended := time.time()) - WRITTEN_EACH / rate, ended


def ceiling(place: Place, writers: int = 4) -> float:
    with ProcessPoolExecutor(writers) as pool:
        starts, ends = zip(*pool.map(write_beside_others, [place] * writers), strict=True)
    return writers * WRITTEN_EACH / (max(ends) - min(starts))


async def verify(place: Place) -> str:
    async with open_store(place.folder, place.project, place.shared) as store:
        started, cpu = time.perf_counter(), time.process_time()
        found = await store.ledger.verify()
        assert found.ok, found.problems
        rate, cost = found.records / (time.perf_counter() - started), (time.process_time() - cpu) / found.records * 1e6
        return f"{rate:,.0f} ({cost:.1f} µs of CPU each, in {psutil.Process().memory_info().rss >> 20} MiB)"


def main(records: int) -> None:
    os.sched_setaffinity(0, {servers.OTHER_CORE})  # the load, the upstream and PostgreSQL share it
    with ExitStack() as stack:
        cluster = stack.enter_context(engines.cluster("--max_wal_size=4GB"))
        database, replicas = psutil.Process(cluster.pid), []
        for engine in ENGINES:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            replicas.append(Replica(engines.project_on(engine, folder, lambda: cluster), stack))
            replicas[-1].measure(database, CONNECTIONS, False)
        places = [replica.project.place for replica in replicas]

        def row(what: str, cells: list[str]) -> None:
            print(f"| {what} | {' | '.join(cells)} |", flush=True)

        print(f"| | {' | '.join(ENGINES.values())} |\n|---|---|---|")
        compare(replicas, database, "One connection", 1, False)
        compare(replicas, database, f"{CONNECTIONS} connections", CONNECTIONS, False)
        compare(replicas, database, "The same with a budget", CONNECTIONS, True)
        row(f"Four writers, {CONNECTIONS} to a commit, records/s", [f"{ceiling(place):,.0f}" for place in places])
        os.sched_setaffinity(0, {servers.MEASURED_CORE})
        for place in places:
            uvloop.run(append(place, records, 2000))
        row("`audit verify`, records/s", [asyncio.run(verify(place)) for place in places])
        os.sched_setaffinity(0, {servers.OTHER_CORE})
        cluster.sql("checkpoint")  # so that the filling is not what is measured
        compare(replicas, database, f"After {records:,} more records", CONNECTIONS, False)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200_000)
