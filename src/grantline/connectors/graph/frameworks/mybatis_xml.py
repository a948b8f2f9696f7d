"""MyBatis's XML mappers, and the SQL that their statements can give."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat

from grantline.connectors.graph.frameworks.findings import ANY_COLUMN, Gap, Statement
from grantline.connectors.graph.resolver.modules import closeness
from grantline.connectors.graph.resolver.values import HOLE, Module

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
    """By expat, since ElementTree keeps no lines. No entity or document type is ever fetched."""
    parser, open_elements = expat.ParserCreate(), [_Element("", {}, 0, module, "")]

    def start(tag: str, attributes: dict[str, str]) -> None:
        parent = open_elements[-1]
        namespace = attributes.get("namespace", parent.namespace)
        element = _Element(tag, attributes, parser.CurrentLineNumber, module, namespace)
        parent.content.append(element)
        open_elements.append(element)

    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].content.append(text)
    parser.Parse(xml, True)
    return next(each for each in open_elements[0].content if isinstance(each, _Element))


def plain_sql(sql: str) -> str:
    """With `?` for each parameter, and `HOLE` for what is put in at run time."""
    sql = re.sub(r"#\{[^}]*\}", "?", sql).replace("${ew.customSqlSegment}", f"WHERE {ANY_COLUMN}")
    return re.sub(r"\$\{[^}]*\}", HOLE, _GENERATED.sub(f"{ANY_COLUMN} ", sql))


class Mappers:
    def __init__(self, modules: list[Module]) -> None:
        self._elements: dict[tuple[str, str], list[_Element]] = {}
        for module in modules:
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

    def __bool__(self) -> bool:
        return bool(self._elements)

    def named(self, name: str, namespace: str, near: Module) -> list[Statement]:
        found = self._find("statement", name, namespace, near)
        return [each for element in found for each in self._statements(element, set())]

    def inline(self, sql: str, module: Module, line: int) -> list[Statement] | list[Gap]:
        """Of an annotation, which may hold a `<script>`."""
        try:
            script = _read(sql.strip(), module) if "<script>" in sql else _Element("", {}, 0, module, "", [sql])
        except expat.ExpatError:
            return [Gap("the statement's <script> is not well formed", line)]
        return [each._replace(line=line) for each in self._statements(script, set())]

    def _find(self, kind: str, name: str, namespace: str, near: Module) -> list[_Element]:
        found = self._elements.get((kind, f"{namespace}.{name}")) or self._elements.get((kind, name), [])
        best = max((closeness(near, each.module) for each in found), default=0)
        return [each for each in found if closeness(near, each.module) == best]

    def _statements(self, element: _Element, seen: set[_Element]) -> list[Statement]:
        """With those that its result map runs."""
        if element in seen:
            return []
        seen.add(element)
        found = []
        if element.tag != "resultMap":
            has_choice = any(each.tag in ("choose", "include") for each in element.descendants())
            branches = range(_MAX_BRANCHES if has_choice else 1)
            variants = dict.fromkeys(self._render(element, branch) for branch in branches)
            found = [Statement(plain_sql(sql), element.line, element.module) for sql in variants]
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
