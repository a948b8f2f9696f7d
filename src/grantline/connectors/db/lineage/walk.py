"""What the parts of one statement's walk share: its tables and CTEs, what it has seen, and its budget."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol

from sqlglot import exp

from grantline.connectors.db.schema import Name, Schema, ascii_lower, loosely
from grantline.connectors.db.scopes import Mask, Scope, Shape
from grantline.connectors.db.statement import Statement, too_deep, unsupported

_MAX_STEPS = 300_000
QUERIES = (exp.Select, exp.SetOperation, exp.Subquery, exp.Values)


class Tables(Protocol):
    schema: Schema

    def shape(self, name: Name) -> Shape:
        """Refuses a table that is missing or not allowed."""


@dataclass
class _Cte:
    node: exp.CTE
    scope: Scope
    visible: "Ctes"
    shape: Shape | None = None
    running: bool = False


Ctes = tuple[tuple[_Cte, bool], ...]
"""Innermost first, each with whether the engine surely sees it from here."""


class Walk(ABC):
    def __init__(self, statement: Statement, tables: Tables) -> None:
        self.statement, self.tables, self.dialect = statement, tables, tables.schema.dialect
        self.masked_names: dict[str, Mask] = {}
        self.in_from: set[int] = set()
        """The subqueries that stand in FROM, by `id`."""
        self.resolved: set[int] = set()
        """The positions of the names that were followed to a table or a column."""
        self.unaliased_function = False
        self._steps = 0

    @abstractmethod
    def query(self, node: exp.Expr, outer: Scope, ctes: Ctes, anchor: Callable[[Shape], None] | None = None) -> Shape:
        """`anchor` is told the first branch's columns, which a recursive query's later branches read."""

    def with_ctes(self, node: exp.With, scope: Scope, ctes: Ctes) -> Ctes:
        own = [_Cte(cte, scope, ()) for cte in node.expressions]
        recursive = self.dialect == "sqlite" or bool(node.args.get("recursive"))
        for at, cte in enumerate(own):
            # MariaDB sees the later ones of a recursive list, and MySQL does not.
            visible = own if recursive else own[:at]
            cte.visible = tuple((each, n <= at or self.dialect != "mysql") for n, each in enumerate(visible)) + ctes
        for cte in own:
            self._cte(cte, scope)
        return tuple((cte, True) for cte in own) + ctes

    def table(self, name: Name, scope: Scope, ctes: Ctes) -> Shape:
        fold = ascii_lower if self.dialect == "sqlite" else str
        for cte, visible in () if name.schema else ctes:
            if fold(cte.node.alias) == fold(name.table) and visible:
                return self._cte(cte, scope)
            if self.dialect == "mysql" and loosely(cte.node.alias) == loosely(name.table):
                rivals = sum(loosely(other.node.alias) == loosely(name.table) for other, _ in ctes)
                if rivals > 1 or self.tables.schema.find(name):
                    raise unsupported(f"`{name}`, which may be a CTE or a table,")
                return self._cte(cte, scope)
        if self.dialect == "mysql" and not name.schema and name.table.lower() == "dual":
            return self.tables.shape(name) if self.tables.schema.find(name) else Shape()
        return self.tables.shape(name)

    def noted(self, shape: Shape) -> Shape:
        self.spend(len(shape.outputs))
        if shape.mask:
            self.masked_names |= {loosely(each.name): each.mask for each in shape.outputs + shape.hidden if each.mask}
        return shape

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise too_deep()

    def _cte(self, cte: _Cte, used_in: Scope) -> Shape:
        # SQLite looks for a name that the body lacks wherever the CTE is used.
        around = used_in.masked_sources() if self.dialect == "sqlite" else []
        if cte.shape and (cte.running or not around):
            return cte.shape
        if cte.running:
            raise unsupported(f"`{cte.node.alias}`, which refers to itself before its UNION,")

        def remember(shape: Shape) -> None:
            cte.shape = self.noted(shape.renamed(cte.node.alias_column_names))

        cte.running, known = True, cte.shape
        remember(self.query(cte.node.this, Scope(self.dialect, cte.scope, around, False), cte.visible, remember))
        shape, cte.running, cte.shape = cte.shape, False, known or cte.shape
        assert shape
        return shape


def bare(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Alias | exp.Paren):
        node = node.this
    return node


def expect(node: exp.Expr, parts: Iterable[str]) -> None:
    """The parser knows many engines' clauses. One that is not followed here may be, to this engine, something else."""
    for key in node.args.keys() - set(parts):
        if node.args[key]:
            raise unsupported(f"the `{key.strip('_').upper()}` clause")
