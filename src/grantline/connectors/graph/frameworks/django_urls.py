"""Django's URL patterns, and the routers of its REST framework."""

import re
from collections import defaultdict
from collections.abc import Iterator

from grantline.connectors.graph.frameworks.django_guards import authentication, middleware, permissions
from grantline.connectors.graph.frameworks.django_views import VERBS, DjangoViews
from grantline.connectors.graph.frameworks.findings import METHODS, Gap, Route, path_of
from grantline.connectors.graph.frameworks.python_web import wrapped
from grantline.connectors.graph.languages.literals import METHOD
from grantline.connectors.graph.resolver.framework import Framework, Site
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
    either,
    flatten,
    instances,
    is_true,
    texts,
    words,
)

_BEFORE = ("setup", "dispatch", "initial", "test_func")
_NOT_THE_API = ("django.contrib.admin", "django.views.static", "django.views.generic", "drf_yasg", "drf_spectacular")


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

    def library_call(self, site: Site) -> Value | None:
        if site.name == "register" and isinstance(site.arguments.get(1, "viewset"), Class):
            self._registered[site.receiver].append(site.arguments)
        elif site.name == "extend" and isinstance(own := site.receiver, Opaque) and own.name == "registry":
            self._registered[own.of] += self._registered[getattr(site.arguments.get(0), "of", None)]
        return None

    def start(self) -> None:
        confs = [
            each
            for each in self.program.modules.all
            if each.frame and "urlpatterns" in each.frame.names and not each.test
        ]
        self._included: set[Module] = set()
        found = {module: list(self._patterns(module, "", self.program.load(module), ())) for module in confs}
        calls = {module: {given for _, _, given in patterns} for module, patterns in found.items()}
        for module, patterns in found.items():
            is_part = module in self._included or any(calls[module] < other for other in calls.values())
            for path, view, given in () if is_part else patterns:
                self.program.guarded(module, self._view, path, view, given)

    def _patterns(
        self, value: Value | None, prefix: str, frame: Frame, within: tuple[Value, ...]
    ) -> Iterator[tuple[str, Value, Arguments]]:
        for each in flatten(value):
            if each in within:
                continue
            if isinstance(each, Module):
                self._included |= {each} if within else set()
                yield from self._patterns(
                    self.program.exported(each, "urlpatterns"), prefix, self.program.load(each), (*within, each)
                )
            elif isinstance(each, Opaque) and each.name == "urls":
                for given in self._registered.get(each.of, ()):
                    yield from self._view_set(prefix, each.of, given)
            elif isinstance(each, Opaque) and each.arguments:
                given = each.arguments
                first, view, path = given.get(0, "route"), given.get(1, "view"), prefix
                if each.name in ("path", "re_path", "url") and view:
                    written = next(iter(texts(first)), HOLE)
                    path += written if each.name == "path" else _from_regex(written)
                    if not (isinstance(view, Items) or (isinstance(view, Opaque) and view.name in ("include", "urls"))):
                        yield path, view, given
                        continue
                inner = (
                    self.program.modules.find(frame.module, first)
                    if each.name == "include" and isinstance(first, str)
                    else None
                )
                yield from self._patterns(
                    inner or (view if each.name in ("path", "re_path", "url") else Items(given.positional)),
                    path,
                    frame,
                    (*within, each),
                )

    def _view_set(self, prefix: str, router: Value | None, given: Arguments) -> Iterator[tuple[str, Value, Arguments]]:
        program, cls = self.program, given.get(1, "viewset")
        if not isinstance(cls, Class):
            return
        made = router.arguments if isinstance(router, Opaque | Instance) else None
        slash = "" if made and words(made.get(None, "trailing_slash")) == ["False"] else "/"
        if made and isinstance(router, Opaque) and "Nested" in router.name:
            prefix += f"{made.text(1)}/{{{made.text(None, 'lookup')}_pk}}/"
        view, base = program.classes.instance(cls), prefix + _from_regex(given.text(0, "prefix") or "")
        lookup = next(
            (text for name in ("lookup_url_kwarg", "lookup_field") for text in texts(program.classes.field(cls, name))),
            "pk",
        )
        own = dict.fromkeys(name for body in program.classes.lineage(cls) if body.cls for name in body.cls.methods)
        available = [*own, *program.framework(DjangoViews).inherited(view)]
        actions = [
            (name, [verb], name not in ("list", "create"), "") for name, verb in VERBS.items() if name in available
        ]
        for name in own:
            method = program.classes.methods(view, name)[0]
            if action := program.decorator(method.fact.decorators, method.scope, "action"):
                path = _from_regex(action.text(None, "url_path") or name)
                actions.append(
                    (name, words(action.get(0, "methods")) or ["get"], is_true(action.get(1, "detail")), path)
                )
                for other in (program.classes.methods(view, each)[0] for each in own):  # `@name.mapping.delete`
                    for written in other.fact.decorators:
                        if getattr(getattr(getattr(written, "of", None), "of", None), "id", None) == name:
                            actions.append((other.fact.name, [getattr(written, "name", "")], actions[-1][2], path))
        for name, verbs, detail, path in actions:
            mapping = Arguments([Record(dict.fromkeys(verbs, name), given.frame)], {}, given.frame, given.line)
            whole = "/".join(filter(None, (base.rstrip("/"), f"{{{lookup}}}" * detail, path)))
            yield whole + slash, Opaque("as_view", cls, mapping), given

    def _view(self, path: str, view: Value, given: Arguments) -> None:
        program = self.program
        for each in flatten(view)[:1]:
            if isinstance(each, Function):
                decorators = program.decorators(each.fact.decorators, each.scope)
                methods = [
                    text
                    for found in decorators
                    if found.name in ("api_view", "require_http_methods")
                    for text in texts(found.arguments.get(0)) or ["GET"]
                ]
                methods += [found.name[8:] for found in decorators if found.name in ("require_GET", "require_POST")]
                checks = middleware(program, given.frame)
                if any(found.name == "api_view" for found in decorators):
                    stated = {found.name: found.arguments.get(0) for found in decorators}
                    checks += permissions(program, stated.get("permission_classes"), given.frame)
                    checks += authentication(program, stated.get("authentication_classes"), given.frame)
                for method in map(str.upper, methods or ["ANY"]):
                    frames, indirect = wrapped(program, each, decorators, method)
                    program.findings.append(
                        Route(
                            method,
                            path_of(path),
                            each.scope.module,
                            each.fact.name,
                            each.fact.line,
                            frames,
                            indirect + checks,
                        )
                    )
            elif isinstance(each, Opaque) and each.name == "as_view" and isinstance(each.of, Class) and each.arguments:
                self._class_view(path, each.of, each.arguments)
            elif isinstance(each, Opaque) and each.name != "as_view" and each.arguments and each.arguments.positional:
                self._view(path, each.arguments.positional[0], given)  # `csrf_exempt(view)`
            elif isinstance(each, Opaque) and not each.library.startswith(_NOT_THE_API):
                name = getattr(each.of, "name", "") if each.name == "as_view" else each.name
                frame = Frame(given.frame.module, facts=[Gap(f"{name} is a library's view", given.line)])
                method = "POST" if "oken" in name and each.library.startswith("rest_framework") else "ANY"
                indirect = authentication(program, "Authentication", frame) if method == "POST" else []
                if name != "TemplateView":  # it serves the front end
                    program.findings.append(
                        Route(method, path_of(path), frame.module, name, given.line, [frame], indirect)
                    )

    def _class_view(self, path: str, cls: Class, given: Arguments) -> None:
        program, views = self.program, self.program.framework(DjangoViews)
        classes, mapping = program.classes, given.get(0)
        inherited = [VERBS.get(each, each) for each in views.inherited(classes.instance(cls))]
        handlers = {
            verb: verb
            for verb in map(str.lower, METHODS[:5])
            if verb in inherited or classes.methods(classes.instance(cls), verb)
        }
        undeclared: set[str] = set()
        if isinstance(mapping, Record):  # a view set also serves each method that it has a function named after
            declared = {verb.lower(): name for verb, name in mapping.entries.items() if isinstance(name, str)}
            undeclared = {verb for verb in handlers.keys() - declared if classes.methods(classes.instance(cls), verb)}
            handlers = {verb: verb for verb in sorted(undeclared)} | declared
        allowed = texts(classes.field(cls, "http_method_names"))
        for verb, name in (
            handlers
            or {"post" if "Token" in repr([each.name for each in classes.library_bases(cls)]) else "any": "dispatch"}
        ).items():
            if allowed and verb not in allowed:
                continue
            view = Instance(cls, [], {"action": name, METHOD: verb.upper(), **given.keywords})
            before = [program.enter(each) for hook in _BEFORE for each in classes.methods(view, hook)[:1]]
            if own := classes.methods(view, name):
                decorators = self._decorators(cls, own[0])
                view.fields |= next((each.arguments.keywords for each in decorators if each.name == "action"), {})
                frames, indirect = wrapped(program, own[0], decorators, verb)
                frame, module, line = frames[0], own[0].scope.module, own[0].fact.line
            else:
                frame, module, line = Frame(cls.module, classes.lineage(view)[0]), cls.module, cls.fact.line
                frames, indirect = [frame], []
                program.frames.append(frame)
                views.default(view, name, frame, line)
                frame.facts += [Gap(f"{cls.name} inherits its handler from a library", line)] * (not handlers)
                name = next((each for each in views.inherited(view) if VERBS.get(each) == name), name)
            indirect += middleware(program, given.frame) + before
            if any(base.library.startswith("rest_framework") for base in classes.library_bases(cls)):
                indirect += self._checks(view, frame, "{" in path_of(path))
            route = Route(verb.upper(), path_of(path), module, name, line, frames, indirect)
            route.incidental = verb in undeclared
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
        shared = self.program.decorators(cls.fact.decorators, cls.scope)
        shared = [each for each in shared if each.arguments.text(1, "name") in ("dispatch", handler.fact.name)]
        found, bare = [], Arguments([], {}, cls.scope, 0)
        for each in shared + self.program.decorators(handler.fact.decorators, handler.scope):
            inner = flatten(each.arguments.get(0)) if each.name == "method_decorator" else []
            found += [Decorator(it.fact.name, it, bare) for it in inner if isinstance(it, Function)] or [each]
        return found
