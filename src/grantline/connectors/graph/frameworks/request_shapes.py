"""The requests that a call's own shape shows, whatever it is that is called."""

import re

from grantline.connectors.graph.frameworks.findings import COMMON_METHODS, METHODS, Request
from grantline.connectors.graph.resolver.framework import Site
from grantline.connectors.graph.resolver.values import (
    HOLE,
    Either,
    Function,
    Items,
    Opaque,
    Record,
    Value,
    constants,
    entry,
    first_text,
    texts,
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
_SPELLS = frozenset((str, Either, Items, Record))  # the values that may hold an address
_CHAINED = {method.lower(): method for method in COMMON_METHODS}
_PLAIN_URL_NAMES = ("url", "uri", "endpoint")
URL_NAMES = (*_PLAIN_URL_NAMES, "path")  # without a method, a `path` is more likely a page's
_LINKS = {"href": "GET", "src": "GET", "action": "POST", "url": "", "api": ""}


def addresses(value: Value | None) -> list[str]:
    return list(filter(_ADDRESS.fullmatch, texts(value)))


def method_of(name: str) -> str:
    """The method that a function's name spells, if any."""
    found = _VERB.fullmatch(name)
    method = found[1].upper() if found else ""
    return "DELETE" if method == "DEL" else method


def has_text(url: str) -> bool:
    return any(map(str.isalnum, url.partition("?")[0]))


def chained_requests(site: Site) -> list[Request]:
    """Of `client(address).post(body)`, as VueUse and wretch have it."""
    made = site.receiver
    if site.name not in _CHAINED or type(made) is not Opaque or not made.arguments or made.name in _CHAINED:
        return []
    if made.library.startswith(("express", "msw")) or made.name in ("route", "fetch"):
        return []
    is_client = made.name in ("", "value", "call", "wretch") or _SENDS.search(made.name)
    urls = (url for url in texts(made.arguments.get(0)) if is_client and _ADDRESS.fullmatch(f"/{url}"))
    return [Request(_CHAINED[site.name], url, 0) for url in urls]


def links(site: Site) -> list[Request]:
    attributes = site.arguments.get(-1)
    stated = methods_in(entry(attributes, "method"))
    return [
        Request(stated[0] if stated else method, url, 0, link=True)
        for name, method in _LINKS.items()
        for url in addresses(entry(attributes, name))
    ]


def methods_in(value: Value | None) -> list[str]:
    return [word.upper() for word in constants(value) if word.upper() in METHODS]


def plain_requests(site: Site, sends: bool) -> list[Request]:
    """`sends` is true of a wrapper that is known to make a request."""
    given, callee = site.arguments.positional, site.callee
    library = callee.library if isinstance(callee, Opaque) else ""
    name = site.name if site.name or not isinstance(callee, Opaque) else callee.name
    verb = method_of(name)
    is_fetch = name in _FETCHERS and bool(library) and type(site.receiver) is not Record
    certain = is_fetch or _is_client(site, name, verb)
    if not given or (not certain and _SPELLS.isdisjoint(map(type, given))):
        return []
    adds_route = verb and not library and any(type(each) is Function for each in given[1:])
    if adds_route or library.startswith(("express", "msw", "koa")):
        return []
    if name == "useQuery" and not entry(given[0], "queryFn") and isinstance(key := entry(given[0], "queryKey"), Items):
        path = "/".join(each if isinstance(each, str) else HOLE for each in key.items if not isinstance(each, Record))
        return [Request("GET", path, 0)] if path.startswith("/") else []  # the client's default fetches the key
    methods = [method for each in given for method in methods_in(entry(each, "method", "type"))]
    if len(given) > 1 and texts(given[0]) and (leading := methods_in(given[0])):  # `open("GET", address)`
        methods, given, certain = leading, given[1:], certain or name == "open"
    methods = methods or [method for each in given[1:3] if isinstance(each, str) for method in methods_in(each)]
    receiver = site.receiver.name if isinstance(site.receiver, Opaque) else ""
    likely = certain or sends or bool(verb and _SENDS.search(receiver))
    settings = [] if verb and any("/" in each for each in texts(given[0])) else given[:3]  # a body may have a `url`
    keys = URL_NAMES if methods else _PLAIN_URL_NAMES
    if configured := next(filter(None, (entry(each, *keys) for each in settings)), None):
        urls = texts(configured) if likely or methods or verb or not _NAVIGATES.search(name) else []
        likely = likely or bool(methods)
    elif (name == "open" and receiver == "window") or name in ("writeText", "copy", "saveAs"):
        return [Request("GET", url, 0, link=True) for url in addresses(given[0])]
    else:
        urls = texts(given[0]) if likely or verb or methods or _SENDS.search(name) else []
        urls = urls[:1] if name.startswith("useSWR") else urls  # the rest of its key is no address
    urls = [url for url in urls if _ADDRESS.fullmatch(url) or (likely and _ADDRESS.fullmatch(f"/{url}"))]
    if base := _base(callee):
        urls = [url if "://" in url else f"{base.rstrip('/')}/{url.lstrip('/')}" for url in urls]
    if certain and not urls:
        urls = [HOLE]
    return [Request(method, url, 0) for url in urls for method in methods or [verb]]


def _is_client(site: Site, name: str, verb: str) -> bool:
    """Whether it is one of the calls by which a known library sends."""
    callee = site.callee
    if not isinstance(callee, Opaque) or callee.library not in _CLIENTS:
        return False
    is_helper = not callee.arguments and callee.name in ("create", "isAxiosError", "isCancel", "AxiosError")
    return not is_helper and (bool(verb) or site.receiver is None or name == "request")


def _base(callee: Value) -> str | None:
    made = callee.made_by("create", "extend", "createClient") if isinstance(callee, Opaque) else None
    settings = made.arguments.get(0) if made and made.arguments else None
    return first_text(entry(settings, "baseURL", "baseUrl", "prefixUrl", "prefix"))
