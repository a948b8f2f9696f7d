"""One endpoint, with its entry in `tools`, as a capability."""

import re
from typing import Any, TypedDict

import msgspec
from msgspec.structs import replace

from grantline.connectors.api import Found
from grantline.connectors.declared import object_schema, of_caller
from grantline.connectors.grading import Grade
from grantline.connectors.openapi import paging
from grantline.connectors.openapi.client import HttpApi
from grantline.connectors.openapi.endpoint import Endpoint, Parameter, Unusable
from grantline.connectors.openapi.replies import Mapper, fitted
from grantline.connectors.openapi.settings import Auth, Entry, Next, OpenApiSettings
from grantline.connectors.openapi.writing import is_json, request_for
from grantline.connectors.records import as_item, window
from grantline.connectors.vendor import Request, Response
from grantline.connectors.vendor.messages import UNREADABLE
from grantline.connectors.vendor.texts import continued
from grantline.contract import schemas
from grantline.contract.capability import Capability, Paging
from grantline.contract.errors import CallError, did_you_mean
from grantline.guards.text import decode

_ROADS_OWN = ("limit", "cursor", "idempotency_key")
_NOT_THE_CALLERS = re.compile(
    r"accept|authorization|content-.*|cookie|host|transfer-encoding|x-forwarded-.*|x-(http-)?method(-override)?"
)


