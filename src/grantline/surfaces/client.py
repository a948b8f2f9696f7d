"""The Python surface for a gateway that runs elsewhere."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import msgspec

from grantline.contract.errors import CallError
from grantline.contract.result import Result
from grantline.guards.credentials import Secret
from grantline.guards.http import Http
from grantline.guards.limits import MAX_ARGUMENT_BYTES, too_deep, too_large
from grantline.surfaces.toolkit import Toolkit

T = TypeVar("T")

_MAX_REPLY_BYTES = 64 << 20


class Client(Toolkit):
    """`async with Client(url, token=...) as client:` gives the calls of `Gateway`, with "tool" access."""

    def __init__(self, url: str, *, token: str, timeout: float = 300, ca_file: str | Path | None = None) -> None:
        self._url = url.rstrip("/").removesuffix("/mcp")
        self._token, self._timeout = Secret(token.strip()), timeout
        self._http = Http([self._url], ca_file=Path(ca_file) if ca_file else None)

    async def __aenter__(self) -> Self:
        await self._http.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._http.__aexit__(*exception)

    async def invoke(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        session_id: str | None = None,
        workflow_run: str | None = None,
        traceparent: str | None = None,
        idempotency_key: str | None = None,
    ) -> Result:
        """A refusal or a failure is a result too. One without an `audit_ref` did not come from the gateway's road."""
        given = {
            "Session-Id": session_id,
            "Workflow-Run": workflow_run,
            "traceparent": traceparent,
            "Idempotency-Key": idempotency_key,
        }
        headers = {header: str(value) for header, value in given.items() if value}
        try:
            return await self._ask("POST", f"/v1/invoke/{quote(name, safe='')}", Result, _body(arguments), headers)
        except CallError as error:
            doubt = " The gateway may have acted on the call." if error.uncertain else ""
            return Result.failure(name, error.code, error.message + doubt)

    async def capabilities(self) -> list[dict[str, Any]]:
        """What this token may call. Raises `CallError`."""
        return await self._ask("GET", "/v1/capabilities", list[dict[str, Any]])

    async def derive_lease(self, **terms: Any) -> dict[str, str]:
        """A narrower lease for a sub-agent: `{id, token, expires_at}`. Raises `CallError`."""
        return await self._ask("POST", "/v1/leases", dict[str, str], _body(terms))

    async def _agents_tools(self) -> list[dict[str, Any]]:
        return await self.capabilities()

    async def _agents_call(self, name: str, arguments: Any, context: dict[str, Any]) -> Result:
        return await self.invoke(name, arguments, **context)

    async def _ask(
        self,
        method: str,
        path: str,
        shape: type[T],
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> T:
        headers = {
            "Authorization": f"Bearer {self._token.reveal()}",
            "Content-Type": "application/json",
            **(headers or {}),
        }
        try:
            async with asyncio.timeout(self._timeout):
                reply = await self._http.request(
                    method, self._url + path, headers=headers, body=body, max_bytes=_MAX_REPLY_BYTES
                )
            is_refusal = reply.status >= 400 and shape is not Result
            if is_refusal and (error := msgspec.json.decode(reply.body, type=Result).error):
                raise CallError(error.code, error.message)
            return msgspec.json.decode(reply.body, type=shape)
        except TimeoutError:
            raise CallError("timeout", f"The gateway did not answer in {self._timeout:g} s.", uncertain=True) from None
        except msgspec.DecodeError:
            message = f"{self._url} answered {reply.status}, but not as Grantline does. Check the URL."
            raise CallError("source_unavailable", message, uncertain=True) from None


def _body(arguments: Mapping[str, Any] | bytes | None) -> bytes:
    try:
        sent = dict(arguments) if isinstance(arguments, Mapping) else arguments
        body = sent if isinstance(sent, bytes) else msgspec.json.encode(sent)
    except RecursionError:
        raise too_deep() from None
    except (TypeError, ValueError) as error:
        raise CallError("invalid_arguments", f"The arguments are not valid JSON: {error}.") from None
    if len(body) > MAX_ARGUMENT_BYTES:
        raise too_large()
    return body
