"""ERPNext as a CRM. What the contract calls an account is a Customer."""

from decimal import Decimal
from typing import Any

from msgspec import Struct

from grantline.connectors.api import Found, Preview
from grantline.connectors.crm import capabilities as contract
from grantline.connectors.crm.capabilities import (
    AccountFields,
    CommunicationFields,
    CreateContract,
    OpportunityFields,
    SearchAccounts,
    SearchOpportunities,
    SendEmail,
    State,
)
from grantline.connectors.crm.family import Crm, Opportunity, Topic, offers
from grantline.connectors.finance.frappe import CompanyRow, ErpNextSettings, Frappe, Message, Row, as_html
from grantline.connectors.vendor import item, offer, receipt, utc
from grantline.connectors.vendor.amounts import written
from grantline.contract.errors import CallError
from grantline.contract.result import Item

_STATUSES: dict[State, tuple[str, ...]] = {
    "open": ("Open", "Replied", "Quotation"),
    "won": ("Converted",),
    "lost": ("Lost", "Closed"),
}
_STATES = {status: state for state, statuses in _STATUSES.items() for status in statuses}


class _Customer(Row, kw_only=True):
    doctype = "Customer"
    customer_name: str | None = None
    industry: str | None = None
    website: str | None = None
    territory: str | None = None
    account_manager: str | None = None


class _Opportunity(CompanyRow, kw_only=True):
    doctype = "Opportunity"
    title: str | None = None
    opportunity_from: str | None = None
    party_name: str | None = None
    customer_name: str | None = None
    sales_stage: str | None = None
    status: str | None = None
    opportunity_amount: Decimal | None = None
    currency: str | None = None
    expected_closing: str | None = None
    opportunity_owner: str | None = None


class _Stage(Row, kw_only=True):
    doctype = "Sales Stage"


class _Communication(Struct):
    name: str
    creation: str
    communication_date: str | None = None
    communication_medium: str | None = None
    sender: str | None = None
    recipients: str | None = None
    subject: str | None = None
    content: str | None = None


class _Sent(Struct):
    name: str
    emails_not_sent_to: str | None = None


_FILED_UNDER: dict[str, type[Row]] = {"opportunity": _Opportunity, "account": _Customer}


