"""The Django ORM: managers, query sets, related objects and signals."""

from collections import defaultdict
from functools import cache

from grantline.connectors.graph.frameworks.django_models import Models
from grantline.connectors.graph.frameworks.django_settings import listed, setting
from grantline.connectors.graph.frameworks.django_signals import Sent, Signals
from grantline.connectors.graph.frameworks.findings import Access, Gap, Statement, touch
from grantline.connectors.graph.frameworks.python_web import call_own
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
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
    options,
    texts,
)

QUERY_SET, _DESCRIPTOR = "django query set", "django descriptor"
_CREATES = frozenset(("create", "create_user", "create_superuser"))
_FINDS_OR_CREATES = frozenset(("get_or_create", "update_or_create"))
_WRITES = frozenset(("update", "delete", "bulk_create", "bulk_update"))
_FETCHES = frozenset(("get", "first", "last", "latest", "earliest", "get_by_natural_key"))
_LINKS = frozenset(("add", "remove", "set", "clear"))
_HAVE_ASYNC_TWINS = _CREATES | _WRITES | _FETCHES | _FINDS_OR_CREATES | _LINKS  # `aget`, `acreate`
_LOADS = frozenset(("select_related", "prefetch_related", "Prefetch"))
_COMBINED = frozenset(("Q", "F", "Count", "Sum", "Avg", "Min", "Max"))


