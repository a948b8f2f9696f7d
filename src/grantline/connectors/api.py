"""All that a connector is, is given and gives back. Built-in and third-party connectors use the same."""

import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, NoReturn, Protocol, TypeVar

from msgspec import Struct

from grantline.config.lock import Pins
from grantline.config.settings import Reference, ResourceSettings
from grantline.connectors.callbacks import Scheme
from grantline.contract.capability import Capability
from grantline.contract.client import Client
from grantline.contract.errors import CallError
from grantline.contract.invocation import Principal, Progress
from grantline.contract.result import Item, Redaction
from grantline.guards.credentials import Credentials, Secret
from grantline.guards.redaction import Redactor

S = TypeVar("S", bound=ResourceSettings)
C = TypeVar("C")


@dataclass(frozen=True, eq=False)
class ScopedFiles:
    """Files that say in themselves which scope their readers need."""

    folder: Path
    suffixes: tuple[str, ...]
    scope_of: Callable[[bytes], str | None]


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a connector is given to open its client."""

    resource: str
    folder: Path
    """The configuration's folder."""
    cache: Path
    """A private folder for disposable data. It may not exist yet."""
    credentials: Credentials
    redactor: Callable[[], Redactor]
    """The current redactor, for text that leaves outside any call, such as a child's stderr."""
    protected: tuple[Path, ...]
    """Absolute globs of what this resource must never show: credentials, state, what others guard more tightly."""
    scoped: tuple[ScopedFiles, ...] = ()
    """Those of the other resources. A connector that would show their text must keep to their scopes."""
    pins: Pins = field(default_factory=dict)
    objects: tuple[str, ...] | None = None
    """Globs of the only paths, tables or other objects that this client's callers reach. See `limits_objects`."""


class Peers(Protocol):
    """The other resources that this one is built on (`Connector.uses`), as far as this caller may reach them.

    One that the caller may not reach gives `not_found`, exactly as one that does not exist.
    """

    def open_to(self, capability: Capability) -> list[str]:
        """Those on which the caller may use this capability."""

    async def read(
        self, resource: str, capability: Capability, arguments: dict[str, Any], limit: int, position: Any = None
    ) -> "Found":
        """A page under that resource's own policy, deadline and redaction. Each item carries its `source`."""

    async def client(self, resource: str, capability: Capability) -> Any:
        """Its connector's client, which keeps to the caller's object limits there. They differ if the clients do."""


