"""One project's gateway at work. Every surface stands on this."""

import asyncio
import glob
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from grantline.config.loading import Config
from grantline.config.locating import state_folder
from grantline.contract.errors import CallError
from grantline.contract.invocation import Surface
from grantline.gateway import listing
from grantline.gateway.access import View
from grantline.gateway.actions.desk import Desk
from grantline.gateway.actions.notices import announce
from grantline.gateway.actions.review import Review
from grantline.gateway.actions.runner import Runner
from grantline.gateway.actions.stored import Request
from grantline.gateway.admission import Admission, Identify
from grantline.gateway.assembly import Assembly
from grantline.gateway.callbacks import CallbackLedger
from grantline.gateway.cursors import Cursors
from grantline.gateway.errands import Errands
from grantline.gateway.reading import Reader
from grantline.gateway.resources import Resource
from grantline.gateway.road import Road
from grantline.gateway.shaping import Shaper
from grantline.gateway.strangers import Strangers
from grantline.gateway.watching import Watch
from grantline.guards.credentials import Credentials
from grantline.store.actions import Action
from grantline.store.state import Store, open_store
from grantline.telemetry import logs

_SWEEP_SECONDS = 5
_RETIRE_POLL_SECONDS = 0.1


class Service(Assembly):
    """Surfaces look its parts up at each request, since a new configuration replaces them."""

    def __init__(self, config: Config, store: Store) -> None:
        self.store = store
        self.admission = Admission(config.settings, store)
        self.on_change: list[Callable[[], Awaitable[None]]] = []
        self.watch, self.strangers = Watch(config.project), Strangers(store.ledger)
        self.neighbours: list[Service] = []
        """The other projects that this process serves."""
        self._errands = Errands()
        self._bound_url: str | None = None
        self._assemble(config)

    def _assemble(self, config: Config) -> None:
        super().__init__(config)
        store, project = self.store, config.settings
        for resource in self.resources.values():
            resource.foreign_files = self._foreign_files
            if resource.settings.kind == "audit":
                resource.clients[None] = store.ledger
        for secret in Credentials([project.store]).known():
            for line in secret.splitlines():
                self.redactors.credentials.learn(line.strip())
        cursors = Cursors(store.keys, project.project)
        shaper = Shaper(project, cursors)
        runner = Runner(store, shaper, self._errands, self._announce)
        self.admission.configure(project)
        for resource in self.resources.values():
            if resource.settings.oauth:
                self._keep_tokens_for(resource)
        self.desk = Desk(project.approvals, store, shaper, runner)
        self.review = Review(project.approvals, store, self.admission, self.views, runner, self.redactors)
        self.callbacks = CallbackLedger(self, store, self.review, runner)
        self.road = Road(self, store, Reader(cursors, shaper, self.desk), self.desk, self.watch, self.strangers)
        self.reached_at(self._bound_url)

    def _keep_tokens_for(self, resource: Resource) -> None:
        from grantline.gateway.oauth import exchange, keeper_of

        resource.oauth = keeper_of(resource, self.store, self.config.project, lambda: self.public_url)
        if isinstance(resource.oauth, exchange.ExchangedTokens):
            self.admission.keep_token = resource.oauth.keep

    @classmethod
    @asynccontextmanager
    async def open(cls, config: Config) -> AsyncIterator["Service"]:
        async with open_store(state_folder(config.files.path), config.project, config.settings.store) as store:
            service = cls(config, store)
            sweeping = asyncio.create_task(_keep_sweeping(store))
            logs.masks.append(service._masked)
            try:
                yield service
            finally:
                sweeping.cancel()
                await service.close()
                logs.masks.remove(service._masked)

    async def take(self, config: Config) -> None:
        """Raises `ConfigError`, and then nothing has changed. Calls under way finish as they began."""
        if config.project != self.config.project:
            raise config.mistake("project", "cannot change while the gateway runs. Restart it.")
        if config.settings.store != self.config.settings.store:
            raise config.mistake("store", "cannot change while the gateway runs. Restart it.")
        retired, road = self.resources, self.road
        self._assemble(config)
        self._errands.start(_retire(retired.values(), road))
        for tell in self.on_change:
            await tell()

    async def close(self) -> None:
        """Writes under way finish first."""
        await self._errands.drain()
        await asyncio.gather(*(resource.close() for resource in self.resources.values()))
        self.strangers.end_interval()
        await self.admission.close()

    def reached_at(self, bound_url: str | None) -> None:
        """The configured address wins over the one that a server has bound."""
        self._bound_url = bound_url
        self.public_url = (self.config.settings.http.public_url or bound_url or "").rstrip("/") or None
        self.desk.console_url = self.public_url and f"{self.public_url}/console"

    async def view(self, identify: Identify, surface: Surface) -> View:
        return self.views((await identify()).standing(surface))

    def capabilities(self, view: View) -> list[dict[str, Any]]:
        redactor = self.redactors.current()  # an outside tool's definition is outside text like any other

        def own_copy(encoded: bytes) -> Any:
            described = msgspec.json.decode(encoded)
            return redactor.value(described) if redactor.may_change(encoded) else described

        return [own_copy(msgspec.json.encode(listing.describe(view, tool))) for tool in view.listed()]

    def _masked(self, text: str) -> str:
        return self.redactors.current().text(text)

    def _foreign_files(self) -> Iterator[Path]:
        for each in (self, *self.neighbours):
            if shared := each.config.settings.store:
                yield from (*Credentials([shared]).files, Path(glob.escape(str(shared.checkpoints))))
        for other in self.neighbours:
            yield from other.redactors.credentials.files
            for resource in other.resources.values():
                yield from resource.connector.files(resource.settings, other.config.folder)

    def _announce(self, action: Action, request: Request) -> None:
        approvals = self.config.settings.approvals
        if approvals.webhook or approvals.notify:
            self._errands.start(announce(self, action, request, self.desk.link(action)))


async def _keep_sweeping(store: Store) -> None:
    while True:
        with suppress(CallError):
            await store.actions.sweep()
        await asyncio.sleep(_SWEEP_SECONDS)


async def _retire(resources: Iterable[Resource], road: Road) -> None:
    while True:
        await asyncio.sleep(_RETIRE_POLL_SECONDS)
        if road.gate.is_empty and all(resource.gate.is_empty for resource in resources):
            break
    await asyncio.gather(*(resource.close() for resource in resources))
