"""FastAPI."""

from collections import defaultdict

from grantline.connectors.graph.frameworks.findings import METHODS, Around, Route
from grantline.connectors.graph.frameworks.mounts import UNMOUNTED, Mount, Mounts
from grantline.connectors.graph.frameworks.pydantic import Pydantic
from grantline.connectors.graph.frameworks.python_decorators import CHECKS_ACCESS, decorated, run_decorators
from grantline.connectors.graph.frameworks.python_web import is_library_object
from grantline.connectors.graph.frameworks.spelling import path_of
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.program import Decorator, Program
from grantline.connectors.graph.resolver.values import (
    HOLE,
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Opaque,
    Value,
    flatten,
    instances,
    made_with,
    options,
    texts,
)

_VERBS = (*METHODS, "API_ROUTE")
_DEPENDS = ("Depends", "Security")


def _prefix(arguments: Arguments | None, at: int | None = None) -> str:
    given = arguments.get(at, "prefix", "path") if arguments else None
    return "" if given is None else next(iter(texts(given)), HOLE)


def _checks_access(dependency: f.Function, frame: Frame) -> bool:
    """`get_current_order(order_id)` fetches what the path names, where `get_current_user` does not."""
    by_path = any(each.name.endswith("_id") and not each.value for each in dependency.parameters)
    name = dependency.name.replace("current_", "") if by_path and "user" not in dependency.name else dependency.name
    owner = frame.parent.cls.name if frame.parent and frame.parent.cls else ""
    near = (each.function for each in (frame, *frame.calls) if each.function)
    by_token = any(each.name in ("token", "credentials", "authorization") for it in near for each in it.parameters)
    return bool(CHECKS_ACCESS.search(name + owner)) or (by_token and not by_path)


class FastApi(Framework):
    languages = ("python",)
    libraries = ("fastapi",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._mounts = Mounts()
        self._added: list[tuple[Value, str, Arguments, Function]] = []
        self._wired: set[Frame] = set()
        self._middleware: dict[Value | None, list[Value | None]] = defaultdict(list)

    def _is_router(self, value: Value | None) -> bool:
        return is_library_object(self.program, value, "fastapi", "APIRouter", "FastAPI", "InferringRouter")

    def library_call(self, site: LibrarySite) -> Value | None:
        given = site.arguments
        if site.name == "include_router":
            mount = Mount(site.receiver, _prefix(given), flatten(given.get(None, "dependencies")))
            self._mounts.add(given.get(0, "router"), mount, site.frame)
        elif (made := site.callee).arguments and made.name.upper() in _VERBS:
            for each in self.program.callbacks.wrapped(given)[:1]:  # a decorator, called by hand
                if made.of and self._is_router(made.of) and isinstance(each, Function):
                    self._added.append((made.of, made.name, made.arguments, each))
        elif site.name == "add_middleware":
            self._middleware[site.receiver] += [each.cls if isinstance(each, Instance) else each for each in given.all]
        elif site.name == "mount" and self._is_router(given.get(1, "app")):
            self._mounts.add(given.get(1, "app"), Mount(site.receiver, _prefix(given, 0), []), site.frame)
        elif site.name in ("add_api_route", "add_route") and site.receiver:
            if isinstance(endpoint := given.get(1, "endpoint"), Function):
                self._added.append((site.receiver, "api_route", given, endpoint))
        elif site.name in _DEPENDS and (dependency := self._callable(given.get(0, "dependency"))):
            result = self.program.result(self.program.enter(dependency))
            held = instances(first) if isinstance(first := given.get(0), Class) else instances(result)
            return Opaque(site.name, site.callee, given, "fastapi", next(iter(held), None))
        return None

    def finish(self) -> None:
        found = list(decorated(self.program))
        for function, decorators in found:
            for each in decorators:
                if each.name == "middleware" and isinstance(each.value, Opaque):
                    self._middleware[each.value.of].append(function)
        for function, decorators in found:
            for each in decorators:
                if isinstance(each.value, Opaque) and each.name.upper() in _VERBS:
                    for router in filter(self._is_router, options(each.value.of)):
                        self.program.guarded(
                            function.scope.module, self._route, router, each.name, each.arguments, function, decorators
                        )
        for added in list(self._added):
            self._route(*added, [])

    def _route(
        self, router: Value, verb: str, given: Arguments, function: Function, decorators: list[Decorator]
    ) -> None:
        frames, wrapping = run_decorators(self.program, function, decorators, "ANY")
        self._wire(function, frames[0])
        declared = given.get(None, "response_model") or self.program.value(function.fact.returns, function.scope)
        self.program.framework(Pydantic).respond(declared, frames[0], function.fact.line)
        methods = texts(given.get(None, "methods")) or ["GET" if verb == "api_route" else verb]
        for way in self._mounts.paths(router):
            path, guards = "", flatten(given.get(None, "dependencies"))
            for each, mount in way:
                own = made_with(each)
                path += (mount.prefix if mount else "") + _prefix(own)
                guards += (mount.guards if mount else []) + flatten(own.get(None, "dependencies") if own else None)
            indirect = wrapping + [found for guard in guards if (found := self._dependency(guard))]
            indirect += [frame for each in self._middleware[way[0][0]] for frame in self._enter_middleware(each)]
            for method in methods:
                route = Route.to(function, method.upper(), path_of(path + _prefix(given, 0)), frames, indirect)
                if (
                    self._mounts
                    and not is_library_object(self.program, way[0][0], "fastapi", "FastAPI")
                    and len(way) == 1
                ):
                    route.gap = UNMOUNTED
                self.program.findings.append(route)

    def _callable(self, value: Value | None) -> Function | None:
        for each in options(value):
            if isinstance(each, Function):
                return each
            if isinstance(each, Class | Instance):
                name = f.CONSTRUCTOR if isinstance(each, Class) else "__call__"
                return next(iter(self.program.classes.methods(each, name)), None)
        return None

    def _dependency(self, marker: Value, declared: Value | None = None) -> Frame | None:
        given = marker.arguments if isinstance(marker, Opaque) and marker.name in _DEPENDS else None
        if given and (function := self._callable(given.get(0, "dependency") or declared)):
            self._wire(function, frame := self.program.enter(function))
            return frame
        return None

    def _wire(self, function: Function, frame: Frame) -> None:
        """Links a function to its dependencies. Those that check access are indirect."""
        if frame in self._wired:
            return
        self._wired.add(frame)
        aside, owner = Frame(frame.module, function.scope), function.scope.this
        fields = self.program.classes.fields(owner).values() if isinstance(owner, Instance) else ()
        for variable, scope in [*((each, aside) for each in function.fact.parameters), *fields]:
            declared, markers = self.program.value(variable.type, scope), [self.program.value(variable.value, scope)]
            if isinstance(declared, Opaque) and declared.name == "Annotated" and declared.arguments:
                declared, *markers = declared.arguments.positional + markers
            for found in filter(None, (self._dependency(marker, declared) for marker in markers)):
                if found.function and _checks_access(found.function, found):
                    frame.findings.append(Around(found, function.fact.line))
                else:
                    frame.calls.setdefault(found, function.fact.line)

    def _enter_middleware(self, value: Value | None) -> list[Frame]:
        if isinstance(value, Class):
            methods = self.program.classes.nearest_methods(value, "dispatch", "__call__", "authenticate")
            return [self.program.enter(each) for each in methods]
        return [self.program.enter(value)] if isinstance(value, Function) else []
