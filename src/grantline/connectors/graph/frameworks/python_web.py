"""What Python's web frameworks share."""

from collections.abc import Iterator

from grantline.connectors.graph.resolver.program import Decorator, Program
from grantline.connectors.graph.resolver.values import Frame, Function, Instance, Opaque, Value, options


def is_a(program: Program, value: Value | None, library: str, *names: str) -> bool:
    """Whether it is an object of one of a library's classes, or of a class that extends one."""
    found = program.classes.extends(value, *names) if isinstance(value, Instance) else value
    return isinstance(found, Opaque) and found.name in names and found.library.startswith(library)


def decorated(program: Program) -> Iterator[tuple[Function, list[Decorator]]]:
    for frame in list(program.frames):
        fact, scope = frame.function, frame.parent
        is_ours = frame.module.source.language == "python" and not frame.module.test
        if is_ours and fact and fact.decorators and scope and frame is program.readings.frames_of(fact)[0]:
            scope = program.classes.lineage(scope.cls)[0] if scope.cls else scope
            yield Function([fact], scope), program.decorators(fact.decorators, scope)


def wrappers(program: Program, decorators: list[Decorator]) -> list[Frame]:
    """The frames of the project's own decorators, such as one that checks a login."""

    def inner(value: Value | None, depth: int) -> Iterator[Frame]:
        for each in options(value) if depth else ():
            if isinstance(each, Function):
                yield (frame := program.enter(each))
                yield from inner(frame.result, depth - 1)

    return [frame for each in decorators for frame in inner(each.value, 3)]