class Call(Struct, kw_only=True):
    """One call, as its connector sees it. At the deadline, or when the caller leaves, the handler is cancelled."""

    principal: Principal
    lease_id: str
    deadline: float
    """On the clock of `time.monotonic`."""
    limit: int
    position: Any
    """The `next` that the previous page returned, or None."""
    max_bytes: int
    """Room for the items, as JSON. The road splits a longer list into pages itself, but never cuts within an item."""
    redactor: Redactor
    """The road redacts all that is returned. A connector needs this only to redact before it cuts or searches text."""
    credentials: Credentials
    progress: Progress | None = None
    traceparent: str | None = None
    action_id: str | None = None
    """Of a write; it suits a source's own idempotency key."""
    approved: Any = None
    """Of a write that was held: the `binding` of the preview that its approver saw."""
    peers: Peers | None = None
    client: Client | None = None
    """The agent's client, as far as policy lets the source speak to it. See `Capability.talks_back`."""
    takes_raw: bool = False
    """Whether the items will only be encoded, so that a field may stay as JSON. See `guards.raw_json`."""
    pauses: int = 0
    access_token: Secret | None = None
    """What the gateway made ready for an OAuth `credential`. Ask `credential` for it."""

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the clock while a person answers. The connector keeps the whole within `longest_call`."""
        left = self.seconds_left
        self.pauses += 1
        try:
            yield
        finally:
            self.deadline = time.monotonic() + left
            self.pauses -= 1

    def credential(self, reference: Reference | str) -> Secret:
        if self.access_token and isinstance(reference, Reference) and reference.oauth:
            return self.access_token
        return self.credentials.read(reference, self.principal.user)


class Found(Struct):
    """What a handler returns."""

    items: list[Item]
    next: Any = None
    """Where the next page starts: a small JSON value, which the caller can neither read nor alter."""
    version: str | None = None
    """Of the source as it was read, such as a commit."""
    redactions: Sequence[Redaction] = ()
    """What the connector masked itself, with fields such as `items.0.fields.text`."""
    notes: Sequence[str] = ()
    """What the caller should know about the answer, such as a file that was passed over."""
    error: CallError | None = None
    """The source answered that it failed, and the items hold that answer."""
    cost: float | None = None
    undo: Any = None
    """Of a write: the JSON value that its `Offer.undo` will need."""
    event: Mapping[str, Any] | None = None
    """Of a write whose whole point is to be recorded: what the ledger keeps of it, once redacted."""


class Preview(Struct, kw_only=True):
    """What a held write will change. Only its approver sees it."""

    summary: str
    before: Mapping[str, Any] | None = None
    after: Mapping[str, Any] | None = None
    binding: Any = None
    """A JSON value, such as a head commit or a version, that the write must still find when it runs."""


class Notice(Struct, kw_only=True):
    """Tells an approver that an action waits. All of it is to be shown as text."""

    action_id: str
    title: str
    detail: str
    """All that will happen, or empty if that is too long to show: then offer only the link."""
    link: str | None
    outcome: str | None = None
    """What became of the action, in a later notice. It takes the place of the first, where the source can do that."""


class Proposal(Struct):
    """A resource that `init` suggests, read-only."""

    name: str
    settings: dict[str, Any]
    """As in the file, without `kind`, `access` and `allow`. Paths are relative to the project."""


@dataclass(frozen=True)
class Offer(Generic[C]):
    """One capability as one connector serves it."""

    capability: Capability
    handler: Callable[[C, Any, Call], Awaitable[Found]]
    """Takes the client, the arguments (an `Arguments`; for an outside tool, a dict) and the call."""
    undo: Callable[[C, Any, Call], Awaitable[None]] | None = None
    """Removes only what the write made, and raises `conflict` if that has changed since."""
    preview: Callable[[C, Any, Call], Awaitable[Preview]] | None = None
    """Reads, and changes nothing. It runs when a write is held."""


@dataclass(frozen=True)
class Withheld:
    """A capability that this resource cannot serve as it is set up. `explain` and `pin` give the reason."""

    id: str
    reason: str


@dataclass(frozen=True)
class Finding:
    """Something that trying a resource showed, with its mend."""

    level: Literal["warning", "error"]
    message: str


def supplied_by_gateway(*_: object) -> NoReturn:
    """Stands for the client or handler of a capability that is about the gateway itself."""
    raise AssertionError("the gateway supplies this")


@dataclass(frozen=True, kw_only=True)
class Connector(Generic[S, C]):
    """Registered under its kind in the entry point group `grantline.connectors`.

    Importing it must be quick, since every command does; heavy libraries wait for `open`.
    """

    version: str
    settings: type[S]
    open: Callable[[S, Context], AbstractAsyncContextManager[C]]
    """Entered at the first call, and again at the next if it raised; left, from another task, at shutdown."""
    offers: Callable[[str, S, Pins], Iterable[Offer[C] | Withheld]]
    """Takes the resource's name, its settings and its pinned tools. It does no I/O."""
    imports: Callable[[S], Iterable[str]] = field(default=lambda settings: ())
    """The heavy modules that `open` needs. They are loaded on a thread first, so that no other call waits for them."""
    discover: Callable[[C, Call], Awaitable[Mapping[str, dict[str, Any]]]] | None = None
    """Every outside tool's present definition, by name, for `pin`."""
    check: Callable[[C, Call], Awaitable[Iterable[Finding]]] | None = None
    """Tries the source without changing it."""
    files: Callable[[S, Path], Iterable[Path]] = field(default=lambda settings, folder: ())
    """Absolute globs of the local files and folders that the resource serves."""
    exclusive: bool = False
    """Whether those files may be read through this resource alone, as a database's may."""
    scoped: Callable[[S], Iterable[ScopedFiles]] = field(default=lambda settings: ())
    """Which of those files may name a scope, for the other resources that reach them."""
    uses: Callable[[S], Iterable[str]] = field(default=lambda settings: ())
    """The other resources that it reads, through `Call.peers`."""
    detect: Callable[[Path], Iterable[Proposal]] | None = None
    """For `init`: what a project's folder holds of this kind. It is quick, and runs none of the project's code."""
    schemes: Mapping[str, Scheme] = field(default_factory=dict)
    """Callback schemes of its vendor, by name. "standard" is open to every kind."""
    notify: Callable[[C, str, Notice, Call], Awaitable[None]] | None = None
    """Sends a notice to the person with this id in the source."""
    people: Callable[[S], Mapping[str, str]] = field(default=lambda settings: {})
    """For `notify`: each user's id in the source, by name."""
    limits_objects: bool = False
    """Whether it keeps to `Context.objects`, in search and in fetching alike. If not, no role may set them."""
