"""What is particular to Superset or to Metabase."""

import json
import urllib.request
from uuid import uuid4

import pytest

from tests.bi.fakes import FakeSuperset
from tests.bi.world import ORDERS, PAYROLL, REVENUE, SALES
from tests.support import oracles
from tests.support.actions import approve
from tests.support.faults import ids
from tests.support.standin import Reply

superset = pytest.mark.parametrize("tool", ["superset"], indirect=True)
metabase = pytest.mark.parametrize("tool", ["metabase"], indirect=True)
real = pytest.mark.parametrize(
    "tool", [pytest.param("real", marks=[pytest.mark.slow, pytest.mark.timeout(900)])], indirect=True
)


def running_a_chart(request):
    return request.method == "POST"


@real
async def test_supersets_own_permissions_are_the_floor(rig):
    rig.secret, rig.settings = "reader:a-throwaway-password", 'kind = "superset"\ndashboards = ["*"]\nexports = "out"'
    async with rig.open() as gateway:
        assert ids(await gateway.invoke(*rig.read)) == ["2"]
        assert (await gateway.invoke("bi.query_chart", {"id": PAYROLL})).ok
        rig.assert_failed(await gateway.invoke("bi.query_chart", {"id": ORDERS}), "not_found")
        rig.assert_failed(await rig.perform(gateway, "bi.export_data", {"id": PAYROLL}), "source_rejected")
        change = {"id": "2:payroll", "description": "x"}
        rig.assert_failed(await rig.perform(gateway, "bi.update_metric", change), "source_rejected")


@real
async def test_a_changed_metric_changes_what_a_chart_gives(rig, tool):
    async with rig.open() as gateway:
        assert (await rig.perform(gateway, "bi.update_metric", {"id": tool.metric, "definition": "COUNT(ref)"})).ok
        first = await gateway.invoke("bi.query_chart", {"id": REVENUE})
        second = await gateway.invoke("bi.query_chart", {"id": REVENUE, "part": 2})
    assert first.items[0].fields["rows"] == [["north", 2], ["华东", 1]] and "part 1 of 2" in first.notes[-1]
    assert second.items[0].fields["rows"] == [[5]]


@real
async def test_check_tells_a_right_password_from_a_wrong_one(rig):
    rig.open()
    assert rig.project.run("check").returncode == 0
    rig.secret = "analyst:not-the-password"
    rig.open()
    done = rig.project.run("check")
    assert done.returncode != 0 and "did not accept the credential" in done.stdout + done.stderr


@real
async def test_the_stand_in_is_sent_what_superset_itself_describes(rig, tool):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    login = json.dumps({"username": "describer", "password": "a-throwaway-password", "provider": "db"}).encode()
    request = urllib.request.Request(f"{tool.url}/api/v1/security/login", login, {"Content-Type": "application/json"})
    signed = {"Authorization": f"Bearer {json.load(opener.open(request))['access_token']}"}
    document = json.load(opener.open(urllib.request.Request(f"{tool.url}/api/v1/_openapi", headers=signed)))
    oracle = oracles.OpenApi(document)
    oracle.reply_problems = lambda *_: []  # Superset's own replies do not fit it; the contract suite compares those
    async with FakeSuperset(oracle) as rig.standin, rig.open() as gateway:
        assert (await gateway.invoke("bi.get_dashboard", {"id": 1})).ok
        assert (await gateway.invoke("bi.query_chart", {"id": ORDERS})).ok
        assert (await rig.perform(gateway, *rig.write)).ok


@superset
async def test_a_metric_added_while_an_approval_waits_is_not_deleted(rig, tool):
    async with rig.open() as gateway:
        draft = await gateway.invoke(*rig.write)
        tool.metrics[1].append({"id": 9, "metric_name": "new", "expression": "1"})
        assert (await approve(rig.project, draft.action.id))["state"] == "succeeded"
    assert [each["metric_name"] for each in tool.metrics[1]] == ["revenue", "orders", "new"]


