"""MCP results, in the era that the local client speaks."""

from typing import Any

import msgspec
from mcp_types import SERVER_INFO_META_KEY

from grantline.surfaces.mcp.sdk import UNCACHED, Context, is_modern
from grantline.version import __version__

COMPLETE = {"resultType": "complete"}


def success(value: object) -> dict[str, Any]:
    return {"content": [_text(value)], "structuredContent": value}


def failure(value: object) -> dict[str, Any]:
    return {"content": [_text(value)], "isError": True}


def for_client(context: Context, result: dict[str, Any], server: str) -> dict[str, Any]:
    if not is_modern(context):
        return result
    meta = result.get("_meta", {}) | {SERVER_INFO_META_KEY: {"name": server, "version": __version__}}
    return result | COMPLETE | (UNCACHED if context.method == "tools/list" else {}) | {"_meta": meta}


def _text(value: object) -> dict[str, str]:
    return {"type": "text", "text": msgspec.json.encode(value).decode()}
