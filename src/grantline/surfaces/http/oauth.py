"""Whom a bearer token stands for, and what tells an OAuth client where to get one: metadata, and challenges."""

from functools import partial

from grantline.contract.errors import CallError
from grantline.contract.result import Result
from grantline.gateway.admission import Identify
from grantline.gateway.service import Service
from grantline.policy.evaluator import Caller
from grantline.surfaces.http.exchange import Exchange

METADATA = "/.well-known/oauth-protected-resource"
_CHALLENGES = {"unauthenticated": "invalid_token", "denied": "insufficient_scope"}


async def metadata(service: Service, exchange: Exchange) -> None:
    identity = service.config.settings.identity
    if identity is None:
        return await exchange.reply(404, Result.failure("", "not_found", "This gateway takes only leases' tokens."))
    document = {
        "resource": identity.audience if "://" in identity.audience else f"{service.public_url}/mcp",
        "authorization_servers": [identity.issuer],
        "bearer_methods_supported": ["header"],
        "resource_name": "Grantline",
    }
    return await exchange.reply(
        200, document | ({"scopes_supported": identity.required_scopes} if identity.required_scopes else {})
    )


def identify(service: Service, exchange: Exchange) -> Identify:
    return partial(caller_of, service, exchange)


async def caller_of(service: Service, exchange: Exchange) -> Caller:
    """Whom the request's bearer token stands for. A refusal leaves its challenge on the exchange."""
    try:
        exchange.caller = caller = await service.admission.by_token(exchange.token)
        return caller
    except CallError as refusal:
        if refusal.code in _CHALLENGES:
            exchange.challenge = _challenge(service, _CHALLENGES[refusal.code] if exchange.token else None)
        raise


def _challenge(service: Service, error: str | None) -> bytes:
    parts = [f'error="{error}"'] if error else []
    if identity := service.config.settings.identity:
        parts.append(f'resource_metadata="{service.public_url}{METADATA}/mcp"')
        if identity.required_scopes:
            parts.append(f'scope="{" ".join(identity.required_scopes)}"')
    return f"Bearer {', '.join(parts)}".strip().encode()
