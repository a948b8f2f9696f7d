"""Decides a condition, where the arguments written in a call leave no doubt."""

from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages import literals
from grantline.connectors.graph.resolver.values import FLAGS, OMITTED, Arguments, Frame, Instance, Value, flatten

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program


def truth(program: "Program", condition: f.Expr, frame: Frame) -> bool | None:
    """None unless the flags that the function was given decide it."""
    if type(condition) is not f.Test:
        value = program.value(condition, frame)
        return value is FLAGS["True"] if value in FLAGS.values() and _is_parameter(condition, frame) else None
    if condition.operator == "is None":
        given = truth(program, condition.parts[0], frame)
        return None if given is None else program.value(condition.parts[0], frame) is OMITTED
    if condition.operator in ("==", "in"):
        subject, other = (program.value(each, frame) for each in condition.parts)
        tested, written = condition.parts
        is_list = type(written) is f.Items
        if is_list != (condition.operator == "in") or _fixed(tested, frame) != subject:
            return None
        listed = written.items if type(written) is f.Items else [written]
        wanted = [_constant(each, value) for each, value in zip(listed, flatten(other), strict=False)]
        return subject in wanted if wanted and None not in wanted else None
    if condition.operator == "not":
        given = truth(program, condition.parts[0], frame)
        return None if given is None else not given
    deciding, known = condition.operator == "or", True
    for part in condition.parts:
        if (given := truth(program, part, frame)) is deciding:
            return deciding
        known = known and given is not None
    return not deciding if known else None


def fixed_texts(call: f.Call, given: Arguments) -> list[Value]:
    if str not in map(type, given.all):
        return []
    named = ((each, given.keywords.get(name)) for name, each in call.keywords.items())
    return [
        value
        for each, value in (*zip(call.arguments, given.positional, strict=False), *named)
        if type(value) is str and value in (_constant(each, value), _fixed(each, given.frame))
    ]


def _is_parameter(written: f.Expr, frame: Frame) -> bool:
    return frame.function is not None and any(written == f.Name(each.name) for each in frame.function.parameters)


def _constant(written: f.Expr, value: Value) -> str | None:
    """Of a text in quotes, or one such as `Kind.DRAFT`."""
    is_named = type(written) is f.Member and type(written.of) is f.Name and written.of.id[0].isupper()
    return value if type(value) is str and (is_named or type(written) is f.Text) else None


def _fixed(written: f.Expr, frame: Frame) -> Value | None:
    """The text that a caller wrote for a parameter, or that a route gave to its view."""
    if type(written) is f.Member:
        view = frame.parent and frame.parent.this
        return view.fields.get(written.name) if type(view) is Instance and literals.METHOD in view.fields else None
    if type(written) is not f.Name:
        return None
    return frame.names.get(written.id if written.id == literals.METHOD else literals.variable(written.id))
