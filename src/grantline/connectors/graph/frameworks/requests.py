"""HTTP requests from a front end: fetch, axios and their kin, wrappers around those, and generated clients."""

import re
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import METHODS, Request
from grantline.connectors.graph.frameworks.writers import attributed
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    HOLE,
    Either,
    Frame,
    Function,
    Items,
    Opaque,
    Record,
    Value,
    entry,
    texts,
    words,
)

_CLIENTS = ("axios", "ky", "superagent", "ofetch", "umi-request", "redaxios", "openapi-fetch", "alova")
_FETCHERS = frozenset(("fetch", "$fetch", "useFetch", "useLazyFetch", "EventSource", "fetchEventSource", "sendBeacon"))
_SENDS = re.compile(r"request|http|ajax|fetch|api|axios|client|swr|download|upload", re.IGNORECASE)
_VERB = re.compile(
    r"(?:\$|http|api|axios|use|do|send|request|fetch)?(get|post|put|patch|del(?:ete)?|head)(?:Request|Action|Json|Form|Data|Api)?",
    re.IGNORECASE,
)
_NAVIGATES = re.compile(
    r"push|replace|redirect|navigate|^go|switchTab|reLaunch|route|^set|^add|emit|^t$", re.IGNORECASE
)
_ADDRESS = re.compile(r"(?=.{0,2000}\Z)[\w\0/.:{}$%~@*+-]*/[\w\0/.:{}$%~@*+,;=-]*(?:[?#].*)?", re.DOTALL)
_MEDIA_TYPE = re.compile(r"text/(?:plain|html)|application/json")
_SPELLS = frozenset((str, Either, Items, Record))  # the values that may hold an address
_CHAINED = {method.lower(): method for method in METHODS[:5]}
_URL_NAMES = ("url", "uri", "endpoint", "path")
_ENDPOINT, _SERVES = {"url", "method"}, {"handler", "response", "body"}
_UPLOADS = frozenset(("upload", "uploadUrl", "uploadImgServer", "images_upload_url"))
_LINKS = {"href": "GET", "src": "GET", "action": "POST", "url": "", "api": ""}


class Forwarded(NamedTuple):
    """A wrapper's request. It belongs to whichever caller wrote the address."""

    request: Request


