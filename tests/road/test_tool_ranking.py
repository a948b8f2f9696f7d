"""What `tools.search` finds, by words alone and with its model, and how that model arrives."""

import asyncio
import threading
from hashlib import sha256

import pytest

from grantline.gateway.search import meaning
from grantline.gateway.search.index import PURPOSES
from grantline.gateway.search.request import Request
from scripts.reference import built_in
from tests.support.inside import inside
from tests.support.standin import Reply, StandIn, route

TOOLS = """
listing = "search"
[resources.shop]
kind = "openapi"
url = "http://127.0.0.1:9"
description = "Our Zendesk"
access = "tool"
allow = ["read", "write"]
tools.get_task = { risk = "R0", description = "A task.", call = "GET /task" }
tools.update_task = { risk = "R2", description = "A task.", call = "PUT /task" }
tools.get_file = { risk = "R0", description = "A file.", call = "GET /file" }
tools.forecast = { risk = "R1", description = "The weather tomorrow.", call = "GET /forecast" }
tools.refund = { risk = "R2", description = "给订单退款", call = "POST /refund" }
[resources.trail]
kind = "audit"
description = "Sarbanes-Oxley evidence"
access = "tool"
allow = ["read"]
"""
UNWORDED = "will it rain"


async def found(agent, query):
    result = await agent.call("tools.search", {"query": query})
    assert result.ok, result.error
    return [item.object_id for item in result.items]


@pytest.fixture
def model(monkeypatch):
    """Its folder in the hub's cache."""
    monkeypatch.delenv(meaning.SETTING, raising=False)
    return meaning._cached() or pytest.skip("tool search's model is not here: .ci/run shows how to fetch it")


class Hub(StandIn):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    @route("HEAD", f"/{meaning.REPOSITORY}/resolve/{meaning.REVISION}/{{name}}")
    @route("GET", f"/{meaning.REPOSITORY}/resolve/{meaning.REVISION}/{{name}}")
    @route("HEAD", f"/{meaning.REPOSITORY}/resolve/{meaning.REVISION}/onnx/{{name}}")
    @route("GET", f"/{meaning.REPOSITORY}/resolve/{meaning.REVISION}/onnx/{{name}}")
    def file(self, request, name):
        body = (self.folder / request.path.partition(f"{meaning.REVISION}/")[2]).read_bytes()
        return Reply(200, headers={"X-Repo-Commit": meaning.REVISION, "ETag": sha256(body).hexdigest()}, body=body)


async def test_words_alone_find_by_synonym_detail_intent_name_and_resource(project, monkeypatch):
    monkeypatch.setenv(meaning.SETTING, "off")
    firsts = {
        "which ticket is this": "shop.get_task",
        "could you please fix the ticket": "shop.update_task",
        "what is OPS-12": "shop.get_task",
        "setup.py, what is in setup.py": "shop.get_file",
        "updateTask": "shop.update_task",
        "shop_get_task": "shop.get_task",
        "sarbanes": "audit.query_trace",
        "我要退款": "shop.refund",
    }
    async with inside(project, TOOLS) as gateway:
        agent = await gateway.agent()
        assert {query: (await found(agent, query))[0] for query in firsts} == firsts
        assert [await found(agent, query) for query in (UNWORDED, " ", "?")] == [[]] * 3


async def test_the_words_of_a_resource_that_is_closed_to_the_caller_find_nothing(project, monkeypatch):
    monkeypatch.setenv(meaning.SETTING, "off")
    second = '[resources.open]\nkind = "audit"\naccess = "tool"\nallow = ["read"]'
    async with inside(project, TOOLS + second) as gateway:
        agent = await gateway.agent(resources=("open",))
        assert (await found(agent, "ledger"), await found(agent, "sarbanes")) == (["audit.query_trace"], [])


async def test_the_model_finds_a_tool_with_no_word_in_common_but_only_for_who_may_use_it(project, model):
    async with inside(project, TOOLS) as gateway:
        agent = await gateway.agent()
        assert await found(agent, UNWORDED) == ["shop.forecast"]
        assert await found(await gateway.agent(max_risk="R0"), UNWORDED) == []
        assert await found(await gateway.agent(capabilities=("nothing",)), UNWORDED) == []
        for odd in ("a\0b", "好" * 1000, "a." * 500):
            await found(agent, odd)


async def test_other_calls_go_on_while_tools_are_being_embedded(project, model, monkeypatch):
    busy, release, vector = threading.Event(), threading.Event(), meaning.Encoder.vector
    monkeypatch.setattr(meaning.Encoder, "vector", lambda *given: (busy.set(), release.wait(20), vector(*given))[2])
    async with inside(project, TOOLS) as gateway:
        agent = await gateway.agent()
        searches = asyncio.gather(*(found(agent, UNWORDED) for _ in range(10)))
        await asyncio.to_thread(busy.wait, 20)
        assert await agent.code("audit.query_trace", {}) == "ok" and not searches.done()
        release.set()
        assert await searches == [["shop.forecast"]] * 10
    meaning._loaded.cache_clear()


async def test_only_pin_and_check_fetch_the_model_and_nothing_else_is_sent_or_kept(project, model, tmp_path):
    project.configure(TOOLS)
    async with Hub(model) as hub:
        (home := tmp_path / "home").mkdir()
        env = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_TOKEN": "mine", "HOME": str(home)}

        async def run(*arguments):
            return await asyncio.to_thread(project.run, *arguments, env=env)

        search = ("call", "tools.search", f'{{"query": "{UNWORDED}"}}')
        before = await run(*search)
        assert "Run `grantline check` to fetch" in before.stderr and "forecast" not in before.stdout
        assert hub.requests == []

        hub.inject(Reply(403))
        refused = await run("pin", "--yes")
        assert "could not be fetched" in refused.stderr and refused.returncode == 0
        assert "Tool search is ready" in (await run("check")).stdout
        asked = len(hub.requests)
        assert "shop.forecast" in (await run(*search)).stdout and len(hub.requests) == asked
    assert not any("authorization" in each.headers for each in hub.requests)
    assert not list(home.rglob("*onnxruntime*")), "its telemetry keeps a device id there"


async def test_a_folder_can_hold_the_model_and_a_wrong_one_leaves_search_by_words(project, model, monkeypatch, caplog):
    for folder, expected in ((model, ["shop.forecast"]), (project.folder, [])):
        monkeypatch.setenv(meaning.SETTING, str(folder))
        async with inside(project, TOOLS) as gateway:
            agent = await gateway.agent()
            assert (await found(agent, UNWORDED), (await found(agent, "weather"))[0]) == (expected, "shop.forecast")
    assert f"{project.folder} does not hold a usable tokenizer.json" in caplog.text


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delenv(meaning.SETTING, raising=False)
    monkeypatch.setattr(meaning, "find_spec", lambda name: None)
    assert "pip install 'grantline[search]'" in meaning.prepare(pytest.fail)


def test_each_purpose_is_of_a_capability_that_exists():
    assert PURPOSES.keys() <= {each.id for each in built_in()}


@pytest.mark.parametrize(
    ("words", "reads"), [("run a SQL select", True), ("execute this query", True), ("run the deploy workflow", False)]
)
def test_to_run_a_query_is_to_read(words, reads):
    assert Request(words).reads is reads
