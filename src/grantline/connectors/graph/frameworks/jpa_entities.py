"""JPA's entities: their tables, their relations, and where an object of one came from."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import Table, touch
from grantline.connectors.graph.frameworks.spelling import snake_case
from grantline.connectors.graph.frameworks.spring_settings import setting
from grantline.connectors.graph.model import bare
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Instance,
    Opaque,
    Value,
    constants,
    instances,
    is_true,
)

LIBRARY = "jpa"
STORED, NEW, SENT = "stored", "new", "sent"
"""An entity was loaded; or made empty, and is filled in where that can be seen; or made whole, as of a request."""
SAVING, DELETING = frozenset(("ALL", "PERSIST", "MERGE")), frozenset(("ALL", "REMOVE"))
_TO_MANY = ("OneToMany", "ManyToMany", "ElementCollection")
_KINDS = ("ManyToOne", "OneToOne", *_TO_MANY)


class Relation(NamedTuple):
    target: Class | None
    link: str | None
    """The table between the two."""
    owns: bool
    many: bool
    eager: bool
    cascades: frozenset[str]


class Entities:
    def __init__(self, program: Program) -> None:
        self._program, self._classes = program, program.classes
        self.tables, self.relations = cache(self._tables_of), cache(self._relations_of)
        self.annotations = cache(self._annotations_of)

    def _tables_of(self, cls: Class | None) -> list[str]:
        """Its own first. Joined inheritance gives it its ancestors' too."""
        if not cls or not cls.fact.decorators:
            return []
        program = self._program
        is_jdbc = any("data.relational" in each.module for each in cls.module.source.imports.values())
        marks = ("Entity", "Table") if is_jdbc else ("Entity",)
        entities = [
            (body.cls, found)
            for body in self._classes.lineage(cls)
            if body.cls and (found := program.decorator(body.cls.fact.decorators, body, *marks))
        ]
        if not entities or entities[0][0] is not cls:
            return []
        root = entities[-1][0]
        strategy = program.decorator_of(root, "Inheritance")
        stated = constants(strategy.get(None, "strategy")) if strategy else []
        owners = entities if "JOINED" in stated else entities[:1] if "TABLE_PER_CLASS" in stated else entities[-1:]
        found_names = []
        for owner, entity in owners:
            table = program.decorator(owner.fact.decorators, self._classes.lineage(owner)[0], "Table")
            named = (table and table.text(0, "name", "value")) or entity.text(None, "name") or owner.name
            found_names.append(self._physical(named, cls))
        return found_names

    def _physical(self, name: str, near: Class) -> str:
        """Spring Boot puts even a stated name in snake case."""
        strategy = setting(self._program, "spring.jpa.hibernate.naming.physical-strategy", near.module) or ""
        return bare(name) if "Standard" in strategy or name.isupper() else snake_case(bare(name))

    def table(self, cls: Class | None) -> str | None:
        return next(iter(self.tables(cls)), None)

    def of(self, value: Value | None) -> list[Instance]:
        """The entities that a value is or holds."""
        return [each for each in instances(value) if self.tables(each.cls)]

    def named(self, name: str, near: Frame) -> Class | None:
        found = self._classes.named(name, near) if name[:1].isupper() else None
        return next(filter(self.tables, (found, *self._classes.all_named(name))), None)

    def _annotations_of(self, cls: Class, name: str) -> dict[str, Arguments]:
        """Of a property, on its field or its getter."""
        if not (field := self._classes.fields(cls).get(name)):
            return {}
        variable, body = field
        getters = body.cls.methods.get(f"get{name[:1].upper()}{name[1:]}", []) if body.cls else []
        written = variable.decorators + [each for getter in getters for each in getter.decorators]
        return {each.name: each.arguments for each in self._program.decorators(written, body)}

    def _relations_of(self, cls: Class) -> dict[str, Relation]:
        if not self.tables(cls):
            return {}
        found = {}
        for name in self._classes.fields(cls):
            annotations = self.annotations(cls, name)
            if not (kind := next((each for each in _KINDS if each in annotations), None)):
                continue
            given, many = annotations[kind], kind in _TO_MANY
            target = next((each.cls for each in self.of(self._classes.field(cls, name))), None)
            mapped_by = given.text(None, "mappedBy")
            link = self._link(target, mapped_by) if target and mapped_by else self._link(cls, name)
            eager = (constants(given.get(None, "fetch")) or ["LAZY" if many else "EAGER"]) == ["EAGER"]
            cascades = frozenset(constants(given.get(None, "cascade")))
            if is_true(given.get(None, "orphanRemoval")) or (many and "OnDelete" in annotations):
                cascades |= {"REMOVE"}
            found[name] = Relation(target, link, not mapped_by, many, eager, cascades)
        return found

    def _link(self, owner: Class, name: str) -> str | None:
        annotations = self.annotations(owner, name)
        join = annotations.get("JoinTable") or annotations.get("CollectionTable")
        if join and (named := join.text(None, "name")):
            return self._physical(named, owner)
        by_column = "JoinColumn" in annotations or "JoinColumns" in annotations
        is_implied = any(kind in annotations for kind in _TO_MANY) and not by_column
        return f"{self.table(owner)}_{snake_case(name)}" if is_implied else None

    def all(self) -> list[Class]:
        return list(filter(self.tables, self._classes.written_in("java")))

    def described(self, cls: Class) -> Iterator[Table]:
        columns, relations = [], self.relations(cls)
        for name in self._classes.fields(cls):
            named = self.annotations(cls, name).get("Column") or self.annotations(cls, name).get("JoinColumn")
            implied = f"{snake_case(name)}_id" if name in relations else snake_case(name)
            columns.append(bare((named and named.text(None, "name")) or implied))
        yield Table(self.tables(cls)[0], frozenset(columns))
        yield from (Table(each.link, frozenset()) for each in relations.values() if each.link)

    def row(self, cls: Class, origin: str) -> Instance:
        """The one that stands for every entity of that origin. Its relations lead to others of the same."""
        if not (found := cls.instances.get(origin)):
            found = cls.instances[origin] = Instance(cls, [], origin=origin)
            for name, relation in self.relations(cls).items():
                inner = self.row(relation.target, origin) if relation.target else None
                if relation.many:
                    found.fields[name] = Opaque(name, found, None, LIBRARY, inner)
                elif inner and origin != NEW:  # a new one may be given a stored one
                    found.fields[name] = inner
        return found

    def loaded(self, cls: Class | None, seen: set[Class]) -> Iterator[str | None]:
        """The tables that loading an entity reads."""
        if cls and cls not in seen:
            seen.add(cls)
            yield from self.tables(cls)
            for relation in self.relations(cls).values():
                if relation.eager:
                    yield from (relation.link, *self.loaded(relation.target, seen))

    def written(self, cls: Class | None, cascades: frozenset[str], seen: set[Class]) -> Iterator[str | None]:
        """The tables that `SAVING` or `DELETING` an entity writes."""
        if cls and cls not in seen:
            seen.add(cls)
            yield from self.tables(cls)
            for relation in self.relations(cls).values():
                yield relation.link if relation.owns else None
                if relation.cascades & cascades:
                    yield from self.written(relation.target, cascades, seen)
            if cascades is DELETING:
                for other in self._deleted_with.get(cls, ()):
                    yield from self.written(other, cascades, seen)

    @cached_property
    def _deleted_with(self) -> dict[Class | None, list[Class]]:
        """By `@OnDelete` on the side that has the key."""
        found: dict[Class | None, list[Class]] = {}
        for cls in self.all():
            for name, relation in self.relations(cls).items():
                if not relation.many and "OnDelete" in self.annotations(cls, name):
                    found.setdefault(relation.target, []).append(cls)
        return found

    def follow(
        self, entity: Class | None, path: list[str], frame: Frame, line: int, loads: bool = True
    ) -> Class | None:
        """Reads the relations along a path. A join that only filters `loads` no eager relations."""
        for step in path:
            if not entity or not (relation := self.relations(entity).get(step)):
                return None
            entity = relation.target
            touch(frame, [relation.link, *(self.loaded(entity, set()) if loads else self.tables(entity))], "read", line)
        return entity
