"""One HTTP operation, whole in itself: what the lock keeps, so that no call needs the document."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct

from grantline.config.lock import Pin
from grantline.connectors.openapi.settings import Entry, Sent

Place = Literal["path", "query", "header", "body", "content"]
"""`body` is one property of the request's body, and `content` is all of it."""

VARIABLE = re.compile(r"\{([^{}]+)\}")
_CALL = re.compile(r"\s*(GET|POST|PUT|PATCH|DELETE)(?:\s+(/\S*))?\s*", re.IGNORECASE)
_ASTRAY = re.compile(r"^[^/]|[\s\\?#{}]|/(\.|%2e){1,2}(/|$)", re.IGNORECASE)


class Unusable(Exception):
    """Disables one tool. `key` continues the name of its entry in `tools`."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key and f".{key}"


class Parameter(Struct, omit_defaults=True):
    name: str
    place: Place
    schema: dict[str, Any]
    required: bool = False
    style: str = "repeat"
    """How a list or object is written: "repeat", "deepObject", "json", or the text that joins its parts."""


class Endpoint(Struct, omit_defaults=True, kw_only=True):
    description: str
    method: str
    path: str
    parameters: list[Parameter] = []
    sends: str | None = None
    """The media type of the request's body."""
    returns: Literal["object", "list", "text"] | None = None

    def __post_init__(self) -> None:
        if _ASTRAY.search(VARIABLE.sub("x", self.path)):
            raise Unusable(f"The path {self.path[:200]!r} must begin with `/`, and hold no query, blank or `..`.")
        declared = {each.name for each in self.parameters if each.place == "path"}
        if odd := declared ^ set(VARIABLE.findall(self.path)):
            raise Unusable(f"The path {self.path[:200]!r} and its parameters disagree about `{min(odd)[:100]}`.")

    @classmethod
    def pinned(cls, pin: Pin) -> "Endpoint":
        if "problem" in pin.definition:
            raise Unusable(pin.definition["problem"])
        try:
            return msgspec.convert(pin.definition, cls)
        except msgspec.ValidationError:
            raise Unusable("Its pin is not an operation's. Run `grantline pin`.") from None


def declared(entry: Entry) -> Endpoint:
    if not (call := _CALL.fullmatch(entry.call or "")):
        raise Unusable('Write a method and a path under `url`, such as "GET /invoices/{id}".', "call")
    method, path = call[1].upper(), call[2] or ""
    usual: Place = "query" if method in ("GET", "DELETE") else "body"
    variables = VARIABLE.findall(path)
    paging = entry.next.parameters.values() if entry.next else ()
    implied = dict.fromkeys([*variables, *entry.fixed, *entry.caller, *paging], Sent())
    parameters = [
        Parameter(name, "path", each.schema, True)
        if name in variables
        else Parameter(name, each.place or usual, each.schema, each.required)
        for name, each in (implied | entry.arguments).items()
    ]
    sends = "application/json" if usual == "body" or any(each.place == "body" for each in parameters) else None
    return Endpoint(
        description=f"{method} {path}".strip(), method=method, path=path, parameters=parameters, sends=sends
    )
