"""Flask-RESTful and RESTX: marshalling a row reads the relations that are among its fields."""

from grantline.connectors.graph.frameworks.python_web import decorated
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.values import Frame, Items, Opaque, Record, Value, entry, flatten, instances


class Marshalling(Framework):
    languages = ("python",)
    libraries = ("flask_rest",)

    def library_call(self, site: Site) -> Value | None:
        if site.name == "marshal":
            self._read(site.arguments.get(0, "data"), site.arguments.get(1, "fields"), site.frame, site.line)
        return None

    def finish(self) -> None:
        for function, decorators in decorated(self.program):
            for given in (each.arguments for each in decorators if each.name.startswith("marshal_")):
                for frame in self.program.readings.frames_of(function.fact):
                    self._read(frame.result, given.get(0, "fields"), frame, given.line)

    def _read(self, source: Value | None, fields: Value | None, frame: Frame, line: int, depth: int = 8) -> None:
        for each in flatten(fields) if depth and source else ():
            if isinstance(each, Opaque) and each.arguments:  # a model, a list or a nested field
                self._read(source, Items(each.arguments.positional), frame, line, depth - 1)
            for name, field in each.entries.items() if isinstance(each, Record) else ():
                stated = (
                    field.arguments.text(None, "attribute") if isinstance(field, Opaque) and field.arguments else None
                )
                inner = next(filter(None, (entry(record, name) for record in flatten(source))), source)
                for step in (stated or name).split(".") if inner is source else ():
                    inner = Items([self.program.member(row, step, frame, line) for row in instances(inner)])
                self._read(inner, field, frame, line, depth - 1)
