"""Which files are pages: by a router's table, by where they lie, or by rows in a database."""

import re
from collections import defaultdict

from grantline.connectors.graph.frameworks.findings import Page
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.modules import Application
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Class,
    Frame,
    Function,
    Module,
    Opaque,
    Record,
    Value,
    entry,
    flatten,
    texts,
)

_SHOWN = ("component", "element", "Component", "lazy", "render", "components")
_LOADS = ("import", "require", "glob", "globEager", "context")
_BY_FILE = {
    "next": re.compile(r"(?:src/)?(?:pages(?!/api/)(/.*)|app(/.*)?/(?:page|layout))\.[jt]sx?"),
    "nuxt": re.compile(r"(?:src/|app/)?(?:pages|layouts)(/.*)\.vue"),
    "@remix-run/react": re.compile(r"app/routes(/.*?)(?:/route)?\.[jt]sx"),
    "unplugin-vue-router": re.compile(r"src/pages(/.*)\.vue"),
    "@generouted/react-router": re.compile(r"src/pages(?!.*/_(?!layout\.|app\.))(/.*?)(?:/_layout)?\.[jt]sx"),
    "vite-plugin-pages": re.compile(r"src/pages(/.*)\.(?:vue|[jt]sx)"),
}
"""By library: the files that are pages. A group holds the part that spells the address."""
_VIEW = re.compile(r"(?:^|/)(?:views?|pages?|screens)/(?!(?:.*/)?(?:components?|modules)/[^/]*$)(.*)\.(?:vue|[jt]sx)$")


