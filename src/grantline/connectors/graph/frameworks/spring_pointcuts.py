"""Which methods an aspect's pointcut picks out."""

import re
from collections.abc import Callable

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Class, Function, texts

_DESIGNATOR = re.compile(r"(!?)\s*(@?[\w.]+)\(((?:[^()]|\([^()]*\))*)\)")

Picks = Callable[[Class, f.Function], bool]


def annotation_names(annotated: f.Class | f.Function) -> set[str]:
    return {f.name_of(each) for each in annotated.decorators}


def pointcut(program: Program, expression: str, advice: Function, depth: int = 3) -> Picks:
    """Reads `a && b || c`, without regard to brackets."""
    groups = [
        [
            (bool(negated), _designator(program, kind, inner.strip(), advice, depth))
            for negated, kind, inner in _DESIGNATOR.findall(group)
        ]
        for group in re.split(r"\|\|| or ", expression)
    ]
    return lambda cls, method: any(
        group and all(picks(cls, method) != negated for negated, picks in group) for group in groups
    )


def _designator(program: Program, kind: str, inner: str, advice: Function, depth: int) -> Picks:
    if kind in ("@annotation", "@within"):
        declared = next((each.type for each in advice.fact.parameters if each.name == inner), None)
        name = f.name_of(declared) if declared else inner.rpartition(".")[2]
        return lambda cls, method: name in annotation_names(method if kind == "@annotation" else cls.fact)
    if kind in ("execution", "within"):
        written = (inner.partition("(")[0].split() or [""])[-1]
        pattern = _as_pattern(f"{written}.*" if kind == "within" else written)
        return lambda cls, method: bool(pattern.fullmatch(f"{cls.module.source.package}.{cls.name}.{method.name}"))
    named = advice.scope.cls.methods.get(kind, []) if advice.scope.cls and depth else []
    if named and (stated := program.decorator(named[0].decorators, advice.scope, "Pointcut")):
        return pointcut(program, "".join(texts(stated.get(0, "value"))), Function(named, advice.scope), depth - 1)
    return lambda cls, method: kind in ("args", "this", "target")


def _as_pattern(written: str) -> re.Pattern[str]:
    """`..` is any packages, `*` is any name, and `+` (with its heirs) is not followed."""
    return re.compile(re.escape(written).replace(r"\.\.", r"\.(?:\w+\.)*").replace(r"\*", r"\w*").replace(r"\+", ""))
