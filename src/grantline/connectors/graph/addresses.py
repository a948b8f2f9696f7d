"""Compares an address with a route's path."""

import re
from typing import NamedTuple

from grantline.connectors.graph.model import HOLE

_PARAMETER = re.compile(r"\$?\{[^}]*\}|<[^>]*>|^:\w+\??|\*+\w*")
_REST = re.compile(r"\{\w+:path\}|\{\*\w+\}|\*\*?\w*")
_ALL_THE_REST = HOLE * 2
"""A parameter that takes any number of segments."""


class Fit(NamedTuple):
    literals: int
    """Segments that are spelt the same in both."""
    guesses: int
    """Unknown segments of the address that would have to be a literal of the route."""
    dropped: tuple[str, ...]
    """The start of the address that the route lacks, as when a proxy takes it off."""
    added: tuple[str, ...]
    """The start of the route that the address lacks, as when a base address holds it."""

    @property
    def is_exact(self) -> bool:
        return not (self.dropped or self.added or self.guesses)

    @property
    def by_prefix_alone(self) -> bool:
        """Whether one of the two is simply the end of the other."""
        return not (self.dropped and self.added) and HOLE not in self.added


def segments(address: str) -> tuple[str, ...]:
    """Of its path. A parameter, however it is written, becomes `HOLE`."""
    path = re.sub(r"^(?:[\w\0]+:)?//[^/]*", "", re.split(r"(?<!\{)[?#]", address.strip())[0])
    return tuple(
        _ALL_THE_REST if _REST.fullmatch(each) else re.sub("\0+", HOLE, _PARAMETER.sub(HOLE, each))
        for each in path.split("/")
        if each not in ("", ".", "..")
    )


def fit(address: tuple[str, ...], route: tuple[str, ...]) -> Fit | None:
    """Lines the two up from their ends, as far as they agree."""
    if route[-1:] == (_ALL_THE_REST,):
        route = (*route[:-1], HOLE)
        if len(address) > len(route):
            address = (*address[: len(route) - 1], HOLE)
    literals = guesses = shared = 0
    for given, wanted in zip(reversed(address), reversed(route), strict=False):
        if HOLE not in wanted and given.rstrip(HOLE) == wanted:  # an unknown ending is usually the query
            literals += 1
        elif HOLE not in wanted:
            if HOLE not in given or not _covers(given, wanted):
                break
            guesses += 1
        elif HOLE not in given and not _covers(wanted, given):
            break
        shared += 1
    dropped, added = address[: len(address) - shared], route[: len(route) - shared]
    return Fit(literals, guesses, dropped, added) if literals or not (dropped or added or guesses) else None


def _covers(pattern: str, text: str) -> bool:
    start, *_, end = pattern.split(HOLE)
    return text.startswith(start) and text.endswith(end)
