import asyncio
import json
import resource
import socket
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import uvloop

from bench.load import MODERN, connect
from grantline.connectors.mcp.listing import Listing
from grantline.surfaces.http import connection, exchange
from grantline.surfaces.http.accepting import Acceptor
from grantline.surfaces.http.server import Drain, listen, serving
from tests.operations.harness import on_http, served, token_of
from tests.support.inside import inside
from tests.support.probe import calls, probe


async def test_a_thousand_connections_each_get_an_answer_or_busy_under_the_usual_descriptor_limit(project):
    token = await token_of(project.configure(probe()))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    with served(project, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))) as server:
        port = int(server.url.rpartition(":")[2])
        clients = await asyncio.gather(*(connect(port, MODERN, token) for _ in range(1000)))
        call = {"name": "probe_read", "arguments": {"seconds": 1}}
        replies = await asyncio.gather(*(each.send("tools/call", dict(call), 1) for each in clients))
        for each in clients:
            each.transport.close()

    outcomes = Counter("ok" if b'"isError":false' in each else "busy" if b"busy" in each else each for each in replies)
    assert outcomes.keys() == {"ok", "busy"} and outcomes["ok"] == len(calls(project)) >= 64
    async with inside(project) as gateway:
        assert len(await gateway.records(kind="call")) == 1000


def test_a_crowd_is_let_in_within_a_few_turns_of_the_loop():
    async def crowd():
        with listen("127.0.0.1", 0) as listener, ExitStack() as stack:
            for _ in range(300):
                stack.enter_context(socket.create_connection(listener.getsockname()))
            joined = []
            acceptor = Acceptor(listener, lambda: joined.append(1) or asyncio.Protocol(), None)
            for _ in range(20):
                await asyncio.sleep(0)
            acceptor.close()
            return len(joined)

    assert uvloop.run(crowd()) == 300


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_out_of_descriptors_a_connection_waits_and_is_served_once_there_are_some(project):
    with served(project.configure("")) as server:
        usual = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
        with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), 0.3) as client:
            client.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
            with pytest.raises(TimeoutError):
                client.recv(1)
            resource.prlimit(server.pid, resource.RLIMIT_NOFILE, usual)
            client.settimeout(20)
            assert client.recv(100).startswith(b"HTTP/1.1 200")


async def test_calls_that_wait_for_an_upstreams_listing_share_it_and_all_go_on_at_once():
    listing, fetches = Listing(None, SimpleNamespace(changed_at=-1, lost=None), {}), []
    listing.fetch = lambda: fetches.append(1) or asyncio.sleep(0, {})
    waiting = [asyncio.create_task(listing.refresh(0)) for _ in range(64)]
    for _ in range(6):
        await asyncio.sleep(0)

    assert all(each.done() and not each.exception() for each in waiting) and fetches == [1]


async def raw(web):
    return await asyncio.open_connection("127.0.0.1", web.base_url.port)


async def is_closed(reader):
    try:
        await asyncio.wait_for(reader.read(), 10)
    except ConnectionError:
        return True
    return reader.at_eof()


@pytest.mark.parametrize(
    "start", [b"GET /", b"GET / HTTP/1.1\r\na: ", b"GET / HTTP/1.1\r\n" + b"a: b\r\n" * 9999 + b"a"]
)
async def test_a_head_just_under_the_limit_is_served_and_an_endless_one_is_cut_off(project, start):
    async with on_http(project, probe()) as web:
        assert (await web.get("/healthz", headers={"a": "x" * (connection.MAX_HEAD_BYTES - 500)})).status_code == 200
        _, writer = await raw(web)
        writer.write(start)
        with pytest.raises(ConnectionError):
            for _ in range(500):
                writer.write(b"x" * 65536)
                await writer.drain()
                await asyncio.sleep(0.001)


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /heal",
        b"GET /healthz HTTP/1.1\r\n\r\nGET /heal",
        b"POST /v1/invoke/probe.read HTTP/1.1\r\ncontent-length: 999\r\n\r\n{",
        b"POST /v1/invoke/probe.read HTTP/1.1\r\ncontent-length: 9999999\r\n\r\n{",
    ],
)
async def test_a_client_that_trickles_is_cut_off_while_a_slow_call_is_not(project, monkeypatch, sent):
    async def trickle():
        while sent and not writer.is_closing():
            await asyncio.sleep(0.05)
            writer.write(b"x")

    monkeypatch.setattr(connection, "HEAD_SECONDS", 0.3)
    monkeypatch.setattr(exchange, "BODY_SECONDS", 0.3)
    async with on_http(project, probe()) as web:
        headers = {"authorization": f"Bearer {(await web.gateway.agent()).token}"}
        reader, writer = await raw(web)
        writer.write(sent)
        trickling = asyncio.create_task(trickle())
        assert (await web.post("/v1/invoke/probe.read", json={"seconds": 0.5}, headers=headers)).status_code == 200
        assert await is_closed(reader)
        trickling.cancel()
        writer.close()


async def test_a_client_that_trickles_is_cut_off_during_a_drain_too(project, monkeypatch):
    async def trickle():
        while not probes.draining:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.3)
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(b"GET /heal")
        assert await is_closed(reader)
        writer.close()
        return listener.fileno() >= 0

    monkeypatch.setattr(connection, "HEAD_SECONDS", 0.1)
    async with inside(project, probe()) as gateway:
        async with serving(gateway.service, listener := listen("127.0.0.1", 0), drain=Drain(delay=2)) as probes:
            was_still_listening = asyncio.create_task(trickle())
        assert await was_still_listening


async def test_what_is_not_http_gets_a_result_like_any_other_refusal(project):
    async with on_http(project, probe()) as web:
        reader, writer = await raw(web)
        writer.write(b"GET /healthz HTTP/1.1\r\nsession-id: \x01\r\n\r\n")
        head, _, body = (await reader.read()).partition(b"\r\n\r\n")
        writer.close()

    assert head.startswith(b"HTTP/1.1 400") and json.loads(body)["error"]["code"] == "invalid_arguments"


async def test_requests_sent_without_waiting_are_answered_in_order_and_the_last_may_close(project):
    async with on_http(project, probe()) as web:
        token = (await web.gateway.agent()).token
        reader, writer = await raw(web)
        for text, seconds, more in (("slow", 0.1, ""), ("quick", 0, ""), ("last", 0, "connection: close\r\n")):
            body = json.dumps({"text": text, "seconds": seconds})
            head = f"POST /v1/invoke/probe.read HTTP/1.1\r\nauthorization: Bearer {token}\r\n{more}"
            writer.write(f"{head}content-length: {len(body)}\r\n\r\n{body}".encode())
        replies = (await reader.read()).split(b"HTTP/1.1 200 OK\r\n")[1:]
        writer.close()

    heads, bodies = zip(*(each.split(b"\r\n\r\n") for each in replies), strict=True)
    assert [json.loads(body)["items"][0]["fields"]["text"] for body in bodies] == ["slow", "quick", "last"]
    assert all(b"content-length: %d" % len(body) in head for head, body in zip(heads, bodies, strict=True))


async def test_a_connection_is_kept_after_a_reply_and_closed_once_it_has_idled(project, monkeypatch):
    monkeypatch.setattr("grantline.surfaces.http.server.IDLE_SECONDS", 0.5)
    async with on_http(project, probe()) as web:
        reader, writer = await raw(web)
        for _ in range(2):
            writer.write(b"GET /healthz HTTP/1.1\r\n\r\n")
            assert (await reader.readuntil(b"}")).startswith(b"HTTP/1.1 200")
        assert await is_closed(reader)
        writer.close()
