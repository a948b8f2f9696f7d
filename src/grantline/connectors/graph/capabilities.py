"""The `graph.*` and `link.*` contracts."""

from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

from grantline.contract.capability import Arguments, Capability, Paging

Name = Annotated[str, Meta(min_length=1, max_length=500)]
SymbolName = Annotated[str, Meta(min_length=1, max_length=500, description="`name`, `Class.name` or an object_id")]
InFile = Annotated[str, Meta(max_length=1000, description="File or folder, to choose among namesakes")]
Depth = Annotated[int, Meta(ge=1, le=10)]


class FindSymbol(Arguments, kw_only=True):
    name: SymbolName
    path: InFile = ""


class TraceCalls(Arguments, kw_only=True):
    symbol: SymbolName
    direction: Literal["callers", "callees"] = "callers"
    depth: Depth = 2
    path: InFile = ""


class GetImpact(Arguments, kw_only=True):
    symbol: SymbolName
    depth: Depth = 3
    path: InFile = ""


class TraceRoute(Arguments, kw_only=True):
    path: Annotated[str, Meta(min_length=1, max_length=2000, description="Such as /orders/{id} or /orders/7")]
    method: Annotated[str, Meta(max_length=10)] = ""


class TracePage(Arguments, kw_only=True):
    path: Annotated[str, Meta(min_length=1, max_length=2000, description="Its file, or its address")]


class TraceTable(Arguments, kw_only=True):
    table: Name
    column: Annotated[str, Meta(max_length=500)] = ""


class TraceLog(Arguments, kw_only=True):
    message: Annotated[str, Meta(min_length=1, max_length=50_000, description="As logged, or a stack trace")]


class Place(TypedDict):
    name: str
    file: str
    line: int
    repo: NotRequired[str]


class Definition(Place):
    kind: str


class Related(Definition):
    depth: int
    via: NotRequired[str]


class Impact(Definition):
    risk: Literal["low", "medium", "high", "unknown"]
    callers: list[str]
    files: list[str]
    routes: NotRequired[list[str]]
    pages: NotRequired[list[str]]
    unresolved: list[str]


class Hop(Place):
    kind: str
    after: NotRequired[int]


class Chain(TypedDict):
    method: str
    path: str
    handler: Place
    callers: list[str]
    pages: list[str]
    reads: list[str]
    writes: list[str]
    indirect: list[str]
    hops: list[Hop]
    unresolved: list[str]


class LogSource(Place):
    statement: str
    author: str | None
    commit: str | None
    routes: list[str]
    pages: list[str]


PAGING = Paging(default_limit=10)
FIND_SYMBOL = Capability(
    id="graph.find_symbol",
    description="Find where a function, method or class is defined.",
    arguments=FindSymbol,
    fields=Definition,
    paging=PAGING,
    errors=("source_unavailable",),
    audited=("name", "path"),
)
TRACE_CALLS = Capability(
    id="graph.trace_calls",
    description="List a symbol's callers or callees, nearest first.",
    arguments=TraceCalls,
    fields=Related,
    paging=PAGING,
    errors=("not_found", "source_unavailable"),
    audited=("symbol", "path", "direction"),
)
GET_IMPACT = Capability(
    id="graph.get_impact",
    description="What a change to a symbol can affect: callers, files, routes and pages.",
    arguments=GetImpact,
    fields=Impact,
    errors=("not_found", "source_unavailable"),
    audited=("symbol", "path"),
)
TRACE_ROUTE = Capability(
    id="link.trace_route",
    description="An HTTP route's handler, the pages that call it and the tables it touches. "
    "If `unresolved` is not empty, there may be more.",
    arguments=TraceRoute,
    fields=Chain,
    paging=PAGING,
    errors=("not_found",),
    audited=("method",),
)
TRACE_PAGE = Capability(
    id="link.trace_page",
    description="Every route that a front-end page calls, with its tables.",
    arguments=TracePage,
    fields=Chain,
    paging=PAGING,
    errors=("not_found",),
)
TRACE_TABLE = Capability(
    id="link.trace_table",
    description="Every route that touches a table or column, with its pages.",
    arguments=TraceTable,
    fields=Chain,
    paging=PAGING,
    errors=("not_found",),
    audited=("table", "column"),
)
TRACE_LOG = Capability(
    id="link.trace_log",
    description="The statement that wrote a log line or stack trace, its last author, and the routes that reach it.",
    arguments=TraceLog,
    fields=LogSource,
    errors=("not_found",),
)

GRAPH = (FIND_SYMBOL, TRACE_CALLS, GET_IMPACT)
LINK = (TRACE_ROUTE, TRACE_PAGE, TRACE_TABLE, TRACE_LOG)
