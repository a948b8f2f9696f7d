"""Behind a real nginx, with the configuration that the manual gives."""

import asyncio
import re
import subprocess
import time
from contextlib import asynccontextmanager, suppress

import httpx2
import pytest

import grantline
from grantline.guards.limits import MAX_ARGUMENT_BYTES
from grantline.surfaces.console.sessions import Sessions
from tests.operations.harness import MCP, bearer, documented
from tests.support import upstream
from tests.support.inside import inside
from tests.support.probe import calls, journal, probe
from tests.support.servers import find_programs, free_port, workplace
from tests.support.surfaces import ERAS, mcp_over_http
from tests.writes.test_callbacks import CALLBACK, EVENT, SECRET, signed

IDENTITY = '[identity]\nissuer = "http://127.0.0.1:1"\naudience = "grantline"\n'


@asynccontextmanager
async def behind_nginx(project, toml, prefix):
    program = find_programs("GRANTLINE_TEST_NGINX_BIN", ["nginx"], "/usr/sbin", "nginx") / "nginx"
    port = free_port()
    public = f"http://127.0.0.1:{port}{prefix}"
    async with inside(project, f'{toml}[http]\npublic_url = "{public}"') as gateway, gateway.http() as url:
        (site,) = documented("nginx")
        site = re.sub(r" *ssl_.*\n", "", site).replace("443 ssl", f"127.0.0.1:{port}")
        site = site.replace("127.0.0.1:8750", url.removeprefix("http://")).replace("/grantline/ ", f"{prefix}/ ")
        with workplace() as (folder, account):
            kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
            own = "access_log off; " + "".join(f"{kind}_temp_path {folder}/{kind}; " for kind in kinds)
            (folder / "nginx.conf").write_text(f"daemon off; pid {folder}/pid; events {{}} http {{ {own}{site} }}")
            with subprocess.Popen([program, "-e", "stderr", "-c", folder / "nginx.conf"], **account) as nginx:
                try:
                    async with httpx2.AsyncClient(base_url=public, timeout=30) as web:
                        while not await _answers(web):
                            assert nginx.poll() is None
                        web.gateway, web.url, web.agent = gateway, public, await gateway.agent()
                        yield web
                finally:
                    nginx.terminate()


async def _answers(web):
    await asyncio.sleep(0.02)
    with suppress(httpx2.ConnectError):
        return (await web.get("/readyz")).is_success


@pytest.fixture(params=["", "/tools/gateway"])
def prefix(request):
    return request.param


async def test_calls_limits_and_callbacks_pass_and_every_address_given_out_is_the_public_one(
    project, prefix, monkeypatch
):
    monkeypatch.setenv("HOOK", SECRET)
    async with behind_nginx(project, probe(extra=CALLBACK) + IDENTITY, prefix) as web:
        async with grantline.Client(web.url, token=web.agent.token) as client:
            assert (await client.invoke("probe.read", {"data": {"a": "x" * (MAX_ARGUMENT_BYTES - 200)}})).ok
            assert (await client.invoke("probe.read", {"text": "x" * MAX_ARGUMENT_BYTES})).error.code == "too_large"
            assert f"{web.url}/console/" in str((await client.invoke("probe.pay")).to_dict())
        assert (await web.post("/callbacks/probe", **signed(EVENT))).json()["recorded"]

        forged = {"x-forwarded-host": "elsewhere.example", "x-forwarded-prefix": "/x", "host": "elsewhere.example"}
        challenge = (await web.post("/mcp", json={}, headers=forged)).headers["www-authenticate"]
        metadata = re.search('resource_metadata="(.*?)"', challenge)[1]
        assert metadata.startswith(web.url) and (await web.get(metadata)).json()["resource"] == f"{web.url}/mcp"
        document = (await web.get("/openapi.json", headers=bearer(web.agent.token))).json()
        assert document["servers"] == [{"url": prefix or "/"}]

        key = await Sessions(web.gateway.service).new_link()
        page = await web.get("/console/enter", params={"key": key}, follow_redirects=True)
        links = re.findall(r'(?:href|src|action)="(/[^"]*)"', page.text)
        assert page.is_success and links and all(link.startswith(f"{prefix}/console") for link in links)


async def test_progress_is_not_held_back_in_either_era(project, tmp_path):
    async def note(*_):
        arrivals.append(time.monotonic())

    with upstream.serving(tmp_path / "tracker", "http", "modern") as tracker:
        project.configure(tracker.resource()).pin()
        async with behind_nginx(project, tracker.resource(), "/gateway") as web:
            for era in ERAS:
                arrivals = []
                async with mcp_over_http(web.url, web.agent.token, era) as client:
                    await client.call_tool("tracker_slow", {"steps": 1, "seconds": 1}, progress_callback=note)
                    assert time.monotonic() - arrivals[0] > 0.3


async def test_a_client_that_leaves_the_proxy_cancels_the_source(project):
    call = {"name": "probe_read", "arguments": {"seconds": 20}}
    async with behind_nginx(project, probe(), "") as web:
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
        waiting = asyncio.create_task(web.post("/mcp", json=body, headers=MCP | bearer(web.agent.token)))
        await upstream.until(lambda: calls(project))
        waiting.cancel()
        await upstream.until(lambda: {"cancelled": "probe.read"} in journal(project), 10)
