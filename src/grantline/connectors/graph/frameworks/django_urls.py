"""Django's URL patterns, and the routers of its REST framework."""

import re
from collections import defaultdict
from collections.abc import Iterator

from grantline.connectors.graph.frameworks.django_models import setting
from grantline.connectors.graph.frameworks.django_orm import DjangoOrm
from grantline.connectors.graph.frameworks.django_views import VERBS, DjangoViews
from grantline.connectors.graph.frameworks.findings import METHODS, Gap, Route, add, path_of
from grantline.connectors.graph.frameworks.python_web import wrapped
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Program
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
    entry,
    flatten,
    is_true,
    texts,
    words,
)

_CHECKS = ("has_object_permission", "has_permission", "authenticate", "authenticate_credentials", "get_user")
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
        return None

    def start(self) -> None:
        confs = [
            each
            for each in self.program.modules.all
            if each.frame and "urlpatterns" in each.frame.names and not each.test
        ]
        self._included: set[Module] = set()
        found = {module: list(self._patterns(module, "", self.program.load(module), ())) for module in confs}
        for module, patterns in found.items():
            for path, view, given in patterns if module not in self._included else ():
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
                    (name, texts(action.get(0, "methods")) or ["get"], is_true(action.get(1, "detail")), path)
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
                checks = self._middleware(given.frame)
                if any(found.name == "api_view" for found in decorators):
                    stated = {found.name: found.arguments.get(0) for found in decorators}
                    checks += self._checks(
                        stated.get("permission_classes"), stated.get("authentication_classes"), given.frame
                    )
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
                indirect = self._checks(Items([]), "Authentication", frame) if method == "POST" else []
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
        if isinstance(mapping, Record):
            handlers = {verb.lower(): name for verb, name in mapping.entries.items() if isinstance(name, str)}
        allowed = texts(classes.field(cls, "http_method_names"))
        for verb, name in (
            handlers
            or {"post" if "Token" in repr([each.name for each in classes.library_bases(cls)]) else "any": "dispatch"}
        ).items():
            if allowed and verb not in allowed:
                continue
            view = Instance(cls, [], {"action": name, **given.keywords})
            if own := classes.methods(view, name):
                decorators = program.decorators(own[0].fact.decorators, own[0].scope)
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
            indirect += self._middleware(given.frame)
            indirect += [
                program.enter(each)
                for hook in ("dispatch", "initial", "test_func")
                for each in classes.methods(view, hook)[:1]
            ]
            if any(base.library.startswith("rest_framework") for base in classes.library_bases(cls)):
                indirect += self._checks(
                    classes.field(view, "permission_classes"),
                    classes.field(view, "authentication_classes"),
                    frame,
                    "{" in path_of(path),
                )
            program.findings.append(Route(verb.upper(), path_of(path), module, name, line, frames, indirect))

    def _middleware(self, near: Frame) -> list[Frame]:
        program = self.program
        found = (self._dotted(each, near) for each in texts(setting(program, "MIDDLEWARE", near)))
        return [
            program.enter(method)
            for cls in found
            if isinstance(cls, Class)
            for name in ("__call__", "process_request", "process_view", "process_response")
            for method in program.classes.methods(program.classes.instance(cls), name)[:1]
        ]

    def _dotted(self, path: str, near: Frame) -> Value:
        module = self.program.modules.find(near.module, path.rpartition(".")[0] or "?")
        return (module and self.program.exported(module, path.rpartition(".")[2])) or path

    def _checks(
        self, permissions: Value | None, authenticators: Value | None, near: Frame, of_object: bool = False
    ) -> list[Frame]:
        program, orm = self.program, self.program.framework(DjangoOrm)
        defaults = setting(program, "REST_FRAMEWORK", near)
        authenticators = authenticators or entry(defaults, "DEFAULT_AUTHENTICATION_CLASSES") or "SessionAuthentication"
        frames = []
        for each in flatten(
            Items([permissions or entry(defaults, "DEFAULT_PERMISSION_CLASSES") or Items([]), authenticators])
        ):
            each = self._dotted(each, near) if isinstance(each, str) else each
            if isinstance(each, Class):
                frames += [
                    program.enter(method)
                    for name in _CHECKS[not of_object :]
                    for method in program.classes.methods(program.classes.instance(each), name)[:1]
                ]
            names = (
                "".join(base.name for base in program.classes.library_bases(each))
                if isinstance(each, Class)
                else "".join(words(each))
            )
            if re.search(r"(?<!Base)Authentication", names) and (user := orm.models.user(near)):
                frames.append(frame := Frame(user.module))
                add(
                    frame,
                    [orm.models.table(user), "authtoken_token" * bool(re.search(r"\bTokenAuthentication", names))],
                    "read",
                    user.fact.line or 1,
                )
        return frames
