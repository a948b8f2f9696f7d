"""JPA's queries, with Spring Data's repositories."""

import re

from grantline.connectors.graph.frameworks.findings import Gap, Statement, touch
from grantline.connectors.graph.frameworks.jpa_entities import DELETING, LIBRARY, NEW, SAVING, STORED, Entities
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Class,
    Frame,
    Function,
    Instance,
    Opaque,
    Value,
    constants,
    flatten,
    instances,
    is_true,
    texts,
)

_READS = re.compile(r"find|get(?!Reference|Class)|read|query|search|stream|count|exists|load|from")
_DELETES = re.compile(r"delete|remove")
_SAVES = re.compile(r"save|persist|merge|update|insert")
_EDITS = re.compile(r"(?i)update|edit|patch|modify")
_MANAGERS = ("EntityManager", "Session", "getCurrentSession", "getEntityManager", "getSession", "CriteriaQuery")
_SOURCES = re.compile(
    r"(?i)(\bfrom\b|\bjoin\b|\bupdate\b|\bdelete\b(?!\s+from)|,)\s*(?:fetch\s+)?([\w.]+)(?=(?:\s+as)?\s+(\w+)|)"
)


class Jpa(Framework):
    languages = ("java",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.entities = Entities(program)
        self.saving: set[Frame] = set()
        """The frames that save an entity."""

    def start(self) -> None:
        self.program.findings += [table for cls in self.entities.all() for table in self.entities.described(cls)]

    def _entity(self, repository: Value | None) -> Class | None:
        for base in self.program.classes.library_bases(repository) if isinstance(repository, Instance) else ():
            entity = base.arguments.get(0) if base.arguments else None
            if base.name.endswith(("Repository", "Executor")) and isinstance(entity, Class):
                return entity if self.entities.tables(entity) else None
        return None

    def entered(self, frame: Frame, function: Function) -> None:
        program, entities, fact = self.program, self.entities, function.fact
        entity, rows = self._entity(function.scope.this), entities.of(program.result(frame))
        if query := program.decorator_of(function, "Query", "NativeQuery"):
            for text in texts(query.get(0, "value")):
                if is_true(query.get(None, "nativeQuery")) or not self._query(text, frame, query.line, entity):
                    frame.findings.append(Statement(text, query.line))
                    for row in rows:  # its eager relations are loaded after it
                        touch(frame, entities.loaded(row.cls, set()), "read", query.line)
        elif entity:
            self._by_name(fact.name, entity, frame, fact.line, bool(rows))
        else:
            return
        if entity and not rows:
            self._project(entity, frame, fact.line)
        if rows and not _SAVES.match(fact.name):
            frame.result = Opaque(fact.name, None, None, LIBRARY, entities.row(rows[0].cls, STORED))
        if entity and (graph := program.decorator_of(function, "EntityGraph")):
            for path in texts(graph.get(None, "attributePaths")) or self._named_graph(entity, graph.text(0, "value")):
                entities.follow(entity, path.split("."), frame, graph.line)

    def _project(self, entity: Class, frame: Frame, line: int) -> None:
        """Reads what the getters of a projection compute, as by `@Value("#{target.author.name}")`."""
        for projection in instances(self.program.result(frame)):
            for getter in self.program.methods_of(projection.cls):
                if computed := self.program.decorator_of(getter, "Value"):
                    for path in re.findall(r"target\.([\w.]+)", computed.text(0, "value") or ""):
                        self.entities.follow(entity, path.split("."), frame, line)

    def _declared(self, entity: Class, kind: str, name: str | None) -> list[Value]:
        """What an entity's `@NamedQuery` or `@NamedEntityGraph` of this name is given."""
        written = self.program.decorators_of(entity)
        found = [each.arguments for each in written if each.name == kind]
        nested = (inner for each in written for inner in flatten(each.arguments.get(0, "value")))
        found += [
            each.arguments for each in nested if isinstance(each, Opaque) and each.name == kind and each.arguments
        ]
        chosen = (each.get(None, "query", "attributeNodes") for each in found if each.text(None, "name") == name)
        return [inner for each in chosen for inner in flatten(each)]

    def _named_graph(self, entity: Class, name: str | None) -> list[str]:
        nodes = self._declared(entity, "NamedEntityGraph", name)
        return [each.arguments.text(0, "value") or "" for each in nodes if isinstance(each, Opaque) and each.arguments]

    def _by_name(self, name: str, entity: Class, frame: Frame, line: int, loads: bool = True) -> None:
        """What a method does that Spring Data derives from its name."""
        entities = self.entities
        if _DELETES.match(name):
            touch(frame, entities.written(entity, DELETING, set()), "write", line)
        elif _SAVES.match(name):
            touch(frame, entities.written(entity, SAVING, set()), "write", line)
        elif _READS.match(name):
            loads = loads and not name.startswith(("count", "exists"))
            touch(frame, entities.loaded(entity, set()) if loads else entities.tables(entity), "read", line)
        for condition in re.split(r"And|OrderBy|Or(?=[A-Z])", name.partition("By")[2]):
            self._condition(entity, condition.replace("_", ""), frame, line)

    def _condition(self, entity: Class, condition: str, frame: Frame, line: int) -> None:
        """Such as `AuthorTeamName`. A key that the table itself holds needs no join."""
        for field, relation in self.entities.relations(entity).items():
            rest = condition.removeprefix(field[:1].upper() + field[1:])
            is_own = condition[:1].lower() + condition[1:] in self.program.classes.fields(entity) and rest
            by_key = re.match(r"Id|In$|Is|Not|Null|$", rest) and relation.owns and not relation.many
            if rest != condition and not rest[:1].islower() and not by_key and not is_own:
                self.entities.follow(entity, [field], frame, line, loads=False)
                if relation.target and rest:
                    self._condition(relation.target, rest, frame, line)

    def _query(self, jpql: str, frame: Frame, line: int, own: Class | None = None) -> Class | None:
        """Gives the first entity that it names."""
        entities, first = self.entities, None
        aliases: dict[str, Class | None] = {}
        jpql = jpql.replace("#{#entityName}", own.name if own else "")
        writes = bool(re.match(r"(?i)\s*(?:update|delete)\b", jpql))
        for keyword, name, alias in _SOURCES.findall(jpql):
            root, *path = name.split(".")
            if keyword.lower() in ("join", "from") and root in aliases:
                fetches = bool(re.search(rf"(?i)fetch\s+{re.escape(name)}\b", jpql))
                aliases[alias] = entities.follow(aliases[root], path, frame, line, fetches)
            elif (entity := entities.named(name.rpartition(".")[2], frame)) and (keyword != "," or first):
                touch(frame, entities.tables(entity), "write" if writes and not first else "read", line)
                aliases[alias], first = entity, first or entity
        for root, steps in re.findall(r"\b(\w+)\.([\w.]+)\.(?!id\b)\w+", jpql):
            entities.follow(aliases.get(root), steps.split("."), frame, line, loads=False)
        for root, step in re.findall(r"(?i)(?:member\s+of\s+|size\s*\(\s*)(\w+)\.(\w+)", jpql):
            entities.follow(aliases.get(root), [step], frame, line, loads=False)
        if selected := re.match(r"(?i)\s*(?:select\s+(?:distinct\s*\(?\s*)?([\w.]+)\)?\s+)?from\b", jpql):
            root, *path = (selected[1] or "").split(".")
            rows = entities.follow(aliases.get(root) if root else first, path, frame, line)
            touch(frame, entities.loaded(rows, set()), "read", line)
        return first

    def library_call(self, site: LibrarySite) -> Value | None:
        name, receiver, first, frame = site.name, site.receiver, site.arguments.get(0), site.frame
        entities, entity = self.entities, self._entity(receiver)
        if not entity and isinstance(receiver, Opaque):
            if name in ("join", "fetch", "joinSet", "joinList") and first:
                return self._join(receiver, first, site)
            if receiver.name not in (*_MANAGERS, "createQuery"):
                return None
            if name in ("createQuery", "createNamedQuery"):
                return self._created_query(site)
            entity = first if isinstance(first, Class) else next((each.cls for each in instances(first)), None)
            if not entity and name in ("find", "from", "persist", "merge", "remove"):
                generic = self.program.classes.type_arguments(frame)
                entity = next((each for each in generic if isinstance(each, Class) and entities.tables(each)), None)
            if not entity and name in ("find", "persist", "merge", "remove"):
                frame.findings.append(Gap(f"the entity of {name} is not known", site.line))
        if not entity or not entities.tables(entity):
            return None
        origin, given = STORED, entities.of(first) if _SAVES.match(name) else []
        if given:
            self.saving.add(frame)
        if given and all(each.origin in (STORED, NEW) for each in given):  # changes to relations are seen where made
            touch(frame, (table for each in given for table in entities.tables(each.cls)), "write", site.line)
        else:
            self._by_name(name, given[0].cls if given else entity, frame, site.line)
        if given and not any(each.function and _EDITS.search(each.function.name) for each in frame.scopes()):
            origin = given[0].origin or NEW  # an inserted entity has nothing more to load
        return Opaque(name, receiver, site.arguments, LIBRARY, entities.row(entity, origin))

    def _created_query(self, site: Site) -> Value | None:
        first = site.arguments.get(0)
        written = texts(first)
        if site.name == "createNamedQuery":
            declared = (self._declared(each, "NamedQuery", site.arguments.text(0)) for each in self.entities.all())
            written = [text for each in declared for text in each if isinstance(text, str)]
        named = [entity for text in written if (entity := self._query(text, site.frame, site.line))]
        if not named and not isinstance(first, Class) and not getattr(first, "library", ""):
            site.frame.findings.append(Gap("the query is built at run time", site.line))
        held = self.entities.row(named[0], STORED) if named else None
        return Opaque("query", site.receiver, site.arguments, LIBRARY, held) if written else None

    def _join(self, root: Opaque, relation: Value, site: Site) -> Value | None:
        """`root.join("tags")` in a criteria query. A lambda's root is of the entity that its function names."""
        entities, name = self.entities, relation if isinstance(relation, str) else "".join(constants(relation))
        name = re.sub(r"_(.)", lambda found: found[1].upper(), name.lower()) if name.isupper() else name
        owners = [each.cls for each in entities.of(root)]
        if not owners and not root.library:
            owners = [each for each in entities.all() if name in entities.relations(each)]
            nearby = {cls for scope in site.frame.scopes() for cls in scope.classes}
            owners = owners if len(owners) == 1 else [each for each in owners if each in nearby]
        target = entities.follow(owners[0], [name], site.frame, site.line, site.name == "fetch") if owners else None
        return target and Opaque(site.name, root, site.arguments, LIBRARY, self.program.classes.instance(target))
