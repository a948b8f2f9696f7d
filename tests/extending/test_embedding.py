import asyncio
import json
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import aiohttp
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Mount, Route

import grantline
from grantline.surfaces.http.server import listen, url_of
from tests.support.inside import inside
from tests.support.surfaces import mcp_over_http


@pytest.fixture
def shop(project):
    (project.folder / "tools.py").write_text(
        'import grantline\n@grantline.tool\ndef double(n: int) -> int:\n    """Doubles."""\n    return 2 * n\n'
    )
    resource = (
        '[resources.{}]\nkind = "python"\npath = "tools.py"\naccess = "{}"\nallow = ["read"]\ntools.double = "R0"\n'
    )
    return project.configure(resource.format("py", "both") + resource.format("own", "direct")).pin()


def openai_call(name, arguments):
    return {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}


def value_of(text):
    return json.loads(text)["items"][0]["fields"]["value"]


async def test_each_format_is_listed_and_dispatched_alike_here_and_over_http(shop):
    token = shop.token()
    async with (
        shop.open() as local,
        inside(shop) as served,
        served.http() as url,
        grantline.Client(url, token=token) as remote,
    ):
        for gateway in (local, remote):
            (chat,), (responses,), (anthropic,) = [
                await gateway.tool_definitions(each) for each in ("openai", "openai-responses", "anthropic")
            ]
            assert chat["function"]["name"] == responses["name"] == anthropic["name"] == "py_double"
            assert chat["function"]["parameters"] == responses["parameters"] == anthropic["input_schema"]

            answer = await gateway.dispatch(openai_call("py_double", '{"n": 2}'), session_id=uuid.UUID(int=7))
            assert (answer["role"], answer["tool_call_id"], value_of(answer["content"])) == ("tool", "c1", 4)
            asked = {
                "type": "function_call",
                "id": "x",
                "call_id": "c2",
                "name": "py_double",
                "arguments": '{"n":3}',
            }
            answer = await gateway.dispatch(asked)
            assert (answer["type"], answer["call_id"], value_of(answer["output"])) == (
                "function_call_output",
                "c2",
                6,
            )
            answer = await gateway.dispatch({"type": "tool_use", "id": "c3", "name": "py_double", "input": {"n": "x"}})
            assert (answer["type"], answer["tool_use_id"], answer["is_error"]) == ("tool_result", "c3", True)
            broken = json.loads((await gateway.dispatch(openai_call("py_double", '{"n": ')))["content"])
            assert broken["error"]["code"] == "invalid_arguments" and broken["audit_ref"]


async def test_a_model_never_gets_the_programs_direct_access(shop):
    async with shop.open() as gateway:
        assert (await gateway.invoke("own.double", {"n": 1})).ok
        assert "unknown_capability" in (await gateway.dispatch(openai_call("own_double", '{"n": 1}')))["content"]


def test_the_blocking_api_serves_many_threads(shop):
    with grantline.blocking(shop.open()) as gateway, ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda n: gateway.invoke("py.double", {"n": n}), range(40))
        assert [each.items[0].fields["value"] for each in results] == list(range(0, 80, 2))
        assert gateway.explain("py.double")["verdict"] == "allow" and len(gateway.capabilities()) == 2
        assert (
            value_of(
                gateway.dispatch(openai_call(gateway.tool_definitions("anthropic")[0]["name"], '{"n": 1}'))["content"]
            )
            == 2
        )
    assert sum(record["kind"] == "call" for record in shop.ledger()) == 41


def test_the_blocking_api_raises_a_mistake_in_the_configuration_as_it_is(project):
    with pytest.raises(grantline.ConfigError), grantline.blocking(project.configure("oops = 1").open()):
        pass


@asynccontextmanager
async def hosting(app):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    listener = listen("127.0.0.1", 0)
    running = asyncio.create_task(server._serve([listener]))
    try:
        yield url_of(listener)
    finally:
        server.should_exit = True
        await running


async def test_the_http_surface_mounts_in_another_application(shop):
    gate, token = grantline.AsgiApp(shop.config), shop.token()

    @asynccontextmanager
    async def lifespan(app):
        async with gate.running():
            yield

    routes = [Route("/", lambda request: PlainTextResponse("host")), Mount("/agents/gate", gate)]
    async with hosting(Starlette(routes=routes, lifespan=lifespan)) as url, aiohttp.ClientSession(url) as http:
        assert await (await http.get("/")).text() == "host"
        assert (await http.get("/agents/gate/readyz")).status == 200
        assert (await http.post("/agents/gate/v1/invoke/py.double", json={"n": 1})).status == 401
        async with mcp_over_http(f"{url}/agents/gate", token) as client:
            assert (await client.call_tool("py_double", {"n": 4})).structured_content["items"][0]["fields"] == {
                "value": 8
            }

        def without_a_loop():
            with grantline.blocking(grantline.Client(f"{url}/agents/gate", token=token)) as client:
                return client.invoke("py.double", {"n": 2}).ok, bool(client.derive_lease(max_risk="R0")["token"])

        assert await asyncio.to_thread(without_a_loop) == (True, True)
    async with hosting(Starlette(routes=routes)) as url, aiohttp.ClientSession(url) as http:
        assert "running()" in await (await http.get("/agents/gate/healthz")).text()
