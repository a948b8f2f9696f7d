"""The REST surface."""

import msgspec

from grantline.contract.errors import CallError
from grantline.contract.invocation import Invocation
from grantline.contract.times import Duration
from grantline.gateway.service import Service
from grantline.policy.leases import DEFAULT_TTL, Terms
from grantline.surfaces.http.exchange import Exchange
from grantline.surfaces.http.oauth import identify
from grantline.surfaces.mcp.tools import context_of

INVOKE = "/v1/invoke/"


class LeaseRequest(Terms, frozen=True):
    ttl: float | str = DEFAULT_TTL
    label: str | None = None


async def invoke(service: Service, exchange: Exchange) -> None:
    name = exchange.scope["path"].partition(INVOKE)[2]
    invocation = Invocation(
        name=name, arguments=await exchange.body(), surface="rest", **context_of(exchange.headers, {})
    )
    await exchange.reply_with(
        await exchange.while_connected(service.road.call(invocation, identify(service, exchange)))
    )


async def capabilities(service: Service, exchange: Exchange) -> None:
    view = await service.view(identify(service, exchange), "rest")
    listing = await view.remembered("capabilities", lambda: msgspec.json.encode(service.capabilities(view)))
    await exchange.reply(200, msgspec.Raw(listing))


async def derive_lease(service: Service, exchange: Exchange) -> None:
    caller = await identify(service, exchange)()
    try:
        asked = msgspec.json.decode(await exchange.body() or b"{}", type=LeaseRequest)
        ttl = Duration.parse(asked.ttl)
    except (ValueError, msgspec.DecodeError) as error:
        raise CallError("invalid_arguments", f"That is not a request for a lease: {str(error)[:200]}") from None
    terms = Terms(**{name: getattr(asked, name) for name in Terms.__struct_fields__})
    child = caller.lease.child(terms, ttl, asked.label)
    await exchange.reply(201, await service.admission.issue(child, caller.principal.user))
