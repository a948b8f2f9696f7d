"""SQLAlchemy's models: their tables, and the relations between them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import Table
from grantline.connectors.graph.frameworks.spelling import snake_case
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.model import bare
from grantline.connectors.graph.resolver.modules import closeness
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    HOLE,
    Arguments,
    Class,
    Frame,
    Function,
    Opaque,
    Value,
    constants,
    entries,
    first_text,
    flatten,
    instances,
    is_true,
    texts,
)

_EAGER = frozenset(("joined", "selectin", "subquery", "immediate", "False"))


class Relation(NamedTuple):
    target: Class
    link: str | None
    """The table between the two."""
    children: bool
    """Whether the target's table holds the key."""
    eager: bool
    deletes: bool
    passive: bool
    """Whether the session leaves its rows alone when the owner is deleted."""


class _Declaration(NamedTuple):
    name: str
    kind: str
    given: Arguments
    type: f.Expr | None
    body: Frame

    @property
    def is_column(self) -> bool:
        return "column" in self.kind.lower()


class Models:
    def __init__(self, program: Program) -> None:
        self._program, self._classes = program, program.classes
        self.known: dict[Class, str | None] = {}
        self._declarations, self._keys = cache(self._declarations_of), cache(self._keys_of)
        self.forget()

    def forget(self) -> None:
        """For when more models have become known."""
        self.relations = cache(self._relations_of)
        self._backrefs, self._dependents = cache(self._all_backrefs), cache(self._all_dependents)

    def table(self, value: Value | None) -> str | None:
        if isinstance(value, Opaque):
            is_table = value.name == "Table" and ("sqlalchemy" in value.library or value.library.startswith("sqlmodel"))
            return value.arguments.text(0, "name") if is_table and value.arguments else None
        if not isinstance(value, Class):
            return None
        if value not in self.known:
            self.known[value] = None
            self.known[value] = self._table_of(value) if value.fact.bases or value.fact.decorators else None
        return self.known[value]

    def tables(self, cls: Class) -> list[str]:
        """Joined inheritance gives it its ancestors' too."""
        return list(dict.fromkeys(filter(None, (self.table(body.cls) for body in self._classes.lineage(cls)))))

    def _table_of(self, cls: Class) -> str | None:
        classes = self._classes
        bases = classes.library_bases(cls)
        is_model = any(base.name == "SQLModel" for base in bases)
        if "__abstract__" in cls.fact.fields or (is_model and cls.fact.keywords.get("table") != f.Name("True")):
            return None
        stated = self.table(classes.attribute(cls, "__table__")) or first_text(classes.attribute(cls, "__tablename__"))
        parent = next(filter(None, (self.table(body.cls) for body in classes.lineage(cls)[1:])), None)
        written = [each.value for each in cls.fact.fields.values()]
        has_key = any(isinstance(each, f.Call) and "primary_key" in each.keywords for each in written)
        if parent and not has_key and "__mapper_args__" in cls.fact.fields:
            return parent  # without a key of its own, it shares its parent's table
        if stated:
            return stated
        if computed := classes.methods(cls, "__tablename__"):
            made = (each.replace(HOLE, snake_case(cls.name)) for each in texts(self._program.enter(computed[0]).result))
            built = list(filter(str.isidentifier, made))
            return None if "__tablename__" in cls.methods else next(iter(built), snake_case(cls.name))
        if is_model:
            return cls.name.lower()
        by_flask = any(
            base.name == "Model"
            and not base.library.startswith(("django", "tortoise", "peewee"))
            and (base.made_by("SQLAlchemy", "Alchemical") or "alchem" in base.library)
            for base in bases
        )
        return snake_case(cls.name) if by_flask and (has_key or not parent) else parent

    def _declarations_of(self, cls: Class) -> list[_Declaration]:
        classes, found = self._classes, []
        for name, (variable, body) in classes.fields(cls).items():
            if isinstance(made := classes.attribute(cls, name), Opaque) and made.arguments:
                found.append(_Declaration(name, made.name, made.arguments, variable.type, body))
        for method in classes.all_methods(cls):
            if self._program.decorator_of(method, "declared_attr"):
                made, fact = self._program.enter(method).result, method.fact
                if isinstance(made, Opaque) and made.arguments:
                    found.append(_Declaration(fact.name, made.name, made.arguments, fact.returns, method.scope))
        return found

    def all(self) -> list[Class]:
        return list(filter(self.table, self._classes.written_in("python")))

    def has_column(self, cls: Class, name: str) -> bool:
        return any(each.name == name and each.is_column for each in self._declarations(cls))

    def proxied(self, cls: Class, name: str) -> list[str]:
        """The two steps of an `association_proxy`."""
        found = (each for each in self._declarations(cls) if each.name == name and each.kind == "association_proxy")
        return [text for each in found for text in each.given.positional[:2] if isinstance(text, str)]

    def _later(self, value: Value | None) -> Value | None:
        """A relation may name its parts by a lambda."""
        return self._program.enter(value).result if isinstance(value, Function) else value

    def _own_relations(self, cls: Class) -> Iterator[tuple[str, Relation, Arguments]]:
        for name, kind, given, declared, body in self._declarations(cls):
            if kind.lower() in ("relationship", "relation"):
                given.keywords |= entries(given.get(None, "sa_relationship_kwargs"))
                written = self._later(given.get(0, "argument"))
                written = written if isinstance(written, Class | str) else self._program.value(declared, body)
                secondary = self._later(given.get(1, "secondary", "link_model"))
                secondary = secondary.of if isinstance(secondary, Opaque) and secondary.name == "query" else secondary
                link = bare(secondary) if isinstance(secondary, str) else self.table(secondary)
                if target := self._target(written, body):
                    yield name, self._relation(cls, target, link, given), given

    def _target(self, written: Value, near: Frame) -> Class | None:
        """A name in quotes is a model's, even where a schema has it too."""
        found = next((each.cls for each in instances(self._program.types.of_type(written, near))), None)
        namesakes = filter(self.table, self._classes.all_named(found.name) if found else ())
        nearest = max(namesakes, key=lambda each: closeness(each.module, near.module), default=None)
        return found if self.table(found) else nearest

    def _relation(self, owner: Class, target: Class, link: str | None, given: Arguments) -> Relation:
        refers = any(table in self.tables(target) for table, _ in self._keys(owner))
        referred = any(table in self.tables(owner) for table, _ in self._keys(target))
        is_parent = given.get(None, "remote_side") if owner is target else refers
        cascades = re.search(r"all|delete", given.text(None, "cascade") or "")
        return Relation(
            target,
            link,
            not link and referred and not is_parent,
            bool(_EAGER & set(constants(given.get(None, "lazy")))),
            is_true(given.get(None, "cascade_delete")) or bool(cascades),
            is_true(given.get(None, "viewonly")) or given.text(None, "passive_deletes") == "all",
        )

    def _relations_of(self, cls: Class) -> dict[str, Relation]:
        found = {name: relation for name, relation, _ in self._own_relations(cls)}
        for body in self._classes.lineage(cls):
            found |= self._backrefs().get(body.cls or cls, {})
        return found

    def _all_backrefs(self) -> dict[Class, dict[str, Relation]]:
        found: dict[Class, dict[str, Relation]] = defaultdict(dict)
        for cls in self.all():
            for _, relation, given in self._own_relations(cls):
                if back := given.get(None, "backref"):
                    made = back.arguments if isinstance(back, Opaque) else None
                    options = made or Arguments([back], {}, given.frame, 0)
                    reverse = self._relation(relation.target, cls, relation.link, options)
                    found[relation.target].setdefault(options.text(0, "name") or "", reverse)
        return found

    def _all_dependents(self) -> dict[str | None, list[tuple[Class, str]]]:
        """By table: the models whose rows change when one of its rows is deleted, and how."""
        found: dict[str | None, list[tuple[Class, str]]] = defaultdict(list)
        for cls in self.all():
            for target, rule in self._keys(cls):
                if rule in ("CASCADE", "SET NULL"):
                    found[target].append((cls, rule))
        return found

    def _keys_of(self, cls: Class) -> list[tuple[str, str]]:
        """The tables that it refers to, and what deleting from them does."""
        return [key for each in self._declarations(cls) for key in self._keys_in(each.given)]

    def _keys_in(self, given: Arguments, is_key: bool = False) -> Iterator[tuple[str, str]]:
        target = given.get(0, "column") if is_key else given.get(None, "foreign_key")
        table = bare(target.rpartition(".")[0]) if isinstance(target, str) else self.table(getattr(target, "of", None))
        if table:
            yield table, (given.text(None, "ondelete") or "").upper()
        for inner in (each for value in given.all for each in flatten(value)):
            if isinstance(inner, Opaque) and inner.arguments and inner.name in ("ForeignKey", "Column"):
                yield from self._keys_in(inner.arguments, inner.name == "ForeignKey")

    def described(self, cls: Class) -> Iterator[Table]:
        renamed = {each.name: each.given.text(0, "name") for each in self._declarations(cls) if each.is_column}
        fields = (self._classes.fields(cls).keys() | renamed.keys()) - self.relations(cls).keys()
        columns = (renamed.get(name) or name for name in fields if not name.startswith("__"))
        yield Table(self.table(cls) or "", frozenset(columns))
        yield from (Table(each.link, frozenset()) for each in self.relations(cls).values() if each.link)

    def loaded(self, cls: Class, seen: set[Class]) -> Iterator[str | None]:
        """The tables that loading a row reads."""
        if cls not in seen:
            seen.add(cls)
            yield from self.tables(cls)
            for relation in self.relations(cls).values():
                if relation.eager:
                    yield from (relation.link, *self.loaded(relation.target, seen))

    def deleted(self, cls: Class, by_session: bool, seen: set[Class]) -> Iterator[str | None]:
        """The tables that deleting a row writes. Only the session follows the cascades of relations."""
        if cls in seen:
            return
        seen.add(cls)
        yield from self.tables(cls)
        for relation in self.relations(cls).values() if by_session else ():
            if relation.deletes:
                yield from (relation.link, *self.deleted(relation.target, True, seen))
            elif not relation.passive:  # the keys of its children are set to null
                yield self.table(relation.target) if relation.children else relation.link
        for other, rule in self._dependents().get(self.table(cls), ()):
            yield from self.deleted(other, False, seen) if rule == "CASCADE" else [self.table(other)]
