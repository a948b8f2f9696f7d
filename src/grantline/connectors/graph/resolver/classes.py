"""Classes, with their ancestors, members and implementations."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.modules import closeness
from grantline.connectors.graph.resolver.values import (
    UNKNOWN,
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Opaque,
    Value,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program

_MAX_ANCESTORS = 32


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

    def as_instance(self, of: Instance | Class) -> Instance:
        return self.instance(of) if isinstance(of, Class) else of

    def lineage(self, of: Instance | Class) -> list[Frame]:
        instance = self.as_instance(of)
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
        instance = self.as_instance(of)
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
            if body.cls and body.module.language == "go":
                found += self._go_methods(body, body.cls, name)
            if body.cls and (overloads := body.cls.methods.get(name)):
                found.append(Function(overloads, body))
        return found

    def nearest_methods(self, of: Value | None, *names: str) -> list[Function]:
        """Those that calls by these names reach, if it is one of the project's classes or objects."""
        if not isinstance(of, Instance | Class):
            return []
        return [found[0] for name in names if (found := self.methods(of, name))]

    def method_names(self, of: Instance | Class) -> list[str]:
        return list(dict.fromkeys(name for body in self.lineage(of) if body.cls for name in body.cls.methods))

    def all_methods(self, of: Instance | Class) -> list[Function]:
        """Its ancestors' too, even those that it overrides."""
        return [Function(each, body) for body in self.lineage(of) if body.cls for each in body.cls.methods.values()]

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
        instance = self.as_instance(of)
        if name in instance.fields:
            return instance.fields[name]
        for body in self.lineage(instance):
            if body.cls and (variable := body.cls.fact.fields.get(name)):
                instance.fields[name] = UNKNOWN
                instance.fields[name] = self._program.types.typed(self._written(variable, body), variable.type, body)
                self._program.callbacks.run(body)
                if variable.value in (None, f.NOTHING, f.Name("None")) and body.module.language != "java":
                    self.construct(instance)
                return instance.fields[name]
        self.construct(instance)
        return instance.fields.get(name)

    def construct(self, instance: Instance) -> None:
        """Runs the constructor with its declared types, for the fields that it sets."""
        if not instance.constructed and instance.cls.module.language != "java":
            instance.constructed = True
            for constructor in self.nearest_methods(instance, f.CONSTRUCTOR):
                self._program.enter(constructor)

    def attribute(self, of: Instance | Class, name: str) -> Value | None:
        """A field's value as it is written, whatever its declared type."""
        for body in self.lineage(of):
            if body.cls and (variable := body.cls.fact.fields.get(name)):
                if (key := (body.cls, name)) not in self._attributes:
                    self._attributes[key] = None  # it may refer to itself
                    if variable.value:
                        self._attributes[key] = self._written(variable, self.lineage(body.cls)[0])
                return self._attributes[key]
        return None

    def _written(self, variable: f.Variable, body: Frame) -> Value:
        was, body.reading_line = body.reading_line, variable.line
        value = self._program.value(variable.value, body)
        body.reading_line = was
        return value

    def heirs(self, cls: Class) -> list[Class]:
        """Among those defined so far. In Go, whatever has an interface's methods is its heir."""
        while self._indexed < len(self.all):
            each = self.all[self._indexed]
            self._indexed += 1
            if each.module.language == "go":
                for name in self._program.modules.go_methods(each.module, each.name):
                    self._with_method[name].append(each)
            elif each.fact.bases and not each.module.test:
                for body in self.lineage(each)[1:]:
                    self._heirs[body.cls or each].append(each)
        if cls.module.language == "go" and cls.fact.abstract:
            wanted = self.method_names(cls)
            candidates = self._with_method[wanted[0]] if wanted else []
            fits = (each for each in candidates if all(self.methods(each, name) for name in wanted))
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

    def written_in(self, language: str) -> list[Class]:
        return [each for each in self.all if each.module.language == language]

    def all_named(self, name: str) -> list[Class]:
        return self._by_name.get(name, [])

    def named(self, name: str, near: Frame) -> Class | None:
        """For the places where a framework names a class in a string."""
        if isinstance(found := self._program.lookup(name, near), Class):
            return found
        return max(self.all_named(name), key=lambda each: closeness(each.module, near.module), default=None)
