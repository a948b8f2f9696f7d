"""SQLAlchemy, Flask-SQLAlchemy and SQLModel."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import EVERY_COLUMN, Access, Gap, Operation, Table, bare, snake_case
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Instance,
    Items,
    Opaque,
    Value,
    flatten,
    instances,
    is_true,
    texts,
    words,
)

_LIBRARY = "sqlalchemy"
_LOADS = frozenset(("select", "query", "get", "get_one", "get_or_404"))
_STATEMENTS = _LOADS | {"insert", "update", "delete"}
_JOINS = frozenset(("join", "outerjoin", "select_from", "join_from", "aliased", "with_entities", "add_entity"))
_FETCHES = frozenset(
    ("all", "first", "one", "one_or_none", "scalar", "count", "get", "get_or_404", "first_or_404", "paginate")
)
_RUNS = frozenset(
    ("exec", "execute", "scalar", "scalars", "stream", "stream_scalars", "paginate", "first_or_404", "one_or_404")
)
_STORES = frozenset(
    ("add", "add_all", "merge", "delete", "bulk_save_objects", "bulk_insert_mappings", "bulk_update_mappings")
)
_SESSION = re.compile(r"(?i)session|^_?db$|^sess$|^s$|Depends")


class _Relation(NamedTuple):
    target: Class
    link: str | None
    eager: bool
    deletes: bool


class SqlAlchemy(Framework):
    languages = ("python",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._tables: dict[Class, str | None] = {}
        self._relations = cache(self._relations_of)
        self._backrefs, self._dependents = cache(self._all_backrefs), cache(self._all_dependents)

    def _table(self, value: Value | None) -> str | None:
        if isinstance(value, Opaque):
            is_table = value.name == "Table" and ("sqlalchemy" in value.library or value.library.startswith("sqlmodel"))
            return value.arguments.text(0) if is_table and value.arguments else None
        if not isinstance(value, Class):
            return None
        if value not in self._tables:
            self._tables[value] = None
            self._tables[value] = self._table_of(value) if value.fact.bases or value.fact.decorators else None
        return self._tables[value]

    def _table_of(self, cls: Class) -> str | None:
        classes = self.program.classes
        bases = classes.library_bases(cls)
        is_model = any(base.name == "SQLModel" for base in bases)
        if "__abstract__" in cls.fact.fields or (is_model and cls.fact.keywords.get("table") != f.Name("True")):
            return None
        if table := self._table(classes.attribute(cls, "__table__")) or next(
            iter(texts(classes.attribute(cls, "__tablename__"))), None
        ):
            return table
        if is_model:
            return cls.name.lower()
        parents = (self._table(body.cls) for body in classes.lineage(cls)[1:])
        if computed := classes.methods(classes.instance(cls), "__tablename__"):
            built = [each for each in texts(self.program.enter(computed[0]).result) if each.isidentifier()]
            return None if "__tablename__" in cls.methods else next(iter(built), snake_case(cls.name))
        by_flask = any(
            base.name == "Model"
            and not base.library.startswith(("django", "tortoise", "peewee"))
            and base.made_by("SQLAlchemy")
            for base in bases
        )
        return next(filter(None, parents), None) or (snake_case(cls.name) if by_flask else None)

    def _declarations(self, cls: Class) -> Iterator[tuple[str, Opaque, Arguments, Frame]]:
        for name, (_, body) in self.program.classes.fields(cls).items():
            if isinstance(made := self.program.classes.attribute(cls, name), Opaque) and made.arguments:
                yield name, made, made.arguments, body

    def _models(self) -> list[Class]:
        return [cls for cls in self.program.classes.all if cls.module.source.language == "python" and self._table(cls)]

    def _own_relations(self, cls: Class) -> Iterator[tuple[str, _Relation, Arguments]]:
        classes = self.program.classes
        for name, made, given, body in self._declarations(cls):
            if made.name.lower() == "relationship":
                extra = given.get(None, "sa_relationship_kwargs")
                given.keywords |= getattr(extra, "entries", {})
                written = given.get(0, "argument")
                declared = classes.of_type(
                    written
                    if isinstance(written, Class | str)
                    else self.program.value(classes.fields(cls)[name][0].type, body),
                    body,
                )
                secondary = given.get(None, "secondary", "link_model")
                link = secondary if isinstance(secondary, str) else self._table(secondary)
                for target in instances(declared)[:1]:
                    yield name, _relation(target.cls, link, given), given

    def _relations_of(self, cls: Class) -> dict[str, _Relation]:
        return {name: relation for name, relation, _ in self._own_relations(cls)} | self._backrefs().get(cls, {})

    def _all_backrefs(self) -> dict[Class, dict[str, _Relation]]:
        found: dict[Class, dict[str, _Relation]] = defaultdict(dict)
        for cls in self._models():
            for _, relation, given in self._own_relations(cls):
                if back := given.get(None, "backref"):
                    made = back.arguments if isinstance(back, Opaque) else None
                    options = made or Arguments([back], {}, given.frame, 0)
                    found[relation.target][options.text(0) or ""] = _relation(cls, relation.link, options)
        return found

    def _all_dependents(self) -> dict[str | None, list[tuple[Class, str]]]:
        """By table: the models whose rows change when one of its rows is deleted, and how."""
        found: dict[str | None, list[tuple[Class, str]]] = defaultdict(list)
        for cls in self._models():
            for target, rule in self._keys_of(cls):
                found[target] += [(cls, rule)] if rule in ("CASCADE", "SET NULL") else []
        return found

    def _keys_of(self, cls: Class) -> list[tuple[str, str]]:
        """The tables that it refers to, and what deleting from them does."""
        found = []
        for _, _, given, _ in self._declarations(cls):
            inner = [
                each.arguments
                for each in given.all
                if isinstance(each, Opaque) and each.name == "ForeignKey" and each.arguments
            ]
            for key, target in [(given, given.text(None, "foreign_key")), *((each, each.text(0)) for each in inner)]:
                if target:
                    found.append((bare(target.rpartition(".")[0]), (key.text(None, "ondelete") or "").upper()))
        return found

    def start(self) -> None:
        for remembered in (self._relations, self._backrefs, self._dependents):
            remembered.cache_clear()  # some models were not yet known
        for cls in self._models():
            renamed = {
                name: given.text(0, "name") for name, made, given, _ in self._declarations(cls) if "olumn" in made.name
            }
            fields = self.program.classes.fields(cls).keys() - self._relations(cls).keys()
            columns = frozenset(renamed.get(name) or name for name in fields if not name.startswith("__"))
            self.program.findings.append(Table(self._table(cls) or "", columns))

    def _loaded(self, cls: Class, seen: set[Class]) -> Iterator[str | None]:
        if cls not in seen:
            seen.add(cls)
            yield self._table(cls)
            for relation in self._relations(cls).values():
                if relation.eager:
                    yield from (relation.link, *self._loaded(relation.target, seen))

    def _deleted(self, cls: Class, by_session: bool, seen: set[Class]) -> Iterator[str | None]:
        if cls in seen:
            return
        seen.add(cls)
        yield (table := self._table(cls))
        for relation in self._relations(cls).values() if by_session else ():
            yield from (relation.link, *(self._deleted(relation.target, True, seen) if relation.deletes else ()))
        for other, rule in self._dependents().get(table, ()):
            yield from self._deleted(other, False, seen) if rule == "CASCADE" else [self._table(other)]

    def _add(
        self,
        frame: Frame,
        tables: Iterable[str | None],
        operation: Operation,
        line: int,
        columns: frozenset[str] = EVERY_COLUMN,
    ) -> None:
        frame.facts += [Access(table, operation, line, columns) for table in tables if table]

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if isinstance(of, Opaque):
            if name == "c" and (table := self._table(of)):
                self._add(frame, [table], "mention", line, frozenset())
            if (
                not (of.holds and (of.library == _LIBRARY or of.name in ("current_user", "Depends")))
                or of.name == "query"
            ):
                return None
            of = of.holds
        cls = of.cls if isinstance(of, Instance) else of
        if not isinstance(cls, Class) or frame.cls or not (table := self._table(cls)):
            return None
        classes = self.program.classes
        if relation := self._relations(cls).get(name):
            self._add(frame, (relation.link, *self._loaded(relation.target, set())), "read", line)
            return Opaque(name, of, None, _LIBRARY, classes.instance(relation.target))
        if of is cls and name in ("query", "__table__"):
            self._add(frame, [table], "mention", line)
            return Opaque("query", cls, None, _LIBRARY, classes.instance(cls))
        if of is cls and name in classes.fields(cls) and not name.startswith("_") and not name.isupper():
            self._add(frame, [table], "mention", line, frozenset([name]))
            return Opaque(name, cls, None, _LIBRARY)
        return None

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        for instance in instances(of) if frame.function and frame.function.name != f.CONSTRUCTOR else ():
            if table := self._table(instance.cls):
                relation = self._relations(instance.cls).get(name)
                if relation or name in self.program.classes.fields(instance):
                    self._add(frame, [(relation and relation.link) or table], "write", line, frozenset([name]))

    def library_call(self, site: Site) -> Value | None:
        name, receiver, frame, line = getattr(site.callee, "name", ""), site.receiver, site.frame, site.line
        given, classes = flatten(Items(site.arguments.positional)), self.program.classes
        models = [each for each in given if self._table(each)]
        held = receiver.holds if isinstance(receiver, Opaque) and receiver.library == _LIBRARY else None
        if isinstance(receiver, Class) and self._table(receiver) and name not in _STATEMENTS:  # `Item.model_validate`
            return classes.instance(receiver)
        if isinstance(receiver, Instance) and name[:1] != "_" and (model := self._repository_model(receiver)):
            writes = re.match(r"create|add|insert|update|upsert|save|delete|remove|bulk", name)
            tables = self._deleted(model, False, set()) if name.startswith("delete") else [self._table(model)]
            self._add(frame, tables if writes else self._loaded(model, set()), "write" if writes else "read", line)
            return Opaque("rows", site.callee, site.arguments, _LIBRARY, classes.instance(model))
        if name in ("setattr", "sqlmodel_update", "populate_obj"):
            changed = instances(receiver if name == "sqlmodel_update" else site.arguments.get(0))
            self._add(frame, (self._table(each.cls) for each in changed), "write", line)
        elif name in ("insert", "update", "delete") and (
            models or self._table(receiver) or (held and self._is_query(receiver))
        ):
            target = models[0] if models else held.cls if held else receiver
            self._add(
                frame,
                self._deleted(target, False, set())
                if name == "delete" and isinstance(target, Class)
                else [self._table(target)],
                "write",
                line,
            )
            return Opaque(name, site.callee, site.arguments, _LIBRARY)
        elif name in ("append", "remove", "extend", "add", "clear") and held and isinstance(receiver, Opaque):
            owner = instances(receiver.of)
            if owner and (relation := self._relations(owner[0].cls).get(receiver.name)):
                self._add(frame, [relation.link or self._table(relation.target)], "write", line)
        elif name in _STORES and self._is_session(receiver):
            stored = [each.cls for each in instances(Items(given)) if self._table(each.cls)] + [
                each for each in models if isinstance(each, Class)
            ]
            for cls in stored:
                self._add(
                    frame, self._deleted(cls, True, set()) if name == "delete" else [self._table(cls)], "write", line
                )
            if not stored and given and not texts(given[0]) and any(self._tables.values()):
                frame.facts.append(Gap(f"the type of what is passed to {name} is not known", line))
        elif (name in _LOADS or name in _JOINS) and (models or self._table(receiver)):
            for source in (models := models or flatten(receiver)):
                self._add(frame, [self._table(source)], "mention" if name == "query" else "read", line)
                if name in _LOADS - {"query"} and isinstance(source, Class):
                    self._add(frame, self._loaded(source, set()), "read", line)
            first = classes.instance(models[0]) if models and isinstance(models[0], Class) else None
            return (
                models[0] if name == "aliased" else Opaque(name, site.callee, site.arguments, _LIBRARY, held or first)
            )
        elif name in ("select", "query") and (
            columns := [each.of for each in given if isinstance(each, Opaque) and self._table(each.of)]
        ):
            self._add(frame, map(self._table, columns), "read", line, frozenset())
        elif name in _FETCHES and held:
            self._add(
                frame,
                self._loaded(held.cls, set()) if name != "count" else [self._table(held.cls)],
                "read",
                line,
                EVERY_COLUMN,
            )
        elif name in _RUNS and given and isinstance(query := given[0], Opaque) and query.library == _LIBRARY:
            return Opaque("rows", site.callee, site.arguments, _LIBRARY, query.holds)
        elif (
            (name in ("select", "query", "get") or name in _RUNS)
            and given
            and isinstance(unknown := given[0], Opaque)
            and not unknown.library.startswith((_LIBRARY, "sqlmodel", "flask_sqlalchemy"))
            and not held
        ):
            by_library = getattr(site.callee, "library", "").startswith((_LIBRARY, "sqlmodel"))
            if by_library or (name != "get" and self._is_session(receiver) and any(self._tables.values())):
                frame.facts.append(Gap(f"what is passed to {name} is not known", line))
        return None

    def _repository_model(self, repository: Instance) -> Class | None:
        """Of a class that extends a library's generic repository, such as `Repository[User]`."""
        bases = (
            each for each in self.program.classes.library_bases(repository) if not each.library.startswith("typing")
        )
        given = (value for base in bases if base.arguments for value in base.arguments.positional)
        return next((each for each in given if isinstance(each, Class) and self._table(each)), None)

    def _is_query(self, value: Value | None) -> bool:
        return (
            isinstance(value, Opaque)
            and any(link.name == "query" for link in value.chain())
            and not value.made_by(*_FETCHES)
        )

    def _is_session(self, value: Value | None) -> bool:
        if not isinstance(value, Opaque):
            return False
        return bool(_SESSION.search(value.name)) or value.library.startswith((_LIBRARY, "sqlmodel", "flask_sqlalchemy"))


def _relation(target: Class, link: str | None, given: Arguments) -> _Relation:
    eager = bool({"joined", "selectin", "subquery", "immediate", "False"} & set(words(given.get(None, "lazy"))))
    deletes = is_true(given.get(None, "cascade_delete")) or bool(
        re.search(r"all|delete", given.text(None, "cascade") or "")
    )
    return _Relation(target, link, eager, deletes)
