import asyncio
import gc
import gzip
import socket
import tracemalloc
import weakref
from contextlib import closing, suppress

import aiohappyeyeballs
import pytest
from aiohttp import web

from grantline.contract.errors import CallError
from grantline.guards import egress
from grantline.guards.http import MAX_REDIRECTS, Http
from tests.support.tls import Authority

CANARY = "canary-" + "4f9d2c71"


@pytest.fixture(autouse=True)
def dialled(monkeypatch):
    """Records every address, and lets only 127.0.0.1 be dialled, whatever the guard does."""
    addresses, connect = [], aiohappyeyeballs.start_connection

    async def record(addr_infos, **options):
        hosts = [info[4][0] for info in addr_infos]
        addresses.extend(hosts)
        if set(hosts) != {"127.0.0.1"}:
            raise OSError("not dialled")
        return await connect(addr_infos, **options)

    monkeypatch.setattr(aiohappyeyeballs, "start_connection", record)
    return addresses


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Each answer is given once, so a second look-up gets the next."""
    answers = {}

    async def resolve(host, port):
        return [answers[host].pop(0)] if answers.get(host) else []

    monkeypatch.setattr(egress, "resolve", resolve)
    return answers


class Site:
    def __init__(self):
        self.seen, self.left = [], asyncio.Event()

    async def answer(self, request):
        self.seen.append((request.method, request.raw_path, dict(request.headers), await request.read()))
        match request.path:
            case "/redirect":
                return web.Response(status=int(request.query["status"]), headers={"Location": request.query["to"]})
            case "/loop":
                return web.Response(status=302, headers={"Location": "/loop"})
            case "/drop":
                request.transport.close()
            case "/garbage":
                request.transport.write(f"{CANARY}\r\n\r\n".encode())
            case "/cut":
                request.transport.write(f"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{CANARY}".encode())
                request.transport.close()
            case "/gzip":
                return web.Response(body=self.compressed, headers={"Content-Encoding": "gzip"})
            case "/events":
                response = web.StreamResponse()
                await response.prepare(request)
                await response.write(b"data: 1\n\n")
                try:
                    await asyncio.Future()
                finally:
                    self.left.set()
        return web.Response(body=b"hello", headers={"Set-Cookie": "session=1", "X-Answer": "yes"})


@pytest.fixture
async def serve():
    runners = []

    async def start(tls=None):
        site = Site()
        runner = web.ServerRunner(web.Server(site.answer, handler_cancellation=True), shutdown_timeout=0.1)
        runners.append(runner)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        site.port = runner.addresses[0][1]
        site.url = f"http://127.0.0.1:{site.port}"
        return site

    yield start
    for runner in runners:
        await runner.cleanup()


@pytest.fixture
async def site(serve):
    return await serve()


@pytest.fixture
async def http(site):
    async with Http([site.url + "/api"]) as client:
        yield client


async def failure(request) -> CallError:
    with pytest.raises(CallError) as raised:
        await request
    assert CANARY not in raised.value.message
    return raised.value


async def test_a_reply_comes_whole_over_one_kept_connection_without_cookies(site, names, dialled):
    names["api.test"] = ["127.0.0.1"]
    async with Http([f"HTTP://API.test:{site.port}"]) as http:
        for _ in range(2):
            reply = await http.request("post", f"http://api.test:{site.port}", headers={"X-Name": "张 a"}, body=b"hi")
            assert (reply.status, reply.headers["x-answer"], reply.body) == (200, "yes", b"hello")
    method, _, headers, body = site.seen[1]
    assert (method, headers["X-Name"], body, "Cookie" in headers) == ("POST", "张 a", b"hi", False)
    assert dialled == ["127.0.0.1"]


@pytest.mark.parametrize("path", ["/items/%2E%2E/a%2Fb?next=a%2Fb%3D&q=1+2", "/a;b=c/@x"])
async def test_an_encoded_path_is_sent_as_written(site, http, path):
    await http.request("GET", site.url + path)
    assert site.seen[0][1] == path


async def test_a_path_typed_in_chinese_is_encoded(site, http):
    await http.request("GET", site.url + "/文 档")
    assert site.seen[0][1] == "/%E6%96%87%20%E6%A1%A3"


async def test_only_named_origins_are_reached(site, serve, http, dialled):
    other = await serve()
    disguised = f"http://127.0.0.1:{site.port}@127.0.0.1:{other.port}/"
    for url in (other.url, disguised, site.url.replace("http", "https"), "file:///x", "http://[", "/relative"):
        error = await failure(http.request("GET", url))
        assert (error.code, error.uncertain) == ("denied", False)
    assert not dialled


@pytest.mark.parametrize("host", ["169.254.169.254", "[::ffff:a9fe:a9fe]", "[fe80::1%25lo]", "2852039166", "meta.test"])
async def test_a_metadata_address_is_not_dialled_even_when_named(site, names, dialled, host):
    names["meta.test"] = ["100.100.100.200"] * 2
    async with Http([site.url, f"http://{host}"]) as http:
        assert not (await failure(http.request("GET", f"http://{host}/"))).uncertain
        await failure(http.request("GET", f"{site.url}/redirect?status=302&to=http://{host.replace('%', '%25')}/"))
    assert dialled == ["127.0.0.1"]


async def test_the_address_dialled_is_the_one_vetted(site, names, dialled):
    names["shifty.test"] = ["127.0.0.1", "169.254.169.254"]
    async with Http([url := f"http://shifty.test:{site.port}"]) as http:
        assert (await http.request("GET", url)).body == b"hello"
    assert (dialled, names["shifty.test"]) == (["127.0.0.1"], ["169.254.169.254"])


async def test_proxies_in_the_environment_are_ignored(site, serve, monkeypatch):
    proxy = await serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    async with Http([site.url]) as http:
        await http.request("GET", site.url)
    assert (len(site.seen), proxy.seen) == (1, [])


async def test_a_redirect_to_an_unnamed_origin_is_refused(site, serve, http):
    other = await serve()
    error = await failure(http.request("GET", f"{site.url}/redirect?status=302&to={other.url}/{CANARY}"))
    assert (error.code, error.uncertain, other.seen) == ("denied", True, [])


@pytest.mark.parametrize(("status", "arrives"), [(307, ("POST", b"x")), (308, ("POST", b"x")), (303, ("GET", b""))])
async def test_a_redirect_within_an_origin_keeps_the_headers(site, http, status, arrives):
    await http.request("POST", f"{site.url}/redirect?status={status}&to=/end", headers={"X-Key": CANARY}, body=b"x")
    method, path, headers, body = site.seen[1]
    assert ((method, body), path, headers["X-Key"]) == (arrives, "/end", CANARY)


async def test_no_header_body_or_password_crosses_origins(site, serve):
    other = await serve()
    async with Http([site.url, other.url]) as http:
        redirect = f"{site.url.replace('//', f'//user:{CANARY}@')}/redirect?status=307&to={other.url}/"
        assert (await failure(http.request("POST", redirect, body=CANARY.encode()))).uncertain
        assert not other.seen
        assert (await http.request("GET", redirect, headers={"X-Key": CANARY})).body == b"hello"
    assert {"Authorization", "X-Key"} <= site.seen[1][2].keys()
    assert not {"Authorization", "X-Key"} & other.seen[0][2].keys()


@pytest.mark.parametrize("status", [301, 302])
async def test_a_moved_write_is_neither_repeated_nor_turned_into_a_read(site, http, status):
    error = await failure(http.request("POST", f"{site.url}/redirect?status={status}&to=/end", body=b"x"))
    assert (error.uncertain, len(site.seen)) == (True, 1)


async def test_redirects_are_bounded_and_must_be_urls(site, http):
    assert "more than" in (await failure(http.request("GET", site.url + "/loop"))).message
    assert len(site.seen) == MAX_REDIRECTS + 1
    for target in ("http://%5B", "file:///x", "http://a:b/", "mailto:a"):
        assert (await failure(http.request("GET", f"{site.url}/redirect?status=302&to={target}"))).uncertain


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE", "POST", "PATCH"])
async def test_a_request_is_never_sent_twice(site, http, method):
    await http.request(method, site.url)
    error = await failure(http.request(method, site.url + "/drop"))
    assert (error.code, error.uncertain, len(site.seen)) == ("source_unavailable", True, 2)
    assert (await http.request(method, site.url)).status == 200


@pytest.mark.parametrize("path", ["/garbage", "/cut", "/gzip"])
async def test_a_broken_reply_is_an_uncertain_failure(site, http, path):
    site.compressed = CANARY.encode()
    error = await failure(http.request("POST", site.url + path))
    assert (error.code, error.uncertain) == ("source_unavailable", True)


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_refused_connection_is_a_certain_failure(method):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        async with Http([url := f"http://u:{CANARY}@127.0.0.1:{unused.getsockname()[1]}/?key={CANARY}"]) as http:
            error = await failure(http.request(method, url))
    assert "refused the connection" in error.message
    assert not error.uncertain


async def test_the_cap_counts_decompressed_bytes_and_bounds_memory(site, http):
    site.compressed = gzip.compress(b"x" * 1000)
    assert (await http.request("GET", site.url + "/gzip", max_bytes=1000)).body == b"x" * 1000
    assert (await failure(http.request("GET", site.url + "/gzip", max_bytes=999))).code == "too_large"
    site.compressed = gzip.compress(bytes(64 << 20))
    tracemalloc.start()
    try:
        assert (await failure(http.request("GET", site.url + "/gzip", max_bytes=1 << 20))).code == "too_large"
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    assert (await http.request("GET", site.url)).body == b"hello"


@pytest.mark.parametrize("headers", [{"X-A": f"{CANARY}\r\nX-B: 1"}, {"X-A": "\0"}, {"X-A: 1": "2"}, {"HOST": "other"}])
async def test_header_values_stay_text(site, http, headers):
    error = await failure(http.request("GET", site.url, headers=headers))
    assert (error.code, error.uncertain, site.seen) == ("invalid_arguments", False, [])


async def test_a_stream_gives_chunks_as_they_come_and_leaving_closes_it(site, http):
    with await http.stream("GET", site.url + "/events") as stream:
        assert (stream.status, await anext(stream.chunks())) == (200, b"data: 1\n\n")
    await asyncio.wait_for(site.left.wait(), 5)
    with await http.stream("GET", site.url + "/events", max_bytes=3) as stream:
        assert (await failure(anext(stream.chunks()))).code == "too_large"


async def test_cancelling_reaches_the_source(site, http):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(http.request("POST", site.url + "/events"), 0.3)
    await asyncio.wait_for(site.left.wait(), 5)


async def test_tls_checks_the_name_against_the_ca_file(serve, names, tmp_path):
    authority = Authority(tmp_path, "api.test")
    certificate, key = authority.ca, authority.key
    site = await serve(authority.server_context())
    names.update({"api.test": ["127.0.0.1"] * 2, "other.test": ["127.0.0.1"]})
    right, wrong = f"https://api.test:{site.port}", f"https://other.test:{site.port}"
    async with Http([right, wrong], ca_file=certificate) as trusting, Http([right]) as plain:
        assert (await trusting.request("GET", right)).body == b"hello"
        for error in (await failure(trusting.request("GET", wrong)), await failure(plain.request("POST", right))):
            assert "certificate" in error.message
            assert not error.uncertain
    assert "CA file" in (await failure(Http([right], ca_file=key).__aenter__())).message


@pytest.fixture
async def raw():
    """Serves each request the next of some exact byte strings, and closes after one that ends in None."""
    servers = []

    async def start(*replies):
        script = list(replies)

        async def answer(reader, writer):
            with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
                while await reader.readuntil(b"\r\n\r\n"):
                    for part in script.pop(0):
                        if part is None:
                            return
                        writer.write(part)
                        await asyncio.sleep(0.005)

        servers.append(await asyncio.start_server(answer, "127.0.0.1", 0))
        return f"http://127.0.0.1:{servers[-1].sockets[0].getsockname()[1]}"

    yield start
    for server in servers:
        server.close()


OK = b"HTTP/1.1 200 OK\r\n"
MINE = [OK + b"Content-Length: 4\r\n\r\nmine"]
STRAY = OK + b"Content-Length: 5\r\n\r\nstray"
ZIPPED = gzip.compress(b"he") + gzip.compress(b"llo")


@pytest.mark.parametrize(
    ("method", "reply", "body"),
    [
        ("GET", [bytes([each]) for each in OK + b"Content-Length: 5\r\n\r\nhello"], b"hello"),
        (
            "GET",
            [OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n", b"3\r\nllo\r\n0\r\nX-Late: 1\r\n\r\n"],
            b"hello",
        ),
        ("GET", [b"HTTP/1.0 200 OK\r\n\r\nhel", b"lo", None], b"hello"),
        ("GET", [b"HTTP/1.1 103 Early Hints\r\nX-Late: 1\r\n\r\n", OK + b"Content-Length: 5\r\n\r\nhello"], b"hello"),
        ("GET", [OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(ZIPPED), ZIPPED], b"hello"),
        ("GET", [b"HTTP/1.1 204 No Content\r\nContent-Encoding: gzip\r\n\r\n"], b""),
        ("HEAD", [OK + b"Content-Length: 5\r\n\r\n"], b""),
        ("GET", [OK + b"Content-Length: 5\r\n\r\nhello" + STRAY], b"hello"),
        ("GET", [OK + b"Content-Length: 5\r\n\r\nhello", STRAY], b"hello"),
        ("GET", [OK + b"Content-Length: 5\r\n\r\nhello", None], b"hello"),
        ("GET", [OK + b"Content-Length: %d\r\n\r\n" % (3 << 20), bytes(3 << 20)], bytes(3 << 20)),
    ],
    ids=range(11),
)
async def test_every_framing_is_read_whole_and_leaves_nothing_for_the_next_caller(raw, method, reply, body):
    async with Http([url := await raw(reply, MINE)]) as http:
        first = await http.request(method, url)
        await asyncio.sleep(0.05)
        assert (first.body, "x-late" in first.headers) == (body, False)
        assert (await http.request("GET", url)).body == b"mine"


async def test_a_closed_connection_is_freed_without_a_collection(raw):
    async with Http([url := await raw([OK + b"Content-Length: 2\r\n\r\nhi"])]) as http:
        with await http.stream("GET", url) as stream:
            connection = weakref.ref(stream._response._connection)
        del stream
        gc.disable()
    await asyncio.sleep(0.05)
    freed = connection() is None
    gc.enable()
    assert freed


@pytest.mark.parametrize(
    "reply",
    [
        [OK + b"Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n", None],
        [OK + b"Content-Encoding: gzip\r\n\r\n", ZIPPED[:-4], None],
        [OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"],
        [b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n"],
        [OK + b"X-Long: ", b"x" * (1 << 20)],
        [OK, None],
    ],
    ids=range(6),
)
async def test_a_reply_that_is_cut_ambiguous_or_endless_is_never_taken_for_whole(raw, reply):
    async with Http([url := await raw(reply)]) as http:
        assert (await failure(http.request("GET", url))).uncertain
