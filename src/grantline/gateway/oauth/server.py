"""A resource's authorisation server: where its endpoints are, and what they answer."""

import asyncio
import re
import time
from base64 import b64encode, urlsafe_b64encode
from contextlib import suppress
from hashlib import sha256
from typing import Annotated, Literal, TypeVar
from urllib.parse import quote_plus, urlencode, urlsplit

import msgspec
from msgspec import Meta, Struct

from grantline.config.settings import THIS_MACHINE, BadSetting, check_url
from grantline.contract.errors import CallError
from grantline.gateway.resources import Resource
from grantline.store.grants import Client, Tokens

T = TypeVar("T")

REQUEST_SECONDS = 10
_MAX_REPLY_BYTES = 256 << 10
_ASSUMED_LIFETIME = 3600
_NEVER = 1e11
_MAX_MARGIN_SECONDS = 120
_ERROR_CODE = re.compile(r"[a-z_]{1,40}")
_MENDS = {
    "invalid_client": "Check `client_id`, `client_secret` and `client_auth`.",
    "invalid_client_metadata": "Check `scopes`, or register a client there and set `client_id`.",
    "invalid_redirect_uri": "It does not allow the way back. Register a client there, and set `client_id`.",
    "invalid_scope": "Check `scopes`.",
    "invalid_target": "Check `resource` and `audience`.",
    "unauthorized_client": "Allow this client the flow there.",
    "unsupported_grant_type": "Check `flow`, and that the client is allowed it there.",
}
_DEAD_GRANT = ("invalid_grant", "bad_refresh_token")  # the second is GitHub's word for it

Endpoint = Literal["authorization_endpoint", "token_endpoint", "revocation_endpoint"]
_AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post")
_PLAIN_URL = r"^https?://[\w.:/~%-]{1,200}\Z"


class DeadGrant(CallError):
    """The code, refresh token or caller's token is of no more use."""


class Metadata(Struct):
    issuer: str | None = None
    authorization_endpoint: str | None = None
    token_endpoint: str | None = None
    revocation_endpoint: str | None = None
    registration_endpoint: str | None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)
    code_challenge_methods_supported: tuple[str, ...] = ("S256",)
    authorization_response_iss_parameter_supported: bool = False


class _Source(Struct):
    """What a source publishes of itself (RFC 9728)."""

    authorization_servers: Annotated[list[Annotated[str, Meta(pattern=_PLAIN_URL)]], Meta(min_length=1)]


class _Answer(Struct):
    access_token: Annotated[str, Meta(pattern=r"^[!-~]{1,16384}\Z")] | None = None
    token_type: str | None = None
    refresh_token: str | None = None
    expires_in: Annotated[float, Meta(ge=0, le=_NEVER)] | None = None
    error: str | None = None


