"""What a maker of rows is given, and what it yields."""

import asyncio
import os
import subprocess
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from bench import surfaces
from bench.surfaces import Ask

SEED = 2027
"""No other benchmark uses it."""

_SETTLING_SECONDS = 2  # files written more recently are never remembered


def items(result: dict[str, Any]) -> int:
    return len(result["items"])


def first(result: dict[str, Any]) -> dict[str, Any]:
    return result["items"][0]["fields"]


def program(*command: str | Path) -> Callable[[], bytes]:
    return partial(subprocess.check_output, command, stdin=subprocess.DEVNULL)


@dataclass
class Case:
    family: str
    capability: str
    input: str
    arguments: dict[str, Any]
    expected: int
    tool: str = ""
    plain: Callable[[], object] | None = None
    """The same work, done by `tool`. It may give an awaitable."""
    count: Callable[[dict[str, Any]], int] = items
    status: str = "ok"


@dataclass
class Project:
    folder: Path
    scale: int
    stack: AsyncExitStack
    surfaces: dict[str, Ask] = field(default_factory=dict)

    async def serve(self, resources: dict[str, str], allow: str = '["read"]') -> Ask:
        """Opens every surface, on the inputs that have been made. Gives Python's."""
        settled, config = time.monotonic() + _SETTLING_SECONDS, self.folder / "grantline.toml"
        tables = (f'[resources.{name}]\naccess = "both"\nallow = {allow}\n{keys}\n' for name, keys in resources.items())
        config.write_text('project = "bench"\nlimits.page_bytes = 524288\n' + "".join(tables))
        os.environ["GRANTLINE_STATE_DIR"] = str(self.state)
        if any("tools = " in keys for keys in resources.values()):
            subprocess.check_output(surfaces.command(config, "pin", "--yes"))
        mcp, rest = self.stack.enter_context(surfaces.over_http(config))
        self.surfaces = {
            "Python": await self.stack.enter_async_context(surfaces.in_python(config)),
            "MCP, stdio": self.stack.enter_context(surfaces.over_stdio(config)),
            "MCP, HTTP": mcp,
            "REST": rest,
            "CLI": surfaces.by_command(config),
        }
        await asyncio.sleep(settled - time.monotonic())
        return self.surfaces["Python"]

    @property
    def state(self) -> Path:
        return self.folder / ".state"


Maker = Callable[[Project], AsyncIterator[Case]]