class DjangoOrm(Framework):
    languages = ("python",)
    libraries = ("django", "rest_framework")

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.models = Models(program)
        self._managers_of = cache(self._find_managers)
        self._managed: dict[Instance, Class] = {}
        self._managers: dict[tuple[Class, Class], Instance] = {}
        self._signals = Signals(program, self.models)
        self._combined: dict[Frame, list[Opaque]] = defaultdict(list)
        """Expressions that operators may have put together, which hides them from the query that is given them."""

    def bases(self, of: Instance) -> list[str]:
        """The names of its ancestors in Django and the libraries around it."""
        bases = self.program.classes.library_bases(of)
        return [base.name for base in bases if base.library.startswith(("django", "rest_", "drf_", "dj_"))]

    def query_set(
        self, model: Class, name: str = "objects", of: Value | None = None, given: Arguments | None = None
    ) -> Opaque:
        return Opaque(name, of or model, given, QUERY_SET, self.program.classes.instance(model))

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        classes, models = self.program.classes, self.models
        if isinstance(of, Opaque):
            if name == "user" and of.name in ("request", "Request", "HttpRequest") and (user := models.user(frame)):
                return classes.instance(user)
            if of.name == "settings" and of.library.startswith("django") and name != "AUTH_USER_MODEL":
                return setting(self.program, name, frame)
            if of.library == QUERY_SET and of.holds:
                found = (method for each in self._managers_of(of.holds.cls) for method in classes.methods(each, name))
                return next(found, None) or Opaque(name, of, None, QUERY_SET, of.holds)
            if of.library == _DESCRIPTOR and isinstance(of.of, Class):
                if name == "through":
                    return models.through(of.of, of.name, frame)
                if name == "db_table":
                    return models.table(of.of)
            of = of.holds or of
        if isinstance(of, Instance):
            if of in self._managed and name == "model":
                return self._managed[of]
            if not frame.cls and models.table(of.cls) and (relation := models.relations(of.cls).get(name)):
                touch(frame, (relation.link, models.table(relation.target)), "read", line)
                target = relation.target
                return classes.instance(target) if relation.single else self.query_set(target, name, of)
        elif model := models.resolve(of, frame):
            declared = classes.attribute(model, name)
            if name in ("objects", "_default_manager") or self._is_manager(declared):
                own = (each for it in self._managers_of(model, name) for each in classes.methods(it, "get_queryset"))
                start = next((self.program.enter(each).result for each in own), None)
                return self.query_set(model, of=next((each for each in options(start) if type(each) is Opaque), None))
            if name == "_meta" or (not frame.cls and name in models.relations(model)):
                return Opaque(name, model, None, _DESCRIPTOR)
        elif name == "objects" and isinstance(of, Opaque) and not of.library:
            frame.findings.append(Gap("the model of this query is not known", line))
        return None

    def _is_manager(self, value: Value | None) -> bool:
        if isinstance(value, Instance):
            names = [base.name + getattr(base.of, "name", "") for base in self.program.classes.library_bases(value)]
        else:
            names = [link.name for link in value.chain()] if isinstance(value, Opaque) else []
        return any("manager" in name.lower() for name in names)

    def _find_managers(self, model: Class, only: str | None = None) -> list[Instance]:
        """The project's own managers and query sets, each tied to this model."""
        found = []
        for name in self.program.classes.fields(model):
            made = self.program.classes.attribute(model, name) if only in (None, name) else None
            if not self._is_manager(made):
                continue
            links = made.chain() if isinstance(made, Opaque) else ()
            inner = (each for link in links for each in (link.of, *(link.arguments.all if link.arguments else ())))
            for cls in [made.cls] if isinstance(made, Instance) else [each for each in inner if type(each) is Class]:
                found.append(self._managers.setdefault((model, cls), Instance(cls, [])))
                self._managed[found[-1]] = model
        return found

    def library_call(self, site: LibrarySite) -> Value | None:
        name, given, frame, first = site.name, site.arguments, site.frame, site.arguments.get(0)
        receiver = site.callee.of
        if name == "get_user_model":
            return self.models.user(frame)
        if name == "get_model":
            return self.models.resolve(".".join(texts(Items(given.positional))), frame)
        if name == "authenticate" and receiver is not None and site.callee.library.startswith("django"):
            return self._authenticate(site)
        if name in _COMBINED:
            self._combined[frame].append(Opaque(name, arguments=given))
        elif name == "full_clean" and isinstance(receiver, Instance) and self.models.table(receiver.cls):
            touch(frame, self.models.validated(receiver.cls), "read", site.line)
            call_own(self.program, receiver, "clean", frame, site.line)
        elif name == "get" and first == "request":  # from a serializer's context
            return Opaque("request")
        elif name == "prefetch_related_objects":
            for row in instances(first):
                for lookup in texts(Items(given.positional)):
                    touch(frame, self.models.along(row.cls, lookup, True), "read", site.line)
        elif name in ("get_object_or_404", "get_list_or_404"):
            if model := self.models.resolve(first, frame) or next((each.cls for each in instances(first)), None):
                return self._query(self.query_set(model, of=first), model, "get", given)
        elif isinstance(receiver, Instance) and receiver in self._managed:
            return self._query(self.query_set(self._managed[receiver]), self._managed[receiver], name, given)
        elif isinstance(receiver, Opaque) and receiver.library == QUERY_SET and receiver.holds:
            return self._query(receiver, receiver.holds.cls, name, given)
        elif name in ("save", "delete", "asave", "adelete"):
            changed = [each.cls for each in instances(receiver) if self.models.table(each.cls)]
            for model in changed:
                self.change(model, name.removeprefix("a"), frame, site.line)
            if not changed and isinstance(receiver, Opaque) and not receiver.library and not given.positional:
                frame.findings.append(Gap(f"the type of the object that is told to {name} is not known", site.line))
        elif isinstance(receiver, Opaque):
            self._signals.call(receiver, site)
        return None

    def _authenticate(self, site: Site) -> Value | None:
        classes, frame, user = self.program.classes, site.frame, self.models.user(site.frame)
        for backend in listed(self.program, "AUTHENTICATION_BACKENDS", frame) or ["ModelBackend"]:
            if own := isinstance(backend, Class) and classes.methods(backend, "authenticate"):
                frame.calls.setdefault(self.program.enter(own[0]), site.line)
            else:
                touch(frame, [self.models.table(user)], "read", site.line)
        return user and classes.instance(user)

    def change(self, model: Class, how: str, frame: Frame, line: int) -> None:
        touch(frame, self.models.deleted(model, set()) if how == "delete" else self.models.tables(model), "write", line)
        self._signals.sent.append(Sent(how, self.models.table(model), frame, line))

    def call_method(self, model: Class, name: str, frame: Frame, line: int) -> None:
        """`save` or `delete`, as the model may have overridden it."""
        if call_own(self.program, model, name, frame, line) is None:
            self.change(model, name, frame, line)

    def _query(self, query: Opaque, model: Class, name: str, given: Arguments) -> Value:
        frame, line, models = given.frame, given.line, self.models
        if name.removeprefix("a") in _HAVE_ASYNC_TWINS:
            name = name.removeprefix("a")
        result = self.query_set(model, name, query, given)
        owner = query.of if isinstance(query.of, Instance) else None
        relation = models.relations(owner.cls).get(query.name) if owner else None
        if name in _CREATES | _WRITES | _LINKS:
            _unread(result, {*models.tables(model), relation.link if relation else None}, frame)
        else:
            read_before = query.arguments and query.arguments.frame is frame
            self.read(self.query_set(model, name, None, given) if read_before else result, frame, line)
        if name in ("annotate", "aggregate") or (name in ("filter", "exclude", "get") and given.positional):
            for lookup, _ in (each for call in self._combined.get(frame, ()) for each in _lookups(call)):
                touch(frame, models.along(model, lookup, False), "read", line)
        if relation and (name in _LINKS or (relation.link and name in _CREATES | _FINDS_OR_CREATES)):
            touch(frame, [relation.link or models.table(model)], "write", line)
            if relation.link:
                self._signals.sent.append(Sent("link", relation.link, frame, line))
        if name == "raw":
            frame.findings += [Statement(each, line) for each in texts(given.get(0))]
        elif name in _CREATES | _FINDS_OR_CREATES:
            self.call_method(model, "save", frame, line)
        elif name == "delete":
            self.change(model, name, frame, line)
        elif name in _WRITES:
            touch(frame, [models.table(model)], "write", line)
        return self.program.classes.instance(model) if name in _CREATES | _FETCHES | _FINDS_OR_CREATES else result

    def read(self, query: Value | None, frame: Frame, line: int) -> None:
        """Records all that a query set joins, wherever it was built."""
        for each in options(query):
            if isinstance(each, Opaque) and each.library == QUERY_SET and each.holds:
                touch(frame, self.models.tables(each.holds.cls), "read", line)
                calls = (link for link in each.chain() if link.library == QUERY_SET and link.name not in _CREATES)
                for lookup, loads in (found for call in calls for found in _lookups(call)):
                    touch(frame, self.models.along(each.holds.cls, lookup, loads), "read", line)

    def start(self) -> None:
        self.program.findings += [self.models.described(cls) for cls in self.models.all()]

    def finish(self) -> None:
        self._signals.deliver()


def _unread(query: Opaque, tables: set[str | None], frame: Frame) -> None:
    """Takes back the reads of a query set that ends in a write: the rows that it picks out are not fetched."""
    lines = {link.arguments.line for link in query.chain() if link.arguments and link.arguments.frame is frame}
    frame.findings[:] = [
        each
        for each in frame.findings
        if not (type(each) is Access and each.operation == "read" and each.table in tables and each.line in lines)
    ]


def _lookups(call: Opaque, depth: int = 4) -> list[tuple[str, bool]]:
    """Those in a call's arguments, also within `Q`, `F` and `Count`, and whether their last relation is joined."""
    if not call.arguments or not depth:
        return []
    found = [(name, False) for name in call.arguments.keywords]
    found += [(text, call.name in _LOADS) for text in texts(Items(call.arguments.positional))]
    for each in flatten(Items(call.arguments.all)):
        if isinstance(each, Opaque) and each.library != QUERY_SET:
            found += _lookups(each, depth - 1)
    return found
