"""A rule's condition, in CEL."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from grantline.contract.errors import did_you_mean
from grantline.policy import numbers

FACTS: dict[str, dict[str, Any]] = {
    "principal": {"user": "", "organisation": "", "departments": [], "roles": [], "scopes": [], "is_owner": False},
    "resource": {"name": "", "kind": "", "environment": "", "owner": ""},
    "capability": {"id": "", "risk": "", "operation": ""},
}
"""What a condition can read beside `arguments`, each with a value of its type."""

_QUOTED = r"""(?s:\b[rR](?P<raw>"{3}|'{3}|"|').*?(?P=raw)|(?P<quote>"{3}|'{3}|"|')(?:[^\\]|\\.)*?(?P=quote))"""
_COMMENT = r"//.*"
_STEP = re.compile(r"""\s*\.\s*(\w+)\b(?!\s*\()|\[\s*["']([^"'\\]*)["']\s*\]""")
_ROOT = rf"(?<![\w.])(?P<root>arguments|{'|'.join(FACTS)})\b"
_READ = re.compile(rf"{_QUOTED}|{_COMMENT}|(?P<has>has\s*\([\s(]*)?{_ROOT}(?P<steps>(?:{_STEP.pattern})*)")
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)")
_ARITHMETIC = re.compile(r"[-+*/%]|\[\s*\w|\b(?:type|u?int|double)\b")  # a comparison takes either kind of number
_SAMPLES: dict[str, Any] = {"string": "a", "integer": 1, "number": 1.0, "boolean": True, "null": None}
_MIXED = " Whole numbers and fractions do not mix: write `double(x) * 2.0`, which suits both."


class Condition:
    def __init__(self, source: str) -> None:
        """Raises ValueError, with the mend."""
        import cel

        try:
            self._program = cel.compile(source)
        except ValueError as error:
            raise ValueError(f"is not valid CEL: {str(error).partition('ERROR: ')[2].splitlines()[0]}") from None
        known = ["arguments", *FACTS]
        if unknown := set(self._program.variables()) - {*known, *_BOUND.findall(source)}:
            name = min(unknown)
            raise ValueError(f"`{name}` is unknown.{did_you_mean(name, known) or ' It can read: ' + ', '.join(known)}")
        self._reads_arguments = "arguments" in self._program.variables()
        unquoted = re.sub(f"{_QUOTED}|{_COMMENT}", "", source)
        self._tells_numbers_apart = self._reads_arguments and bool(_ARITHMETIC.search(unquoted))
        # The library gives no syntax tree, so the fields that are read are found in the text.
        reads = [
            (bool(read["has"]), read["root"], _path(read["steps"])) for read in _READ.finditer(source) if read["root"]
        ]
        for _, root, path in reads:
            if root in FACTS and path and path[0] not in FACTS[root]:
                raise ValueError(f"`{root}` has no `{path[0]}`. It has: {', '.join(FACTS[root])}.")
        self.paths = {path for _, root, path in reads if root == "arguments"}
        self.guarded = {path for tested, root, path in reads if tested and root == "arguments"}

    def holds(self, facts: Mapping[str, Any], schema: Any, unknown: Collection[str] | None) -> bool | None:
        """None if that turns on an argument in `unknown`, or on any where `unknown` is None.

        Raises if it cannot be evaluated.
        """
        blind = {path for path in self.paths if unknown and (not path or path[0] in unknown)}
        if () in blind or blind & self.guarded:
            return None
        try:
            verdict = self._evaluate(facts, schema, has_arguments=unknown is not None)
        except Exception as error:
            if (blind and isinstance(error, KeyError)) or (unknown is None and self._reads_arguments):
                return None
            raise
        if not isinstance(verdict, bool):
            raise TypeError("it gives neither true nor false")
        return verdict

    def _evaluate(self, facts: Mapping[str, Any], schema: Any, *, has_arguments: bool) -> Any:
        others = {root: facts[root] for root in FACTS}
        if not has_arguments:  # CEL itself then tells whether they matter, however the condition is written
            return self._program.execute(others)
        if not self._tells_numbers_apart:
            return self._program.execute(dict(facts))
        try:
            return self._program.execute(others | {"arguments": numbers.typed(facts["arguments"], schema, float)})
        except TypeError:
            return self._program.execute(others | {"arguments": numbers.typed(facts["arguments"], schema, int)})

    def check(self, schemas: Mapping[str, Mapping[str, Any]]) -> None:
        """Against the input schemas of all the capabilities that its rule covers. Raises ValueError."""
        for path in filter(None, self.paths):
            lacking = [name for name, schema in schemas.items() if not _declares(schema, path)]
            read = f"`arguments.{'.'.join(path)}`"
            if lacking and len(lacking) == len(schemas):
                known = [name for schema in schemas.values() for name in schema.get("properties", ())]
                raise ValueError(f"`{lacking[0]}` has no {read}.{did_you_mean(path[0], known)}")
            if lacking and not any(path[: len(guard)] == guard for guard in self.guarded):
                raise ValueError(f"`{lacking[0]}` has no {read}. Narrow `capabilities`, or test it with has(...).")
        for name, schema in schemas.items():
            arguments = _sample(schema)
            if all(_has(arguments, path) for path in self.paths):
                self._try(name, schema, arguments)

    def _try(self, capability: str, schema: Any, arguments: Any) -> None:
        try:
            self.holds(FACTS | {"arguments": arguments}, schema, ())
        except (LookupError, ArithmeticError):
            pass  # that may be the sample's fault
        except Exception as error:
            if isinstance(error, TypeError) or re.search("Undefined|regex", str(error)):
                cause = f"does not fit the types of `{capability}`: {str(error).split('. ')[0]}."
                raise ValueError(cause + (_MIXED if self._tells_numbers_apart else "")) from None


def _path(steps: str) -> tuple[str, ...]:
    return tuple(dotted or indexed for dotted, indexed in _STEP.findall(steps))


def _declares(schema: Any, path: tuple[str, ...]) -> bool:
    for name in path:
        if not isinstance(schema, Mapping) or "properties" not in schema:
            return not isinstance(schema, Mapping) or schema.get("type", "object") not in tuple(_SAMPLES)
        if name not in schema["properties"]:
            return bool(schema.get("additionalProperties") or schema.get("patternProperties"))
        schema = schema["properties"][name]
    return True


def _sample(schema: Any) -> Any:
    """A value of the schema's type, or Ellipsis where that is not one plain type."""
    schema = numbers.unwrapped(schema)
    kind = schema.get("type")
    if kind == "object":
        samples = {name: _sample(inner) for name, inner in schema.get("properties", {}).items()}
        return {name: sample for name, sample in samples.items() if sample is not ...}
    if kind == "array":
        return [] if (item := _sample(schema.get("items"))) is ... else [item]
    return _SAMPLES.get(kind, ...) if isinstance(kind, str) else ...


def _has(value: Any, path: tuple[str, ...]) -> bool:
    return not path or (isinstance(value, dict) and path[0] in value and _has(value[path[0]], path[1:]))
