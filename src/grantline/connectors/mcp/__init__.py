"""Any MCP server, on stdio or streamable HTTP, as a resource."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import chain
from typing import TYPE_CHECKING

from grantline.connectors.api import Connector, Context
from grantline.connectors.mcp import primitives, tools
from grantline.connectors.mcp.settings import McpSettings

if TYPE_CHECKING:
    from grantline.connectors.mcp.upstream import Upstream


@asynccontextmanager
async def _open(settings: McpSettings, context: Context) -> AsyncIterator["Upstream"]:
    from grantline.connectors.mcp.upstream import open_upstream

    async with open_upstream(settings, context) as upstream:
        yield upstream


connector: Connector[McpSettings, "Upstream"] = Connector(
    version="1",
    settings=McpSettings,
    open=_open,
    offers=lambda *given: chain(tools.offers(*given), primitives.offers(*given)),
    imports=lambda settings: [f"{__name__}.upstream", *([f"{__name__}.streamable"] if settings.url else [])],
    discover=lambda upstream, call: upstream.discover(call),
    check=lambda upstream, call: upstream.check(call),
)
