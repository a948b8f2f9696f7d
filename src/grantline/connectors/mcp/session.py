"""One caller's conversation with a server: its era, what it now offers, and requests to it."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from grantline.connectors.api import Call
from grantline.connectors.mcp.changes import LISTS, Changes
from grantline.connectors.mcp.channel import LEGACY, METHOD_NOT_FOUND, MODERN, Channel, Lost, Refused
from grantline.connectors.mcp.conversation import Conversation
from grantline.connectors.mcp.headers import Mirrors, call_headers
from grantline.connectors.mcp.listing import Listing
from grantline.connectors.mcp.pins import PROMPTS, RESOURCES, TEMPLATES, TOOLS, ListType, Pinned
from grantline.connectors.mcp.settings import McpSettings
from grantline.connectors.mcp.wire import Message, RpcError
from grantline.contract.client import capabilities_for, kinds_in
from grantline.contract.errors import CallError
from grantline.version import __version__

_LISTEN_AGAIN_SECONDS = 5
_CLIENT = {"name": "grantline", "version": __version__}
_CAPABILITIES, _LOG_LEVEL = "io.modelcontextprotocol/clientCapabilities", "io.modelcontextprotocol/logLevel"
_MODERN_META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientInfo": _CLIENT}
_SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_INVALID_PARAMS, _NO_RESOURCE, _MISSING_CAPABILITY, _URL_ELICITATION = -32602, -32002, -32021, -32042
_BEFORE_RUNNING = (-32700, -32600, METHOD_NOT_FOUND, _INVALID_PARAMS, -32020, -32022)
"""The errors that fault the request itself: its JSON, form, method, arguments, headers or protocol version."""
_NEEDS_INPUT = (
    "asks for input from a person or a model. That takes an MCP client that can answer, "
    "a call at R0 to R2 that needs no approval, and the operator's `relay`."
)


class Session:
    def __init__(self, settings: McpSettings, new_channel: Callable[[], Channel]) -> None:
        self._settings, self._new_channel = settings, new_channel
        self.channel = new_channel()
        self.modern = False
        self.listings: dict[ListType, Listing] = {}
        self.changes = Changes(self.channel, None)
        self._offers: dict[str, Any] = {}
        # The same for every caller, since what a server lists may turn on it.
        self._declared = capabilities_for(settings.relay)
        self._meta = _MODERN_META | {_CAPABILITIES: self._declared}
        self._under_way: list[Conversation | None] = []
        self._watcher: asyncio.Task[None] | None = None

    async def open(self, *, expect_legacy: bool) -> None:
        await self.channel.open()
        try:
            greeting = None if expect_legacy else await self._probe()
            greeting = greeting or await self._initialize()
        except RpcError as error:
            raise self.channel.rejection(error, "refused to start a session") from None
        self.modern = self.channel.version == MODERN
        self._offers = offers if isinstance(offers := greeting.get("capabilities"), dict) else {}
        self.changes, self.channel.hear = Changes(self.channel, self._meta if self.modern else None), self._hear
        params = {"_meta": self._meta} if self.modern else {}
        self.listings = {each: Listing(each, self.channel, params) for each in (TOOLS, PROMPTS, RESOURCES, TEMPLATES)}
        used = [name for name in LISTS.values() if name == "tools" or getattr(self._settings, name)]
        wanted = {f"{name}ListChanged": True for name in used if self.offers(name, "listChanged")}
        if wanted or (self._settings.talks_back and not self.modern):
            self._watcher = asyncio.create_task(self._watch(wanted))
        if "logging" in self._settings.relay and "logging" in self._offers and not self.modern:
            with suppress(RpcError):
                await self.channel.request("logging/setLevel", {"level": "debug"})  # each call keeps to its own level
        await self.listings[TOOLS].refresh(0)

    async def close(self) -> None:
        self.changes.close()
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])
        await self.channel.close()

    def offers(self, capability: str, feature: str) -> bool:
        return isinstance(features := self._offers.get(capability), dict) and features.get(feature) is True

    async def _probe(self) -> dict[str, Any] | None:
        try:
            async with asyncio.timeout(self.channel.probe_seconds):
                return await self._discover()
        except TimeoutError:
            return None
        except Lost:  # some legacy servers exit on a method that they do not know
            await self.channel.close()
            self.channel = self._new_channel()
            await self.channel.open()
            return None

    async def _discover(self) -> dict[str, Any] | None:
        """The server's greeting, if it speaks the modern era."""
        self.channel.version = MODERN
        with suppress(RpcError, Refused):
            greeting = await self.channel.request("server/discover", {"_meta": self._meta})
            if isinstance(versions := greeting.get("supportedVersions"), list) and MODERN in versions:
                return greeting
        return None

    async def _initialize(self) -> dict[str, Any]:
        self.channel.version = None
        try:
            params = {"protocolVersion": LEGACY[0], "capabilities": self._declared, "clientInfo": _CLIENT}
            greeting = await self.channel.request("initialize", params)
        except (RpcError, Refused):
            # A modern server that was slow to start, or a legacy one that has been upgraded.
            if modern := await self._discover():
                return modern
            raise
        if greeting.get("protocolVersion") not in LEGACY:
            problem = f"speaks none of the protocol versions that Grantline does: {', '.join((MODERN, *LEGACY))}."
            raise self.channel.error("source_unavailable", problem)
        self.channel.version = greeting["protocolVersion"]
        await self.channel.notify("notifications/initialized")
        return greeting

    async def _watch(self, wanted: dict[str, bool]) -> None:
        """Hears of changes early. If the server will not tell, listings still expire."""
        while True:
            try:
                if self.modern:
                    params = {"notifications": wanted, "_meta": self._meta}
                    await self.channel.request("subscriptions/listen", params)
                else:
                    await self.channel.listen()
            except RpcError:
                return
            except CallError as error:
                if not error.uncertain or isinstance(error, Refused):
                    return
            self.channel.changed_at = time.monotonic()  # the stream ended, perhaps because the server restarted
            await asyncio.sleep(_LISTEN_AGAIN_SECONDS)

    def _hear(self, message: Message) -> bool:
        """What is tied to no request is relayed only if there is no doubt whose it is."""
        if message.id is None and message.method != "notifications/message":
            self.changes.hear(message)
            return True
        calls, per = self._under_way, self._settings.session_per
        if per == "lease":  # a question that the client never answers must not block the run's later ones
            calls = [each for each in calls if not (each and each.is_waiting)] or calls
        return per != "resource" and len(calls) == 1 and calls[0] is not None and calls[0].hear(message)

    async def request(
        self, pinned: Pinned, method: str, params: dict[str, Any], call: Call, mirrors: Mirrors
    ) -> dict[str, Any]:
        conversation = None
        if call.client:
            conversation = Conversation(self.channel, call, call.client, self._settings.answer_timeout)
            self.changes.client = call.client if "changes" in self._settings.relay else None
        self._under_way.append(conversation)
        result = None
        try:
            result = await self._rounds(pinned, method, params, call, mirrors, conversation)
        finally:
            self._under_way.remove(conversation)
            if conversation:
                await conversation.finish(answered=result is not None)
        if isinstance(meta := result.get("_meta"), dict) and _SERVER_INFO in meta:
            del meta[_SERVER_INFO]
            if not meta:
                del result["_meta"]
        return result

    async def _rounds(
        self,
        pinned: Pinned,
        method: str,
        params: dict[str, Any],
        call: Call,
        mirrors: Mirrors,
        conversation: Conversation | None,
    ) -> dict[str, Any]:
        """A request is repeated only because a modern server has asked for that, and once for each time it does."""
        if meta := self._meta_of(call):
            params = params | {"_meta": meta}
        name = params.get("name", params.get("uri"))
        headers = call_headers(name, mirrors, params.get("arguments", {})) if self.modern and name else None
        hear, asked = conversation.hear if conversation else None, False
        answers: dict[str, Any] = {}
        try:
            while True:
                try:
                    result = await self.channel.request(method, params | answers, call.progress, headers, hear)
                except RpcError as error:
                    result = self._instead(error, pinned, method, call)
                if (kind := result.pop("resultType", None)) in (None, "complete"):
                    return result
                if kind != "input_required":
                    problem = "answered with a kind of result that Grantline does not relay."
                    raise self.channel.error("source_rejected", problem, uncertain=True)
                if conversation is None:
                    raise self.channel.error("source_rejected", _NEEDS_INPUT)
                asked = True
                answers = {"requestState": result["requestState"]} if "requestState" in result else {}
                if responses := await conversation.ask(result.get("inputRequests") or {}):
                    answers["inputResponses"] = responses
        except CallError as error:
            error.uncertain |= asked  # the server may have begun before it asked
            raise

    def _meta_of(self, call: Call) -> dict[str, Any]:
        meta: dict[str, Any] = {}
        if self.modern:
            meta = _MODERN_META | {_CAPABILITIES: capabilities_for(call.client.takes) if call.client else {}}
            if call.client and call.client.log_level:
                meta[_LOG_LEVEL] = call.client.log_level
        if call.traceparent:
            meta["traceparent"] = call.traceparent
        if call.action_id:  # so that the server's callback can name it
            meta["grantline/action_id"] = call.action_id
        return meta

    def _instead(self, error: RpcError, pinned: Pinned, method: str, call: Call) -> dict[str, Any]:
        """Raises what the caller is to be told, unless the error is as good as an answer."""
        if method == "completion/complete" and error.code == METHOD_NOT_FOUND:
            return {"completion": {"values": []}}
        if method == "resources/read" and error.code in (_INVALID_PARAMS, _NO_RESOURCE):
            raise self.channel.error("not_found", "has no such resource.") from None
        self.channel.changed_at = time.monotonic()  # perhaps that is why
        if error.code == _INVALID_PARAMS and pinned.capability.relayed:
            words = " ".join(call.redactor.text(error.words).split())[:500]
            raise self.channel.error("invalid_arguments", f"refused the arguments: {words}") from None
        if error.code == _MISSING_CAPABILITY and call.client:
            call.client.lacks(kinds_in(error.data.get("requiredCapabilities")))
        if error.code in (_MISSING_CAPABILITY, _URL_ELICITATION):
            raise self.channel.error("source_rejected", _NEEDS_INPUT) from None
        rejection = self.channel.rejection(error, "refused the call")
        rejection.uncertain = error.code not in _BEFORE_RUNNING  # a handler may fail, or time out, after it has acted
        raise rejection from None
