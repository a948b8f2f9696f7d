import json

import pytest

from tests.support.inside import inside
from tests.support.probe import calls, probe
from tests.support.surfaces import Mcp, mcp_over_http

SEARCHING = 'listing = "search"\n'


@pytest.fixture(autouse=True)
def by_words_alone(monkeypatch):
    monkeypatch.setenv("GRANTLINE_SEARCH_MODEL", "off")


async def test_an_agent_sees_three_tools_and_a_program_sees_all(project):
    async with inside(project, SEARCHING + probe()) as gateway, project.open() as embedded:
        writer, reader = await (await gateway.agent()).tools(), await (await gateway.agent(max_risk="R0")).tools()
        assert "probe.read" in [each["id"] for each in await embedded.capabilities()]

    assert list(writer) == list(reader) == ["tools.call", "tools.describe", "tools.search"]
    assert [(each["tools.call"]["risk"], each["tools.call"]["read_only"]) for each in (writer, reader)] == [
        ("R4", False),
        ("R0", True),
    ]


async def test_search_and_describe_show_only_what_the_caller_may_use(project):
    async with inside(project, SEARCHING + probe()) as gateway:
        for terms, found in (({}, ["probe.drop"]), ({"max_risk": "R3"}, [])):
            agent = await gateway.agent(**terms)
            hits = await agent.call("tools.search", {"query": "remove"})
            described = await agent.call("tools.describe", {"name": "probe_drop"})
            assert [item.object_id for item in hits.items] == found
            assert ["text" in item.fields["input_schema"]["properties"] for item in described.items] == [True] * len(
                found
            )


async def test_a_call_through_it_is_decided_and_recorded_as_the_real_one(project):
    async with inside(project, SEARCHING + probe()) as gateway:
        agent = await gateway.agent(capabilities=("probe.read", "probe.pay"))

        def through(name, arguments):
            return agent.code("tools.call", {"name": name, "arguments": arguments})

        assert await through("probe_read", '{"text": "sent as JSON text"}') == "ok"
        assert await through("tools.call", {"name": "probe.pay"}) == "approval_required"
        assert await through("probe.note", {}) == "unknown_capability"
        assert await through("probe.read", [1]) == "invalid_arguments"
        recorded = [record["capability"] for record in await gateway.records(kind="call")]

    assert recorded == ["probe.read", "probe.pay", "probe.note", "tools.call"]
    assert [each["text"] for each in calls(project)] == ["sent as JSON text"]


async def test_a_real_client_finds_describes_and_calls(project):
    async with inside(project, SEARCHING + probe()) as gateway, gateway.http() as url:
        token = (await gateway.agent()).token
        async with mcp_over_http(url, token) as client:
            agent = Mcp(client)
            assert await agent.tools() == ["tools_call", "tools_describe", "tools_search"]
            name = (await agent.call("tools_search", {"query": "restricted things"}))["items"][0]["fields"]["name"]
            assert (await agent.call("tools_describe", {"name": name}))["items"][0]["fields"]["risk"] == "R1"
            assert "thing-0" in json.dumps(await agent.call("tools_call", {"name": name}))
