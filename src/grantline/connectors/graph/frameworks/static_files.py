"""Handlers that only serve the front end's own files, which are left out like any static folder."""

import re

from grantline.connectors.graph.frameworks.findings import Access, Route, Statement
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Frame, Value, walk

_SENDS = frozenset(("send_from_directory", "send_static_file", "send_file", "sendFile", "FileResponse"))
_PATH = re.compile(r"/(?:\*|\{[\w:]+\}|favicon\.ico|robots\.txt|(?:static|assets)/.*)?")


class StaticFiles(Framework):
    languages = ("python", "script")

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._senders: set[Frame] = set()

    def library_call(self, site: LibrarySite) -> Value | None:
        if site.name in _SENDS or (site.name == "render_template" and site.arguments.all == ["index.html"]):
            self._senders.add(site.frame)
        return None

    def finish(self) -> None:
        self.program.findings[:] = [each for each in self.program.findings if not self._is_static(each)]

    def _is_static(self, route: object) -> bool:
        if not isinstance(route, Route) or not _PATH.fullmatch(route.path):
            return False
        reached = walk(route.frames)
        has_data = any(type(each) in (Access, Statement) for frame in reached for each in frame.findings)
        return not has_data and not self._senders.isdisjoint(reached)
