"""NestJS."""

import re
from collections import defaultdict
from functools import cached_property
from itertools import product

from grantline.connectors.graph.frameworks.findings import METHODS, Route
from grantline.connectors.graph.frameworks.spelling import covers, path_of
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.modules import Application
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
    constants,
    entry,
    flatten,
    texts,
)

_VERBS = {verb.title(): verb for verb in METHODS} | {"All": "ANY", "Sse": "GET"}
_GUARD_METHODS = ("canActivate", "intercept", "transform", "use", "validate", "handleRequest")
_ADD_GUARDS = ("UseGuards", "UseInterceptors")
_PUBLIC = re.compile(r"(?i)public|anonymous|(?:skip|no)_?(?:jwt)?_?auth")


class Nest(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._application = program.modules.application
        self._setup: dict[tuple[Application, str], Arguments] = {}
        self._global_guards: dict[Application, list[Value]] = defaultdict(list)
        self._module_paths: dict[Value, str] = {}
        self._middleware: list[Site] = []
        self._lenient: set[Frame] = set()
        """The guards that ask whether a route is public."""

    def library_call(self, site: LibrarySite) -> Value | None:
        if site.frame.module.test:
            return None
        if site.name in ("setGlobalPrefix", "enableVersioning"):
            self._setup[self._application(site.frame.module), site.name] = site.arguments
        elif site.name in ("useGlobalGuards", "useGlobalInterceptors"):
            self._global_guards[self._application(site.frame.module)] += site.arguments.positional
        elif site.name == "register" and isinstance(site.receiver, Opaque) and site.receiver.name == "RouterModule":
            self._place(site.arguments.get(0), "")
        elif site.name == "forRoutes":
            self._middleware.append(site)
        elif site.name.startswith("get") and getattr(site.receiver, "name", "").lower() == "reflector":
            self._lenient |= {site.frame for each in constants(site.arguments.get(0)) if _PUBLIC.search(each)}
        return None

    def _place(self, routes: Value | None, prefix: str) -> None:
        for route in flatten(routes):
            path = path_of(prefix, *texts(entry(route, "path")))
            self._module_paths[entry(route, "module") or route] = path
            self._place(entry(route, "children"), path)

    def finish(self) -> None:
        program, prefixes = self.program, dict[Value, str]()
        decorated = [cls for cls in program.classes.written_in("script") if cls.fact.decorators]
        modules = [(cls, found) for cls in decorated if (found := program.decorator_of(cls, "Module"))]
        for cls, module in modules:
            prefixes |= dict.fromkeys(flatten(entry(module.get(0), "controllers")), self._module_paths.get(cls, ""))
            for provider in flatten(entry(module.get(0), "providers")):
                if {"APP_GUARD", "APP_INTERCEPTOR"} & set(constants(entry(provider, "provide"))):
                    guards = flatten(entry(provider, "useClass", "useExisting"))
                    self._global_guards[self._application(cls.module)] += guards
        for cls in decorated:
            if controller := program.decorator_of(cls, "Controller"):
                self._controller(cls, controller.get(0), prefixes.get(cls, ""))

    def _controller(self, cls: Class, settings: Value | None, module_path: str) -> None:
        program, application = self.program, self._application(cls.module)
        common = program.decorators_of(cls)
        shared = [*self._global_guards[application], *self._guards(common)]
        for method in program.classes.nearest_methods(cls, *program.classes.method_names(cls)):
            decorators = program.decorators_of(method)
            versions = (each.arguments.get(0) for each in decorators if each.name == "Version")
            version = next(versions, entry(settings, "version"))
            for verb in (each for each in decorators if each.name in _VERBS):
                is_public = any(_PUBLIC.search(each.name) for each in common + decorators)
                pipes = self._pipes(method)
                guards = self._enter([*shared, *self._guards(decorators), *pipes], application, is_public)
                prefixes = texts(entry(settings, "path") or settings) or [""]
                for prefix, path in product(prefixes, texts(verb.arguments.get(0)) or [""]):
                    own = path_of(module_path, prefix, path).rstrip("/")
                    whole = self._whole_path(application, version, own)
                    indirect = guards + self._enter(self._applied(cls, own, application), application)
                    program.findings.append(
                        Route.to(method, _VERBS[verb.name], whole, [program.enter(method)], indirect)
                    )

    def _pipes(self, handler: Function) -> list[Value]:
        written = [decorator for each in handler.fact.parameters for decorator in each.decorators]
        return [pipe for each in self.program.decorators(written, handler.scope) for pipe in each.arguments.positional]

    def _applied(self, controller: Class, path: str, application: Application) -> list[Value]:
        """The middleware of `consumer.apply(…).exclude(…).forRoutes(…)`."""

        def names(given: Arguments | None) -> bool:
            listed = [entry(each, "path") or each for each in flatten(Items(given.positional))] if given else []
            return controller in listed or any(covers(each, path) for each in texts(Items(listed)))

        found: list[Value] = []
        for site in self._middleware:
            links = site.receiver.chain() if isinstance(site.receiver, Opaque) else ()
            calls = {link.name: link.arguments for link in reversed(list(links))}
            applied = calls.get("apply") if self._application(site.frame.module) == application else None
            if applied and names(site.arguments) and not names(calls.get("exclude")):
                found += applied.positional
        return found

    def _whole_path(self, application: Application, version: Value | None, path: str) -> str:
        prefix = versioned = ""
        if setup := self._setup.get((application, "setGlobalPrefix")):
            excluded = (entry(each, "path") or each for each in flatten(entry(setup.get(1), "exclude")))
            is_excluded = any(path_of(text) == (path or "/") for each in excluded for text in texts(each))
            prefix = "" if is_excluded else setup.text(0) or ""
        setup = self._setup.get((application, "enableVersioning"))
        if setup and constants(entry(setup.get(0), "type")) in ([], ["URI"]):
            versioned = "".join(f"v{each}" for each in texts(version or entry(setup.get(0), "defaultVersion"))[:1])
        return path_of(prefix, versioned, path).rstrip("/") or "/"

    def _guards(self, decorators: list[Decorator]) -> list[Value]:
        found: list[Value] = []
        for each in decorators:
            if each.name in _ADD_GUARDS:
                found += each.arguments.positional
            elif isinstance(each.value, Function):  # the project's own, made with `applyDecorators`
                made = self.program.enter(each.value, each.arguments).result
                applied = made.arguments.positional if isinstance(made, Opaque) and made.arguments else []
                for inner in flatten(Items(applied)):
                    if isinstance(inner, Opaque) and inner.arguments and inner.name in _ADD_GUARDS:
                        found += inner.arguments.positional
        return found

    def _enter(self, guards: list[Value], application: Application, is_public: bool = False) -> list[Frame]:
        classes, frames = self.program.classes, []
        for guard in flatten(Items(guards)):
            instance = classes.instance(guard) if isinstance(guard, Class) else guard
            passport = classes.extends(instance, "AuthGuard") if isinstance(instance, Instance) else guard
            if isinstance(instance, Instance):
                own = [self.program.enter(each) for each in classes.nearest_methods(instance, *_GUARD_METHODS)]
                if is_public and not self._lenient.isdisjoint(own):
                    continue
                frames += own
            elif isinstance(guard, Function):
                frames.append(self.program.enter(guard))
            if isinstance(passport, Opaque) and passport.name == "AuthGuard" and passport.arguments:
                names = texts(passport.arguments.get(0)) or ["jwt"]
                named = (cls for name, cls in self._strategies if name in names)
                frames += self._enter(
                    [cls for cls in named if self._application(cls.module) == application], application
                )
        return frames

    @cached_property
    def _strategies(self) -> list[tuple[str, Class]]:
        """Passport's, each with its name."""
        found = []
        for cls in self.program.classes.all:
            base = "validate" in cls.methods and self.program.classes.extends(cls, "PassportStrategy")
            if base and base.arguments:
                library = getattr(base.arguments.get(0), "library", "")
                found.append((base.arguments.text(1) or library.removeprefix("passport-"), cls))
        return found
