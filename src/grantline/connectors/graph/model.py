"""A finished map. Files and symbols are referred to by their place in its lists."""

from typing import Any, Literal, get_args, get_origin

from msgspec import Raw, Struct, msgpack, structs

HOLE = "\0"
"""Stands in a text for what is known only at run time."""
SymbolKind = Literal["function", "method", "class", "module"]
HopKind = Literal["page", "request", "handler", "call", "read", "write", "indirect"]


class Part(Struct, array_like=True, gc=False):
    pass


class File(Part):
    repo: str
    path: str


class Symbol(Part):
    name: str
    kind: SymbolKind
    file: int
    line: int
    end: int
    calls: dict[int, int] = {}
    """With the line of the first call."""
    unresolved: dict[str, int] = {}
    """Methods that it calls on something of unknown type, where the project has one of that name."""
    owner: int | None = None


class Hop(Part):
    kind: HopKind
    name: str
    file: int
    line: int
    after: int | None
    """The hop that leads to it."""


class Chain(Part):
    """A route, with all that calls it and all that it touches."""

    method: str
    path: str
    entries: list[int]
    """The symbols that serve it, or run around it."""
    hops: list[Hop]
    """The first is the handler."""
    columns: dict[str, list[str]]
    """By table. `*` is every column."""
    unresolved: list[str]
    requests: list[Hop]
    pages: dict[int, int]
    """Each page's file, with the request that it reaches."""

    @property
    def name(self) -> str:
        return f"{self.method} {self.path}"


class Page(Part):
    file: int
    paths: list[str]
    entries: list[int]
    unresolved: list[str]


class Message(Part):
    template: str
    symbol: int
    line: int


class CodeMap(Part):
    files: list[File]
    symbols: list[Symbol]
    chains: list[Chain]
    pages: list[Page]
    tables: dict[str, list[str]]
    """With their columns, where a schema or a model gives them."""
    messages: list[Message]
    problems: list[str]


def bare(name: str) -> str:
    """A table's or a column's name, without its schema or quotes."""
    return name.rpartition(".")[2].strip('`"[] ')


def load(data: bytes) -> CodeMap:
    """An element at a time, since no other thread gets a turn during one decoding."""

    def part(raw: Raw, kind: Any) -> Any:
        if get_origin(kind) is not list:
            return msgpack.decode(raw, type=kind)
        decode = msgpack.Decoder(get_args(kind)[0]).decode
        return [decode(each) for each in msgpack.decode(raw, type=list[Raw])]

    parts = zip(msgpack.decode(data, type=list[Raw]), structs.fields(CodeMap), strict=True)
    return CodeMap(*(part(raw, field.type) for raw, field in parts))
