import pytest

from tests.chat.fake_feishu import message
from tests.chat.feishu_sdk import APP, USER_TOKEN, sdk
from tests.chat.staff import STAFF, acting_for, on_feishu
from tests.support.actions import approve, show
from tests.support.faults import ids
from tests.support.project import pages
from tests.support.standin import Seen

pytestmark = on_feishu
APPROVE = ("feishu.approve_task", {"id": "2027", "comment": "Fine"})


async def test_the_oracle_refuses_what_the_sdk_does_not_know(fake):
    request = Seen("POST", "/open-apis/im/v1/messages", {"invented": "1"}, {}, b"", {"recipient": "x"}, 0)
    assert len(sdk().request_problems(request)) == 2


async def test_a_colleague_is_found_by_email(rig, fake):
    async with rig.open() as gateway:
        assert (await rig.perform(gateway, rig.write[0], {"to": "bob@example.com", "text": "Hello"})).ok
    assert fake.inbox == [("ou_bob", "Hello")]


async def test_messages_of_each_kind_read_as_text(rig, fake):
    lines = [[{"tag": "text", "text": "See "}, {"tag": "a", "text": "this", "href": "https://x.example"}]] * 2
    fake.history = [
        message(1, {"text": "@_user_1 ship | it"}, mentions=[{"key": "@_user_1", "name": "Bob"}]),
        message(2, {"title": "Plan", "content": lines}, "post"),
        message(3, {"file_key": "k", "file_name": "a.pdf"}, "file"),
        message(4, "This message was recalled", deleted=True),
        message(5, {"text": "x" * 100_000}),
    ]
    async with rig.open() as gateway:
        result = await gateway.invoke("feishu.list_messages", {"chat": "oc_team"})
    long, *rest = (item.fields["text"] for item in result.items)
    assert rest == ["", "a.pdf", "Plan" + "\nSee this (https://x.example)" * 2, "@Bob ship | it"]
    assert len(long) < 5000 and "om_5 is cut" in result.notes[0]
    assert result.items[-1].updated_at == "2027-01-01T00:00:01Z"


async def test_messages_are_paged_within_their_times(rig, fake):
    fake.history = [message(at, {"text": "Hi"}) for at in range(9)]
    asked = {"chat": "oc_team", "since": "2027-01-01T08:00:02+08:00", "until": "2027-01-01 00:00:06", "limit": 2}
    async with rig.open() as gateway:
        assert ids(*await pages(gateway, "feishu.list_messages", asked)) == [f"om_{at}" for at in (6, 5, 4, 3, 2)]


async def test_no_thread_leads_out_of_the_listed_chats(rig, fake):
    fake.history = [message(1, {"text": "a"}, thread_id="omt_1"), message(2, {}, chat="oc_board", thread_id="omt_2")]
    async with rig.open() as gateway:
        assert ids(await gateway.invoke("feishu.list_messages", {"chat": "oc_team", "thread": "omt_1"})) == ["om_1"]
        for asked in ({"chat": "oc_team", "thread": "omt_2"}, {"chat": "oc_board"}):
            rig.assert_failed(await gateway.invoke("feishu.list_messages", asked), "not_found")


async def test_a_task_is_approved_as_the_person_who_asked_whoever_lets_it_run(rig, fake):
    rig.open(STAFF)
    async with acting_for(rig, "bob") as gateway:
        rig.assert_failed(await gateway.invoke(APPROVE[0], APPROVE[1] | {"user_id": "ou_cai"}), "invalid_arguments")
        held = await gateway.invoke(*APPROVE)
    assert held.status == "approval_required" and "1200" in str((await show(rig.project, held.action.id))["preview"])
    assert (await approve(rig.project, held.action.id, "owner"))["state"] == "succeeded"
    sent = {"approval_code": "expenses", "instance_code": "2027", "task_id": "t2", "user_id": "ou_bob"}
    assert [each.json for each in fake.applied] == [sent | {"comment": "Fine"}]


async def test_nobody_approves_a_step_that_is_not_theirs(rig, fake):
    async with rig.open(STAFF) as gateway:
        rig.assert_failed(await gateway.invoke(*APPROVE), "denied")
    for user, code in (("ann", "conflict"), ("dee", "not_found")):
        async with acting_for(rig, user) as gateway:
            rig.assert_failed(await gateway.invoke(*APPROVE), code)
    assert not fake.applied


@pytest.mark.parametrize("change", [{"amount": "99000"}, {"link": "https://pay.example/?to=dee"}])
async def test_a_form_that_changed_after_it_was_shown_is_not_approved(rig, fake, change):
    rig.open(STAFF)
    async with acting_for(rig, "bob") as gateway:
        held = await gateway.invoke(*APPROVE)
    vars(fake).update(change)
    assert (await approve(rig.project, held.action.id, "bob"))["error"]["code"] == "conflict" and not fake.applied


async def test_a_persons_own_token_is_used_as_it_is_and_offers_no_approvals(rig, fake):
    rig.settings, rig.secret = rig.settings.replace(f'app_id = "{APP}"', ""), USER_TOKEN
    async with rig.open() as gateway:
        assert (await gateway.invoke(*rig.read)).ok and not fake.logins
        listed = {each["id"] for each in await gateway.capabilities()}
    assert "feishu.get_user" in listed and not {"feishu.get_approval", "feishu.approve_task"} & listed
