import base64
import hmac
import json

import pytest

from grantline.contract.errors import CallError
from tests.finance.fake_erpnext import refusal
from tests.support.actions import approve, show, undo
from tests.support.faults import WriteFaults, writing
from tests.support.project import pages

CLAIM = {"type": "travel", "amount": 12.3, "currency": "usd", "date": "2027-01-01", "description": "<b>a</b>\n& b"}
RAISE = {"id": "B-16", "amount": "1000", "currency": "USD"}
HOOK = "the-webhooks-secret"


class TestFaults(WriteFaults):
    pass


def newest(erp, doctype):
    return list(erp.docs[doctype].values())[-1]


async def pay(rig, gateway, **changes):
    return await rig.perform(gateway, rig.write[0], rig.write[1] | changes)


async def test_a_draft_is_the_users_own_and_gives_only_a_receipt(rig, erp):
    async with rig.open() as gateway:
        result = await gateway.invoke("finance.submit_expense_draft", CLAIM)
        (read,) = (await gateway.invoke("finance.search_expenses", {"id": result.action.id})).items
    claim = newest(erp, "Expense Claim")
    assert (claim["employee"], claim["expense_approver"], claim["docstatus"]) == ("EMP-1", "bo@example.com", 0)
    expected = {"expense_type": "Travel", "amount": 12.3, "description": "&lt;b&gt;a&lt;/b&gt;<br>&amp; b"}
    assert expected.items() <= claim["expenses"][0].items() and "approval_status" not in claim
    assert read.object_id == claim["name"] and claim["name"] not in str(result.to_dict())


@pytest.mark.parametrize("edited", [False, True])
async def test_a_draft_can_be_undone_unless_it_was_edited(rig, erp, edited):
    async with rig.open() as gateway:
        result = await gateway.invoke("finance.submit_expense_draft", CLAIM)
    if edited:
        newest(erp, "Expense Claim")["modified"] = "2027-01-02 09:00:00"
        with pytest.raises(CallError, match="edited"):
            await undo(rig.project, result.action.id)
    else:
        await undo(rig.project, result.action.id)
    assert len(erp.docs["Expense Claim"]) == 4 + edited


@pytest.mark.parametrize(
    "wrong",
    [
        *({"amount": each} for each in ("1.005", 0.1 + 0.2, "0.00", -1, "1,000", "NaN", "99999999999999.99", True)),
        {"currency": "EUR"},
        {"type": "Yachts"},
        {"employee": "EMP-2"},
    ],
)
async def test_a_claim_that_would_not_be_saved_as_given_is_refused(rig, erp, wrong):
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke("finance.submit_expense_draft", CLAIM | wrong), "invalid_arguments")
    assert not erp.applied


async def test_an_amount_with_a_comma_is_not_guessed_at(rig):
    async with rig.open() as gateway:
        result = await gateway.invoke(rig.write[0], rig.write[1] | {"amount": "1,000"})
    assert "no comma" in result.error.message


async def test_only_a_claim_that_its_approver_approved_is_booked(rig, erp):
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke("finance.submit_expense", {"id": "EXP-1"}), "conflict")
        rig.assert_failed(await gateway.invoke("finance.submit_expense", {"id": "EXP-4"}), "not_found")
        assert (await rig.perform(gateway, "finance.submit_expense", {"id": "EXP-2"})).ok
    assert [each["docstatus"] for each in erp.docs["Expense Claim"].values()] == [0, 1, 1, 0]


async def test_a_claim_edited_after_it_was_shown_is_not_booked(rig, erp):
    async with rig.open() as gateway:
        draft = await gateway.invoke("finance.submit_expense", {"id": "EXP-2"})
    erp.docs["Expense Claim"]["EXP-2"] |= {"total_sanctioned_amount": 7000, "modified": "2027-01-02 09:00:00"}
    action = await approve(rig.project, draft.action.id)
    assert "70.10 USD" in action["preview"]["summary"] and action["error"]["code"] == "conflict" and not erp.applied


async def test_a_payment_waits_shows_who_gets_what_and_is_booked_in_one_request(rig, erp):
    async with rig.open() as gateway:
        held = await gateway.invoke(*rig.write)
    assert held.status == "approval_required" and not erp.applied
    preview = (await approve(rig.project, held.action.id))["preview"]
    assert preview["summary"] == "Pay 1000.10 USD from Shop Ltd to Acme, for PINV/1"
    assert (preview["before"]["outstanding"], preview["after"]["outstanding"]) == ("1000.30", "0.20")
    (sent,) = erp.applied
    assert b'"paid_amount":1000.1,' in sent.body and sent.json["docstatus"] == 1


