"""A vendor's stand-in on loopback, which checks our requests and its own replies against an oracle.

    class FakeAcme(StandIn):
        @route("GET", "/cards/{id}")
        def card(self, request, id):
            return self.cards.get(id) or Reply(404)        # a JSON value, or a Reply

        @route("PUT", "/cards/{id}", writes=True)
        def close(self, request, id): ...

    async with FakeAcme(oracles.openapi(oracles.spec("acme.json"))) as acme:
        acme.inject("throttled", times=2)

An oracle is anything with `request_problems(request)` and `reply_problems(request, reply)`, each giving a list of
strings. Any problem, unrouted request or crash in a handler fails the test when the stand-in closes.
"""

import asyncio
import inspect
import json
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from aiohttp import web

from tests.support.oracles import template_pattern

CANARY = "the-vendors-own-words"
"""Put it in the body of every fault. No result may show it."""


@dataclass
class Seen:
    method: str
    path: str
    """Still percent-encoded."""
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: bytes
    json: Any
    port: int
    """The client's, which tells connections apart."""
    writes: bool = False
    login: bool = False


@dataclass
class Reply:
    status: int = 200
    json: Any = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None


def route(method, template, *, writes=False, login=False):
    """The handler, plain or async, takes the request and each variable of the path. Faults pass a `login` by."""

    def mark(handler):
        handler.routes = [*getattr(handler, "routes", ()), (method, template, writes, login)]
        return handler

    return mark


class StandIn:
    prefix = ""
    """Before every route's template."""

    def __init__(self, oracle=None):
        self.oracle = oracle
        self.requests: list[Seen] = []
        self.applied: list[Seen] = []
        """The writes that reached their handler and succeeded."""
        self.problems: list[str] = []
        self._faults = []
        self._closing = asyncio.Event()

    # Each fault, in this vendor's manner. Override those that differ.

    def throttled(self, request):
        return Reply(429, {"message": CANARY}, {"Retry-After": "0"})

    def expired(self, request):
        return Reply(401, {"message": CANARY})

    def refused(self, request):
        return Reply(403, {"message": CANARY})

    def failed(self, request):
        """A failure under a success status."""
        return Reply(200, {"message": CANARY})

    def broken(self, request):
        return Reply(502, body=f"<h1>{CANARY}</h1>".encode())

    async def malformed(self, request):
        await self._handle(request)
        return Reply(200, body=f"<html>{CANARY}".encode())

    async def misshapen(self, request):
        await self._handle(request)
        return Reply(200, [[CANARY]])

    async def stalled(self, request):
        """Acts, and never answers."""
        reply = await self._handle(request)
        await self._closing.wait()
        return reply

    def authenticate(self, request):
        """Override it to give a Reply to a request whose token is wrong. A login is not asked."""

    def is_write(self, request):
        """Override it where the route does not tell, as in GraphQL."""
        return request.writes

    def inject(self, fault, *, times=1, when=lambda request: True):
        """The next requests that fit get this fault: a method's name from above, a Reply, or a function."""
        self._faults += [(getattr(self, fault) if isinstance(fault, str) else fault, when)] * times

    def heal(self):
        self._faults.clear()

    @property
    def logins(self):
        return [request for request in self.requests if request.login]

    async def __aenter__(self):
        marked = inspect.getmembers(type(self), lambda member: hasattr(member, "routes"))
        routes = [(*each, name) for name, member in marked for each in member.routes]
        routes.sort(key=lambda each: each[1].count("{"))
        self._routes = [(method, template_pattern(self.prefix + path), *rest) for method, path, *rest in routes]
        self._runner = web.ServerRunner(web.Server(self._serve, access_log=None), shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        self._closing.set()
        await self._runner.cleanup()
        assert not self.problems, "\n".join(self.problems)

    async def _serve(self, raw):
        body, port = await raw.read(), raw.transport.get_extra_info("peername")[1]
        decoded = json.loads(body) if body and raw.content_type.endswith(("/json", "+json")) else None
        request = Seen(raw.method, raw.rel_url.raw_path, raw.query, raw.headers, body, decoded, port)
        self.requests.append(request)
        try:
            reply = await self._answer(request)
        except Exception:
            self._note(request, [traceback.format_exc()])
            reply = Reply(500)
        if reply.json is None:
            return web.Response(status=reply.status, headers=reply.headers, body=reply.body)
        return web.json_response(reply.json, status=reply.status, headers=reply.headers)

    async def _answer(self, request):
        request.writes, request.login, _, _ = self._match(request)
        request.writes = self.is_write(request)
        if self.oracle:
            self._note(request, self.oracle.request_problems(request))
        if not request.login:
            if refusal := self.authenticate(request):
                return refusal
            for at, (fault, when) in enumerate(self._faults):
                if when(request):
                    del self._faults[at]
                    return fault if isinstance(fault, Reply) else await _replied(fault(request))
        return await self._handle(request)

    async def _handle(self, request):
        _, _, handler, variables = self._match(request)
        reply = await _replied(handler(request, *variables))
        if self.oracle:
            self._note(request, [f"its reply: {each}" for each in self.oracle.reply_problems(request, reply)])
        if request.writes and reply.status < 300:
            self.applied.append(request)
        return reply

    def _match(self, request):
        for method, pattern, writes, login, name in self._routes:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                return writes, login, getattr(self, name), map(unquote, match.groups())
        raise LookupError("the stand-in has no such route")

    def _note(self, request, problems):
        self.problems += [f"{request.method} {request.path}: {problem}" for problem in problems]


async def _replied(value):
    value = await value if inspect.isawaitable(value) else value
    return value if isinstance(value, Reply) else Reply(200, value)
