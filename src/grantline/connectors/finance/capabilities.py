"""The `finance` family's contract. Every amount that it returns is a decimal, as text."""

from datetime import date
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from grantline.connectors.vendor.amounts import Amount, Currency
from grantline.connectors.vendor.contracts import ERRORS, EVIDENCE
from grantline.contract.capability import Arguments, Capability, Paging

Name = Annotated[str, Meta(min_length=1, max_length=140)]
Query = Annotated[str, Meta(max_length=140, description="Text to find in an id or a name.")]
Status = Annotated[Name, Meta(description="The source's own, such as Unpaid.")]
Day = date

_PAGING = Paging(default_limit=20, max_limit=100)


class GetBudget(Arguments):
    id: Name | None = None
    company: Name | None = None
    fiscal_year: Name | None = None
    cost_center: Name | None = None
    project: Name | None = None
    account: Name | None = None


class SearchExpenses(Arguments):
    query: Query = ""
    id: Name | None = None
    company: Name | None = None
    status: Status | None = None
    since: date | None = None
    until: date | None = None


class SearchInvoices(SearchExpenses, kw_only=True):
    kind: Literal["sales", "purchase"]


class SearchContracts(Arguments):
    query: Query = ""
    id: Annotated[Name, Meta(description="Gives that one, with its terms.")] | None = None
    status: Literal["Unsigned", "Active", "Inactive"] | None = None


class SubmitExpenseDraft(Arguments):
    type: Annotated[Name, Meta(description="The source's own, such as Travel.")]
    amount: Amount
    currency: Currency
    date: Day
    description: Annotated[str, Meta(max_length=2000)] = ""
    cost_center: Name | None = None
    project: Name | None = None


class SubmitExpense(Arguments):
    id: Name


class CreatePayment(Arguments):
    amount: Amount
    currency: Currency
    invoice: Annotated[Name, Meta(description="A purchase invoice. Give this or `expense`.")] | None = None
    expense: Name | None = None
    from_account: Annotated[Name, Meta(description="By default the company's bank account.")] | None = None
    reference: Annotated[Name, Meta(description="The bank's or the cheque's number.")] | None = None


class UpdateBudget(Arguments):
    id: Name
    amount: Amount
    currency: Currency
    account: Annotated[Name, Meta(description="Needed if the budget has several.")] | None = None


class BudgetFields(TypedDict):
    company: str
    cost_center: str | None
    project: str | None
    account: str | None
    from_year: str | None
    to_year: str | None
    amount: str | None
    currency: str | None
    owner: str | None


class ExpenseFields(TypedDict):
    company: str
    employee: str | None
    date: str | None
    status: str | None
    approval: str | None
    claimed: str | None
    sanctioned: str | None
    reimbursed: str | None
    currency: str | None
    owner: str | None


class ContractFields(TypedDict):
    party: str | None
    party_type: str | None
    status: str | None
    start: str | None
    end: str | None
    terms: str | None
    owner: str | None


class InvoiceFields(TypedDict):
    company: str
    party: str | None
    date: str | None
    due: str | None
    status: str | None
    total: str | None
    currency: str | None
    outstanding: str | None
    outstanding_currency: str | None
    owner: str | None


GET_BUDGET = Capability(
    id="finance.get_budget",
    description="The budget of a cost centre, project or year, one item for each account.",
    risk="R1",
    arguments=GetBudget,
    fields=BudgetFields,
    paging=_PAGING,
    errors=ERRORS,
    audited=("id", "company", "fiscal_year"),
    evidence=EVIDENCE,
    object_arguments=("id",),
)
SEARCH_EXPENSES = Capability(
    id="finance.search_expenses",
    description="Find employees' expense claims, and whether they are approved and reimbursed, newest first.",
    risk="R1",
    arguments=SearchExpenses,
    fields=ExpenseFields,
    paging=_PAGING,
    errors=ERRORS,
    audited=("id", "company", "status"),
    evidence=EVIDENCE,
    object_arguments=("id",),
)
SEARCH_CONTRACTS = Capability(
    id="finance.search_contracts",
    description="Find contracts with customers or suppliers, with their terms and end dates, newest first.",
    risk="R1",
    arguments=SearchContracts,
    fields=ContractFields,
    paging=_PAGING,
    errors=ERRORS,
    audited=("id", "status"),
    evidence=EVIDENCE,
    object_arguments=("id",),
)
SEARCH_INVOICES = Capability(
    id="finance.search_invoices",
    description="Find sales or purchase invoices, paid, unpaid or overdue, with what is outstanding, newest first.",
    risk="R1",
    arguments=SearchInvoices,
    fields=InvoiceFields,
    paging=_PAGING,
    errors=ERRORS,
    audited=("id", "kind", "company", "status"),
    evidence=EVIDENCE,
)
SUBMIT_EXPENSE_DRAFT = Capability(
    id="finance.submit_expense_draft",
    description="Saves the user's own expense claim as a draft, for its approver.",
    risk="R2",
    operation="write",
    arguments=SubmitExpenseDraft,
    errors=ERRORS,
    audited=("type", "currency"),
)
SUBMIT_EXPENSE = Capability(
    id="finance.submit_expense",
    description="Books an expense claim that its approver has approved.",
    risk="R3",
    operation="write",
    arguments=SubmitExpense,
    errors=(*ERRORS, "conflict"),
    audited=("id",),
    object_arguments=("id",),
)
CREATE_PAYMENT = Capability(
    id="finance.create_payment",
    description="Pays a supplier's invoice or an expense claim, by booking the payment.",
    risk="R4",
    operation="write",
    arguments=CreatePayment,
    errors=(*ERRORS, "conflict"),
    audited=("invoice", "expense", "currency"),
    object_arguments=("expense",),
)
UPDATE_BUDGET = Capability(
    id="finance.update_budget",
    description="Raises or lowers a budget, by replacing it with one of the new amount.",
    risk="R4",
    operation="write",
    arguments=UpdateBudget,
    errors=(*ERRORS, "conflict"),
    audited=("id", "account", "currency"),
    object_arguments=("id",),
)
