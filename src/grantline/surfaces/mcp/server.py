"""The gateway as an MCP server, for either transport."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp.server.lowlevel import NotificationOptions
from mcp.shared.exceptions import MCPError

from grantline.contract.client import Client
from grantline.contract.errors import CallError
from grantline.contract.invocation import Progress, Surface
from grantline.gateway.catalogue import Tool
from grantline.gateway.service import Service
from grantline.policy.evaluator import Caller
from grantline.store.tickets import Tickets
from grantline.surfaces.mcp import primitives, tools
from grantline.surfaces.mcp.changes import Changes, require_few
from grantline.surfaces.mcp.mailbox import Mailbox
from grantline.surfaces.mcp.questions import NotAsked, Questions, is_answer
from grantline.surfaces.mcp.sdk import UNCACHED, Context, answer_with, is_modern, tool_server
from grantline.surfaces.mcp.sessions import Sessions
from grantline.surfaces.mcp.transport import Transport

_NEEDS = {
    "prompts": {"prompt"},
    "resources": {"resource", "template"},
    "completions": {"completion"},
    "logging": {"logging"},
}
"""A capability of the protocol is declared only if the catalogue has something for it."""


class GatewayServer:
    def __init__(
        self,
        service: Service,
        transport: Transport,
        surface: Surface,
        input_schema: Callable[[str], Mapping[str, Any] | None] | None = None,
    ) -> None:
        self._service, self._transport = service, transport
        tickets = Tickets(service.store.database, service.store.keys, service.config.project)
        self.mailbox = Mailbox(tickets)
        self.changes = Changes(service, surface, Sessions(tickets))
        self.questions = Questions(transport, self.mailbox, self.changes)
        self.sdk = sdk = tool_server(self._list_tools, self._call, input_schema=input_schema)
        sdk.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._listen)
        answers = {
            method: (types.PaginatedRequestParams, {field: [], **UNCACHED}, self._list)
            for method, (_, field) in primitives.LISTS.items()
        }
        answer_with(
            sdk,
            {
                **answers,
                "prompts/get": (types.GetPromptRequestParams, {"messages": []}, self._call),
                "resources/read": (types.ReadResourceRequestParams, {"contents": [], **UNCACHED}, self._call),
                "completion/complete": (types.CompleteRequestParams, {"completion": {"values": []}}, self._call),
                "resources/subscribe": (types.SubscribeRequestParams, {}, self._subscribe),
                "resources/unsubscribe": (types.UnsubscribeRequestParams, {}, self._subscribe),
                "logging/setLevel": (types.SetLevelRequestParams, {}, self._set_log_level),
            },
        )
        self._everything = sdk.get_capabilities
        sdk.get_capabilities = self._capabilities  # type: ignore[method-assign]

    def _capabilities(self, *_: object, protocol_version: str | None = None, **__: object) -> types.ServerCapabilities:
        declared = self._everything(NotificationOptions(True, True, True), protocol_version=protocol_version)
        if declared.resources:
            declared.resources.subscribe = "subscription" in primitives.offered(self._service.catalogue)
        return declared.model_copy(update={name: None for name in _NEEDS if not self._declares(name)})

    def _declares(self, capability: str) -> bool:
        return not _NEEDS[capability].isdisjoint(primitives.offered(self._service.catalogue))

    def _require(self, context: Context, capability: str) -> None:
        if not self._declares(capability):
            raise MCPError(types.METHOD_NOT_FOUND, "Method not found", context.method)

    async def _list_tools(self, context: Context) -> Any:
        return await tools.list_result(self._service, await self._transport.view(context), modern=is_modern(context))

    async def _list(self, context: Context, params: Mapping[str, Any], progress: Progress | None) -> Any:
        self._require(context, context.method.partition("/")[0])
        view = await self._transport.view(context)
        return await primitives.list_result(self._service, view, context.method, modern=is_modern(context))

    async def _call(self, context: Context, params: Mapping[str, Any], progress: Progress | None) -> Any:
        method, modern, catalogue = context.method, is_modern(context), self._service.catalogue
        call = params if method == "tools/call" else primitives.call_of(catalogue, method, params)

        async def work(progress: Progress | None, client: Client | None) -> Any:
            invocation = self._transport.invocation(context, call, progress, client)
            result = await self._transport.call(context, params, invocation)
            if method == "tools/call":
                return tools.call_result(self._service, result, modern=modern)
            return primitives.reply_to(method, params, result, modern=modern)

        tool = catalogue.by_name.get(call["name"])
        # An answer must never start a call of its own, even if the configuration has changed since its question.
        if tool and (is_answer(params) or (tool.capability.talks_back and not tool.capability.part_of)):
            invocation = self._transport.invocation(context, call, None, None)
            if caller := await self._may_call(context, tool, invocation.surface):
                try:
                    return await self.questions.converse(context, caller, tool, progress, work)
                except NotAsked as error:
                    await self._service.road.refuse(invocation, error, caller)
                    raise MCPError(types.INVALID_PARAMS, error.message) from None
        return await work(progress, None)

    async def _may_call(self, context: Context, tool: Tool, surface: Surface) -> Caller | None:
        """If not, the road refuses and records it as it does any call."""
        with suppress(CallError):
            caller = await self._transport.identify(context)()
            if self._service.views(caller.standing(surface)).find(tool.id):
                return caller
        return None

    async def _listen(self, context: Context, params: types.SubscriptionsListenRequestParams) -> Any:
        return await self.changes.listen(context, params, self._transport.identify(context))

    async def _subscribe(self, context: Context, params: Mapping[str, Any], progress: Progress | None) -> Any:
        if subscribing := context.method == "resources/subscribe":
            await self._call(context, params, None)
        lease, session = await self._session(context)
        async with self.changes.sessions.changing(lease, session) as wishes:
            wishes.uris = [uri for uri in wishes.uris if uri != params["uri"]]
            if subscribing:
                wishes.uris.append(params["uri"])
            require_few(wishes.uris)
        await self.changes.follow(lease, session, wishes.uris)
        return {}

    async def _set_log_level(self, context: Context, params: Mapping[str, Any], progress: Progress | None) -> Any:
        self._require(context, "logging")
        async with self.changes.sessions.changing(*await self._session(context)) as wishes:
            wishes.log_level = params["level"]
        return {}

    async def _session(self, context: Context) -> tuple[str, str]:
        return (await self._transport.identify(context)()).lease.id, self._transport.handshake(context).session
