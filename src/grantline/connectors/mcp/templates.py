"""URI templates, by the SDK's reading of RFC 6570. The SDK is slow to import, so that waits for the first use."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from grantline.contract.errors import CallError

if TYPE_CHECKING:
    from mcp.shared.uri_template import UriTemplate

_EXPRESSION = re.compile(r"\{([+#./;?&]?)([^{}]*)\}")
_STEP_UP = re.compile(r"(?:^|[/\\])\.\.?(?:$|[/\\?#])|[\x00-\x1f]")


def schema_of(template: str) -> dict[str, Any]:
    text, properties, required = {"type": "string"}, {}, []
    for operator, variables in _EXPRESSION.findall(template):
        for variable in variables.split(","):
            name = variable.removesuffix("*")
            properties[name] = text if name == variable else {"type": ["string", "array"], "items": text}
            if operator in ("", "+"):
                required.append(name)
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def closest(templates: Iterable[str], uri: str) -> tuple[str, dict[str, Any]] | None:
    """Of those that fit, the one with the most fixed text; and the values of its variables."""
    for template in sorted(templates, key=_closeness, reverse=True):
        if (parsed := _parsed(template)) and (values := parsed.match(uri)) is not None:
            return template, values
    return None


def is_closer(template: str, other: str) -> bool:
    return _closeness(template) > _closeness(other)


def _closeness(template: str) -> tuple[int, str]:
    return len(_EXPRESSION.sub("", template)), template


def expand(template: str, values: dict[str, Any]) -> str:
    if (parsed := _parsed(template)) is None:
        raise CallError("source_rejected", "This template has a form that Grantline cannot fill in.")
    texts = [each for value in values.values() for each in (value if isinstance(value, list) else [value])]
    if any(_STEP_UP.search(unquote(unquote(text))) for text in texts):
        raise CallError("invalid_arguments", "A template's variable cannot hold a `..` or `.` step, or a control code.")
    return parsed.expand(values)


@lru_cache(maxsize=4096)
def _parsed(template: str) -> "UriTemplate | None":
    from mcp.shared.uri_template import UriTemplate

    try:
        return UriTemplate.parse(template)
    except ValueError:
        return None
