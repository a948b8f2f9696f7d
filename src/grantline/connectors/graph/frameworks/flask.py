"""Flask, with its class-based views and those of Flask-RESTful, RESTX and smorest."""

import re
from collections import defaultdict

from grantline.connectors.graph.frameworks.findings import METHODS, Around, Route, path_of
from grantline.connectors.graph.frameworks.mounts import Mount, Mounts, made_with
from grantline.connectors.graph.frameworks.python_web import decorated, is_a, wrapped
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Decorator, Program
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Items,
    Opaque,
    Value,
    flatten,
    instances,
    options,
    texts,
)

_ROUTERS = ("Flask", "Blueprint", "APIFlask", "APIBlueprint", "Api", "Namespace", "namespace", "Quart")
_SETTINGS = re.compile(r"(?:config|settings?)[\w/]*\.py$")
_INHERITS = "\0inherit"
_CALLBACKS = ("before_request", "before_app_request", "after_request", "after_app_request", "url_value_preprocessor")
_AUTHENTICATORS = (
    "user_loader",
    "request_loader",
    "verify_token",
    "verify_password",
    "user_lookup_loader",
    "token_in_blocklist_loader",
)


class Flask(Framework):
    languages = ("python",)
    libraries = ("flask", "quart")

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._mounts = Mounts()
        self._settings = [each for each in program.modules.all if _SETTINGS.search(each.path) and not each.test]
        self._user: Instance | None = None
        self._asking: dict[Frame, int] = {}
        """The frames that use the current user, which is then loaded."""
        self._added: list[tuple[Value, Value | None, Value | None, Arguments]] = []
        self._callbacks: dict[Value | None, list[Frame]] = defaultdict(list)
        self._authenticators: list[tuple[Value | None, str, Frame]] = []

    def _is_router(self, value: Value | None) -> bool:
        return any(is_a(self.program, value, library, *_ROUTERS) for library in ("flask", "apiflask", "quart"))

    def library_call(self, site: Site) -> Value | None:
        given, receiver, first = site.arguments, site.receiver, site.arguments.get(0)
        if site.name in ("current_user", "get_current_user") and self._user:
            return self._user
        if site.name == "get" and getattr(receiver, "name", "") == "config" and isinstance(first, str):
            return self.setting(first, site.frame)
        if site.name in ("register_blueprint", "add_namespace"):
            prefix = given.text(1, "url_prefix", "path")
            self._mounts.add(
                given.get(0, "blueprint"), Mount(receiver, _INHERITS if prefix is None else prefix, []), site.frame
            )
        elif site.name == "init_app" and self._is_router(receiver):
            self._mounts.add(receiver, Mount(first, _INHERITS, []), site.frame)
        elif (
            site.name in ("Api", "namespace")
            and isinstance(callee := site.callee, Opaque)
            and callee.library.startswith("flask")
        ):
            made = Opaque(site.name, None, given, callee.library)
            if parent := given.get(0, "app") if site.name == "Api" else receiver:
                self._mounts.add(made, Mount(parent, _INHERITS, []), site.frame)
            return made
        elif site.name in _CALLBACKS and isinstance(first, Function):
            self._callbacks[None if "app" in site.name else receiver].append(self.program.enter(first))
        elif isinstance(rule := site.callee, Opaque) and rule.name == "route" and rule.arguments:
            if rule.of and self._is_router(rule.of):  # a decorator, called by hand
                self._added.append((rule.of, rule.arguments.get(0, "rule"), first, rule.arguments))
                site.frame.facts.append((rule.of, rule.arguments.text(0, "rule")))
        elif site.name == "add_url_rule" and receiver:
            self._added.append((receiver, given.get(0, "rule"), given.get(2, "view_func"), given))
            site.frame.facts.append((receiver, given.text(0, "rule")))
        elif site.name == "add_resource" and receiver:
            self._added.append((receiver, Items(given.positional[1:]), first, given))
            site.frame.facts.append((receiver, given.text(1)))
        return None

    def setting(self, name: str, frame: Frame) -> Value | None:
        """A text that a settings module, or a class in one, gives to the key."""
        for module in self._settings if name.isupper() else ():
            names = self.program.load(module).names
            classes = [each for each in names.values() if isinstance(each, Class)]
            for found in (names.get(name), *(self.program.classes.field(each, name) for each in classes)):
                if texts(found):
                    return found
        return None

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if type(of) is Opaque and of.name == "current_user" and of.library.startswith("flask"):
            of.holds = self._user
            self._asking[frame] = line
        return None

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        self.member(of, name, frame, line)

    def start(self) -> None:
        """The current user is whatever the application's own loader returns."""
        program = self.program
        for function in list(program.functions):
            if function.fact.name.endswith("_app") and not function.scope.module.test:
                program.enter(function)  # a factory, which may define the loader
        for function in list(program.functions):
            if program.decorator(function.fact.decorators, function.scope, *_AUTHENTICATORS):
                self._user = self._user or next(iter(instances(program.result(program.enter(function)))), None)
            elif program.decorator(function.fact.decorators, function.scope, *_CALLBACKS):
                program.enter(function)  # for what it keeps on `g`

    def finish(self) -> None:
        program = self.program
        for function, decorators in decorated(program):
            for each in decorators:
                for owner in options(each.value.of) if isinstance(each.value, Opaque) else ():
                    if each.name in _AUTHENTICATORS:
                        self._authenticators.append((owner, each.name, program.enter(function)))
                    elif each.name in _CALLBACKS:
                        self._callbacks[None if "app" in each.name else owner].append(program.enter(function))
                    elif each.name.upper() in (*METHODS, "ROUTE") and self._is_router(owner):
                        each.arguments.keywords.setdefault("methods", "GET" if each.name == "route" else each.name)
                        self._added.append((owner, each.arguments.get(0, "rule"), function, each.arguments))
        loaders = [frame for _, name, frame in self._authenticators if name in ("user_loader", "request_loader")]
        for frame, line in self._asking.items():
            frame.facts += [Around(each, line) for each in loaders]
        for cls in list(program.classes.all):
            for each in (
                program.decorators(cls.fact.decorators, cls.scope) if cls.module.source.language == "python" else ()
            ):
                if (
                    each.name == "route"
                    and isinstance(each.value, Opaque)
                    and each.value.of
                    and self._is_router(each.value.of)
                ):
                    self._added.append((each.value.of, Items(each.arguments.positional), cls, each.arguments))
        for router, paths, view, given in list(self._added):
            for method, function in self._handlers(view, [each.upper() for each in texts(given.get(None, "methods"))]):
                program.guarded(function.scope.module, self._route, router, method, texts(paths), function)

    def _handlers(self, view: Value | None, methods: list[str]) -> list[tuple[str, Function]]:
        view = view.of if isinstance(view, Opaque) and view.name == "as_view" else view
        if not isinstance(view, Class):
            return [
                (method, each)
                for method in methods or ["GET"]
                for each in options(view)[:1]
                if isinstance(each, Function)
            ]
        classes, instance = self.program.classes, self.program.classes.instance(view)
        found = [
            (method, each) for method in methods or METHODS for each in classes.methods(instance, method.lower())[:1]
        ]
        methods = methods or texts(classes.field(view, "methods")) or ["GET"]
        return found or [
            (method, each) for method in methods for each in classes.methods(instance, "dispatch_request")[:1]
        ]

    def _route(self, router: Value, method: str, paths: list[str], function: Function) -> None:
        decorators = self.program.decorators(function.fact.decorators, function.scope)
        if view := function.scope.cls:
            listed = (self.program.classes.field(view, name) for name in ("decorators", "method_decorators"))
            bare = Arguments([], {}, function.scope, 0)
            shared = [
                Decorator(getattr(getattr(each, "fact", each), "name", ""), each, bare)
                for some in listed
                for each in flatten(some)
            ]
            decorators = shared + decorators
        frames, guards = wrapped(self.program, function, decorators, method)
        for each in decorators:
            owner = each.value.of if isinstance(each.value, Opaque) else None
            wanted = {"login_required": ("user_loader", "request_loader"), "jwt_required": _AUTHENTICATORS[4:]}.get(
                each.name, ()
            )
            own = [frame for its, _, frame in self._authenticators if its is owner or its in each.arguments.all]
            guards += own or [frame for _, name, frame in self._authenticators if name in wanted]
        for way in self._mounts.paths(router):
            prefixes = [
                mount.prefix if mount and mount.prefix != _INHERITS else _own_prefix(each) for each, mount in way
            ]
            indirect = guards + [
                frame for each in (None, *(each for each, _ in way)) for frame in self._callbacks[each]
            ]
            self.program.findings += [
                Route(
                    method,
                    path_of(*prefixes, path),
                    function.scope.module,
                    function.fact.name,
                    function.fact.line,
                    frames,
                    indirect,
                )
                for path in paths
            ]


def _own_prefix(router: Value) -> str:
    if not (given := made_with(router)):
        return ""
    named = given.text(0, "name") if isinstance(router, Opaque) and router.name.lower() == "namespace" else None
    return given.text(None, "url_prefix", "prefix", "path") or named or ""
