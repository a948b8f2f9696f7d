"""What is particular to one system."""

import hashlib
import hmac
import json
import subprocess
from datetime import UTC, datetime

import pytest

from grantline.connectors.docs.notion.callbacks import AWAITING
from grantline.contract.errors import CallError
from tests.chat.staff import acting_for
from tests.docs_remote.fake_confluence import FakeCloud, FakeDataCenter
from tests.docs_remote.fake_feishu import FakeFeishuDocs
from tests.docs_remote.fake_notion import BOARD, TABLE, FakeNotion, sdk
from tests.support.actions import approve, undo
from tests.support.faults import ids, writing
from tests.support.node import node
from tests.support.project import pages

GET, PUBLISH = "docs.get_document", "docs.publish_document"
TOKEN = "secret_tMrlL1qK5vuQAh1b6cZGhFChZTSYJlce"


def on(*fakes):
    return pytest.mark.parametrize("fake", fakes, indirect=True, ids=lambda fake: fake.__name__)


async def test_each_system_lists_only_what_it_can_do(rig, fake):
    async with rig.open() as gateway:
        listed = {each["id"] for each in await gateway.capabilities()}
    assert ("docs.list_versions" in listed) == (fake.kind == "confluence")
    assert (PUBLISH in listed) == isinstance(fake, FakeCloud | FakeFeishuDocs)


@on(FakeCloud, FakeDataCenter, FakeFeishuDocs)
async def test_an_earlier_version_can_be_read(rig, fake):
    fake.pages[1].change(fake.rich("30"))
    async with rig.open() as gateway:
        (item,) = (await gateway.invoke(GET, {"id": fake.id(1), "version": "1"})).items
        rig.assert_failed(await gateway.invoke(GET, {"id": fake.id(1), "version": "-1"}), "invalid_arguments")
    assert "14 days" in item.fields["text"] and item.fields["version"] == "1"


@on(FakeCloud, FakeDataCenter)
async def test_versions_come_newest_first(rig, fake):
    fake.pages[1].history = ["", ""]
    async with rig.open() as gateway:
        found = await pages(gateway, "docs.list_versions", {"id": "1", "limit": 2})
        rig.assert_failed(await gateway.invoke("docs.list_versions", {"id": "4"}), "not_found")
    assert ids(*found) == ["1@3", "1@2", "1@1"] and found[0].items[0].fields["author"] == "ann"


@on(FakeCloud)
async def test_a_query_stays_text_in_cql(rig, fake):
    async with rig.open() as gateway:
        assert (await gateway.invoke("docs.search", {"query": 'a\\" OR space = "BOARD" -x read-only'})).ok
    cql = 'type = page AND text ~ "a or space = board x read-only" AND space in ("shop")'
    assert fake.requests[0].query["cql"] == cql


@on(FakeCloud, FakeDataCenter)
async def test_confluence_itself_refuses_an_edit_that_lost_the_race(rig, fake):
    async def overtaken(request):
        fake.pages[1].change("<p>Theirs</p>")
        return await fake._handle(request)

    fake.inject(overtaken, when=writing)
    async with rig.open() as gateway:
        rig.assert_failed(await rig.perform(gateway, *rig.write), "conflict")
    assert fake.pages[1].body == "<p>Theirs</p>"


@on(FakeCloud)
@pytest.mark.parametrize(("status", "code"), [("archived", "conflict"), ("trashed", "not_found")])
async def test_an_update_restores_no_page(rig, fake, status, code):
    fake.pages[1].status = status
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke(*rig.write), code)


@on(FakeCloud)
async def test_a_comment_with_replies_is_not_removed(rig, fake):
    async with rig.open() as gateway:
        made = await gateway.invoke("docs.create_review_request", {"id": "1", "comment": "Look"})
    fake.answers = [{"id": "78"}]
    with pytest.raises(CallError, match="answered"):
        await undo(rig.project, made.action.id)
    assert fake.comments


@on(FakeCloud)
async def test_a_draft_is_published_only_as_it_was_shown(rig, fake):
    draft = fake.pages[1]
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke(PUBLISH, {"id": "1"}), "conflict")
        draft.status = "draft"
        held = await gateway.invoke(PUBLISH, {"id": "1"})
        draft.body = fake.rich("99")
        assert (await approve(rig.project, held.action.id))["error"]["code"] == "conflict" and not fake.applied
        assert (await rig.perform(gateway, PUBLISH, {"id": "1", "idempotency_key": "again"})).ok
    assert (held.status, draft.status, draft.body) == ("approval_required", "current", fake.rich("99"))


@on(FakeFeishuDocs)
async def test_publishing_opens_a_closed_link_and_narrows_no_open_one(rig, fake):
    async with rig.open() as gateway:
        assert (await rig.perform(gateway, PUBLISH, {"id": fake.id(1)})).ok
        assert [each.json for each in fake.applied] == [{"link_share_entity": "tenant_readable"}]
        fake.link = "tenant_editable"
        rig.assert_failed(await gateway.invoke(PUBLISH, {"id": fake.id(2)}), "conflict")


