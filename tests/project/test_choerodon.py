import pytest

from grantline.contract.errors import CallError, ConfigError
from tests.project.fake_choerodon import FakeChoerodon, sealed
from tests.support.actions import undo
from tests.support.faults import ReadFaults, ids, writing
from tests.support.project import pages

pytestmark = pytest.mark.parametrize("fake", [FakeChoerodon], indirect=True)


def id_of(*numbers, project=2):
    return ":".join([str(project), *map(sealed, numbers)])


async def test_an_issue_is_found_by_its_number_in_any_case_among_longer_ones(rig, fake):
    for _ in range(20):
        fake.add("shop", "Filler")
    rig.settings = rig.settings.replace('["2"]', '["5", "2"]')
    async with rig.open() as gateway:
        assert ids(await gateway.invoke("project.get_task", {"id": "shop2-2"})) == ["SHOP2-2"]
        assert len(set(ids(*await pages(gateway, "project.search_tasks", {"limit": 4})))) == 26
        assert not ids(await gateway.invoke("project.search_tasks", {"query": "%"}))


async def test_an_edit_just_before_the_write_is_a_conflict(rig, fake):
    def edited_first(request):
        fake.revisions[2] += 1
        return fake.edit(request, "2")

    fake.inject(edited_first, when=writing)
    async with rig.open() as gateway:
        rig.assert_failed(await rig.perform(gateway, *rig.write), "conflict")
    assert fake.rows[2].title == "Refund is slow"


async def test_a_new_issue_takes_a_type_by_name_a_version_of_its_project_and_text_as_text(rig, fake):
    new = {"title": "x", "type": "缺陷", "description": "<script>\n&"}
    async with rig.open() as gateway:
        rig.assert_failed(
            await gateway.invoke("project.create_task", new | {"milestone": sealed("Reviews")}), "not_found"
        )
        assert (await rig.perform(gateway, "project.create_task", new | {"milestone": sealed("Spring")})).ok
    sent = fake.applied[0].json
    assert (sent["typeCode"], sent["description"]) == ("bug", "<p>&lt;script&gt;<br>&amp;</p>")
    assert sent["versionIssueRelVOList"] == [{"versionId": sealed("Spring"), "relationType": "fix"}]


async def test_a_comment_can_be_undone_unless_edited_or_answered(rig, fake):
    async with rig.open() as gateway:
        result = await gateway.invoke("project.add_comment", {"id": "SHOP2-2", "text": "Hello"})
    fake.rows[2].comments[0] = "Edited"
    with pytest.raises(CallError, match="edited"):
        await undo(rig.project, result.action.id)
    fake.rows[2].comments[0], fake.rows[2].replies = "Hello", 1
    with pytest.raises(CallError, match="answered"):
        await undo(rig.project, result.action.id)
    fake.rows[2].replies = 0
    await undo(rig.project, result.action.id)
    assert not fake.rows[2].comments


async def test_an_access_token_serves_as_the_credential(rig, fake):
    rig.secret = "session-of-a-person"
    async with rig.open() as gateway:
        assert (await gateway.invoke(*rig.read)).ok and not fake.logins


async def test_projects_must_be_numbers(rig):
    rig.settings = rig.settings.replace('["2"]', '["*"]')
    with pytest.raises(ConfigError, match="list their numbers"):
        async with rig.open():
            pass


class TestFaultsOfTheTestManager(ReadFaults):
    @pytest.fixture
    def rig(self, rig):
        rig.read = "tests.search_cases", {}
        return rig


async def test_cases_hold_all_the_words_and_come_with_masked_steps(rig):
    async with rig.open() as gateway:
        (found,) = (await gateway.invoke("tests.search_cases", {"query": "CARD refund"})).items
        result = await gateway.invoke("tests.get_case", {"id": found.object_id})
    assert result.items[0].fields == {
        "name": "Refund a card",
        "suite": "Pay",
        "description": "<p>A paid order</p>",
        "labels": {"number": "T-1"},
        "steps": [
            {"action": "Sign in", "data": "password: [REDACTED:secret]", "expected": "Home"},
            {"action": "Ask for a refund", "expected": "Paid back"},
        ],
        "attachments": [{"name": "cards.csv", "location": "https://files.example/cards.csv"}],
    }
    assert [each.field for each in result.redactions] == ["items.0.fields.steps"]


async def test_plans_come_newest_first_with_their_totals(rig):
    async with rig.open() as gateway:
        plans = [item.fields for part in await pages(gateway, "tests.list_plans", {"limit": 1}) for item in part.items]
        assert ids(await gateway.invoke("tests.list_plans", {"query": "spring"})) == [id_of(1)]
    assert [(plan["name"], plan["started_at"], plan["totals"]) for plan in plans] == [
        ("Summer run", "2026-12-01T00:00:00Z", {"passed": 1, "failed": 1, "pending": 1}),
        ("Spring run", "2026-11-01T00:00:00Z", {"passed": 1, "other": 1}),
    ]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, [(2, 3), (2, 4), (2, 5), (1, 1), (1, 2)]),
        ({"plan": id_of(1)}, [(1, 1), (1, 2)]),
        ({"case": id_of(1)}, [(2, 3), (1, 1)]),
        ({"status": "failed"}, [(2, 3)]),
        ({"case": id_of(1), "plan": id_of(1), "status": "failed"}, []),
    ],
)
async def test_executions_are_listed_by_plan_case_and_status(rig, arguments, expected):
    async with rig.open() as gateway:
        parts = await pages(gateway, "tests.list_executions", arguments | {"limit": 2})
    assert ids(*parts) == [id_of(*each) for each in expected]


async def test_a_failure_has_its_message_steps_and_attachments(rig, fake):
    async with rig.open() as gateway:
        run, output = (await gateway.invoke("tests.get_execution", {"id": id_of(2, 3)})).items
    assert (run.fields["status"], run.fields["message"], run.fields["case"]) == ("failed", "Got a 500", id_of(1))
    assert [step["status"] for step in run.fields["steps"]] == ["passed", "failed"]
    assert run.fields["attachments"] == [{"name": "error.png", "location": "https://files.example/error.png"}]
    assert output.fields == {"name": "description", "text": "<p>A paid order</p>"} and not fake.applied


async def test_long_steps_are_never_cut_silently(rig, fake):
    fake.steps = [{"testStep": f"步骤 {n} " * 20} for n in range(400)]
    async with rig.open() as gateway:
        case = await gateway.invoke("tests.get_case", {"id": id_of(1)})
        parts = await pages(gateway, "tests.get_execution", {"id": id_of(2, 3)})
    assert 0 < len(case.items[0].fields["steps"]) < 400 and "Not all of its `steps`" in str(case.to_dict())
    text = "".join(item.fields["text"] for part in parts for item in part.items if item.fields["name"] == "steps")
    assert [line.split(" | ")[0] for line in text.splitlines()] == [step["testStep"] for step in fake.steps]


@pytest.mark.parametrize("number", [2, 5])
async def test_another_projects_tests_are_as_good_as_missing_under_either_number(rig, number):
    three = id_of(3, project=number)
    calls = [
        ("get_case", {"id": three}),
        ("get_case", {"id": id_of(99)}),
        ("list_executions", {"plan": three}),
        ("list_executions", {"case": three}),
        ("get_execution", {"id": id_of(3, 6, project=number)}),
        ("get_execution", {"id": id_of(2, 6, project=number)}),
    ]
    async with rig.open() as gateway:
        errors = [(await gateway.invoke(f"tests.{name}", arguments)).error for name, arguments in calls]
    assert {(error.code, error.message) for error in errors} == {("not_found", errors[1].message)}
