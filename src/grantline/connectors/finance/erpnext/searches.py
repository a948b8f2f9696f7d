"""Finding expense claims, contracts and invoices."""

from typing import TypeVar

from grantline.connectors.api import Found
from grantline.connectors.finance.capabilities import (
    ContractFields,
    ExpenseFields,
    InvoiceFields,
    SearchContracts,
    SearchExpenses,
    SearchInvoices,
)
from grantline.connectors.finance.erpnext.objects import (
    Contract,
    Expense,
    Invoice,
    PurchaseInvoice,
    SalesInvoice,
    WholeContract,
)
from grantline.connectors.finance.frappe import CANCELLED, CompanyRow, Frappe
from grantline.connectors.vendor.amounts import written
from grantline.connectors.vendor.texts import continued
from grantline.contract.result import Item

R = TypeVar("R", bound=CompanyRow)


async def search_expenses(api: Frappe, asked: SearchExpenses) -> Found:
    claims, after = await _search(api, Expense, asked, "employee_name")
    currencies = {} if all(claim.currency for claim in claims) else await api.currencies()
    return Found([_expense(api, claim, claim.currency or currencies.get(claim.company)) for claim in claims], after)


async def search_invoices(api: Frappe, asked: SearchInvoices) -> Found:
    if asked.kind == "sales":
        sales, after = await _search(api, SalesInvoice, asked, "customer_name")
        return Found([_invoice(api, each, each.customer_name) for each in sales], after)
    purchases, after = await _search(api, PurchaseInvoice, asked, "supplier_name", "bill_no")
    return Found([_invoice(api, each, each.supplier_name) for each in purchases], after)


async def search_contracts(api: Frappe, asked: SearchContracts) -> Found:
    if asked.id:
        whole = await api.one(WholeContract, asked.id)
        return continued(api.call, [_contract(api, whole, whole.contract_terms)], "terms")
    contracts, after = await api.search(
        Contract,
        ("status", "=", asked.status),
        ("docstatus", "!=", CANCELLED),  # in some releases a cancelled one still says Active
        text=asked.query,
        within=("name", "party_name"),
        start=api.call.position or 0,
        size=api.call.limit,
    )
    return Found([_contract(api, contract, None) for contract in contracts], after)


async def _search(api: Frappe, into: type[R], asked: SearchExpenses, *names: str) -> tuple[list[R], int | None]:
    if asked.company:
        api.reach.require(asked.company)
    return await api.search(
        into,
        ("name", "=", asked.id),
        ("company", "=", asked.company),
        ("status", "=", asked.status),
        ("posting_date", ">=", asked.since),
        ("posting_date", "<=", asked.until),
        text=asked.query,
        within=("name", *names),
        start=api.call.position or 0,
        size=api.call.limit,
    )


def _expense(api: Frappe, claim: Expense, currency: str | None) -> Item:
    fields = ExpenseFields(
        company=claim.company,
        employee=claim.employee_name,
        date=claim.posting_date,
        status=claim.status,
        approval=claim.approval_status,
        claimed=written(claim.total_claimed_amount),
        sanctioned=written(claim.total_sanctioned_amount),
        reimbursed=written(claim.total_amount_reimbursed),
        currency=currency,
        owner=claim.owner,
    )
    return api.item("expense", claim, claim.employee_name, fields)


def _invoice(api: Frappe, invoice: Invoice, party: str | None) -> Item:
    fields = InvoiceFields(
        company=invoice.company,
        party=party,
        date=invoice.posting_date,
        due=invoice.due_date,
        status=invoice.status,
        total=written(invoice.rounded_total or invoice.grand_total),  # what ERPNext itself bills
        currency=invoice.currency,
        outstanding=written(invoice.outstanding_amount),
        outstanding_currency=invoice.party_account_currency,
        owner=invoice.owner,
    )
    return api.item("invoice", invoice, party, fields)


def _contract(api: Frappe, contract: Contract, terms: str | None) -> Item:
    fields = ContractFields(
        party=contract.party_name,
        party_type=contract.party_type,
        status="Cancelled" if contract.docstatus == CANCELLED else contract.status,
        start=contract.start_date,
        end=contract.end_date,
        terms=terms,
        owner=contract.owner,
    )
    return api.item("contract", contract, contract.party_name, fields)
