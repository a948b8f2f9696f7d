"""The operations of an OpenAPI 3.0 or 3.1 document, or of a Swagger 2.0 one."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import jsonschema_rs
import msgspec

from grantline.connectors.grading import Grading, is_glob
from grantline.connectors.openapi.endpoint import Endpoint, Parameter, Place, Unusable
from grantline.connectors.openapi.parsing import parse
from grantline.connectors.openapi.schemas import Resolver, is_plain_object
from grantline.connectors.openapi.settings import OpenApiSettings
from grantline.connectors.openapi.writing import FORM, is_json
from grantline.contract.errors import did_you_mean

_METHODS = ("get", "head", "post", "put", "patch", "delete")
_PLACES: dict[str, Place] = {"path": "path", "query": "query", "header": "header", "formData": "body"}
_JOINERS = {"spaceDelimited": " ", "pipeDelimited": "|", "csv": ",", "ssv": " ", "tsv": "\t", "pipes": "|"}
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()\s]+\)")
_MAX_DESCRIPTION = 1000
_MAX_SUGGESTIONS = 10
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)

Node = dict[str, Any]


class Located(NamedTuple):
    name: str
    method: str
    path: str
    item: Node


class Document:
    def __init__(self, content: bytes) -> None:
        """Raises `Unusable`, with words that follow the document's name."""
        self._root = root = parse(content)
        if not isinstance(root, dict) or not re.match(r"2|3\.[01]", str(root.get("openapi") or root.get("swagger"))):
            raise Unusable("is not an OpenAPI 3.0 or 3.1 document, nor a Swagger 2.0 one.")
        if not isinstance(root.get("paths"), dict):
            raise Unusable("has no `paths`.")
        self._swagger = "openapi" not in root
        self.operations = list(self._operations())

    def chosen(self, settings: OpenApiSettings) -> dict[str, Node]:
        """What to pin for each name in `tools`: its endpoint, or the problem with it."""
        grading, calls = Grading("", settings.tools, ""), settings.calls
        listed = [each for each in self.operations if grading.of(each.name) and each.name not in calls]
        spellings = Counter(map(_spelling, [*calls, *(each.name for each in listed)]))
        pins: dict[str, Node] = {}
        for each in listed:
            try:
                if spellings[_spelling(each.name)] > 1:
                    raise Unusable("Another operation has the same name. Give each its own `operationId`.")
                pins[each.name] = msgspec.to_builtins(self._endpoint(each))
            except (Unusable, *_MISSHAPEN) as flaw:
                problem = flaw if isinstance(flaw, Unusable) else "It is not written as OpenAPI says."
                pins[each.name] = {"problem": f"In the document, at `paths.{each.path}.{each.method}`: {problem}"}
        missing = (name for name in settings.tools if name not in pins and name not in calls and not is_glob(name))
        for at, name in enumerate(missing):
            mend = did_you_mean(name, (each.name for each in self.operations)) if at < _MAX_SUGGESTIONS else ""
            pins[name] = {"problem": f"The document has no such operation.{mend}"}
        return pins

    def _operations(self) -> Iterator[Located]:
        for path, written in self._root["paths"].items():
            try:
                item = Resolver(self._root).followed(written)
            except (Unusable, *_MISSHAPEN):
                continue  # an operation that is asked for by name is then reported as missing
            for method in _METHODS:
                if isinstance(item.get(method), dict):
                    name = item[method].get("operationId") or "_".join([method, *re.findall(r"\w+", str(path))])
                    yield Located(str(name), method, str(path), item)

    def _endpoint(self, located: Located) -> Endpoint:
        resolver, operation = Resolver(self._root), located.item[located.method]
        listed = map(resolver.followed, [*(located.item.get("parameters") or ()), *(operation.get("parameters") or ())])
        written = {(each["in"], each["name"]): each for each in listed}.values()
        if any(each["in"] == "cookie" and each.get("required") for each in written):
            raise Unusable("It needs a cookie. Declare it as a `call`, and send that in `headers`.")
        parameters = [self._parameter(each, resolver) for each in written if each["in"] in _PLACES]
        sends = None
        if self._swagger:
            body = next((each for each in written if each["in"] == "body"), None)
            body = body and body | {"content": {"application/json": body}}
            sends = FORM if any(each["in"] == "formData" for each in written) else None
        else:
            body = resolver.followed(operation.get("requestBody") or {})
        if body and body.get("content"):
            sends, more = _body(body, resolver)
            parameters += more
        for each in parameters:
            try:
                jsonschema_rs.validator_for(each.schema)  # it holds no reference, so nothing is fetched
            except ValueError:
                raise Unusable(f"The schema of `{each.name}` is not valid.") from None
        path = located.path.partition("#")[0]  # some documents tell two operations on one path apart that way
        return Endpoint(
            description=_described(operation) or f"{located.method.upper()} {path}",
            method=located.method.upper(),
            path=path,
            parameters=parameters,
            sends=sends,
            returns=self._returns(operation, resolver),
        )

    def _parameter(self, written: Node, resolver: Resolver) -> Parameter:
        place, style = _PLACES[written["in"]], written.get("style", "form")
        if self._swagger:
            if written.get("type") == "file":
                raise Unusable("It uploads a file, and only JSON and forms are sent.")
            schema, style = written, _JOINERS.get(written.get("collectionFormat", "csv"), "repeat")
        elif "content" in written:
            schema, style = next(iter(written["content"].values())).get("schema", {}), "json"
        elif style in ("label", "matrix"):
            raise Unusable(f"`{written['name']}` has the style {style}, which is not supported.")
        else:
            schema = written.get("schema", {})
            if style != "deepObject":
                style = "repeat" if written.get("explode", style == "form") else _JOINERS.get(style, ",")
        plain = _as_dict(resolver.schema(schema))
        if isinstance(written.get("description"), str):
            plain["description"] = written["description"]
        return Parameter(str(written["name"]), place, plain, place == "path" or bool(written.get("required")), style)

    def _returns(self, operation: Node, resolver: Resolver) -> Literal["object", "list", "text"] | None:
        """Only a hint, so a flaw in a reply's description disables nothing."""
        try:
            successes = [each for status, each in operation["responses"].items() if str(status).startswith("2")]
            reply = resolver.followed(successes[0])
            produces = operation.get("produces") or self._root.get("produces") or ["application/json"]
            content = dict.fromkeys(produces, reply) if self._swagger else reply["content"]
            if (media := next(filter(is_json, content), None)) is None:
                return None if "*/*" in content else "text"
            kind = resolver.followed(content[media]["schema"]).get("type")
        except (Unusable, *_MISSHAPEN):
            return None
        return "list" if kind == "array" else "object" if kind == "object" else None


