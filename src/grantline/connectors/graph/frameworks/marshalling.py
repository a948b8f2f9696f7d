"""Flask-RESTful and RESTX: marshalling a row reads the relations that are among its fields."""

from grantline.connectors.graph.frameworks.python_decorators import decorated
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.values import Frame, Items, Opaque, Value, entries, entry, flatten, instances


class Marshalling(Framework):
    languages = ("python",)
    libraries = ("flask_rest",)

    def library_call(self, site: LibrarySite) -> Value | None:
        if site.name == "marshal":
            self._read(site.arguments.get(0, "data"), site.arguments.get(1, "fields"), site.frame, site.line)
        return None

    def finish(self) -> None:
        for function, decorators in decorated(self.program):
            for given in (each.arguments for each in decorators if each.name.startswith("marshal_")):
                for frame in self.program.readings.frames_of(function.fact):
                    self._read(frame.result, given.get(0, "fields"), frame, given.line)

    def _read(self, source: Value | None, fields: Value | None, frame: Frame, line: int, depth: int = 8) -> None:
        if not depth or not source:
            return
        for each in flatten(fields):
            if isinstance(each, Opaque) and each.arguments:  # a model, a list or a nested field
                self._read(source, Items(each.arguments.positional), frame, line, depth - 1)
            for name, field in entries(each).items():
                self._read(self._value(source, name, field, frame, line), field, frame, line, depth - 1)

    def _value(self, source: Value, name: str, field: Value, frame: Frame, line: int) -> Value:
        """What a field takes from a mapping or a row."""
        if found := next(filter(None, (entry(record, name) for record in flatten(source))), None):
            return found
        stated = isinstance(field, Opaque) and field.arguments and field.arguments.text(None, "attribute")
        for step in (stated or name).split("."):
            source = Items([self.program.member(row, step, frame, line) for row in instances(source)])
        return source
