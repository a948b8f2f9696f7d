"""JPA, with Spring Data's repositories."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import Access, Gap, Operation, Statement, Table, bare, snake_case
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Class,
    Frame,
    Function,
    Instance,
    Opaque,
    Value,
    instances,
    is_true,
    texts,
    words,
)

_KINDS = ("ManyToOne", "OneToOne", "OneToMany", "ManyToMany", "ElementCollection")
_READS = re.compile(r"find|get(?!Reference|Class)|read|query|search|stream|count|exists")
_DELETES = re.compile(r"delete|remove")
_SAVES = re.compile(r"save|persist|merge|update")


class _Relation(NamedTuple):
    target: Class | None
    link: str | None
    """The table between the two."""
    owns_link: bool
    eager: bool
    cascades: frozenset[str]


class Jpa(Framework):
    languages = ("java",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._table, self._relations = cache(self._table_of), cache(self._relations_of)
        self._setters: list[tuple[Site, Class]] = []

    def _table_of(self, cls: Class | None) -> str | None:
        if not cls:
            return None
        program = self.program
        entities = [
            (body.cls, found)
            for body in program.classes.lineage(cls)
            if body.cls and (found := program.decorator(body.cls.fact.decorators, body, "Entity"))
        ]
        if not entities or entities[0][0] is not cls:
            return None
        root = entities[-1][0]
        strategy = program.decorator(root.fact.decorators, root.scope, "Inheritance")
        owner, entity = entities[
            0 if strategy and words(strategy.get(None, "strategy")) not in ([], ["SINGLE_TABLE"]) else -1
        ]
        table = program.decorator(owner.fact.decorators, program.classes.lineage(owner)[0], "Table")
        return bare((table and table.text(None, "name")) or snake_case(entity.text(None, "name") or owner.name))

    def _relations_of(self, cls: Class) -> dict[str, _Relation]:
        program, found = self.program, {}
        for name, (variable, body) in program.classes.fields(cls).items():
            getters = body.cls.methods.get(f"get{name[:1].upper()}{name[1:]}", []) if body.cls else []
            annotations = {
                each.name: each.arguments
                for each in program.decorators(
                    variable.decorators + [each for getter in getters for each in getter.decorators], body
                )
            }
            if not (kind := next((each for each in _KINDS if each in annotations), None)):
                continue
            given, targets = annotations[kind], instances(program.classes.field(cls, name))
            target = targets[0].cls if targets and self._table(targets[0].cls) else None
            join, mapped_by = (
                annotations.get("JoinTable") or annotations.get("CollectionTable"),
                given.text(None, "mappedBy"),
            )
            link = join.text(None, "name") if join else None
            if not link and not mapped_by and kind in _KINDS[2:] and "JoinColumn" not in annotations:
                link = f"{self._table(cls)}_{snake_case(name)}"
            elif (
                mapped_by
                and kind == "ManyToMany"
                and target
                and (owner := program.classes.fields(target).get(mapped_by))
            ):
                join = program.decorator(owner[0].decorators, owner[1], "JoinTable")
                link = (join and join.text(None, "name")) or f"{self._table(target)}_{snake_case(mapped_by)}"
            eager = (words(given.get(None, "fetch")) or ["EAGER" if kind.endswith("One") else "LAZY"]) == ["EAGER"]
            cascades = words(given.get(None, "cascade")) + ["REMOVE"] * is_true(given.get(None, "orphanRemoval"))
            found[name] = _Relation(target, link and bare(link), not mapped_by, eager, frozenset(cascades))
        return found

    def start(self) -> None:
        program = self.program
        for cls in list(program.classes.all):
            if cls.fact.decorators and cls.module.source.language == "java" and (table := self._table(cls)):
                columns = []
                for name, (variable, body) in program.classes.fields(cls).items():
                    named = program.decorator(variable.decorators, body, "Column", "JoinColumn")
                    columns.append(
                        bare(
                            (named and named.text(None, "name"))
                            or snake_case(name) + "_id" * (name in self._relations(cls))
                        )
                    )
                program.findings.append(Table(table, frozenset(columns)))

    def _loaded(self, cls: Class | None, seen: set[Class]) -> Iterator[str | None]:
        if cls and cls not in seen:
            seen.add(cls)
            yield self._table(cls)
            for relation in self._relations(cls).values():
                if relation.eager:
                    yield from (relation.link, *self._loaded(relation.target, seen))

    def _written(self, cls: Class | None, cascades: set[str], seen: set[Class]) -> Iterator[str | None]:
        if cls and cls not in seen:
            seen.add(cls)
            yield self._table(cls)
            for relation in self._relations(cls).values():
                yield relation.link if relation.owns_link else None
                if relation.cascades & cascades:
                    yield from self._written(relation.target, cascades, seen)

    def _add(self, frame: Frame, tables: Iterable[str | None], operation: Operation, line: int) -> None:
        frame.facts += [Access(table, operation, line) for table in tables if table]

    def _by_name(self, name: str, entity: Class, frame: Frame, line: int) -> None:
        if _DELETES.match(name):
            self._add(frame, self._written(entity, {"ALL", "REMOVE"}, set()), "write", line)
        elif _SAVES.match(name):
            self._add(frame, self._written(entity, {"ALL", "PERSIST", "MERGE"}, set()), "write", line)
        elif _READS.match(name):
            self._add(
                frame,
                [self._table(entity)] if name.startswith(("count", "exists")) else self._loaded(entity, set()),
                "read",
                line,
            )
        for condition in re.split(r"And|OrderBy|Or(?=[A-Z])", name.partition("By")[2]):
            for field, relation in self._relations(entity).items():
                rest = condition.replace("_", "").removeprefix(field[:1].upper() + field[1:])
                if rest != condition.replace("_", "") and (relation.link or not re.match(r"Id|In$|Is|$", rest)):
                    self._add(frame, [relation.link, self._table(relation.target)], "read", line)

    def _entity(self, repository: Value | None) -> Class | None:
        for base in self.program.classes.library_bases(repository) if isinstance(repository, Instance) else ():
            entity = base.arguments.get(0) if base.arguments else None
            if base.name.endswith(("Repository", "Executor")) and isinstance(entity, Class) and self._table(entity):
                return entity
        return None

    def entered(self, frame: Frame, function: Function) -> None:
        fact, entity = function.fact, self._entity(function.scope.this)
        if query := self.program.decorator(fact.decorators, function.scope, "Query", "NativeQuery"):
            for text in texts(query.get(0, "value")):
                if is_true(query.get(None, "nativeQuery")) or not self._query(text, frame, query.line, entity):
                    frame.facts.append(Statement(text, query.line))
                    for row in instances(self.program.result(frame)):  # its eager relations are loaded after it
                        if self._table(row.cls):
                            self._add(frame, self._loaded(row.cls, set()), "read", query.line)
        elif entity:
            self._by_name(fact.name, entity, frame, fact.line)
        elif len(fact.parameters) == 1:
            self._copy(frame.names[fact.parameters[0].name], self.program.result(frame), frame, fact.line)
        if entity and (graph := self.program.decorator(fact.decorators, function.scope, "EntityGraph")):
            for path in texts(graph.get(None, "attributePaths")):
                self._follow(entity, path.split("."), frame, graph.line)

    def _copy(self, source: Value | None, target: Value | None, frame: Frame, line: int, depth: int = 3) -> None:
        """A generated mapper reads each relation that its target has a field for."""
        classes = self.program.classes
        for entity, copy in zip(instances(source), instances(target), strict=False) if depth else ():
            relations = self._relations(entity.cls) if self._table(entity.cls) else {}
            for name in sorted(relations.keys() & classes.fields(copy).keys()):
                self._follow(entity.cls, [name], frame, line)
                self._copy(classes.field(entity, name), classes.field(copy, name), frame, line, depth - 1)

    def _follow(self, entity: Class | None, path: list[str], frame: Frame, line: int) -> Class | None:
        for step in path:
            if not entity or not (relation := self._relations(entity).get(step)):
                return None
            entity = relation.target
            self._add(frame, [relation.link, self._table(entity)], "read", line)
        return entity

    def _query(self, jpql: str, frame: Frame, line: int, own: Class | None = None) -> bool:
        """False if it names no entity."""
        aliases: dict[str, Class | None] = {}
        jpql = jpql.replace("#{#entityName}", own.name if own else "")
        writes = bool(re.match(r"(?i)\s*(?:update|delete)\b", jpql))
        for keyword, name, alias in re.findall(
            r"(?i)(\bfrom\b|\bjoin\b|\bupdate\b|\bdelete\b(?!\s+from)|,)\s*(?:fetch\s+)?([\w.]+)(?=(?:\s+as)?\s+(\w+)|)",
            jpql,
        ):
            root, *path = name.split(".")
            if keyword.lower() == "join" and root in aliases:
                aliases[alias] = self._follow(aliases[root], path, frame, line)
            elif (entity := self._named(name.rpartition(".")[2], frame)) and (keyword != "," or aliases):
                first = not aliases
                loads = (
                    first
                    and not writes
                    and re.match(rf"(?i)\s*(?:from\b|select\s+(?:distinct\s+)?{alias}\s+from)", jpql)
                )
                self._add(
                    frame,
                    self._loaded(entity, set()) if loads else [self._table(entity)],
                    "write" if first and writes else "read",
                    line,
                )
                aliases[alias] = entity
        for root, path in re.findall(r"\b(\w+)\.([\w.]+)\.(?!id\b)\w+", jpql):
            self._follow(aliases.get(root), path.split("."), frame, line)
        return bool(aliases)

    def _named(self, name: str, frame: Frame) -> Class | None:
        found = self.program.classes.named(name, frame) if name[:1].isupper() else None
        return found if found and self._table(found) else None

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if isinstance(of, Instance) and of.cls.fact.decorators and self._table(of.cls):
            self._follow(of.cls, [name], frame, line)
        return None

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        """A lazy relation is read by its getter. A setter is kept for `finish`."""
        if site.name.startswith("set") and len(site.arguments.positional) == 1:
            for owner in instances(site.receiver)[:1]:
                if owner.cls.fact.decorators and self._table(owner.cls):
                    self._setters.append((site, owner.cls))
        if site.name.startswith("get") and not site.arguments.positional:
            for owner in instances(site.receiver)[:1]:
                field = site.name[3:4].lower() + site.name[4:]
                if (
                    owner.cls.fact.decorators
                    and self._table(owner.cls)
                    and (relation := self._relations(owner.cls).get(field))
                    and not relation.eager
                ):
                    self._follow(owner.cls, [field], site.frame, site.line)

    def finish(self) -> None:
        """A transaction stores what it changes in the entities that it has loaded, with no call to `save`."""
        for site, entity in self._setters:
            frame, field, table = site.frame, site.name[3:4].lower() + site.name[4:], self._table(entity)
            nearby = (frame, *frame.calls, *(inner for each in frame.calls for inner in each.calls))
            loaded = {
                each.table
                for near in nearby
                for each in near.facts
                if type(each) is Access and each.operation == "read"
            }
            if table in loaded and self._stores_changes(frame):
                relation = self._relations(entity).get(field)
                if self.program.decorator(*self._annotations(entity, field), "Transient") is None:
                    self._add(frame, [(relation and relation.link) or table], "write", site.line)

    def _annotations(self, entity: Class, field: str) -> tuple[list[f.Expr], Frame]:
        variable, body = self.program.classes.fields(entity).get(field, (None, entity.scope))
        return variable.decorators if variable else [], body

    def _stores_changes(self, frame: Frame) -> bool:
        for scope in frame.scopes():
            owner = scope.function or (scope.cls and scope.cls.fact)
            if owner and (transaction := self.program.decorator(owner.decorators, scope, "Transactional")):
                return not is_true(transaction.get(None, "readOnly"))
        return False

    def library_call(self, site: Site) -> Value | None:
        receiver, first, frame = site.receiver, site.arguments.get(0), site.frame
        entity = self._entity(receiver)
        if (
            not entity
            and isinstance(receiver, Opaque)
            and receiver.name in ("EntityManager", "Session", "getCurrentSession", "CriteriaQuery", "createQuery")
        ):
            if site.name == "createQuery":
                read = [text for text in texts(first) if self._query(text, frame, site.line)]
                if not read and not getattr(first, "library", ""):
                    frame.facts.append(Gap("the query is built at run time", site.line))
                return Opaque(site.name, receiver, site.arguments, "jpa") if texts(first) else None
            entity = first if isinstance(first, Class) else next((each.cls for each in instances(first)), None)
            if not entity and site.name in ("persist", "merge", "remove"):
                frame.facts.append(Gap(f"the entity of {site.name} is not known", site.line))
        if not entity or not self._table(entity):
            return None
        self._by_name("find" if site.name == "from" else site.name, entity, frame, site.line)
        return Opaque(site.name, receiver, site.arguments, "jpa", self.program.classes.instance(entity))
