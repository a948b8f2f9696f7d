"""Which overload a call chooses, and which method a call in Java reaches."""

from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.types import UNTYPED
from grantline.connectors.graph.resolver.values import (
    BUILT_IN,
    UNKNOWN,
    Arguments,
    Class,
    Either,
    Frame,
    Function,
    Instance,
    Opaque,
    Value,
    either,
    options,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program

_OF_A_PAGE = frozenset(("getContent", "getRecords", "getList"))  # these give its rows, and are no row's getters
_UNFIT, _UNLIKELY, _POSSIBLE, _FITS, _EXACT = range(-2, 3)


def property_of(accessor: str) -> str:
    return accessor[3:4].lower() + accessor[4:] if accessor.startswith(("get", "set")) else accessor


class Overloads:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes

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

        def scores(fact: f.Function, function: Function) -> list[int]:
            pairs = zip(arguments.positional, fact.parameters, strict=False)
            return [self.fits(value, parameter, function.scope) for value, parameter in pairs]

        if not fitting:
            return None
        fact, function = max(fitting, key=lambda pair: sum(scores(*pair))) if len(fitting) > 1 else fitting[0]
        if or_library and count:
            worst = min(scores(fact, function))
            if worst == _UNFIT or (worst < _FITS and fact is arguments.frame.function):
                return None
        return Function([fact], function.scope, function.this)

    def fits(self, value: Value, parameter: f.Variable, scope: Frame) -> int:
        """How well an argument suits a parameter: above zero if it is known to."""
        classes, wanted, given = self._classes, self._program.types.declared(parameter.type, scope), options(value)[0]
        if isinstance(wanted, Opaque) and wanted.name in UNTYPED:
            return _POSSIBLE
        if isinstance(given, Instance):
            if not isinstance(wanted, Instance):
                return _FITS if isinstance(wanted, Opaque) and classes.extends(given, wanted.name) else _UNLIKELY
            if classes.is_a(given, wanted.cls):
                return _EXACT if given.cls is wanted.cls else _FITS
            return _UNLIKELY if classes.is_a(wanted, given.cls) or given.cls.fact.abstract else _UNFIT
        if isinstance(given, Opaque) and "Wrapper" in getattr(given.root, "name", ""):  # MyBatis-Plus's conditions
            return _EXACT if "Wrapper" in getattr(getattr(wanted, "cls", wanted), "name", "") else _UNFIT
        name = "String" if isinstance(given, str) else ""
        if isinstance(given, Opaque) and given.of is None:
            name = given.name
        if not name[:1].isalpha():
            return _POSSIBLE
        is_alike = isinstance(wanted, Opaque) and wanted.name.lower()[:3] == name.lower()[:3]  # `int` and `Integer`
        return _EXACT if is_alike else _UNLIKELY

    def accessor(self, instance: Instance, name: str) -> Value | None:
        """One that Lombok or a record generates."""
        if (found := self._classes.field(instance, property_of(name) if name.startswith("get") else name)) is None:
            return None
        held = found if isinstance(found, Instance) else getattr(found, "holds", None)
        return Opaque(name, instance, None, BUILT_IN, held)

    def method(self, receiver: Value, name: str, arguments: Arguments, after: Class | None = None) -> Value | None:
        held = receiver.holds if isinstance(receiver, Opaque) and receiver.of is not None else receiver
        instance = self._classes.instance(held) if isinstance(held, Class) else held
        if isinstance(receiver, Opaque) and not held and isinstance(root := receiver.root, Instance):
            return self.choose(self._classes.methods(root, name), arguments)  # a fluent method
        if not isinstance(instance, Instance):
            return None
        methods = self._classes.methods(instance, name, after)
        or_library = (bool(methods) or instance.cls.fact.abstract) and any(
            base.arguments for base in self._classes.library_bases(instance)
        )
        methods = self._visible(instance, methods, arguments.frame) if len(methods) > 1 else methods
        chosen = self.choose(methods, arguments, or_library) if methods else None
        if not chosen and held is not receiver:
            accessor = self.accessor(instance, name) if name.startswith("get") and name not in _OF_A_PAGE else None
            return accessor or Opaque(name, receiver, None, getattr(receiver, "library", ""), instance)
        if instance.cls.fact.abstract and not after and (not chosen or chosen.fact.body):
            overrides = self._overrides(instance, name, arguments, or_library)  # also of a library's method
            if overrides := [each for each in overrides if not chosen or each.fact is not chosen.fact]:
                return either([chosen, *overrides])
        if chosen:
            return chosen
        inherited = Opaque(name, receiver, None, BUILT_IN, instance if name.startswith(("set", "builder")) else None)
        return self.accessor(instance, name) or inherited if not arguments.positional and not after else inherited

    def _visible(self, instance: Instance, methods: list[Function], frame: Frame) -> list[Function]:
        """An ancestor's code calls an heir's overrides, but not the overloads that the heir adds."""
        body = next((scope for scope in frame.scopes() if scope.cls), None)
        if not body or not body.cls or body.this is not instance or body.cls is instance.cls:
            return methods
        heirs = self._classes.lineage(instance)[: self._classes.lineage(instance).index(body)]
        declared = [(fact, each.scope) for each in methods if each.scope not in heirs for fact in each.overloads]

        def overrides(fact: f.Function) -> bool:
            return bool(self._program.decorator(fact.decorators, body, "Override")) or any(
                len(fact.parameters) == len(other.parameters)
                and all(
                    its.type == own.type or getattr(its.type, "id", None) in scope.names
                    for own, its in zip(fact.parameters, other.parameters, strict=True)
                )
                for other, scope in declared
            )

        kept = (
            Function(list(filter(overrides, each.overloads)), each.scope) if each.scope in heirs else each
            for each in methods
        )
        return [each for each in kept if each.overloads]

    def _overrides(self, instance: Instance, name: str, arguments: Arguments, or_library: bool) -> list[Function]:
        found = (self._classes.methods(each, name) for each in self._classes.implementations(instance))
        return [chosen for each in found if (chosen := self.choose(each, arguments, or_library))]

    def enclosing(self, name: str, arguments: Arguments) -> tuple[Value, Value]:
        frame = arguments.frame
        for scope in frame.scopes():
            if scope.this and isinstance(found := self.method(scope.this, name, arguments), Function | Either):
                return scope.this, found
        this, imported = self._program.members.this(frame), self._program.exported(frame.module, name, inside=True)
        if imported is None and (imported := self.method(this, name, arguments)) is None:
            imported = UNKNOWN
        return this, imported
