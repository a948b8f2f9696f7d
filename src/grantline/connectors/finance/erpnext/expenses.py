"""Making and booking expense claims. Approving one is left to its approver, in ERPNext."""

from typing import Any

from grantline.connectors.api import Found, Preview
from grantline.connectors.finance.capabilities import SubmitExpense, SubmitExpenseDraft
from grantline.connectors.finance.erpnext.objects import Employee, Expense, ExpenseType, require_currency
from grantline.connectors.finance.frappe import DRAFT, SUBMITTED, Company, Frappe, Message, as_html
from grantline.connectors.vendor import choose, path, receipt
from grantline.connectors.vendor.amounts import parsed, written
from grantline.connectors.vendor.binding import require_as_approved
from grantline.contract.errors import CallError


async def preview_draft(api: Frappe, asked: SubmitExpenseDraft) -> Preview:
    return (await _plan_draft(api, asked))[1]


async def save_draft(api: Frappe, asked: SubmitExpenseDraft) -> Found:
    claim, preview = await _plan_draft(api, asked)
    require_as_approved(api.call, preview.binding)
    made = await api.insert(Expense.doctype, claim)
    return receipt("expense", made.name, api.link(Expense.doctype, made.name), undo=[made.name, made.modified])


async def remove_draft(api: Frappe, made: Any) -> None:
    name, modified = made
    if (await api.one(Expense, name)).modified != modified:
        raise CallError("conflict", "The claim has been edited or decided since. Remove it in ERPNext.")
    await api.write("DELETE", path("/api/resource/{}/{}", Expense.doctype, name), into=dict[str, Any])


async def preview_submit(api: Frappe, asked: SubmitExpense) -> Preview:
    return (await _plan_submit(api, asked))[1]


async def submit(api: Frappe, asked: SubmitExpense) -> Found:
    claim, preview = await _plan_submit(api, asked)
    require_as_approved(api.call, preview.binding)
    await api.change(claim, docstatus=SUBMITTED)
    return receipt("expense", claim.name, api.link(claim.doctype, claim.name))


async def _plan_draft(api: Frappe, asked: SubmitExpenseDraft) -> tuple[dict[str, Any], Preview]:
    amount = parsed(asked.amount, api.settings.decimals)
    user = await api.method("frappe.auth.get_logged_user", Message[str])
    employees = await api.rows(Employee, ("user_id", "=", user), ("status", "=", "Active"))
    if len(employees) != 1:
        raise CallError("source_rejected", "The credential's user is not one active employee in ERPNext.")
    employee = employees[0]
    api.reach.require(employee.company)
    company = await api.one(Company, employee.company)
    require_currency(asked.currency, company.default_currency)
    line = {
        "expense_type": choose("type", asked.type, [(each.name, each.name) for each in await api.rows(ExpenseType)]),
        "expense_date": asked.date.isoformat(),
        "description": as_html(asked.description),
        "amount": float(amount),
        "sanctioned_amount": float(amount),  # as ERPNext's own form proposes it to the approver
        "cost_center": asked.cost_center or company.cost_center,
        "project": asked.project,
    }
    claim = {
        "employee": employee.name,
        "company": company.name,
        "expense_approver": employee.expense_approver,
        "project": asked.project,
        "currency": company.default_currency,
        "exchange_rate": 1,
        "expenses": [line],
    }
    summary = f"Claim {written(amount)} {company.default_currency} for {employee.employee_name} from {company.name}"
    after = {key: line[key] for key in ("expense_type", "expense_date", "cost_center", "project")}
    return claim, Preview(summary=summary, after=after | {"description": asked.description}, binding=employee.name)


async def _plan_submit(api: Frappe, asked: SubmitExpense) -> tuple[Expense, Preview]:
    claim = await api.one(Expense, asked.id)
    if claim.docstatus != DRAFT:
        raise CallError("conflict", "The claim is no longer a draft.")
    if claim.approval_status != "Approved":
        raise CallError("conflict", "The claim is not approved. Its approver must first approve it in ERPNext.")
    currency = claim.currency or (await api.currencies()).get(claim.company)
    sanctioned = f"{written(claim.total_sanctioned_amount)} {currency}"
    after = {"status": "Submitted", "sanctioned": sanctioned, "also_booked_as_paid": bool(claim.is_paid)}
    summary = f"Book {claim.name} in {claim.company}: {sanctioned} for {claim.employee_name}"
    return claim, Preview(summary=summary, before={"status": claim.status}, after=after, binding=claim.modified)
