import pytest

from tests.project.fake_zentao import FakeZenTao
from tests.support.faults import ids
from tests.support.project import pages

pytestmark = pytest.mark.parametrize("fake", [FakeZenTao], indirect=True)


async def test_a_long_scan_is_bounded_and_continues(rig, fake, monkeypatch):
    monkeypatch.setattr("grantline.connectors.vendor.scanning.PAGE", 2)
    for _ in range(30):
        fake.add("shop", "Filler")
    async with rig.open() as gateway:
        parts = await pages(gateway, "project.search_tasks", {"query": "refund"})
    assert not parts[0].items and ids(*parts) == ["2", "1"]


async def test_all_projects_are_searched_or_only_the_one_asked_for(rig):
    rig.settings = 'kind = "zentao"\nprojects = ["*"]'
    async with rig.open() as gateway:
        assert len(ids(await gateway.invoke(*rig.read))) == 6
        (task,) = (await gateway.invoke("project.search_tasks", {"project": "5"})).items
    assert (task.object_id, task.updated_at) == ("3", "2026-12-31T01:02:11")  # no zone is known, and none is invented


async def test_a_description_is_sent_as_text(rig, fake):
    async with rig.open() as gateway:
        await rig.perform(gateway, "project.update_task", {"id": "2", "description": "<script>\n&"})
    assert fake.applied[0].json["desc"] == "&lt;script&gt;<br />&amp;"


async def test_finishing_keeps_the_assignee_and_adds_no_hours(rig, fake):
    async with rig.open() as gateway:
        assert (await rig.perform(gateway, "project.update_task", {"id": "1", "status": "done"})).ok
    assert (fake.rows[1].state, fake.rows[1].assignee, fake.applied[0].json["currentConsumed"]) == ("done", "ada", 0)


@pytest.mark.parametrize("status", ["doing", "done"])
async def test_hours_are_never_made_up(rig, fake, status):
    fake.hours = dict.fromkeys(fake.hours, "0.00")
    async with rig.open() as gateway:
        result = await gateway.invoke("project.update_task", {"id": "2", "status": status})
    assert "hours" in result.error.message and not fake.applied


async def test_a_task_cannot_be_put_in_another_projects_execution(rig):
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke("project.create_task", {"title": "x", "milestone": "12"}), "not_found")
        rig.assert_failed(await gateway.invoke("project.get_task", {"id": "delete"}), "invalid_arguments")


async def test_a_wrong_password_is_said_to_be_wrong(rig, fake):
    rig.secret = "ada:not-the-password"
    async with rig.open() as gateway:
        assert "did not accept the credential" in (await gateway.invoke(*rig.read)).error.message
    assert len(fake.requests) == 1
