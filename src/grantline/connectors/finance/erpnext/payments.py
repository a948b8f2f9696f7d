"""Booking a payment. ERPNext drafts the entry, which is checked against what was asked before it is saved."""

from decimal import Decimal
from typing import Any

import msgspec
from msgspec import Struct

from grantline.connectors.api import Found, Preview
from grantline.connectors.finance.capabilities import CreatePayment
from grantline.connectors.finance.erpnext.objects import Expense, PurchaseInvoice, require_currency
from grantline.connectors.finance.frappe import SUBMITTED, Frappe, Message, Row
from grantline.connectors.vendor import receipt
from grantline.connectors.vendor.amounts import parsed, written
from grantline.connectors.vendor.binding import require_as_approved
from grantline.contract import schemas
from grantline.contract.errors import CallError

PAYMENT = "Payment Entry"
OWN_REFERENCE = "Grantline "
"""With the action's id, the reference of a payment that was given none. By it an unknown outcome is settled."""

_DRAFTERS = {
    PurchaseInvoice.doctype: "erpnext.accounts.doctype.payment_entry.payment_entry.get_payment_entry",
    Expense.doctype: "hrms.overrides.employee_payment_entry.get_payment_entry_for_employee",
}


class _Allocation(Struct):
    allocated_amount: Decimal


class _Entry(Struct, kw_only=True):
    company: str
    posting_date: str
    party: str
    party_name: str | None = None
    party_bank_account: str | None = None
    paid_from: str | None = None
    paid_from_account_currency: str | None = None
    paid_to: str
    paid_to_account_currency: str
    paid_amount: Decimal
    references: list[_Allocation] = []
    deductions: list[Any] = []
    taxes: list[Any] = []


async def preview_payment(api: Frappe, asked: CreatePayment) -> Preview:
    return (await _plan(api, asked))[1]


async def create_payment(api: Frappe, asked: CreatePayment) -> Found:
    entry, preview = await _plan(api, asked)
    require_as_approved(api.call, preview.binding)
    reference = asked.reference or f"{OWN_REFERENCE}{api.call.action_id}"
    # Saved and submitted in one transaction, so a refusal leaves no draft behind.
    made = await api.insert(PAYMENT, entry | {"reference_no": reference, "docstatus": SUBMITTED})
    return receipt("payment", made.name, api.link(PAYMENT, made.name))


async def _plan(api: Frappe, asked: CreatePayment) -> tuple[dict[str, Any], Preview]:
    amount = parsed(asked.amount, api.settings.decimals)
    if (asked.reference or "").strip().startswith(OWN_REFERENCE):
        raise CallError("invalid_arguments", f"A `reference` cannot begin with `{OWN_REFERENCE}`.")
    debt, owed = await _debt(api, asked)
    if amount > owed:
        raise CallError("conflict", "That is more than is outstanding, or it is not booked yet. Read it again.")
    # As JSON, since ERPNext does arithmetic on the amount as it comes. Nothing is saved.
    wanted = {"dt": debt.doctype, "dn": debt.name, "party_amount": float(amount), "bank_account": asked.from_account}
    address = f"/api/method/{_DRAFTERS[debt.doctype]}"
    drafted = (await api.read("POST", address, json=wanted, into=Message[dict[str, Any]])).message
    try:
        entry = msgspec.convert(drafted, _Entry)
    except msgspec.ValidationError:
        raise api.malformed() from None
    _check(entry, asked, amount)

    after = {
        "amount": f"{written(amount)} {entry.paid_to_account_currency}",
        "to": entry.party,
        "to_bank_account": entry.party_bank_account,
        "from_account": entry.paid_from,
        "payable_account": entry.paid_to,
        "outstanding": written(owed - amount),
    }
    preview = Preview(
        summary=f"Pay {after['amount']} from {entry.company} to {entry.party_name or entry.party}, for {debt.name}",
        before={"outstanding": written(owed)},
        after=after,
        binding=schemas.digest([debt.name, after]),
    )
    allocated = _allocated(drafted["references"], entry.references, amount)
    return drafted | {"references": allocated, "reference_date": entry.posting_date}, preview


async def _debt(api: Frappe, asked: CreatePayment) -> tuple[Row, Decimal]:
    nothing = Decimal(0)
    if asked.invoice and not asked.expense:
        invoice = await api.one(PurchaseInvoice, asked.invoice)
        return invoice, (invoice.outstanding_amount or nothing) if invoice.docstatus == SUBMITTED else nothing
    if asked.expense and not asked.invoice:
        claim = await api.one(Expense, asked.expense)
        owed = (claim.grand_total or nothing) - (claim.total_amount_reimbursed or nothing)
        return claim, owed if claim.status == "Unpaid" else nothing
    raise CallError("invalid_arguments", "Give exactly one of `invoice` and `expense`.")


def _check(entry: _Entry, asked: CreatePayment, amount: Decimal) -> None:
    require_currency(asked.currency, entry.paid_to_account_currency)
    if not entry.paid_from or asked.from_account not in (None, entry.paid_from):
        raise CallError("invalid_arguments", "Give as `from_account` the full name of a bank or cash account.")
    if entry.paid_from_account_currency != entry.paid_to_account_currency:
        raise CallError("invalid_arguments", "The paying account is in another currency. Give another `from_account`.")
    if sum(each.allocated_amount for each in entry.references) < amount:
        raise CallError("conflict", "ERPNext would not set this payment against it. It may be on hold.")
    if entry.paid_amount != amount or entry.deductions or entry.taxes:
        raise CallError("source_rejected", "ERPNext would change the amount, as for a discount. Book it there.")


def _allocated(rows: list[dict[str, Any]], proposed: list[_Allocation], left: Decimal) -> list[dict[str, Any]]:
    """An invoice with instalments is drafted with all of them, whatever the amount. The earliest are paid first."""
    allocated = []
    for row, most in zip(rows, proposed, strict=True):
        if share := min(left, most.allocated_amount):
            allocated.append(row | {"allocated_amount": float(share)})
            left -= share
    return allocated