class AuthServer:
    def __init__(self, resource: Resource) -> None:
        assert resource.settings.oauth
        self.settings, self._name, self._credentials = resource.settings.oauth, resource.name, resource.credentials
        self._metadata = Metadata() if self.settings.token_url and not self.settings.issuer else None
        self.url: str | None = getattr(resource.settings, "url", None)
        """Where the tokens go."""
        indicator = self.settings.resource
        if indicator is None and resource.settings.kind == "mcp":  # the protocol requires it
            indicator = self.url
        self.target = _given(resource=indicator, audience=self.settings.audience)
        """The parameters that say what a token is for."""
        self.wanted = self.target | _given(scope=" ".join(self.settings.scopes))
        """The same with the scopes, for a new grant."""

    async def metadata(self) -> Metadata:
        issuer = self.settings.issuer
        self._metadata = self._metadata or await (self._discover(issuer) if issuer else self._of_source())
        return self._metadata

    async def endpoint(self, name: Endpoint) -> str:
        key = name.replace("endpoint", "url")
        url: str = getattr(self.settings, key) or getattr(await self.metadata(), name) or ""
        if not _is_private(url):
            raise self.failure(f"names no https:// `{name}`. Set `{key}`.")
        return url

    async def register(self, return_to: str) -> Client:
        """One for each sign-in: it fits that way back exactly, and no stale one can strand a browser at the server."""
        metadata = await self.metadata()
        if not _is_private(url := metadata.registration_endpoint or ""):
            raise self.failure("does not let clients register themselves. Register one there, and set `client_id`.")
        offered = metadata.token_endpoint_auth_methods_supported
        method = next((each for each in _AUTH_METHODS if each in offered), "none")
        wish = {
            "client_name": "Grantline",
            "application_type": "native" if urlsplit(return_to).hostname in THIS_MACHINE else "web",
            "redirect_uris": [return_to],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
            **_given(scope=" ".join(self.settings.scopes)),
        }
        status, body = await self._request("POST", url, {"Content-Type": "application/json"}, msgspec.json.encode(wish))
        if status in (200, 201) and (client := _decoded(body, Client)):
            client.token_endpoint_auth_method = client.token_endpoint_auth_method or method
            return client
        error = (_decoded(body, _Answer) or _Answer()).error or ""
        mend = _MENDS.get(error, "Try again, or register one there and set `client_id`.")
        raise self.failure(f"registered no client (HTTP {status}, {shown_code(error)}). {mend}")

    async def tokens(self, form: dict[str, str], registered: Client | None = None) -> Tokens:
        asked_at = time.time()
        status, body = await self._post(await self.endpoint("token_endpoint"), form, registered)
        answer = _decoded(body, _Answer) or _Answer()
        if answer.error and status < 500 and status != 429:
            said = f"refused ({shown_code(answer.error)}). {_MENDS.get(answer.error, 'Its log will say why.')}"
            forgotten = registered and answer.error == "invalid_client"
            raise self.failure(said, DeadGrant if forgotten or answer.error in _DEAD_GRANT else CallError)
        if status != 200 or not answer.access_token:
            raise self.failure(f"gave no token (HTTP {status}). Try again, or check `issuer` and `token_url`.")
        if (answer.token_type or "").lower() in ("dpop", "n_a"):
            raise self.failure("gave a token that is not a bearer token. Have it issue those to this client.")
        refresh = answer.refresh_token or form.get("refresh_token")
        renewable = refresh or form["grant_type"] != "authorization_code"
        lifetime = answer.expires_in or (_ASSUMED_LIFETIME if renewable else _NEVER)
        margin = min(lifetime / 5, _MAX_MARGIN_SECONDS) if renewable else 0
        ends = asked_at + lifetime
        return Tokens(access=answer.access_token, refresh=refresh, renew_at=ends - margin, expires_at=ends)

    async def revoke(self, tokens: Tokens, registered: Client | None) -> bool:
        """Whether the server confirmed it."""
        hint = "refresh_token" if tokens.refresh else "access_token"
        with suppress(CallError):
            form = {"token": tokens.refresh or tokens.access, "token_type_hint": hint}
            return (await self._post(await self.endpoint("revocation_endpoint"), form, registered))[0] == 200
        return False

    def failure(self, problem: str, kind: type[CallError] = CallError) -> CallError:
        """The source itself was not reached, so a write that meets this may be sent later."""
        return kind("source_unavailable", f"The authorisation server of `{self._name}` {problem}")

    async def _of_source(self) -> Metadata:
        """A source may be its own authorisation server. Any other site that it names is the operator's to accept."""
        if not self.url or not _is_private(self.url):
            raise self.failure("is not named. Set `issuer`.")
        parts = urlsplit(self.url.rstrip("/"))
        issuer = site = f"{parts.scheme}://{parts.netloc}"
        for path in dict.fromkeys((parts.path, "")):
            status, body = await self._request("GET", f"{site}/.well-known/oauth-protected-resource{path}", {})
            if status == 200 and (source := _decoded(body, _Source)):
                issuer = source.authorization_servers[0]
                break
        if f"{issuer}/".startswith(f"{site}/"):
            found = await self._discover(issuer)
            urls = (getattr(found, name) for name in found.__struct_fields__ if name.endswith("_endpoint"))
            if all(url.startswith(f"{site}/") for url in urls if url):
                return found
        raise self.failure(f'is on another site. If you trust it, set `issuer = "{issuer}"`, and pin.')

    async def _discover(self, issuer: str) -> Metadata:
        parts = urlsplit(issuer.rstrip("/"))
        site, path = f"{parts.scheme}://{parts.netloc}", parts.path
        for url in dict.fromkeys(
            (
                f"{site}/.well-known/oauth-authorization-server{path}",
                f"{site}/.well-known/openid-configuration{path}",
                f"{site}{path}/.well-known/openid-configuration",
            )
        ):
            status, body = await self._request("GET", url, {})
            if status == 200 and (found := _decoded(body, Metadata)) and found.issuer:
                if found.issuer.rstrip("/") != issuer.rstrip("/"):
                    raise self.failure("calls itself by another name than `issuer`. Mend that.")
                return found
        raise self.failure("publishes no metadata. Check `issuer`, or set the endpoints' URLs in its place.")

    async def _post(self, url: str, form: dict[str, str], registered: Client | None) -> tuple[int, bytes]:
        client, headers = registered or await self._configured(), {"Content-Type": "application/x-www-form-urlencoded"}
        proof = _given(client_id=client.client_id, client_secret=client.client_secret)
        if client.client_secret and client.token_endpoint_auth_method == "client_secret_basic":
            proof, headers["Authorization"] = {}, basic_authorization(client.client_id, client.client_secret)
        return await self._request("POST", url, headers, urlencode(form | proof, errors="replace").encode())

    async def _configured(self) -> Client:
        settings = self.settings
        assert settings.client_id
        if not settings.client_secret:
            return Client(client_id=settings.client_id)
        secret, how = self._credentials.read(settings.client_secret).reveal(), settings.client_auth
        if not how:
            offered = (await self.metadata()).token_endpoint_auth_methods_supported
            how = "basic" if "client_secret_basic" in offered else "post"
        return Client(
            client_id=settings.client_id, client_secret=secret, token_endpoint_auth_method=f"client_secret_{how}"
        )

    async def _request(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None = None
    ) -> tuple[int, bytes]:
        from grantline.guards.http import Http

        headers = {"Accept": "application/json", **headers}
        try:
            http = Http([url], ca_file=self.settings.ca_file, redirects=body is None)
            async with asyncio.timeout(REQUEST_SECONDS), http:
                reply = await http.request(method, url, headers=headers, body=body, max_bytes=_MAX_REPLY_BYTES)
        except TimeoutError:
            raise self.failure(f"did not answer within {REQUEST_SECONDS} s. Try again.") from None
        except CallError as error:
            reason = error.message.replace("the resource's `url`", "`issuer` or `token_url`")
            raise self.failure(f"failed: {reason}") from None
        return reply.status, reply.body


def basic_authorization(client_id: str, secret: str) -> str:
    """Unlike HTTP's own, OAuth's has each part encoded as in a form."""
    return "Basic " + b64encode(f"{quote_plus(client_id)}:{quote_plus(secret)}".encode()).decode()


def pkce_challenge(verifier: str) -> dict[str, str]:
    challenge = urlsafe_b64encode(sha256(verifier.encode()).digest()).decode().rstrip("=")
    return {"code_challenge": challenge, "code_challenge_method": "S256"}


def shown_code(code: str) -> str:
    """A server's own words could address the agent, so only a mere identifier is passed on."""
    return code if _ERROR_CODE.fullmatch(code) else "no reason given"


def _is_private(url: str) -> bool:
    try:
        check_url("url", url, private=True)
    except BadSetting:
        return False
    return True


def _decoded(body: bytes, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(body, type=shape, strict=False)
    except ValueError:
        return None


def _given(**values: str | None) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}
