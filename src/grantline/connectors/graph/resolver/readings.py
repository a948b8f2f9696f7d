"""Reads a function, and gives its frame.

A function is read once for each set of known arguments, so a wrapper yields the address or the table that each caller
gave it. When other arguments keep making no difference, they are no longer told apart.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages import literals
from grantline.connectors.graph.resolver.classes import UNFIT
from grantline.connectors.graph.resolver.values import (
    FLAGS,
    MAX_OPTIONS,
    OMITTED,
    UNKNOWN,
    Arguments,
    Class,
    Either,
    Frame,
    Function,
    Instance,
    Items,
    Module,
    Opaque,
    Record,
    Value,
    either,
    key,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program


_MAX_VARIANTS, _PATIENCE, _MAX_NESTING = 4000, 6, 12
_MANY_FUNCTIONS, _MAX_REPEATS = 150, 2000  # past both, a module is a bundled library, and is read coarsely
_TELLING = (str, Record, Class, Instance, Either)
_NONE = f.Name("None")
_PLAIN = (f.Name("classmethod"), f.Name("staticmethod"))  # any other decorator may supply an argument


@dataclass(slots=True)
class _History:
    frames: dict[Hashable, Frame] = field(default_factory=dict)
    behaviours: set[int] = field(default_factory=set)
    wasted: int = 0
    running: int = 0

    @property
    def worth_another(self) -> bool:
        return (
            not self.running
            and self.wasted < _PATIENCE + 3 * len(self.behaviours) - 3
            and len(self.frames) < _MAX_VARIANTS
        )


def bound(fact: f.Function, arguments: Arguments) -> dict[str, Value]:
    given: dict[str, Value] = dict(arguments.literals or {})
    for at, parameter in enumerate(fact.parameters):
        if parameter.rest == "*":
            given[parameter.name] = Items(arguments.positional[at:])
            arguments = Arguments([], arguments.keywords, arguments.frame, arguments.line)
        elif parameter.rest:
            others = {name: value for name, value in arguments.keywords.items() if name not in given}
            given[parameter.name] = Record(others, arguments.frame)
        elif (value := arguments.get(at, parameter.name)) is not None:
            given[parameter.name] = value
            if value in arguments.fixed:
                given[literals.variable(parameter.name)] = value
        elif isinstance(parameter.value, f.Name) and parameter.value.id in FLAGS and "" not in arguments.keywords:
            given[parameter.name] = FLAGS[parameter.value.id]
        elif (
            parameter.value == _NONE
            and "" not in arguments.keywords
            and all(each in _PLAIN for each in fact.decorators)
        ):
            given[parameter.name] = OMITTED
    return given


class Readings:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes
        self._histories: dict[int, _History] = defaultdict(_History)
        self._readings: Counter[tuple[Module, bool]] = Counter()
        """By module: first readings of a function, and repeated ones."""
        self._nesting = 0

    def frames_of(self, fact: f.Function) -> list[Frame]:
        history = self._histories.get(id(fact))
        return list(history.frames.values()) if history else []

    def made_in(self, function: Function) -> list[Frame]:
        """Its frames in the scope that defines it, unless it has too many to search."""
        history = self._histories.get(id(function.fact))
        frames = history.frames.values() if history and len(history.frames) < MAX_OPTIONS else ()
        return [each for each in frames if each.parent is function.scope]

    def choose(self, candidates: list[Function], arguments: Arguments, or_library: bool = False) -> Function | None:
        """The overload that suits these arguments best. `or_library` says that a library may declare a better one."""
        count = len(arguments.positional)
        fitting = [
            (fact, function)
            for function in candidates
            for fact in function.overloads
            if len(fact.parameters) == count
            or (fact.parameters and fact.parameters[-1].rest and count >= len(fact.parameters) - 1)
        ]

        def suitability(pair: tuple[f.Function, Function]) -> int:
            pairs = zip(arguments.positional, pair[0].parameters, strict=False)
            return sum(self._classes.fits(value, parameter, pair[1].scope) for value, parameter in pairs)

        if not fitting:
            return None
        fact, function = max(fitting, key=suitability) if len(fitting) > 1 else fitting[0]
        if or_library and count:
            pairs = zip(arguments.positional, fact.parameters, strict=False)
            worst = min(self._classes.fits(value, parameter, function.scope) for value, parameter in pairs)
            if worst <= UNFIT or (worst <= 0 and fact is arguments.frame.function):
                return None
        return Function([fact], function.scope, function.this)

    def enter(self, function: Function, arguments: Arguments | None = None, insist: bool = False) -> Frame:
        if len(function.overloads) > 1 and arguments:
            function = self.choose([function], arguments) or function
        fact = function.fact
        history = self._histories[id(fact)]
        is_trial = arguments and arguments.frame.module.test and not function.scope.module.test  # no route's concern
        given = bound(fact, arguments) if arguments and (fact.parameters or fact.props) and not is_trial else {}
        keys = tuple([(name, found) for name, value in given.items() if (found := key(value)) is not None])
        place = (function.scope, function.this)
        if frame := history.frames.get((place, keys)):
            return frame
        module = function.scope.module
        spent = self._readings[module, False] > _MANY_FUNCTIONS and self._readings[module, True] > _MAX_REPEATS
        insist = insist or (fact.name == f.CONSTRUCTOR and bool(getattr(function.scope.this, "arguments", None)))
        if keys and not ((insist or history.worth_another) and not spent and self._nesting < _MAX_NESTING):
            given, keys = {}, ()
            if frame := history.frames.get((place, keys)):
                return frame
        if history.frames and (
            (spent and function.scope.function) or history.running > 2 or len(history.frames) > _MAX_VARIANTS
        ):
            return next(iter(history.frames.values()))
        self._readings[module, bool(history.frames)] += 1
        scope = function.scope
        frame = history.frames[place, keys] = Frame(scope.module, scope, fact, this=function.this, running=True)
        if keys and arguments:
            frame.names |= {name: value for name, value in given.items() if name.startswith(literals.PREFIX)}
            frame.given = [given[name] for name, _ in keys if name not in frame.names]
            frame.caller = arguments.frame
        nesting, self._nesting = self._nesting, self._nesting + 1 if keys else 0
        history.running += 1
        try:
            self._run(frame, function, given, bool(keys))
        finally:
            history.running -= 1
            frame.running, self._nesting = False, nesting
        shown = key(frame.result) if type(frame.result) in _TELLING else None
        frame.behaviour = hash((*frame.facts, *[each.behaviour for each in frame.calls], shown))
        history.wasted += bool(keys) and frame.behaviour in history.behaviours
        history.behaviours.add(frame.behaviour)
        return frame

    def _run(self, frame: Frame, function: Function, given: dict[str, Value], exact: bool) -> None:
        program, fact = self._program, function.fact
        program.frames.append(frame)
        for parameter in fact.parameters:
            value = given.get(parameter.name) if exact else None
            if value is None or key(value) is None:
                default = parameter.value and value is None
                value = program.value(parameter.value, frame) if default else Opaque(parameter.name)
                value = Opaque(parameter.name) if isinstance(value, Opaque) and not value.arguments else value
            is_flag = type(value) is Opaque and FLAGS.get(value.name) is value
            frame.names[parameter.name] = value if is_flag else self._classes.typed(value, parameter.type, frame)
        if fact.body is None:
            self._run_implementations(frame, function, [frame.names[each.name] for each in fact.parameters])
        else:
            program.value(fact.body, frame)
        program.callbacks.run(frame)

    def _run_implementations(self, frame: Frame, function: Function, given: list[Value]) -> None:
        this, fact = function.this or function.scope.this, function.fact
        arguments = Arguments(given, {}, frame, fact.line)
        found = self._classes.implementations(this) if isinstance(this, Instance) else []
        if not found and (owner := function.scope.cls) and owner.fact.abstract and not owner.fact.type_parameters:
            found = self._classes.implementations(self._classes.instance(owner))  # a repository's own fragment
        for instance in found:
            candidates = self._classes.methods(instance, fact.name)
            chosen = self.choose(candidates, arguments) if len(candidates) > 1 else None
            if (chosen := chosen or next(iter(candidates), None)) and chosen.fact.body is not None:
                frame.calls.setdefault(entered := self.enter(chosen, arguments), fact.line)
                frame.result = either([frame.result, entered.result])
        if not frame.calls:
            for framework in self._program.hooks(frame, "entered"):
                framework.entered(frame, function)

    def result(self, frame: Frame) -> Value:
        returned = UNKNOWN if frame.result is None else frame.result
        if frame.function and frame.function.returns and frame.parent:
            return self._classes.typed(returned, frame.function.returns, frame.parent)
        return returned
