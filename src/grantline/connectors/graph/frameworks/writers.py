"""Which file writes an address, where that is not the one that sends the request."""

import re
from collections.abc import Iterator

from grantline.connectors.graph.frameworks.findings import Request
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import HOLE, Frame, Instance, Module, Opaque

SAYS_NOTHING = re.compile(r"|api|rest|v\d+|https?:|.*[.:].*")
"""A segment that every address may have."""
_MAX_SEGMENTS = 12


def attributed(program: Program, request: Request, frame: Frame) -> Request:
    """To whoever set up a mixin, a base class or a factory; or to a file of constants, if the sender writes none."""
    parts = list(_parts(request.url))
    found = _best([frame.module, *_users(frame)], parts, False)
    found = found or _best(_imported(program, frame.module), parts, True)
    return request._replace(module=found[0], line=found[1]) if found and found[0] is not frame.module else request


def _parts(url: str) -> Iterator[tuple[str, int]]:
    """Each run of known segments, with how many of those say something."""
    for known in url.partition("?")[0].split(HOLE):
        segments = known.strip("/").split("/")[-_MAX_SEGMENTS:]
        for start in range(len(segments)):
            for end in range(start + 1, len(segments) + 1):
                if weight := sum(not SAYS_NOTHING.fullmatch(each) for each in segments[start:end]):
                    yield "/".join(segments[start:end]), weight


def _best(modules: list[Module], parts: list[tuple[str, int]], as_path: bool) -> tuple[Module, int] | None:
    found = (
        (weight, module, written.line)
        for module in modules
        for part, weight in parts
        if (written := module.words.get(part)) and (not as_path or "/" in written.value)
    )
    best = max(found, key=lambda each: each[0], default=None)
    return best and best[1:]


def _users(frame: Frame) -> Iterator[Module]:
    for scope in frame.scopes():
        if isinstance(this := scope.this, Instance | Opaque) and this.arguments:
            yield this.arguments.frame.module
        if isinstance(this, Instance):
            yield this.cls.module
        if scope.caller and not scope.running:
            yield scope.caller.module


def _imported(program: Program, module: Module, depth: int = 2) -> list[Module]:
    """Those that it imports, and that an index file among them passes on."""
    names = (*(each.module for each in module.source.imports.values()), *module.source.wildcards)
    found = list(filter(None, (program.modules.find(module, name) for name in dict.fromkeys(names))))
    indexes = (each for each in found if depth and "/index." in each.path and not each.path.endswith(".vue"))
    return found + [inner for each in indexes for inner in _imported(program, each, depth - 1)]
