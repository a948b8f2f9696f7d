"""With `listing = "search"`, an agent sees three tools, through which it finds, reads and calls the others."""

from typing import Annotated, Any, TypedDict

from msgspec import Meta

from grantline.config.settings import ResourceSettings
from grantline.connectors.api import Connector, Offer, supplied_by_gateway
from grantline.contract.capability import Arguments, Capability, Paging

RESOURCE = "(tools)"  # a name that no configured resource can have
SETTINGS = ResourceSettings(kind="grantline")


class SearchTools(Arguments):
    query: Annotated[str, Meta(min_length=1, max_length=1000, description="What you want to do, and with what.")]


class DescribeTool(Arguments):
    name: str


class CallTool(Arguments):
    name: str
    arguments: dict[str, Any] = {}


class Hit(TypedDict):
    name: str
    description: str
    risk: str
    requires_approval: bool


class Description(Hit):
    input_schema: dict[str, Any]


SEARCH = Capability(
    id="tools.search",
    description="Find the tools that you may use for a task, best first. Try other words if none fits.",
    arguments=SearchTools,
    fields=Hit,
    paging=Paging(default_limit=5, max_limit=100),
    takes_resource=False,
)
DESCRIBE = Capability(
    id="tools.describe",
    description="A tool's whole description and input schema.",
    arguments=DescribeTool,
    fields=Description,
    errors=("not_found",),
    audited=("name",),
    page_bytes=256 << 10,
    takes_resource=False,
)
# The road unwraps it before it resolves anything, so policy and the ledger see only the tool that it names.
CALL = Capability(id="tools.call", description="Call a tool by name.", arguments=CallTool, takes_resource=False)

CONNECTOR: Connector[ResourceSettings, None] = Connector(
    version="1",
    settings=ResourceSettings,
    open=supplied_by_gateway,
    offers=lambda *_: [Offer(capability, supplied_by_gateway) for capability in (SEARCH, DESCRIBE, CALL)],
)
