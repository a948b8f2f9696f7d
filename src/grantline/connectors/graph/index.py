"""A map, with the look-ups that questions need."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from grantline.connectors.graph.addresses import segments
from grantline.connectors.graph.model import CodeMap


class Step(NamedTuple):
    depth: int
    previous: int


def _keyword(template: str) -> str:
    """A word that each of a message's lines holds, which rules most messages out quickly."""
    return max(re.split(r"[{%\0]", template)[0].split(), key=len, default="")


class Index:
    def __init__(self, code_map: CodeMap) -> None:
        self.map = code_map
        self.version: str | None = None
        self.problems: list[str] = []
        self.by_name: dict[str, list[int]] = defaultdict(list)
        self.by_file: dict[int, list[int]] = defaultdict(list)
        self.callers: dict[int, list[int]] = defaultdict(list)
        self.unresolved_calls: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self.files_named: dict[str, list[int]] = defaultdict(list)
        self.chains_from: dict[int, list[int]] = defaultdict(list)
        self.pages_from: dict[int, list[int]] = defaultdict(list)
        self.paths = [segments(chain.path) for chain in code_map.chains]
        self.keywords = [_keyword(each.template) for each in code_map.messages]
        self._names_repos = len({file.repo for file in code_map.files}) > 1
        for at, symbol in enumerate(code_map.symbols):
            self.by_file[symbol.file].append(at)
            name = symbol.name if symbol.kind == "module" else symbol.name.rpartition(".")[2]
            self.by_name[name.lower()].append(at)
            for callee in symbol.calls:
                self.callers[callee].append(at)
            for name, line in symbol.unresolved.items():
                self.unresolved_calls[name].append((at, line))
        for at, file in enumerate(code_map.files):
            self.files_named[file.path.rpartition("/")[2]].append(at)
        for at, chain in enumerate(code_map.chains):
            for entry in chain.entries:
                self.chains_from[entry].append(at)
        for page in code_map.pages:
            for entry in page.entries:
                self.pages_from[entry].append(page.file)

    def path(self, file: int) -> str:
        return self.map.files[file].path

    def files_ending(self, path: str) -> list[int]:
        """Those whose path is this one, or ends with it after a slash."""
        named = self.files_named.get(path.rpartition("/")[2], ())
        return [at for at in named if f"/{self.path(at)}".endswith(f"/{path}")]

    def place(self, name: str, file: int, line: int) -> dict[str, Any]:
        place = {"name": name, "file": self.path(file), "line": line}
        return place | {"repo": self.map.files[file].repo} if self._names_repos else place

    def spread(self, starts: Iterable[int], upward: bool, limit: int | None = None) -> dict[int, Step]:
        """The symbols that lead to these, or that these lead to, nearest first."""
        reached = {start: Step(0, start) for start in starts}
        level, depth = list(reached), 0
        while level and depth != limit:
            depth, previous, level = depth + 1, level, []
            for at in previous:
                for other in self.callers.get(at, ()) if upward else self.map.symbols[at].calls:
                    if other not in reached:
                        reached[other] = Step(depth, at)
                        level.append(other)
        return reached

    def reached_from(self, symbols: Iterable[int]) -> tuple[list[str], list[str]]:
        """The routes and the pages that lead to any of these."""
        above = self.spread(symbols, upward=True)
        reaching = dict.fromkeys(at for each in above for at in self.chains_from.get(each, ()))
        chains = [self.map.chains[at] for at in reaching]
        pages = [
            *(page for chain in chains for page in chain.pages),
            *(page for each in above for page in self.pages_from.get(each, ())),
        ]
        return [chain.name for chain in chains], sorted({self.path(page) for page in pages})