async def test_an_expense_claim_is_paid_up_to_exactly_what_is_left(rig, erp):
    async with rig.open() as gateway:
        rig.assert_failed(await pay(rig, gateway, invoice=None, expense="EXP-3", amount="69.91"), "conflict")
        rig.assert_failed(await pay(rig, gateway, invoice=None, expense="EXP-2", amount="1"), "conflict")
        assert (await pay(rig, gateway, invoice=None, expense="EXP-3", amount="69.90", reference="CHQ 7")).ok
    assert newest(erp, "Payment Entry")["reference_no"] == "CHQ 7"


async def test_instalments_are_paid_in_order_and_add_up_to_the_amount(rig, erp):
    erp.drafted = {"references": [{"allocated_amount": each} for each in (600.2, 400.05, 0.05)]}
    async with rig.open() as gateway:
        assert (await pay(rig, gateway)).ok
    assert [each["allocated_amount"] for each in newest(erp, "Payment Entry")["references"]] == [600.2, 399.9]


@pytest.mark.parametrize(
    ("changes", "drafted", "code"),
    [
        ({"amount": "1000.31"}, {}, "conflict"),
        ({"invoice": "PINV/3"}, {}, "not_found"),
        ({"expense": "EXP-3"}, {}, "invalid_arguments"),
        ({"currency": "EUR"}, {}, "invalid_arguments"),
        ({"reference": "Grantline another-action"}, {}, "invalid_arguments"),
        ({"from_account": "Petty - S"}, {"paid_from": "Bank - S"}, "invalid_arguments"),
        ({}, {"paid_from_account_currency": "EUR"}, "invalid_arguments"),
        ({}, {"references": []}, "conflict"),
        ({}, {"paid_amount": 980.1}, "source_rejected"),
    ],
)
async def test_a_payment_that_would_differ_from_the_request_is_never_put_to_an_approver(
    rig, erp, changes, drafted, code
):
    erp.drafted = drafted
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke(rig.write[0], rig.write[1] | changes), code)


@pytest.mark.parametrize("meanwhile", ["paid in part", "bank account changed"])
async def test_a_payment_is_bound_to_what_its_approver_saw(rig, erp, meanwhile):
    async with rig.open() as gateway:
        held = await gateway.invoke(rig.write[0], rig.write[1] | {"amount": 100})
    if meanwhile == "paid in part":
        erp.docs["Purchase Invoice"]["PINV/1"]["outstanding_amount"] = 900.3
    else:
        erp.drafted = {"party_bank_account": "Somebody else's"}
    assert (await approve(rig.project, held.action.id))["error"]["code"] == "conflict" and not erp.applied


async def test_a_budget_is_replaced_and_its_periods_add_up_exactly(rig, erp):
    async with rig.open() as gateway:
        result = await rig.perform(gateway, "finance.update_budget", RAISE)
        (now,) = (await gateway.invoke("finance.get_budget", {"id": result.action.id})).items
    assert now.fields["amount"] == "1000.00" and erp.docs["Budget"]["B-16"]["docstatus"] == 2
    assert [each["amount"] for each in newest(erp, "Budget")["budget_distribution"]] == [333.34, 333.33, 333.33]


async def test_periods_are_as_precise_as_the_site_keeps_amounts(rig, erp):
    async with rig.open("decimals = 0") as gateway:
        assert (await rig.perform(gateway, "finance.update_budget", RAISE)).ok
    assert [each["amount"] for each in newest(erp, "Budget")["budget_distribution"]] == [334, 333, 333]


async def test_an_older_budget_keeps_its_other_accounts_and_custom_fields(rig, erp):
    async with rig.open() as gateway:
        unclear = await gateway.invoke("finance.update_budget", RAISE | {"id": "B-15"})
        assert (await rig.perform(gateway, "finance.update_budget", RAISE | {"id": "B-15", "account": "ads"})).ok
        (page,) = await pages(gateway, "finance.get_budget", {"id": "B-15-1"})
    assert "Rent, Ads" in unclear.error.message and newest(erp, "Budget")["custom_note"] == "Kept"
    assert {each.fields["account"]: each.fields["amount"] for each in page.items} == {"Rent": "1.50", "Ads": "1000.00"}


