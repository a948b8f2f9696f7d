"""Configured resources at run time: their clients, their limits, and the files that each must not show."""

import asyncio
import glob
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AsyncExitStack, suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from grantline.config.loading import Config
from grantline.config.locating import state_folder, states_folder
from grantline.config.settings import ResourceSettings
from grantline.connectors.api import Connector, Context, ScopedFiles
from grantline.gateway.deadlines import Deadlines
from grantline.gateway.registry import connector_for
from grantline.guards.credentials import Credentials
from grantline.guards.limits import Gate
from grantline.guards.redaction import Redactor

if TYPE_CHECKING:
    from grantline.gateway.oauth.keeper import Keeper

Objects = tuple[str, ...] | None

log = logging.getLogger(__name__)


class Redactors:
    """Gives a redactor that knows every credential as it stands now."""

    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self._known = frozenset[str]()
        self._built: dict[bool, Redactor] = {}

    def current(self, *, personal: bool = False) -> Redactor:
        if (known := self.credentials.known()) is not self._known:
            self._known, self._built = known, {}
        return self.latest(personal=personal)

    def latest(self, *, personal: bool) -> Redactor:
        """Without another look at every credential's file, for a call that has just had one."""
        if personal not in self._built:
            self._built[personal] = Redactor(self._known, personal=personal)
        return self._built[personal]


class Resource:
    def __init__(
        self, name: str, config: Config, redactors: Redactors, connector: Connector[Any, Any] | None = None
    ) -> None:
        self.name, self._config, self._redactors = name, config, redactors
        self.settings = config.resources[name]
        self.connector = connector or connector_for(self.settings.kind)
        self.uses = tuple(self.connector.uses(self.settings))
        self.credentials = redactors.credentials
        limits = config.settings.limits
        self.gate = Gate(f"`{name}`", self.settings.max_concurrent, limits.max_waiting, limits.max_wait)
        self.deadlines = Deadlines()
        self.clients: dict[Objects, Any] = {}
        """One for each set of object limits in use, so that a connector enforces them as it does its own settings."""
        self.foreign_files: Callable[[], Iterable[Path]] = tuple
        """What belongs to other projects of this process."""
        self.oauth: Keeper | None = None
        """Set by whoever has the store open, if the credential is an OAuth one."""
        self._opening: dict[Objects, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._stack = AsyncExitStack()

    def redactor(self, *, personal: bool = False) -> Redactor:
        return self._redactors.current(personal=personal or self.settings.personal_data == "mask")

    async def client(self, objects: Objects = None) -> Any:
        if objects not in self.clients:
            async with self._opening[objects]:
                if objects not in self.clients:
                    if modules := list(self.connector.imports(self.settings)):
                        await asyncio.to_thread(_import_all, modules)
                    opening = self.connector.open(self.settings, self._context(objects))
                    self.clients[objects] = await self._stack.enter_async_context(opening)
        return self.clients[objects]

    async def close(self) -> None:
        if self.oauth:
            await self.oauth.close()
        try:
            await self._stack.aclose()
        except Exception as error:
            log.error("`%s` did not close cleanly: %s", self.name, type(error).__name__)

    def _context(self, objects: Objects) -> Context:
        state = state_folder(self._config.files.path)
        own_state = [Path(glob.escape(str(folder))) for folder in (state, states_folder())]
        return Context(
            resource=self.name,
            folder=self._config.folder,
            cache=state / "cache" / f"project-{quote(self._config.project, safe='')[:200]}" / self.name,
            credentials=self.credentials,
            redactor=self.redactor,
            protected=(*own_state, *self.credentials.files, *self._guarded_by_others()),
            scoped=tuple(self._scoped_by_others()),
            pins=self._config.pins.get(self.name, {}),
            objects=objects,
        )

    def _scoped_by_others(self) -> Iterator[ScopedFiles]:
        for name, settings in self._config.resources.items():
            yield from connector_for(settings.kind).scoped(settings) if name != self.name else ()

    def _guarded_by_others(self) -> Iterator[Path]:
        folder = self._config.folder
        own = list(self.connector.files(self.settings, folder))
        yield from (p for p in self.foreign_files() if not any(o.is_relative_to(p) for o in own))
        for name, settings in self._config.resources.items():
            other = self.connector if name == self.name else connector_for(settings.kind)
            if name != self.name and (other.exclusive or _is_tighter(settings, self.settings)):
                # Naming a folder, or one inside it, as this resource is the operator's own choice.
                yield from (p for p in other.files(settings, folder) if not any(o.is_relative_to(p) for o in own))


def _import_all(modules: list[str]) -> None:
    for name in modules:
        with suppress(ImportError):  # `open` says which extra is missing
            import_module(name)


def _is_tighter(other: ResourceSettings, own: ResourceSettings) -> bool:
    """Whether someone could read `own` who may not read `other`."""
    if "read" not in other.allow or other.access not in ("both", own.access):
        return True
    return any(
        theirs is not None and (ours is None or not set(ours) <= set(theirs))
        for theirs, ours in ((other.departments, own.departments), (other.scopes, own.scopes))
    )