class Requests(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._made: list[Record] = []

    def finish(self) -> None:
        """What a factory or a base class gives a module counts as written there, even if nothing uses it."""
        program = self.program
        functions = [each for made in self._made for each in made.entries.values() if isinstance(each, Function)]
        for cls in list(program.classes.all):
            for instance in list(cls.instances.values()) if cls.module.source.language == "script" else ():
                if instance.arguments or cls.fact.bases:
                    bodies = program.classes.lineage(instance)
                    functions += [
                        Function(each, body) for body in bodies if body.cls for each in body.cls.methods.values()
                    ]
        for function in functions:
            for first in program.readings.frames_of(function.fact)[:1]:
                if any(type(fact) is Request for fact in first.facts) or any(map(_VERB.fullmatch, first.unresolved)):
                    program.enter(function)

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        if type(result) is Record and site.frame.function is None and result.frame in entered and result.frame.given:
            self._made.append(result)
        inner = [fact.request for frame in entered for fact in frame.facts if type(fact) is Forwarded]
        if not inner and (chained := _chained(site)):
            plain = [each._replace(method="") for each in chained]
            site.frame.facts[:] = [
                each
                for each in site.frame.facts
                if not (type(each) is Request and each._replace(line=0, module=None) in plain)
            ]
            for request in chained:
                self._add(request._replace(line=site.line), site.frame)
            return
        if not inner and not site.arguments.positional:
            return
        own = _links(site) if site.markup or site.name == "$template" else _requests(site, bool(inner))
        for request in _merged(own, inner):
            self._add(request._replace(line=site.line), site.frame)

    def record(self, record: Record) -> None:
        """A table of endpoints, or the settings of an editor or an uploader."""
        if record.frame.function is None and record.entries.keys() >= _ENDPOINT and not _SERVES & record.entries.keys():
            for url in filter(_ADDRESS.fullmatch, texts(record.entries["url"])):
                written = record.frame.module.words.get(url.strip("/"))
                for method in _methods(record.entries["method"]):
                    self._add(Request(method, url, written.line if written else 1), record.frame)
        for name in _UPLOADS.intersection(record.entries):
            for url in filter(_ADDRESS.fullmatch, texts(entry(record.entries[name], "url") or record.entries[name])):
                line = record.frame.function.line if record.frame.function else 1
                self._add(Request("POST", url, line, link=True), record.frame)

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        if name in ("href", "src", "location"):
            for url in filter(_ADDRESS.fullmatch, texts(value)):
                self._add(Request("GET", url, line, link=True), frame)

    def _add(self, request: Request, frame: Frame) -> None:
        if (request.link and not has_text(request.url)) or _MEDIA_TYPE.match(request.url):
            return
        owner = next((scope for scope in frame.scopes() if scope.running and _was_given(scope, request.url)), None)
        facts, fact = (owner.facts, Forwarded(request)) if owner else (frame.facts, attributed(request, frame))
        if fact not in facts:
            facts.append(fact)


def has_text(url: str) -> bool:
    return any(map(str.isalnum, url.partition("?")[0]))


def _was_given(frame: Frame, url: str) -> bool:
    if not frame.function or not frame.given:
        return False
    for parameter in frame.function.parameters:
        value = frame.names.get(parameter.name)
        if any(value is each for each in frame.given) or parameter.name.lower().endswith(_URL_NAMES):
            named = texts(entry(value, *_URL_NAMES)) + texts(value) * parameter.name.lower().endswith(_URL_NAMES)
            if any(not has_text(url) or (each and _is_part(each, url)) for each in named):
                return True
    given = (
        inner for each in frame.given for inner in [each, *(each.entries.values() if isinstance(each, Record) else ())]
    )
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


def _chained(site: Site) -> list[Request]:
    """Of `client(address).post(body)`, as VueUse and wretch have it."""
    made = site.receiver
    if site.name not in _CHAINED or type(made) is not Opaque or not made.arguments or made.name in _CHAINED:
        return []
    if made.library.startswith(("express", "msw")) or made.name in ("route", "fetch"):
        return []
    is_client = made.name in ("", "value", "call", "wretch") or _SENDS.search(made.name)
    urls = (url for url in texts(made.arguments.get(0)) if is_client and _ADDRESS.fullmatch(f"/{url}"))
    return [Request(_CHAINED[site.name], url, 0) for url in urls]


def _links(site: Site) -> list[Request]:
    attributes = site.arguments.get(-1)
    stated = _methods(entry(attributes, "method"))
    return [
        Request(stated[0] if stated else method, url, 0, link=True)
        for name, method in _LINKS.items()
        for url in texts(entry(attributes, name))
        if _ADDRESS.fullmatch(url)
    ]


def _methods(value: Value | None) -> list[str]:
    return [word.upper() for word in words(value) if word.upper() in METHODS]


def _requests(site: Site, sends: bool) -> list[Request]:
    """What a call's own shape says. `sends` is true of a wrapper that is known to make a request."""
    given, callee = site.arguments.positional, site.callee
    library = callee.library if isinstance(callee, Opaque) else ""
    name = site.name if site.name or not isinstance(callee, Opaque) else callee.name
    verb = _VERB.fullmatch(name)
    is_client = library in _CLIENTS and (bool(verb) or site.receiver is None or name == "request")
    is_client = is_client and not (
        isinstance(callee, Opaque)
        and not callee.arguments
        and callee.name in ("create", "isAxiosError", "isCancel", "AxiosError")
    )
    certain = is_client or (name in _FETCHERS and bool(library) and not isinstance(site.receiver, Record))
    if not certain and _SPELLS.isdisjoint(map(type, given)):
        return []
    if not given or (
        library.startswith(("express", "msw", "koa"))
        or (verb and any(type(each) is Function for each in given[1:]) and not library)
    ):
        return []
    if name == "useQuery" and not entry(given[0], "queryFn") and isinstance(key := entry(given[0], "queryKey"), Items):
        path = "/".join(each if isinstance(each, str) else HOLE for each in key.items if not isinstance(each, Record))
        return [Request("GET", path, 0)] if path.startswith("/") else []  # the client's default fetches the key
    methods = [method for each in given for method in _methods(entry(each, "method", "type"))]
    if len(given) > 1 and texts(given[0]) and (leading := _methods(given[0])):
        methods, given, certain = leading, given[1:], certain or name == "open"
    methods = methods or [method for each in given[1:3] if isinstance(each, str) for method in _methods(each)]
    receiver = site.receiver.name if isinstance(site.receiver, Opaque) else ""
    likely = certain or sends or bool(verb and _SENDS.search(receiver))
    settings = [] if any("/" in each for each in texts(given[0])) and verb else given[:3]  # a body may have a `url`
    if configured := next(filter(None, (entry(each, *_URL_NAMES[: 4 if methods else 3]) for each in settings)), None):
        urls = texts(configured) if likely or methods or verb or not _NAVIGATES.search(name) else []
        likely = likely or bool(methods)
    elif (name == "open" and receiver == "window") or name in ("writeText", "copy", "saveAs"):
        return [Request("GET", url, 0, link=True) for url in texts(given[0]) if _ADDRESS.fullmatch(url)]
    else:
        urls = texts(given[0])[: 1 if name.startswith("useSWR") else None]
        urls = urls if likely or verb or methods or _SENDS.search(name) else []
    urls = [url for url in urls if _ADDRESS.fullmatch(url) or (likely and _ADDRESS.fullmatch(f"/{url}"))]
    base = _base(callee)
    methods = methods or [verb[1].upper().replace("DELETE", "DEL").replace("DEL", "DELETE") if verb else ""]
    urls = [url if not base or "://" in url else f"{base.rstrip('/')}/{url.lstrip('/')}" for url in urls]
    return [Request(method, url, 0) for url in urls or [HOLE] * certain for method in methods]


def _base(callee: Value) -> str:
    made = callee.made_by("create", "extend", "createClient") if isinstance(callee, Opaque) else None
    bases = (
        texts(entry(made.arguments.get(0), "baseURL", "baseUrl", "prefixUrl", "prefix"))
        if made and made.arguments
        else []
    )
    return bases[0] if bases else ""
