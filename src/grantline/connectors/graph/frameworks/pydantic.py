"""Pydantic: a schema that is filled from a row reads the relations that it has fields for."""

from functools import cache

from grantline.connectors.graph.frameworks.findings import Access, found_in
from grantline.connectors.graph.frameworks.sqlalchemy import SqlAlchemy
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Class,
    Frame,
    Instance,
    Opaque,
    Record,
    Value,
    flatten,
    instances,
    walk,
)

_FILLS = frozenset(("model_validate", "from_orm", "parse_obj", "validate_python", "parse_obj_as"))
_BASES = ("BaseModel", "SQLModel", "GenericModel", "RootModel", "CamelModel", "Schema")


class Pydantic(Framework):
    languages = ("python",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._fields = cache(self._fields_of)

    def library_call(self, site: LibrarySite) -> Value | None:
        if site.name not in _FILLS:
            return None
        named = site.arguments.get(0) if site.name == "parse_obj_as" else site.receiver
        if isinstance(named, Opaque) and named.name == "TypeAdapter" and named.arguments:
            named = named.arguments.get(0)
        for schema in (schemas := self._schemas(named, site.frame)):
            self._fill(schema, site.arguments.get(-1), site.frame, site.line, set())
        return schemas[0] if schemas and isinstance(named, Class) else None

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        """`Page(rows=…)` fills the schemas within it."""
        is_filled = type(site.callee) is Class and site.arguments.keywords and site.frame.function
        if is_filled and type(result) is Instance and self.program.classes.extends(result, *_BASES):
            self._fill(result, Record(site.arguments.keywords, site.frame), site.frame, site.line, set())

    def respond(self, declared: Value, frame: Frame, line: int) -> None:
        """Where a wrapper hides what a handler returns, a schema is of the model that is in its name."""
        models, seen = self.program.framework(SqlAlchemy).models, set[tuple[Class, Class]]()
        schemas = self._schemas(declared, frame)
        for schema in schemas:
            self._fill(schema, frame.result, frame, line, seen)
        if seen or not schemas or frame.result is None:
            return
        is_filled = any(each.cls is schemas[0].cls and not each.type_arguments for each in instances(frame.result))
        if is_filled or getattr(frame.result, "name", "").endswith("Response"):
            return
        touched = {access.table for each in walk([frame]) for access in found_in(each, Access)}
        used = [cls for cls, table in models.known.items() if table in touched]
        inner = (each for outer in schemas for _, _, some in self._fields(outer) for each in some)
        for schema in (*schemas, *inner):
            if named := [cls for cls in used if cls.name.removesuffix("Model") in schema.cls.name]:
                row = self.program.classes.instance(max(named, key=lambda cls: len(cls.name)))
                self._fill(schema, row, frame, line, seen)

    def _schemas(self, declared: Value | None, scope: Frame) -> list[Instance]:
        """With those that a generic one is given, as in `Reply[list[Item]]`."""
        classes = self.program.classes
        found = instances(self.program.types.of_type(declared, scope)) if declared else []
        if isinstance(declared, Opaque) and isinstance(declared.of, Class) and declared.arguments:
            found += [each for inner in declared.arguments.positional for each in self._schemas(inner, scope)]
        return [each for each in found if classes.extends(each, *_BASES)]

    def _fields_of(self, schema: Instance) -> list[tuple[str, str, list[Instance]]]:
        """Each one's name, the attribute that it reads, and its own schemas."""
        program, found = self.program, []
        for name, (variable, body) in program.classes.fields(schema).items():
            made = program.classes.attribute(schema, name)
            alias = isinstance(made, Opaque) and made.arguments and made.arguments.text(None, "validation_alias")
            if variable.type:
                found.append((name, alias or name, self._schemas(program.value(variable.type, body), body)))
        return found

    def _fill(
        self, schema: Instance, source: Value | None, frame: Frame, line: int, seen: set[tuple[Class, Class]]
    ) -> None:
        program, orm = self.program, self.program.framework(SqlAlchemy)
        for cls in orm.rows(source):
            if (schema.cls, cls) not in seen and not orm.models.table(schema.cls):
                seen.add((schema.cls, cls))
                for _, attribute, inner in self._fields(schema):
                    value = program.member(program.classes.instance(cls), attribute, frame, line)
                    for each in inner:
                        self._fill(each, value, frame, line, seen)
        for record in flatten(source):
            if isinstance(record, Record) and any(map(orm.rows, record.entries.values())):
                for name, _, inner in self._fields(schema):
                    if orm.rows(record.entries.get(name)):
                        for each in inner:
                            self._fill(each, record.entries[name], frame, line, seen)
