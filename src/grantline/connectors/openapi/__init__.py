"""Any HTTP API: chosen operations of an OpenAPI document, or single calls declared without one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from grantline.config.lock import Pins
from grantline.connectors.api import Call, Offer, Withheld
from grantline.connectors.grading import Grading
from grantline.connectors.openapi.client import HttpApi
from grantline.connectors.openapi.endpoint import Endpoint, Unusable, declared
from grantline.connectors.openapi.settings import OpenApiSettings
from grantline.connectors.openapi.tool import Tool
from grantline.connectors.vendor import offer, vendor
from grantline.connectors.vendor.client import Connection


def _offers(resource: str, settings: OpenApiSettings, pins: Pins) -> Iterator[Offer[Connection] | Withheld]:
    grading = Grading(resource, settings.tools, settings.prefix)
    names = dict.fromkeys([*(pins if settings.document else ()), *settings.calls])
    for name in names:
        if (grade := grading.of(name)) is None:
            yield grading.unlisted(name)
            continue
        entry, key = settings.entry(grade.entry), f"resources.{resource}.tools.{grade.entry}"
        try:
            endpoint = declared(entry) if entry.call else Endpoint.pinned(pins[name])
            tool = Tool(grading.prefix, name, key, endpoint, entry, grade, settings)
        except Unusable as flaw:
            yield Withheld(grading.prefix + name, f"`{name}` cannot be used. {key}{flaw.key}: {flaw}")
        else:
            yield offer(tool.capability, tool.call)
    yield from grading.unpinned(names)


async def _discover(connection: Connection, call: Call) -> dict[str, dict[str, Any]]:
    return await HttpApi(connection, call).chosen()


connector = replace(vendor(HttpApi, OpenApiSettings, ()), offers=_offers, discover=_discover)
