"""Prisma."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import Access, Gap, Operation, Table
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.modules import closeness
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    UNKNOWN,
    Arguments,
    Frame,
    Instance,
    Module,
    Opaque,
    Record,
    Value,
    entries,
    entry,
    flatten,
    is_true,
)

_TEXT_OR_COMMENT = re.compile(r'("[^"\n]*")|//.*')
_MODEL = re.compile(r"^\s*(?:model|view)\s+(\w+)\s*\{(.*?)^\s*\}", re.MULTILINE | re.DOTALL)
_FIELD = re.compile(r"^[ \t]*(\w+)[ \t]+(\w+)(\[\]|\?)?(.*)", re.MULTILINE)
_READS = re.compile(r"find(?:Unique|First|Many)(?:OrThrow)?|count|aggregate|groupBy")
_WRITES = re.compile(r"(?:create|update|delete)(?:Many(?:AndReturn)?)?|upsert|connectOrCreate")
_ONLY_PRISMA = re.compile(r"find(?:Unique|First|Many)(?:OrThrow)?|createMany")
_MAX_DEPTH = 12
_DELEGATE, _ROWS = "prisma model", "prisma rows"
_LINKS = ("connect", "disconnect", "set")
_HOLD_WRITES, _HOLD_READS = ("data", "create", "update"), ("where", "select", "include")

_Touch = tuple[str, Operation]


class _Field(NamedTuple):
    type: str
    arity: str
    attributes: str

    @property
    def is_list(self) -> bool:
        return self.arity == "[]"

    @property
    def relation(self) -> str:
        named = re.search(r'@relation\((?:[^)]*name:)?\s*"(\w+)"', self.attributes)
        return named[1] if named else ""

    @property
    def is_cleared_on_delete(self) -> bool:
        """By its rule, or by the default of an optional relation."""
        by_default = self.arity == "?" and "onDelete" not in self.attributes
        return by_default or bool(re.search(r"onDelete:\s*Set", self.attributes))

    @property
    def has_key(self) -> bool:
        return "fields:" in self.attributes.replace(" ", "")


@dataclass(eq=False)
class _Model:
    name: str
    table: str
    module: Module
    fields: dict[str, _Field]


def _mapped(text: str, marker: str) -> str | None:
    found = re.search(rf'(?<!@){marker}\(\s*(?:name:\s*)?"([^"]+)"', text)
    return found[1] if found else None


class Prisma(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._relations: set[str] = set()
        self._delegates: dict[str, Opaque] = {}
        self._models: dict[str, list[_Model]] = {}
        for module in (each for each in program.modules.all if each.path.endswith(".prisma")):
            for name, body in _MODEL.findall(_TEXT_OR_COMMENT.sub(r"\1", module.source.text)):
                fields = {name: _Field(*rest) for name, *rest in _FIELD.findall(body)}
                model = _Model(name, _mapped(body, "@@map") or name, module, fields)
                self._models.setdefault(name.lower(), []).append(model)
        for model in (each for models in self._models.values() for each in models):
            relations = {name for name, each in model.fields.items() if each.type.lower() in self._models}
            plain = ((name, each) for name, each in model.fields.items() if name not in relations)
            columns = frozenset(_mapped(each.attributes, "@map") or name for name, each in plain)
            program.findings.append(Table(model.table, columns))
            self._relations |= relations

    def _model(self, name: str, near: Module) -> _Model | None:
        return max(self._models.get(name.lower(), ()), key=lambda each: closeness(each.module, near), default=None)

    def tables(self, names: Iterable[str], near: Module) -> list[str]:
        return [model.table for name in names if (model := self._model(name, near))]

    def record(self, record: Record) -> None:
        """Sets apart the objects that name relations, so that a function is read again for each that it is given."""
        if named := self._relations.intersection(record.entries):
            record.entries["$relations"] = " ".join(sorted(named))

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        """A client's model stays known when it is passed on, as to a repository's base class."""
        if name.lower() not in self._models:
            return None
        client = self.program.classes.extends(of, "PrismaClient") if isinstance(of, Instance) else of
        if isinstance(client, Opaque) and client.name == "PrismaClient":
            return self._delegates.setdefault(name, Opaque(name, client, Arguments([], {}, frame, line), _DELEGATE))
        return None

    def library_call(self, site: LibrarySite) -> Value | None:
        receiver, first, near = site.receiver, site.arguments.get(0), site.frame.module
        if not self._models:
            return None
        if site.callee.name == "validator" and site.callee.arguments:
            return site.arguments.get(-1)
        if not isinstance(delegate := site.callee.of if receiver else None, Opaque):
            return None
        is_delegate = delegate.library == _DELEGATE or (delegate.of is not None and not delegate.arguments)
        model = self._model(delegate.name, near) if is_delegate or delegate.library == _ROWS else None
        if model and delegate.library == _ROWS and site.name in model.fields:  # `findUnique(…).posts()`
            found = list(self._nested(model, Record({site.name: first or UNKNOWN}, site.frame), False))
        elif model and is_delegate and (_READS.fullmatch(site.name) or _WRITES.fullmatch(site.name)):
            name = "findUnique" if self._only_links(model, entry(first, "data"), site.name) else site.name
            found = [*self._operation(model, name), *self._nested(model, first, False)]
        else:
            if _ONLY_PRISMA.fullmatch(site.name):
                site.frame.findings.append(Gap("the model of this query is not known", site.line))
            return None
        site.frame.findings += [Access(table, operation, site.line) for table, operation in found]
        return Opaque(model.name, library=_ROWS)

    def _only_links(self, model: _Model, data: Value | None, operation: str) -> bool:
        """Whether an update changes nothing but lists of related rows."""
        names = data.entries if isinstance(data, Record) and operation == "update" else ()
        fields = [model.fields.get(name) for name in names if not name.startswith("$")]
        return bool(fields) and all(each and each.is_list and each.type.lower() in self._models for each in fields)

    def _operation(self, model: _Model, name: str) -> list[_Touch]:
        if name.startswith("delete"):
            return [(table, "write") for table in self._cascade(model, set())]
        return [(model.table, "write" if _WRITES.fullmatch(name) else "read")]

    def _nested(self, model: _Model, value: Value | None, writing: bool, depth: int = _MAX_DEPTH) -> Iterator[_Touch]:
        """What the relations in a query's arguments touch."""
        for record in flatten(value) if depth else ():
            if not isinstance(record, Record):
                continue
            for name, inner in record.entries.items():
                if name == "_count" and is_true(inner) and depth < _MAX_DEPTH:
                    inner = Record({key: UNKNOWN for key, each in model.fields.items() if each.is_list}, record.frame)
                if (relation := model.fields.get(name)) and (other := self._model(relation.type, model.module)):
                    link = self._link_table(model, name, other)
                    if writing:
                        yield from self._nested_writes(other, link, relation.has_key, inner)
                    elif not (isinstance(inner, Opaque) and inner.name == "false"):
                        yield from ((table, "read") for table in (other.table, link) if table)
                    yield from self._nested(other, inner, writing, depth - 1)
                else:
                    writes = name in _HOLD_WRITES or (writing and name not in _HOLD_READS)
                    yield from self._nested(model, inner, writes, depth - 1)

    def _nested_writes(self, other: _Model, link: str | None, has_key: bool, given: Value) -> Iterator[_Touch]:
        for operation in (key for each in flatten(given) for key in entries(each) if not key.startswith("$")):
            if link:
                yield link, "write"
            if operation not in _LINKS or not (link or has_key):
                yield from self._operation(other, operation if _WRITES.fullmatch(operation) else "update")

    def _link_table(self, model: _Model, name: str, other: _Model) -> str | None:
        """Of an implicit many-to-many relation."""
        own = model.fields[name]
        opposite = (
            each for key, each in other.fields.items() if each.type == model.name and (other, key) != (model, name)
        )
        if own.is_list and any(each.is_list and each.relation == own.relation for each in opposite):
            return "_" + (own.relation or "To".join(sorted((model.name, other.name))))
        return None

    def _cascade(self, model: _Model, seen: set[_Model]) -> list[str]:
        seen.add(model)
        tables = [model.table]
        for name, relation in model.fields.items():
            if not (other := self._model(relation.type, model.module)):
                continue
            tables += filter(None, [self._link_table(model, name, other)])
            for key in other.fields.values():
                if key.type == model.name and key.has_key and key.relation == relation.relation:
                    if re.search(r"onDelete:\s*Cascade", key.attributes) and other not in seen:
                        tables += self._cascade(other, seen)
                    elif key.is_cleared_on_delete:
                        tables.append(other.table)
        return tables
