"""What the kinds of log resource share. Every command imports this, so what reads logs is loaded on use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from grantline.connectors.api import Call, Found, Offer
from grantline.connectors.logs.capabilities import GET_CONTEXT, SEARCH, SUMMARIZE
from grantline.contract.capability import Capability

if TYPE_CHECKING:
    from grantline.connectors.logs.entries import Source


def offers(source: Callable[[Any, Call], "Source"]) -> list[Offer[Any]]:
    """`source` takes the resource's client and the call."""

    def offer(capability: Capability) -> Offer[Any]:
        async def handler(client: Any, arguments: Any, call: Call) -> Found:
            from grantline.connectors.logs.answers import ANSWERS

            return await ANSWERS[capability](source(client, call), arguments, call)

        return Offer(capability, handler)

    return [offer(capability) for capability in (SEARCH, GET_CONTEXT, SUMMARIZE)]
