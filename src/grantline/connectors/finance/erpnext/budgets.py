"""Reading and revising budgets. ERPNext lets no one edit a budget in force: it is cancelled, then replaced."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from msgspec import Struct

from grantline.connectors.api import Found, Preview
from grantline.connectors.finance.capabilities import BudgetFields, GetBudget, UpdateBudget
from grantline.connectors.finance.erpnext.objects import Budget, BudgetAccount, FiscalYear, require_currency
from grantline.connectors.finance.frappe import CANCELLED, SUBMITTED, Data, Frappe, Message
from grantline.connectors.vendor import choose, page_of, path, receipt
from grantline.connectors.vendor.amounts import parsed, written
from grantline.connectors.vendor.binding import require_as_approved
from grantline.contract.errors import CallError
from grantline.contract.result import Item

Line = Budget | BudgetAccount
Document = dict[str, Any]

_BATCH = 50  # their names must fit in one request line
_NEEDED = ("cancel", "create", "submit")
_IDENTITY = {"name", "owner", "creation", "modified", "modified_by", "docstatus", "parent"}


class _Permissions(Struct):
    permissions: dict[str, Any]


async def get_budget(api: Frappe, asked: GetBudget) -> Found:
    """The position is where a batch of budgets starts, and how many of its lines have been sent."""
    if asked.company:
        api.reach.require(asked.company)
    start, sent = api.call.position or (0, 0)
    budgets, after = await api.search(
        Budget,
        ("docstatus", "=", SUBMITTED),
        ("name", "=", asked.id),
        ("company", "=", asked.company),
        ("cost_center", "=", asked.cost_center),
        ("project", "=", asked.project),
        start=start,
        size=_BATCH,
    )
    if asked.fiscal_year:
        budgets = await _in_year(api, budgets, asked.fiscal_year)
    lines = await _lines(api, budgets)
    if asked.account:
        lines = [(budget, line) for budget, line in lines if (line.account or "").lower() == asked.account.lower()]
    shown, next_line = page_of(lines, sent, api.call.limit)
    currencies = await api.currencies() if shown else {}
    items = [_item(api, budget, line, currencies.get(budget.company)) for budget, line in shown]
    if next_line:
        return Found(items, [start, next_line])
    return Found(items, [after, 0] if after else None)


async def preview_update(api: Frappe, asked: UpdateBudget) -> Preview:
    return (await _plan(api, asked))[2]


async def update_budget(api: Frappe, asked: UpdateBudget) -> Found:
    budget, line, preview = await _plan(api, asked)
    require_as_approved(api.call, preview.binding)
    address = path("/api/resource/{}/{}", budget.doctype, budget.name)
    whole = (await api.read("GET", address, into=Data[Document])).data
    same = _copy(whole) | {"amended_from": budget.name, "docstatus": SUBMITTED}
    if budget.account:
        same["revision_of"] = budget.name  # without it, ERPNext discards a distribution that was set by hand
    revised = _revised(same, line, parsed(asked.amount, api.settings.decimals), api.settings.decimals)

    await api.change(budget, docstatus=CANCELLED)
    try:
        made = await api.insert(budget.doctype, revised)
    except CallError as refusal:
        if refusal.uncertain:
            raise
        return await _restore(api, same, refusal)
    return receipt("budget", made.name, api.link(budget.doctype, made.name))


async def _restore(api: Frappe, same: Document, refusal: CallError) -> Found:
    """Spending must not be left without its limit."""
    try:
        await api.insert(Budget.doctype, same)
        state = "The old amount is in force again, under a new id."
    except CallError:
        state = "The old budget is cancelled, and may not be in force again. Amend it in ERPNext now."
    return Found([], error=CallError(refusal.code, f"{refusal.message} {state}"))


async def _plan(api: Frappe, asked: UpdateBudget) -> tuple[Budget, Line, Preview]:
    amount = parsed(asked.amount, api.settings.decimals)
    budget = await api.one(Budget, asked.id)
    if budget.docstatus != SUBMITTED:
        raise CallError("conflict", "That budget is not in force. Find the one that is with finance.get_budget.")
    currency = (await api.currencies()).get(budget.company)
    require_currency(asked.currency, currency)
    lines = [(line.account or "", line) for _, line in await _lines(api, [budget])]
    line = lines[0][1] if len(lines) == 1 and not asked.account else choose("account", asked.account or "", lines)
    named = {"doctype": budget.doctype, "docname": budget.name}
    held = (await api.method("frappe.client.get_doc_permissions", Message[_Permissions], **named)).permissions
    if not all(held.get(each) for each in _NEEDED):
        raise CallError("source_rejected", "The credential must be allowed to cancel, create and submit budgets.")
    preview = Preview(
        summary=f"Cancel and replace {budget.name}: {line.account}, for {budget.cost_center or budget.project}",
        before={"amount": f"{written(line.budget_amount)} {currency}"},
        after={"amount": f"{written(amount)} {currency}"},
        binding=budget.modified,
    )
    return budget, line, preview


async def _lines(api: Frappe, budgets: Sequence[Budget]) -> list[tuple[Budget, Line]]:
    tables: dict[str, list[Line]] = {budget.name: [] for budget in budgets if not budget.account}
    if tables:
        for row in await api.rows(BudgetAccount, ("parent", "in", list(tables)), parent="Budget", order_by="idx asc"):
            tables.get(row.parent, []).append(row)
    return [(budget, line) for budget in budgets for line in tables.get(budget.name, [budget])]


async def _in_year(api: Frappe, budgets: Sequence[Budget], name: str) -> list[Budget]:
    starts = {year.name: year.year_start_date for year in await api.rows(FiscalYear)}
    wanted = choose("fiscal_year", name, starts.items())
    spans = [[starts.get(year or "", "") for year in _years(budget)] for budget in budgets]
    return [budget for budget, (first, last) in zip(budgets, spans, strict=True) if first <= wanted <= last]


def _years(budget: Budget) -> tuple[str | None, str | None]:
    return budget.from_fiscal_year or budget.fiscal_year, budget.to_fiscal_year or budget.fiscal_year


def _item(api: Frappe, budget: Budget, line: Line, currency: str | None) -> Item:
    from_year, to_year = _years(budget)
    fields = BudgetFields(
        company=budget.company,
        cost_center=budget.cost_center,
        project=budget.project,
        account=line.account,
        from_year=from_year,
        to_year=to_year,
        amount=written(line.budget_amount),
        currency=currency,
        owner=budget.owner,
    )
    return api.item("budget", budget, line.account, fields)


def _copy(document: Document) -> Document:
    """Every field and table row, custom ones included."""
    return {
        key: [_copy(row) for row in value] if isinstance(value, list) else value
        for key, value in document.items()
        if key not in _IDENTITY and not key.startswith("_")
    }


def _revised(same: Document, line: Line, amount: Decimal, decimals: int) -> Document:
    """Its periods keep their proportions, and the largest takes what rounding leaves over."""
    new = {"budget_amount": float(amount)}
    if isinstance(line, BudgetAccount):
        return same | {"accounts": [row | new if row["account"] == line.account else row for row in same["accounts"]]}
    periods = same.get("budget_distribution") or []
    old = [Decimal(str(period["amount"])) for period in periods]
    shares = [round(amount * each / (sum(old) or 1), decimals) for each in old]
    if shares:
        shares[shares.index(max(shares))] += amount - sum(shares)
    scaled = [period | {"amount": float(share)} for period, share in zip(periods, shares, strict=True)]
    return same | new | {"budget_distribution": scaled}
