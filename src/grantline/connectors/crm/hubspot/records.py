"""Companies, deals and their activity, in the contract's terms."""

from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from grantline.connectors.api import Found
from grantline.connectors.crm.capabilities import (
    AccountFields,
    CommunicationFields,
    OpportunityFields,
    SearchAccounts,
    SearchOpportunities,
    State,
)
from grantline.connectors.crm.family import Crm, Opportunity, Topic
from grantline.connectors.crm.hubspot.client import Client, HubSpotSettings, Pipeline, Record, Results, number
from grantline.connectors.vendor import item, path, utc
from grantline.connectors.vendor.amounts import written
from grantline.contract.errors import CallError
from grantline.contract.result import Item

_OWNER, _TIME = "hubspot_owner_id", "hs_timestamp"
_COMPANY = ("name", "industry", "domain", "country", _OWNER)
_DEAL = (
    *("dealname", "pipeline", "dealstage", "hs_is_closed", "hs_is_closed_won"),
    *("amount", "deal_currency_code", "closedate", _OWNER),
)
_TYPE_IDS = {"account": "0-2", "opportunity": "0-3"}
_ASSOCIATIONS = {"account": "associations.company", "opportunity": "associations.deal"}
_STATES: dict[State, dict[str, str]] = {
    "open": {"hs_is_closed": "false"},
    "won": {"hs_is_closed_won": "true"},
    "lost": {"hs_is_closed": "true", "hs_is_closed_won": "false"},
}
_SEARCH_DEPTH = 10_000


class _Activity(NamedTuple):
    """The properties that hold each part of one kind."""

    text: str
    subject: str = ""
    sender: str = ""
    recipients: str = ""


_ACTIVITIES = {
    "email": _Activity("hs_email_text", "hs_email_subject", "hs_email_from_email", "hs_email_to_email"),
    "call": _Activity("hs_call_body", "hs_call_title"),
    "meeting": _Activity("hs_meeting_body", "hs_meeting_title"),
    "note": _Activity("hs_note_body"),
}