def _body(body: Node, resolver: Resolver) -> tuple[str, list[Parameter]]:
    content = body["content"]
    media = next(filter(is_json, content), None) or next((each for each in (FORM, "*/*") if each in content), None)
    if media is None:
        raise Unusable(f"Its body is {', '.join(content)[:200]}, and only JSON and forms are sent.")
    schema = _as_dict(resolver.schema((content[media] or {}).get("schema", {})))
    sends = "application/json" if "*" in media else media
    if not (is_plain_object(schema) and schema.get("properties")):
        return sends, [Parameter("body", "content", schema, bool(body.get("required")))]
    required = schema.get("required", ())
    return sends, [
        Parameter(name, "body", _as_dict(each), name in required) for name, each in schema["properties"].items()
    ]


def _as_dict(schema: Any) -> Node:
    """`true` and `false` are schemas too."""
    if isinstance(schema, dict):
        return schema
    return {} if schema else {"not": {}}


def _described(operation: Node) -> str:
    """The summary and the first paragraph, without links: the rest is mostly for people."""
    summary, text = (str(operation.get(key) or "").strip() for key in ("summary", "description"))
    paragraph = _LINK.sub(r"\1", re.split(r"\n\s*\n", text)[0])
    parts = [summary.rstrip("."), paragraph if len(paragraph) <= _MAX_DESCRIPTION and paragraph != summary else ""]
    return ". ".join(filter(None, parts))


def _spelling(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)
