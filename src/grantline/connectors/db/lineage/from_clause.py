"""FROM: its tables, subqueries, functions and joins."""

import re
from dataclasses import replace

from sqlglot import exp

from grantline.connectors.db.lineage.walk import QUERIES, Ctes, Walk, expect
from grantline.connectors.db.schema import Name, loosely
from grantline.connectors.db.scopes import UNKNOWN, Scope, Shape, Source
from grantline.connectors.db.statement import name_of, unsupported

_SOURCE_PARTS = {"this", "db", "catalog", "alias", "joins", "only", "hints", "indexed", "partition", "sample"}
_JOIN_WORDS = {"", "INNER", "OUTER", "CROSS", "STRAIGHT_JOIN", "NATURAL"}
_SQLITE_TABLE_FUNCTION = re.compile(r"jsonb?_(each|tree)|generate_series", re.IGNORECASE)

Later = list[tuple[exp.Expr, str]]
"""Expressions, each with its use, that can be checked only once all of FROM is known."""


def add_joins(walk: Walk, star: Shape, node: exp.Expr, scope: Scope, ctes: Ctes, later: Later) -> Shape:
    for join in node.args.get("joins") or ():
        expect(join, {"this", "on", "using", "side", "kind", "method"})
        if not {join.kind, join.method} <= _JOIN_WORDS:
            raise unsupported(f"a {join.method or join.kind} join")
        right = add_source(walk, join.this, scope, ctes, later)
        if on := join.args.get("on"):
            later.append((on, "a join's condition"))
        shared = {loosely(name.name) for name in join.args.get("using") or ()}
        if join.method:
            shared = star.by_name.keys() & right.by_name.keys()
            for side, other in ((star, right), (right, star)):
                if "" in other.by_name or not other.ordered:
                    side.forbid("a NATURAL join whose columns are not all known")
        both = star + right
        walk.spend(len(both.outputs) // 8)
        for name in shared:
            Shape(tuple(both.by_name.get(name, ()))).forbid("a USING or NATURAL join")
            if mask := Scope(walk.dialect, None, scope.sources).column(name).mask:
                raise mask.refusal("a USING or NATURAL join")
        # Engines differ on where the shared columns go.
        star = replace(both, ordered=False) if shared or join.method else both
    return star


def add_source(walk: Walk, node: exp.Expr, scope: Scope, ctes: Ctes, later: Later) -> Shape:
    """Adds one entry of FROM to the scope, and gives what it adds to `*`."""
    alias, inner = node.alias, node.this
    if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
        expect(node, _SOURCE_PARTS)
        walk.resolved.add(inner.meta.get("start", -1))
        if sample := node.args.get("sample"):
            later.append((sample, "an expression"))
        shape, alias = walk.table(name_of(node), scope, ctes), alias or node.name
    elif isinstance(node, exp.Subquery) and _holds_join(node):
        expect(node, _SOURCE_PARTS)
        first = len(scope.sources)
        shape = add_source(walk, inner, scope, ctes, later)
        if alias:
            scope.sources[first:] = [source._replace(certain=False) for source in scope.sources[first:]]
    elif isinstance(node, exp.Subquery | exp.Values):
        walk.in_from.add(id(node))
        shape = walk.query(node, scope.doubted(), ctes)
    elif isinstance(node, exp.Lateral) and isinstance(inner, QUERIES):
        shape, alias = walk.query(inner, scope.doubted(), ctes), alias or inner.alias
        shape = shape.renamed(inner.alias_column_names)
    elif isinstance(node, exp.Table | exp.Lateral):
        shape = _table_function(walk, node, scope, ctes, later)
    else:
        raise unsupported(f"`{node.key.upper()}` in FROM")
    shape = walk.noted(shape.renamed(node.alias_column_names))
    scope.sources.append(Source(alias, shape))
    return add_joins(walk, Shape(shape.outputs, shape.ordered), node, scope, ctes, later)


def _table_function(walk: Walk, node: exp.Expr, scope: Scope, ctes: Ctes, later: Later) -> Shape:
    if isinstance(node.this, exp.Dot) and not isinstance(node.this.expression, exp.Func):
        raise unsupported("a table's name of more than three parts")
    walk.unaliased_function |= not node.alias
    for part in node.iter_expressions():
        if part.arg_key == "rows_from":
            _table_function(walk, part, scope, ctes, later)
        elif part.arg_key not in ("alias", "joins", "db"):
            later.append((part, "a function's arguments"))
    if isinstance(node.this, exp.Anonymous):
        name = node.this.name
        if walk.dialect == "sqlite" and not _SQLITE_TABLE_FUNCTION.fullmatch(name):
            shape = walk.table(Name(node.text("db"), name), scope, ctes)
            shape.forbid("a full-text search")
            scope.sources.append(Source(name, shape, certain=False))
            return shape
        scope.sources.append(Source(name, UNKNOWN, certain=False))
    return UNKNOWN


def _holds_join(node: exp.Expr) -> bool:
    """Whether these brackets hold entries of FROM rather than a query."""
    inner = node.this
    if isinstance(inner, exp.Subquery | exp.Values):
        return bool(inner.alias or inner.args.get("joins")) or (isinstance(inner, exp.Subquery) and _holds_join(inner))
    return not isinstance(inner, QUERIES)
