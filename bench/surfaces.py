"""A plain client for each way into Grantline. A call's time ends with its last byte, before the reply is decoded."""

import http.client
import json
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import grantline
from bench.load import LEGACY
from bench.servers import free_port, listens


class Answer(NamedTuple):
    seconds: float
    result: dict[str, Any]


Ask = Callable[[str, dict[str, Any]], Awaitable[Answer]]
Send = Callable[[str, dict[str, Any]], bytes]


def command(config: Path, *arguments: str) -> list[str]:
    return [sys.executable, "-m", "grantline", "--config", str(config), *arguments]


@contextmanager
def started(program: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield server
        finally:
            server.terminate()


def tool_call(capability: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": capability, "arguments": arguments}}


def tool_result(reply: bytes) -> dict[str, Any]:
    """As the other surfaces give it. An MCP server's own result comes whole, with the envelope inside."""
    result = json.loads(reply.rpartition(b"\ndata: ")[2])["result"]  # over HTTP it may be a stream's last event
    if envelope := result.get("_meta", {}).get("grantline/result"):
        return envelope | {"items": [{"fields": result}]}
    return json.loads(result["content"][0]["text"])


def timed(send: Send, decode: Callable[[bytes], dict[str, Any]]) -> Ask:
    async def ask(capability: str, arguments: dict[str, Any]) -> Answer:
        began = time.perf_counter()
        reply = send(capability, arguments)
        return Answer(time.perf_counter() - began, decode(reply))

    return ask


@asynccontextmanager
async def in_python(config: Path) -> AsyncIterator[Ask]:
    async with grantline.Gateway.open(config) as gateway:

        async def ask(capability: str, arguments: dict[str, Any]) -> Answer:
            began = time.perf_counter()
            result = await gateway.invoke(capability, arguments)
            return Answer(time.perf_counter() - began, result.to_dict())

        yield ask


@contextmanager
def calling_tools(program: list[str]) -> Iterator[Send]:
    """Of any MCP server on stdio."""
    with started(program) as server:

        def tell(message: dict[str, Any]) -> None:
            server.stdin.write(json.dumps(message).encode() + b"\n")
            server.stdin.flush()

        def call(capability: str, arguments: dict[str, Any]) -> bytes:
            tell(tool_call(capability, arguments))
            return server.stdout.readline()

        hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        tell({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello})
        server.stdout.readline()
        tell({"jsonrpc": "2.0", "method": "notifications/initialized"})
        yield call


@contextmanager
def over_stdio(config: Path) -> Iterator[Ask]:
    with calling_tools(command(config, "stdio")) as call:
        yield timed(call, tool_result)


@contextmanager
def over_http(config: Path) -> Iterator[tuple[Ask, Ask]]:
    """MCP and REST, of one server."""
    token = json.loads(subprocess.check_output(command(config, "lease", "issue", "--json")))["token"]
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    headers |= {"accept": "application/json, text/event-stream", "mcp-protocol-version": LEGACY}
    port = free_port()
    with (
        started(command(config, "serve", "--port", str(port))) as server,
        closing(http.client.HTTPConnection("127.0.0.1", port)) as connection,
    ):
        assert listens(server, port)

        def post(capability: str, arguments: dict[str, Any], *, rest: bool) -> bytes:
            path, body = (f"/v1/invoke/{capability}", arguments) if rest else ("/mcp", tool_call(capability, arguments))
            connection.request("POST", path, json.dumps(body).encode(), headers)
            return connection.getresponse().read()

        yield timed(partial(post, rest=False), tool_result), timed(partial(post, rest=True), json.loads)


def by_command(config: Path) -> Ask:
    def call(capability: str, arguments: dict[str, Any]) -> bytes:
        sent = json.dumps(arguments).encode()
        return subprocess.run(command(config, "call", capability, "-"), input=sent, stdout=subprocess.PIPE).stdout

    return timed(call, json.loads)
