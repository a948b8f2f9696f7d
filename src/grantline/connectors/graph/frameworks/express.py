"""Express."""

from collections import defaultdict
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import METHODS, Gap, Route
from grantline.connectors.graph.frameworks.mounts import UNMOUNTED, Mount, Mounts, set_apart
from grantline.connectors.graph.frameworks.node_auth import NodeAuth
from grantline.connectors.graph.frameworks.spelling import covers, path_of
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    HOLE,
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
    method: str
    path: str
    site: Site
    middleware: list[Value]
    """What its router had been given by then."""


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
        self._middleware: dict[Value, list[Value]] = defaultdict(list)
        """Pairs of a prefix and what runs under it."""
        self._loaders: dict[Value | None, list[tuple[str, Value]]] = defaultdict(list)

    def library_call(self, site: LibrarySite) -> Value | None:
        router, name, given = site.receiver, site.name, site.arguments.positional
        if not given or not _is_router(router) or not isinstance(router, Opaque):
            return None
        paths = texts(given[0])
        if name == "use":
            for each in flatten(Items(given[1:] if paths else given)):
                each = self.program.exported(each, "default") or each if isinstance(each, Module) else each
                for path in paths or [""]:
                    if _is_router(each):
                        self._mounts.add(each, Mount(router, path, list(self._middleware[router])), site.frame)
                    else:
                        self._middleware[router].append(Items([path, each]))
        elif name == "param":
            self._loaders[router] += [(each, given[-1]) for each in paths]
        elif name.upper() in (*METHODS, "ALL"):
            if router.name == "route" and router.arguments and router.of:
                owner, paths = router.of, texts(router.arguments.get(0))
            elif len(given) > 1:
                owner = router
            else:
                return None
            method = "ANY" if name.upper() == "ALL" else name.upper()
            self._handlers += [_Handler(owner, method, path, site, list(self._middleware[owner])) for path in paths]
            set_apart(site.frame, owner, method, *paths)
        else:
            return None
        return router

    def finish(self) -> None:
        """A test may add routes, or call a router's factory and so make a copy that the application never mounts."""
        handlers = [each for each in self._handlers if not each.site.frame.module.test]
        mounted = {(each.site.frame.module, each.site.line) for each in handlers if each.router in self._mounts}
        # Where routers are mounted by name, one beside them that is not is out of use.
        folders = {each.site.frame.module.folder for each in self._handlers if each.router in self._mounts}
        for handler in handlers:
            module = handler.site.frame.module
            is_copy = handler.router not in self._mounts and (module, handler.site.line) in mounted
            if not is_copy and not (module.folder in folders and self._is_abandoned(handler.router, module)):
                self._route(handler)

    def _route(self, handler: _Handler) -> None:
        router, method, path, site, middleware = handler
        given = site.arguments.positional
        *before, last = [it for each in given for it in (each.items if isinstance(each, Items) else [each])] or [path]
        module, name, line = site.frame.module, "", site.line
        if functions := self._functions(last):
            module, name, line = functions[0].scope.module, functions[0].fact.name, functions[0].fact.line
        elif not (isinstance(router, Opaque) and router.library):
            return
        frames = self._frames(last) or [Frame(module, findings=[Gap("the handler is not known", line)])]
        for way in self._mounts.paths(router):
            rest, around = path, [*before, *self._before(router, middleware, path)]
            for mount in (mount for _, mount in reversed(way) if mount):
                rest = f"{mount.prefix}/{rest}"
                around += self._before(mount.parent, mount.guards, rest)
            whole = path_of(rest.removeprefix(HOLE))
            whole = whole if path.strip("/") else whole.rstrip("/") or "/"
            route = Route(method, whole, module, name, line, frames, self._frames(Items(around)))
            if rest.startswith(HOLE) or getattr(way[0][0], "name", "") == "Router":
                route.gap = UNMOUNTED
            self.program.findings.append(route)

    def _before(self, router: Value | None, middleware: list[Value], path: str) -> list[Value]:
        added = (each.items for each in middleware if isinstance(each, Items))
        loaders = [each for name, each in self._loaders[router] if f"{{{name}}}" in path_of(path)]
        return loaders + [each for prefix, each in added if covers(str(prefix), path)]

    def _frames(self, value: Value) -> list[Frame]:
        """A function of four parameters handles errors."""
        own = [self.program.enter(each) for each in self._functions(value) if len(each.fact.parameters) != 4]
        made = (each for each in flatten(value) if isinstance(each, Opaque))
        return own + [frame for each in made for frame in self.program.framework(NodeAuth).frames(each)]

    def _is_abandoned(self, router: Value, module: Module) -> bool:
        """Whether a router is not mounted, and nothing imports its file."""
        is_used = router in self._mounts or module in self.program.names.imported_modules
        return not is_used and getattr(router, "name", "") == "Router"

    def _functions(self, value: Value) -> list[Function]:
        found: list[Value] = []
        for each in flatten(value):
            if not isinstance(each, Opaque):
                found.append(each)
            elif not _is_router(each):  # a wrapper, or a chain of validators
                found += [inner for link in each.chain() for inner in self.program.callbacks.wrapped(link.arguments)]
        return [each for each in found if isinstance(each, Function)]
