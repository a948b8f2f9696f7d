"""From a function's parameters to its pinned definition, and back from JSON to the values that it takes."""

import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple, get_type_hints

import msgspec

from grantline.connectors.api import Call
from grantline.contract import schemas
from grantline.contract.errors import CallError
from grantline.guards.credentials import Secret

NO_DEFAULT = inspect.Parameter.empty

_LISTS = re.compile(r"\b(list|List|tuple|Sequence|Found|(Async)?(Iterable|Iterator|Generator))\b")
_WRAPPERS = re.compile(r"\b(?:Optional|Union|Annotated)\[")


class Unusable(Exception):
    """Disables one function."""


class Parameter(NamedTuple):
    name: str
    annotation: Any
    default: Any


class Signature:
    def __init__(self, doc: str | None, parameters: list[Parameter], returns: str) -> None:
        """`returns` is the return annotation as text, or empty. Raises `Unusable`."""
        if not doc:
            raise Unusable("It has no docstring, which is what tells an agent its use.")
        if untyped := [each.name for each in parameters if each.annotation is NO_DEFAULT]:
            raise Unusable(f"`{untyped[0]}` has no type annotation.")
        self.calls = [each.name for each in parameters if each.annotation is Call]
        self.secrets = [each.name for each in parameters if each.annotation is Secret]
        self._own = own = [each for each in parameters if each.name not in (*self.calls, *self.secrets)]
        properties = {each.name: _schema(each) for each in own}
        required = [each.name for each in own if each.default is NO_DEFAULT]
        arguments = {"type": "object", "properties": properties, "additionalProperties": False}
        self.definition: dict[str, Any] = {
            "description": doc,
            "arguments": arguments | ({"required": required} if required else {}),
            "lists": _may_list(returns),
        } | ({"credentials": self.secrets} if self.secrets else {})

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Signature":
        given = inspect.signature(function).parameters.values()
        if any(each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY) for each in given):
            raise unnamed()
        try:
            hints = get_type_hints(function, include_extras=True)
        except Exception as error:
            raise Unusable(f"Its annotations cannot be evaluated ({type(error).__name__}).") from None
        parameters = [Parameter(each.name, hints.get(each.name, NO_DEFAULT), each.default) for each in given]
        return cls(inspect.getdoc(function), parameters, str(hints.get("return", "")))

    def converted(self, arguments: dict[str, Any]) -> dict[str, Any]:
        values = {}
        for name, annotation, _ in self._own:
            try:
                if name in arguments:
                    values[name] = msgspec.convert(arguments[name], annotation, strict=False)
            except msgspec.ValidationError as error:
                raise CallError("invalid_arguments", f"`{name}`: {error}.") from None
        return values


def unnamed() -> Unusable:
    return Unusable("Each of its parameters must be one that is passed by name: no `*args`, `**kwargs` or `/`.")


def _may_list(returns: str) -> bool:
    """By the outermost type, since a `dict[str, list[int]]` is one item."""
    return not returns or bool(_LISTS.search(_WRAPPERS.sub("", returns).partition("[")[0]))


def _schema(parameter: Parameter) -> dict[str, Any]:
    try:
        # Null is dropped only where it stands for "left out".
        schema = schemas.of_type(parameter.annotation, keep_null=parameter.default is not None)
        if parameter.default is not None and parameter.default is not NO_DEFAULT:
            schema["default"] = msgspec.json.decode(msgspec.json.encode(parameter.default))
    except (TypeError, ValueError, NameError, RecursionError):
        raise Unusable(f"The type or default of `{parameter.name}` has no form in JSON, or contains itself.") from None
    return schema
