"""Names within expressions, where no masked column may stand."""

from collections.abc import Iterable

from sqlglot import exp

from grantline.connectors.db.lineage.walk import QUERIES, Ctes, Walk, bare
from grantline.connectors.db.schema import Name
from grantline.connectors.db.scopes import Mask, Output, Scope, Shape, Source
from grantline.connectors.db.statement import unsupported
from grantline.contract.errors import CallError, did_you_mean

_GROUPINGS = (exp.Ordered, exp.Paren, exp.Tuple, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Group, exp.Order)
_DEFINITIONS = (exp.ColumnDef, exp.JSONColumnDef, exp.Window)
_BOUNDS = (exp.Limit, exp.Offset, exp.Fetch)
_POSTGRES_ROW_FIELDS = {"ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}


def check_use(
    walk: Walk, nodes: Iterable[exp.Expr], scope: Scope, ctes: Ctes, use: str, masks: list[Mask] | None = None
) -> None:
    """Refuses any masked column within the nodes or, given `masks`, collects them there."""
    waiting = list(nodes)
    while waiting:
        node, mask = waiting.pop(), None
        walk.spend(1)
        if isinstance(node, QUERIES):
            shape = walk.query(node, scope, ctes)
            mask = None if isinstance(node.parent, exp.Exists) else shape.mask
        elif isinstance(node, exp.Table):
            raise unsupported("a table in this place")
        elif node.arg_key == "field" and isinstance(node.parent, exp.In) and isinstance(node, exp.Column):
            mask = walk.table(Name(node.table, node.name), scope, ctes).mask  # SQLite's `x IN table`
        elif isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
            _forbid_rows(scope.doubted().named(node.table))
        elif isinstance(node, exp.Column):
            mask = follow_column(walk, node, scope).mask
        elif isinstance(node, exp.Identifier):
            is_defined_here = isinstance(node.parent, _DEFINITIONS) and node.arg_key in ("this", "alias")
            if not is_defined_here:
                mask = follow_column(walk, exp.Column(this=exp.Identifier(this=node.name)), scope).mask
        else:
            waiting += node.iter_expressions()
        if mask and masks is None:
            raise mask.refusal(use)
        if mask and masks is not None:
            masks.append(mask)


def check_sorting(walk: Walk, terms: Iterable[exp.Expr], shape: Shape, scope: Scope, ctes: Ctes, use: str) -> None:
    """These clauses can also name a result column, or give its position."""
    results = Scope(walk.dialect, None, [Source("", shape)])
    for term in terms:
        if isinstance(term, _GROUPINGS):
            check_sorting(walk, term.iter_expressions(), shape, scope, ctes, use)
            continue
        value = bare(term.this) if isinstance(term, exp.Collate) else term
        if isinstance(value, exp.Column) and not value.table:
            match = results.column(value.name)
            if match.mask:
                raise match.mask.refusal(use)
            if match.certain and isinstance(term.parent, exp.Ordered) and use == "ORDER BY" and value is term:
                continue
        elif isinstance(value, exp.Literal) and not value.is_string and value.name.isdigit():
            shape.need_order()
            position = int(value.name[:20])
            Shape(shape.outputs[position - 1 : position]).forbid(use)
        elif not isinstance(value, _BOUNDS) and not value.find(exp.Column, exp.Func, exp.Null):
            shape.forbid(f"a query whose {use} may be a position")
        check_use(walk, [term], scope, ctes, use)


def follow_column(walk: Walk, node: exp.Column, scope: Scope) -> Output:
    if not isinstance(node.this, exp.Identifier):
        raise unsupported(f"the name after `{node.table}.`")
    name, alias = node.name, node.table
    sources = scope.doubted().named(alias) if node.db else scope.named(alias) if alias else []
    match = scope.column(name, alias if sources else "", trust_alias=not node.db and bool(sources or not alias))
    if match.outputs and sources:
        walk.resolved.add(node.this.meta.get("start", -1))
    if walk.dialect == "postgres" and not match.certain:
        if not alias:
            _forbid_rows(scope.named(name))
        for source in sources:
            # PostgreSQL would read `customer.to_json` as a call on the whole row.
            known = [output.name for output in source.shape.outputs]
            if name not in known:
                walk.resolved.discard(node.this.meta.get("start", -1))
                if source.shape.mask and name not in _POSTGRES_ROW_FIELDS:
                    raise CallError("not_found", f"`{alias}` has no column `{name}`.{did_you_mean(name, known)}")
    if match.certain and len(match.outputs) == 1:
        return match.outputs[0]
    return Output(name, match.mask)


def _forbid_rows(sources: list[Source]) -> None:
    for source in sources:
        source.shape.forbid("a whole-row value")
