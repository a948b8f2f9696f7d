"""MyBatis: statements in XML mappers and in annotations."""

from collections.abc import Iterator

from grantline.connectors.graph.frameworks.findings import Gap, Statement, found_in
from grantline.connectors.graph.frameworks.mybatis_xml import Mappers, plain_sql
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Frame,
    Function,
    Instance,
    Module,
    Opaque,
    Value,
    flatten,
    texts,
    walk,
)

_VERBS = ("Select", "Insert", "Update", "Delete")
_CLAUSES = {
    "FROM": "SELECT * FROM {}",
    **dict.fromkeys(("JOIN", "INNER_JOIN", "LEFT_OUTER_JOIN", "RIGHT_OUTER_JOIN"), "SELECT * FROM dual JOIN {}"),
    **dict.fromkeys(("INSERT_INTO", "UPDATE", "DELETE_FROM"), "INSERT INTO {} VALUES (?)"),
}
"""Of the `SQL` builder: a statement that touches what each clause does."""


def _nested_selects(results: Value | None) -> Iterator[str]:
    for each in flatten(results):
        if isinstance(each, Opaque) and each.arguments:
            yield from texts(each.arguments.get(None, "select"))
            yield from _nested_selects(each.arguments.get(None, "one", "many"))


class MyBatis(Framework):
    languages = ("java",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._mappers = Mappers(program.modules.all)

    def entered(self, frame: Frame, function: Function) -> None:
        program, fact, this = self.program, function.fact, function.scope.this
        bodies = program.classes.lineage(this) if isinstance(this, Instance) else []
        namespaces = [f"{body.module.source.package}.{body.cls.name}" for body in bodies if body.cls]
        mapped = next(filter(None, (self._mappers.named(fact.name, each, frame.module) for each in namespaces)), [])
        frame.findings += mapped
        if results := program.decorator_of(function, "Results"):
            for name in _nested_selects(results.get(0, "value")):
                self._select(name, function, frame, results.line)
        if annotation := program.decorator_of(function, *_VERBS):
            sql = " ".join(texts(annotation.get(0, "value")))
            frame.findings += self._mappers.inline(sql, frame.module, annotation.line)
        elif provider := program.decorator_of(function, *(f"{verb}Provider" for verb in _VERBS)):
            self._provide(provider, fact.name, frame)
        elif not mapped and namespaces and self._is_mapper(namespaces[0], function.scope.module):
            frame.findings.append(Gap(f"no statement was found for {fact.name}", fact.line))

    def _provide(self, provider: Arguments, name: str, frame: Frame) -> None:
        cls, name = provider.get(0, "type", "value"), provider.text(None, "method") or name
        entered = [self.program.enter(each) for each in self.program.classes.nearest_methods(cls, name)]
        built = [sql for each in entered for sql in texts(each.result)]
        frame.findings += [Statement(plain_sql(sql), provider.line) for sql in built]
        frame.calls |= dict.fromkeys(entered, provider.line)
        if not built and not any(found_in(each, Statement) for each in walk(entered)):
            frame.findings.append(Gap("a provider builds the SQL", provider.line))

    def _select(self, name: str, near: Function, frame: Frame, line: int) -> None:
        """Runs the mapper's method that `@One` or `@Many` names."""
        classes, (owner, _, method) = self.program.classes, name.rpartition(".")
        cls = classes.named(owner.rpartition(".")[2], near.scope) if owner else near.scope.cls
        for each in classes.nearest_methods(cls, method):
            frame.calls.setdefault(self.program.enter(each), line)

    def _is_mapper(self, name: str, module: Module) -> bool:
        imported = " ".join(each.module for each in module.source.imports.values())
        if "mapstruct" in imported or "springframework.data" in imported:
            return False
        return name.endswith(("Mapper", "Dao", "DAO")) and bool(self._mappers or "ibatis" in imported)

    def library_call(self, site: LibrarySite) -> Value | None:
        if site.name in _CLAUSES and (table := site.arguments.text(0)):
            site.frame.findings.append(Statement(plain_sql(_CLAUSES[site.name].format(table)), site.line))
        elif self._mappers and "." in (name := site.arguments.text(0) or ""):  # `sqlSession.selectList("a.b")`
            site.frame.findings += self._mappers.named(name, "", site.frame.module)
        return None
