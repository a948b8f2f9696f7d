"""Marshmallow: loading runs a schema's validators, and dumping reads the relations that it has fields for."""

import re
from collections.abc import Iterator

from grantline.connectors.graph.frameworks.findings import Gap
from grantline.connectors.graph.frameworks.python_decorators import decorated
from grantline.connectors.graph.frameworks.sqlalchemy import LIBRARY, SqlAlchemy
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Items,
    Opaque,
    Value,
    flatten,
    instances,
    is_true,
    options,
    texts,
)

_BASES = ("Schema", "SQLAlchemySchema", "SQLAlchemyAutoSchema", "ModelSchema")
_LOAD_HOOKS = ("validates", "validates_schema", "pre_load", "post_load")
_DUMP_HOOKS = ("pre_dump", "post_dump")
_TAKES_INPUT = re.compile(r"body|arg|input|accept|expect|valid|load|pars|request")
_NESTED = ("Nested", "Pluck")
_MAX_DEPTH = 4


class Marshmallow(Framework):
    languages = ("python",)
    libraries = ("marshmallow", "apiflask")

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._made: dict[tuple[Class, Frame], Arguments] = {}
        """The last call of a class in a function, for the options in `Schema(only=…)`."""

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        if type(site.callee) is Class and (site.arguments.keywords or (site.callee, site.frame) in self._made):
            self._made[site.callee, site.frame] = site.arguments

    def library_call(self, site: LibrarySite) -> Value | None:
        if site.name in ("load", "loads", "validate"):
            for schema in self._schemas(site.receiver):
                self._load(schema, site.frame, site.line)
                if site.name != "validate" and (row := self._row(schema, site)):
                    return row
        elif site.name in ("dump", "dumps", "jsonify"):
            for schema in self._schemas(site.receiver):
                made = self._made.get((schema.cls, site.frame))
                self._dump(schema, site.arguments.get(0), site.frame, site.line, made)
        return None

    def _row(self, schema: Instance, site: Site) -> Value | None:
        """What a schema loads, if that is a row. It changes the one that it is given."""
        classes, model = self.program.classes, self._meta(schema, "model")
        if not isinstance(model, Class):
            return None
        if not is_true(self._meta(schema, "load_instance")) and not classes.extends(schema, "ModelSchema"):
            return None
        made = self._made.get((schema.cls, site.frame))
        if site.arguments.get(None, "instance") or (made and made.get(None, "instance")):
            self.program.framework(SqlAlchemy).change(model, "update", site.frame, site.line)
        return Opaque("row", site.callee, site.arguments, LIBRARY, classes.instance(model))

    def finish(self) -> None:
        """A decorator that is given a schema applies it to the request, or else to the result."""
        for function, decorators in decorated(self.program):
            for each in decorators:
                if not function.fact.body or "doc" in each.name:
                    continue
                for schema in self._schemas(Items(each.arguments.all)):
                    for frame in self.program.readings.frames_of(function.fact):
                        if _TAKES_INPUT.search(each.name):
                            self._load(schema, frame, each.arguments.line)
                        else:
                            self._dump(schema, frame.result, frame, each.arguments.line)

    def _schemas(self, value: Value | None) -> list[Instance]:
        classes = self.program.classes
        found = (classes.instance(each) if isinstance(each, Class) else each for each in flatten(value))
        return [each for each in found if isinstance(each, Instance) and classes.extends(each, *_BASES)]

    def _meta(self, schema: Instance, name: str) -> Value | None:
        meta = self.program.classes.attribute(schema, "Meta")
        return self.program.classes.attribute(meta, name) if isinstance(meta, Class) else None

    def _keeps(self, schema: Instance, name: str, made: Arguments | None) -> bool:
        chosen = made.keywords if made else {}
        only = texts(chosen.get("only")) or texts(self._meta(schema, "fields"))
        excluded = texts(chosen.get("exclude")) + texts(self._meta(schema, "exclude"))
        return name not in excluded and (not only or name in (each.partition(".")[0] for each in only))

    def _fields(self, schema: Instance, unless: str, made: Arguments | None) -> Iterator[tuple[str, str, Arguments]]:
        """Each field's name, kind and arguments. A list is of its element's kind."""
        classes = self.program.classes
        for name in classes.fields(schema):
            field = classes.attribute(schema, name)
            if not (isinstance(field, Opaque) and field.arguments and self._keeps(schema, name, made)):
                continue
            kind, given = field.name, field.arguments
            if not is_true(given.get(None, unless)):
                if kind == "List" and isinstance(inner := given.get(0), Opaque) and inner.arguments:
                    kind, keywords = inner.name, given.keywords | inner.arguments.keywords
                    given = Arguments(inner.arguments.positional, keywords, given.frame, given.line)
                yield name, kind, given

    def _nested(self, given: Arguments, frame: Frame, line: int) -> list[Instance]:
        target = given.get(0, "nested")
        if any(value is target for scope in given.frame.scopes() for value in scope.given):
            target = None  # a class that a function makes is read once, for its first caller
        elif isinstance(target, Function):
            target = self.program.enter(target).result
        elif isinstance(target, str):
            if target == "self":
                return self._schemas(given.frame.cls)
            target = self.program.classes.named(target.rpartition(".")[2], given.frame)
        if not (found := self._schemas(target)) and not isinstance(target, Class):
            frame.findings.append(Gap("a nested schema is chosen at run time", line))
        return found

    def _run(self, schema: Instance, callback: Value | None, given: list[Value], frame: Frame, line: int) -> None:
        """A callback is a function, or the name of one of the schema's methods."""
        for each in flatten(callback):
            for function in self.program.classes.nearest_methods(schema, each) if isinstance(each, str) else [each]:
                if isinstance(function, Function):
                    frame.calls.setdefault(self.program.enter(function, Arguments(given, {}, frame, line)), line)

    def _hooks(self, schema: Instance, names: tuple[str, ...]) -> Items:
        """The names of the methods with these decorators."""
        methods = self.program.classes.all_methods(schema)
        return Items([each.fact.name for each in methods if self.program.decorator_of(each, *names)])

    def _load(self, schema: Instance, frame: Frame, line: int, depth: int = _MAX_DEPTH) -> None:
        self._run(schema, self._hooks(schema, _LOAD_HOOKS), [], frame, line)
        if is_true(self._meta(schema, "load_instance")) and not isinstance(self._meta(schema, "model"), Class):
            frame.findings.append(Gap("the schema may load or change rows itself", line))
        for _, kind, given in self._fields(schema, "dump_only", schema.arguments):
            for name in ("validate", "deserialize"):
                self._run(schema, given.get(None, name), [], frame, line)
            if kind in _NESTED and depth:
                for inner in self._nested(given, frame, line):
                    self._load(inner, frame, line, depth - 1)

    def _dump(
        self,
        schema: Instance,
        source: Value | None,
        frame: Frame,
        line: int,
        made: Arguments | None = None,
        depth: int = _MAX_DEPTH,
    ) -> None:
        program, made = self.program, made or schema.arguments
        model = self._meta(schema, "model")
        rows: list[Value] = [program.classes.instance(model)] if isinstance(model, Class) else [*instances(source)]
        rows = rows or [each for each in options(source) if not isinstance(each, Opaque)]
        self._run(schema, self._hooks(schema, _DUMP_HOOKS), rows[:1], frame, line)
        implied = texts(self._meta(schema, "fields")) + texts(self._meta(schema, "additional"))
        if isinstance(model, Class) and is_true(self._meta(schema, "include_relationships")):
            implied += program.classes.fields(model)
        for name in implied:
            if self._keeps(schema, name, made) and name not in program.classes.fields(schema):
                for row in rows:
                    program.member(row, name, frame, line)
        for name, kind, given in self._fields(schema, "load_only", made):
            if kind in ("Method", "Function"):
                self._run(schema, given.get(0, "serialize"), rows[:1], frame, line)
                continue
            values = rows
            for step in (given.text(None, "attribute") or name).split("."):
                values = [program.member(each, step, frame, line) for each in values]
            if kind in _NESTED and not rows:
                frame.findings.append(Gap(f"the type of what {schema.cls.name} dumps is not known", line))
            if kind == "Nested" and depth:
                for inner in self._nested(given, frame, line):
                    self._dump(inner, Items(values) if values else None, frame, line, given, depth - 1)
