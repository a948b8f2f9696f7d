"""Runs the HTTP application on uvicorn, in one process or several."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast

import uvicorn
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from grantline.config.loading import Config
from grantline.contract.errors import ConfigError
from grantline.gateway.reloading import reloading
from grantline.gateway.service import Service
from grantline.surfaces.http.accepting import Acceptor
from grantline.surfaces.http.app import App
from grantline.surfaces.http.connection import Connection
from grantline.surfaces.http.probes import Probes
from grantline.surfaces.http.projects import PROJECTS, Projects, prefix_of
from grantline.surfaces.http.workers import supervise
from grantline.surfaces.mcp.http import McpEndpoint
from grantline.telemetry.metrics import Board
from grantline.telemetry.tracing import sending_spans

IDLE_SECONDS = 75  # longer than clients and proxies keep an idle connection
_CANCEL_SECONDS = 2
_LOOK_SECONDS = 0.25
_POST_SECONDS = 0.5
_DESCRIPTORS = 65_536
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

log = logging.getLogger("grantline.serve")
log.setLevel(logging.INFO)  # the address is always told


class Drain(NamedTuple):
    delay: int = 0
    """Seconds of serving on while `/readyz` says no, for a load balancer to notice."""
    timeout: int = 30
    """Then, for the calls under way."""


_USUAL_DRAIN = Drain()


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again, before upstreams and the ledger are closed

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        connection = partial(Connection, self.config, self.server_state, self.lifespan.state)
        acceptors = [Acceptor(listener, connection, self.config.ssl) for listener in sockets or ()]
        self.servers = cast("list[asyncio.Server]", acceptors)  # as far as it uses them

    async def cut_off_overdue(self) -> None:
        """Not on uvicorn's own tick, which stops when a drain begins."""
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            now = time.monotonic()
            for connection in cast("set[Connection]", self.server_state.connections):
                if connection.due < now:
                    connection.transport.abort()


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise ConfigError(f"Cannot listen on {host} port {port}: {error.strerror}. Try --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio's own loop would not, for this socket
    return listener


def load_tls(certificate: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")  # without one, OpenSSL would ask at the terminal
    except OSError:
        message = "--tls-cert and --tls-key must be readable PEM files: a certificate chain and its unencrypted key."
        raise ConfigError(message) from None
    return context


def url_of(listener: socket.socket, tls: ssl.SSLContext | None = None) -> str:
    host, port = listener.getsockname()[:2]
    scheme = "https" if tls else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


@asynccontextmanager
async def serving(
    service: Service,
    listener: socket.socket,
    tls: ssl.SSLContext | None = None,
    *,
    short_path: bool = True,
    board: Board | None = None,
    drain: Drain = _USUAL_DRAIN,
) -> AsyncIterator[Probes]:
    """Serves a project and its neighbours until the block ends, then lets the calls under way finish."""
    services = [service, *service.neighbours]
    probes = Probes(services, board)
    endpoints = {each: McpEndpoint(each, short_path=short_path) for each in services}
    for each in services:
        each.reached_at(url_of(listener, tls) + ("" if each is service else prefix_of(each)))
    apps = {each: _with_cors(App(each, endpoints[each], probes), each) for each in services}
    server = _Server(
        uvicorn.Config(
            Projects(apps) if service.neighbours else apps[service],
            http=Connection,
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            ssl_context_factory=(lambda *_: tls) if tls else None,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_lame_duck=drain.delay,
            timeout_graceful_shutdown=drain.timeout,
        )
    )
    async with AsyncExitStack() as stack:
        for endpoint in endpoints.values():
            await stack.enter_async_context(endpoint.running())
        running = asyncio.create_task(server.serve([listener]))
        stack.callback(asyncio.create_task(server.cut_off_overdue()).cancel)
        try:
            yield probes
        finally:
            server.should_exit = probes.draining = True
            await asyncio.sleep(drain.delay)
            for endpoint in endpoints.values():
                endpoint.changes.close()
            await running
            if cancelled := server.server_state.tasks:  # they are yet to be recorded
                await asyncio.wait(cancelled, timeout=_CANCEL_SECONDS)


def _with_cors(app: ASGIApp, service: Service) -> ASGIApp:
    if origins := service.config.settings.http.origins:
        exposed = ["mcp-session-id", "www-authenticate"]
        return CORSMiddleware(app, origins, allow_methods=["GET", "POST"], allow_headers=["*"], expose_headers=exposed)
    return app


def serve_http(
    configs: Sequence[Config],
    host: str,
    port: int,
    workers: int,
    run: Callable[[Coroutine[Any, Any, None]], None],
    tls: ssl.SSLContext | None = None,
    drain: Drain = _USUAL_DRAIN,
) -> None:
    names = [config.project for config in configs]
    for at, config in enumerate(configs):
        if config.project in names[:at]:
            raise config.mistake("project", "is also the name in an earlier --config. Give each project its own.")
    run(_try_opening(configs))
    _allow_many_connections()
    listener = listen(host, port)
    others = f", and each project under {PROJECTS}NAME: {', '.join(names)}" if names[1:] else ""
    log.info("Serving MCP at %s/mcp and REST at /v1%s", url_of(listener, tls), others)
    work = partial(_serve_until_stopped, configs, listener, tls, drain)
    if workers == 1:
        return run(work(None, None, False))
    supervisor = os.getpid()
    with TemporaryDirectory(prefix="grantline-metrics-") as folder:
        return supervise(lambda stale: run(work(supervisor, Board(Path(folder)), stale)), workers, listener)


def _allow_many_connections() -> None:
    """The usual soft limit is 1,024 descriptors."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


@asynccontextmanager
async def _open_all(configs: Sequence[Config]) -> AsyncIterator[list[Service]]:
    async with AsyncExitStack() as stack:
        services = [await stack.enter_async_context(Service.open(config)) for config in configs]
        for service in services:
            service.neighbours = [other for other in services if other is not service]
        yield services


async def _try_opening(configs: Sequence[Config]) -> None:
    async with _open_all(configs):
        pass


async def _serve_until_stopped(
    configs: Sequence[Config],
    listener: socket.socket,
    tls: ssl.SSLContext | None,
    drain: Drain,
    supervisor: int | None,
    board: Board | None,
    stale: bool,
) -> None:
    stop = asyncio.Event()
    for number in _STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    with sending_spans():
        async with (
            _open_all(configs) as services,
            reloading(*services, at_once=stale),
            serving(services[0], listener, tls, board=board, drain=drain) as probes,
        ):
            gc.freeze()  # what start-up made lives for good, so collections need not walk it
            while not stop.is_set() and supervisor in (None, os.getppid()):
                probes.post_counts()
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), _POST_SECONDS)
