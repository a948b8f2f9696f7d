"""What one function of a Python server keeps on `g` or on the request, for those that run after it."""

from grantline.connectors.graph.resolver.framework import Framework
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import BUILT_IN, Frame, Instance, Opaque, Value, instances

_HOLDERS = frozenset(("g", "state", "request", "Request"))


class RequestState(Framework):
    languages = ("python",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._kept: dict[tuple[str, str], Instance] = {}

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        if type(of) is Opaque and of.name in _HOLDERS and not frame.module.test:
            for each in instances(value)[:1]:
                self._kept.setdefault((of.name.lower(), name), each)

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if type(of) is Opaque and of.name in _HOLDERS and (kept := self._kept.get((of.name.lower(), name))):
            return Opaque(name, of, None, of.library or BUILT_IN, kept)
        return None
