"""Follows every name in one statement to its table and column, and refuses any use of a masked one but selecting it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from sqlglot import exp

from grantline.connectors.db.lineage.expressions import check_sorting, check_use, follow_column
from grantline.connectors.db.lineage.from_clause import Later, add_joins, add_source
from grantline.connectors.db.lineage.walk import Ctes, Tables, Walk, bare, expect
from grantline.connectors.db.schema import loosely
from grantline.connectors.db.scopes import UNKNOWN, Mask, Output, Scope, Shape, Source
from grantline.connectors.db.statement import Statement, unsupported
from grantline.contract.errors import CallError

_TAIL = {"with_", "order", "limit", "offset"}
_CLAUSES = {"expressions", "from_", "joins", "where", "group", "having", "windows", "distinct", "operation_modifiers"}
_CLAUSE_NAMES = {"where": "WHERE", "group": "GROUP BY", "having": "HAVING", "order": "ORDER BY", "distinct": "DISTINCT"}


class Lineage(Walk):
    def __init__(self, statement: Statement, tables: Tables, *, is_view: bool = False) -> None:
        super().__init__(statement, tables)
        self._is_view = is_view
        self._masked_sources: list[Source] = []
        self.selected: Mask | None = None
        """A masked column that some select list takes, at any depth."""

    def is_data(self, at: int) -> bool:
        """Whether the name at this position surely is a column or a table, and not PostgreSQL's `value.function`."""
        return at in self.resolved and not self.unaliased_function  # whose own name would be its alias

    def shape(self) -> Shape:
        shape = self.query(self.statement.tree, Scope(self.dialect), ())
        # Should the parser take a masked column for a keyword or a type, the walk above has not seen it.
        seen = {name.meta.get("start") for name in self.statement.tree.find_all(exp.Identifier)}
        for at, (_, token, after) in self.statement.tokens.items():
            if token.name and at not in seen and after.text != "(" and loosely(token.name) in self.masked_names:
                raise self.masked_names[loosely(token.name)].refusal("this place")
        return shape

    def query(self, node: exp.Expr, outer: Scope, ctes: Ctes, anchor: Callable[[Shape], None] | None = None) -> Shape:
        if with_ := node.args.get("with_"):
            ctes = self.with_ctes(with_, outer, ctes)
        if isinstance(node, exp.Select):
            return self._select(node, outer, ctes)
        first = len(self._masked_sources)
        joins = {"joins"} if id(node) in self.in_from else set()
        if isinstance(node, exp.SetOperation):
            expect(node, _TAIL | {"this", "expression", "distinct"})
            shape = self._set_operation(node, outer, ctes, anchor)
        elif isinstance(node, exp.Subquery | exp.Paren):
            expect(node, _TAIL | {"this", "alias"} | joins)
            shape = self.query(node.this, outer, ctes, anchor)
        elif isinstance(node, exp.Values):
            expect(node, _TAIL | {"expressions", "alias"} | joins)
            check_use(self, node.expressions, outer, ctes, "VALUES")
            shape = UNKNOWN
        else:
            raise unsupported(f"`{node.key.upper()}` in the place of a query")
        if tail := [node.args[key] for key in ("order", "limit", "offset") if node.args.get(key)]:
            # Such an ORDER BY can reach the tables inside, by names that the result does not have.
            inside = [source._replace(certain=False) for source in (Source("", shape), *self._masked_sources[first:])]
            check_sorting(self, tail, shape, Scope(self.dialect, outer, inside), ctes, "ORDER BY")
        return shape

    def _set_operation(
        self, node: exp.SetOperation, outer: Scope, ctes: Ctes, anchor: Callable[[Shape], None] | None
    ) -> Shape:
        steps = [node]
        while isinstance(left := steps[-1].this, exp.SetOperation) and not any(map(left.args.get, _TAIL)):
            steps.append(left)
        shape = self.query(steps[-1].this, outer, ctes, anchor)
        if anchor:
            anchor(shape)
        for step in reversed(steps):
            other = self.query(step.expression, outer, ctes)
            for side in (shape, other):
                side.need_order()
                if step.args.get("distinct") or not isinstance(step, exp.Union):
                    side.forbid(f"{step.key.upper()}, which compares values")
            for at in range(max(len(shape.outputs), len(other.outputs))):
                masks = [side.outputs[at].mask if at < len(side.outputs) else None for side in (shape, other)]
                if (mask := masks[0] or masks[1]) and not all(masks):
                    raise mask.refusal("a UNION ALL with a column that is not masked")
        return replace(shape, outputs=tuple(output._replace(type="") for output in shape.outputs))

    def _select(self, node: exp.Select, outer: Scope, ctes: Ctes) -> Shape:
        expect(node, _CLAUSES | _TAIL)
        scope, later, star = Scope(self.dialect, outer), Later(), Shape()
        if from_ := node.args.get("from_"):
            star = add_joins(self, add_source(self, from_.this, scope, ctes, later), node, scope, ctes, later)
        parts = [self._selected(item, star, scope) for item in node.expressions]
        self.spend(sum(len(part.outputs) for part in parts if part))
        self.selected = self.selected or next((part.mask for part in parts if part and part.mask), None)

        # SQLite and MySQL let other clauses, and subqueries, use the select list's names.
        if self.dialect != "postgres":
            aliases = [part for part, item in zip(parts, node.expressions, strict=True) if part and item.alias]
            scope.sources.append(Source("", _together(aliases), certain=False))
        shape = _together(
            part or self._computed(item, scope, ctes) for part, item in zip(parts, node.expressions, strict=True)
        )
        for condition, use in later:
            check_use(self, [condition], scope.doubted(), ctes, use)
        for key in ("where", "having", "windows", "limit", "offset"):
            if clause := node.args.get(key):
                clauses = clause if isinstance(clause, list) else [clause]
                seen_from = scope if key in ("where", "windows") else scope.doubted()
                check_use(self, clauses, seen_from, ctes, _CLAUSE_NAMES.get(key, "an expression"))
        for key in ("distinct", "group", "order"):
            if clause := node.args.get(key):
                if clause.args.get("all") or (key == "distinct" and not clause.args.get("on")):
                    shape.forbid(_CLAUSE_NAMES[key])
                check_sorting(self, clause.iter_expressions(), shape, scope, ctes, _CLAUSE_NAMES[key])
        self._masked_sources += [source for source in scope.sources if source.shape.mask]
        return shape

    def _selected(self, item: exp.Expr, star: Shape, scope: Scope) -> Shape | None:
        """The columns of a plain entry in a select list; None for one that computes."""
        value = bare(item)
        if isinstance(value, exp.Star):
            expect(value, set())
            return star
        if not isinstance(value, exp.Column):
            return None
        if isinstance(value.this, exp.Star):
            expect(value.this, set())
            if not (sources := scope.doubted().named(value.table) if value.db else scope.named(value.table)):
                raise CallError("invalid_arguments", f"`{value.table}.*` names no table in FROM.")
            shape = _together(source.shape for source in sources)
            return replace(shape, ordered=shape.ordered and len(sources) == 1)
        found = follow_column(self, value, scope)
        if not found.mask:
            self._check_alias(item, scope)
        elif item.alias and not re.fullmatch(r"(?!(?i:true|false)$)\w([\w -]{0,60}\w)?", item.alias):
            raise found.mask.refusal("an alias that an engine may alter; use letters, digits and `_`")
        return self.noted(Shape((found._replace(name=item.alias or value.name),)))

    def _computed(self, item: exp.Expr, scope: Scope, ctes: Ctes) -> Shape:
        self._check_alias(item, scope)
        # The caller cannot mend a view, so a column that it computes from a masked one is masked in turn.
        masks: list[Mask] | None = [] if self._is_view else None
        check_use(self, [item.unalias()], scope, ctes, "an expression", masks)
        if isinstance(value := bare(item), exp.Dot) and isinstance(value.expression, exp.Star):
            if masks:
                raise masks[0].refusal("a whole-row value")
            return UNKNOWN
        shape = self.noted(Shape((Output(item.alias, masks[0] if masks else None),)))
        if masks:
            self.selected = masks[0]
            scope.sources.append(Source("", shape, certain=False))
        return shape

    def _check_alias(self, item: exp.Expr, scope: Scope) -> None:
        """In `KEYWORD email`, a keyword that the parser does not know would make the column look like an alias."""
        if item.alias and (mask := scope.column(item.alias).mask):
            neighbours = self.statement.tokens.get(item.args["alias"].meta.get("start"))
            if not neighbours or (neighbours[0].kind == "word" and neighbours[0].keyword != "as"):
                raise mask.refusal("an alias without AS")


def _together(shapes: Iterable[Shape]) -> Shape:
    parts = list(shapes)
    return Shape(tuple(output for part in parts for output in part.outputs), all(part.ordered for part in parts))
