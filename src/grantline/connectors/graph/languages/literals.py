"""A prop that an element gives as a literal, or leaves out, decides its component's branches.

Only what is written counts. A value that the resolver worked out may be just one of those that can occur.
"""

from grantline.connectors.graph.languages import facts as f

ABSENT, PREFIX = "undefined", "$literal "
METHOD = PREFIX + "request.method"
"""Where a handler's frame keeps the method that it is read for."""
FALSY = [ABSENT, "false", "'"]
_INJECTED = ("value", "checked", "className", "style", "children")  # a parent, such as a form, may add these


def literal(written: f.Expr | None) -> str:
    """A text after a `'`, or else `true`, `false` or `undefined`. Empty if it is not one."""
    if isinstance(written, f.Text):
        return f"'{written.value}"
    return written.id if isinstance(written, f.Name) and written.id in ("true", "false", ABSENT) else ""


def variable(prop: str) -> str:
    """The name under which a frame keeps the literal that was written for a prop or a parameter."""
    return PREFIX + prop


def given(attributes: f.Record, props: dict[str, str]) -> dict[str, str]:
    """By `variable`, those of a component's props that an element fixes."""
    written = {name: literal(value) for name, value in attributes.entries}
    if "" in written:  # a spread may hold any
        return {}
    found = {name: written.get(name, "" if name in _INJECTED else default) for name, default in props.items()}
    found = {name: props[name] if each == ABSENT else each for name, each in found.items()}
    return {variable(name): each for name, each in found.items() if each}
