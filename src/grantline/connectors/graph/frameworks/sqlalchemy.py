"""SQLAlchemy, Flask-SQLAlchemy and SQLModel: queries, sessions and events."""

import re
from collections.abc import Iterable, Iterator

from grantline.connectors.graph.frameworks.findings import EVERY_COLUMN, Access, Around, Gap, found_in, touch
from grantline.connectors.graph.frameworks.python_decorators import decorated
from grantline.connectors.graph.frameworks.sqlalchemy_models import Models, Relation
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    BUILT_IN,
    OMITTED,
    Class,
    Frame,
    Function,
    Instance,
    Items,
    Opaque,
    Value,
    first_instance,
    flatten,
    instances,
    texts,
)

LIBRARY = "sqlalchemy"
_STATEMENT_LIBRARIES = (LIBRARY, "sqlmodel")
_LIBRARIES = (*_STATEMENT_LIBRARIES, "flask_sqlalchemy")
_LOADS = frozenset(("select", "query", "get", "get_one", "get_or_404"))
_STATEMENTS = _LOADS | {"insert", "update", "delete"}
_JOINS = frozenset(("join", "outerjoin", "select_from", "join_from", "aliased", "with_entities", "add_entity"))
_FETCHES = frozenset(
    ("all", "first", "one", "one_or_none", "scalar", "count", "get", "get_or_404", "first_or_404", "paginate")
)
_RUNS = frozenset((
    "exec", "execute", "scalar", "scalars", "stream", "stream_scalars", "paginate", "apaginate", "first_or_404",
    "one_or_404",
))  # fmt: skip
_STORES = frozenset(
    ("add", "add_all", "merge", "delete", "bulk_save_objects", "bulk_insert_mappings", "bulk_update_mappings")
)
_COLLECTS = frozenset(("append", "remove", "extend", "add", "clear", "pop", "discard"))
_LEAVES_OUT = frozenset(("noload", "lazyload", "raiseload"))
_MUTATES = frozenset(("append", "remove", "extend", "update", "pop", "clear"))
_NEED_A_MODEL = _RUNS | {"select", "query", "get"}
_USES = _STATEMENTS | _JOINS | _FETCHES | _RUNS | _STORES | _COLLECTS
_SESSION = re.compile(r"(?i)sess|^_?(?:db|database)$|^s$|Depends")


