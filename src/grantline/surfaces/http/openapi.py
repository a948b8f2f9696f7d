"""The OpenAPI document, with an operation for each capability that its reader may call."""

from typing import Any
from urllib.parse import quote, urlsplit

import msgspec

from grantline.contract.result import Result
from grantline.gateway.service import Service
from grantline.surfaces.http.exchange import STATUS, Exchange
from grantline.surfaces.http.oauth import identify
from grantline.surfaces.http.rest import INVOKE, LeaseRequest
from grantline.version import __version__

_SCHEMAS = "#/components/schemas/"
_HEADERS = ("Session-Id", "Workflow-Run", "traceparent", "Idempotency-Key")
_HEADER_TEXT = {"type": "string", "pattern": "^[ -~]*$"}


async def document(service: Service, exchange: Exchange) -> None:
    view = await service.view(identify(service, exchange), "rest")
    base = urlsplit(service.public_url or "").path or "/"
    described = await view.remembered("openapi", lambda: describe(service.capabilities(view)))
    await exchange.reply(200, described | {"servers": [{"url": base}]})


def describe(capabilities: list[dict[str, Any]]) -> dict[str, Any]:
    (result, lease_request), schemas = msgspec.json.schema_components(
        [Result, LeaseRequest], ref_template=_SCHEMAS + "{name}"
    )
    failures = {
        str(status): _json(", ".join(code for code in STATUS if STATUS[code] == status), result)
        for status in sorted(set(STATUS.values()))
    }
    outcomes = {"200": _json("Done", result), "202": _json("Waiting for a person", result), **failures}
    headers = [{"name": name, "in": "header", "schema": _HEADER_TEXT} for name in _HEADERS]
    text = {"type": "string"}

    def operation(name: str, summary: str, responses: dict[str, Any], body: Any = None, **more: Any) -> dict[str, Any]:
        request = {"requestBody": _json("The arguments", body)} if body else {}
        return {"operationId": name, "summary": summary, "responses": responses, **request, **more}

    named = {"name": "capability", "in": "path", "required": True, "schema": text}
    issued = {"type": "object", "properties": {"id": text, "token": text, "expires_at": text}}
    listed = {"200": _json("Capabilities", {"type": "array", "items": {"type": "object"}}), **failures}
    probe = {"200": {"description": "Yes"}, "503": {"description": "No"}}
    paths: dict[str, Any] = {
        INVOKE + "{capability}": {
            "post": operation("invoke", "Call a capability", outcomes, {"type": "object"}, parameters=[named, *headers])
        },
        "/v1/capabilities": {"get": operation("listCapabilities", "List what you may call", listed)},
        "/v1/leases": {
            "post": operation(
                "deriveLease", "Derive a narrower lease", {"201": _json("Issued", issued), **failures}, lease_request
            )
        },
        "/healthz": {"get": operation("health", "Is the process alive?", probe, security=[])},
        "/readyz": {"get": operation("readiness", "Can calls be recorded?", probe, security=[])},
    }
    for each in capabilities:
        name = f"{each['name']}.arguments"
        schemas[name] = _rebased(each["input_schema"], _SCHEMAS + name)
        body, more = {"$ref": _SCHEMAS + name}, {"parameters": headers, "x-risk": each["risk"]}
        call = operation(f"invoke_{each['name']}", each["description"], outcomes, body, **more)
        paths[INVOKE + quote(each["id"])] = {"post": call}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Grantline", "version": __version__},
        "security": [{"lease": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"lease": {"type": "http", "scheme": "bearer"}}},
    }


def _json(description: str, schema: Any) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _rebased(node: Any, root: str) -> Any:
    """A schema's own references start from its root, which here lies inside the document."""
    if isinstance(node, list):
        return [_rebased(inner, root) for inner in node]
    if not isinstance(node, dict):
        return node
    rebased = {key: _rebased(inner, root) for key, inner in node.items()}
    if isinstance(reference := node.get("$ref"), str) and (reference == "#" or reference.startswith("#/")):
        rebased["$ref"] = root + reference[1:]
    return rebased