@pytest.mark.parametrize(("refusals", "words"), [(1, "in force again, under"), (2, "Amend it in ERPNext now")])
async def test_a_refused_replacement_puts_the_old_amount_back_or_says_that_it_could_not(rig, erp, refusals, words):
    erp.inject(refusal("BudgetError"), times=refusals, when=lambda request: request.method == "POST")
    async with rig.open() as gateway:
        result = await rig.perform(gateway, "finance.update_budget", RAISE)
        amounts = [
            each.fields["amount"] for each in (await gateway.invoke("finance.get_budget", {"account": "Travel"})).items
        ]
    rig.assert_failed(result, "source_rejected")
    assert words in result.error.message and "Nothing was done" not in result.error.message
    assert amounts == ["900.00"] * (refusals == 1)


@pytest.mark.parametrize("fault", ["malformed", "misshapen"])
async def test_a_replacement_that_may_be_in_force_is_not_followed_by_another(rig, erp, fault):
    erp.inject(fault, when=lambda request: request.method == "POST")
    async with rig.open() as gateway:
        rig.assert_failed(await rig.perform(gateway, "finance.update_budget", RAISE), "outcome_unknown")
    assert [each.json["budget_amount"] for each in erp.applied if each.method == "POST"] == [1000]


async def test_a_budget_is_not_cancelled_by_one_who_could_not_replace_it(rig, erp):
    erp.permissions["submit"] = 0
    async with rig.open() as gateway:
        rig.assert_failed(await rig.perform(gateway, "finance.update_budget", RAISE), "source_rejected")
    assert not erp.applied


async def test_a_save_between_our_read_and_our_write_is_a_conflict(rig, erp):
    erp.inject(refusal("TimestampMismatchError"), when=writing)
    async with rig.open() as gateway:
        rig.assert_failed(await rig.perform(gateway, "finance.update_budget", RAISE), "conflict")


async def test_a_rule_can_hold_claims_above_an_amount_however_it_is_spelt(rig):
    rule = """
        [[rules]]
        capabilities = ["finance.submit_expense_draft"]
        when = "double(arguments.amount) > 500.0"
        effect = "require_approval"
    """
    async with rig.open(rule) as gateway:
        amounts = ("500.00", 20, "500.01", 501)
        results = [await gateway.invoke("finance.submit_expense_draft", CLAIM | {"amount": each}) for each in amounts]
    assert [each.status for each in results] == ["ok", "ok", "approval_required", "approval_required"]


def signed(payload, secret=HOOK):
    body = json.dumps(payload).encode()
    return body, {"x-frappe-webhook-signature": base64.b64encode(hmac.digest(secret.encode(), body, "sha256")).decode()}


def with_callback(rig):
    secret = rig.project.secret("hook", HOOK)
    return rig.open(f'callback = {{ scheme = "erpnext", secret = {{ file = "{secret}" }}, required = ["modified"] }}')


async def test_a_callback_is_recorded_once_and_a_forged_one_never(rig):
    with_callback(rig)
    event = {"doctype": "Budget", "name": "预算", "modified": "2027-01-02 09:00:00"}
    body, headers = signed(event)
    assert [(await rig.deliver(body, headers))[1] for _ in range(2)] == [True, False]
    for forged in (signed(event, "another"), (body + b" ", headers), (body, {})):
        with pytest.raises(CallError, match="signature"):
            await rig.deliver(*forged)
    assert [each["detail"]["type"] for each in rig.project.ledger() if each["kind"] == "callback"] == ["Budget"]


async def test_a_callback_settles_a_payment_whose_reply_was_lost(rig, erp):
    erp.inject("malformed", when=writing)
    async with with_callback(rig) as gateway:
        result = await rig.perform(gateway, *rig.write)
    event = {
        key: str(newest(erp, "Payment Entry")[key]) for key in ("doctype", "modified", "docstatus", "reference_no")
    }
    await rig.deliver(*signed(event | {"docstatus": "0"}))
    assert (await show(rig.project, result.action.id))["state"] == "outcome_unknown"
    await rig.deliver(*signed(event))
    assert (await show(rig.project, result.action.id))["state"] == "succeeded"
