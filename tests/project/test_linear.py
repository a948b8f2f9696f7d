import hmac
import json
import time

import pytest

from grantline.contract.errors import CallError
from tests.project.fake_linear import FakeLinear
from tests.support.actions import undo
from tests.support.faults import writing
from tests.support.standin import CANARY, Reply

pytestmark = pytest.mark.parametrize("fake", [FakeLinear], indirect=True)


async def test_a_comment_can_be_undone_unless_edited_or_answered(rig, fake):
    async with rig.open() as gateway:
        result = await gateway.invoke("project.add_comment", {"id": "SHOP-2", "text": "Hello"})
    fake.rows[2].comments[0] = "Edited"
    with pytest.raises(CallError, match="edited"):
        await undo(rig.project, result.action.id)
    fake.rows[2].comments[0], fake.rows[2].replies = "Hello", 1
    with pytest.raises(CallError, match="answered"):
        await undo(rig.project, result.action.id)
    fake.rows[2].replies = 0
    await undo(rig.project, result.action.id)
    assert not fake.rows[2].comments


async def test_a_task_can_join_only_a_milestone_of_its_own_team(rig, fake):
    async with rig.open() as gateway:
        rig.assert_failed(
            await gateway.invoke("project.create_task", {"title": "x", "milestone": "Reviews"}), "not_found"
        )
        assert (await rig.perform(gateway, "project.create_task", {"title": "x", "milestone": "Spring"})).ok
    assert fake.applied[0].json["variables"]["input"]["projectId"] == "roadmap-shop"


@pytest.mark.parametrize(
    "body",
    [
        {"errors": [{"message": CANARY, "extensions": {"type": "internal error"}}]},
        {"errors": [{"extensions": {"type": "forbidden"}}], "data": {"result": {"success": True}}},
        {"errors": CANARY},
    ],
)
async def test_an_error_that_may_follow_a_change_leaves_the_outcome_unknown(rig, fake, body):
    fake.inject(Reply(200, body), when=writing)
    async with rig.open() as gateway:
        rig.assert_failed(await rig.perform(gateway, *rig.write), "outcome_unknown")


async def test_a_callback_must_be_signed_and_fresh_and_a_retry_counts_once(rig):
    rig.open(f'callback = {{ scheme = "linear", secret = {{ file = "{rig.project.secret("hook", "lin_wh_1")}" }} }}')

    def event(age, secret=b"lin_wh_1"):
        body = json.dumps(
            {"type": "Issue", "action": "update", "webhookTimestamp": (time.time() - age) * 1000}
        ).encode()
        return body, {"linear-signature": hmac.digest(secret, body, "sha256").hex(), "linear-timestamp": "0"}

    for refused in (event(90), event(0, b"another")):
        with pytest.raises(CallError, match="signature"):
            await rig.deliver(*refused)
    first, is_new = await rig.deliver(*event(10))
    assert (first.type, is_new) == ("Issue.update", True) and not (await rig.deliver(*event(0)))[1]
