"""Classes, their ancestors and implementations, and what a declared type says of a value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.modules import closeness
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
    either,
    instances,
    options,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program

_TRANSPARENT = frozenset(("Annotated", "Promise", "Mapped", "Awaitable", "Partial", "Readonly", "Final", "ClassVar"))
_UNTYPED = frozenset(("", "Object", "Any", "any", "var", "object"))
_MAX_ANCESTORS = 32
UNFIT = -2


class Classes:
    def __init__(self, program: "Program") -> None:
        self._program = program
        self.all: list[Class] = []
        self._by_name: dict[str, list[Class]] = defaultdict(list)
        self._heirs: dict[Class, list[Class]] = defaultdict(list)
        self._with_method: dict[str, list[Class]] = defaultdict(list)
        self._known: dict[int, Class] = {}
        self._attributes: dict[tuple[Class, str], Value | None] = {}
        self._fields: dict[tuple[Frame, int], dict[str, tuple[f.Variable, Frame]]] = {}
        self._indexed = 0

    def define(self, fact: f.Class, scope: Frame) -> Class:
        if not (cls := self._known.get(id(fact))):
            cls = self._known[id(fact)] = Class(fact, scope, fact.methods)
            self.all.append(cls)
            self._by_name[fact.name].append(cls)
        return cls

    def instance(self, cls: Class, type_arguments: list[Value] | None = None) -> Instance:
        """The one that stands for every value declared with this type."""
        arguments = [each if isinstance(each, Class) else UNKNOWN for each in type_arguments or ()]
        arguments = arguments if any(each is not UNKNOWN for each in arguments) else []
        if not (found := cls.instances.get(tuple(arguments))):
            found = cls.instances[tuple(arguments)] = Instance(cls, list(arguments))
        return found

    def lineage(self, of: Instance | Class) -> list[Frame]:
        instance = self.instance(of) if isinstance(of, Class) else of
        if instance.lineage is None:
            instance.lineage = []
            self._inherit(instance, instance.lineage, instance.cls, instance.type_arguments)
        return instance.lineage

    def _inherit(self, instance: Instance, lineage: list[Frame], cls: Class, arguments: list[Value]) -> None:
        if len(lineage) > _MAX_ANCESTORS or any(body.cls is cls for body in lineage):
            return
        body = Frame(cls.module, cls.scope, cls=cls, this=instance)
        header = Frame(cls.module, cls.scope, names=body.names)
        lineage.append(body)
        for at, parameter in enumerate(cls.fact.type_parameters):
            given = arguments[at] if at < len(arguments) else UNKNOWN
            body.names[parameter.name] = UNKNOWN
            body.names[parameter.name] = self._program.value(parameter.type, header) if given is UNKNOWN else given
        metaclass = cls.fact.keywords.get("metaclass")  # its members are the class's
        for written in (*cls.fact.bases, metaclass) if metaclass else cls.fact.bases:
            match base := self._program.value(written, header):
                case Class():
                    self._inherit(instance, lineage, base, [])
                case Opaque(of=Class() as generic, arguments=Arguments() as given_types):
                    self._inherit(instance, lineage, generic, given_types.positional)
                case Opaque() if written is not metaclass:
                    instance.library_bases.append(base)

    def library_bases(self, of: Instance | Class) -> list[Opaque]:
        instance = self.instance(of) if isinstance(of, Class) else of
        self.lineage(instance)
        return instance.library_bases

    def extends(self, of: Instance | Class, *names: str) -> Opaque | None:
        return next((base for base in self.library_bases(of) if base.name in names), None)

    def type_arguments(self, frame: Frame) -> list[Value]:
        """Of the class whose method this is."""
        return [value for scope in frame.scopes() if scope.cls for value in scope.names.values()]

    def is_a(self, instance: Instance, cls: Class) -> bool:
        return instance.cls is cls or any(body.cls is cls for body in self.lineage(instance))

    def methods(self, of: Instance | Class, name: str, after: Class | None = None) -> list[Function]:
        """Nearest first. `after` skips to the ancestors of a class, as `super` does."""
        bodies = self.lineage(of)
        if after:
            bodies = bodies[1 + next((at for at, body in enumerate(bodies) if body.cls is after), 0) :]
        found: list[Function] = []
        for body in bodies:
            if body.cls and body.module.source.language == "go":
                found += self._go_methods(body, body.cls, name)
            if body.cls and (overloads := body.cls.methods.get(name)):
                found.append(Function(overloads, body))
        return found

    def _go_methods(self, body: Frame, cls: Class, name: str) -> Iterator[Function]:
        for module, method in self._program.modules.go_methods(cls.module, cls.name).get(name, ()):
            yield Function([method], self._program.load(module), body.this)

    def fields(self, of: Instance | Class) -> dict[str, tuple[f.Variable, Frame]]:
        bodies = self.lineage(of)
        if (known := self._fields.get(place := (bodies[0], len(bodies)))) is None:
            known = self._fields[place] = {
                name: (each, body)
                for body in reversed(bodies)
                if body.cls
                for name, each in body.cls.fact.fields.items()
            }
        return known

    def field(self, of: Instance | Class, name: str) -> Value | None:
        instance = self.instance(of) if isinstance(of, Class) else of
        if name in instance.fields:
            return instance.fields[name]
        for body in self.lineage(instance):
            if body.cls and (variable := body.cls.fact.fields.get(name)):
                instance.fields[name] = UNKNOWN
                instance.fields[name] = self.typed(self._written(variable, body), variable.type, body)
                self._program.callbacks.run(body)
                if variable.value in (None, f.NOTHING, f.Name("None")) and body.module.source.language != "java":
                    self.construct(instance)
                return instance.fields[name]
        self.construct(instance)
        return instance.fields.get(name)

    def construct(self, instance: Instance) -> None:
        """Runs the constructor with its declared types, for the fields that it sets."""
        if not instance.constructed and instance.cls.module.source.language != "java":
            instance.constructed = True
            for constructor in self.methods(instance, f.CONSTRUCTOR)[:1]:
                self._program.enter(constructor)

    def attribute(self, of: Instance | Class, name: str) -> Value | None:
        """A field's value as it is written, whatever its declared type."""
        for body in self.lineage(of):
            if body.cls and (variable := body.cls.fact.fields.get(name)):
                if (key := (body.cls, name)) not in self._attributes:
                    self._attributes[key] = None
                    self._attributes[key] = (
                        self._written(variable, self.lineage(body.cls)[0]) if variable.value else None
                    )
                return self._attributes[key]
        return None

    def _written(self, variable: f.Variable, body: Frame) -> Value:
        was, body.reading_line = body.reading_line, variable.line
        value = self._program.value(variable.value, body)
        body.reading_line = was
        return value

    def heirs(self, cls: Class) -> list[Class]:
        while self._indexed < len(self.all):
            each = self.all[self._indexed]
            self._indexed += 1
            if each.module.source.language == "go":
                for name in self._program.modules.go_methods(each.module, each.name):
                    self._with_method[name].append(each)
            elif each.fact.bases and not each.module.test:
                for body in self.lineage(each)[1:]:
                    self._heirs[body.cls or each].append(each)
        if cls.module.source.language == "go" and cls.fact.abstract:
            wanted = [name for body in self.lineage(cls) if body.cls for name in body.cls.methods]
            candidates = self._with_method[wanted[0]] if wanted else []
            fits = (each for each in candidates if all(self.methods(self.instance(each), name) for name in wanted))
            return [each for each in fits if not each.module.test]
        return self._heirs.get(cls, [])

    def implementations(self, instance: Instance) -> list[Instance]:
        """What a value declared with this type can be."""
        found = []
        for heir in self.heirs(instance.cls):
            body = next((body for body in self.lineage(heir) if body.cls is instance.cls), None)
            pairs = zip(instance.type_arguments, body.names.values() if body else (), strict=False)
            if not heir.fact.abstract and all(
                wanted is its or not (isinstance(wanted, Class) and isinstance(its, Class)) for wanted, its in pairs
            ):
                found.append(self.instance(heir))
        return found

    def all_named(self, name: str) -> list[Class]:
        return self._by_name.get(name, [])

    def named(self, name: str, near: Frame) -> Class | None:
        """For the places where a framework names a class in a string."""
        if isinstance(found := self._program.lookup(name, near), Class):
            return found
        return max(self.all_named(name), key=lambda each: closeness(each.module, near.module), default=None)

    def typed(self, value: Value, written: f.Expr | None, scope: Frame) -> Value:
        """A value, or what its declared type says where that is more."""
        if written is None or type(value) in (str, Function, Class, Instance, Record):
            return value
        if isinstance(value, Either | Items) and any(type(each) is not Opaque for each in _contents(value)):
            return value
        declared = self.of_type(self._program.value(written, scope), scope)
        if (
            type(value) is Opaque
            and value.holds
            and (held := instances(declared))
            and self._says_more(value.holds, held)
        ):
            if type(declared) is not Opaque:
                return value.holds
            is_plain = scope.module.source.language == "java" and type(value.of) is not Instance
            return Opaque(declared.name, None, None, declared.library, value.holds) if is_plain else value
        if not isinstance(declared, Opaque) or declared.holds:
            if isinstance(value, Opaque) and isinstance(declared, Opaque) and value.arguments and value.library:
                value.holds = value.holds or declared.holds
                return declared if scope.module.source.language == "java" else value
            return declared
        if isinstance(value, Items) or (
            isinstance(value, Opaque) and (value.holds or (value.library and value.arguments))
        ):
            return value
        return value if declared.name in _UNTYPED else declared

    def _says_more(self, found: Instance, declared: list[Instance]) -> bool:
        return any(
            (self.is_a(found, each.cls) and (found.type_arguments or not each.type_arguments))
            or self.extends(each, "Protocol")
            for each in declared
        )

    def of_type(self, written: Value, scope: Frame, depth: int = 5) -> Value:
        match written:
            case _ if not depth:
                return UNKNOWN
            case Class():
                return self.instance(written)
            case Either(alternatives):
                return either(self.of_type(each, scope, depth - 1) for each in alternatives)
            case str():  # a type in quotes
                named = (self.named(name, scope) for name in reversed(re.findall(r"\b[A-Z]\w*", written[:200])))
                inner_type = self.of_type(next(filter(None, named), UNKNOWN), scope, depth - 1)
                is_many = isinstance(inner_type, Instance) and re.match(r"(?i)(?:list|set|sequence)\[", written)
                return Opaque("list", None, None, BUILT_IN, instances(inner_type)[0]) if is_many else inner_type
            case Opaque(of=Class() as generic, arguments=Arguments() as given):
                return self.instance(generic, given.positional)
            case Opaque(name="TypeVar", arguments=Arguments() as given):
                return self.of_type(given.get(None, "bound") or UNKNOWN, scope, depth - 1)
            case Opaque(name=name, arguments=Arguments(positional=[first, *_] as given_types)):
                if name in ("Type", "type", "Class"):
                    return first if isinstance(first, Class) else UNKNOWN
                inner = [self.of_type(each, scope, depth - 1) for each in given_types]
                if name == "Annotated" and type(provided := given_types[-1]) is Opaque and provided.holds:
                    declared = instances(inner[0])  # a dependency knows what it gives
                    return provided.holds if declared and self._says_more(provided.holds, declared) else inner[0]
                if name in _TRANSPARENT or (name in ("Optional", "Union") and written.library.startswith("typing")):
                    return either(inner) if name == "Union" else inner[0]
                held = [each for value in inner for each in instances(value)]
                return Opaque(name, None, None, written.library or BUILT_IN, held[-1] if held else None)
            case Opaque():
                return written
            case Instance() | Record() | Items() | Function():
                return written  # `typeof value`
        return UNKNOWN

    def fits(self, value: Value, parameter: f.Variable, scope: Frame) -> int:
        """How well an argument suits a parameter, to choose among overloads."""
        wanted = self.of_type(self._program.value(parameter.type, scope), scope)
        given = options(value)[0]
        if wanted is UNKNOWN or (isinstance(wanted, Opaque) and wanted.name in _UNTYPED):
            return 0
        if isinstance(given, Instance):
            if not isinstance(wanted, Instance):
                return 1 if isinstance(wanted, Opaque) and self.extends(given, wanted.name) else -1
            if self.is_a(given, wanted.cls):
                return 1 + (given.cls is wanted.cls)
            return -1 if self.is_a(wanted, given.cls) or given.cls.fact.abstract else UNFIT
        if isinstance(given, Opaque) and "Wrapper" in getattr(given.origin, "name", ""):  # MyBatis-Plus's conditions
            return 2 if "Wrapper" in getattr(getattr(wanted, "cls", wanted), "name", "") else UNFIT
        name = (
            "String" if isinstance(given, str) else given.name if isinstance(given, Opaque) and given.of is None else ""
        )
        if not name[:1].isalpha():
            return 0
        return 2 if isinstance(wanted, Opaque) and wanted.name.lower()[:3] == name.lower()[:3] else -1


def _contents(value: Either | Items) -> list[Value]:
    return value.options if isinstance(value, Either) else value.items
