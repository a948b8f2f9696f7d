"""Turns pinned definitions and the operator's `tools` table into capabilities."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from grantline.config.lock import Pins
from grantline.connectors.api import Call, Found, Offer, Withheld
from grantline.connectors.grading import Grading
from grantline.connectors.mcp.headers import Mirrors, mirrors_of
from grantline.connectors.mcp.pins import TOOLS, Pinned
from grantline.connectors.mcp.settings import McpSettings
from grantline.contract.capability import Capability
from grantline.contract.errors import CallError
from grantline.contract.result import Item
from grantline.guards import raw_json

if TYPE_CHECKING:
    from grantline.connectors.mcp.upstream import Upstream


@dataclass(frozen=True, slots=True)
class Tool:
    pinned: Pinned
    mirrors: Mirrors

    async def handle(self, upstream: "Upstream", arguments: dict[str, Any], call: Call) -> Found:
        name = self.pinned.name
        params = {"name": name, "arguments": arguments}
        result = await upstream.request(self.pinned, "tools/call", params, call, self.mirrors)
        if not call.takes_raw:
            result = {key: raw_json.whole(value) for key, value in result.items()}
        item = Item(
            object_type="tool_result",
            object_id=name,
            updated_at=None,
            evidence_url_or_path=None,
            summary=f"result of {name}",
            fields=result,
        )
        if result.get("isError"):
            doubt = " It ran, so it may have done a part of its work." if call.action_id else ""
            return Found([item], error=CallError("source_rejected", f"The tool `{name}` reported a failure.{doubt}"))
        return Found([item])


def offers(resource: str, settings: McpSettings, pins: Pins) -> Iterator[Offer["Upstream"] | Withheld]:
    grading = Grading(resource, settings.tools, settings.prefix)
    prefix, pins, talks_back = grading.prefix, TOOLS.among(pins), settings.talks_back
    for name, pin in pins.items():
        if (grade := grading.of(name)) is None:
            yield grading.unlisted(name)
            continue
        try:
            _check_usable(pin.definition)
            mirrors = mirrors_of(pin.definition["inputSchema"]) if settings.url else {}
        except ValueError as flaw:
            yield Withheld(prefix + name, f"The server's definition of `{name}` cannot be used: {flaw}.")
            continue
        capability = Capability(
            id=prefix + name,
            description=pin.definition.get("description") or "",
            definition=pin.definition,
            risk=grade.risk,
            operation=grade.operation,
            talks_back=talks_back,
        )
        yield Offer(capability, Tool(Pinned(TOOLS, name, pin.hash, capability), mirrors).handle)
    yield from grading.unpinned(pins)


def _check_usable(definition: dict[str, Any]) -> None:
    """Refuses what would make a client reject the whole listing, and what we could never call."""
    schema, execution = definition.get("inputSchema"), definition.get("execution")
    if not isinstance(schema, dict) or schema.get("type") != "object":
        raise ValueError('its inputSchema does not have "type": "object"')
    for key, wanted, words in (
        ("description", str, "text"),
        ("title", str, "text"),
        ("outputSchema", dict, "an object"),
        ("annotations", dict, "an object"),
        ("_meta", dict, "an object"),
    ):
        if definition.get(key) is not None and not isinstance(definition[key], wanted):
            raise ValueError(f"its {key} is not {words}")
    if isinstance(execution, dict) and execution.get("taskSupport") == "required":
        raise ValueError("it runs only as an MCP task, which Grantline does not start")
