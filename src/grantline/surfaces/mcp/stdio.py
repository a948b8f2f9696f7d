"""The gateway over standard input and output."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from mcp.server.context import CallNext, HandlerResult
from mcp.shared.exceptions import MCPError
from mcp_types import Request
from pydantic import RootModel

from grantline.contract.client import Client
from grantline.contract.errors import CallError
from grantline.contract.invocation import Invocation, Progress
from grantline.contract.result import Result
from grantline.gateway.access import View
from grantline.gateway.admission import Identify
from grantline.gateway.reloading import reloading
from grantline.gateway.service import Service
from grantline.guards.limits import too_large
from grantline.surfaces.mcp import approval, tools
from grantline.surfaces.mcp.approval import InPlace
from grantline.surfaces.mcp.changes import Listener
from grantline.surfaces.mcp.sdk import Context, is_modern, kinds_declared, notify
from grantline.surfaces.mcp.server import GatewayServer
from grantline.surfaces.mcp.transport import Handshake
from grantline.surfaces.mcp.wire import Wire


class Stdio:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._identify = service.admission.local("stdio")
        self._in_place = InPlace(service)
        self._session = secrets.token_hex(16)
        self.server = GatewayServer(service, self, "mcp-stdio")
        self.server.sdk.middleware.insert(0, self._listen_for_legacy_client)
        self._legacy_client: Listener | None = None

    async def _listen_for_legacy_client(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """It opens no stream: all that it is told comes down the one pipe."""
        if not self._legacy_client and not is_modern(ctx) and "/" in ctx.method and ctx.request_id is not None:
            with suppress(CallError):
                lease, deliver = (await self._identify()).lease.id, partial(notify, ctx, in_reply=False)
                self._legacy_client = self._legacy_client or Listener(self._identify, lease, self._session, deliver)
                self.server.changes.listeners.add(self._legacy_client)
        return await call_next(ctx)

    def identify(self, context: Context) -> Identify:
        return self._identify

    def handshake(self, context: Context) -> Handshake:
        return Handshake(self._session, kinds_declared(context))

    def owns(self, request_state: object) -> bool:
        return isinstance(request_state, str) and request_state.startswith(approval.STATE)

    def invocation(
        self, context: Context, params: Mapping[str, Any], progress: Progress | None, client: Client | None
    ) -> Invocation:
        return tools.invocation_of(params, "mcp-stdio", {}, progress, client)

    async def view(self, context: Context) -> View:
        return await self._service.view(self._identify, "mcp-stdio")

    async def ask(self, context: Context, method: str, params: dict[str, Any], seconds: float) -> Any:
        request: Any = Request[dict[str, Any], str](method=method, params=params)
        with suppress(MCPError, ValueError):
            return (await context.session.send_request(request, RootModel[dict[str, Any]])).root
        return None

    async def call(self, context: Context, params: Mapping[str, Any], invocation: Invocation) -> Result:
        result = await self._service.road.call(invocation, self._identify)
        if result.action and await self._in_place.decide(context, params, result):
            return await self._service.road.conclude(invocation, self._identify, result.action.id)
        return result

    async def refuse_oversized(self) -> Any:
        result = await self._service.road.refuse(Invocation(name="", arguments=None, surface="mcp-stdio"), too_large())
        return tools.call_result(self._service, result, modern=True)


async def serve_stdio(service: Service) -> None:
    stdio = Stdio(service)
    async with reloading(service):
        await Wire(stdio.server.sdk, stdio.refuse_oversized).serve()
        await stdio.server.questions.close()
