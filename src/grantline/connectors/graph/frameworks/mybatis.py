"""MyBatis: statements in XML mappers and in annotations."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from grantline.connectors.graph.frameworks.findings import ANY_COLUMN, Gap, Statement
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.modules import closeness
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    HOLE,
    Class,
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
_MAX_BRANCHES, _MAX_DEPTH = 6, 40
# What MyBatis Generator and MyBatis-Plus put in at run time names only the statement's own columns.
_GENERATED = re.compile(
    r"\$\{(?:criterion\.condition|(?:example\.)?orderByClause|column\.\w+|ew\.sql\w+)\}(?:\s*(?:\?|\(\s*\?\s*\)))?"
)


@dataclass(eq=False)
class _Element:
    tag: str
    attributes: dict[str, str]
    line: int
    module: Module
    namespace: str
    content: "list[str | _Element]" = field(default_factory=list)

    def descendants(self) -> "Iterator[_Element]":
        yield self
        for each in self.content:
            if isinstance(each, _Element):
                yield from each.descendants()


def _read(xml: str, module: Module) -> _Element:
    """Raises `ExpatError`. No entity or document type is ever fetched."""
    parser, open_elements = expat.ParserCreate(), [_Element("", {}, 0, module, "")]

    def start(tag: str, attributes: dict[str, str]) -> None:
        parent = open_elements[-1]
        element = _Element(
            tag, attributes, parser.CurrentLineNumber, module, attributes.get("namespace", parent.namespace)
        )
        parent.content.append(element)
        open_elements.append(element)

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].content.append(text)
    parser.Parse(xml, True)
    return next(each for each in open_elements[0].content if isinstance(each, _Element))


def _plain(sql: str) -> str:
    sql = re.sub(r"#\{[^}]*\}", "?", sql).replace("${ew.customSqlSegment}", f"WHERE {ANY_COLUMN}")
    return re.sub(r"\$\{[^}]*\}", HOLE, _GENERATED.sub(f"{ANY_COLUMN} ", sql))


def _nested_selects(results: Value | None) -> Iterator[str]:
    for each in flatten(results):
        if isinstance(each, Opaque) and each.arguments:
            yield from texts(each.arguments.get(None, "select"))
            yield from _nested_selects(each.arguments.get(None, "one", "many"))


class MyBatis(Framework):
    languages = ("java",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._elements: dict[tuple[str, str], list[_Element]] = {}
        for module in program.modules.all:
            if module.path.endswith(".xml") and "<mapper" in module.source.text:
                try:
                    mapper = _read(module.source.text, module)
                except expat.ExpatError as error:
                    module.source.broken_at = error.lineno
                    continue
                for each in mapper.content:
                    if isinstance(each, _Element) and "id" in each.attributes:
                        kind = each.tag if each.tag in ("sql", "resultMap") else "statement"
                        self._elements.setdefault((kind, f"{each.namespace}.{each.attributes['id']}"), []).append(each)

    def _find(self, kind: str, name: str, namespace: str, near: Module) -> list[_Element]:
        found = self._elements.get((kind, f"{namespace}.{name}")) or self._elements.get((kind, name), [])
        best = max((closeness(near, each.module) for each in found), default=0)
        return [each for each in found if closeness(near, each.module) == best]

    def entered(self, frame: Frame, function: Function) -> None:
        program, fact, this = self.program, function.fact, function.scope.this
        bodies = program.classes.lineage(this) if isinstance(this, Instance) else []
        namespaces = [f"{body.module.source.package}.{body.cls.name}" for body in bodies if body.cls]
        mapped = next(filter(None, (self._find("statement", fact.name, each, frame.module) for each in namespaces)), [])
        for element in mapped:
            frame.facts += self._statements(element, set())
        if results := program.decorator(fact.decorators, function.scope, "Results"):
            for name in _nested_selects(results.get(0, "value")):
                self._select(name, function, frame, results.line)
        if annotation := program.decorator(fact.decorators, function.scope, *_VERBS):
            sql = " ".join(texts(annotation.get(0, "value")))
            try:
                script = (
                    _read(sql.strip(), frame.module)
                    if "<script>" in sql
                    else _Element("", {}, 0, frame.module, "", [sql])
                )
                frame.facts += [each._replace(line=annotation.line) for each in self._statements(script, set())]
            except expat.ExpatError:
                frame.facts.append(Gap("the statement's <script> is not well formed", annotation.line))
        elif provider := program.decorator(fact.decorators, function.scope, *(f"{verb}Provider" for verb in _VERBS)):
            cls, name = provider.get(0, "type", "value"), provider.text(None, "method") or fact.name
            methods = program.classes.methods(program.classes.instance(cls), name) if isinstance(cls, Class) else []
            entered = [program.enter(each) for each in methods[:1]]
            built = [sql for each in entered for sql in texts(each.result)]
            frame.facts += [Statement(_plain(sql), provider.line) for sql in built]
            frame.calls |= dict.fromkeys(entered, provider.line)
            if not built and not any(type(fact) is Statement for each in walk(entered) for fact in each.facts):
                frame.facts.append(Gap("a provider builds the SQL", provider.line))
        elif (
            not mapped and namespaces and re.search(r"(?:Mapper|Dao|DAO)$", namespaces[0]) and self._is_mapper(function)
        ):
            frame.facts.append(Gap(f"no statement was found for {fact.name}", fact.line))

    def _select(self, name: str, near: Function, frame: Frame, line: int) -> None:
        """Runs the mapper's method that `@One` or `@Many` names."""
        classes, (owner, _, method) = self.program.classes, name.rpartition(".")
        cls = classes.named(owner.rpartition(".")[2], near.scope) if owner else near.scope.cls
        for each in classes.methods(classes.instance(cls), method)[:1] if cls else ():
            frame.calls.setdefault(self.program.enter(each), line)

    def _is_mapper(self, function: Function) -> bool:
        imports = [each.module for each in function.scope.module.source.imports.values()]
        return bool(self._elements or any("ibatis" in each for each in imports)) and not any(
            "mapstruct" in each or "springframework.data" in each for each in imports
        )

    def library_call(self, site: Site) -> Value | None:
        if site.name in _CLAUSES and (table := site.arguments.text(0)):
            site.frame.facts.append(Statement(_plain(_CLAUSES[site.name].format(table)), site.line))
        elif self._elements and "." in (name := site.arguments.text(0) or ""):  # `sqlSession.selectList("a.b")`
            for element in self._find("statement", name, "", site.frame.module):
                site.frame.facts += self._statements(element, set())
        return None

    def _statements(self, element: _Element, seen: set[_Element]) -> list[Statement]:
        """With those that its result map runs."""
        if element in seen:
            return []
        seen.add(element)
        found = []
        if element.tag != "resultMap":
            has_choice = any(each.tag in ("choose", "include") for each in element.descendants())
            variants = dict.fromkeys(
                self._render(element, branch) for branch in range(_MAX_BRANCHES if has_choice else 1)
            )
            found = [Statement(_plain(sql), element.line, element.module) for sql in variants]
        for each in element.descendants():
            for attribute, kind in (("resultMap", "resultMap"), ("extends", "resultMap"), ("select", "statement")):
                if name := each.attributes.get(attribute):
                    for other in self._find(kind, name, element.namespace, element.module):
                        found += self._statements(other, seen)
        return found

    def _render(self, element: _Element, branch: int, within: tuple[_Element, ...] = ()) -> str:
        """With every `if` true, and one branch of every `choose`."""
        tag, attribute, content = element.tag, element.attributes.get, element.content
        if tag in ("selectKey", "bind", "property"):
            return ""
        if element in within or len(within) > _MAX_DEPTH:
            return HOLE
        if tag == "choose":
            branches = [each for each in content if isinstance(each, _Element)]
            content = [*branches[: branch + 1][-1:]]
        elif tag == "include":
            content = [*self._find("sql", attribute("refid", ""), element.namespace, element.module)[:1]] or [HOLE]
        sql = " ".join(
            each if isinstance(each, str) else self._render(each, branch, (*within, element)) for each in content
        ).strip()
        if tag == "include":
            for each in element.descendants():
                sql = sql.replace(f"${{{each.attributes.get('name')}}}", each.attributes.get("value", ""))
        elif tag == "where" and sql:
            return "WHERE " + re.sub(r"(?i)^(?:and|or)\b", "", sql)
        elif tag == "set":
            return "SET " + sql.strip(",")
        elif tag == "foreach":
            return f"{attribute('open', '')} {sql} {attribute('close', '')}"
        elif tag == "trim" and sql:
            start, end = (
                "|".join(re.escape(each.strip()) for each in attribute(name, "").split("|"))
                for name in ("prefixOverrides", "suffixOverrides")
            )
            sql = re.sub(rf"(?i)^(?:{start})|(?:{end})$", "", sql)
            return f"{attribute('prefix', '')} {sql} {attribute('suffix', '')}"
        return sql + "\n"
