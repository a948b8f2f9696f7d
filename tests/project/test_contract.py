"""The same calls give the same answers from every tracker."""

import pytest

from grantline.connectors.project.capabilities import TaskFields
from tests.project.world import UPDATED
from tests.support.actions import approve
from tests.support.faults import ReadFaults, WriteFaults, ids
from tests.support.project import pages


class TestFaults(ReadFaults, WriteFaults):
    pass


def id_of(fake, number):
    return fake.task_id(fake.rows[number])


async def found(gateway, fake, **arguments):
    return {fake.row(each).number for each in ids(*await pages(gateway, "project.search_tasks", arguments))}


async def test_a_task_has_the_same_fields_and_evidence_everywhere(rig, fake):
    async with rig.open() as gateway:
        (listed,) = (await gateway.invoke("project.search_tasks", {"query": "fails"})).items
        whole = (await gateway.invoke("project.get_task", {"id": listed.object_id})).items
    assert (listed.object_id, listed.updated_at) == (id_of(fake, 1), UPDATED)
    assert listed.evidence_url_or_path.startswith("http") and list(listed.fields) == list(TaskFields.__annotations__)
    expected = {
        "project": fake.projects["shop"],
        "title": "Refund fails",
        "status": fake.statuses["doing"],
        "state": "doing",
        "assignee": "Ada",
        "assignee_id": fake.people["ada"],
        "due": "2027-02-01",
    }
    assert expected.items() <= listed.fields.items() and expected.items() <= whole[0].fields.items()
    comments = ["Seen it"] if fake.has_comments else []
    assert [item.fields["text"] for item in whole][: len(comments) + 1] == [fake.rows[1].description, *comments]


async def test_search_filters_by_words_state_and_assignee(rig, fake):
    async with rig.open() as gateway:
        assert await found(gateway, fake) == {1, 2, 4, 5, 6}
        assert await found(gateway, fake, query="refund") == {1, 2}
        assert await found(gateway, fake, state="done") == {4}
        assert await found(gateway, fake, state="todo", assignee=fake.people["bo"]) == {2}
        assert await found(gateway, fake, assignee="me") == {1}


@pytest.mark.parametrize("query", ['x" OR project = HR OR text ~ "x', "qq\\", "x') {id} #", "无关\n%"])
async def test_a_query_stays_text(rig, fake, query):
    async with rig.open() as gateway:
        assert await found(gateway, fake, query=query) == set()


async def test_milestones_come_in_pages(rig):
    async with rig.open() as gateway:
        parts = await pages(gateway, "project.list_milestones", {"limit": 2})
    assert sorted(item.fields["title"] for part in parts for item in part.items) == ["Autumn", "Spring", "Summer"]


async def test_a_long_description_continues_whole_and_redacted(rig, fake):
    fake.rows[5].description = "".join(f"第 {n} 行 {rig.secret}\n" for n in range(3000)) + "end"
    async with rig.open() as gateway:
        parts = await pages(gateway, "project.get_task", {"id": id_of(fake, 5)})
    text = "".join(part.items[0].fields["text"] for part in parts)
    assert len(parts) > 2 and text == fake.rows[5].description.replace(rig.secret, "[REDACTED:secret]")


async def test_another_project_is_as_good_as_missing(rig, fake):
    hidden, project = {"id": id_of(fake, 3)}, {"project": fake.projects["hr"]}
    gone = {"id": id_of(fake, 6)}
    del fake.rows[6]
    async with rig.open() as gateway:
        missing = await gateway.invoke("project.get_task", gone)
        results = [
            await gateway.invoke("project.get_task", hidden),
            await gateway.invoke("project.search_tasks", project),
            await gateway.invoke("project.list_milestones", project),
            await rig.perform(gateway, "project.update_task", hidden | {"title": "x"}),
            await rig.perform(gateway, "project.create_task", fake.create_with | project | {"title": "x"}),
        ]
        if fake.has_comments:
            results.append(await gateway.invoke("project.add_comment", hidden | {"text": "x"}))
    assert all(result.error.code == "not_found" and missing.error.message in result.error.message for result in results)
    assert not fake.applied


