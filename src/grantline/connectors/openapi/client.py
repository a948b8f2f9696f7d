"""One call's dealings with the API: its credential, its fixed headers and its document."""

import asyncio
import secrets
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from grantline.config.parsing import resolve_path
from grantline.connectors.api import Finding
from grantline.connectors.callbacks import standard_webhook
from grantline.connectors.openapi.endpoint import Unusable
from grantline.connectors.openapi.settings import Auth, OpenApiSettings
from grantline.connectors.vendor import Api, Request, Token
from grantline.contract.errors import CallError
from grantline.contract.schemas import digest
from grantline.guards.credentials import Secret

if TYPE_CHECKING:
    from grantline.connectors.openapi.document import Document

MAX_DOCUMENT_BYTES = 64 << 20
_MAX_NAMES = 30


class HttpApi(Api[OpenApiSettings]):
    name = "The API"

    def sign(self, request: Request, token: Token) -> Request:
        match self.settings.auth:
            case "basic":
                return self.with_headers(request, {"Authorization": self.basic(token.value)})
            case "path":
                return replace(request, path=f"/{quote(token.value.strip('/'), safe='/:')}{request.path}")
            case "signature":
                return self.with_headers(request, self._signature(request, token))
            case Auth(header=str(header), scheme=scheme):
                return self.with_headers(
                    request, {header: f"{scheme.strip()} {token.value}" if scheme else token.value}
                )
            case Auth(query=str(name)):
                return self.with_query(request, {name: token.value})
        return super().sign(request, token)

    def addressed(self, request: Request) -> Request:
        """With the resource's own headers. A call with no path goes to `url` exactly as it is written."""
        fixed = {name: self.call.credential(value).reveal() for name, value in self.settings.headers.items()}
        bare = not request.path and self.settings.auth != "path" and self.settings.url.endswith("/")
        return replace(request, path="/" if bare else request.path, headers={**request.headers, **fixed})

    async def chosen(self) -> dict[str, dict[str, Any]]:
        if not self.settings.document:
            return {}
        return await asyncio.to_thread((await self._document()).chosen, self.settings)

    async def probe(self) -> Iterable[Finding]:
        await self.token()
        if not self.settings.document:
            return ()
        document, pins = await self._document(), self.connection.context.pins
        now = await asyncio.to_thread(document.chosen, self.settings)
        if not now:
            names = [each.name for each in document.operations]
            return [
                Finding("warning", f"`tools` matches none of the document's {len(names)} operations: {_some(names)}.")
            ]
        stale = [name for name in now | pins if name not in pins or pins[name].hash != digest(now.get(name))]
        message = f"The document and the lock differ in: {_some(stale)}. Calls follow the lock. Run `grantline pin`."
        return [Finding("warning", message)] if stale else ()

    async def _document(self) -> "Document":
        from grantline.connectors.openapi.document import Document

        try:
            content = await (self._fetch(url) if (url := self.settings.document_url) else asyncio.to_thread(self._read))
            return await asyncio.to_thread(Document, content)
        except Unusable as flaw:
            key = f"resources.{self.connection.context.resource}.document"
            raise CallError("source_unavailable", f"{key}: {self.settings.document} {flaw}") from None

    def _read(self) -> bytes:
        path = resolve_path(self.settings.document or "", self.connection.context.folder)
        try:
            if not path.is_file() or path.stat().st_size > MAX_DOCUMENT_BYTES:
                raise Unusable(f"is not a file of at most {MAX_DOCUMENT_BYTES >> 20} MiB.")
            return path.read_bytes()
        except OSError as error:
            raise Unusable(f"cannot be read: {error.strerror}.") from None

    async def _fetch(self, url: str) -> bytes:
        """By a client of its own, so that no call can be redirected to the document's host."""
        from grantline.guards.http import Http

        request, at_home = Request("GET", url), urlsplit(url)[:2] == urlsplit(self.site)[:2]
        async with Http([url], ca_file=self.settings.ca_file if at_home else None) as http:
            reply = await http.request("GET", url, max_bytes=MAX_DOCUMENT_BYTES)
            if reply.status in (401, 403) and at_home and self.settings.auth != "path":
                request, token = self.addressed(request), await self.token()
                request = self.sign(request, token) if token else request
                reply = await http.request(
                    "GET", request.url(""), headers=request.headers, max_bytes=MAX_DOCUMENT_BYTES
                )
        if reply.status != 200:
            raise Unusable(f"answered with status {reply.status}.")
        return reply.body

    def _signature(self, request: Request, token: Token) -> dict[str, str]:
        """Standard Webhooks. The action's id lets the receiver drop a repeat, and settle the action by a callback."""
        message_id, now = self.call.action_id or f"msg_{secrets.token_hex(10)}", datetime.now(UTC)
        signature = standard_webhook(Secret(token.value)).sign(message_id, now, (request.content()[1] or b"").decode())
        return {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": signature,
        }


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + (", …" if len(names) > _MAX_NAMES else "")
