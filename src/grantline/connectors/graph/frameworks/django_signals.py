"""Django's signals. What their receivers touch is indirect."""

from typing import NamedTuple

from grantline.connectors.graph.frameworks.django_models import Models
from grantline.connectors.graph.frameworks.findings import Around
from grantline.connectors.graph.frameworks.python_decorators import decorated
from grantline.connectors.graph.resolver.framework import Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Frame, Opaque, Value, flatten

_OF_MODELS = {
    "post_save": "save",
    "pre_save": "save",
    "post_delete": "delete",
    "pre_delete": "delete",
    "m2m_changed": "link",
}


class Sent(NamedTuple):
    signal: Value
    """The project's own, or what happened to a row."""
    table: str | None
    frame: Frame
    line: int


class Signals:
    def __init__(self, program: Program, models: Models) -> None:
        self._program, self._models = program, models
        self._receivers: list[tuple[Value | None, Value, Value | None, Frame]] = []
        self.sent: list[Sent] = []

    def call(self, signal: Opaque, site: Site) -> None:
        if site.name == "connect" and (signal.name == "Signal" or signal.name in _OF_MODELS):
            self._receivers.append((site.arguments.get(0), signal, site.arguments.get(1, "sender"), site.frame))
        elif site.name.startswith("send") and signal.name == "Signal":
            self.sent.append(Sent(signal, None, site.frame, site.line))

    def deliver(self) -> None:
        for function, decorators in decorated(self._program):
            for given in (each.arguments for each in decorators if each.name == "receiver"):
                sender = given.get(None, "sender")
                self._receivers += [(function, signal, sender, function.scope) for signal in flatten(given.get(0))]
        heard = [
            (
                _OF_MODELS.get(getattr(signal, "name", ""), signal),
                sender and (self._models.table(self._models.resolve(sender, near)) or "?"),
                self._program.enter(callback),
            )
            for receiver, signal, sender, near in self._receivers
            if receiver and not near.module.test
            for callback in self._program.callbacks.within(receiver, near)
        ]
        for signal, table, entered in heard:
            for each in self.sent:
                if each.signal == signal and (table is None or each.table in (None, table)):
                    each.frame.findings.append(Around(entered, each.line))
