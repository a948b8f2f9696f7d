"""The routes of Spring MVC."""

import re
from collections.abc import Iterator
from functools import cached_property

from grantline.connectors.graph.frameworks.findings import METHODS, Route
from grantline.connectors.graph.frameworks.jpa import Jpa
from grantline.connectors.graph.frameworks.jpa_entities import SENT
from grantline.connectors.graph.frameworks.spelling import path_of
from grantline.connectors.graph.frameworks.spring_settings import documents, expanded, setting
from grantline.connectors.graph.languages.facts import Expr
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.program import Decorator, Program
from grantline.connectors.graph.resolver.values import (
    HOLE,
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Module,
    Opaque,
    Value,
    constants,
    texts,
)

_MAPPINGS = {f"{verb.title()}Mapping": verb for verb in METHODS} | {"RequestMapping": "ANY"}


class Spring(Framework):
    languages = ("java",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._prefixes: list[Arguments] = []

    def library_call(self, site: LibrarySite) -> Value | None:
        if site.name == "addPathPrefix" and not site.frame.module.test:
            self._prefixes.append(site.arguments)
        return None

    def start(self) -> None:
        for cls in self.program.classes.written_in("java"):
            if overloads := cls.methods.get("configurePathMatch"):
                self.program.enter(Function(overloads, self.program.classes.lineage(cls)[0]))
        for cls in self.program.classes.written_in("java"):
            if cls.fact.decorators and not cls.fact.abstract:
                names = {each.name for each in self._annotations(cls.fact.decorators, cls.scope)}
                if names & {"RestController", "Controller", "RequestMapping"}:
                    self.program.guarded(cls.module, self._controller, cls)

    def _annotations(self, written: list[Expr], scope: Frame) -> list[Decorator]:
        """With those that the project's own annotations are made of."""
        found = self.program.decorators(written, scope)
        for each in list(found):
            if isinstance(each.value, Class):
                for inner in self.program.decorators_of(each.value):
                    inner.arguments.positional = each.arguments.positional or inner.arguments.positional
                    inner.arguments.keywords |= each.arguments.keywords
                    found.append(inner)
        return found

    def _mapping(self, written: list[Expr], scope: Frame) -> Decorator | None:
        return next((each for each in self._annotations(written, scope) if each.name in _MAPPINGS), None)

    def _paths(self, mapping: Decorator | None, near: Module) -> list[str]:
        given = mapping and mapping.arguments.get(0, "value", "path")
        return [expanded(self.program, each, near) for each in texts(given) or [HOLE if constants(given) else ""]]

    def _base(self, cls: Class) -> str:
        """What the application's settings put before every path of a controller."""
        stated = [
            setting(self.program, name, cls.module) or ""
            for name in ("server.servlet.context-path", "server.context-path", "spring.mvc.servlet.path")
        ]
        added = (each.text(0) for each in self._prefixes if self._applies(each.get(1), cls))
        return path_of(*(each for each in (*stated, next(added, None)) if each and HOLE not in each))

    def _applies(self, test: Value | None, cls: Class) -> bool:
        """Of `addPathPrefix`. A lambda is taken to accept every controller."""
        for link in test.chain() if isinstance(test, Opaque) else ():
            for each in link.arguments.positional if link.arguments else ():
                if "Annotation" in link.name or link.name == "annotation":
                    names = {found.name for found in self._annotations(cls.fact.decorators, cls.scope)}
                    return getattr(each, "name", "") in names
                if isinstance(each, str):
                    return cls.module.source.package.startswith(each)
        return True

    def _mapped(self, versions: list[Function]) -> list[tuple[str, str]]:
        """The methods and paths of a handler, or of the method that it overrides."""
        near = versions[0].scope.module
        mapping = next(filter(None, (self._mapping(each.fact.decorators, each.scope) for each in versions)), None)
        if mapping:
            methods = constants(mapping.arguments.get(None, "method")) or [_MAPPINGS[mapping.name]]
            return [(method, path) for method in methods for path in self._paths(mapping, near)]
        this = versions[0].scope.this
        generated = isinstance(this, Instance) and self.program.classes.library_bases(this)
        is_generated = generated and any(base.name.endswith(("Api", "ApiDelegate")) for base in generated)
        return self._operations.get(versions[0].fact.name.lower(), []) if is_generated else []

    @cached_property
    def _operations(self) -> dict[str, list[tuple[str, str]]]:
        """By name: those of the OpenAPI descriptions from which a build generates interfaces."""
        found: dict[str, list[tuple[str, str]]] = {}
        for module in self.program.modules.all:
            if "operationId" in module.source.text and not module.test:
                for name, method, path in _described(module):
                    found.setdefault(re.sub(r"[\W_]", "", name).lower(), []).append((method, path))
        return found

    def _enter(self, handler: Function) -> Frame:
        """An entity that is a handler's parameter was sent, and not loaded."""
        program, scope = self.program, handler.scope
        entities, given = program.framework(Jpa).entities, {}
        for each in handler.fact.parameters:
            declared = program.types.declared(each.type, scope)
            bound = program.decorator(each.decorators, scope, "AuthenticationPrincipal", "PathVariable")
            if isinstance(declared, Instance) and entities.tables(declared.cls) and not bound:
                given[each.name] = entities.row(declared.cls, SENT)
        return program.enter(handler, Arguments([], dict(given), scope, 0) if given else None)

    def _controller(self, cls: Class) -> None:
        program = self.program
        bodies = [(body, body.cls) for body in program.classes.lineage(cls) if body.cls]
        own = next(filter(None, (self._mapping(each.fact.decorators, body) for body, each in bodies)), None)
        base, prefixes = self._base(cls), self._paths(own, cls.module)
        handlers: dict[tuple[str, int], list[Function]] = {}
        for body, each in bodies:  # a mapping may stand on the method of an ancestor or an interface
            for fact in (fact for overloads in each.methods.values() for fact in overloads):
                overriding = handlers.setdefault((fact.name, len(fact.parameters)), [])
                if overriding and overriding[0].scope is body:
                    overriding = handlers.setdefault((fact.name, -fact.line), [])  # an overload, and no override
                overriding.append(Function([fact], body))
        before = [
            program.enter(first) for first, *_ in handlers.values() if program.decorator_of(first, "ModelAttribute")
        ]
        for versions in handlers.values():
            if mapped := self._mapped(versions):
                handler, frame = versions[0], self._enter(versions[0])
                frame.calls |= dict.fromkeys(before, handler.fact.line)
                program.findings += [
                    Route.to(handler, method, path_of(base, prefix, path), [frame], [])
                    for method, path in mapped
                    for prefix in prefixes
                ]


def _described(description: Module) -> Iterator[tuple[str, str, str]]:
    """Each operation's name, method and path."""
    for document in documents(description):
        for path, item in _as_dict(_as_dict(document).get("paths")).items():
            for verb, operation in _as_dict(item).items():
                if isinstance(name := _as_dict(operation).get("operationId"), str):
                    yield name, verb.upper(), path


def _as_dict(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}
