"""Follows a call to the function, class or component that it reaches."""

from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.framework import Site
from grantline.connectors.graph.resolver.libraries import Libraries
from grantline.connectors.graph.resolver.readings import bound
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Either,
    Frame,
    Function,
    Instance,
    Items,
    Module,
    Opaque,
    Value,
    either,
    flatten,
    key,
    options,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program


_MAX_OBJECTS = 200


class Calls:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes = program, program.classes
        self._libraries = Libraries(program)

    def call(self, site: Site) -> Value:
        """Adds its edges to the calling frame, and gives its result."""
        entered: list[Frame] = []
        if type(site.callee) is Either:
            result = either([self.reach(callee, site, entered) for callee in site.callee.options])
        else:
            result = self.reach(site.callee, site, entered)
        frame = site.frame
        for each in entered:
            frame.calls.setdefault(each, site.line)
        if entered and any(type(each) is Function for each in options(result)):  # as of `asyncHandler(handler)`
            result = either([*(each for each in site.arguments.all if type(each) is Function), result])
        if site.arguments.positional or site.arguments.keywords:
            self._program.callbacks.hand_over(site)
        for framework in self._program.hooks(frame, "called"):
            framework.called(site, entered, result)
        return result

    def reach(self, callee: Value, site: Site, entered: list[Frame], depth: int = 4) -> Value:
        arguments = site.arguments
        match callee:
            case Opaque(of=Class() as generic, name="", arguments=Arguments(line=0)):  # `Repository[User](…)`
                return self.reach(generic, site, entered)
            case Opaque():
                return self._libraries.call(callee, site, entered, depth)
            case Function():
                entered.append(frame := self._program.enter(callee, arguments))
                result = self._program.result(frame)
                if site.markup:
                    return Opaque("", callee, arguments)
                return (self._generic_result(frame, arguments) or result) if isinstance(result, Opaque) else result
            case Class():
                instance = self._construct(callee, arguments, entered)
                if site.markup:
                    entered += self.enter_all(instance)
                return instance
            case Instance() if found := self._classes.methods(callee, "__call__"):
                return self.reach(found[0], site, entered)
            case Module() if depth:
                if callee.path.endswith(".vue"):
                    entered.append(self._program.load(callee))
                elif default := self._program.exported(callee, "default"):
                    return either([self.reach(each, site, entered, depth - 1) for each in options(default)])
        return Opaque("", callee, arguments)

    def _construct(self, cls: Class, arguments: Arguments, entered: list[Frame]) -> Instance:
        instance = self._classes.instance(cls)
        constructors = self._classes.methods(instance, f.CONSTRUCTOR)
        if cls.module.language in ("python", "script") and not arguments.frame.module.test:
            if arguments.frame.function is None and self._classes.library_bases(cls):
                instance = Instance(cls, [], arguments=arguments)
            elif constructors and (given := key(Items(arguments.all))) is not None:
                made = cls.instances.get(("made", given))
                if not made and len(cls.instances) < _MAX_OBJECTS and self._sets_apart(constructors[0], arguments):
                    made = cls.instances["made", given] = Instance(cls, [], arguments=arguments)
                instance = made or instance
        for framework in self._program.hooks(arguments.frame, "created"):
            instance = framework.created(instance, arguments)
        if constructors:
            instance.constructed = True
            entered.append(self._program.enter(self._classes.methods(instance, f.CONSTRUCTOR)[0], arguments))
        return instance

    def _sets_apart(self, constructor: Function, arguments: Arguments) -> bool:
        """Whether an object's arguments say more than their declared types do."""
        given = bound(constructor.fact, arguments)
        for parameter in constructor.fact.parameters:
            for value in flatten(given.get(parameter.name)):
                if isinstance(value, str) and " " in value:
                    continue  # a message
                if key(value) is not None and not (parameter.type and isinstance(value, Opaque)):
                    return True
        return False

    def enter_all(self, instance: Instance) -> list[Frame]:
        """Every method of a component, since its library may call any."""
        self._classes.construct(instance)
        return [self._program.enter(each) for each in self._classes.all_methods(instance)]

    def _generic_result(self, frame: Frame, arguments: Arguments) -> Value | None:
        """Of `<T> T proxy(T target)` and `<T> T bean(Class<T> type)`."""
        fact = frame.function
        if not fact or not isinstance(fact.returns, f.Name) or len(fact.returns.id) != 1:
            return None
        for parameter, value in zip(fact.parameters, arguments.positional, strict=False):
            if parameter.type == fact.returns and isinstance(value, Instance):
                return value
            if isinstance(parameter.type, f.Index) and parameter.type.keys == [fact.returns] and type(value) is Class:
                return self._classes.instance(value)
        return None