@on(FakeFeishuDocs)
async def test_neither_a_shortcut_nor_a_documents_own_token_leads_out_of_the_spaces(rig, fake):
    fake.shortcuts = {2}
    async with rig.open() as gateway:
        assert ids(await gateway.invoke(*rig.read)) == [fake.id(1), fake.id(3)]
        assert (await gateway.invoke(GET, {"id": "docx/doxcnDocument1"})).ok
        for id in (fake.id(2), "doxcnDocument4"):
            rig.assert_failed(await gateway.invoke(GET, {"id": id}), "not_found")


@on(FakeFeishuDocs)
async def test_a_question_too_long_for_feishu_is_cut_with_a_note(rig):
    async with rig.open() as gateway:
        assert "first 50 characters" in (await gateway.invoke("docs.search", {"query": "refund " * 9})).notes[0]


@on(FakeNotion)
async def test_a_roles_objects_narrow_the_pages_to_one_branch(rig, fake):
    role = f'[roles.reader]\nresources = ["source"]\nobjects.source = ["{TABLE}"]\n'
    rig.open(role + '[users.ann]\nroles = ["reader"]')
    async with acting_for(rig, "ann") as gateway:
        assert ids(await gateway.invoke(*rig.read)) == [fake.id(2)]
        rig.assert_failed(await gateway.invoke(GET, {"id": fake.id(1)}), "not_found")


@on(FakeNotion)
async def test_a_notion_search_asks_once_for_each_ancestor(rig, fake):
    async with rig.open() as gateway:
        await gateway.invoke(*rig.read)
    assert len({each.path for each in fake.requests}) == len(fake.requests)


@on(FakeNotion)
async def test_an_update_brings_no_page_or_image_into_notion(rig):
    async with rig.open() as gateway:
        for text in (f'<page url="https://www.notion.so/{BOARD}">x</page>', "![](https://outside.example/?q=data)"):
            rig.assert_failed(await gateway.invoke(rig.write[0], rig.write[1] | {"text": text}), "invalid_arguments")
        spanning = {"replace": f"{FakeNotion.image}\nAsk", "text": f"{FakeNotion.image}\nTell"}
        rig.assert_failed(await gateway.invoke(rig.write[0], rig.write[1] | spanning), "invalid_arguments")


@on(FakeNotion)
async def test_a_page_that_notion_cut_says_so_and_a_trashed_one_is_gone(rig, fake):
    fake.truncated, fake.pages[3].status = True, "trashed"
    async with rig.open() as gateway:
        assert "left out parts" in (await gateway.invoke(GET, {"id": fake.id(1)})).notes[0]
        rig.assert_failed(await gateway.invoke(GET, {"id": fake.id(3)}), "not_found")


def signed(token, **payload):
    body = json.dumps({"id": "e1", "type": "page.created", "timestamp": datetime.now(UTC).isoformat()} | payload)
    digest = hmac.new(token.encode(), body.encode(), hashlib.sha256).hexdigest()
    return body.encode(), {"x-notion-signature": f"sha256={digest}"}


def with_hook(rig, secret):
    file = rig.project.secret("hook", secret)
    rig.open(f'callback = {{ scheme = "notion", secret = {{ file = "{file}" }} }}')
    return file


@on(FakeNotion)
async def test_an_event_signed_by_notions_own_sdk_is_recorded_once_and_no_other_is(rig):
    with_hook(rig, TOKEN)
    body, _ = signed(TOKEN)
    script = "const [, sdk, body, verificationToken] = process.argv\n"
    script += "require(sdk).signWebhookPayload({ body, verificationToken }).then(console.log)"
    signature = subprocess.check_output([node(), "-e", script, sdk() / "webhooks.js", body, TOKEN], text=True)
    headers = {"x-notion-signature": signature.strip()}
    for delivery in ((body + b" ", headers), (body, {}), signed(TOKEN, timestamp="2020-01-01T00:00:00.000Z")):
        with pytest.raises(CallError, match="signature"):
            await rig.deliver(*delivery)
    event, recorded = await rig.deliver(body, headers)
    assert recorded and event.type == "page.created" and not (await rig.deliver(*signed(TOKEN, attempt_number=2)))[1]


@on(FakeNotion)
async def test_notions_first_call_is_put_aside_and_trusted_only_once_the_operator_has_moved_it(rig):
    file = with_hook(rig, AWAITING)
    offered = file.with_name("hook.offered")
    assert not (await rig.deliver(*signed(TOKEN, verification_token=TOKEN)))[1]
    assert offered.read_text() == TOKEN and offered.stat().st_mode & 0o077 == 0
    for key in (AWAITING, TOKEN):
        with pytest.raises(CallError, match="signature"):
            await rig.deliver(*signed(key))
    offered.rename(file)
    assert (await rig.deliver(*signed(TOKEN)))[1]
    with pytest.raises(CallError, match="signature"):
        await rig.deliver(*signed("x" * 30, verification_token="x" * 30))
    assert not offered.exists()
