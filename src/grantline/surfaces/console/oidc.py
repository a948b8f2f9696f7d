"""OpenID Connect's authorization code flow, with PKCE, state and nonce."""

import asyncio
import secrets
from collections.abc import Mapping
from hmac import compare_digest
from typing import Any, Self
from urllib.parse import urlencode

import msgspec
from yarl import URL

from grantline.config.settings import BadSetting, check_url
from grantline.contract.errors import CallError
from grantline.gateway.oauth.server import basic_authorization, pkce_challenge
from grantline.gateway.service import Service
from grantline.guards.http import Http
from grantline.policy.leases import Subject
from grantline.surfaces.console.visit import ROOT

_EXCHANGE_SECONDS = 10


class Flow:
    """One browser's attempt. Its secrets all derive from a seed in that browser's cookie, so no process keeps any."""

    def __init__(self, service: Service, seed: str) -> None:
        identity = service.config.settings.identity
        if identity is None or identity.client_id is None:
            raise CallError("not_found", "No identity provider is set up for the console. Set `identity.client_id`.")
        self.seed, self._service, self._identity, self._client = seed, service, identity, identity.client_id
        self._return_to = f"{service.public_url}{ROOT}/callback"
        derive = service.store.keys.hasher("sign-in", 32)
        self._state, self._nonce, self._verifier = (
            derive(f"{use} {seed}".encode(errors="replace")).hex() for use in ("state", "nonce", "verifier")
        )

    @classmethod
    def new(cls, service: Service) -> Self:
        return cls(service, secrets.token_urlsafe(32))

    async def address(self) -> str:
        discovery = await self._service.admission.provider.discovery()
        offered = discovery.get("scopes_supported") or ("profile", "email")
        wanted = dict.fromkeys(("profile", "email", self._identity.roles_claim))
        query = {
            "response_type": "code",
            "client_id": self._client,
            "redirect_uri": self._return_to,
            "scope": " ".join(["openid", *(scope for scope in wanted if scope in offered)]),
            "state": self._state,
            "nonce": self._nonce,
            **pkce_challenge(self._verifier),
        }
        return str(URL(_endpoint(discovery, "authorization_endpoint")).update_query(query))

    async def finish(self, answer: Mapping[str, str]) -> Subject:
        if not self.seed or not compare_digest(answer.get("state", "").encode(), self._state.encode()):
            start = f"{self._service.public_url}{ROOT}"
            raise _refusal(f"This sign-in was not started in this browser, or took too long. Start again at {start}.")
        if answer.get("iss", self._identity.issuer) != self._identity.issuer or "code" not in answer:
            raise _refusal("The identity provider did not sign you in.")
        provider = self._service.admission.provider
        claims = await provider.claims(await self._id_token(answer["code"]), self._client)
        if claims.get("nonce") != self._nonce or claims.get("azp", self._client) != self._client:
            raise _refusal("The identity provider's answer is for another sign-in.")
        return provider.subject(claims)

    async def _id_token(self, code: str) -> str:
        discovery = await self._service.admission.provider.discovery()
        url = _endpoint(discovery, "token_endpoint")
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": self._return_to}
        form |= {"code_verifier": self._verifier, "client_id": self._client}
        headers = {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
        if self._identity.client_secret:
            secret = self._service.redactors.credentials.read(self._identity.client_secret).reveal()
            if "client_secret_basic" in discovery.get("token_endpoint_auth_methods_supported", ["client_secret_basic"]):
                headers["authorization"] = basic_authorization(form.pop("client_id"), secret)
            else:
                form["client_secret"] = secret
        try:
            async with asyncio.timeout(_EXCHANGE_SECONDS), Http([url], ca_file=self._identity.ca_file) as http:
                reply = await http.request("POST", url, headers=headers, body=urlencode(form).encode())
            tokens = msgspec.json.decode(reply.body, type=dict[str, Any])
        except (TimeoutError, msgspec.DecodeError):
            raise CallError("source_unavailable", "The identity provider gave no usable answer. Try again.") from None
        if tokens.get("error") == "invalid_client":
            raise _refusal("The identity provider refuses the console's `client_id` or `client_secret`. Mend them.")
        if reply.status != 200 or not isinstance(token := tokens.get("id_token"), str):
            raise _refusal("The identity provider did not confirm this sign-in. Start again.")
        return token


def _endpoint(discovery: dict[str, Any], name: str) -> str:
    try:
        check_url(name, url := str(discovery.get(name)), private=True)
    except BadSetting as mistake:
        raise CallError("source_unavailable", f"The identity provider's `{name}` {mistake}") from None
    return url


def _refusal(message: str) -> CallError:
    return CallError("unauthenticated", message)
