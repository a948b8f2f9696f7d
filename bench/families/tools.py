"""An operator's own tools: an MCP server's, and a function."""

import json
import runpy
from collections.abc import AsyncIterator
from functools import partial

from bench.families.project import Case, Project, first
from bench.servers import ECHO
from bench.stalls import lines, records
from bench.surfaces import calling_tools

_FUNCTION = '''import grantline


@grantline.tool
def stock(count: int) -> list[dict]:
    """What is in the warehouse."""
    return [{"id": n, "name": f"绿茶 green tea {n}", "left": n % 13, "shelves": ["a", "b"]} for n in range(count)]
'''


async def tools(project: Project) -> AsyncIterator[Case]:
    size, module = 50 * project.scale, project.folder / "tools.py"
    module.write_text(_FUNCTION)
    await project.serve(
        {
            "mcp": f'kind = "mcp"\ncommand = {json.dumps(ECHO)}\ntools = {{ echo = "R0" }}',
            "python": 'kind = "python"\npath = "tools.py"\ntools = { stock = "R0" }',
        }
    )
    arguments = {"text": lines(size), "data": records(size)}
    yield Case(
        "mcp",
        "mcp.echo",
        f"{size} lines and records",
        arguments,
        size,
        "the server",
        partial(project.stack.enter_context(calling_tools(ECHO)), "echo", arguments),
        lambda result: len(first(result)["structuredContent"]["rows"]),
    )
    direct = partial(runpy.run_path(str(module))["stock"], size)
    yield Case("python", "python.stock", f"{size} items", {"count": size, "limit": size}, size, "the function", direct)