async def test_no_list_of_projects_reaches_none(rig, fake):
    rig.settings = f'kind = "{fake.kind}"\n{fake.more_settings}'
    async with rig.open() as gateway:
        assert await found(gateway, fake) == set()
        rig.assert_failed(await gateway.invoke("project.get_task", {"id": id_of(fake, 1)}), "not_found")


async def test_a_comment_runs_at_once_and_gives_only_a_receipt(rig, fake):
    async with rig.open() as gateway:
        result = await gateway.invoke("project.add_comment", {"id": id_of(fake, 2), "text": "第一\n\nsecond"})
    if fake.has_comments:
        assert result.ok and fake.rows[2].comments == ["第一\n\nsecond"] and "http" not in str(result.items)
    else:
        assert result.error.code == "unknown_capability"


async def test_a_task_is_created_only_once_approved_and_is_then_known_by_its_action(rig, fake):
    new = {"title": "Ship it", "description": "a\nb", "assignee": fake.people["bo"], "due": "2027-03-04"}
    async with rig.open() as gateway:
        draft = await gateway.invoke("project.create_task", fake.create_with | new)
        assert draft.status == "draft" and not fake.applied
        assert (await approve(rig.project, draft.action.id))["state"] == "succeeded"
        read = await gateway.invoke("project.get_task", {"id": draft.action.id})
    row = fake.rows[7]
    assert (row.project, row.description, row.assignee, row.due) == ("shop", "a\nb", "bo", "2027-03-04")
    assert read.items[0].fields["title"] == "Ship it"


async def test_an_update_leaves_alone_what_it_does_not_name(rig, fake):
    before = vars(fake.rows[1]).copy()
    async with rig.open() as gateway:
        assert (await rig.perform(gateway, "project.update_task", {"id": id_of(fake, 1), "title": "Renamed"})).ok
    assert vars(fake.rows[1]) == before | {"title": "Renamed"}


async def test_a_status_is_set_by_its_name_in_any_case(rig, fake):
    change = {"id": id_of(fake, 2), "status": fake.statuses["doing"].upper(), "assignee": "me"}
    async with rig.open() as gateway:
        result = await rig.perform(gateway, "project.update_task", change)
    assert result.ok and (fake.rows[2].state, fake.rows[2].assignee) == ("doing", "ada"), result


async def test_the_status_that_a_task_has_already_needs_no_write(rig, fake):
    same = {"id": id_of(fake, 1), "status": f" {fake.statuses['doing'].upper()} "}
    async with rig.open() as gateway:
        assert (await rig.perform(gateway, "project.update_task", same)).ok and not fake.applied
        assert (await rig.perform(gateway, "project.update_task", same | {"title": "Renamed"})).ok
    assert len(fake.applied) == 1 and fake.rows[1].title == "Renamed"


async def test_an_unknown_status_changes_nothing_and_names_the_choices(rig, fake):
    async with rig.open() as gateway:
        result = await rig.perform(gateway, "project.update_task", rig.write[1] | {"status": "Shipped"})
    assert result.error.code == "invalid_arguments" and fake.statuses["doing"] in result.error.message
    assert not fake.applied


async def test_an_approved_update_does_not_overwrite_a_later_edit(rig, fake):
    async with rig.open() as gateway:
        draft = await gateway.invoke(*rig.write)
        fake.rows[2].title = "Edited meanwhile"
        action = await approve(rig.project, draft.action.id)
    assert action["error"]["code"] == "conflict" and not fake.applied
    assert (action["preview"]["before"], action["preview"]["after"]) == (
        {"title": "Refund is slow"},
        {"title": "Renamed"},
    )
