"""The routes of Spring MVC."""

import re

from grantline.connectors.graph.frameworks.findings import METHODS, Route, path_of
from grantline.connectors.graph.languages.facts import Expr
from grantline.connectors.graph.resolver.framework import Framework
from grantline.connectors.graph.resolver.program import Decorator, Program
from grantline.connectors.graph.resolver.values import HOLE, Class, Frame, Function, texts, words

_MAPPINGS = {f"{verb.title()}Mapping": verb for verb in METHODS} | {"RequestMapping": "ANY"}


def setting(program: Program, name: str) -> str | None:
    """The value that the application's own files give to a key, found by the last part of its name."""
    pattern = re.compile(
        rf"^(?:[\w.-]*\.|[ \t]*){re.escape(name.rpartition('.')[2])}[ \t]*[:=][ \t]*['\"]?([^\s'\"#]+)", re.MULTILINE
    )
    files = (
        each for each in program.modules.all if each.path.endswith((".yml", ".yaml", ".properties")) and not each.test
    )
    return next((found[1] for each in files if (found := pattern.search(each.source.text))), None)


class Spring(Framework):
    languages = ("java",)

    def start(self) -> None:
        for cls in list(self.program.classes.all):
            if cls.module.source.language == "java" and cls.fact.decorators and not cls.fact.abstract:
                names = {each.name for each in self._annotations(cls.fact.decorators, cls.scope)}
                if names & {"RestController", "Controller", "RequestMapping"}:
                    self.program.guarded(cls.module, self._controller, cls)

    def _annotations(self, written: list[Expr], scope: Frame) -> list[Decorator]:
        """With those that the project's own annotations are made of."""
        found = self.program.decorators(written, scope)
        for each in list(found):
            if isinstance(each.value, Class):
                for inner in self.program.decorators(each.value.fact.decorators, each.value.scope):
                    inner.arguments.positional = each.arguments.positional or inner.arguments.positional
                    inner.arguments.keywords |= each.arguments.keywords
                    found.append(inner)
        return found

    def _mapping(self, written: list[Expr], scope: Frame) -> Decorator | None:
        return next((each for each in self._annotations(written, scope) if each.name in _MAPPINGS), None)

    def _paths(self, mapping: Decorator | None) -> list[str]:
        given = mapping and mapping.arguments.get(0, "value", "path")
        paths = texts(given) or [HOLE if words(given) else ""]
        return [
            re.sub(r"\$\{([^:}]*):?([^}]*)\}", lambda key: setting(self.program, key[1]) or key[2] or HOLE, each)
            for each in paths
        ]

    def _controller(self, cls: Class) -> None:
        program = self.program
        bodies = [(body, body.cls) for body in program.classes.lineage(cls) if body.cls]
        prefixes = self._paths(
            next(filter(None, (self._mapping(each.fact.decorators, body) for body, each in bodies)), None)
        )
        handlers: dict[tuple[str, int], list[Function]] = {}
        for body, each in bodies:  # a mapping may stand on the method of an ancestor or an interface
            for fact in (fact for overloads in each.methods.values() for fact in overloads):
                overriding = handlers.setdefault((fact.name, len(fact.parameters)), [])
                if overriding and overriding[0].scope is body:
                    overriding = handlers.setdefault((fact.name, -fact.line), [])
                overriding.append(Function([fact], body))
        for versions in handlers.values():
            if mapping := next(
                filter(None, (self._mapping(each.fact.decorators, each.scope) for each in versions)), None
            ):
                handler, frames = versions[0], [program.enter(versions[0])]
                program.findings += [
                    Route(
                        method,
                        path_of(prefix, path),
                        handler.scope.module,
                        handler.fact.name,
                        handler.fact.line,
                        frames,
                    )
                    for method in words(mapping.arguments.get(None, "method")) or [_MAPPINGS[mapping.name]]
                    for prefix in prefixes
                    for path in self._paths(mapping)
                ]
