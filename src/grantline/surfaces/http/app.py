"""The ASGI application: which route, and from which origin."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property, partial
from urllib.parse import urlsplit

from starlette.types import Receive, Scope, Send

from grantline.config.settings import THIS_MACHINE
from grantline.contract.errors import CallError
from grantline.contract.invocation import Invocation, Surface
from grantline.contract.result import Result
from grantline.gateway.dispatch import internal
from grantline.gateway.service import Service
from grantline.surfaces.http import callbacks, oauth, openapi, rest
from grantline.surfaces.http.direct import exchange_of
from grantline.surfaces.http.exchange import Exchange, Left
from grantline.surfaces.http.probes import Probes
from grantline.surfaces.mcp.http import McpEndpoint

Handler = Callable[[Exchange], Awaitable[None]]

_CUT_OFF = "The gateway stopped before this call ended. A write may have run: repeat it with the same idempotency key."


class App:
    def __init__(self, service: Service, mcp: McpEndpoint, probes: Probes) -> None:
        self._service, self._probes = service, probes
        self._routes: dict[str, tuple[str | None, Handler]] = {
            "/mcp": (None, mcp),
            "/mcp/": (None, mcp),
            rest.INVOKE: ("POST", partial(rest.invoke, service)),
            "/v1/capabilities": ("GET", partial(rest.capabilities, service)),
            "/v1/leases": ("POST", partial(rest.derive_lease, service)),
            "/openapi.json": ("GET", partial(openapi.document, service)),
            oauth.METADATA: ("GET", partial(oauth.metadata, service)),
            oauth.METADATA + "/mcp": ("GET", partial(oauth.metadata, service)),
            "/healthz": ("GET", probes.health),
            "/readyz": ("GET", partial(probes.readiness, service)),
            "/metrics": ("GET", partial(probes.metrics, service)),
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = exchange_of(scope, receive, send)
        try:
            await self._route(exchange)
        except Left:
            pass
        except asyncio.CancelledError:
            if not self._probes.draining:
                raise
            with suppress(RuntimeError):  # a stream has begun already
                await exchange.reply_with(Result.failure("", "timeout", _CUT_OFF))
        except Exception as error:
            surface: Surface = "mcp-http" if scope["path"].startswith("/mcp") else "rest"
            invocation = Invocation(name="", arguments=None, surface=surface)
            refusal = error if isinstance(error, CallError) else internal(error)
            await exchange.reply_with(await self._service.road.refuse(invocation, refusal, exchange.caller))

    async def _route(self, exchange: Exchange) -> None:
        path, method = exchange.scope["path"], exchange.scope["method"]
        if path.startswith(callbacks.CALLBACKS):
            return await callbacks.receive(self._service, exchange)
        if path == "/console" or path.startswith("/console/"):
            return await self._console(exchange)
        route = self._routes.get(rest.INVOKE if path.startswith(rest.INVOKE) else path)
        if route is None:
            message = "There is no such route. MCP is at /mcp, and /openapi.json lists the others."
            return await exchange.reply(404, Result.failure("", "not_found", message))
        if route[0] not in (None, method):
            wrong_method = Result.failure("", "invalid_arguments", f"This route takes {route[0]}.")
            return await exchange.reply(405, wrong_method, [(b"allow", str(route[0]).encode())])
        if "origin" in exchange.headers and not self._admits(exchange.headers["origin"], exchange.headers.get("host")):
            raise CallError(
                "denied", "Pages from this origin may not call. The operator lists others in `http.origins`."
            )
        if method == "POST" and not exchange.is_small:
            await oauth.caller_of(self._service, exchange)  # a stranger's large body is never read
        return await route[1](exchange)

    @cached_property
    def _console(self) -> Handler:
        from grantline.surfaces.console.app import Console  # a gateway that nobody looks at never loads it

        return Console(self._service)

    def _admits(self, origin: str, host: str | None) -> bool:
        with suppress(ValueError):
            parts = urlsplit(origin)
            if parts.netloc == host and parts.hostname in THIS_MACHINE:
                return True
        return origin in self._service.config.settings.http.origins