class Tool:
    def __init__(
        self,
        prefix: str,
        name: str,
        key: str,
        endpoint: Endpoint,
        entry: Entry,
        grade: Grade,
        settings: OpenApiSettings,
    ) -> None:
        """Raises `Unusable`."""
        self._name, self._endpoint, self._entry = name, endpoint, entry
        self._paging, self._mapper = entry.next or Next(), Mapper(name, key, entry)
        paging.check(self._paging)
        if entry.arguments and not entry.call:
            raise Unusable("They go with `call`. An operation's own come from the document.", "arguments")
        self._arguments = self._named(self._open_parameters(settings))
        if endpoint.method == "DELETE":
            grade = grade._replace(risk="R4", operation="delete")
        elif grade.operation == "read" and endpoint.method not in ("GET", "HEAD") and grade.entry != name:
            raise Unusable(f"A glob does not make a {endpoint.method} a read. List it by name, with its risk.")
        lists = endpoint.returns != "object" or entry.list is not None or entry.next
        self.capability = Capability(
            id=prefix + name,
            description=entry.description or endpoint.description,
            risk=grade.risk,
            operation=grade.operation,
            schema=object_schema(
                {argument: each.schema for argument, each in self._arguments.items()},
                [argument for argument, each in self._arguments.items() if each.required],
            ),
            origin=schemas.digest(endpoint),
            fields=entry.fields and TypedDict("Fields", dict.fromkeys(entry.fields, Any)),  # type: ignore[operator]
            paging=Paging() if grade.operation == "read" and lists else None,
            errors=("not_found", "conflict", "rate_limited", "source_rejected", "source_unavailable"),
            object_arguments=tuple(argument for argument, each in self._arguments.items() if each.place == "path"),
            takes_resource=False,
        )

    async def call(self, api: HttpApi, arguments: dict[str, Any]) -> Found:
        call = api.call
        in_list = isinstance(call.position, dict)  # else it is a place in a long text
        here = msgspec.convert(call.position, paging.Position) if in_list else paging.Position(call.limit)
        request = self._request(api, arguments, here)
        response = await api.send(api.addressed(request), writes=not self.capability.read_only)
        place, where = request.path or self._name, api.site + request.path
        if not self.capability.read_only:
            return self._written(response, place, where)
        if response.body and not self._is_data(response):
            return self._text(api, response, place, where)
        reply = api.decode(response, object)
        if reply is None and (self._endpoint.returns == "list" or self._entry.next):
            reply = None if self._entry.list else []  # Go writes an empty list as null
        if (rows := self._mapper.rows(reply)) is None:
            if self._entry.next:
                problem = f"The reply is no list. The operator must set {self._mapper.key}.list."
                raise CallError("source_rejected", problem)
            found = Found([self._mapper.item(reply, place, where)], notes=self._mapper.doubts([reply]))
            rows = [reply]
        else:
            found = self._listed(api, rows, here, place, where)
        found.notes = [*fitted(found.items, call.max_bytes), *found.notes]
        if found.next is None and (after := paging.following(self._paging, here, response, reply, rows, self._mapper)):
            if self.capability.paging:
                found.next = msgspec.to_builtins(after)
            else:
                found.notes = [*found.notes, f"The API has more pages, which {self._mapper.key}.list would give."]
        return found

    def _listed(self, api: HttpApi, rows: list[Any], here: paging.Position, place: str, where: str) -> Found:
        paging.require_progress(here, rows, self._mapper)
        limit = api.call.limit if self.capability.paging else len(rows)
        sent = here.within[0] if here.within else 0
        needed = enumerate(rows[: sent + limit + 1], here.seen + 1)  # one past the page shows whether there is more
        page, mark = window([self._mapper.item(row, f"{place}#{at}", where) for at, row in needed], here.within, limit)
        return Found(page, mark and msgspec.to_builtins(replace(here, within=mark)), notes=self._mapper.doubts(rows))

    def _written(self, response: Response, place: str, where: str) -> Found:
        """The write has happened, whatever its reply is like."""
        try:
            reply = msgspec.json.decode(response.body)
        except UNREADABLE:
            reply = None
        return Found([self._mapper.item(reply, place, where)])

    def _is_data(self, response: Response) -> bool:
        """Where JSON is expected, other text is a login page or the like, and no answer."""
        expected = self._endpoint.returns in ("object", "list") or self._entry.list or self._entry.fields is not None
        return bool(expected or is_json(response.headers.get("Content-Type", "")))

    def _text(self, api: HttpApi, response: Response, place: str, where: str) -> Found:
        if (text := decode(response.body)) is None:
            raise CallError("source_rejected", "The reply is neither JSON nor text, so it cannot be shown.")
        return continued(api.call, [as_item(self._name, {"text": text.text}, place, where)], "text")

    def _request(self, api: HttpApi, arguments: dict[str, Any], here: paging.Position) -> Request:
        endpoint, entry = self._endpoint, self._entry
        if entry.call:
            arguments = self.capability.defaults | arguments
        ours = paging.parameters(self._paging, here) | entry.fixed | of_caller(entry.caller, api.call.principal)
        imposed = [(each, ours[each.name]) for each in endpoint.parameters if each.name in ours]
        given = [(each, arguments[name]) for name, each in self._arguments.items() if name in arguments]
        link = paging.linked(self._paging, here)
        linked = [(Parameter(name, "query", {}), value) for name, value in link.items()]
        return request_for(endpoint, [*given, *linked, *imposed], entry.slashes)

    def _open_parameters(self, settings: OpenApiSettings) -> list[Parameter]:
        """Those that are left to the caller."""
        entry, known = self._entry, [each.name for each in self._endpoint.parameters]
        named = {f"next.{key}": [name] for key, name in self._paging.parameters.items()}
        taken = named | {"fixed": list(entry.fixed), "caller": list(entry.caller)}
        for key, names in (taken | {"slashes": list(entry.slashes)}).items():
            if wrong := next((name for name in names if name and name not in known), None):
                raise Unusable(f"It has no parameter `{wrong}`.{did_you_mean(wrong, known)}", key)
        closed = {name for names in taken.values() for name in names}
        auth = settings.auth if isinstance(settings.auth, Auth) else Auth(header="Authorization")
        headers = {name.lower() for name in (*settings.headers, auth.header or "")}

        def is_open(parameter: Parameter) -> bool:
            name = parameter.name
            if parameter.place == "header" and (name.lower() in headers or _NOT_THE_CALLERS.fullmatch(name.lower())):
                return False
            return name not in closed and (parameter.place, name) != ("query", auth.query)

        return list(filter(is_open, self._endpoint.parameters))

    def _named(self, parameters: list[Parameter]) -> dict[str, Parameter]:
        """By names that every client accepts. One that is taken gets its place before it, as in `query_limit`."""
        named: dict[str, Parameter] = {}
        for each in parameters:
            name = re.sub(r"[^\w.-]+", "_", each.name).strip("_") or each.place
            while name in named or name in _ROADS_OWN:
                name = f"{each.place}_{name}"
            named[name] = each
        return named
