"""Express."""

from collections import defaultdict
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import METHODS, Gap, Route, path_of
from grantline.connectors.graph.frameworks.mounts import Mount, Mounts
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Frame,
    Function,
    Items,
    Module,
    Opaque,
    Value,
    flatten,
    texts,
)


class _Handler(NamedTuple):
    router: Value
    path: str
    site: Site
    guards: list[Value]


def _is_router(value: Value | None) -> bool:
    if not isinstance(value, Opaque):
        return False
    if value.library.startswith("express"):
        return value.name in ("express", "Router", "Express", "Application", "express-promise-router", "route")
    return not value.library and value.of is None and value.name in ("app", "router")


class Express(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._mounts = Mounts()
        self._handlers: list[_Handler] = []
        self._middleware: dict[Value, list[tuple[str, Value]]] = defaultdict(list)

    def library_call(self, site: Site) -> Value | None:
        router, given = site.receiver, site.arguments.positional
        if router is None or not given or not _is_router(router) or not isinstance(router, Opaque):
            return None
        paths = texts(given[0])
        if site.name == "use":
            for each in flatten(Items(given[bool(paths) :])):
                each = self.program.exported(each, "default") or each if isinstance(each, Module) else each
                for path in paths or [""]:
                    if _is_router(each):
                        self._mounts.add(
                            each, Mount(router, path, self._guards(router, path) + given[1:-1]), site.frame
                        )
                    elif len(given) < 3 or not _is_router(given[-1]):
                        self._middleware[router].append((path, each))
        elif site.name.upper() in (*METHODS, "ALL"):
            if router.name == "route" and router.arguments and router.of:
                owner, paths = router.of, texts(router.arguments.get(0))
            elif len(given) > 1:
                owner = router
            else:
                return None
            self._handlers += [_Handler(owner, path, site, self._guards(owner, path)) for path in paths]
            site.frame.facts.append((owner, *paths))
        else:
            return None
        return router

    def _guards(self, router: Value, path: str) -> list[Value]:
        """The middleware that has been added so far."""
        return [each for prefix, each in self._middleware[router] if path.startswith(prefix.rstrip("/"))]

    def finish(self) -> None:
        for router, path, site, guards in list(self._handlers):
            *before, last = [
                each
                for given in site.arguments.positional
                for each in (given.items if isinstance(given, Items) else [given])
            ] or [path]
            functions = self._functions(last)
            if not functions and not (isinstance(router, Opaque) and router.library):
                continue
            frames = [self.program.enter(each) for each in functions] or [
                Frame(site.frame.module, facts=[Gap("the handler is not known", site.line)])
            ]
            module, name, line = (
                (functions[0].scope.module, functions[0].fact.name, functions[0].fact.line)
                if functions
                else (site.frame.module, "", site.line)
            )
            if self._is_abandoned(router, site.frame.module):
                continue
            for way in self._mounts.paths(router):
                mounts = [mount for _, mount in way if mount]
                around = Items([*(guard for mount in mounts for guard in mount.guards), *guards, *before])
                indirect = [
                    self.program.enter(each) for each in self._functions(around) if len(each.fact.parameters) != 4
                ]
                whole = path_of(*(mount.prefix for mount in mounts), path if path != "/" else "")
                whole = whole if path.strip("/") else whole.rstrip("/") or "/"
                self.program.findings.append(
                    Route(site.name.upper().replace("ALL", "ANY"), whole, module, name, line, frames, indirect)
                )

    def _is_abandoned(self, router: Value, module: Module) -> bool:
        """Whether nothing imports a router, where those beside it are mounted by name."""
        if (
            router in self._mounts
            or module in self.program.names.imported_modules
            or getattr(router, "name", "") != "Router"
        ):
            return False
        return any(
            each.router in self._mounts and each.site.frame.module.folder == module.folder for each in self._handlers
        )

    def _functions(self, value: Value) -> list[Function]:
        found = (
            self.program.callbacks.wrapped(each) if isinstance(each, Opaque) else [each] for each in flatten(value)
        )
        return [each for some in found for each in some if isinstance(each, Function)]
