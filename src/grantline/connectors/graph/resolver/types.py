"""What a declared type says of a value."""

import re
from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.values import (
    BUILT_IN,
    UNKNOWN,
    Arguments,
    Class,
    Either,
    Frame,
    Function,
    Instance,
    Items,
    Opaque,
    Record,
    Value,
    contents,
    either,
    instances,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program

UNTYPED = frozenset(("", "Object", "Any", "any", "var", "object"))
_TRANSPARENT = frozenset(("Annotated", "Promise", "Mapped", "Awaitable", "Partial", "Readonly", "Final", "ClassVar"))


class Types:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes

    def declared(self, written: f.Expr | None, scope: Frame) -> Value:
        """What stands for any value of a type, as it is written."""
        return self.of_type(self._program.value(written, scope), scope)

    def typed(self, value: Value, written: f.Expr | None, scope: Frame) -> Value:
        """A value, or what its declared type says where that is more."""
        if written is None or type(value) in (str, Function, Class, Instance, Record):
            return value
        if any(type(each) is not Opaque for each in contents(value)):
            return value
        declared = self.declared(written, scope)
        if type(value) is Opaque:
            return self._narrowed(value, declared, is_java=scope.module.language == "java")
        if type(declared) is not Opaque or declared.holds:
            return declared
        return value if type(value) is Items or declared.name in UNTYPED else declared

    def _narrowed(self, value: Opaque, declared: Value, is_java: bool) -> Value:
        if value.holds and self._says_more(value.holds, instances(declared)):
            if type(declared) is not Opaque:
                return value.holds
            is_plain = is_java and type(value.of) is not Instance
            return Opaque(declared.name, None, None, declared.library, value.holds) if is_plain else value
        if type(declared) is not Opaque:
            return declared
        is_made = value.library and value.arguments
        if not declared.holds:
            return value if value.holds or is_made or declared.name in UNTYPED else declared
        if is_made:
            value.holds = value.holds or declared.holds
        return value if is_made and not is_java else declared

    def _says_more(self, found: Instance, declared: list[Instance]) -> bool:
        return any(
            (self._classes.is_a(found, each.cls) and (found.type_arguments or not each.type_arguments))
            or self._classes.extends(each, "Protocol")
            for each in declared
        )

    def of_type(self, written: Value, scope: Frame, depth: int = 5) -> Value:
        match written:
            case _ if not depth:
                return UNKNOWN
            case Class():
                return self._classes.instance(written)
            case Either(alternatives):
                return either(self.of_type(each, scope, depth - 1) for each in alternatives)
            case str():
                return self._in_quotes(written, scope, depth)
            case Opaque(of=Class() as generic, arguments=Arguments() as given):
                return self._classes.instance(generic, given.positional)
            case Opaque(name="TypeVar", arguments=Arguments() as given):
                return self.of_type(given.get(None, "bound") or UNKNOWN, scope, depth - 1)
            case Opaque(arguments=Arguments(positional=[_, *_] as given_types)):
                return self._of_generic(written, given_types, scope, depth)
            case Opaque() | Instance() | Record() | Items() | Function():  # the last four, of `typeof value`
                return written
        return UNKNOWN

    def _in_quotes(self, written: str, scope: Frame, depth: int) -> Value:
        named = (self._classes.named(name, scope) for name in reversed(re.findall(r"\b[A-Z]\w*", written[:200])))
        inner = self.of_type(next(filter(None, named), UNKNOWN), scope, depth - 1)
        if isinstance(inner, Instance) and re.match(r"(?i)(?:list|set|sequence)\[", written):
            return Opaque("list", None, None, BUILT_IN, inner)
        return inner

    def _of_generic(self, generic: Opaque, given: list[Value], scope: Frame, depth: int) -> Value:
        """Of a library's, such as `Optional[User]` or `List<User>`."""
        name = generic.name
        if name in ("Type", "type", "Class"):
            return given[0] if isinstance(given[0], Class) else UNKNOWN
        inner = [self.of_type(each, scope, depth - 1) for each in given]
        if name == "Annotated" and type(dependency := given[-1]) is Opaque and dependency.holds:
            return dependency.holds if self._says_more(dependency.holds, instances(inner[0])) else inner[0]
        if name in _TRANSPARENT or (name in ("Optional", "Union") and generic.library.startswith("typing")):
            return either(inner) if name == "Union" else inner[0]
        held = [each for value in inner for each in instances(value)]
        return Opaque(name, None, None, generic.library or BUILT_IN, held[-1] if held else None)
