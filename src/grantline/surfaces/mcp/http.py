"""MCP over HTTP. A short path answers plain `tools/call` and `tools/list`; all else goes to the SDK."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import InboundModernRoute, classify_inbound_request, x_mcp_header_map
from mcp_types import CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY, PROTOCOL_VERSION_META_KEY, methods
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from msgspec import Meta, Struct
from starlette.types import Message

from grantline.contract.client import METHODS, Client, kinds_in
from grantline.contract.errors import CallError
from grantline.contract.invocation import Invocation, Progress
from grantline.contract.result import Result
from grantline.gateway.access import View
from grantline.gateway.admission import Identify
from grantline.gateway.catalogue import Tool
from grantline.gateway.service import Service
from grantline.guards.limits import MAX_REQUEST_BYTES, too_deep
from grantline.surfaces.http.exchange import Exchange
from grantline.surfaces.http.oauth import caller_of, identify
from grantline.surfaces.mcp import tools
from grantline.surfaces.mcp.changes import event_of
from grantline.surfaces.mcp.sdk import REFUSED, Context
from grantline.surfaces.mcp.server import GatewayServer
from grantline.surfaces.mcp.transport import Handshake

_SILENT_SECONDS = 45  # some clients give up on a first byte after 60; the SDK's stream sends pings
_PARAMS = {"tools/call": {"name", "arguments", "_meta"}, "tools/list": {"_meta"}}
_ACCEPTS = ("application/json, text/event-stream", "application/json,text/event-stream")
_ENVELOPE = {PROTOCOL_VERSION_META_KEY, CLIENT_CAPABILITIES_META_KEY, CLIENT_INFO_META_KEY}
_ROUTING = ("mcp-protocol-version", "mcp-method", "mcp-name")

_current_view: ContextVar[View] = ContextVar("view")


class Request(Struct, forbid_unknown_fields=True):
    jsonrpc: Literal["2.0"]
    method: str
    id: Annotated[int, Meta(ge=-(2**53), le=2**53)] | str | None = None
    params: dict[str, Any] = {}


class Answer(Struct):
    """A legacy client's, to a request of ours."""

    id: str
    result: Any = None


class Cancelled(CallError):
    """A legacy client has said that it no longer wants the answer."""


_decode, _encode = msgspec.json.Decoder(Request).decode, msgspec.json.Encoder().encode


