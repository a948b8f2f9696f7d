"""Starts Grantline and its peers, each on loopback with every thread on the measured core."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.load import LEGACY, MODERN

HERE = Path(__file__).parent
CACHE = HERE.parent / ".cache" / "bench"
MEASURED_CORE, OTHER_CORE = sorted(os.sched_getaffinity(0))[:2]
PEERS = {
    "fastmcp": ["fastmcp==4.2.12", "uvloop", "httptools"],
    "mcp-proxy": ["mcp-proxy==0.13.0", "uvloop", "httptools"],
    "toolbox": ["toolbox-server==1.15.0"],
}
ROWS, TOOLS = 100_000, 1000
QUERY = "select id, sku, quantity from orders where id = ?"
ECHO = [sys.executable, str(HERE / "echo.py"), str(OTHER_CORE)]


@dataclass
class Server:
    name: str
    process: psutil.Process
    port: int
    era: str
    tool: str
    token: str | None = None


def peer_program(peer: str, program: str) -> str:
    """Each peer has an environment of its own, made at first use."""
    home, stamp = CACHE / peer, " ".join(PEERS[peer])
    if not (home / "installed").exists() or (home / "installed").read_text() != stamp:
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, home], check=True)
        subprocess.run([*uv, "pip", "install", "--python", home / "bin/python", *PEERS[peer]], check=True)
        (home / "installed").write_text(stamp)
    return str(home / "bin" / program)


class Lab:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder, self._stack = folder, stack
        port = free_port()
        self.echo = Server("direct", self._start([*ECHO, str(port)], port), port, MODERN, "echo")
        self._upstream = f"http://127.0.0.1:{port}/mcp"
        self._database = folder / "orders.db"
        with closing(sqlite3.connect(self._database)) as database, database:
            database.execute("create table orders (id integer primary key, sku text, quantity integer)")
            database.executemany("insert into orders values (?, ?, ?)", ((n, f"sku-{n}", n % 7) for n in range(ROWS)))

    def grantline_on_http(self, more_resources: str = "") -> Server:
        resource = f'kind = "mcp"\nurl = "{self._upstream}"\ntools = {{ echo = "R0" }}'
        return self._grantline(f"{resource}\n{more_resources}", MODERN, "up_echo")

    def grantline_on_stdio(self) -> Server:
        resource = f'kind = "mcp"\ncommand = {json.dumps(ECHO)}\ntools = {{ echo = "R0" }}'
        return self._grantline(resource, LEGACY, "up_echo")

    def grantline_on_sqlite(self) -> Server:
        return self._grantline(f'kind = "sql"\nurl = "sqlite:///{self._database}"\ntables = ["*"]', LEGACY, "db_query")

    def grantline_with_many_tools(self) -> Server:
        command = json.dumps(["env", f"ECHO_TOOLS={TOOLS}", *ECHO])
        return self._grantline(f'kind = "mcp"\ncommand = {command}\ntools = {{ "*" = "R0" }}', LEGACY, "")

    def fastmcp(self) -> Server:
        port = free_port()
        command = [peer_program("fastmcp", "python"), str(HERE / "fastmcp_proxy.py"), self._upstream, str(port)]
        quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "FASTMCP_LOG_LEVEL": "ERROR"}
        return Server("FastMCP", self._start(command, port, quiet), port, MODERN, "echo")

    def mcp_proxy(self) -> Server:
        port = free_port()
        options = ["--host", "127.0.0.1", "--port", str(port), "--log-level", "ERROR"]
        process = self._start([peer_program("mcp-proxy", "mcp-proxy"), *options, "--", *ECHO], port)
        return Server("mcp-proxy", process, port, LEGACY, "echo")

    def toolbox(self, tools: int = 1) -> Server:
        port = free_port()
        parameters = [{"name": "id", "type": "integer", "description": "The id."}]
        tool = {"kind": "sqlite-sql", "source": "db", "description": "Finds an order.", "statement": QUERY}
        settings = {
            "sources": {"db": {"kind": "sqlite", "database": str(self._database)}},
            "tools": {f"order_{number}": tool | {"parameters": parameters} for number in range(tools)},
        }
        (config := self._folder / f"toolbox-{port}.yaml").write_text(json.dumps(settings))
        # The Go program itself, so that no launcher stands between it and the measurements.
        home = Path(peer_program("toolbox", "python")).parents[1]
        program = next(home.glob("lib/*/site-packages/toolbox_server/bin/toolbox"))
        options = ["-a", "127.0.0.1", "-p", str(port), "--disable-version-check", "--disable-reload"]
        process = self._start([str(program), "--config", str(config), *options, "--log-level", "ERROR"], port)
        return Server("MCP Toolbox", process, port, LEGACY, "order_0")

    def _grantline(self, resource: str, era: str, tool: str) -> Server:
        port = free_port()
        (folder := self._folder / str(port)).mkdir()
        config = f'project = "bench"\n[resources.up]\naccess = "tool"\nallow = ["read"]\n{resource}\n'
        (folder / "grantline.toml").write_text(config)
        command = [sys.executable, "-m", "grantline", "--config", str(folder / "grantline.toml")]
        state = {"GRANTLINE_STATE_DIR": str(folder / "state")}
        subprocess.run([*command, "pin", "--yes"], env=os.environ | state, check=True, stdout=subprocess.DEVNULL)
        token = json.loads(subprocess.check_output([*command, "lease", "issue", "--json"], env=os.environ | state))[
            "token"
        ]
        process = self._start([*command, "serve", "--port", str(port)], port, state)
        return Server("Grantline", process, port, era, tool, token)

    def _start(self, command: list[str], port: int, environment: dict[str, str] | None = None) -> psutil.Process:
        log = self._stack.enter_context((self._folder / f"{port}.log").open("w+"))
        process = subprocess.Popen(
            command,
            env=os.environ | (environment or {}),
            stdout=log,
            stderr=log,
            preexec_fn=lambda: os.sched_setaffinity(0, {MEASURED_CORE}),
        )
        self._stack.callback(_stop, process)
        if listens(process, port):
            return psutil.Process(process.pid)
        raise RuntimeError(f"{command} did not start:\n{Path(log.name).read_text()}")


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def listens(process: subprocess.Popen[bytes], port: int) -> bool:
    """Waits until it does, or has ended, or a minute is over."""
    give_up = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < give_up:
        if is_open(port):
            return True
        time.sleep(0.05)
    return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def keep_bytecode() -> None:
    """An installed program has it. Without it, each process that is timed would compile its source again."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(CACHE / "bytecode")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
