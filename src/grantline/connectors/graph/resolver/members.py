"""Reads and sets the members of values."""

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
    Module,
    Opaque,
    Record,
    Value,
    either,
    instances,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program

_OF_ANY_RECORD = frozenset(("get", "pop", "items", "values"))


class Members:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes
        self._attached: dict[tuple[Opaque, str], Function] = {}
        """The functions that the project has put on a library's objects."""

    def member(self, of: Value, name: str, frame: Frame, line: int = 0) -> Value:
        if type(of) is Opaque or type(of) is Instance or type(of) is Class:
            for framework in self._program.hooks(frame, "member"):
                if (known := framework.member(of, name, frame, line)) is not None:
                    return known
        match of:
            case Opaque():
                return self._library_member(of, name, frame, line)
            case Instance() | Class():
                instance = self._classes.as_instance(of)
                if (found := self._own_member(instance, name, frame, line)) is not None:
                    return found
                if bases := self._classes.library_bases(instance):
                    return Opaque(name, of, None, bases[0].library or BUILT_IN)
                return Opaque(name, of, None, BUILT_IN if frame.module.language == "java" else "")
            case Record():
                if (found := of.entries.get(name)) is None:
                    return Opaque(name, of, None, BUILT_IN) if name in _OF_ANY_RECORD else UNKNOWN
                if type(found) is Function and found.this is None and found.scope.cls is None and not found.fact.owner:
                    return found.bound_to(of if found.scope is of.frame else None)
                return found
            case Module():
                if (found := self._program.exported(of, name)) is not None:
                    return found
                default = self._program.exported(of, "default") if of.language == "script" else None
                return Opaque(name, of) if default is None or default is of else self.member(default, name, frame, line)
            case str() if name in ("value", "href"):  # of a `ref`, an enumeration's member or a `URL`
                return of
            case Either():
                return either([self.member(each, name, frame, line) for each in of.options])
            case Function() if isinstance(attached := of.scope.names.get(f"{of.fact.name}.{name}"), Function):
                return attached
        return Opaque(name, of, None, BUILT_IN)

    def _library_member(self, of: Opaque, name: str, frame: Frame, line: int) -> Value:
        if of.arguments and (added := self._attached.get((of, name))):
            return added
        if of.holds and of.of is not None and (found := self._own_member(of.holds, name, frame, line)) is not None:
            return found
        if of.library == BUILT_IN and name[:1].isupper() and frame.module.language == "java":  # `com.shop.Order`
            package = ".".join(reversed([link.name for link in of.chain()]))
            if (found := self._program.names.java_name(f"{package}.{name}", frame.module)) is not None:
                return found
        return Opaque(name, of, None, of.library, of.holds)

    def _own_member(self, instance: Instance, name: str, frame: Frame, line: int) -> Value | None:
        if name in ("__class__", "__name__"):
            return instance.cls if name == "__class__" else instance.cls.name
        java = instance.cls.module.language == "java"
        if java and (found := self._classes.field(instance, name)) is not None:
            return found
        if not (methods := self._classes.methods(instance, name)):
            return self._program.overloads.accessor(instance, name) if java else self._classes.field(instance, name)
        field, body = self._classes.fields(instance).get(name, (None, None))
        if field and body and field.value:
            bodies = self._classes.lineage(instance)
            if methods[0].scope in bodies[bodies.index(body) + 1 :]:  # an heir replaces the method
                return self._classes.field(instance, name)
        if any(f.name_of(each).endswith(("property", "declared_attr")) for each in methods[0].fact.decorators):
            frame.calls.setdefault(entered := self._program.enter(methods[0]), line)
            return self._program.result(entered)
        return methods[0]

    def assign(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        for framework in self._program.hooks(frame, "assigned"):
            framework.assigned(of, name, value, frame, line)
        for instance in instances(of):
            for setter in self._classes.nearest_methods(instance, name + f.SETTER):
                frame.calls.setdefault(self._program.enter(setter, Arguments([value], {}, frame, line)), line)
        match of:
            case Record(entries):
                entries[name] = value if name not in entries or of.frame is frame else either([value, entries[name]])
            case Instance() if of is self.this(frame) and frame.module.language in ("python", "script"):
                self._set_field(of, name, value, frame)
            case Opaque(arguments=Arguments()) if isinstance(value, Function):
                self._attached[of, name] = value
            case Function() if isinstance(value, Function) or name == "defaultProps":
                of.scope.names[f"{of.fact.name}.{name}"] = value
            case Opaque(name="prototype", of=Class() as cls) if isinstance(value, Function):
                cls.methods = {**cls.methods, name: value.overloads}

    def _set_field(self, this: Instance, name: str, value: Value, frame: Frame) -> None:
        """Outside the constructor, only a field of which little is known."""
        in_constructor = frame.function is not None and frame.function.name == f.CONSTRUCTOR
        earlier = this.fields.get(name) if in_constructor else self._classes.field(this, name)
        if in_constructor or earlier is None or isinstance(earlier, Opaque):
            declared, body = self._classes.fields(this).get(name, (None, frame))
            written = declared.type if declared else None
            this.fields[name] = self._program.types.typed(either([value, earlier]), written, body)

    def inherited(self, this: Value, name: str, arguments: Arguments) -> Value:
        cls = next((scope.cls for scope in arguments.frame.scopes() if scope.cls), None)
        if not isinstance(this, Instance) or not cls:
            return UNKNOWN
        if cls.module.language == "java":
            return self._program.overloads.method(this, name, arguments, cls) or UNKNOWN
        found = self._classes.methods(this, f.CONSTRUCTOR if name == "__init__" else name, cls)
        return found[0] if found else Opaque(name, this, None, BUILT_IN)

    def this(self, frame: Frame) -> Value:
        return next((scope.this for scope in frame.scopes() if scope.this is not None), Opaque("this"))