class SqlAlchemy(Framework):
    languages = ("python",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.models = Models(program)
        self._changes: list[tuple[Class, str, Frame, int]] = []
        """Those made through a session, which tells its listeners."""
        self._listeners: list[tuple[Value | None, str, Value | None]] = []

    def start(self) -> None:
        self.models.forget()
        self.program.findings += [table for cls in self.models.all() for table in self.models.described(cls)]

    def finish(self) -> None:
        program = self.program
        for function, decorators in decorated(program) if self._changes else ():
            events = (each.arguments for each in decorators if each.name == "listens_for")
            self._listeners += [(each.get(0), each.text(1) or "", function) for each in events]
        for target, event, listener in list(self._listeners):
            if isinstance(target, Class) and isinstance(listener, Function):
                entered = program.enter(listener)
                inner = (each for each in program.functions if each.scope.function is listener.fact)
                entered.calls |= dict.fromkeys(map(program.enter, list(inner)), listener.fact.line)
                for cls, how, frame, line in list(self._changes):
                    if event.endswith(how) and program.classes.is_a(program.classes.instance(cls), target):
                        frame.findings.append(Around(entered, line))

    def rows(self, value: Value | None) -> list[Class]:
        """The models of the rows that a value is or holds."""
        return [each.cls for each in instances(value) if self.models.table(each.cls)]

    def change(self, cls: Class, how: str, frame: Frame, line: int, columns: frozenset[str] = EVERY_COLUMN) -> None:
        tables = self.models.deleted(cls, True, set()) if how == "delete" else self.models.tables(cls)
        own = self.models.table(cls)
        if any(each.table == own and each.operation == "mention" for each in found_in(frame, Access)):
            touch(frame, [own], "read", line)  # the session changes only rows that were fetched
        touch(frame, tables, "write", line, columns)
        self._changes.append((cls, how, frame, line))

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        models, classes = self.models, self.program.classes
        if isinstance(of, Opaque):
            if name in ("c", "columns") and (table := models.table(of)):
                touch(frame, [table], "mention", line, frozenset())
            if name in _USES and (self._is_query(of) or (of.library == LIBRARY and of.name == "select")):
                return Opaque(name, of, None, LIBRARY, of.holds)  # whatever methods the model has
            if not of.holds or of.name == "query":
                return None
            of = of.holds
        cls = of.cls if isinstance(of, Instance) else of
        if not isinstance(cls, Class) or not (table := models.table(cls)):
            return None
        is_column = of is cls and name in classes.fields(cls) and not name.startswith("_") and not name.isupper()
        if frame.cls or (is_column and not frame.function):  # as in `ForeignKey(User.id)`; more models may follow
            return Opaque(name, cls, None, LIBRARY) if is_column else None
        if relation := models.relations(cls).get(name):
            if of is not cls:
                self._load(relation, frame, line)
            return Opaque(name, of, None, LIBRARY, classes.instance(relation.target))
        if steps := models.proxied(cls, name):
            return self.program.member(self.program.member(of, steps[0], frame, line), steps[-1], frame, line)
        if name == "__table__" or (name == "query" and name not in classes.fields(cls)):
            touch(frame, [table], "mention", line)
            return Opaque("query", cls, None, LIBRARY, classes.instance(cls))
        if is_column:
            touch(frame, [table], "mention", line, frozenset([name]))
            return Opaque(name, cls, None, LIBRARY)
        if models.has_column(cls, name) and not instances(classes.field(cls, name)):
            return Opaque(name, of, None, BUILT_IN)
        return None

    def _load(self, relation: Relation, frame: Frame, line: int) -> None:
        touch(frame, (relation.link, *self.models.loaded(relation.target, set())), "read", line)

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        if not frame.function:
            return
        for cls in self.rows(of):
            relation = self.models.relations(cls).get(name)
            if relation and (relation.link or relation.children):
                self._relate(relation, frame, line)
            elif frame.function.name != f.CONSTRUCTOR and (relation or name in self.program.classes.fields(cls)):
                self.change(cls, "update", frame, line, frozenset([name]))

    def _relate(self, relation: Relation, frame: Frame, line: int) -> None:
        touch(frame, [relation.link or self.models.table(relation.target)], "write", line)

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        """A query reads a relation that it is given, and a row that is made with its children stores them too."""
        if not site.frame.function:
            return
        if type(site.callee) is Opaque and site.name not in _LEAVES_OUT:
            for each in (site.receiver, *flatten(Items(site.arguments.positional))):
                if type(each) is Opaque and each.library == LIBRARY and type(each.of) is Class:
                    relation = self.models.relations(each.of).get(each.name)
                    if relation:
                        self._load(relation, site.frame, site.line)
        if type(site.callee) is Class and site.arguments.keywords and self.models.table(site.callee):
            for name, value in site.arguments.keywords.items():
                relation = self.models.relations(site.callee).get(name)
                if relation and (relation.link or relation.children) and value is not OMITTED:
                    self._relate(relation, site.frame, site.line)

    def library_call(self, site: LibrarySite) -> Value | None:
        name, receiver, frame, line = site.callee.name, site.receiver, site.frame, site.line
        first, classes = site.arguments.get(0), self.program.classes
        if name == "listen":
            self._listeners.append((first, site.arguments.text(1) or "", site.arguments.get(2)))
        elif name in _MUTATES and isinstance(receiver, Opaque) and (owner := self._column_of(receiver)):
            self.change(owner, "update", frame, line, frozenset([receiver.name]))  # it holds a list or a mapping
        elif name == "where" and isinstance(receiver, Opaque) and receiver.name == "exists" and receiver.arguments:
            named = [each.table for each in found_in(frame, Access) if each.line >= receiver.arguments.line]
            touch(frame, named, "read", line, frozenset())
        elif name in ("mapper", "map_imperatively") and isinstance(first, Class):
            self.models.known[first] = self.models.table(site.arguments.get(1))
        elif isinstance(receiver, Class) and self.models.table(receiver) and name not in _STATEMENTS:
            return classes.instance(receiver)  # `Item.model_validate`
        elif name in ("setattr", "populate_obj", "flag_modified", "sqlmodel_update", "__init__"):
            is_remade = name != "__init__" or (frame.function and frame.function.name != f.CONSTRUCTOR)
            if is_remade:
                for cls in self.rows(receiver if name in ("sqlmodel_update", "__init__") else first):
                    self.change(cls, "update", frame, line)
        elif isinstance(receiver, Instance) and name[:1] != "_" and (model := self._repository_model(receiver)):
            if re.match(r"create|add|insert|update|upsert|save|delete|remove|bulk", name):
                self._write("delete" if name.startswith("delete") else "update", model, site)
            else:
                touch(frame, self.models.loaded(model, set()), "read", line)
            return Opaque("rows", site.callee, site.arguments, LIBRARY, classes.instance(model))
        elif name in _USES:
            return self._use(name, site)
        return None

    def _column_of(self, value: Opaque) -> Class | None:
        owners = self.rows(value.of) if type(value.of) is Instance else []
        return next((each for each in owners if self.models.has_column(each, value.name)), None)

    def _write(self, name: str, target: Value | None, site: Site) -> None:
        """By a statement, which the session's own cascades do not see."""
        tables: Iterable[str | None] = [self.models.table(target)]
        if name == "delete" and isinstance(target, Class):
            tables = self.models.deleted(target, False, set())
        touch(site.frame, tables, "write", site.line)

    def _use(self, name: str, site: LibrarySite) -> Value | None:
        receiver, frame, line, models = site.receiver, site.frame, site.line, self.models
        given = flatten(Items(site.arguments.positional or site.arguments.all))
        sources = [each for each in given if models.table(each)]
        if not sources and name in ("select", "query") and given and self._is_unknown(given[0]):
            sources = self._named_by_caller(frame)
        held = receiver.holds if isinstance(receiver, Opaque) and receiver.library == LIBRARY else None
        if name in ("insert", "update", "delete") and (sources or models.table(receiver) or self._is_query(receiver)):
            self._write(name, sources[0] if sources else held.cls if held else receiver, site)
            returned = self.program.classes.instance(sources[0]) if sources and isinstance(sources[0], Class) else None
            return Opaque(name, site.callee, site.arguments, LIBRARY, returned)
        if name in _COLLECTS and isinstance(receiver, Opaque) and held:
            for owner in self.rows(receiver.of):
                if relation := models.relations(owner).get(receiver.name):
                    self._relate(relation, frame, line)
        elif name in _STORES and isinstance(receiver, Opaque) and not held:
            self._store(name, receiver, given, site)
        elif (name in _LOADS or name in _JOINS) and (sources or models.table(receiver)):
            return self._select(name, sources or flatten(receiver), held, site)
        elif name in ("select", "query") and (named := list(self._tables_within(given))):
            touch(frame, named, "read", line, frozenset())
        elif name in _FETCHES and held:
            touch(frame, models.loaded(held.cls, set()) if name != "count" else models.tables(held.cls), "read", line)
        elif name in _RUNS and (queries := [each for each in given if getattr(each, "library", "") == LIBRARY]):
            rows = first_instance(Items(queries))
            if rows and models.table(rows.cls) and any(map(self._is_query, queries)):
                touch(frame, models.loaded(rows.cls, set()), "read", line)
            return Opaque("rows", site.callee, site.arguments, LIBRARY, rows)
        elif name in _NEED_A_MODEL and given and not held and self._is_unknown(given[0]):
            by_library = site.callee.library.startswith(_STATEMENT_LIBRARIES)
            if by_library or (name != "get" and self._is_session(receiver) and any(models.known.values())):
                frame.findings.append(Gap(f"what is passed to {name} is not known", line))
        return None

    def _tables_within(self, expressions: list[Value], depth: int = 3) -> Iterator[str]:
        """Of the columns in such as `func.count(User.id)`."""
        for link in (link for each in expressions if isinstance(each, Opaque) for link in each.chain()):
            yield from filter(None, [self.models.table(link.of)])
            yield from self._tables_within(link.arguments.positional if link.arguments and depth else [], depth - 1)

    def _named_by_caller(self, frame: Frame) -> list[Value]:
        """A function that looks a model up is given its name or its table's, or is generic in it."""
        if generic := [each for each in self.program.classes.type_arguments(frame) if self.models.table(each)]:
            return generic[:1]
        names = {each for each in frame.given if isinstance(each, str)}
        known = self.models.known.items() if names else ()
        return [cls for cls, table in known if table and names & {table, cls.name}]

    def _select(self, name: str, sources: list[Value], held: Instance | None, site: Site) -> Value:
        models, frame = self.models, site.frame
        for source in sources:
            touch(frame, [models.table(source)], "mention" if name == "query" else "read", site.line)
            if name in _LOADS - {"query"} and isinstance(source, Class):
                touch(frame, models.loaded(source, set()), "read", site.line)
        if name == "aliased":
            return sources[0]
        first = self.program.classes.instance(sources[0]) if isinstance(sources[0], Class) else None
        return Opaque(name, site.callee, site.arguments, LIBRARY, held or first)

    def _store(self, name: str, receiver: Opaque, given: list[Value], site: Site) -> None:
        is_session = self._is_session(receiver)
        stored = self.rows(Items(given)) + [each for each in given if type(each) is Class and self.models.table(each)]
        if is_session or receiver.library != BUILT_IN:  # a built-in set also has `add`
            for cls in stored:
                self.change(cls, "delete" if name == "delete" else "insert", site.frame, site.line)
        if is_session and not stored and given and not texts(given[0]) and any(self.models.known.values()):
            site.frame.findings.append(Gap(f"the type of what is passed to {name} is not known", site.line))

    def _repository_model(self, repository: Instance) -> Class | None:
        """Of a class that extends a library's generic repository, such as `Repository[User]`."""
        bases = (
            each for each in self.program.classes.library_bases(repository) if not each.library.startswith("typing")
        )
        given = (value for base in bases if base.arguments for value in base.arguments.positional)
        return next((each for each in given if isinstance(each, Class) and self.models.table(each)), None)

    def _is_query(self, value: Value | None) -> bool:
        """Whether it is a `Query` that has not run, or a dynamic relation that is being filtered."""
        return (
            isinstance(value, Opaque)
            and value.library == LIBRARY
            and value.holds is not None
            and any(link.name in ("query", "filter", "filter_by") for link in value.chain())
            and not value.made_by(*_FETCHES, "rows")
        )

    def _is_unknown(self, value: Value) -> bool:
        if not isinstance(value, Opaque):
            return False
        return not value.library.startswith(_LIBRARIES) or any(link.name == "class_" for link in value.chain())

    def _is_session(self, value: Value | None) -> bool:
        return isinstance(value, Opaque) and bool(_SESSION.search(value.name) or value.library.startswith(_LIBRARIES))
