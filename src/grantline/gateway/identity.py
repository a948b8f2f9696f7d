"""Checks tokens from the team's OpenID provider. They prove who is calling, and go no further."""

import asyncio
import time
from typing import Any
from urllib.parse import urlsplit

import jwt
import msgspec

from grantline.config.policy import Identity
from grantline.contract.errors import CallError
from grantline.guards.http import Http
from grantline.policy.leases import Subject

MAX_TOKEN_BYTES = 16 << 10
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_KEYS_FRESH_SECONDS = 300
_KEYS_USABLE_SECONDS = 3600  # while the provider is down
_REFETCH_SECONDS = 1  # so that made-up key ids cannot flood the provider
_FETCH_SECONDS = 5
_LEEWAY_SECONDS = 60  # for a provider's clock that runs ahead; expiry gets none


class Provider:
    def __init__(self, identity: Identity) -> None:
        self.settings = identity
        self._keys: list[dict[str, Any]] = []
        self._fetched_at = self._tried_at = float("-inf")
        self._fetching = asyncio.Lock()

    async def caller(self, token: str) -> tuple[Subject, float]:
        """Whom an access token is for, and when it expires."""
        claims = await self.claims(token, self.settings.audience)
        held = {*_values(claims, "scope", " "), *_values(claims, "scp", " ")}
        if missing := set(self.settings.required_scopes) - held:
            raise CallError("denied", f"The token lacks the scope `{min(missing)}`. Sign in again with it.")
        return self.subject(claims), float(claims["exp"])

    async def claims(self, token: str, audience: str) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token[:MAX_TOKEN_BYTES])
            key = await self._key(header.get("kid"))
            if header.get("alg") not in _ALGORITHMS or key.get("alg", header["alg"]) != header["alg"]:
                raise jwt.InvalidAlgorithmError
            claims = jwt.decode(
                token,
                jwt.PyJWK(key, header["alg"]),
                _ALGORITHMS,
                {"require": ["exp", "iss", "aud"]},
                audience=audience,
                issuer=self.settings.issuer,
                leeway=_LEEWAY_SECONDS,
            )
            if float(claims["exp"]) <= time.time():
                raise jwt.ExpiredSignatureError
        except jwt.ExpiredSignatureError:
            raise CallError("unauthenticated", "The token has expired. Get a new one.") from None
        except (jwt.InvalidAudienceError, jwt.InvalidIssuerError):
            raise CallError(
                "unauthenticated", f"The token is not from {self.settings.issuer} for {audience}."
            ) from None
        except (jwt.PyJWTError, ValueError, TypeError):
            raise CallError("unauthenticated", "The token is not one that the identity provider signed.") from None
        return claims

    def subject(self, claims: dict[str, Any]) -> Subject:
        settings = self.settings
        user = next(iter(_values(claims, settings.user_claim)), "")
        if not 0 < len(user) <= 200 or not user.isprintable():
            raise CallError("unauthenticated", f"The token names no user in `{settings.user_claim}`.")
        if settings.user_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise CallError("unauthenticated", "The token's e-mail address has not been verified.")
        return Subject(
            user,
            settings.issuer,
            _values(claims, settings.roles_claim, " " if settings.roles_claim == "scope" else None),
            _values(claims, settings.departments_claim),
            next(iter(_values(claims, settings.organisation_claim)), None),
        )

    async def discovery(self) -> dict[str, Any]:
        document = await self._get(self.settings.issuer.rstrip("/") + "/.well-known/openid-configuration")
        if document.get("issuer") != self.settings.issuer:
            raise CallError("source_unavailable", "The provider's own name differs from `identity.issuer`. Mend that.")
        return document

    async def _key(self, key_id: object) -> dict[str, Any]:
        def known() -> list[dict[str, Any]]:
            return [key for key in self._keys if key_id in (None, key.get("kid")) and key.get("use", "sig") == "sig"]

        if not known() or time.monotonic() > self._fetched_at + _KEYS_FRESH_SECONDS:
            asked_at = time.monotonic()
            async with self._fetching:
                if self._tried_at < asked_at:
                    await asyncio.sleep(self._tried_at + _REFETCH_SECONDS - asked_at if self._keys else 0)
                    try:
                        await self._fetch_keys()
                    except CallError:
                        if self._keys_are_too_old:
                            raise
        if self._keys_are_too_old:
            raise CallError("source_unavailable", "The identity provider's keys cannot be fetched. Try again soon.")
        if len(keys := known()) != 1:
            raise jwt.InvalidKeyError
        return keys[0]

    @property
    def _keys_are_too_old(self) -> bool:
        return time.monotonic() > self._fetched_at + _KEYS_USABLE_SECONDS

    async def _fetch_keys(self) -> None:
        try:
            url = self.settings.jwks_url or str((await self.discovery()).get("jwks_uri"))
            if not self.settings.jwks_url and urlsplit(url)[:2] != urlsplit(self.settings.issuer)[:2]:
                raise CallError("source_unavailable", "The provider keeps its keys elsewhere. Set `identity.jwks_url`.")
            self._keys = [key for key in (await self._get(url)).get("keys", ()) if isinstance(key, dict)]
            self._fetched_at = time.monotonic()
        finally:
            self._tried_at = time.monotonic()

    async def _get(self, url: str) -> dict[str, Any]:
        try:
            async with asyncio.timeout(_FETCH_SECONDS), Http([url], ca_file=self.settings.ca_file) as http:
                reply = await http.request("GET", url, max_bytes=1 << 20)
            if reply.status == 200:
                return msgspec.json.decode(reply.body, type=dict[str, Any])
        except (TimeoutError, msgspec.DecodeError):
            pass
        raise CallError("source_unavailable", f"The identity provider gave no usable answer at {url}.")


def _values(claims: dict[str, Any], name: str | None, separator: str | None = None) -> tuple[str, ...]:
    """A claim as a list of texts. Its name may be a dotted path, as in `realm_access.roles`."""
    value: Any = claims
    for step in [name] if name in claims else (name or "").split("."):
        value = value.get(step) if isinstance(value, dict) else None
    if isinstance(value, str):
        return tuple(value.split(separator)) if separator else (value,)
    return tuple(each for each in value if isinstance(each, str)) if isinstance(value, list) else ()
