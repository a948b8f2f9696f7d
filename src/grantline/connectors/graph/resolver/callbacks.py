"""Functions that are handed to others, and what those pass to them."""

import re
from typing import TYPE_CHECKING

from grantline.connectors.graph.resolver.framework import Site
from grantline.connectors.graph.resolver.values import (
    MAX_OPTIONS,
    UNKNOWN,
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
    contents,
    instances,
    options,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program


_EACH = frozenset(("forEach", "map", "flatMap"))

_WRAPPERS = frozenset(
    ("useCallback", "debounce", "throttle", "useMemoizedFn", "useDebounceFn", "partial", "useMutation")
)

_DO_NOT_CALL = frozenset((
    "keys", "storeToRefs", "useCallback", "isinstance", "log", "stringify", "hasattr", "callable", "wraps", "provide",
    "Provider", "Depends", "Security", "useMutation", "add_job", "enqueue",
))  # fmt: skip
"""These only look at a function that they are given, or keep it for another time."""
_RUN_WITH_THE_REST = frozenset(("add_task", "run_in_threadpool", "to_thread", "run_in_executor", "submit", "partial"))
_KEEPS = re.compile(r"add|offer|put|remove|schedule")
_JAVA_CALLBACKS = re.compile(
    r"Runnable|Callable|Thread|TimerTask|Supplier|(?:Bi)?(?:Consumer|Function)|Specification|\w*(?:Listener|Callback)"
)


def _is_foreign(value: Value, module: Module) -> bool:
    """Another module's object, such as a whole API, is not a set of callbacks."""
    return type(value) is Record and value.frame.function is None and value.frame.module is not module


class Callbacks:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes
        self._functions: dict[tuple[Value, int, int], list[Function]] = {}

    def wrapped(self, given: Arguments | None, depth: int = 3) -> list[Function | Class | Module]:
        """The project's functions and components that a library's call was given."""
        found: list[Function | Class | Module] = []
        for value in given.positional[:2] if given else ():
            for each in options(value):
                if isinstance(each, Function | Module) or (type(each) is Class and each.module.language == "script"):
                    found.append(each)
                elif isinstance(each, Opaque) and depth:
                    found += self.wrapped(each.arguments, depth - 1)
        return found

    def elements(self, site: Site) -> list[Value]:
        """What a library passes to a callback of this call."""
        receiver = site.receiver
        if isinstance(receiver, Items) and site.name in _EACH:
            return receiver.items[: MAX_OPTIONS * (4 if site.frame.function is None else 1)]
        is_transaction = site.name.endswith(("transaction", "Transaction"))
        if receiver and (is_transaction or (site.name == "then" and type(receiver) is Module)):
            return [receiver]
        rows = Items([each for each in site.arguments.positional[:2] if type(each) is Opaque])  # `map(show, rows)`
        if type(receiver) is Instance and site.frame.module.language == "java":
            receiver = None  # a repository is not a collection of its like
        return [*(instances(receiver) or instances(rows))[:1]]

    def hand_over(self, site: Site) -> None:
        """A function that is handed over will be called. It is read when its frame ends, and all its names are set."""
        frame, language = site.frame, site.frame.module.language
        if site.name in _RUN_WITH_THE_REST and language == "python" and self._run_with_the_rest(site):
            return
        if site.name in _DO_NOT_CALL:
            return
        given = site.arguments.positional[:1] if site.name == "useMemo" else site.arguments.all  # not what it watches
        for argument in given:
            if type(argument) is Instance:
                if language == "java" and type(site.callee) is Opaque and not _KEEPS.match(site.name):
                    frame.callbacks += [(each, [], site.line) for each in self._overrides(argument)]
            elif type(argument) is not str and (found := self.within(argument, frame)):
                elements = self.elements(site) if isinstance(site.callee, Opaque) and type(argument) is Function else []
                frame.callbacks += [(each, elements, site.line) for each in found]

    def _run_with_the_rest(self, site: Site) -> bool:
        """Of `add_task(function, *arguments)` and its like."""
        given = site.arguments
        for at, function in enumerate(given.positional[:2]):
            if type(function) is Function:
                more = {"": UNKNOWN} if site.name == "partial" else {}
                rest = Arguments(
                    given.positional[at + 1 :], given.keywords | more, site.frame, site.line, fixed=given.fixed
                )
                site.frame.calls.setdefault(self._program.enter(function, rest), site.line)
                return True
        return False

    def _overrides(self, instance: Instance) -> list[Function]:
        """The methods of an object that a library calls back, such as a task or a listener."""
        if not any(_JAVA_CALLBACKS.fullmatch(base.name) for base in self._classes.library_bases(instance)):
            return []
        return [
            each
            for each in self._program.methods_of(instance.cls)
            if self._program.decorator_of(each, "Override") or each.fact.name in ("run", "call")
        ]

    def within(self, value: Value, frame: Frame) -> list[Function]:
        """The functions that a value is or holds."""
        return [] if _is_foreign(value, frame.module) else self._functions_in(value, 4)

    def _functions_in(self, value: Value, depth: int) -> list[Function]:
        if type(value) is Function:
            return [value]
        if type(value) is Opaque:
            inner = value.arguments.all if value.arguments and value.name in _WRAPPERS else []
        elif type(value) is Record:
            inner = list(value.entries.values())
        else:
            inner = contents(value)
        if not inner or not depth:
            return []
        if (found := self._functions.get(place := (value, len(inner), depth))) is None:
            if type(value) is Record:
                inner = [each for each in inner if type(each) is not str and not _is_foreign(each, value.frame.module)]
            functions = (function for each in inner for function in self._functions_in(each, depth - 1))
            found = self._functions[place] = list(dict.fromkeys(functions))
        return found

    def run(self, frame: Frame) -> None:
        """Reads the functions that were handed over in a frame."""
        while frame.callbacks:
            waiting, frame.callbacks = frame.callbacks, []
            for callback, elements, line in waiting:
                if elements:
                    entered = [self._program.enter(callback, Arguments([each], {}, frame, line)) for each in elements]
                else:
                    entered = self._program.readings.made_in(callback) if callback.scope is frame else []
                for each in entered or [self._program.enter(callback)]:
                    frame.calls.setdefault(each, line)
