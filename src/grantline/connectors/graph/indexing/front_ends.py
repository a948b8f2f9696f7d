"""Links requests to the routes that they reach, and pages to their requests."""

import re
from collections.abc import Callable

from grantline.connectors.graph import model
from grantline.connectors.graph.frameworks.findings import Forwarded, Page, Request, Route, found_in, leading_to
from grantline.connectors.graph.frameworks.request_shapes import has_text
from grantline.connectors.graph.indexing.chains import place
from grantline.connectors.graph.indexing.matching import match
from grantline.connectors.graph.indexing.symbols import Symbols
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Frame, Module, walk


def _requests(frame: Frame) -> list[Request]:
    return found_in(frame, Request) if frame.findings and not frame.module.test else []


def _reached(program: Program, routes: list[Route]) -> dict[tuple[Module, Request], list[int]]:
    """The routes that each request reaches, by their place in the list."""
    made = {(frame.module, request) for frame in program.frames for request in _requests(frame)}
    return match(made, routes, program.modules.application)


def in_use(program: Program, routes: list[Route]) -> list[Route]:
    """Without the incidental ones that no request reaches."""
    if not any(each.incidental for each in routes):
        return routes
    asked = {at for found in _reached(program, routes).values() for at in found}
    return [each for at, each in enumerate(routes) if at in asked or not each.incidental]


def _is_client(frame: Frame) -> bool:
    """Whether it only sends what it is given. What else it asks for, such as a new token, is no page's."""
    name = frame.function.name if frame.function and found_in(frame, Forwarded) else ""
    return bool(re.fullmatch(r"(?i)_?(?:api|http|send)?(?:request|fetch|call|client)", name))


def link(program: Program, routes: list[Route], chains: list[model.Chain], symbols: Symbols) -> list[model.Page]:
    """Adds requests and pages to the chains."""
    reached = _reached(program, routes)
    request_of: dict[tuple[int, Module], int] = {}  # a chain lists one request for each file that writes it
    for frame in program.frames:
        for request in _requests(frame):
            writer = request.module or frame.module
            for at in reached[frame.module, request]:
                if (at, writer) not in request_of:
                    request_of[at, writer] = len(chains[at].requests)
                    name = symbols.all[symbols.of(frame)].name
                    chains[at].requests.append(model.Hop("request", name, symbols.files[writer], request.line, None))
    found = [each for each in program.findings if isinstance(each, Page) and each.module in symbols.files]
    follows = _followed(program, found)
    pages: dict[Module, model.Page] = {}
    for each in found:
        page = pages.setdefault(each.module, model.Page(symbols.files[each.module], [], [], []))
        if each.path:
            page.paths.append(each.path)
        page.entries += map(symbols.of, each.frames)
        for frame in walk(each.frames, follows):
            requests = _requests(frame)
            matched = {request.line for request in requests if reached[frame.module, request]}
            for request in requests:
                writer = request.module or frame.module
                for at in reached[frame.module, request]:
                    chains[at].pages.setdefault(page.file, request_of[at, writer])
                if request.line not in matched and not request.link:
                    page.unresolved.append(f"{place(writer, request.line)}: {_why_unmatched(request)}")
        page.unresolved = list(dict.fromkeys(page.unresolved))
    return list(pages.values())


def _followed(program: Program, pages: list[Page]) -> Callable[[Frame, Frame], bool]:
    """The calls that lead a page to its own requests: not into a client, nor from a router to another page."""
    mounts = {(each.mounted_by, each.module) for each in pages if each.mounted_by is not each.module}
    clients = {id(frame.function) for frame in program.frames if frame.given and _is_client(frame)}
    leading = leading_to(program.frames, lambda frame: bool(_requests(frame)))
    relevant = {frame for frame in leading if id(frame.function) not in clients}
    return lambda caller, callee: callee in relevant and (caller.module, callee.module) not in mounts


def _why_unmatched(request: Request) -> str:
    if not has_text(request.url):
        return "the address is built at run time"
    return f"no route matches {request.method or 'GET'} {request.url.partition('?')[0].replace(model.HOLE, '{?}')}"
