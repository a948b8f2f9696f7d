import asyncio
import hmac
import json
import os
import subprocess
import sys
import time

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grantline.connectors.project import adf
from grantline.contract.errors import CallError, ConfigError
from tests.project.fake_jira import FakeJiraCloud, FakeJiraServer
from tests.support import oracles
from tests.support.actions import undo
from tests.support.faults import writing
from tests.support.standin import CANARY, Reply

SECRET = "It's a Secret to Everybody"
cloud = pytest.mark.parametrize("fake", [FakeJiraCloud], indirect=True)
server = pytest.mark.parametrize("fake", [FakeJiraServer], indirect=True)

COMMUNITY_CLIENT = """
import sys
from atlassian import Jira
jira = Jira(sys.argv[1], token=sys.argv[2])
jira.get_project_versions_paginated("SHOP", start=0, limit=50)
jira.issue_add_comment("SHOP-2", "Hello")
jira.update_issue_field("SHOP-2", {"summary": "Renamed", "assignee": {"name": "bo"}})
jira.set_issue_status_by_transition_id("SHOP-2", "to-done")
jira.create_issue({"project": {"key": "SHOP"}, "issuetype": {"id": "3"}, "summary": "New"})
"""


@server
async def test_data_center_is_asked_as_the_community_client_asks_it(rig, fake):
    async with rig.open() as gateway:
        await gateway.invoke("project.list_milestones", {})
        await gateway.invoke("project.add_comment", {"id": "SHOP-2", "text": "Hello"})
        await rig.perform(gateway, "project.update_task", rig.write[1] | {"assignee": "bo", "status": "Done"})
        await rig.perform(gateway, "project.create_task", {"title": "New"})
    ours, fake.requests = fake.requests, []
    environment = os.environ | {"PYTHONPATH": str(oracles.pypi("atlassian-python-api", "5.0.10", dependencies=True))}
    command = [sys.executable, "-c", COMMUNITY_CLIENT, fake.url, fake.secret]
    await asyncio.to_thread(subprocess.run, command, env=environment, check=True)
    sent = [(each.method, each.path, each.json) for each in ours]
    assert len(fake.requests) == 5 and all((each.method, each.path, each.json) in sent for each in fake.requests)


@server
async def test_a_comment_can_be_undone_unless_edited(rig, fake):
    async with rig.open() as gateway:
        result = await gateway.invoke("project.add_comment", {"id": "SHOP-2", "text": "Hello"})
    fake.rows[2].comments[0] = "Edited"
    with pytest.raises(CallError, match="edited"):
        await undo(rig.project, result.action.id)
    fake.rows[2].comments[0] = "Hello"
    await undo(rig.project, result.action.id)
    assert not fake.rows[2].comments


@cloud
async def test_a_moved_task_is_judged_by_its_present_project(rig, fake):
    fake.inject(lambda request: fake.get(request, "HR-3"))
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke("project.get_task", {"id": "SHOP-3"}), "not_found")


@cloud
async def test_a_rejected_field_is_named_without_jiras_words(rig, fake):
    fake.inject(Reply(400, {"errorMessages": [], "errors": {"customfield_10020": CANARY}}), when=writing)
    async with rig.open() as gateway:
        result = await rig.perform(gateway, "project.create_task", {"title": "New", "type": "bug"})
    rig.assert_failed(result, "source_rejected")
    assert "customfield_10020" in result.error.message


@cloud
async def test_a_token_without_its_email_and_an_address_of_a_page_are_named(rig):
    rig.secret = "only-the-token"
    async with rig.open() as gateway:
        assert "email:token" in (await gateway.invoke(*rig.read)).error.message
    rig.path = "/browse/SHOP-1"
    with pytest.raises(ConfigError, match="site's own address"):
        async with rig.open():
            pass


@cloud
async def test_check_shows_a_project_that_looks_mistyped(rig):
    rig.settings = rig.settings.replace('"SHOP"', '"shop", "SHPO"')
    rig.open()
    shown = (await asyncio.to_thread(rig.project.run, "check")).stdout
    assert "SHPO shows no tasks" in shown and "shop shows" not in shown


@cloud
async def test_a_callback_needs_the_published_signature_and_counts_once(rig):
    rig.open(f'callback = {{ scheme = "jira", secret = {{ file = "{rig.project.secret("hook", SECRET)}" }} }}')
    published = {"x-hub-signature": "sha256=a4771c39fbe90f317c7824e83ddef3caae9cb3d976c214ace1f2937e133263c9"}

    def event(age):
        body = json.dumps({"webhookEvent": "jira:issue_updated", "timestamp": int(time.time() - age) * 1000}).encode()
        return body, {"x-hub-signature": "sha256=" + hmac.digest(SECRET.encode(), body, "sha256").hex()}

    with pytest.raises(CallError, match="JSON object"):  # past the signature
        await rig.deliver(b"Hello World!", published)
    for refused in ((event(0)[0], published), event(200_000)):
        with pytest.raises(CallError, match="signature"):
            await rig.deliver(*refused)
    retried = event(3600)
    assert [(await rig.deliver(*retried))[1] for _ in range(2)] == [True, False]


@given(st.text("a*\n 中"))
def test_text_comes_back_from_a_document_unchanged(text):
    assert adf.plain(msgspec.convert(adf.document(text), adf.Node)) == text


def test_a_rich_document_keeps_its_words_links_and_layout():
    def node(kind, *content, **attrs):
        parts = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
        return {"type": kind, "content": parts, "attrs": attrs}

    link = {"type": "text", "text": "spec", "marks": [{"type": "link", "attrs": {"href": "https://x.example"}}]}
    document = node(
        "doc",
        node("paragraph", node("mention", text="@Bo"), " see ", link),
        node("orderedList", node("listItem", node("paragraph", "a"), node("bulletList", node("listItem", "b")))),
        node("table", node("tableRow", node("tableCell", node("paragraph", "1")), node("tableCell", "2"))),
        node("codeBlock", "x = 1"),
        node("mediaSingle", node("media", alt="shot.png")),
        node("orderedList", node("listItem", "c"), order=2),
    )
    expected = "@Bo see spec (https://x.example)\n\n1. a\n   - b\n\n1 | 2\n\n```\nx = 1\n```\n\n[attachment shot.png]"
    assert adf.plain(msgspec.convert(document, adf.Node)) == expected + "\n\n2. c"
