"""From starting a stdio server to its first answered call, beside a bare SDK server: python -m bench.start"""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.load import LEGACY
from bench.servers import CACHE, ECHO, HERE, MEASURED_CORE, keep_bytecode

_NOWHERE = 'url = "http://127.0.0.1:9"\ncredential = { env = "BENCH_TOKEN" }'  # configured, and never called
RESOURCES = {
    "repo": 'kind = "git"\npath = "."',
    "orders": 'kind = "sql"\nurl = "sqlite:///orders.db"\ntables = ["*"]',
    "handbook": 'kind = "folder"\npath = "docs"',
    "logs": 'kind = "logfiles"\npath = "logs"',
    "results": 'kind = "reports"\npath = "reports"',
    "map": 'kind = "codemap"\nrepos = ["repo"]',
    "up": f'kind = "mcp"\ncommand = {json.dumps(ECHO)}\ntools = {{ echo = "R0" }}',
    "hub": f'kind = "github"\n{_NOWHERE}\nrepositories = ["shop/*"]',
    "tracker": f'kind = "jira"\n{_NOWHERE}\nprojects = ["SHOP"]',
    "charts": f'kind = "metabase"\n{_NOWHERE}',
}
FIRST_CALLS = {
    "code_read_file": {"path": "docs/refunds.md"},
    "db_query": {"sql": "select count(*) from orders"},
    "up_echo": {"text": "hello"},
}


def make_project(folder: Path) -> list[str]:
    """Gives the command that serves it."""
    for name in ("docs", "logs", "reports"):
        (folder / name).mkdir()
    (folder / "docs/refunds.md").write_text("# Refunds\n\nWithin thirty days.\n")
    with closing(sqlite3.connect(folder / "orders.db")) as database:
        database.execute("create table orders (id integer primary key)")
    git = ["git", "-C", str(folder), "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for step in (["init", "--quiet"], ["add", "docs"], ["commit", "--quiet", "--message", "Start"]):
        subprocess.run([*git, *step], check=True)
    tables = (f'[resources.{name}]\naccess = "tool"\nallow = ["read"]\n{body}\n' for name, body in RESOURCES.items())
    (folder / "grantline.toml").write_text('project = "bench"\n' + "".join(tables))
    os.environ.update(GRANTLINE_STATE_DIR=str(folder / ".git/state"), BENCH_TOKEN="not-a-real-token-0123456789")
    command = [sys.executable, "-m", "grantline", "--config", str(folder / "grantline.toml")]
    subprocess.run([*command, "pin", "--yes"], check=True, stdout=subprocess.DEVNULL)
    return [*command, "stdio"]


def first_answer(command: list[str], tool: str, arguments: dict[str, Any]) -> float:
    """As a client goes about it: it greets, lists and calls."""

    def ask(number: int | None, method: str, params: dict[str, Any]) -> Any:
        assert server.stdin and server.stdout
        message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": number} if number else {})
        print(json.dumps(message), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())["result"] if number else None

    started = time.perf_counter()
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, {MEASURED_CORE}),
    ) as server:
        ask(
            1,
            "initialize",
            {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "b", "version": "1"}},
        )
        ask(None, "notifications/initialized", {})
        assert tool in [each["name"] for each in ask(2, "tools/list", {})["tools"]]
        result = ask(3, "tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return time.perf_counter() - started


def main(rounds: int = 9) -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    keep_bytecode()
    with TemporaryDirectory(dir=CACHE) as folder:
        ours, bare = make_project(Path(folder)), [sys.executable, str(HERE / "bare_server.py")]
        starts = [(bare, "echo", {"text": "hello"}), *((ours, *call) for call in FIRST_CALLS.items())]
        taken = [[first_answer(*start) for start in starts] for _ in range(rounds + 1)][1:]
    theirs, *medians = map(statistics.median, zip(*taken, strict=True))
    print("| stdio, from the start to the first answer | ms | Ratio |\n|---|--:|--:|")
    print(f"| A bare SDK server | {theirs * 1e3:.0f} | |")
    for tool, seconds in zip(FIRST_CALLS, medians, strict=True):
        print(f"| Ten resources, `{tool}` first | {seconds * 1e3:.0f} | **{seconds / theirs:.2f}×** |")


if __name__ == "__main__":
    main()
