"""Finding, following and paging reports; and files that are damaged or hostile."""

import time

import pytest

from grantline.connectors.tests import junit
from grantline.connectors.tests.reports import connector
from tests.reports.conftest import SAMPLES

LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))


def suite(*names, inside=""):
    return "<testsuite>" + "".join(f'<testcase name="{name}">{inside}</testcase>' for name in names) + "</testsuite>"


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("cut.xml", (SAMPLES / "pytest.xml").read_bytes()[:900], "source_rejected"),
        ("empty.xml", b"", "source_rejected"),
        ("binary.xml", bytes(range(256)) + bytes(9), "source_rejected"),
        ("laughs.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><testsuite name="&e11;"/>', "source_rejected"),
        ("outside.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "go.xml">]><testsuite>&e;</testsuite>', "source_rejected"),
        ("deep.xml", "<testsuite>" * 1_000_000, "too_large"),
        ("000000000001-result.json", '{"uuid": "a", "name"', "source_rejected"),
        ("000000000002-result.json", '{"uuid": "a", "steps": 7}', "source_rejected"),
        ("000000000003-result.json", "[" * 1_000_000, "source_rejected"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
async def test_a_bad_file_is_named_at_once_and_hides_no_other(results, name, content, code):
    results.write(name, content)
    started = time.process_time()
    alone = await results.call("list_plans")
    assert time.process_time() - started < 5
    assert alone.error.code == code and f"`{name}`" in alone.error.message
    results.add("go.xml")
    listed = await results.call("list_executions")
    assert len(listed.items) == 4 and listed.notes == [alone.error.message]
    assert (await results.call("get_execution", id=name)).error == alone.error


async def test_a_plan_says_when_part_of_it_is_unread(results):
    results.add("surefire-reports")
    results.write("surefire-reports/TEST-shop.TillTest.xml", "<testsuite><testcase")
    (plan,) = await results.items("list_plans")
    assert plan.summary == "2 failed, 2 passed, 1 skipped; unread files: 1"


async def test_other_files_and_links_are_passed_over(results, tmp_path):
    results.write("coverage.xml", '<!DOCTYPE report SYSTEM "report.dtd"><report/>')
    results.write("lint-result.json", "[]")
    results.write("node_modules/x/junit.xml", suite("a"))
    (tmp_path / "elsewhere.xml").write_text(suite("b"))
    (results.folder / "link.xml").symlink_to(tmp_path / "elsewhere.xml")
    (results.folder / "up").symlink_to(tmp_path)
    found = await results.call("list_plans")
    assert found.ok and not found.items and not found.notes


async def test_changed_and_removed_files_show_in_the_next_call(results):
    results.write("a.xml", suite("one", "two"))
    first = await results.call("list_executions", limit=1)
    two = (await results.executions())["two"].object_id
    results.write("a.xml", suite("two", "three"))
    assert list(await results.executions()) == ["two", "three"]
    assert (await results.items("get_execution", id=two))[0].fields["name"] == "two"
    assert (await results.call("list_executions", limit=1, cursor=first.page.next_cursor)).error.code == "conflict"
    (results.folder / "a.xml").unlink()
    assert (await results.call("get_execution", id=two)).error.code == "not_found"


async def test_paging_loses_and_repeats_nothing(results):
    results.write("a.xml", suite(*(f"case {n % 300}" for n in range(400)), inside=f"<failure>{'长' * 2000}</failure>"))
    executions = await results.items("list_executions", status="failed", limit=1000)
    assert len({each.object_id for each in executions}) == len(executions) == 400
    assert len(await results.items("search_cases", limit=7)) == 300
    assert not await results.items("list_executions", status="passed")


@pytest.mark.parametrize("text", ["一行\n" * 40_000, "x" * 100_000], ids=["lines", "one line"])
async def test_long_output_arrives_whole_over_pages(results, text):
    results.write("a.xml", suite("a", inside=f"<failure>{text}</failure><system-out>{text}.</system-out>"))
    fields, outputs = await results.detail("a")
    assert (outputs["failure"], outputs["stdout"]) == (text, text + ".") and fields["message"].endswith("…")


async def test_steps_too_many_for_one_item_arrive_as_text(results):
    results.write_allure(
        1, name="a", status="passed", steps=[{"name": f"step {n}", "status": "passed"} for n in range(3000)]
    )
    fields, outputs = await results.detail("a")
    assert outputs["steps"].splitlines()[-1] == "step 2999 | passed"
    assert "too long" in (await results.call("get_case", id=fields["case"])).notes[0]


async def test_path_may_be_one_file_and_include_narrows_a_folder(serve):
    results = await serve('path = "."\ninclude = ["reports/*/target"]')
    for name in ("a/target/TEST-a.xml", "b/target/TEST-b.xml", "b/src/TEST-c.xml"):
        results.write(name, suite(name[-5]))
    assert sorted(await results.executions()) == ["a", "b"]
    assert list(await (await serve('path = "reports/b/src/TEST-c.xml"')).executions()) == ["c"]
    assert "does not exist" in (await (await serve('path = "absent"')).call("list_plans")).notes[0]


async def test_a_role_reaches_only_its_own_reports(serve, project, monkeypatch):
    role = '[users.ann]\nroles = ["web"]\n[roles.web]\nresources = ["tests"]\nobjects = { tests = ["web/**"] }'
    results = await serve(f'path = "reports"\n{role}')
    results.write("web/a.xml", suite("open"))
    results.write("pay/a.xml", suite("canary"))
    results.write("pay/canary.xml", "<")
    hidden = (await results.executions())["canary"].object_id
    monkeypatch.setenv("GRANTLINE_TOKEN_FILE", str(project.secret("token", project.token("--user", "ann"))))
    results = await serve(f'path = "reports"\n{role}')
    assert (
        "open" in (seen := await results.everything() + repr(await results.call("list_plans"))) and "canary" not in seen
    )
    assert (await results.call("get_execution", id=hidden)).error.code == "not_found"


async def test_what_init_proposes_serves_the_projects_reports(serve, project):
    results = await serve()
    assert not list(connector.detect(project.folder))
    results.add("allure-results")
    results.write("../junit.xml", suite("top"))
    results.write("../pom.xml", "<project/>")
    results.write("../pay/target/surefire-reports/TEST-a.xml", suite("module"))
    results.write("../pay/src/test/resources/fixture.xml", suite("fixture"))
    (proposal,) = connector.detect(project.folder)
    assert proposal.settings["include"] == ["junit.xml", "pay/target/surefire-reports", "reports/allure-results"]
    results = await serve(f'path = "{proposal.settings["path"]}"\ninclude = {proposal.settings["include"]}')
    assert len(await results.items("list_plans")) == 3


@pytest.mark.parametrize("piece", range(8, 15))
def test_a_report_reads_the_same_wherever_it_is_cut_into_pieces(monkeypatch, piece):
    monkeypatch.setattr(junit, "_PIECE", piece)
    message = "&#x1b;[1m&#27;&amp;\x1b订单&#x1F;" * 9
    xml = f'\n<?xml version="1.0"?><testsuite><testcase><failure message="{message}"/></testcase></testsuite>'
    [outcome] = junit.read("junit.xml", xml.encode())
    assert (outcome.message, outcome.line) == ("\ufffd[1m\ufffd&\ufffd订单\ufffd" * 9, 2)


async def test_an_attachment_is_read_as_it_is_at_each_call(results):
    attachment = {"name": "log", "source": "a-attachment.txt", "type": "text/plain"}
    results.write_allure(1, name="a", status="passed", attachments=[attachment])
    id = (await results.executions())["a"].object_id
    for _ in range(2):
        assert "no file `allure/a-attachment.txt`" in (await results.call("get_execution", id=id)).notes[0]
    for text in ("begun", "begun and ended"):
        results.write("allure/a-attachment.txt", text)
        assert (await results.detail("a"))[1] == {"log": text}