class McpEndpoint:
    def __init__(self, service: Service, *, short_path: bool = True) -> None:
        self._service, self._short_path = service, short_path
        self._server = GatewayServer(service, self, "mcp-http", _input_schema)
        self._sdk = StreamableHTTPSessionManager(
            self._server.sdk, stateless=True, max_request_body_size=MAX_REQUEST_BYTES
        )
        self.changes = self._server.changes
        self._running: dict[tuple[object, ...], list[asyncio.Task[Any]]] = {}
        self._cancelled: set[asyncio.Task[Any]] = set()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._sdk.run():
            try:
                yield
            finally:
                await self._server.questions.close()

    async def __call__(self, exchange: Exchange) -> None:
        body = await exchange.body()
        try:
            request = _decode(body)
        except RecursionError:
            raise too_deep() from None
        except (ValueError, msgspec.DecodeError):
            request = None
        modern = exchange.headers.get("mcp-protocol-version", "2025-03-26") not in HANDSHAKE_PROTOCOL_VERSIONS
        if request and self._short_path and self._is_plain(request, exchange, modern):
            await self._answer(request, exchange, modern, len(body))
        elif (
            not modern
            and exchange.scope["method"] == "GET"
            and "text/event-stream" in exchange.headers.get("accept", "")
        ):
            session = exchange.headers.get("mcp-session-id", "")
            await exchange.while_connected(self.changes.stream(exchange, identify(self._service, exchange), session))
        else:
            await self._hand_over(request, exchange, body)

    async def view(self, context: Context) -> View:
        return await self._view(_exchange_of(context))

    def identify(self, context: Context) -> Identify:
        return identify(self._service, _exchange_of(context))

    def handshake(self, context: Context) -> Handshake:
        session = _exchange_of(context).headers.get("mcp-session-id", "")
        return Handshake(session, frozenset(kind for kind in METHODS if kind in session.split(".")))

    def owns(self, request_state: object) -> bool:
        return False

    def invocation(
        self, context: Context, params: Mapping[str, Any], progress: Progress | None, client: Client | None
    ) -> Invocation:
        return tools.invocation_of(params, "mcp-http", _exchange_of(context).headers, progress, client)

    async def call(self, context: Context, params: Mapping[str, Any], invocation: Invocation) -> Result:
        return await self._call(_exchange_of(context), context.request_id, invocation)

    async def ask(self, context: Context, method: str, params: dict[str, Any], seconds: float) -> Any:
        """The SDK, which keeps no session here, cannot. So the request joins the stream that it has opened."""
        assert context.request
        exchange, mailbox, id = _exchange_of(context), self._server.mailbox, secrets.token_urlsafe(24)
        await mailbox.expect(address := await self._address(exchange, id), seconds)
        await context.request.scope["streaming"].wait()
        event = event_of({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        await exchange.send({"type": "http.response.body", "body": event, "more_body": True})
        return (await mailbox.receive(address))["result"]

    async def _take_answer(self, exchange: Exchange, body: bytes) -> None:
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            answer = msgspec.json.decode(body, type=Answer)
            if await self._server.mailbox.claim(address := await self._address(exchange, answer.id)):
                await self._server.mailbox.send(address, {"result": answer.result})

    async def _address(self, exchange: Exchange, id: str) -> str:
        return f"{(await caller_of(self._service, exchange)).lease.id} {id}"

    def _is_plain(self, request: Request, exchange: Exchange, modern: bool) -> bool:
        headers, params = exchange.headers, request.params
        meta = params.get("_meta", {})
        if not (
            request.id is not None
            and request.method in _PARAMS
            and params.keys() <= _PARAMS[request.method]
            and isinstance(meta, dict)
            and exchange.scope["method"] == "POST"
            and headers.get("content-type") == "application/json"
            and headers.get("accept") in _ACCEPTS
            and len(headers) == len(exchange.scope["headers"])
        ):
            return False
        name = params.get("name")
        if request.method == "tools/call":
            if not (isinstance(name, str) and isinstance(params.get("arguments", {}), dict)):
                return False
            if (tool := self._service.catalogue.by_name.get(name)) and not _is_simple(tool):
                return False
        others = meta.keys() - _ENVELOPE if modern else meta
        if others and not all(map(_is_ours, others)):
            return False
        if not modern:
            return True
        envelope = _encode({key: meta[key] for key in meta.keys() - others} if others else meta)
        routing = tuple(map(headers.get, _ROUTING))
        small = len(envelope) + len(name or "") + sum(map(len, filter(None, routing))) < 4096
        return small and _sdk_accepts(request.method, name, envelope, routing)

    async def _answer(self, request: Request, exchange: Exchange, modern: bool, size: int) -> None:
        reply: Any
        try:
            if request.method == "tools/list":
                reply = await tools.list_result(self._service, await self._view(exchange), modern=modern)
            else:
                invocation = tools.invocation_of(request.params, "mcp-http", exchange.headers)
                invocation.request_bytes = size
                result = await exchange.while_connected(self._call(exchange, request.id, invocation))
                if exchange.challenge:
                    return await exchange.reply_with(result)
                reply = tools.call_result(self._service, result, modern=modern)
        except Cancelled as cancelled:
            error = {"code": REFUSED, "message": cancelled.message, "data": {"code": cancelled.code}}
            return await exchange.reply(200, {"jsonrpc": "2.0", "id": request.id, "error": error})
        return await exchange.reply(200, {"jsonrpc": "2.0", "id": request.id, "result": reply})

    async def _hand_over(self, request: Request | None, exchange: Exchange, body: bytes) -> None:
        _current_view.set(await self._view(exchange))
        method = request.method if request else None
        if request and method == "notifications/cancelled":
            self._cancel(exchange, request.params.get("requestId"))
        elif request is None:
            await self._take_answer(exchange, body)
        streaming = asyncio.Event()

        async def send(message: Message) -> None:
            # No worker keeps a session. Its id tells apart clients that share a token, and says what each answers.
            if request and method == "initialize" and message["type"] == "http.response.start":
                session = ".".join([secrets.token_hex(16), *sorted(kinds_in(request.params.get("capabilities")))])
                message["headers"] = [*message["headers"], (b"mcp-session-id", session.encode())]
            await exchange.send(message)
            streaming.set()

        scope = {**exchange.scope, "exchange": exchange, "streaming": streaming}
        await self._sdk.handle_request(scope, exchange.replaying(body), send)

    async def _view(self, exchange: Exchange) -> View:
        return await self._service.view(identify(self._service, exchange), "mcp-http")

    async def _call(self, exchange: Exchange, request_id: object, invocation: Invocation) -> Result:
        token, task = exchange.token, asyncio.current_task()
        assert task
        key = (token, exchange.headers.get("mcp-session-id"), request_id)
        namesakes = self._running.setdefault(key, [])
        namesakes.append(task)
        try:
            return await self._service.road.call(invocation, identify(self._service, exchange))
        except asyncio.CancelledError:
            if task in self._cancelled and not task.uncancel():
                raise Cancelled("timeout", "The call was cancelled.") from None
            raise
        finally:
            self._cancelled.discard(task)
            namesakes.remove(task)
            if not namesakes:
                del self._running[key]

    def _cancel(self, exchange: Exchange, request_id: object) -> None:
        if isinstance(request_id, int | str):
            tasks = self._running.get((exchange.token, exchange.headers.get("mcp-session-id"), request_id), [])
            if len(tasks) == 1 and tasks[0] not in self._cancelled:  # among several, there is no telling which is meant
                self._cancelled.add(tasks[0])
                tasks[0].cancel()


def _exchange_of(context: Context) -> Exchange:
    assert context.request
    exchange: Exchange = context.request.scope["exchange"]
    return exchange


def _input_schema(name: str) -> Mapping[str, Any] | None:
    tool = _current_view.get().find(name)
    return tool.input_schema if tool else None


def _is_ours(meta_key: str) -> bool:
    """Whether the protocol attaches no behaviour to it."""
    return meta_key != "progressToken" and not meta_key.startswith("io.")


@lru_cache(maxsize=4096)
def _is_simple(tool: Tool) -> bool:
    quick = all(route.resource.settings.timeout <= _SILENT_SECONDS for route in tool.routes.values())
    return quick and not tool.capability.talks_back and not x_mcp_header_map(tool.input_schema)


@lru_cache(maxsize=2048)
def _sdk_accepts(method: str, name: str | None, envelope: bytes, routing: tuple[str | None, ...]) -> bool:
    """A client sends the same envelope and headers for every call of a tool, so the SDK is asked about them once."""
    meta = msgspec.json.decode(envelope)
    headers = {header: value for header, value in zip(_ROUTING, routing, strict=True) if value is not None}
    route = classify_inbound_request({"method": method, "params": {"name": name, "_meta": meta}}, headers=headers)
    if not isinstance(route, InboundModernRoute):
        return False
    try:
        methods.validate_client_request("tools/list", route.protocol_version, {"_meta": meta})
    except ValueError:
        return False
    return True
