"""HTTP requests from a front end: fetch, axios and their kin, wrappers around those, and generated clients."""

import re

from grantline.connectors.graph.frameworks.findings import Forwarded, Request, found_in
from grantline.connectors.graph.frameworks.request_shapes import (
    URL_NAMES,
    addresses,
    chained_requests,
    has_text,
    links,
    method_of,
    methods_in,
    plain_requests,
)
from grantline.connectors.graph.frameworks.writers import attributed
from grantline.connectors.graph.languages.vue import TEMPLATE
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Frame, Function, Record, Value, entries, entry, texts

_MEDIA_TYPE = re.compile(r"text/(?:plain|html)|application/json")
_ENDPOINT, _SERVES = {"url", "method"}, {"handler", "response", "body"}
_UPLOADS = frozenset(("upload", "uploadUrl", "uploadImgServer", "images_upload_url"))


class Requests(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._made: list[Record] = []
        """The objects that factories have given to modules."""

    def finish(self) -> None:
        """What a factory or a base class gives a module counts as written there, even if nothing uses it."""
        program = self.program
        functions = [each for made in self._made for each in made.entries.values() if isinstance(each, Function)]
        for cls in program.classes.written_in("script"):
            for instance in list(cls.instances.values()):
                if instance.arguments or cls.fact.bases:
                    functions += program.classes.all_methods(instance)
        for function in functions:
            for first in program.readings.frames_of(function.fact)[:1]:
                if found_in(first, Request) or any(map(method_of, first.unresolved)):
                    program.enter(function)

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        if type(result) is Record and site.frame.function is None and result.frame in entered and result.frame.given:
            self._made.append(result)
        inner = [each.request for frame in entered for each in frame.findings if type(each) is Forwarded]
        if not inner and (chained := chained_requests(site)):
            plain = [each._replace(method="") for each in chained]
            site.frame.findings[:] = [
                each
                for each in site.frame.findings
                if not (type(each) is Request and each._replace(line=0, module=None) in plain)
            ]
            for request in chained:
                self._add(request._replace(line=site.line), site.frame)
            return
        if not inner and not site.arguments.positional:
            return
        own = links(site) if site.markup or site.name == TEMPLATE else plain_requests(site, bool(inner))
        for request in _merged(own, inner):
            self._add(request._replace(line=site.line), site.frame)

    def record(self, record: Record) -> None:
        """A table of endpoints, or the settings of an editor or an uploader."""
        if record.frame.function is None and record.entries.keys() >= _ENDPOINT and not _SERVES & record.entries.keys():
            for url in addresses(record.entries["url"]):
                written = record.frame.module.address_parts.get(url.strip("/"))
                for method in methods_in(record.entries["method"]):
                    self._add(Request(method, url, written.line if written else 1), record.frame)
        for name in _UPLOADS.intersection(record.entries):
            for url in addresses(entry(record.entries[name], "url") or record.entries[name]):
                line = record.frame.function.line if record.frame.function else 1
                self._add(Request("POST", url, line, link=True), record.frame)

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        if name in ("href", "src", "location"):
            for url in addresses(value):
                self._add(Request("GET", url, line, link=True), frame)

    def _add(self, request: Request, frame: Frame) -> None:
        if (request.link and not has_text(request.url)) or _MEDIA_TYPE.match(request.url):
            return
        owner = next((scope for scope in frame.scopes() if scope.running and _was_given(scope, request.url)), None)
        finding = Forwarded(request) if owner else attributed(request, frame)
        if finding not in (findings := (owner or frame).findings):
            findings.append(finding)


def _was_given(frame: Frame, url: str) -> bool:
    """Whether the address comes from a function's arguments."""
    if not frame.function or not frame.given:
        return False
    for parameter in frame.function.parameters:
        value, is_address = frame.names.get(parameter.name), parameter.name.lower().endswith(URL_NAMES)
        if is_address or any(value is each for each in frame.given):
            named = texts(entry(value, *URL_NAMES)) + (texts(value) if is_address else [])
            if any(not has_text(url) or (each and _is_part(each, url)) for each in named):
                return True
    given = (inner for each in frame.given for inner in (each, *entries(each).values()))
    return any("/" in text and has_text(text) and _is_part(text, url) for each in given for text in texts(each))


def _is_part(text: str, url: str) -> bool:
    return all(piece in url for piece in re.split(r"\{\w*\}|:\w+|[\0/]", text.partition("?")[0]))


def _merged(own: list[Request], inner: list[Request]) -> list[Request]:
    """The wrapper knows the whole address, and the method if it hides one. The caller knows which branch it takes."""
    readable = [each for each in inner if has_text(each.url)]
    if not own or not inner:
        return readable or inner or own
    methods = {each.method for each in inner}
    merged = []
    for request in own:
        urls = {each.url for each in readable if _is_part(request.url, each.url)} or {request.url}
        stated = request.method and (request.method in methods or methods <= {"", "GET"})
        link = all(each.link for each in inner)
        merged += [
            Request(method, url, 0, link)
            for url in sorted(urls)
            for method in ([request.method] if stated else sorted(methods))
        ]
    return merged + [each for each in readable if not any(_is_part(request.url, each.url) for request in own)]
