"""What Spring runs without a visible call: aspects, filters, security callbacks and event listeners."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from grantline.connectors.graph.frameworks.findings import Around, Route
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import UNKNOWN, Class, Frame, Function, Instance, Opaque, Value, texts

_ADVICE = ("Before", "After", "Around", "AfterReturning", "AfterThrowing")
_FILTERS = (
    "OncePerRequestFilter",
    "GenericFilterBean",
    "Filter",
    "HandlerInterceptor",
    "AsyncHandlerInterceptor",
    "HandlerInterceptorAdapter",
    "FilterInvocationSecurityMetadataSource",
    "AccessDecisionManager",
    "AuthorizationManager",
)
_FILTER_METHODS = (
    "doFilter",
    "doFilterInternal",
    "preHandle",
    "postHandle",
    "afterCompletion",
    "getAttributes",
    "decide",
    "check",
)
_USERS = (("UserDetailsService",), ("loadUserByUsername",))
_REALMS = ("AuthorizingRealm", "AuthenticatingRealm")
_SECURITY: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    "loadUserByUsername": _USERS,
    "authenticate": (("AuthenticationProvider", *_USERS[0]), ("authenticate", *_USERS[1])),
    "login": (_REALMS, ("doGetAuthenticationInfo",)),
}
"""By a library's method: the types and methods of the project's that it calls."""
_DESIGNATOR = re.compile(r"(!?)\s*(@?[\w.]+)\(((?:[^()]|\([^()]*\))*)\)")

Test = Callable[[Class, f.Function], bool]


def _names(annotations: list[f.Expr]) -> set[str]:
    return {each.callee.id for each in annotations if isinstance(each, f.Call) and isinstance(each.callee, f.Name)}


class SpringCallbacks(Framework):
    languages = ("java",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._sites: list[Site] = []
        self._fetchers: list[Function] = []
        self._queries: list[Site] = []

    def library_call(self, site: Site) -> Value | None:
        if site.name == "publishEvent" or (site.name in _SECURITY and isinstance(site.receiver, Opaque)):
            self._sites.append(site)
        elif site.name == "dataFetcher":
            self._fetchers += self.program.callbacks.within(site.arguments.get(-1) or UNKNOWN, site.frame)
        elif site.name.startswith("execute") and "GraphQL" in getattr(site.receiver, "name", ""):
            self._queries.append(site)
        elif site.name.startswith("get") and getattr(site.receiver, "name", "").endswith("LoadingCache"):
            for body in (each for each in site.frame.scopes() if each.cls):  # its loader is in a field's initializer
                loaders = (each for each in self.program.functions if each.scope is body)
                site.frame.callbacks += [(each, [], site.line) for each in loaders]
        return None

    def finish(self) -> None:
        program = self.program
        self._classes = [
            cls for cls in program.classes.all if cls.module.source.language == "java" and not cls.module.test
        ]
        self._programs = {
            program.modules.application(cls.module)
            for cls in self._classes
            if "SpringBootApplication" in _names(cls.fact.decorators)
        }
        self._extending: dict[str, list[Class]] = defaultdict(list)
        for cls in self._classes:
            for base in program.classes.library_bases(cls) if cls.fact.bases and not cls.fact.abstract else ():
                self._extending[base.name].append(cls)
        methods = [(cls, method) for cls in self._classes for method in program.methods_of(cls)]
        for cls, method in methods:
            if "Aspect" in _names(cls.fact.decorators) and (
                advice := program.decorator(method.fact.decorators, method.scope, *_ADVICE)
            ):
                applies = self._pointcut(advice.text(0, "value", "pointcut") or "", method)
                for other, advised in methods:
                    if other is not cls and applies(other, advised.fact):
                        self._surround(advised, method)
            if check := program.decorator(method.fact.decorators + cls.fact.decorators, method.scope, "PreAuthorize"):
                for bean, name in re.findall(r"@(\w+)\.(\w+)\(", check.text(0, "value") or ""):
                    for checker in self._bean_methods(bean, name):
                        self._surround(method, checker)
            if _names(method.fact.decorators) & {"RequiresPermissions", "RequiresRoles"}:
                for realm in self._implementing(_REALMS, ["doGetAuthorizationInfo"], method.scope):
                    self._surround(method, realm)
        listeners = [
            each
            for _, each in methods
            if each.fact.name == "onApplicationEvent"
            or any("EventListener" in name for name in _names(each.fact.decorators))
        ]
        for site in self._sites:
            if site.name == "publishEvent":
                heard = (each for each in listeners if self._hears(each, site.arguments.get(0)))
                site.frame.facts += [Around(program.enter(each), site.line) for each in heard]
                continue
            for entered in map(program.enter, self._implementing(*_SECURITY[site.name], site.frame)):
                if site.frame.function and "Current" in site.frame.function.name:  # it finds who is signed in
                    site.frame.facts.append(Around(entered, site.line))
                else:
                    site.frame.calls.setdefault(entered, site.line)
        for site in list(self._queries):  # a client may ask for any field
            site.frame.calls |= dict.fromkeys(map(program.enter, list(self._fetchers)), site.line)
        filters: dict[str, list[Frame]] = {}
        for route in program.findings:
            if isinstance(route, Route) and route.module.source.language == "java":
                if (application := program.modules.application(route.module)) not in filters:
                    filters[application] = [
                        program.enter(each) for each in self._implementing(_FILTERS, _FILTER_METHODS, route.frames[0])
                    ]
                route.indirect = filters[application]

    def _surround(self, method: Function, callback: Function) -> None:
        for frame in self.program.readings.frames_of(method.fact):
            frame.facts.append(Around(self.program.enter(callback), method.fact.line))

    def _implementing(self, bases: Sequence[str], names: Sequence[str], near: Frame) -> Iterator[Function]:
        """Those of one application, and of the modules that are no application themselves."""
        classes, application = self.program.classes, self.program.modules.application
        others = self._programs - {application(near.module)} if len(self._programs) > 1 else set()
        for cls in (each for base in bases for each in self._extending[base]):
            if application(cls.module) not in others:
                yield from (each for name in names for each in classes.methods(classes.instance(cls), name)[:1])

    @cached_property
    def _beans(self) -> dict[str, list[Class]]:
        """By name, in lower case."""
        found: dict[str, list[Class]] = defaultdict(list)
        for cls in self._classes:
            declared = self.program.decorator(cls.fact.decorators, cls.scope, "Service", "Component")
            stated = declared and declared.text(0, "value")
            for name in {cls.name.lower(), (stated or cls.name).lower()}:
                found[name].append(cls)
        return found

    def _bean_methods(self, bean: str, name: str) -> list[Function]:
        return [self.program.classes.methods(cls, name)[0] for cls in self._beans[bean.lower()] if name in cls.methods]

    def _hears(self, listener: Function, event: Value | None) -> bool:
        classes = self.program.classes
        return isinstance(event, Instance) and any(
            classes.fits(event, each, listener.scope) > 0 for each in listener.fact.parameters[:1]
        )

    def _pointcut(self, expression: str, advice: Function, depth: int = 3) -> Test:
        """Reads `a && b || c`, without regard to brackets."""
        groups = [
            [
                (bool(negated), self._designator(kind, inner.strip(), advice, depth))
                for negated, kind, inner in _DESIGNATOR.findall(group)
            ]
            for group in re.split(r"\|\|| or ", expression)
        ]
        return lambda cls, method: any(
            group and all(test(cls, method) != negated for negated, test in group) for group in groups
        )

    def _designator(self, kind: str, inner: str, advice: Function, depth: int) -> Test:
        if kind in ("@annotation", "@within"):
            declared = next((each.type for each in advice.fact.parameters if each.name == inner), None)
            name = declared.id if isinstance(declared, f.Name) else getattr(declared, "name", inner).rpartition(".")[2]
            return lambda cls, method: (
                name in _names(method.decorators if kind == "@annotation" else cls.fact.decorators)
            )
        if kind in ("execution", "within"):
            written = (inner.partition("(")[0].split() or [""])[-1] + ".*" * (kind == "within")
            pattern = re.compile(
                re.escape(written).replace(r"\.\.", r"\.(?:\w+\.)*").replace(r"\*", r"\w*").replace(r"\+", "")
            )
            return lambda cls, method: bool(pattern.fullmatch(f"{cls.module.source.package}.{cls.name}.{method.name}"))
        named = advice.scope.cls.methods.get(kind, []) if advice.scope.cls and depth else []
        if named and (pointcut := self.program.decorator(named[0].decorators, advice.scope, "Pointcut")):
            return self._pointcut("".join(texts(pointcut.get(0, "value"))), Function(named, advice.scope), depth - 1)
        return lambda cls, method: kind in ("args", "this", "target")
