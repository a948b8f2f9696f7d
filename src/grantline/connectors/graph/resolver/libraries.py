"""What a call gives when it leaves the project."""

from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver import strings
from grantline.connectors.graph.resolver.framework import Site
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
    instances,
    options,
    texts,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program


_GIVE_RESULT = frozenset(("useMemo", "computed", "then", "map", "flatMap", "transaction", "$transaction", "execute"))

_KEEP_CONTENTS = frozenset(
    (
        "list",
        "tuple",
        "sorted",
        "reversed",
        "next",
        "iter",
        "set",
        "max",
        "min",
        "choice",
        "enumerate",
        "filter",
        "ofNullable",
        "of",
        "ArrayList",
        "HashSet",
        "LinkedHashSet",
        "requireNonNull",
        "stream",
        "copyOf",
        "newArrayList",
        "unmodifiableList",
    )
)

_GIVE_INSTANCE = frozenset(
    ("getBean", "inject", "resolve", "get", "copyProperties", "toBean", "getMapper", "cast", "useStore")
)


class Libraries:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes

    def call(self, callee: Opaque, site: Site, entered: list[Frame], depth: int) -> Value:
        program, arguments, receiver = self._program, site.arguments, callee.of
        if callee.arguments and callee.name != "connect":  # `debounce(save)` calls the function that it was made of
            results = []
            for wrapped in program.callbacks.wrapped(callee) if depth else ():
                result = program.calls.reach(wrapped, site, entered, depth - 1)
                if site.markup and isinstance(wrapped, Function):  # `lazy(() => import(…))`
                    given_back = (entry(each, "default") or each for each in options(program.result(entered[-1])))
                    loaded = (each for each in given_back if type(each) in (Module, Function))
                    results += [program.calls.reach(each, site, entered, depth - 1) for each in loaded]
                results.append(result)
            if not site.markup and not isinstance(known := either(results), Opaque):
                return known
        elif isinstance(receiver, str) and (text := strings.text_method(receiver, callee.name, arguments)) is not None:
            return text
        elif (
            isinstance(receiver, Items) and (items := strings.list_method(receiver, callee.name, arguments)) is not None
        ):
            return items
        elif isinstance(receiver, Function) and callee.name in ("bind", "call", "apply"):
            rest = Arguments(arguments.positional[1:], {}, site.frame, site.line)
            return receiver if callee.name == "bind" else program.calls.call(Site("", None, receiver, rest, False))
        elif isinstance(receiver, Record) and callee.name in ("get", "pop", "items", "values"):
            if callee.name in ("get", "pop"):
                wanted, default = arguments.text(0) or "", arguments.get(1)
                is_absent = all(map(str.isidentifier, (wanted, *receiver.entries))) and not receiver.frame.function
                others = [default] if is_absent else [*receiver.entries.values(), default]
                return receiver.entries.get(wanted) or either(others)
            return Items(
                [Items(list(pair)) if callee.name == "items" else pair[1] for pair in receiver.entries.items()]
            )
        elif callee.library and (found := self._by_name(callee.name, site)) is not None:
            return found
        elif callee.library and (built := strings.library_function(callee, arguments)) is not None:
            return built
        exact = site if site.callee is callee else Site(site.name, site.receiver, callee, arguments, site.markup)
        for framework in program.hooks(site.frame, "library_call"):
            if (known_result := framework.library_call(exact)) is not None:
                return known_result
        if not callee.library and not callee.arguments and callee.name:
            site.frame.unresolved.setdefault(callee.name, site.line)
        holds = callee.holds
        if callee.name in _GIVE_RESULT and isinstance(callback := arguments.get(0), Function):
            given = Arguments(program.callbacks.elements(site)[:1], {}, site.frame, site.line)
            result = program.result(frame := program.enter(callback, given))
            entered.append(frame)
            if callee.name == "computed":
                return Record({"value": result}, site.frame)
            if not isinstance(result, Opaque | Instance) and "ap" not in callee.name:
                return result
            holds = next(iter(instances(result)), None)
        elif callee.name == "map" and (mapped := instances(arguments.get(0))):  # `map(Order::getBuyer)`
            holds = mapped[0]
        elif callee.library and not holds:
            given_types = (self._classes.instance(each) for each in arguments.positional if type(each) is Class)
            passed = instances(arguments.get(0)) if callee.name in _KEEP_CONTENTS else ()
            holds = next(iter(passed), None) or (next(given_types, None) if callee.name in _GIVE_INSTANCE else None)
        if callee.arguments:
            return Opaque("", callee, arguments, callee.library, holds)
        return Opaque(callee.name, receiver, arguments, callee.library, holds)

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
        result = manager
        for name in ("__enter__", "__aenter__", "__exit__", "__aexit__"):
            for method in self._classes.methods(manager, name)[:1] if isinstance(manager, Instance) else ():
                site.frame.calls.setdefault(frame := self._program.enter(method), site.line)
                result = frame.result or result if "enter" in name else result
        return result