class ErpNext(Frappe, Crm[ErpNextSettings]):
    async def search_accounts(self, asked: SearchAccounts) -> Found:
        start, size = self.call.position or 0, self.call.limit
        within = ("name", "customer_name")
        customers, after = await self.search(_Customer, text=asked.query, within=within, start=start, size=size)
        return Found([self._account(customer) for customer in customers], after)

    async def search_opportunities(self, asked: SearchOpportunities) -> Found:
        rows, after = await self.search(
            _Opportunity,
            ("opportunity_from", "=", asked.account and _Customer.doctype),
            ("party_name", "=", asked.account),
            ("sales_stage", "=", asked.stage),
            ("status", "in", asked.state and _STATUSES[asked.state]),
            text=asked.query,
            within=("name", "title", "customer_name"),
            start=self.call.position or 0,
            size=self.call.limit,
        )
        return Found([self._opportunity(row) for row in rows], after)

    async def opportunity(self, id: str) -> Opportunity:
        row = await self.one(_Opportunity, id)
        stages = await self.rows(_Stage, order_by="creation asc")
        return Opportunity(self._opportunity(row), [(stage.name, stage.name) for stage in stages], row)

    async def find(self, topic: Topic) -> Topic:
        return topic._replace(id=(await self.one(_FILED_UNDER[topic.kind], topic.id)).name)

    async def communications(self, topic: Topic, position: Any, size: int) -> Found:
        """From the document's timeline. Frappe's list of communications shows a user only their own mailboxes."""
        doctype, start = _FILED_UNDER[topic.kind].doctype, position or 0
        query = {"doctype": doctype, "name": topic.id, "start": start, "limit": size + 1}
        rows = await self.method("frappe.desk.form.load.get_communications", Message[list[_Communication]], **query)
        return Found([self._communication(row) for row in rows[:size]], start + size if len(rows) > size else None)

    async def move(self, opportunity: Opportunity, stage: str) -> None:
        await self.change(opportunity.native, sales_stage=stage)

    async def preview_contract(self, asked: CreateContract) -> Preview:
        customer = await self._party(asked)
        dates = {"start": asked.start and asked.start.isoformat(), "end": asked.end and asked.end.isoformat()}
        summary = f"Create an unsigned contract with {customer.customer_name or customer.name}"
        return Preview(summary=summary, after={"account": customer.name, **dates, "terms": asked.terms})

    async def create_contract(self, asked: CreateContract) -> Found:
        party = {"party_type": _Customer.doctype, "party_name": (await self._party(asked)).name}
        terms = {"contract_terms": as_html(asked.terms), "start_date": asked.start, "end_date": asked.end}
        made = await self.insert("Contract", party | terms)
        return receipt("contract", made.name, self.link("Contract", made.name))

    async def preview_email(self, asked: SendEmail) -> Preview:
        topic = await self.topic(asked)
        summary = f"Email {', '.join([*asked.to, *asked.cc])} about {topic.kind} {topic.id}"
        after = {"to": asked.to, "cc": asked.cc, "subject": asked.subject, "text": asked.text}
        return Preview(summary=summary, after=after)

    async def send_email(self, asked: SendEmail) -> Found:
        topic = await self.topic(asked)
        email = {
            "doctype": _FILED_UNDER[topic.kind].doctype,
            "name": topic.id,
            "recipients": ", ".join(asked.to),
            "cc": ", ".join(asked.cc) or None,
            "subject": asked.subject,
            "content": as_html(asked.text),
            "send_email": 1,
        }
        address = "/api/method/frappe.core.doctype.communication.email.make"
        sent = (await self.write("POST", address, json=email, into=Message[_Sent])).message
        everyone = {each.lower() for each in (*asked.to, *asked.cc)}
        left_out = len(everyone & {each.strip().lower() for each in (sent.emails_not_sent_to or "").split(",")})
        queued = len(everyone) - left_out
        found = receipt("email", sent.name, self.link("Communication", sent.name), queued=queued, not_sent=left_out)
        if not queued:
            message = "ERPNext filed it, but sends it to nobody. They may have opted out."
            found.error = CallError("source_rejected", message)
        elif left_out:
            found.notes = [f"Only partly sent: ERPNext left out {left_out} of {len(everyone)}, who may have opted out."]
        return found

    async def _party(self, asked: CreateContract) -> _Customer:
        if asked.start and asked.end and asked.end < asked.start:
            raise CallError("invalid_arguments", "`end` cannot be before `start`.")
        return await self.one(_Customer, asked.account)

    def _account(self, row: _Customer) -> Item:
        fields = AccountFields(
            name=row.customer_name,
            industry=row.industry,
            website=row.website,
            region=row.territory,
            owner=row.account_manager,
        )
        return self.item("account", row, row.customer_name, fields)

    def _opportunity(self, row: _Opportunity) -> Item:
        fields = OpportunityFields(
            title=row.title,
            account=row.customer_name,
            account_id=row.party_name if row.opportunity_from == _Customer.doctype else None,
            stage=row.sales_stage,
            state=_STATES.get(row.status or "", "open"),
            amount=written(row.opportunity_amount),
            currency=row.currency,
            close_date=row.expected_closing,
            owner=row.opportunity_owner,
        )
        return self.item("opportunity", row, row.title, fields)

    def _communication(self, row: _Communication) -> Item:
        medium = (row.communication_medium or "other").lower()
        fields = CommunicationFields(
            kind="call" if medium == "phone" else medium,
            time=utc(row.communication_date or row.creation, self.zone),
            sender=row.sender,
            recipients=row.recipients,
            subject=row.subject,
            text=row.content or "",
        )
        url, summary = self.link("Communication", row.name), row.subject or fields["kind"]
        return item("communication", row.name, utc(row.creation, self.zone), url, summary, fields)


OFFERS = [
    *offers(ErpNext),
    offer(contract.CREATE_CONTRACT, ErpNext.create_contract, preview=ErpNext.preview_contract),
    offer(contract.SEND_EMAIL, ErpNext.send_email, preview=ErpNext.preview_email),
]
