"""Django's URL patterns, and the routers of its REST framework."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from grantline.connectors.graph.frameworks.django_guards import authentication, middleware, permissions
from grantline.connectors.graph.frameworks.django_views import METHOD_OF, DjangoViews
from grantline.connectors.graph.frameworks.findings import COMMON_METHODS, Gap, Route
from grantline.connectors.graph.frameworks.python_decorators import run_decorators
from grantline.connectors.graph.frameworks.spelling import path_of
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.literals import METHOD
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.program import Decorator, Program
from grantline.connectors.graph.resolver.values import (
    HOLE,
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Items,
    Module,
    Opaque,
    Record,
    Value,
    constants,
    either,
    flatten,
    instances,
    is_true,
    made_with,
    texts,
)

_BEFORE = ("setup", "dispatch", "initial", "test_func")
_NOT_THE_API = ("django.contrib.admin", "django.views.static", "django.views.generic", "drf_yasg", "drf_spectacular")


class _Action(NamedTuple):
    """A method of a view set that a router serves."""

    name: str
    methods: list[str]
    of_object: bool
    path: str


def _from_regex(pattern: str) -> str:
    named = re.sub(r"\((?:\?P<(\w+)>)?(?:[^()]|\([^()]*\))*\)", lambda group: f"{{{group[1] or 'value'}}}", pattern)
    required = named.lstrip("^").rstrip("$").removesuffix("/?")
    return re.sub(r"\\(.)|\?", r"\1", required)


class DjangoUrls(Framework):
    languages = ("python",)
    libraries = ("django", "rest_framework")

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._registered: dict[Value | None, list[Arguments]] = defaultdict(list)
        self._included: set[Module] = set()

    def library_call(self, site: LibrarySite) -> Value | None:
        if site.name == "register" and isinstance(site.arguments.get(1, "viewset"), Class):
            self._registered[site.receiver].append(site.arguments)
        elif site.name == "extend" and isinstance(own := site.receiver, Opaque) and own.name == "registry":
            self._registered[own.of] += self._registered[getattr(site.arguments.get(0), "of", None)]
        return None

    def start(self) -> None:
        loaded = (each for each in self.program.modules.all if not each.test)
        confs = [each for each in loaded if each.frame and "urlpatterns" in each.frame.names]
        found = {module: list(self._patterns(module, "", self.program.load(module), ())) for module in confs}
        calls = {module: {given for _, _, given in patterns} for module, patterns in found.items()}
        for module, patterns in found.items():
            if module in self._included or any(calls[module] < other for other in calls.values()):
                continue  # it is part of another
            for path, view, given in patterns:
                self.program.guarded(module, self._view, path_of(path), view, given)

    def _patterns(
        self, value: Value | None, prefix: str, frame: Frame, within: tuple[Value, ...]
    ) -> Iterator[tuple[str, Value, Arguments]]:
        for each in flatten(value):
            if each in within:
                continue
            if isinstance(each, Module):
                if within:
                    self._included.add(each)
                patterns = self.program.exported(each, "urlpatterns")
                yield from self._patterns(patterns, prefix, self.program.load(each), (*within, each))
            elif isinstance(each, Opaque) and each.name == "urls":
                for given in self._registered.get(each.of, ()):
                    yield from self._view_set(prefix, each.of, given)
            elif isinstance(each, Opaque) and (call := each.arguments):
                first, view, path = call.get(0, "route"), call.get(1, "view"), prefix
                inner: Value | None = Items(call.positional)
                if each.name in ("path", "re_path", "url") and view:
                    written = next(iter(texts(first)), HOLE)
                    path, inner = prefix + (written if each.name == "path" else _from_regex(written)), view
                    if not (isinstance(view, Items) or (isinstance(view, Opaque) and view.name in ("include", "urls"))):
                        yield path, view, call
                        continue
                elif each.name == "include" and isinstance(first, str):
                    inner = self.program.modules.find(frame.module, first) or inner
                yield from self._patterns(inner, path, frame, (*within, each))

    def _view_set(self, prefix: str, router: Value | None, given: Arguments) -> Iterator[tuple[str, Value, Arguments]]:
        program, cls = self.program, given.get(1, "viewset")
        if not isinstance(cls, Class):
            return
        made = made_with(router)
        slash = "" if made and constants(made.get(None, "trailing_slash")) == ["False"] else "/"
        if made and isinstance(router, Opaque) and "Nested" in router.name:
            prefix += f"{made.text(1)}/{{{made.text(None, 'lookup')}_pk}}/"
        base = (prefix + _from_regex(given.text(0, "prefix") or "")).rstrip("/")
        stated = (program.classes.field(cls, name) for name in ("lookup_url_kwarg", "lookup_field"))
        lookup = next((text for each in stated for text in texts(each)), "pk")
        for action in self._actions(cls):
            mapping = Record(dict.fromkeys(action.methods, action.name), given.frame)
            whole = "/".join(filter(None, (base, f"{{{lookup}}}" if action.of_object else "", action.path)))
            yield whole + slash, Opaque("as_view", cls, Arguments([mapping], {}, given.frame, given.line)), given

    def _actions(self, cls: Class) -> Iterator[_Action]:
        program, classes = self.program, self.program.classes
        own = {name: classes.methods(cls, name)[0] for name in classes.method_names(cls)}
        available = [*own, *program.framework(DjangoViews).inherited(classes.instance(cls))]
        for name, verb in METHOD_OF.items():
            if name in available:
                yield _Action(name, [verb], name not in ("list", "create"), "")
        for name, method in own.items():
            if not (given := program.decorator_of(method, "action")):
                continue
            of_object, path = is_true(given.get(1, "detail")), _from_regex(given.text(None, "url_path") or name)
            yield _Action(name, constants(given.get(0, "methods")) or ["get"], of_object, path)
            for other in own.values():
                for written in other.fact.decorators:
                    match written:  # `@name.mapping.delete`
                        case f.Member(f.Member(f.Name(mapped)), verb) if mapped == name:
                            yield _Action(other.fact.name, [verb], of_object, path)

    def _view(self, path: str, written: Value, pattern: Arguments) -> None:
        match next(iter(flatten(written)), None):
            case Function() as view:
                self._function_view(path, view, pattern.frame)
            case Opaque(name="as_view", of=Class() as cls, arguments=Arguments() as given):
                self._class_view(path, cls, given)
            case Opaque(name=name, arguments=Arguments(positional=[inner, *_])) if name != "as_view":
                self._view(path, inner, pattern)  # `csrf_exempt(view)`
            case Opaque() as view if not view.library.startswith(_NOT_THE_API):
                self._library_view(path, view, pattern)

    def _function_view(self, path: str, view: Function, near: Frame) -> None:
        program, decorators = self.program, self.program.decorators_of(view)
        methods: list[str] = []
        for each in decorators:
            if each.name in ("api_view", "require_http_methods"):
                methods += texts(each.arguments.get(0)) or ["GET"]
            elif each.name in ("require_GET", "require_POST"):
                methods.append(each.name.removeprefix("require_"))
        checks, stated = middleware(program, near), {each.name: each.arguments.get(0) for each in decorators}
        if "api_view" in stated:
            checks += permissions(program, stated.get("permission_classes"), near)
            checks += authentication(program, stated.get("authentication_classes"), near)
        for method in map(str.upper, methods or ["ANY"]):
            frames, indirect = run_decorators(program, view, decorators, method)
            program.findings.append(Route.to(view, method, path, frames, indirect + checks))

    def _library_view(self, path: str, view: Opaque, pattern: Arguments) -> None:
        name = getattr(view.of, "name", "") if view.name == "as_view" else view.name
        if name == "TemplateView":  # it serves the front end
            return
        frame = Frame(pattern.frame.module, findings=[Gap(f"{name} is a library's view", pattern.line)])
        route = Route("ANY", path, frame.module, name, pattern.line, [frame])
        if "token" in name.lower() and view.library.startswith("rest_framework"):  # it signs a user in
            route.method, route.indirect = "POST", authentication(self.program, "Authentication", frame)
        self.program.findings.append(route)

    def _class_view(self, path: str, cls: Class, given: Arguments) -> None:
        program, views = self.program, self.program.framework(DjangoViews)
        classes, mapping = program.classes, given.get(0)
        inherited = [METHOD_OF.get(each, each) for each in views.inherited(classes.instance(cls))]
        verbs = map(str.lower, COMMON_METHODS)
        handlers = {verb: verb for verb in verbs if verb in inherited or classes.methods(cls, verb)}
        undeclared: set[str] = set()
        if isinstance(mapping, Record):  # a view set also serves each method that it has a function named after
            declared = {verb.lower(): name for verb, name in mapping.entries.items() if isinstance(name, str)}
            undeclared = {verb for verb in handlers.keys() - declared if classes.methods(cls, verb)}
            handlers = {verb: verb for verb in sorted(undeclared)} | declared
        allowed = texts(classes.field(cls, "http_method_names"))
        gives_token = any("Token" in base.name for base in classes.library_bases(cls))
        for verb, name in (handlers or {"post" if gives_token else "any": "dispatch"}).items():
            if allowed and verb not in allowed:
                continue
            view = Instance(cls, [], {"action": name, METHOD: verb.upper(), **given.keywords})
            before = [program.enter(each) for each in classes.nearest_methods(view, *_BEFORE)]
            if own := classes.methods(view, name):
                decorators = self._decorators(cls, own[0])
                view.fields |= next((each.arguments.keywords for each in decorators if each.name == "action"), {})
                frames, indirect = run_decorators(program, own[0], decorators, verb)
                frame, module, line = frames[0], own[0].scope.module, own[0].fact.line
            else:
                frame, module, line = Frame(cls.module, classes.lineage(view)[0]), cls.module, cls.fact.line
                frames, indirect = [frame], []
                program.frames.append(frame)
                views.default(view, name, frame, line)
                if not handlers:
                    frame.findings.append(Gap(f"{cls.name} inherits its handler from a library", line))
                name = next((each for each in views.inherited(view) if METHOD_OF.get(each) == name), name)
            indirect += middleware(program, given.frame) + before
            if any(base.library.startswith("rest_framework") for base in classes.library_bases(cls)):
                indirect += self._checks(view, frame, of_object="{" in path)
            route = Route(verb.upper(), path, module, name, line, frames, indirect, incidental=verb in undeclared)
            program.findings.append(route)

    def _checks(self, view: Instance, near: Frame, of_object: bool) -> list[Frame]:
        program, views, aside = self.program, self.program.framework(DjangoViews), Frame(near.module)
        row = either(instances(views.step(view, "get_queryset", aside, 0))) if of_object else None
        stated = views.step(view, "get_permissions", aside, 0)
        stated = program.classes.field(view, "permission_classes") if isinstance(stated, Opaque) else stated
        authenticators = program.classes.field(view, "authentication_classes")
        return permissions(program, stated, near, row) + authentication(program, authenticators, near)

    def _decorators(self, cls: Class, handler: Function) -> list[Decorator]:
        """With those that `method_decorator` puts on it, or on its class."""
        shared = self.program.decorators_of(cls)
        shared = [each for each in shared if each.arguments.text(1, "name") in ("dispatch", handler.fact.name)]
        found, empty = [], Arguments([], {}, cls.scope, 0)
        for each in shared + self.program.decorators_of(handler):
            inner = flatten(each.arguments.get(0)) if each.name == "method_decorator" else []
            found += [Decorator(it.fact.name, it, empty) for it in inner if isinstance(it, Function)] or [each]
        return found
