"""What Spring runs without a visible call: aspects, filters, security callbacks and event listeners."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from grantline.connectors.graph.frameworks.findings import Around, Route
from grantline.connectors.graph.frameworks.spring_pointcuts import annotation_names, pointcut
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.modules import Application
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import UNKNOWN, Class, Frame, Function, Instance, Opaque, Value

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
    "doFilter", "doFilterInternal", "preHandle", "postHandle", "afterCompletion", "getAttributes", "decide", "check",
)  # fmt: skip
_REALMS = ("AuthorizingRealm", "AuthenticatingRealm")
_SECURITY: dict[str, tuple[Sequence[str], Sequence[str]]] = {
    "loadUserByUsername": (("UserDetailsService",), ("loadUserByUsername",)),
    "authenticate": (("AuthenticationProvider", "UserDetailsService"), ("authenticate", "loadUserByUsername")),
    "login": (_REALMS, ("doGetAuthenticationInfo",)),
}
"""By a library's method: the types and methods of the project's that it calls."""


def _is_listener(method: f.Function) -> bool:
    return method.name == "onApplicationEvent" or any("EventListener" in name for name in annotation_names(method))


class SpringCallbacks(Framework):
    languages = ("java",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._sites: list[Site] = []
        """Those that publish an event, or call into the security library."""
        self._fetchers: list[Function] = []
        self._queries: list[Site] = []
        self._classes: list[Class] = []
        self._applications: set[Application] = set()
        self._extending: dict[str, list[Class]] = defaultdict(list)
        """By the name of a library's type."""

    def library_call(self, site: LibrarySite) -> Value | None:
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
        self._classes = [cls for cls in program.classes.written_in("java") if not cls.module.test]
        for cls in self._classes:
            if "SpringBootApplication" in annotation_names(cls.fact):
                self._applications.add(program.modules.application(cls.module))
            if cls.fact.bases and not cls.fact.abstract:
                for base in program.classes.library_bases(cls):
                    self._extending[base.name].append(cls)
        methods = [(cls, method) for cls in self._classes for method in program.methods_of(cls)]
        for cls, method in methods:
            self._advise(cls, method, methods)
            self._authorize(cls, method)
        listeners = [method for _, method in methods if _is_listener(method.fact)]
        for site in self._sites:
            if site.name == "publishEvent":
                heard = (each for each in listeners if self._hears(each, site.arguments.get(0)))
                site.frame.findings += [Around(program.enter(each), site.line) for each in heard]
            else:
                self._authenticate(site)
        for site in list(self._queries):  # a client may ask for any field
            site.frame.calls |= dict.fromkeys(map(program.enter, list(self._fetchers)), site.line)
        self._filter()

    def _advise(self, aspect: Class, advice: Function, methods: list[tuple[Class, Function]]) -> None:
        if "Aspect" in annotation_names(aspect.fact) and (given := self.program.decorator_of(advice, *_ADVICE)):
            picks = pointcut(self.program, given.text(0, "value", "pointcut") or "", advice)
            for cls, method in methods:
                if cls is not aspect and picks(cls, method.fact):
                    self._surround(method, advice)

    def _authorize(self, cls: Class, method: Function) -> None:
        if check := self.program.decorator(method.fact.decorators + cls.fact.decorators, method.scope, "PreAuthorize"):
            for bean, name in re.findall(r"@(\w+)\.(\w+)\(", check.text(0, "value") or ""):
                for checker in self._bean_methods(bean, name):
                    self._surround(method, checker)
        if annotation_names(method.fact) & {"RequiresPermissions", "RequiresRoles"}:
            for realm in self._implementing(_REALMS, ["doGetAuthorizationInfo"], method.scope):
                self._surround(method, realm)

    def _authenticate(self, site: Site) -> None:
        for entered in map(self.program.enter, self._implementing(*_SECURITY[site.name], site.frame)):
            if site.frame.function and "Current" in site.frame.function.name:  # it finds who is signed in
                site.frame.findings.append(Around(entered, site.line))
            else:
                site.frame.calls.setdefault(entered, site.line)

    def _filter(self) -> None:
        filters: dict[Application, list[Frame]] = {}
        for route in self.program.findings:
            if isinstance(route, Route) and route.module.language == "java":
                if (application := self.program.modules.application(route.module)) not in filters:
                    methods = self._implementing(_FILTERS, _FILTER_METHODS, route.frames[0])
                    filters[application] = [self.program.enter(each) for each in methods]
                route.indirect = filters[application]

    def _surround(self, method: Function, callback: Function) -> None:
        for frame in self.program.readings.frames_of(method.fact):
            frame.findings.append(Around(self.program.enter(callback), method.fact.line))

    def _implementing(self, bases: Sequence[str], names: Sequence[str], near: Frame) -> Iterator[Function]:
        """Those of one application, and of the modules that are no application themselves."""
        classes, application = self.program.classes, self.program.modules.application
        others = self._applications - {application(near.module)} if len(self._applications) > 1 else set()
        for cls in (each for base in bases for each in self._extending[base]):
            if application(cls.module) not in others:
                yield from classes.nearest_methods(cls, *names)

    @cached_property
    def _beans(self) -> dict[str, list[Class]]:
        """By name, in lower case."""
        found: dict[str, list[Class]] = defaultdict(list)
        for cls in self._classes:
            declared = self.program.decorator_of(cls, "Service", "Component")
            stated = declared and declared.text(0, "value")
            for name in {cls.name.lower(), (stated or cls.name).lower()}:
                found[name].append(cls)
        return found

    def _bean_methods(self, bean: str, name: str) -> list[Function]:
        return [self.program.classes.methods(cls, name)[0] for cls in self._beans[bean.lower()] if name in cls.methods]

    def _hears(self, listener: Function, event: Value | None) -> bool:
        parameters = listener.fact.parameters
        if not isinstance(event, Instance) or not parameters:
            return False
        return self.program.overloads.fits(event, parameters[0], listener.scope) > 0
