"""Which method a Java call chooses."""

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
    Opaque,
    Value,
    either,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program

_PAGES = frozenset(("getContent", "getRecords", "getList"))


class Overloads:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes

    def accessor(self, instance: Instance, name: str) -> Value | None:
        """One that Lombok or a record generates."""
        field = name[3:4].lower() + name[4:] if name.startswith("get") else name
        if (found := self._classes.field(instance, field)) is None:
            return None
        return Opaque(
            name, instance, None, BUILT_IN, found if isinstance(found, Instance) else getattr(found, "holds", None)
        )

    def method(self, receiver: Value, name: str, arguments: Arguments, after: Class | None = None) -> Value | None:
        held = receiver.holds if isinstance(receiver, Opaque) and receiver.of is not None else receiver
        instance = self._classes.instance(held) if isinstance(held, Class) else held
        if isinstance(receiver, Opaque) and not held and isinstance(origin := receiver.origin, Instance):
            return self._program.readings.choose(
                self._classes.methods(origin, name), arguments
            )  # a library's fluent method
        if not isinstance(instance, Instance):
            return None
        methods = self._classes.methods(instance, name, after)
        or_library = (bool(methods) or instance.cls.fact.abstract) and any(
            base.arguments for base in self._classes.library_bases(instance)
        )
        methods = self._visible(instance, methods, arguments.frame) if len(methods) > 1 else methods
        chosen = self._program.readings.choose(methods, arguments, or_library) if methods else None
        if not chosen and held is not receiver:
            accessor = self.accessor(instance, name) if name.startswith("get") and name not in _PAGES else None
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
        return [chosen for each in found if (chosen := self._program.readings.choose(each, arguments, or_library))]

    def enclosing(self, name: str, arguments: Arguments) -> tuple[Value, Value]:
        frame = arguments.frame
        for scope in frame.scopes():
            if scope.this and isinstance(found := self.method(scope.this, name, arguments), Function | Either):
                return scope.this, found
        this, imported = self._program.members.this(frame), self._program.exported(frame.module, name, inside=True)
        if imported is None and (imported := self.method(this, name, arguments)) is None:
            imported = UNKNOWN
        return this, imported
