import asyncio
import json
import random
import sqlite3
import time
from contextlib import closing

import pytest

from grantline import CallError
from tests.support.actions import approve, reject, show
from tests.support.inside import inside
from tests.support.probe import ProbeSettings, calls, probe

SHARED = 'shared_credential = true\nscopes = ["team"]'
TEAM = """
[roles.developer]
resources = ["*"]
max_risk = "R4"
scopes = ["team"]
[roles.lead]
resources = []
[users]
dev1 = { roles = ["developer"] }
dev2 = { roles = ["developer"] }
lead1 = { roles = ["developer", "lead"] }
lead2 = { roles = ["lead"] }
lead3 = { roles = ["lead"] }
"""


async def held(project, toml=None, user="owner", name="probe.pay", **terms):
    async with inside(project, toml or probe()) as gateway:
        return (await (await gateway.agent(user, **terms)).call(name, {"text": "the invoice"})).action.id


async def repeat(project, user="owner"):
    async with inside(project) as gateway:
        return await (await gateway.agent(user)).call("probe.pay", {"text": "the invoice"})


@pytest.mark.parametrize(("name", "status"), [("probe.change", "draft"), ("probe.pay", "approval_required")])
async def test_a_held_write_returns_at_once_survives_a_restart_and_runs_once_approved(project, name, status):
    async with project.configure(probe()).open() as gateway:
        waiting = await gateway.invoke(name, {"text": "the invoice"})
    assert (waiting.status, calls(project)) == (status, [])
    assert "Ask your person" in waiting.notes[0]
    assert "grantline " not in waiting.notes[0]

    assert (await approve(project, waiting.action.id))["state"] == "succeeded"

    async with project.open() as gateway:
        again = await gateway.invoke(name, {"text": "the invoice"})
        assert (await gateway.invoke("action.get_status", {"id": waiting.action.id})).action.state == "succeeded"
    assert (again.status, again.action.id, again.action.replayed) == ("ok", waiting.action.id, True)
    assert "Nothing new was done" in again.notes[0]
    assert [(each["text"], each["action"]) for each in calls(project)] == [("the invoice", waiting.action.id)]
    with pytest.raises(CallError, match="succeeded"):
        await approve(project, waiting.action.id)


async def test_the_approver_sees_the_preview_and_the_write_is_bound_to_it(project):
    action_id = await held(project)

    shown = await show(project, action_id)
    await approve(project, action_id)

    assert (shown["arguments"]["text"], shown["preview"]["before"]) == ("the invoice", {"paid": False})
    assert calls(project)[0]["approved"] == "head-1"


async def test_a_rejection_or_an_expiry_is_a_refusal_that_the_agent_is_told(project):
    action_id = await held(project)
    await reject(project, action_id, reason="Not this week")
    refused = await repeat(project)
    assert (refused.error.code, "Not this week" in refused.error.message) == ("denied", True)

    late_id = await held(project, probe() + '[approvals]\ndecide_within = "50ms"', name="probe.change")
    await asyncio.sleep(0.06)
    for too_late, state in ((action_id, "rejected"), (late_id, "expired")):
        with pytest.raises(CallError, match=state):
            await approve(project, too_late)
    assert calls(project) == []


@pytest.mark.parametrize(
    "changed",
    [
        probe(extra='environment = "test"'),
        probe(allow='["read"]'),
        probe() + '[[rules]]\neffect = "deny"\nwhen = \'arguments.text == "the invoice"\'',
        probe("renamed"),
    ],
)
async def test_an_approval_does_not_outlive_the_settings_or_policy_that_it_was_asked_under(project, changed):
    action_id = await held(project)
    project.configure(changed)

    with pytest.raises(CallError, match="cancelled"):
        await approve(project, action_id)

    assert ((await show(project, action_id))["state"], calls(project)) == ("cancelled", [])


async def test_stored_arguments_cannot_be_swapped_for_another_actions(project):
    first, second = await held(project), await held(project, name="probe.change")
    with closing(sqlite3.connect(project.state / "grantline.db")) as database, database:
        database.execute("update actions set request = (select request from actions where id = ?)", [second])

    with pytest.raises(CallError, match="tampered"):
        await approve(project, first)
    assert calls(project) == []


async def test_revoking_a_lease_cancels_its_waiting_actions_but_its_expiry_does_not(project):
    async with inside(project, probe()) as gateway:
        parent, brief = await gateway.agent(), await gateway.agent(ttl=0.3)
        kept = await brief.call("probe.change")
        doomed = await (await parent.child()).call("probe.pay")
        await gateway.service.admission.revoke(parent.id, "owner")
    await asyncio.sleep(0.3)

    assert (await show(project, doomed.action.id))["state"] == "cancelled"
    assert (await approve(project, kept.action.id))["state"] == "succeeded"


async def test_by_default_only_the_agents_own_person_or_the_owner_may_confirm(project):
    action_id = await held(project, probe(extra=SHARED) + TEAM, "dev1")

    for verb in (approve, reject, show):
        with pytest.raises(CallError, match="no action"):
            await verb(project, action_id, "dev2")
    assert (await approve(project, action_id, "dev1"))["state"] == "succeeded"


