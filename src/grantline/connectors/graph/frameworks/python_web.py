"""What Python's web frameworks share."""

from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Arguments, Frame, Instance, Opaque, Value


def is_library_object(program: Program, value: Value | None, library: str, *names: str) -> bool:
    """Whether it is an object of one of a library's classes, or of a class that extends one."""
    found = program.classes.extends(value, *names) if isinstance(value, Instance) else value
    return isinstance(found, Opaque) and found.name in names and found.library.startswith(library)


def call_own(program: Program, of: Value, name: str, frame: Frame, line: int, *given: Value) -> Value | None:
    """Calls the project's method of this name as a library would, if there is one."""
    for method in program.classes.nearest_methods(of, name):
        entered = program.enter(method, Arguments(list(given), {}, frame, line), insist=True)
        frame.calls.setdefault(entered, line)
        return program.result(entered)
    return None
