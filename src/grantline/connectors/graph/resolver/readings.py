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
    made_with,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program


_MAX_VARIANTS, _MAX_NESTING, _MAX_RECURSION = 4000, 12, 2
_PATIENCE, _PATIENCE_PER_BEHAVIOUR = 3, 3
_MANY_FUNCTIONS, _MAX_REPEATS = 150, 2000  # past both, a module is a bundled library, and is read coarsely
_TELLING = (str, Record, Class, Instance, Either)
_NONE = f.Name("None")
_PLAIN = (f.Name("classmethod"), f.Name("staticmethod"))  # any other decorator may supply an argument


@dataclass(slots=True)
class _History:
    """The readings of one function."""

    frames: dict[Hashable, Frame] = field(default_factory=dict)
    behaviours: set[int] = field(default_factory=set)
    wasted: int = 0
    """Readings with new arguments that found nothing new."""
    running: int = 0

    @property
    def worth_another(self) -> bool:
        patience = _PATIENCE + _PATIENCE_PER_BEHAVIOUR * len(self.behaviours)
        return not self.running and self.wasted < patience and len(self.frames) < _MAX_VARIANTS


def bound(fact: f.Function, arguments: Arguments) -> dict[str, Value]:
    """By parameter: what a call gives it, or the flag that it is left with."""
    is_complete = "" not in arguments.keywords  # else a spread may hold more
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
        elif is_complete and isinstance(parameter.value, f.Name) and parameter.value.id in FLAGS:
            given[parameter.name] = FLAGS[parameter.value.id]
        elif is_complete and parameter.value == _NONE and all(each in _PLAIN for each in fact.decorators):
            given[parameter.name] = OMITTED
    return given


class Readings:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes
        self._histories: dict[int, _History] = defaultdict(_History)
        self._first_readings: Counter[Module] = Counter()
        self._repeats: Counter[Module] = Counter()
        self._nesting = 0

    def frames_of(self, fact: f.Function) -> list[Frame]:
        history = self._histories.get(id(fact))
        return list(history.frames.values()) if history else []

    def made_in(self, function: Function) -> list[Frame]:
        """Its frames in the scope that defines it, unless it has too many to search."""
        history = self._histories.get(id(function.fact))
        frames = history.frames.values() if history and len(history.frames) < MAX_OPTIONS else ()
        return [each for each in frames if each.parent is function.scope]

    def enter(self, function: Function, arguments: Arguments | None = None, insist: bool = False) -> Frame:
        """`insist` tells these arguments apart even where others have made no difference."""
        if len(function.overloads) > 1 and arguments:
            function = self._program.overloads.choose([function], arguments) or function
        fact = function.fact
        history = self._histories[id(fact)]
        is_from_test = (
            arguments and arguments.frame.module.test and not function.scope.module.test
        )  # no route's concern
        given = bound(fact, arguments) if arguments and (fact.parameters or fact.props) and not is_from_test else {}
        keys = tuple([(name, found) for name, value in given.items() if (found := key(value)) is not None])
        place = (function.scope, function.this)
        if frame := history.frames.get((place, keys)):
            return frame
        scope, module = function.scope, function.scope.module
        is_coarse = self._first_readings[module] > _MANY_FUNCTIONS and self._repeats[module] > _MAX_REPEATS
        insist = insist or (fact.name == f.CONSTRUCTOR and bool(made_with(scope.this)))
        if keys and (is_coarse or self._nesting >= _MAX_NESTING or not (insist or history.worth_another)):
            given, keys = {}, ()
            if frame := history.frames.get((place, keys)):
                return frame
        is_enough = history.running > _MAX_RECURSION or len(history.frames) > _MAX_VARIANTS
        if history.frames and (is_enough or (is_coarse and scope.function)):
            return next(iter(history.frames.values()))
        (self._repeats if history.frames else self._first_readings)[module] += 1
        frame = history.frames[place, keys] = Frame(module, scope, fact, this=function.this, running=True)
        if keys and arguments:
            frame.names |= {name: value for name, value in given.items() if name.startswith(literals.PREFIX)}
            frame.given = [given[name] for name, _ in keys if name not in frame.names]
            frame.caller = arguments.frame
        nesting, self._nesting = self._nesting, self._nesting + 1 if keys else 0
        history.running += 1
        try:
            self._run(frame, function, given if keys else {})
        finally:
            history.running -= 1
            frame.running, self._nesting = False, nesting
        shown = key(frame.result) if type(frame.result) in _TELLING else None
        frame.behaviour = hash((*frame.findings, *[each.behaviour for each in frame.calls], shown))
        if keys and frame.behaviour in history.behaviours:
            history.wasted += 1
        history.behaviours.add(frame.behaviour)
        return frame

    def _run(self, frame: Frame, function: Function, given: dict[str, Value]) -> None:
        program, fact = self._program, function.fact
        program.frames.append(frame)
        for parameter in fact.parameters:
            value = given.get(parameter.name)
            if value is None or key(value) is None:
                default = parameter.value and value is None
                value = program.value(parameter.value, frame) if default else Opaque(parameter.name)
                value = Opaque(parameter.name) if isinstance(value, Opaque) and not value.arguments else value
            is_flag = type(value) is Opaque and FLAGS.get(value.name) is value
            frame.names[parameter.name] = value if is_flag else self._program.types.typed(value, parameter.type, frame)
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
            chosen = self._program.overloads.choose(candidates, arguments) if len(candidates) > 1 else None
            if (chosen := chosen or next(iter(candidates), None)) and chosen.fact.body is not None:
                frame.calls.setdefault(entered := self.enter(chosen, arguments), fact.line)
                frame.result = either([frame.result, entered.result])
        if not frame.calls:
            for framework in self._program.hooks(frame, "entered"):
                framework.entered(frame, function)

    def result(self, frame: Frame) -> Value:
        returned = UNKNOWN if frame.result is None else frame.result
        if frame.function and frame.function.returns and frame.parent:
            return self._program.types.typed(returned, frame.function.returns, frame.parent)
        return returned
