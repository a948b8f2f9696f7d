"""NestJS."""

import re
from collections import defaultdict
from functools import cached_property

from grantline.connectors.graph.frameworks.findings import METHODS, Route, covers, path_of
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
    entry,
    flatten,
    texts,
    words,
)

_VERBS = {verb.title(): verb for verb in METHODS} | {"All": "ANY", "Sse": "GET"}
_HOOKS = ("canActivate", "intercept", "transform", "use", "validate", "handleRequest")
_PUBLIC = re.compile(r"(?i)public|anonymous|(?:skip|no)_?(?:jwt)?_?auth")


class Nest(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._application = program.modules.application
        self._setup: dict[tuple[str, str], Arguments] = {}
        self._global_guards: dict[str, list[Value]] = defaultdict(list)
        self._module_paths: dict[Value, str] = {}
        self._middleware: list[Site] = []
        self._lenient: set[Frame] = set()
        """The guards that ask whether a route is public."""

    def library_call(self, site: Site) -> Value | None:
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
            self._lenient |= {site.frame for each in words(site.arguments.get(0)) if _PUBLIC.search(each)}
        return None

    def _place(self, routes: Value | None, prefix: str) -> None:
        for route in flatten(routes):
            path = path_of(prefix, *texts(entry(route, "path")))
            self._module_paths[entry(route, "module") or route] = path
            self._place(entry(route, "children"), path)

    def finish(self) -> None:
        program, prefixes = self.program, dict[Value, str]()
        decorated = [
            cls for cls in program.classes.all if cls.fact.decorators and cls.module.source.language == "script"
        ]
        modules = [
            (cls, found) for cls in decorated if (found := program.decorator(cls.fact.decorators, cls.scope, "Module"))
        ]
        for cls, module in modules:
            prefixes |= dict.fromkeys(flatten(entry(module.get(0), "controllers")), self._module_paths.get(cls, ""))
            for provider in flatten(entry(module.get(0), "providers")):
                if {"APP_GUARD", "APP_INTERCEPTOR"} & set(words(entry(provider, "provide"))):
                    self._global_guards[self._application(cls.module)] += flatten(
                        entry(provider, "useClass", "useExisting")
                    )
        for cls in decorated:
            if controller := program.decorator(cls.fact.decorators, cls.scope, "Controller"):
                self._controller(cls, controller.get(0), prefixes.get(cls, ""))

    def _controller(self, cls: Class, settings: Value | None, module_path: str) -> None:
        program, instance = self.program, self.program.classes.instance(cls)
        application = self._application(cls.module)
        common = program.decorators(cls.fact.decorators, cls.scope)
        shared = [*self._global_guards[application], *self._guards(common)]
        for name in dict.fromkeys(
            name for body in program.classes.lineage(cls) if body.cls for name in body.cls.methods
        ):
            method = program.classes.methods(instance, name)[0]
            decorators = program.decorators(method.fact.decorators, method.scope)
            for verb in (each for each in decorators if each.name in _VERBS):
                pipes = [
                    value
                    for each in method.fact.parameters
                    for found in program.decorators(each.decorators, method.scope)
                    for value in found.arguments.positional
                ]
                is_public = any(_PUBLIC.search(each.name) for each in common + decorators)
                guards = self._hooks([*shared, *self._guards(decorators), *pipes], application, is_public)
                version = next(
                    (each.arguments.get(0) for each in decorators if each.name == "Version"), entry(settings, "version")
                )
                for prefix in texts(entry(settings, "path") or settings) or [""]:
                    for path in texts(verb.arguments.get(0)) or [""]:
                        own = path_of(module_path, prefix, path).rstrip("/")
                        whole = self._whole_path(application, version, own)
                        indirect = guards + self._hooks(self._applied(cls, own, application), application)
                        frames = [program.enter(method)]
                        program.findings.append(
                            Route(
                                _VERBS[verb.name], whole, method.scope.module, name, method.fact.line, frames, indirect
                            )
                        )

    def _applied(self, controller: Class, path: str, application: str) -> list[Value]:
        """The middleware of `consumer.apply(…).exclude(…).forRoutes(…)`."""

        def names(given: Arguments | None) -> bool:
            listed = [entry(each, "path") or each for each in flatten(Items(given.positional))] if given else []
            return controller in listed or any(covers(each, path) for each in texts(Items(listed)))

        found: list[Value] = []
        for site in self._middleware:
            links = site.receiver.chain() if isinstance(site.receiver, Opaque) else ()
            calls = {link.name: link.arguments for link in reversed(list(links))}
            is_ours = self._application(site.frame.module) == application
            if (
                is_ours
                and (applied := calls.get("apply"))
                and names(site.arguments)
                and not names(calls.get("exclude"))
            ):
                found += applied.positional
        return found

    def _whole_path(self, application: str, version: Value | None, path: str) -> str:
        prefix = versioned = ""
        if setup := self._setup.get((application, "setGlobalPrefix")):
            excluded = [
                text for each in flatten(entry(setup.get(1), "exclude")) for text in texts(entry(each, "path") or each)
            ]
            prefix = "" if (path or "/") in map(path_of, excluded) else setup.text(0) or ""
        if (setup := self._setup.get((application, "enableVersioning"))) and words(entry(setup.get(0), "type")) in (
            [],
            ["URI"],
        ):
            versioned = "".join(f"v{each}" for each in texts(version or entry(setup.get(0), "defaultVersion"))[:1])
        return path_of(prefix, versioned, path).rstrip("/") or "/"

    def _guards(self, decorators: list[Decorator]) -> list[Value]:
        found: list[Value] = []
        for each in decorators:
            if each.name in ("UseGuards", "UseInterceptors"):
                found += each.arguments.positional
            elif isinstance(each.value, Function):  # the project's own, made with `applyDecorators`
                made = self.program.enter(each.value, each.arguments).result
                for inner in (
                    flatten(Items(made.arguments.positional)) if isinstance(made, Opaque) and made.arguments else ()
                ):
                    if isinstance(inner, Opaque) and inner.arguments and inner.name in ("UseGuards", "UseInterceptors"):
                        found += inner.arguments.positional
        return found

    def _hooks(self, guards: list[Value], application: str, is_public: bool = False) -> list[Frame]:
        classes, frames = self.program.classes, []
        for guard in flatten(Items(guards)):
            instance = classes.instance(guard) if isinstance(guard, Class) else guard
            passport = classes.extends(instance, "AuthGuard") if isinstance(instance, Instance) else guard
            if isinstance(instance, Instance):
                own = [self.program.enter(each) for name in _HOOKS for each in classes.methods(instance, name)[:1]]
                if is_public and not self._lenient.isdisjoint(own):
                    continue
                frames += own
            elif isinstance(guard, Function):
                frames.append(self.program.enter(guard))
            if isinstance(passport, Opaque) and passport.name == "AuthGuard" and passport.arguments:
                names = texts(passport.arguments.get(0)) or ["jwt"]
                named = (cls for name, cls in self._strategies if name in names)
                frames += self._hooks(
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
