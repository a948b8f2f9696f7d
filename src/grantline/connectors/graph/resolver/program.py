"""Reads every module and function, and holds the parts of the resolver together."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.callbacks import Callbacks
from grantline.connectors.graph.resolver.calls import Calls
from grantline.connectors.graph.resolver.classes import Classes
from grantline.connectors.graph.resolver.expressions import Expressions
from grantline.connectors.graph.resolver.framework import Framework
from grantline.connectors.graph.resolver.members import Members
from grantline.connectors.graph.resolver.modules import Modules
from grantline.connectors.graph.resolver.names import Names
from grantline.connectors.graph.resolver.overloads import Overloads
from grantline.connectors.graph.resolver.readings import Readings
from grantline.connectors.graph.resolver.types import Types
from grantline.connectors.graph.resolver.values import Arguments, Class, Frame, Function, Module, Value

F = TypeVar("F", bound=Framework)


class Decorator(NamedTuple):
    """A decorator or an annotation."""

    name: str
    value: Value
    arguments: Arguments


class Program:
    def __init__(self, modules: list[Module], frameworks: Sequence[type[Framework]]) -> None:
        self.modules = Modules(modules)
        self.classes = Classes(self)
        self.types = Types(self)
        self.readings, self.callbacks, self.calls = Readings(self), Callbacks(self), Calls(self)
        self.enter, self.result = self.readings.enter, self.readings.result
        self.names = Names(self)
        self.members, self.overloads = Members(self), Overloads(self)
        self._expressions = Expressions(self)
        self.lookup, self.exported = self.names.lookup, self.names.exported
        self.member, self.value = self.members.member, self._expressions.value
        self.frames: list[Frame] = []
        self.functions: list[Function] = []
        """Each that is not a method, once."""
        self.findings: list[Any] = []
        """Routes, pages, tables and whatever else belongs to no one frame."""
        self.failed: set[str] = set()
        self.loaded = False
        """Whether every class at the top of a module is known."""
        languages = {module.language for module in modules}
        imported = " ".join({each.module for module in modules for each in module.source.imports.values()})
        self._by_kind = {kind: kind(self) for kind in frameworks if languages & set(kind.languages)}
        self._frameworks = [
            each
            for each in self._by_kind.values()
            if not each.libraries or any(library in imported for library in each.libraries)
        ]
        self._hooks = cache(self._overriding)

    def resolve(self) -> None:
        # Models come first, since they name each other in strings; components last, since they use what is installed.
        ordered = sorted(self.modules.all, key=lambda each: "model" not in each.path)
        for components in (False, True):
            modules = [each for each in ordered if each.path.endswith(".vue") == components]
            for module in modules:
                self.guarded(module, self.load, module)
            self.loaded = True
            for module in modules:
                self.guarded(module, self.callbacks.run, self.load(module))
        for framework in self._frameworks:
            self.guarded(None, framework.start)
        self._read_the_rest()
        for framework in self._frameworks:
            self.guarded(None, framework.finish)

    def _read_the_rest(self) -> None:
        """Whatever no call has reached. Reading it may define more."""
        classes = functions = 0
        while classes < len(self.classes.all) or functions < len(self.functions):
            if classes < len(self.classes.all):
                waiting, classes = self.methods_of(self.classes.all[classes]), classes + 1
            else:
                waiting, functions = [self.functions[functions]], functions + 1
            for function in waiting:
                # Props may have left branches out of its earlier readings.
                if function.fact.props or not self.readings.frames_of(function.fact):
                    self.guarded(function.scope.module, self.enter, function)

    def guarded(self, module: Module | None, work: Callable[..., object], *arguments: object) -> None:
        """A file that cannot be followed is reported, and spoils nothing else."""
        try:
            work(*arguments)
        except Exception:
            name = module.path if module else work.__qualname__
            logging.getLogger(__name__).warning("Could not follow %s", name, exc_info=True)
            self.failed.add(name)

    def methods_of(self, cls: Class) -> list[Function]:
        names: Iterable[str] = cls.methods
        if cls.module.language == "go" and not cls.fact.abstract:
            names = self.modules.go_methods(cls.module, cls.name)
        nearest = (self.classes.methods(cls, name)[0] for name in names)
        return [Function([fact], each.scope, each.this) for each in nearest for fact in each.overloads]

    def hooks(self, frame: Frame, hook: str) -> list[Framework]:
        """The frameworks to tell of something that happens in this frame."""
        return self._hooks(frame.module.language, hook)

    def _overriding(self, language: str, hook: str) -> list[Framework]:
        ours = (each for each in self._frameworks if language in each.languages)
        return [each for each in ours if getattr(type(each), hook) is not getattr(Framework, hook)]

    def framework(self, kind: type[F]) -> F:
        return cast(F, self._by_kind[kind])

    def load(self, module: Module) -> Frame:
        if module.frame is None:
            module.frame = Frame(module)
            self.frames.append(module.frame)
            self.value(module.source.body, module.frame)
        return module.frame

    def decorators(self, written: list[f.Expr], scope: Frame) -> list[Decorator]:
        found = []
        for each in written:
            call = each if isinstance(each, f.Call) else f.Call(each, [], {}, 0)
            aside = Frame(scope.module, scope)
            value = self.value(call.callee, aside)
            found.append(Decorator(f.name_of(call), value, self._expressions.arguments(call, aside)))
        return found

    def decorator(self, written: list[f.Expr], scope: Frame, *names: str) -> Arguments | None:
        """The arguments of the first that has one of these names."""
        for each in written:
            if f.name_of(each) in names:
                return self.decorators([each], scope)[0].arguments
        return None

    def decorators_of(self, decorated: Function | Class) -> list[Decorator]:
        return self.decorators(decorated.fact.decorators, decorated.scope)

    def decorator_of(self, decorated: Function | Class, *names: str) -> Arguments | None:
        return self.decorator(decorated.fact.decorators, decorated.scope, *names)
