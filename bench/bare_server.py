"""The least that the official SDK needs to answer a call on stdio, as its own quick start writes it."""

from mcp.server import MCPServer

server = MCPServer("bare")


@server.tool()
def echo(text: str) -> str:
    return text


server.run()
