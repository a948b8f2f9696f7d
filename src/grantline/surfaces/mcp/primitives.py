"""Prompts, resources and completions as the road's listings and calls."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from mcp.shared.exceptions import MCPError
from mcp_types import INVALID_PARAMS

from grantline.connectors.mcp import templates
from grantline.contract.capability import Primitive
from grantline.contract.result import Result
from grantline.gateway.access import View
from grantline.gateway.catalogue import Catalogue
from grantline.gateway.service import Service
from grantline.surfaces.mcp import tools
from grantline.surfaces.mcp.sdk import REFUSED, UNCACHED

LISTS: dict[str, tuple[Primitive, str]] = {
    "prompts/list": ("prompt", "prompts"),
    "resources/list": ("resource", "resources"),
    "resources/templates/list": ("template", "resourceTemplates"),
}

_LEGACY_NO_RESOURCE = -32002


@lru_cache(maxsize=4)
def offered(catalogue: Catalogue) -> frozenset[str]:
    """The primitives that anyone could use, and the kinds of `client` among them."""
    found = [tool.capability for tool in catalogue.tools]
    return frozenset(each.id.rpartition(":")[2] if each.primitive == "client" else each.primitive for each in found)


async def list_result(service: Service, view: View, method: str, *, modern: bool) -> dict[str, Any]:
    primitive, field = LISTS[method]

    def build() -> Any:
        entries = []
        for tool in view.tools(primitive):
            entry = {key: value for key, value in (tool.capability.definition or {}).items() if key != "inputSchema"}
            entries.append(entry | {"name": tool.name.removeprefix("prompt:")} if primitive == "prompt" else entry)
        return service.redactors.current().value(entries)

    return {field: await view.remembered(method, build)} | (UNCACHED | tools.stamped({}) if modern else {})


def call_of(catalogue: Catalogue, method: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """The request as the `name` and `arguments` of a capability."""
    if method == "prompts/get":
        name, arguments = f"prompt:{params['name']}", params.get("arguments")
    elif method == "completion/complete":
        ref = params["ref"]
        name = (
            f"completion:prompt:{ref['name']}" if ref["type"] == "ref/prompt" else f"completion:template:{ref['uri']}"
        )
        arguments = {key: params[key] for key in ("argument", "context") if params.get(key) is not None}
    else:
        name, arguments = f"resource:{params['uri']}", {}
        if name not in catalogue.by_name and (fitting := templates.closest(_templates(catalogue), params["uri"])):
            name, arguments = f"template:{fitting[0]}", fitting[1]
        if method == "resources/subscribe":
            name = f"subscription:{name}"
    return {"name": name, "arguments": arguments, "_meta": params.get("_meta")}


def reply_to(method: str, params: Mapping[str, Any], result: Result, *, modern: bool) -> dict[str, Any]:
    """These requests have no `isError`, so a failure is a JSON-RPC error."""
    if error := result.error:
        data = {"code": error.code, "audit_ref": result.audit_ref} | ({"uri": params["uri"]} if "uri" in params else {})
        if error.code in ("unknown_capability", "not_found"):
            code = _LEGACY_NO_RESOURCE if "uri" in params and not modern else INVALID_PARAMS
            noun = method.partition("/")[0].removesuffix("s")
            noun = "subscription" if method == "resources/subscribe" else noun
            raise MCPError(code, f"There is no such {noun}, or it is not granted to you.", data | {"code": "not_found"})
        raise MCPError(INVALID_PARAMS if error.code == "invalid_arguments" else REFUSED, error.message, data)
    reply = {key: value for key, value in tools.passed_through(result).items() if key not in UNCACHED}
    return tools.stamped(reply | (UNCACHED if method == "resources/read" else {})) if modern else reply


@lru_cache(maxsize=4)
def _templates(catalogue: Catalogue) -> list[str]:
    """Everyone's: the closest decides, even if it is closed to this caller."""
    return [tool.name.removeprefix("template:") for tool in catalogue.tools if tool.capability.primitive == "template"]