@metabase
async def test_a_decimal_that_a_double_would_round_comes_as_text(rig, tool):
    body = b'{"data":{"rows":[[1234567890123456.78,4.50]],"cols":[{"name":"a"},{"name":"a"}]},"status":"completed"}'
    tool.inject(Reply(202, body=body), when=running_a_chart)
    async with rig.open() as gateway:
        result = await gateway.invoke("bi.query_chart", {"id": ORDERS})
    assert result.items[0].fields["rows"] == [["1234567890123456.78", 4.5]]


@pytest.mark.parametrize(
    ("tool", "ending"),
    [("metabase", b'{"status":"failed","error":"lost"}'), ("superset", b"__STREAM_ERROR__:Export failed.\n")],
    indirect=["tool"],
)
async def test_an_export_that_fails_after_its_first_rows_leaves_no_file(rig, tool, ending):
    tool.inject(
        Reply(200, headers={"Content-Type": "text/csv"}, body=b"region\nnorth\n" + ending), when=running_a_chart
    )
    async with rig.open() as gateway:
        rig.assert_failed(await rig.perform(gateway, "bi.export_data", {"id": ORDERS}), "source_rejected")
    assert not list(rig.project.folder.glob("exports/*"))


@metabase
async def test_an_export_is_bound_to_the_query_that_was_approved(rig, tool):
    async with rig.open() as gateway:
        held = await gateway.invoke("bi.export_data", {"id": ORDERS})
        tool.cards[ORDERS]["dataset_query"]["stages"][0]["source-table"] = 3
        assert (await approve(rig.project, held.action.id))["error"]["code"] == "conflict"


@metabase
async def test_a_uuid_that_a_query_filters_by_is_part_of_what_was_approved(rig, tool):
    of_tenant = ["=", {"lib/uuid": "NEW"}, ["field", {"lib/uuid": "NEW"}, 8], str(uuid4())]
    tool.cards[ORDERS]["dataset_query"]["stages"][0]["filters"] = [of_tenant]
    async with rig.open() as gateway:
        held = await gateway.invoke("bi.export_data", {"id": ORDERS})
        of_tenant[-1] = str(uuid4())
        assert (await approve(rig.project, held.action.id))["error"]["code"] == "conflict"


@superset
async def test_a_later_edit_that_changes_only_a_uuid_is_not_overwritten(rig, tool):
    tool.metrics[1][0]["expression"] = f"SUM(tenant = '{uuid4()}')"
    async with rig.open() as gateway:
        draft = await gateway.invoke("bi.update_metric", {"id": tool.metric, "definition": "1"})
        tool.metrics[1][0]["expression"] = f"SUM(tenant = '{uuid4()}')"
        assert (await approve(rig.project, draft.action.id))["error"]["code"] == "conflict"


@metabase
async def test_an_export_takes_a_very_long_cell(rig, tool):
    tool.tables[ORDERS][1][0] = [SALES[0][0], "long " * 40_000, 1.5, 1]
    async with rig.open() as gateway:
        assert (await rig.perform(gateway, "bi.export_data", {"id": ORDERS})).items[0].fields["rows"] == 5


@metabase
async def test_only_a_metric_can_be_changed_and_only_to_a_query(rig, tool):
    async with rig.open() as gateway:
        rig.assert_failed(await gateway.invoke("bi.update_metric", {"id": ORDERS, "description": "x"}), "not_found")
        result = await gateway.invoke("bi.update_metric", {"id": tool.metric, "definition": "SUM(amount)"})
    rig.assert_failed(result, "invalid_arguments")


@metabase
async def test_a_url_that_ends_in_the_apis_own_path_gives_the_same_links(rig, tool):
    rig.path = "/api/"
    async with rig.open() as gateway:
        assert (await gateway.invoke(*rig.read)).items[0].evidence_url_or_path == f"{tool.url}/dashboard/1"
