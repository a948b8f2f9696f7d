"""A remote gateway's tools, relayed over its MCP endpoint.

Requests go in the legacy era: a modern one repeats some arguments in headers, which would take a cache of schemas.
The gateway keeps no session, so there is no handshake, and closing the connection cancels a call.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from mcp.server.lowlevel import Server
from msgspec import Struct

from grantline.contract.errors import CallError, Code, ConfigError
from grantline.contract.invocation import Progress
from grantline.contract.result import Result
from grantline.guards.http import Stream, retry_after
from grantline.guards.limits import too_large
from grantline.surfaces.bridge import results
from grantline.surfaces.bridge.files import BadCredential
from grantline.surfaces.bridge.link import Link
from grantline.surfaces.mcp.sdk import NAME, Context, tool_server

MAX_REPLY_BYTES = 2 << 20
_ID = 1  # the bridge never names a request again, so one id serves all
_HEADERS = {
    "content-type": "application/json",
    "accept": "application/json, text/event-stream",
    "accept-encoding": "identity",
    "mcp-protocol-version": "2025-11-25",
}
_AUDIT_REF = re.compile(r"[\w.:-]{1,128}", re.ASCII)
_UNREADABLE = (ValueError, RecursionError)
_NOT_GRANTLINE = "The reply is not a Grantline gateway's. Check `endpoint`, and any proxy before it."
_MENDS: dict[Code, str] = {
    "unauthenticated": "Put a current token in the `credentialFile`.",
    "denied": "Ask the operator for a token that is allowed here.",
    "too_large": "Send less at a time.",
}


class Update(Struct):
    progress: float = 0
    total: float | None = None
    message: str | None = None


class Message(Struct):
    id: int | str | None = None
    method: str | None = None
    params: Update | None = None
    result: dict[str, Any] | None = None
    error: Any = None


_decode = msgspec.json.Decoder(Message).decode


class Explained(CallError):
    """A failure in the bridge's own words. The HTTP client's name the host and a resource's settings."""

    audit_ref: str | None = None


class RemoteGateway:
    def __init__(self, link: Link) -> None:
        self._link = link

    def server(self) -> Server[Any]:
        return tool_server(self._list, self._call)

    async def refuse_oversized(self) -> dict[str, Any]:
        return _failure("", too_large()) | results.COMPLETE

    async def _list(self, context: Context) -> dict[str, Any]:
        return results.for_client(context, await self._ask("tools/list", {}, None), NAME)

    async def _call(self, context: Context, params: Mapping[str, Any], progress: Progress | None) -> dict[str, Any]:
        # Neither the client's capabilities nor its answers to questions travel, so it can approve nothing.
        meta = {key: value for key, value in (params.get("_meta") or {}).items() if not key.startswith("io.")}
        sent = {"name": params["name"], "arguments": params.get("arguments") or {}, "_meta": meta}
        try:
            result = await self._ask("tools/call", sent, progress)
        except CallError as error:
            result = _failure(params["name"][:200], error)
        return results.for_client(context, result, NAME)

    async def _ask(self, method: str, params: dict[str, Any], progress: Progress | None) -> dict[str, Any]:
        try:
            async with self._link.turn() as (http, origin, token):
                headers = _HEADERS | {"authorization": f"Bearer {token.reveal()}"}
                body = msgspec.json.encode({"jsonrpc": "2.0", "id": _ID, "method": method, "params": params})
                try:
                    with await http.stream(
                        "POST", f"{origin}/mcp", headers=headers, body=body, max_bytes=MAX_REPLY_BYTES
                    ) as stream:
                        return _result(await _reply(stream, progress), method)
                except CallError as error:
                    raise _in_own_words(error) from None
        except ConfigError as error:
            code: Code = "unauthenticated" if isinstance(error, BadCredential) else "source_unavailable"
            raise CallError(code, str(error)) from None


async def _reply(stream: Stream, progress: Progress | None) -> Message | None:
    if stream.status != 200:
        raise await _refusal(stream)
    with suppress(*_UNREADABLE):
        if not stream.headers.get("content-type", "").startswith("text/event-stream"):
            return _decode(await stream.read())
        answer, pending = None, bytearray()
        async for chunk in stream.chunks():  # to its end, so that the connection can be used again
            pending += chunk
            if b"\n" not in chunk:
                continue
            *lines, pending = pending.split(b"\n")
            # The gateway sends each message on one line.
            for message in (_decode(line[5:]) for line in lines if line.startswith(b"data:") and line[5:].strip()):
                if message.method is None:
                    answer = message
                elif message.method == "notifications/progress" and progress and (update := message.params):
                    await progress(update.progress, update.total, update.message)
        return answer
    return None


def _result(reply: Message | None, method: str) -> dict[str, Any]:
    if reply and reply.id == _ID and (result := reply.result) is not None:
        listed = result.get("tools") if method == "tools/list" else result.get("content", [])
        if isinstance(listed, list) and isinstance(result.get("_meta", {}), dict) and "resultType" not in result:
            return result
    if reply and reply.error:
        raise Explained("source_rejected", "The gateway rejected the request. Its log has the reason.", uncertain=True)
    raise Explained("source_unavailable", _NOT_GRANTLINE, uncertain=True)


async def _refusal(stream: Stream) -> Explained:
    """Of a refusal's body, only its code and its `audit_ref` are passed on."""
    seconds = retry_after(stream.headers)
    facts = f"HTTP {stream.status}" + (f", retry after {seconds} s" if seconds else "")
    with suppress(*_UNREADABLE):
        said = msgspec.json.decode(await stream.read(), type=Result)
        if said.error:
            mend = _MENDS.get(said.error.code, "Try again later, or ask the operator.")
            message = f"The gateway refused the request ({facts}). {mend}"
            refusal = Explained(said.error.code, message, uncertain=stream.status >= 500)
            refusal.audit_ref = said.audit_ref if _AUDIT_REF.fullmatch(said.audit_ref or "") else None
            return refusal
    code: Code = "rate_limited" if stream.status == 429 else "source_unavailable"
    return Explained(code, f"{_NOT_GRANTLINE} ({facts})", uncertain=not 400 <= stream.status < 500)


def _in_own_words(error: CallError) -> CallError:
    if isinstance(error, Explained):
        return error
    if error.code == "too_large":
        message = f"The reply is over the bridge's limit of {MAX_REPLY_BYTES >> 20} MiB. Ask for less."
    elif error.uncertain:
        message = "The connection to the gateway broke."
    else:
        message = "No TLS 1.3 connection was made. Check the network, `endpoint`, `servername` and `caFile`."
    return CallError(error.code, message, uncertain=error.uncertain)


def _failure(name: str, error: CallError) -> dict[str, Any]:
    effect = " The gateway may have acted on the call." if error.uncertain else " Nothing was done."
    result = Result.failure(name, error.code, error.message + ("" if "Nothing was done" in error.message else effect))
    result.audit_ref = error.audit_ref if isinstance(error, Explained) else None
    return results.failure(result)
