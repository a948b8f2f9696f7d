"""The decorators of Python's handlers: a library's, which are only listed, and the project's own, which are run."""

import re
from collections.abc import Iterator
from dataclasses import replace

from grantline.connectors.graph.frameworks.findings import Access, found_in
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.literals import METHOD
from grantline.connectors.graph.resolver.framework import Framework
from grantline.connectors.graph.resolver.program import Decorator, Program
from grantline.connectors.graph.resolver.values import (
    UNKNOWN,
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Items,
    Value,
    either,
    instances,
    options,
    walk,
)

CHECKS_ACCESS = re.compile(
    r"(?i)current_|auth(?!or)|authori[sz]|permission|token|jwt|api_key|superuser|admin|login|rbac|verified|required"
    r"|^(?:require|verify|has|roles)_|scopes|checker|guard|active_user"
)
_VALIDATES = re.compile(r"serializ|schema")
_ROUTES = re.compile(r"route|endpoint|^(?:get|post|put|patch|delete)$")


def decorated(program: Program) -> Iterator[tuple[Function, list[Decorator]]]:
    """Each function or method that has decorators, once."""
    for frame in list(program.frames):
        fact, scope = frame.function, frame.parent
        is_ours = frame.module.language == "python" and not frame.module.test
        if is_ours and fact and fact.decorators and scope and frame is program.readings.frames_of(fact)[0]:
            scope = program.classes.lineage(scope.cls)[0] if scope.cls else scope
            yield Function([fact], scope), program.decorators(fact.decorators, scope)


def run_decorators(
    program: Program, function: Function, decorators: list[Decorator], method: str
) -> tuple[list[Frame], list[Frame]]:
    """A handler's frames, with what the project's own decorators pass to it; and the frames of those decorators."""
    around, own = _wrappers(program, function, decorators), list[Frame]()
    wrapping = {id(frame.function): name for name, frame in around}
    reached = walk(
        (frame for _, frame in around[-1:]),
        lambda caller, callee: id(callee.function) in wrapping or callee.function is function.fact,
    )
    for frame, caller in reached.items():
        if frame.function is function.fact and caller:
            own.append(chosen := _for_method(program, function, frame, method))
            if not CHECKS_ACCESS.search(wrapping.get(id(caller.function), "auth")):
                chosen.findings += _fetching(caller, frame)
    wrappers = [  # without the handler below them, whose tables are not indirect
        replace(frame, calls={callee: line for callee, line in frame.calls.items() if callee not in reached})
        for frame in reached
        if frame.function is not function.fact
    ]
    own += [frame for frame in wrappers if own and _VALIDATES.search(wrapping[id(frame.function)])]
    unreached = [frame for _, frame in around if not any(frame.function is each.function for each in wrappers)]
    return own or [_for_method(program, function, program.enter(function), method)], wrappers + unreached


def _wrappers(program: Program, function: Function, decorators: list[Decorator]) -> list[tuple[str, Frame]]:
    """Applies the decorators. Gives each function that one puts around the handler, by its name, innermost first."""
    outer, found = function, []
    for each in reversed(decorators):
        is_called = each.arguments.line
        decorator = _apply(program, each.value, each.arguments) if is_called else each.value
        made = _apply(program, decorator, Arguments([outer], {}, function.scope, 0))
        if callables := _callables(program, made):
            outer = callables[0]
            if outer.fact is not function.fact:
                found.append((each.name, program.enter(outer)))
    return found


def _for_method(program: Program, function: Function, frame: Frame, method: str) -> Frame:
    """Reads a handler again, without the branches that are for other methods."""
    if METHOD not in function.fact.props or method == "ANY":
        return frame
    given = {name: value for name, value in frame.names.items() if value in frame.given} | {"": UNKNOWN}
    return program.enter(function, Arguments([], given, frame, 0, {METHOD: method.upper()}), insist=True)


def _fetching(wrapper: Frame, handler: Frame) -> list[Access]:
    """The reads by which a wrapper finds an object for the handler. Its checks of that object stay indirect."""
    found = set(instances(Items(handler.given))) - set(instances(Items(wrapper.given)))
    steps = walk([wrapper] if found else [], lambda _, callee: not found.isdisjoint(instances(callee.result)))
    reads = ((each, frame) for frame in steps for each in found_in(frame, Access) if each.operation == "read")
    return [each._replace(module=each.module or frame.module) for each, frame in reads]


def _callables(program: Program, value: Value | None) -> list[Function]:
    found = (
        program.classes.nearest_methods(each, "__call__") if isinstance(each, Instance) else [each]
        for each in options(value)
    )
    return [each for some in found for each in some if isinstance(each, Function)]


def _apply(program: Program, callee: Value | None, given: Arguments) -> Value | None:
    """The result of a call that is written nowhere."""
    if isinstance(callee, Class):
        return program.classes.instance(callee)
    return either(program.enter(each, given, insist=True).result for each in _callables(program, callee))


class OwnRouting(Framework):
    """Runs a project's own routing decorator where it stands, so that what it registers is seen."""

    languages = ("python",)
    libraries = ("flask", "fastapi", "quart")

    def defined(self, function: Function) -> None:
        program, scope = self.program, function.scope
        for written in function.fact.decorators:
            if isinstance(written, f.Call) and _ROUTES.search(f.name_of(written)):
                (found,) = program.decorators([written], scope)
                _apply(program, _apply(program, found.value, found.arguments), Arguments([function], {}, scope, 0))
