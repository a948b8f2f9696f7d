"""Flask, with its class-based views and those of Flask-RESTful, RESTX and smorest."""

import re
from collections import defaultdict
from itertools import product

from grantline.connectors.graph.frameworks.findings import METHODS, Around, Route
from grantline.connectors.graph.frameworks.mounts import Mount, Mounts, set_apart
from grantline.connectors.graph.frameworks.python_decorators import decorated, run_decorators
from grantline.connectors.graph.frameworks.python_web import is_library_object
from grantline.connectors.graph.frameworks.spelling import path_of
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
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
    first_instance,
    flatten,
    made_with,
    options,
    texts,
)

_ROUTERS = ("Flask", "Blueprint", "APIFlask", "APIBlueprint", "Api", "Namespace", "namespace", "Quart")
_SETTINGS = re.compile(r"(?:config|settings?)[\w/]*\.py$")
_OWN_PREFIX = "\0own"
"""Of a mount that states none, and so keeps the router's."""
_CALLBACKS = ("before_request", "before_app_request", "after_request", "after_app_request", "url_value_preprocessor")
_LOGIN_LOADERS, _JWT_LOADERS = ("user_loader", "request_loader"), ("user_lookup_loader", "token_in_blocklist_loader")
_AUTHENTICATORS = (*_LOGIN_LOADERS, *_JWT_LOADERS, "verify_token", "verify_password")
_LOADERS_OF = {"login_required": _LOGIN_LOADERS, "jwt_required": _JWT_LOADERS}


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
        return any(
            is_library_object(self.program, value, library, *_ROUTERS) for library in ("flask", "apiflask", "quart")
        )

    def library_call(self, site: LibrarySite) -> Value | None:
        given, receiver, first = site.arguments, site.receiver, site.arguments.get(0)
        if site.name in ("current_user", "get_current_user") and self._user:
            return self._user
        if site.name == "get" and getattr(receiver, "name", "") == "config" and isinstance(first, str):
            return self.setting(first, site.frame)
        if site.name in ("register_blueprint", "add_namespace"):
            prefix = given.text(1, "url_prefix", "path")
            mount = Mount(receiver, _OWN_PREFIX if prefix is None else prefix, [])
            self._mounts.add(given.get(0, "blueprint"), mount, site.frame)
        elif site.name == "init_app" and self._is_router(receiver):
            self._mounts.add(receiver, Mount(first, _OWN_PREFIX, []), site.frame)
        elif site.name in ("Api", "namespace") and site.callee.library.startswith("flask"):
            made = Opaque(site.name, None, given, site.callee.library)
            if parent := given.get(0, "app") if site.name == "Api" else receiver:
                self._mounts.add(made, Mount(parent, _OWN_PREFIX, []), site.frame)
            return made
        elif site.name in _CALLBACKS and isinstance(first, Function):
            self._callbacks[None if "app" in site.name else receiver].append(self.program.enter(first))
        elif (rule := site.callee).name == "route" and rule.arguments:
            if rule.of and self._is_router(rule.of):  # a decorator, called by hand
                self._added.append((rule.of, rule.arguments.get(0, "rule"), first, rule.arguments))
                set_apart(site.frame, rule.of, rule.arguments.text(0, "rule"))
        elif site.name == "add_url_rule" and receiver:
            self._added.append((receiver, given.get(0, "rule"), given.get(2, "view_func"), given))
            set_apart(site.frame, receiver, given.text(0, "rule"))
        elif site.name == "add_resource" and receiver:
            self._added.append((receiver, Items(given.positional[1:]), first, given))
            set_apart(site.frame, receiver, given.text(1))
        return None

    def setting(self, name: str, frame: Frame) -> Value | None:
        """A text that a settings module, or a class in one, gives to the key."""
        if not name.isupper():
            return None
        for module in self._settings:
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
            if program.decorator_of(function, *_AUTHENTICATORS):
                self._user = self._user or first_instance(program.result(program.enter(function)))
            elif program.decorator_of(function, *_CALLBACKS):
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
        loaders = [frame for _, name, frame in self._authenticators if name in _LOGIN_LOADERS]
        for frame, line in self._asking.items():
            frame.findings += [Around(each, line) for each in loaders]
        for cls in program.classes.written_in("python"):
            for each in program.decorators_of(cls):
                router = each.value.of if isinstance(each.value, Opaque) else None
                if each.name == "route" and router and self._is_router(router):
                    self._added.append((router, Items(each.arguments.positional), cls, each.arguments))
        for router, paths, view, given in list(self._added):
            for method, function in self._handlers(view, [each.upper() for each in texts(given.get(None, "methods"))]):
                program.guarded(function.scope.module, self._route, router, method, texts(paths), function)

    def _handlers(self, view: Value | None, methods: list[str]) -> list[tuple[str, Function]]:
        """Each with its HTTP method."""
        classes, view = self.program.classes, view.of if isinstance(view, Opaque) and view.name == "as_view" else view
        if not isinstance(view, Class):
            functions = [each for each in options(view)[:1] if isinstance(each, Function)]
            return list(product(methods or ["GET"], functions))
        own = [(verb, each) for verb in methods or METHODS for each in classes.nearest_methods(view, verb.lower())]
        methods = methods or texts(classes.field(view, "methods")) or ["GET"]
        return own or list(product(methods, classes.nearest_methods(view, "dispatch_request")))

    def _route(self, router: Value, method: str, paths: list[str], function: Function) -> None:
        decorators = self.program.decorators_of(function)
        if view := function.scope.cls:
            listed = (self.program.classes.field(view, name) for name in ("decorators", "method_decorators"))
            empty = Arguments([], {}, function.scope, 0)
            shared = [
                Decorator(getattr(getattr(each, "fact", each), "name", ""), each, empty)
                for some in listed
                for each in flatten(some)
            ]
            decorators = shared + decorators
        frames, guards = run_decorators(self.program, function, decorators, method)
        for each in decorators:
            owner = each.value.of if isinstance(each.value, Opaque) else None
            wanted = _LOADERS_OF.get(each.name, ())
            own = [frame for its, _, frame in self._authenticators if its is owner or its in each.arguments.all]
            guards += own or [frame for _, name, frame in self._authenticators if name in wanted]
        for way in self._mounts.paths(router):
            prefixes = [_prefix(each, mount) for each, mount in way]
            owners = (None, *(each for each, _ in way))  # under None are those of the whole application
            indirect = guards + [frame for each in owners for frame in self._callbacks[each]]
            self.program.findings += [
                Route.to(function, method, path_of(*prefixes, path), frames, indirect) for path in paths
            ]


def _prefix(router: Value, mount: Mount | None) -> str:
    if mount and mount.prefix != _OWN_PREFIX:
        return mount.prefix
    if not (given := made_with(router)):
        return ""
    named = given.text(0, "name") if isinstance(router, Opaque) and router.name.lower() == "namespace" else None
    return given.text(None, "url_prefix", "prefix", "path") or named or ""
