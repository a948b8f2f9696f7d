"""The upstream of every proxy under test: an MCP echo server that costs as little as it can.

usage: echo.py CORE [PORT]    (without a port, it serves stdio)
"""

import asyncio
import os
import sys
from typing import Any

import httptools
import msgspec
import uvloop

TOOL = {
    "name": "echo",
    "description": "Returns its text.",
    "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
}
TOOLS = [TOOL, *(TOOL | {"name": f"echo_{number}"} for number in range(1, int(os.environ.get("ECHO_TOOLS", 1))))]


def answer(request: bytes, *, modern_too: bool) -> bytes | None:
    message = msgspec.json.decode(request)
    if "id" not in message:
        return None
    method, result = message["method"], dict[str, Any]()
    cached = {"ttlMs": 0, "cacheScope": "private"}
    if method == "tools/call":
        arguments = message["params"]["arguments"]
        result = {"content": [{"type": "text", "text": arguments["text"]}]}
        if "data" in arguments:
            result["structuredContent"] = arguments["data"]
    elif method == "tools/list":
        result = {"tools": TOOLS, **cached}
    elif method == "initialize":
        version = message["params"]["protocolVersion"]
        result = {
            "protocolVersion": version,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "e", "version": "1"},
        }
    elif method == "server/discover" and modern_too:
        result = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, **cached}
    elif method != "ping":
        return msgspec.json.encode({"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "No"}})
    if modern_too:
        result["resultType"] = "complete"
    return msgspec.json.encode({"jsonrpc": "2.0", "id": message["id"], "result": result})


class Connection(asyncio.Protocol):
    def connection_made(self, transport: Any) -> None:
        self.transport, self.parser, self.chunks = transport, httptools.HttpRequestParser(self), list[bytes]()

    def data_received(self, data: bytes) -> None:
        self.parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self.chunks.append(chunk)

    def on_message_complete(self) -> None:
        request, self.chunks = b"".join(self.chunks), []
        body = answer(request, modern_too=True) if request else None
        status = b"200 OK" if body else b"202 Accepted" if request else b"405 Method Not Allowed"
        head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % (
            status,
            len(body or b""),
        )
        self.transport.write(head + (body or b""))


async def serve_http(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", port)
    await server.serve_forever()


def serve_stdio() -> None:
    with open(0, "rb", buffering=1 << 18) as wire:
        for line in wire:
            if reply := answer(line, modern_too=False):
                sys.stdout.buffer.write(reply + b"\n")
                sys.stdout.buffer.flush()


if __name__ == "__main__":
    os.sched_setaffinity(0, {int(sys.argv[1])})  # a proxy's child must not count against the proxy's core
    if len(sys.argv) > 2:
        uvloop.run(serve_http(int(sys.argv[2])))
    else:
        serve_stdio()