class Pages(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._routes: list[Record] = []
        self._file_routes: dict[Module, str] = {}
        self._loads_by_name: set[Application] = set()

    def record(self, record: Record) -> None:
        names = record.entries.keys()
        if not names.isdisjoint(("path", "index", "children")) and not names.isdisjoint(_SHOWN):
            self._routes.append(record)

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        first = site.arguments.get(0)
        if site.markup and site.name.endswith("Route") and isinstance(first, Record):
            self._routes.append(first)
        elif site.name in ("createFileRoute", "createLazyFileRoute") or site.name.startswith("createRootRoute"):
            self._file_routes[site.frame.module] = site.arguments.text(0) or ""
        elif site.name in _LOADS and re.search("view|page", "".join(texts(first))):
            self._loads_by_name.add(self.program.modules.application(site.frame.module))

    def finish(self) -> None:
        pages: dict[tuple[Module, str], Page] = {}
        routes = [route for route in dict.fromkeys(self._routes) if not route.frame.module.test]
        parents = {child: route for route in routes for child in _nested(route)}
        for route in routes:
            shown = [route.entries.get(name) for name in _SHOWN]
            if not any(shown) and not _nested(route):
                shown = [route.entries.get("children")]
            loaders = [
                self.program.enter(each)
                for name in ("loader", "action")
                if isinstance(each := route.entries.get(name), Function)
            ]
            for component in (each for value in shown for each in self._components(value, route.frame)):
                module, frames = self._frames(component)
                path = _path(route, parents)
                pages[module, path] = Page(module, frames + loaders, path, route.frame.module)
        routed = {module for module, _ in pages}
        for module, path in (self._by_file() | self._file_routes).items():
            pages[module, path] = Page(module, self._frames(module)[1], path)
            routed.add(module)
        self.program.findings += pages.values()
        self.program.findings += [
            Page(each, self._frames(each)[1]) for each in self._by_rows(routed) if each not in routed
        ]

    def _components(self, value: Value | None, frame: Frame, depth: int = 6) -> list[Function | Class | Module]:
        found: list[Function | Class | Module] = []
        for each in flatten(value) if depth else ():
            if isinstance(each, Function):
                result, name = self.program.enter(each).result, each.fact.name
                is_component = (name[:1].isupper() and name not in _SHOWN) or name == "default"
                loads = isinstance(result, Module | Function | Class) or entry(result, "default")  # `() => import(…)`
                found += [each] if is_component and not loads else self._components(result, each.scope, depth - 1)
            elif isinstance(each, Class):
                found.append(each)
            elif isinstance(each, Module):
                default = None if each.path.endswith(".vue") else self.program.exported(each, "default")
                found += self._components(default, self.program.load(each), depth - 1) or [each]
            elif isinstance(each, Record):
                if loaded := entry(each, "default", "Component", "component", "element"):
                    found += self._components(loaded, frame, depth - 1)
                elif each.frame.module.path.endswith(".vue"):
                    found.append(each.frame.module)
            elif isinstance(each, str) and each.startswith((".", "@/")):  # as umi's tables name them
                module = self.program.modules.find(frame.module, "@/pages/" + each.removeprefix("@/pages/"))
                found += self._components(module, frame, depth - 1)
            elif isinstance(each, Opaque) and each.arguments:  # an element, or a wrapper such as `lazy(…)`
                first = each.arguments.get(0)
                inner = self._components(
                    entry(first, "children", "component", "Component", "element"), frame, depth - 1
                )
                if not inner and not isinstance(first, Record | str):
                    inner = self._components(first, each.arguments.frame, depth - 1)
                own = self._components(each.of if not each.name else None, frame, depth - 1)
                found += [*filter(_is_layout, own), *inner] if inner else own
        return found

    def _frames(self, component: Function | Class | Module) -> tuple[Module, list[Frame]]:
        calls = self.program.calls
        if isinstance(component, Function):
            module, frames = component.scope.module, [self.program.enter(component)]
        elif isinstance(component, Class):
            module, frames = component.module, calls.enter_all(self.program.classes.instance(component))
        else:
            module, frames = component, []
            for value in list(self.program.load(module).names.values()):
                if isinstance(value, Function | Class) and (
                    value.scope.module is module or value is self.program.exported(module, "default")
                ):
                    frames += self._frames(value)[1]
        return module, [self.program.load(module), *frames]

    def _by_file(self) -> dict[Module, str]:
        modules, found = self.program.modules, {}
        for module in modules.all:
            if module.language == "script" and not module.test:
                root = modules.application(module).folder
                for name in _BY_FILE.keys() & modules.dependencies(module.repo, root):
                    placed = _BY_FILE[name].fullmatch(module.path.removeprefix(f"{root}/"))
                    if placed and "/components/" not in placed[0]:
                        found[module] = _address("".join(placed.groups("")))
        return found

    def _by_rows(self, routed: set[Module]) -> list[Module]:
        """Where a menu in the database names the pages: the views that its rows name, or that nothing else uses."""
        modules = self.program.modules
        used = {
            callee.module
            for frame in self.program.frames
            for callee in frame.calls
            if callee.module is not frame.module
        }
        rows = {
            name.strip("/").removesuffix(".vue").removeprefix("views/")
            for module in modules.all
            if module.path.endswith(".sql")
            for name in re.findall(r"'([\w/.-]{3,200})'", module.source.text)
            if "/" in name
        }
        views: dict[Application, list[Module]] = defaultdict(list)
        for module in modules.all:
            if not module.test and (view := _VIEW.search(module.path)) and (module not in used or view[1] in rows):
                views[modules.application(module)].append(module)
        with_routes = {modules.application(module) for module in routed}
        return [
            each
            for name, found in views.items()
            if name in self._loads_by_name or name not in with_routes
            for each in found
        ]


def _address(place: str) -> str:
    """`/(shop)/items/[id]/index` is at `/items/:id`."""
    path = re.sub(r"/\(.*?\)|/index$", "", place)
    path = re.sub(r"\[+\.{3}(\w+)[\w-]*\]+", r"*\1", path)
    return re.sub(r"\[+(\w+)[\w-]*\]+", r":\1", path) or "/"


def _is_layout(wrapper: Function | Class | Module) -> bool:
    """As against a guard or a provider, which also wraps a route's element."""
    return isinstance(wrapper, Function) and bool(re.search(r"Layout|Nav|Shell", wrapper.fact.name))


def _nested(route: Record) -> list[Record]:
    found = flatten(entry(route, "children", "routes"))
    inner = (each.arguments.get(0) if isinstance(each, Opaque) and each.arguments else each for each in found)
    return [each for each in inner if isinstance(each, Record) and ("path" in each.entries or "index" in each.entries)]


def _path(route: Record, parents: dict[Record, Record], depth: int = 10) -> str:
    own = next(iter(texts(route.entries.get("path"))), "")
    if own.startswith("/") or route not in parents or not depth:
        return f"/{own.strip('/')}"
    return f"{_path(parents[route], parents, depth - 1).rstrip('/')}/{own}".rstrip("/") or "/"
