"""Resolves a set of modules, and gathers what was found into a map."""

import re
from collections import defaultdict

from grantline.connectors.graph import frameworks, model
from grantline.connectors.graph.frameworks.findings import Message, Page, Request, Route, Script, Table, leading_to
from grantline.connectors.graph.frameworks.requests import Forwarded, has_text
from grantline.connectors.graph.indexing.chains import Chains, place
from grantline.connectors.graph.indexing.matching import match
from grantline.connectors.graph.indexing.schema import Schema
from grantline.connectors.graph.indexing.symbols import Symbols
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Frame, Module, walk


def assemble(modules: list[Module]) -> model.CodeMap:
    program = Program(modules, frameworks.ALL)
    program.resolve()
    distinct = {
        (each.path, each.method, each.module.repo, each.module.path, each.line): each
        for each in reversed(program.findings)
        if isinstance(each, Route) and not each.module.test
    }
    routes = _in_use(program, [distinct[key] for key in sorted(distinct)])
    tables = [each for each in program.findings if isinstance(each, Table)]
    scripts = [Script(each.path, each.source.text) for each in modules if each.path.endswith(".sql")]
    scripts += [each for each in program.findings if isinstance(each, Script)]
    by_file: dict[str, str] = defaultdict(str)
    for script in dict.fromkeys(scripts):
        by_file[script.path] += f"{script.sql};\n"
    schema = Schema([by_file[path] for path in sorted(by_file, key=_naturally)])
    tables += schema.tables
    symbols = Symbols(program, routes)
    chains = list(map(Chains(program.frames, tables, schema, symbols).of, routes))
    pages = _link_front_ends(program, routes, chains, symbols)
    columns: dict[str, set[str]] = defaultdict(set)
    for table in tables:
        columns[table.name.lower()] |= {each.lower() for each in table.columns}
    messages = {
        (each.template, symbols.of(frame), each.line): None
        for frame in program.frames
        for each in frame.facts
        if type(each) is Message
    }
    problems = [f"{place(each, each.source.broken_at)} did not parse" for each in modules if each.source.broken_at]
    return model.CodeMap(
        [model.File(each.repo, each.path) for each in modules],
        symbols.all,
        chains,
        pages,
        {name: sorted(names) for name, names in columns.items()},
        [model.Message(*each) for each in messages],
        problems + [f"{each} could not be followed" for each in sorted(program.failed)],
    )


def _naturally(path: str) -> str:
    """So that migration 10 follows migration 9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path)


def _requests(frame: Frame) -> list[Request]:
    return [each for each in frame.facts if type(each) is Request] if frame.facts and not frame.module.test else []


def _reached(program: Program, routes: list[Route]) -> dict[tuple[Module, Request], list[int]]:
    made = {(frame.module, request) for frame in program.frames for request in _requests(frame)}
    return match(made, routes, program.modules.application)


def _in_use(program: Program, routes: list[Route]) -> list[Route]:
    """Without the incidental ones that no request reaches."""
    if not any(each.incidental for each in routes):
        return routes
    asked = {at for found in _reached(program, routes).values() for at in found}
    return [each for at, each in enumerate(routes) if at in asked or not each.incidental]


def _is_client(frame: Frame) -> bool:
    """Whether it only sends what it is given. What else it asks for, such as a new token, is no page's."""
    name = frame.function.name if frame.function and any(type(each) is Forwarded for each in frame.facts) else ""
    return bool(re.fullmatch(r"(?i)_?(?:api|http|send)?(?:request|fetch|call|client)", name))


def _link_front_ends(
    program: Program, routes: list[Route], chains: list[model.Chain], symbols: Symbols
) -> list[model.Page]:
    """Adds requests and pages to the chains."""
    reached = _reached(program, routes)
    request_of: dict[tuple[int, Module], int] = {}
    for frame in program.frames:
        for request in _requests(frame):
            writer = request.module or frame.module
            for at in reached[frame.module, request]:
                if request_of.setdefault((at, writer), len(chains[at].requests)) == len(chains[at].requests):
                    name = symbols.all[symbols.of(frame)].name
                    chains[at].requests.append(model.Hop("request", name, symbols.files[writer], request.line, None))
    found = [each for each in program.findings if isinstance(each, Page) and each.module in symbols.files]
    mounts = {(each.mounted_by, each.module) for each in found if each.mounted_by is not each.module}
    relevant = leading_to(program.frames, lambda frame: bool(_requests(frame)))
    clients = {id(frame.function) for frame in program.frames if frame.given and _is_client(frame)}
    relevant = {frame for frame in relevant if id(frame.function) not in clients}
    pages: dict[Module, model.Page] = {}
    for each in found:
        page = pages.setdefault(each.module, model.Page(symbols.files[each.module], [], [], []))
        page.paths += [each.path] if each.path else []
        page.entries += map(symbols.of, each.frames)
        for frame in walk(
            each.frames, lambda caller, callee: callee in relevant and (caller.module, callee.module) not in mounts
        ):
            requests = _requests(frame)
            matched = {request.line for request in requests if reached[frame.module, request]}
            for request in requests:
                for at in reached[frame.module, request]:
                    chains[at].pages.setdefault(page.file, request_of[at, request.module or frame.module])
                if request.line not in matched and not request.link:
                    shown = request.url.partition("?")[0].replace(model.HOLE, "{?}")
                    reason = (
                        f"no route matches {request.method or 'GET'} {shown}"
                        if has_text(request.url)
                        else "the address is built at run time"
                    )
                    page.unresolved.append(f"{place(request.module or frame.module, request.line)}: {reason}")
        page.unresolved = list(dict.fromkeys(page.unresolved))
    return list(pages.values())
