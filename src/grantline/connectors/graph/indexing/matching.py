"""Decides which route each request reaches.

A base address or a proxy may add or remove a prefix, in settings that are not in the repository. So the requests of
a front end vote: a prefix counts if it makes many of them fit.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from grantline.connectors.graph.addresses import Fit, fit, segments
from grantline.connectors.graph.frameworks.findings import Request, Route
from grantline.connectors.graph.frameworks.writers import SAYS_NOTHING
from grantline.connectors.graph.model import HOLE
from grantline.connectors.graph.resolver.modules import Application
from grantline.connectors.graph.resolver.values import Module

_ELSEWHERE = re.compile(r"https?://(?!localhost|127\.|0\.0\.0\.0|\0)")
_ENOUGH, _COMMON = 4, 50
_MAX_GUESSES = 3  # an address such as `/api/${anything}` says nothing


class _Candidate(NamedTuple):
    route: int
    fit: Fit
    setup: Hashable
    """What would have to be true of the deployment."""


def _is_too_loose(request: Request, fits: Fit) -> bool:
    """A browser adds no base to a link, and another host is likely another service."""
    if request.link and fits.added and not request.url.startswith(HOLE):
        return True
    return bool(_ELSEWHERE.match(request.url) and (fits.added or fits.dropped or fits.literals < 2))


def match(
    requests: set[tuple[Module, Request]], routes: list[Route], application: Callable[[Module], Application]
) -> dict[tuple[Module, Request], list[int]]:
    paths = [segments(route.path) for route in routes]
    by_word: dict[str, list[int]] = defaultdict(list)
    for at, path in enumerate(paths):
        for word in set(path) or {""}:
            by_word[word].append(at)
    servers = [application(route.module) for route in routes]

    def candidates(module: Module, request: Request) -> list[_Candidate]:
        address = segments(request.url)
        address = (address[0].lstrip(HOLE), *address[1:]) if address and request.url[0] == HOLE else address
        address = address[1:] if address[:1] == ("",) else address
        words = [each.rstrip(HOLE) for each in address if each.strip(HOLE)]
        # Only the routes that share one of its last two words can fit, and a common word narrows nothing.
        last = [""] if request.url == "/" else words[-2:]
        lists = sorted(filter(None, map(by_word.get, last)), key=len)
        nearby = {at for each in lists if each is lists[0] or len(each) < _COMMON for at in each}
        rare = (word for word in words if len(by_word.get(word, ())) < max(10, len(routes) / 2))
        telling = not all(map(SAYS_NOTHING.fullmatch, rare))
        found = []
        for at in sorted(nearby):
            allowed = routes[at].method in ("ANY", request.method or "GET") or (request.link and not request.method)
            fits = fit(address, paths[at]) if allowed else None
            if fits and (telling or not fits.guesses) and not _is_too_loose(request, fits):
                found.append(_Candidate(at, fits, (application(module), fits.dropped, fits.added)))
        return found

    found = {pair: candidates(*pair) for pair in requests}
    votes: Counter[Hashable] = Counter()  # for each setup, each pair of a client and a server, and each client
    for (module, _), options in found.items():
        plain = [each for each in options if not each.fit.guesses]
        plain = [each for each in plain if each.fit.by_prefix_alone] or plain
        most = max((each.fit.literals for each in plain), default=0)
        sure = [each for each in plain if each.fit.literals == most]
        votes.update({each.setup for each in sure} | {(application(module), servers[each.route]) for each in sure})
        votes[application(module)] += bool(sure)

    def chosen(module: Module, request: Request, options: list[_Candidate]) -> list[int]:
        client = application(module)

        def rank(each: _Candidate) -> tuple[int, ...]:
            same_ending = request.url.partition("?")[0].endswith("/") == routes[each.route].path.endswith("/")
            return (
                -each.fit.guesses,
                each.fit.literals,
                votes[each.setup],
                votes[client, servers[each.route]],
                same_ending,
            )

        def is_likely(each: _Candidate) -> bool:
            if not each.fit.by_prefix_alone:
                return votes[each.setup] >= max(_ENOUGH, votes[client] / 4)
            return each.fit.is_exact or votes[each.setup] >= max(1, min(_ENOUGH, votes[client] / 8))

        likely = list(filter(is_likely, options))
        if sum(bool(each.fit.guesses) for each in likely) > _MAX_GUESSES:
            likely = [each for each in likely if not each.fit.guesses]
        best = max(map(rank, likely), default=())
        return [each.route for each in likely if rank(each) == best]

    return {pair: chosen(*pair, options) for pair, options in found.items()}
