"""Which file writes an address, where that is not the one that sends the request."""

import re
from collections.abc import Iterator

from grantline.connectors.graph.frameworks.findings import Request
from grantline.connectors.graph.resolver.values import HOLE, Frame, Instance, Module, Opaque

SAYS_NOTHING = re.compile(r"|api|rest|v\d+|https?:|.*[.:].*")
"""A segment that every address may have."""
_MAX_SEGMENTS = 12


def attributed(request: Request, frame: Frame) -> Request:
    """To whoever set up a mixin, a base class or a factory. A file of constants is no caller."""
    found = _best([frame.module, *_users(frame)], list(_parts(request.url)))
    return request._replace(module=found[0], line=found[1]) if found and found[0] is not frame.module else request


def _parts(url: str) -> Iterator[tuple[str, int]]:
    """Each run of known segments, with how many of those say something."""
    for known in url.partition("?")[0].split(HOLE):
        segments = known.strip("/").split("/")[-_MAX_SEGMENTS:]
        for start in range(len(segments)):
            for end in range(start + 1, len(segments) + 1):
                if weight := sum(not SAYS_NOTHING.fullmatch(each) for each in segments[start:end]):
                    yield "/".join(segments[start:end]), weight


def _best(modules: list[Module], parts: list[tuple[str, int]]) -> tuple[Module, int] | None:
    found = (
        (weight, module, written.line)
        for module in modules
        for part, weight in parts
        if (written := module.address_parts.get(part))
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
