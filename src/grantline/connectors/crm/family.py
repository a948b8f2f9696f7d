"""What is the same for every CRM: limits, previews, and pages of long texts."""

from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from grantline.connectors.api import Found, Offer, Preview
from grantline.connectors.crm import capabilities as contract
from grantline.connectors.crm.capabilities import (
    About,
    GetOpportunity,
    SearchAccounts,
    SearchOpportunities,
    UpdateStage,
)
from grantline.connectors.vendor import Api, VendorSettings, choose, offer, receipt
from grantline.connectors.vendor.binding import require_as_approved
from grantline.connectors.vendor.client import Connection
from grantline.connectors.vendor.texts import continued
from grantline.contract import schemas
from grantline.contract.errors import CallError
from grantline.contract.result import Item

S = TypeVar("S", bound=VendorSettings)


class Opportunity(NamedTuple):
    item: Item
    stages: list[tuple[str, str]]
    """Each name, with the source's id for it."""
    native: Any = None


class Topic(NamedTuple):
    """What a communication is filed under."""

    kind: Literal["opportunity", "account"]
    id: str


class Crm(Api[S], ABC):
    """A vendor fills in the abstract methods. Each keeps to the resource's limits."""

    @abstractmethod
    async def search_accounts(self, asked: SearchAccounts) -> Found: ...

    @abstractmethod
    async def search_opportunities(self, asked: SearchOpportunities) -> Found: ...

    @abstractmethod
    async def opportunity(self, id: str) -> Opportunity: ...

    @abstractmethod
    async def find(self, topic: Topic) -> Topic:
        """With its id as the source spells it."""

    @abstractmethod
    async def communications(self, topic: Topic, position: Any, size: int) -> Found:
        """With whole texts. The position is None at first, and then the `next` of the previous page."""

    @abstractmethod
    async def move(self, opportunity: Opportunity, stage: str) -> None: ...

    async def get_opportunity(self, asked: GetOpportunity) -> Found:
        item, stages, _ = await self.opportunity(asked.id.strip())
        return Found([replace(item, fields={**item.fields, "stages": [name for name, _ in stages]})])

    async def list_communications(self, asked: About) -> Found:
        """A page of the source's that is too long for one of ours is fetched again, and taken up where it was cut."""
        position, size, within = self.call.position or (None, self.call.limit, None)
        if asked.account and not self.reach.everything:
            reason = "An account's communications could be about opportunities that this resource does not reach."
            raise CallError("denied", f"{reason} Give an `opportunity`.")
        whole = await self.communications(await self.topic(asked), position, size)
        found = continued(replace(self.call, position=within), whole.items, "text", whole.notes)
        if found.next is not None:
            found.next = [position, size, found.next]
        elif whole.next is not None:
            found.next = [whole.next, size, None]
        return found

    async def preview_stage(self, asked: UpdateStage) -> Preview:
        return (await self._plan_stage(asked))[2]

    async def update_stage(self, asked: UpdateStage) -> Found:
        opportunity, stage, preview = await self._plan_stage(asked)
        require_as_approved(self.call, preview.binding)
        await self.move(opportunity, stage)
        return receipt("opportunity", opportunity.item.object_id, opportunity.item.evidence_url_or_path)

    async def topic(self, asked: About) -> Topic:
        if asked.opportunity and not asked.account:
            return await self.find(Topic("opportunity", asked.opportunity.strip()))
        if asked.account and not asked.opportunity:
            return await self.find(Topic("account", asked.account.strip()))
        raise CallError("invalid_arguments", "Give exactly one of `opportunity` and `account`.")

    async def _plan_stage(self, asked: UpdateStage) -> tuple[Opportunity, str, Preview]:
        """Bound to the stage and the amount: a deal is not to be won at a figure that its approver never saw."""
        opportunity = await self.opportunity(asked.id.strip())
        name, stage = choose("stage", asked.stage, [(name, (name, id)) for name, id in opportunity.stages])
        item = opportunity.item
        before = {key: item.fields[key] for key in ("stage", "amount", "currency")}
        preview = Preview(
            summary=f"Move {item.object_id} to {name}: {item.summary}",
            before=before,
            after=before | {"stage": name},
            binding=schemas.digest([item.object_id, before, stage]),
        )
        return opportunity, stage, preview


def offers(crm: type[Crm[Any]]) -> list[Offer[Connection]]:
    """What every CRM can do."""
    return [
        offer(contract.SEARCH_ACCOUNTS, crm.search_accounts),
        offer(contract.SEARCH_OPPORTUNITIES, crm.search_opportunities),
        offer(contract.GET_OPPORTUNITY, crm.get_opportunity),
        offer(contract.LIST_COMMUNICATIONS, crm.list_communications),
        offer(contract.UPDATE_OPPORTUNITY_STAGE, crm.update_stage, preview=crm.preview_stage),
    ]
