"""What a call gives when it leaves the project."""

from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver import standard
from grantline.connectors.graph.resolver.framework import LibrarySite, Site
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Items,
    Module,
    Opaque,
    Record,
    Value,
    either,
    entry,
    first_instance,
    options,
    texts,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program


_GIVE_RESULT = frozenset(("useMemo", "computed", "then", "map", "flatMap", "transaction", "$transaction", "execute"))

_KEEP_CONTENTS = frozenset((
    "list", "tuple", "sorted", "reversed", "next", "iter", "set", "max", "min", "choice", "enumerate", "filter",
    "ofNullable", "of", "ArrayList", "HashSet", "LinkedHashSet", "requireNonNull", "stream", "copyOf", "newArrayList",
    "unmodifiableList",
))  # fmt: skip

_GIVE_INSTANCE = frozenset(
    ("getBean", "inject", "resolve", "get", "copyProperties", "toBean", "getMapper", "cast", "useStore")
)


class Libraries:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes

    def call(self, callee: Opaque, site: Site, entered: list[Frame], depth: int) -> Value:
        arguments = site.arguments
        if callee.arguments and callee.name != "connect":  # Redux's is given no component to call
            known = self._call_wrapped(callee.arguments, site, entered, depth) if depth else None
        else:
            known = self._standard(callee, site)
        if known is not None:
            return known
        leaving = LibrarySite(site.name, site.receiver, callee, arguments, site.markup)
        for framework in self._program.hooks(site.frame, "library_call"):
            if (known := framework.library_call(leaving)) is not None:
                return known
        if not callee.library and not callee.arguments and callee.name:
            site.frame.unresolved.setdefault(callee.name, site.line)
        if callee.name in _GIVE_RESULT and isinstance(callback := arguments.get(0), Function):
            frame = self._program.enter(callback, site.passing(self._program.callbacks.elements(site)[:1]))
            result = self._program.result(frame)
            entered.append(frame)
            if callee.name == "computed":
                return Record({"value": result}, site.frame)
            if not isinstance(result, Opaque | Instance) and callee.name not in ("map", "flatMap"):
                return result
            holds = first_instance(result)
        else:
            holds = self._held(callee, arguments)
        if callee.arguments:
            return Opaque("", callee, arguments, callee.library, holds)
        return Opaque(callee.name, callee.of, arguments, callee.library, holds)

    def _call_wrapped(self, made_of: Arguments, site: Site, entered: list[Frame], depth: int) -> Value | None:
        """`debounce(save)` calls the function that it was made of."""
        program, results = self._program, []
        for wrapped in program.callbacks.wrapped(made_of):
            result = program.calls.reach(wrapped, site, entered, depth - 1)
            if site.markup and isinstance(wrapped, Function):  # `lazy(() => import(…))`
                given_back = (entry(each, "default") or each for each in options(program.result(entered[-1])))
                loaded = (each for each in given_back if type(each) in (Module, Function))
                results += [program.calls.reach(each, site, entered, depth - 1) for each in loaded]
            results.append(result)
        known = either(results)
        return None if site.markup or isinstance(known, Opaque) else known

    def _standard(self, callee: Opaque, site: Site) -> Value | None:
        """The methods and functions of the languages' own libraries whose results are known."""
        name, receiver, arguments = callee.name, callee.of, site.arguments
        known: Value | None = None
        if isinstance(receiver, str):
            known = standard.text_method(receiver, name, arguments)
        elif isinstance(receiver, Items):
            known = standard.list_method(receiver, name, arguments)
        elif isinstance(receiver, Record):
            known = standard.record_method(receiver, name, arguments)
        elif isinstance(receiver, Function) and name == "bind":
            known = receiver
        elif isinstance(receiver, Function) and name in ("call", "apply"):
            known = self._program.calls.call(Site("", None, receiver, site.passing(arguments.positional[1:]), False))
        if known is None and callee.library and (known := self._by_name(name, site)) is None:
            known = standard.function(callee, arguments)
        return known

    def _held(self, callee: Opaque, arguments: Arguments) -> Instance | None:
        """What the result contains or yields."""
        if callee.name == "map" and (mapped := first_instance(arguments.get(0))):  # `map(Order::getBuyer)`
            return mapped
        if callee.holds or not callee.library:
            return callee.holds
        if callee.name in _GIVE_INSTANCE:
            return next((self._classes.instance(each) for each in arguments.positional if type(each) is Class), None)
        return first_instance(arguments.get(0)) if callee.name in _KEEP_CONTENTS else None

    def _by_name(self, name: str, site: Site) -> Value | None:
        """Python's ways to reach what a text names, and its `with`."""
        program, given = self._program, site.arguments
        if name == f.ENTER:
            return either(self._entered(each, site) for each in options(given.get(0)))
        if name in ("getattr", "hasattr") and (names := [each for each in texts(given.get(1)) if each.isidentifier()]):
            return either(program.member(given.positional[0], each, site.frame, site.line) for each in names)
        if name == "sync_to_async":
            return given.get(0)
        if name == "type" and len(given.positional) == 1 and type(of := given.positional[0]) is Instance:
            return of.cls
        if name == "import_module" and (path := given.text(0)):
            return either(program.modules.matching(site.frame.module, path))
        return None

    def _entered(self, manager: Value, site: Site) -> Value:
        if not isinstance(manager, Instance):
            return manager
        result: Value = manager
        for name in ("__enter__", "__aenter__", "__exit__", "__aexit__"):
            for method in self._classes.nearest_methods(manager, name):
                site.frame.calls.setdefault(frame := self._program.enter(method), site.line)
                if "enter" in name:
                    result = frame.result or result
        return result
