"""The `crm` family's contract."""

from datetime import date
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from grantline.connectors.vendor.contracts import ERRORS, EVIDENCE
from grantline.contract.capability import Arguments, Capability, Paging

State = Literal["open", "won", "lost"]
Name = Annotated[str, Meta(min_length=1, max_length=140)]
Query = Annotated[str, Meta(max_length=140, description="Text to find in a name.")]
Account = Annotated[Name, Meta(description="An account's id.")]
Stage = Annotated[Name, Meta(description="Its name. crm.get_opportunity lists them.")]
Text = Annotated[str, Meta(min_length=1, max_length=30_000, description="Plain text.")]
Address = Annotated[str, Meta(max_length=254, pattern=r"^[A-Za-z0-9._%+'-]+@[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+$")]

_PAGING = Paging(default_limit=20, max_limit=100)


class SearchAccounts(Arguments):
    query: Query = ""


class SearchOpportunities(Arguments):
    query: Query = ""
    account: Account | None = None
    stage: Stage | None = None
    state: State | None = None


class GetOpportunity(Arguments):
    id: Name


class About(Arguments):
    opportunity: Annotated[Name, Meta(description="Its id. Give this or `account`.")] | None = None
    account: Account | None = None


class UpdateStage(Arguments):
    id: Name
    stage: Stage


class CreateContract(Arguments):
    account: Account
    terms: Text
    start: date | None = None
    end: date | None = None


class SendEmail(About, kw_only=True):
    to: Annotated[list[Address], Meta(min_length=1, max_length=20)]
    subject: Annotated[str, Meta(max_length=200, pattern=r"^[^\r\n]+$")]
    text: Text
    cc: Annotated[list[Address], Meta(max_length=20)] = []


class AccountFields(TypedDict):
    name: str | None
    industry: str | None
    website: str | None
    region: str | None
    owner: str | None


class OpportunityFields(TypedDict):
    title: str | None
    account: str | None
    account_id: str | None
    stage: str | None
    state: State
    amount: str | None
    currency: str | None
    close_date: str | None
    owner: str | None


class WholeOpportunityFields(OpportunityFields):
    stages: list[str]


class CommunicationFields(TypedDict):
    kind: str
    time: str | None
    sender: str | None
    recipients: str | None
    subject: str | None
    text: str


SEARCH_ACCOUNTS = Capability(
    id="crm.search_accounts",
    description="Find customers or companies by name, newest first.",
    risk="R1",
    arguments=SearchAccounts,
    fields=AccountFields,
    paging=_PAGING,
    errors=ERRORS,
    evidence=EVIDENCE,
)
SEARCH_OPPORTUNITIES = Capability(
    id="crm.search_opportunities",
    description="Find deals in the sales pipeline by name, account, stage or state (open, won, lost), newest first.",
    risk="R1",
    arguments=SearchOpportunities,
    fields=OpportunityFields,
    paging=_PAGING,
    errors=ERRORS,
    audited=("stage", "state"),
    evidence=EVIDENCE,
)
GET_OPPORTUNITY = Capability(
    id="crm.get_opportunity",
    description="A deal's amount, close date, owner and stage, and the stages that it can move to.",
    risk="R1",
    arguments=GetOpportunity,
    fields=WholeOpportunityFields,
    errors=ERRORS,
    audited=("id",),
    evidence=EVIDENCE,
    object_arguments=("id",),
)
LIST_COMMUNICATIONS = Capability(
    id="crm.list_communications",
    description="The emails, calls and meetings of an opportunity or an account, newest first.",
    risk="R1",
    arguments=About,
    fields=CommunicationFields,
    paging=Paging(default_limit=10, max_limit=50),
    errors=(*ERRORS, "conflict"),
    audited=("opportunity",),
    evidence=EVIDENCE,
    object_arguments=("opportunity",),
)
UPDATE_OPPORTUNITY_STAGE = Capability(
    id="crm.update_opportunity_stage",
    description="Moves a deal to another sales stage, won and lost included.",
    risk="R3",
    operation="write",
    arguments=UpdateStage,
    errors=(*ERRORS, "conflict"),
    audited=("id", "stage"),
    object_arguments=("id",),
)
CREATE_CONTRACT = Capability(
    id="crm.create_contract",
    description="Creates an unsigned contract with a customer's account.",
    risk="R3",
    operation="write",
    arguments=CreateContract,
    errors=ERRORS,
)
SEND_EMAIL = Capability(
    id="crm.send_email",
    description="Sends an email to a customer, and files it under an opportunity or an account.",
    risk="R4",
    operation="write",
    arguments=SendEmail,
    errors=ERRORS,
    audited=("opportunity",),
    receipt=("queued", "not_sent"),
    object_arguments=("opportunity",),
)
