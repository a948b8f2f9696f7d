import pytest

from grantline.contract.errors import CallError
from tests.project.fake_feishu_project import FakeFeishuProject
from tests.support.actions import undo
from tests.support.faults import ids
from tests.support.project import pages
from tests.support.standin import Reply

pytestmark = pytest.mark.parametrize("fake", [FakeFeishuProject], indirect=True)


async def test_a_task_is_found_by_its_address_with_names_for_people_and_versions(rig, fake):
    async with rig.open() as gateway:
        task, comment = (await gateway.invoke("project.get_task", {"id": f"{fake.url}/shop/story/detail/1?a=b"})).items
    assert (task.object_id, task.evidence_url_or_path) == ("shop/story/1", f"{fake.url}/shop/story/detail/1")
    assert [task.fields[name] for name in ("owner", "priority", "milestone")] == ["Bo", "P1", "Spring"]
    assert comment.fields["owner"] == "Bo"


async def test_comments_are_read_by_a_plugin_that_may_not_read_people(rig, fake):
    fake.rows[1].comments = [f"c{n}" for n in range(250)]
    fake.inject("refused", times=50, when=lambda request: request.path.endswith("/user/query"))
    async with rig.open() as gateway:
        parts = await pages(gateway, "project.get_task", {"id": "shop/story/1"})
    comments = [item.fields for part in parts for item in part.items][1:]
    assert comments == [{"owner": "7002", "text": text} for text in fake.rows[1].comments]


@pytest.mark.parametrize("id", ["shop/story/3", "shop/version/100", "64b2/story/3"])
async def test_an_id_reaches_no_other_space_or_type(rig, id):
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke("project.get_task", {"id": id}), "not_found")


@pytest.mark.parametrize(("projects", "count"), [('"*"', 6), ('"h*"', 1), ('"64a1"', 5), ('"hr", "shop"', 6)])
async def test_spaces_are_listed_by_name_key_or_glob(rig, fake, projects, count):
    rig.settings = f'kind = "feishu_project"\nprojects = [{projects}]'
    async with rig.open() as gateway:
        found = ids(*await pages(gateway, "project.search_tasks", {"limit": 2}))
        assert len(set(found)) == len(found) == count
        assert (await gateway.invoke("project.get_task", {"id": found[-1]})).ok


async def test_a_long_scan_is_bounded_and_continues(rig, fake, monkeypatch):
    monkeypatch.setattr("grantline.connectors.vendor.scanning.PAGE", 2)
    for _ in range(30):
        fake.add("shop", "Filler")
    async with rig.open() as gateway:
        parts = await pages(gateway, "project.search_tasks", {"state": "doing"})
    assert not parts[0].items and ids(*parts) == ["shop/story/1"]


async def test_a_failure_is_one_however_long_its_reply(rig, fake):
    fake.inject(Reply(200, {"err_code": 20006, "err_msg": "long " * 20_000, "data": []}))
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke(*rig.read), "source_unavailable")


async def test_each_request_of_a_write_has_its_own_idempotency_key(rig, fake):
    async with rig.open() as gateway:
        assert (await rig.perform(gateway, "project.update_task", rig.write[1] | {"status": "Done"})).ok
        assert (await rig.perform(gateway, "project.update_task", rig.write[1] | {"title": "Again"})).ok
    assert len({each.headers["X-IDEM-UUID"] for each in fake.applied}) == 3


async def test_what_cannot_be_done_is_refused_before_approval(rig, fake):
    rig.settings, fake.pattern = 'kind = "feishu_project"\nprojects = ["shop"]', "Node"
    async with rig.open() as gateway:
        for change, cause in (({"status": "Done"}, "nodes"), ({"due": "2027-03-04"}, "due_field")):
            assert cause in (await gateway.invoke("project.update_task", rig.write[1] | change)).error.message
        rig.assert_failed(await gateway.invoke("project.create_task", {"title": "x", "milestone": "103"}), "not_found")
        assert (await rig.perform(gateway, "project.create_task", {"title": "x", "milestone": "100"})).ok
    assert fake.applied[0].json["field_value_pairs"] == [{"field_key": "planning_version", "field_value": [100]}]


async def test_a_comment_can_be_undone_unless_edited(rig, fake):
    async with rig.open() as gateway:
        result = await gateway.invoke("project.add_comment", {"id": "shop/story/2", "text": "Hello"})
    fake.rows[2].comments[0] = "Edited"
    with pytest.raises(CallError, match="edited"):
        await undo(rig.project, result.action.id)
    fake.rows[2].comments[0] = "Hello"
    await undo(rig.project, result.action.id)
    assert not fake.rows[2].comments


@pytest.mark.parametrize(
    ("secret", "cause"), [("MII_1:not-the-secret:7001", "did not accept"), ("a-token", "user_key")]
)
async def test_a_wrong_credential_is_said_to_be_wrong(rig, secret, cause):
    rig.secret = secret
    async with rig.open() as gateway:
        assert cause in (await gateway.invoke(*rig.read)).error.message
