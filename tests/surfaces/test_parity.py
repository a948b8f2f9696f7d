"""One scenario through every surface: the same results, and the same errors."""

import asyncio
import json
import re

from tests.support.actions import approve
from tests.support.surfaces import SURFACES, served, surface

DEEP = json.loads('{"a":' * 80 + "1" + "}" * 80)
SCENARIO = [
    ("ok", "code.read_file", {"path": "src/pay.py"}),
    ("ok", "code_search", {"query": "你好"}),
    ("ok", "db.query", {"sql": "select * from customers order by name"}),
    ("ok", "db.query@1", {"sql": "select name from customers where id = ?", "params": "[2]", "cursor": None}),
    ("ok", "tracker.echo", {"text": "a | b " + "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"}),
    ("source_rejected", "tracker_reply", {"result": {"content": [{"type": "text", "text": "no"}], "isError": True}}),
    ("denied", "db.query", {"sql": "delete from customers"}),
    ("not_found", "code.read_file", {"path": "src/none.py"}),
    ("not_found", "db.query", {"sql": "select 1", "resource": "nowhere"}),
    ("invalid_arguments", "code.search", {"qery": "x"}),
    ("invalid_arguments", "code.search", {"query": "x", "cursor": "made-up"}),
    ("too_large", "tracker.reply", {"result": DEEP}),
    ("unknown_capability", "code.serch", {}),
]


def settled(result):
    """Without what differs between any two calls. Over MCP, a relayed result has no item around it."""
    assert result.pop("audit_ref")
    if result["capability"].startswith("tracker."):
        result["items"] = [item["fields"] for item in result["items"]]
    text = re.sub(r'"retrieved_at": "[^"]+"', '"retrieved_at": 0', json.dumps(result, sort_keys=True))
    return json.loads(re.sub(r"act_\w+|\d{4}-\d\d-\d\dT[\d:]+Z", "X", text))


async def everywhere(project, run):
    token = project.token()
    with served(project) as server:

        async def through(name):
            async with surface(name, project, server.url, token) as way_in:
                return await run(way_in, name)

        return dict(zip(SURFACES, await asyncio.gather(*map(through, SURFACES)), strict=True))


async def test_a_large_relayed_result_is_the_same_on_every_surface(shop):
    def result_with(secret):
        rows = [{"id": number, "tags": ["付款", secret if number == 700 else "paid"]} for number in range(1000)]
        return {"content": [{"type": "text", "text": f"{'line ' * 3000}{secret}"}], "structuredContent": {"rows": rows}}

    async def run(way_in, name):
        sent = [result_with("nothing"), result_with("ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8")]
        return [settled(await way_in.call("tracker.reply", {"result": each})) for each in sent]

    seen = await everywhere(shop, run)

    for result, shown in zip(seen["python"], ("nothing", "[REDACTED:secret]"), strict=True):
        assert result_with(shown).items() <= result["items"][0].items()
    assert [each["count"] for each in seen["python"][1]["redactions"]] == [1, 1]
    for name in SURFACES:
        assert seen[name] == seen["python"], name


async def test_reads_and_refusals_are_the_same_on_every_surface(shop):
    async def run(way_in, name):
        results = [settled(await way_in.call(capability, arguments)) for _, capability, arguments in SCENARIO]
        first = await way_in.call("db.query", paged := {"sql": "select name from customers order by 1", "limit": 1})
        second = await way_in.call("db.query", paged | {"cursor": first["page"]["next_cursor"]})
        return await way_in.tools(), results, settled(second)

    seen = await everywhere(shop, run)

    tools, results, second_page = seen["python"]
    assert {"code_search", "db_query", "tracker_echo", "action_get_status"} <= set(tools)
    assert [each.get("error", {}).get("code", "ok") for each in results] == [expected for expected, *_ in SCENARIO]
    assert results[0]["items"][0]["fields"]["text"] == "def pay():\r\n    return '你好'\r\n"
    assert results[2]["items"][0]["fields"]["rows"][0][:2] == ["9007199254740993", "North"]
    assert results[4]["items"][0]["content"][0]["text"] == "a | b [REDACTED:secret]"
    assert second_page["items"][0]["fields"]["rows"] == [["South"]]
    for name in SURFACES:
        assert seen[name] == seen["python"], name
    calls = [record for record in shop.ledger() if record["kind"] == "call"]
    assert len(calls) == (len(SCENARIO) + 2) * len(SURFACES)
    assert {record["surface"] for record in calls} == {"python", "cli", "mcp-stdio", "mcp-http", "rest"}
    assert shop.json("audit", "verify")["ok"]


async def test_a_write_is_held_run_once_and_replayed_on_every_surface(shop, tracker):
    shop.configure(shop.toml + '[http]\npublic_url = "https://gate.example"')

    async def run(way_in, name):
        held = await way_in.call("tracker.write", arguments := {"text": name, "idempotency_key": name})
        await approve(shop, held["action"]["id"])
        replay = await way_in.call("tracker.write", arguments)
        status = await way_in.call("action.get_status", {"id": held["action"]["id"]})
        return [settled(each) for each in (held, replay, status)]

    seen = await everywhere(shop, run)

    held, replay, status = seen["python"]
    assert (held["status"], held["action"]["url"]) == ("approval_required", "https://gate.example/console/actions/X")
    assert (replay["status"], replay["action"]["replayed"], replay["items"]) == ("ok", True, [{}])
    assert status["items"][0]["fields"]["state"] == "succeeded"
    for name in SURFACES:
        assert seen[name] == seen["python"], name
    assert tracker.journal().count("call write") == len(SURFACES)