class HubSpot(Client, Crm[HubSpotSettings]):
    async def search_accounts(self, asked: SearchAccounts) -> Found:
        if self.reach.names == []:
            return Found([])
        page = await self._newest("companies", _COMPANY, [], asked.query)
        portal, owners, items = await self.portal(), await self.owners(), []
        for company in page.results:
            value = company.properties.get
            fields = AccountFields(
                name=value("name"),
                industry=value("industry"),
                website=value("domain"),
                region=value("country"),
                owner=_owner(company, owners),
            )
            link = portal.link(_TYPE_IDS["account"], company.id)
            items.append(_item("account", company, link, value("name"), fields))
        return _found(items, page)

    async def search_opportunities(self, asked: SearchOpportunities) -> Found:
        pipelines = [each for each in await self.pipelines() if self.reach.allows(each.id)]
        stages = [stage for each in pipelines for stage in each.stages]
        named = [stage.id for stage in stages if stage.label.casefold() == (asked.stage or "").strip().casefold()]
        if not pipelines or (asked.stage and not named):
            return Found([])
        filters = [_equal(*test) for test in _STATES[asked.state].items()] if asked.state else []
        if not self.reach.everything:
            filters.append(_among("pipeline", [each.id for each in pipelines]))
        if asked.stage:
            filters.append(_among("dealstage", named))
        if asked.account:
            filters.append(_equal(_ASSOCIATIONS["account"], number(asked.account)))
        page = await self._newest("deals", _DEAL, filters, asked.query)
        deals = [deal for deal in page.results if self.reach.allows(deal.properties.get("pipeline"))]
        return _found(await self._deals(deals, pipelines), page)

    async def opportunity(self, id: str) -> Opportunity:
        deal = await self._deal(id)
        own = [each for each in await self.pipelines(fresh=True) if each.id == deal.properties.get("pipeline")]
        stages = sorted((stage for each in own for stage in each.stages), key=lambda stage: stage.display_order)
        return Opportunity((await self._deals([deal], own))[0], [(stage.label, stage.id) for stage in stages])

    async def find(self, topic: Topic) -> Topic:
        if topic.kind == "opportunity":
            return topic._replace(id=(await self._deal(topic.id)).id)
        return topic._replace(id=(await self.record("companies", topic.id, ["name"])).id)

    async def communications(self, topic: Topic, position: Any, size: int) -> Found:
        """Each kind is a list of its own. The position says how far each unfinished one has been read."""
        offsets: dict[str, int] = dict(position or dict.fromkeys(_ACTIVITIES, 0))
        filters = [_equal(_ASSOCIATIONS[topic.kind], topic.id)]
        pages = {}
        for kind, offset in offsets.items():
            properties = [*filter(None, _ACTIVITIES[kind]), _TIME, _OWNER]
            order = {"sorts": [f"-{_TIME}"], "limit": size, "after": offset and str(offset)}
            pages[kind] = await self.search(f"{kind}s", properties, filters, **order)
        merged = [(kind, record) for kind, page in pages.items() for record in page.results]
        merged = sorted(merged, key=lambda each: utc(each[1].properties.get(_TIME)) or "", reverse=True)[:size]
        for kind, page in pages.items():
            taken = sum(kind == each for each, _ in merged)
            offsets[kind] += taken
            if taken == len(page.results) and not page.after:
                del offsets[kind]
        owners, home = await self.owners(), (await self.portal()).link(_TYPE_IDS[topic.kind], topic.id)
        return Found([_activity(kind, record, home, owners) for kind, record in merged], offsets or None)

    async def move(self, opportunity: Opportunity, stage: str) -> None:
        address = path("/crm/v3/objects/deals/{}", opportunity.item.object_id)
        await self.write("PATCH", address, json={"properties": {"dealstage": stage}}, into=Record)

    async def _newest(
        self, kind: str, properties: Sequence[str], filters: Sequence[dict[str, Any]], query: str
    ) -> Results[Record]:
        limit = min(self.call.limit, _SEARCH_DEPTH - int(self.call.position or 0))
        more = {"query": query.strip(), "sorts": ["-createdate"], "limit": limit, "after": self.call.position}
        return await self.search(kind, properties, filters, **more)

    async def _deal(self, id: str) -> Record:
        deal = await self.record("deals", id, _DEAL)
        self.reach.require(deal.properties.get("pipeline"))
        return deal

    async def _deals(self, deals: Sequence[Record], pipelines: Sequence[Pipeline]) -> list[Item]:
        portal, owners, companies = await self.portal(), await self.owners(), await self.companies_of(deals)
        stages = {stage.id: stage.label for each in pipelines for stage in each.stages}
        items = []
        for deal in deals:
            value, company = deal.properties.get, companies.get(deal.id)
            fields = OpportunityFields(
                title=value("dealname"),
                account=company.properties.get("name") if company else None,
                account_id=company.id if company else None,
                stage=stages.get(value("dealstage") or "", value("dealstage")),
                state=_state(deal),
                amount=self._amount(value("amount")),
                currency=value("deal_currency_code") or portal.company_currency,
                close_date=portal.day_of(value("closedate")),
                owner=_owner(deal, owners),
            )
            link = portal.link(_TYPE_IDS["opportunity"], deal.id)
            items.append(_item("opportunity", deal, link, value("dealname"), fields))
        return items

    def _amount(self, text: str | None) -> str | None:
        try:
            return written(Decimal(text)) if text else None
        except InvalidOperation:
            raise self.malformed() from None


def _equal(name: str, value: str) -> dict[str, Any]:
    return {"propertyName": name, "operator": "EQ", "value": value}


def _among(name: str, values: list[str]) -> dict[str, Any]:
    return {"propertyName": name, "operator": "IN", "values": values}


def _state(deal: Record) -> State:
    if deal.properties.get("hs_is_closed_won") == "true":
        return "won"
    return "lost" if deal.properties.get("hs_is_closed") == "true" else "open"


def _owner(record: Record, owners: dict[str, str]) -> str | None:
    """The id stands for one who has left."""
    id = record.properties.get(_OWNER)
    return owners.get(id, id) if id else None


def _found(items: list[Item], page: Results[Record]) -> Found:
    if page.after and not page.after.isdecimal():
        raise CallError("source_unavailable", "HubSpot sent a position that its API does not describe.")
    if page.after and int(page.after) >= _SEARCH_DEPTH:
        return Found(items, notes=[f"HubSpot gives only the first {_SEARCH_DEPTH:,} results. Narrow the search."])
    return Found(items, page.after)


def _activity(kind: str, record: Record, home: str, owners: dict[str, str]) -> Item:
    value, names = record.properties.get, _ACTIVITIES[kind]
    fields = CommunicationFields(
        kind=kind,
        time=utc(value(_TIME)),
        sender=value(names.sender) or _owner(record, owners),
        recipients=value(names.recipients),
        subject=value(names.subject),
        text=value(names.text) or "",
    )
    return _item("communication", record, f"{home}?engagement={record.id}", fields["subject"] or kind, fields)


def _item(object_type: str, record: Record, url: str, summary: str | None, fields: Any) -> Item:
    return item(object_type, record.id, utc(record.updated_at), url, summary or record.id, fields)
