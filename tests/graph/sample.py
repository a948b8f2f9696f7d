"""Maps a small application in the test's own process, which is quicker than through a gateway."""

from textwrap import dedent

from grantline.connectors.graph.indexing.assembly import assemble
from grantline.connectors.graph.languages import is_test, language_of
from grantline.connectors.graph.languages.parsing import parse
from grantline.connectors.graph.resolver.values import Module


class Sample:
    def __init__(self, files):
        sources = {name: parse(language_of(name), dedent(text).lstrip("\n")) for name, text in files.items()}
        self.map = assemble([Module("app", name, source, is_test(name)) for name, source in sources.items()])
        assert self.map.problems == []
        self.routes = {chain.name: chain for chain in self.map.chains}

    def tables(self, route):
        """`READS > WRITES ~ INDIRECT`, and `?` if something is unresolved."""
        chain, parts = self.routes[route], []
        for mark, kind in (("", "read"), (">", "write"), ("~", "indirect")):
            if names := sorted(hop.name for hop in chain.hops if hop.kind == kind):
                parts += [mark, *names]
        return " ".join([*parts, "?" * bool(chain.unresolved)]).strip()

    def callers(self, route):
        return self._names(hop.file for hop in self.routes[route].requests)

    def pages(self, route):
        return self._names(self.routes[route].pages)

    def _names(self, files):
        return " ".join(sorted(self.map.files[at].path.rpartition("/")[2] for at in files))
