"""A request to call a capability, and the person on whose behalf it is made."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from msgspec import Struct

from grantline.contract.client import Client

Surface = Literal["python", "toolkit", "cli", "mcp-stdio", "mcp-http", "rest", "console"]
Progress = Callable[[float, float | None, str | None], Awaitable[None]]
"""Takes the work done, the total if known, and a message."""


class Principal(Struct, frozen=True, kw_only=True, cache_hash=True):
    user: str
    organisation: str | None = None
    departments: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    is_owner: bool = False

    def holds(self, scope: str) -> bool:
        return self.is_owner or scope in self.scopes


OWNER = Principal(user="owner", is_owner=True)
AUDIT_SCOPE = "audit"
"""Its holders may read everyone's records."""


class Invocation(Struct, kw_only=True):
    """What a surface hands to the road. Everything but `surface` is the caller's word."""

    name: str
    arguments: Any
    surface: Surface
    session_id: str | None = None
    workflow_run: str | None = None
    traceparent: str | None = None
    idempotency_key: str | None = None
    request_bytes: int | None = None
    """Of the JSON that the surface decoded the arguments from, which spares measuring them."""
    progress: Progress | None = None
    client: Client | None = None
    during: str | None = None
    """Never the caller's word: the capability in whose course a source sent this to the client."""