async def test_a_rule_can_ask_for_several_others_and_neither_requester_nor_owner_counts(project):
    rule = '[[rules]]\neffect = "require_approval"\napprover_roles = ["lead"]\napprovals = 2\n'
    action_id = await held(project, probe(extra=SHARED) + TEAM + rule, "lead1")

    assert (await approve(project, action_id, "lead2"))["state"] == "awaiting_approval"
    for user, said in (("lead1", "cannot approve"), ("owner", "cannot approve"), ("lead2", "another person")):
        with pytest.raises(CallError, match=said):
            await approve(project, action_id, user)
    assert calls(project) == []
    assert (await approve(project, action_id, "lead3"))["approved_by"] == ["lead2", "lead3"]
    assert len(calls(project)) == 1


async def test_a_rule_added_while_an_action_waits_binds_it_too(project):
    action_id = await held(project, probe(extra=SHARED) + TEAM, "dev1")
    project.configure(probe(extra=SHARED) + TEAM + '[[rules]]\neffect = "require_approval"\napprovers = ["lead2"]')

    with pytest.raises(CallError, match="cannot approve"):
        await approve(project, action_id, "dev1")
    assert (await approve(project, action_id, "lead2"))["state"] == "succeeded"


@pytest.mark.parametrize(("use_within", "dispatched"), [("1h", 1), ("1ms", 0)])
async def test_if_the_approver_lacks_the_credential_a_timely_repeat_dispatches(
    project, monkeypatch, use_within, dispatched
):
    toml = probe(extra='credential = { env = "PAY_KEY" }') + f'[approvals]\nuse_within = "{use_within}"'
    action_id = await held(project, toml)

    assert (await approve(project, action_id))["state"] == "approved"
    monkeypatch.setenv("PAY_KEY", "only-the-agents-process-has-it")

    assert (await repeat(project)).action.state == ("succeeded" if dispatched else "expired")
    assert len(calls(project)) == dispatched


async def test_an_agent_learns_only_of_its_own_persons_actions_within_its_lease(project):
    action_id = await held(project, probe(extra=SHARED) + TEAM, "dev1")
    async with inside(project) as gateway:
        agents = [gateway.agent("dev1"), gateway.agent("dev2"), gateway.agent("dev1", max_risk="R2")]
        codes = [await (await agent).code("action.get_status", {"id": action_id}) for agent in agents]
        assert "action.get_status" not in await (await gateway.agent(max_risk="R1")).tools()
    assert codes == ["ok", "not_found", "not_found"]


async def test_racing_approvals_rejections_and_retries_end_in_one_state(project):
    chance, endings = random.Random(7), set()
    async with inside(project, probe()) as one, inside(project) as other:
        agents = [await one.agent(), await other.agent()]

        async def soon(work):
            await asyncio.sleep(chance.random() / 500)
            return await work

        for number in range(40):
            arguments = {"text": str(number)}
            asked = await asyncio.gather(*(agent.call("probe.pay", arguments) for agent in agents * 2))
            (action_id,) = {each.action.id for each in asked}
            verbs = [verb for each in (one, other) for verb in (each.review.approve, each.review.reject)]
            racers = [verb(action_id, one.person("owner")) for verb in verbs]
            racers += [agent.call("probe.pay", arguments) for agent in agents]
            outcomes = await asyncio.gather(*map(soon, racers), return_exceptions=True)

            state = (await one.service.store.actions.get(action_id)).state
            assert sum(not isinstance(each, CallError) for each in outcomes[:4]) == 1
            assert sum(each["action"] == action_id for each in calls(project)) == (state == "succeeded")
            endings.add(state)
    assert endings == {"succeeded", "rejected"}


async def test_arguments_and_outcomes_are_encrypted_and_erased_a_week_after_the_end(project, monkeypatch):
    action_id = await held(project, probe(extra='reveal = ["text"]'))
    await approve(project, action_id)
    assert not any(b"the invoice" in path.read_bytes() for path in project.state.rglob("*") if path.is_file())

    now = time.time()
    for days, kept in ((6.9, True), (7.1, False)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86400)
        async with inside(project) as gateway:
            await gateway.service.store.actions.sweep()
        with closing(sqlite3.connect(project.state / "grantline.db")) as database:
            assert database.execute("select request is not null, outcome is not null from actions").fetchone() == (
                kept,
                kept,
            )
        assert ("the invoice" in json.dumps(await show(project, action_id))) is kept


async def test_an_approved_write_is_not_called_unknown_while_its_source_may_still_ask_a_person(project, monkeypatch):
    monkeypatch.setattr(ProbeSettings, "longest_call", 600)
    async with inside(project, probe()) as gateway:
        action_id = (await (await gateway.agent()).call("probe.pay", {"seconds": 0.5})).action.id
        approving = asyncio.create_task(gateway.review.approve(action_id, gateway.person("owner")))
        while (action := await gateway.service.store.actions.get(action_id)).state == "awaiting_approval":
            await asyncio.sleep(0.01)
        assert action.state == "running" and action.due_at - action.dispatched_at > 600
        assert (await approving).state == "succeeded"
