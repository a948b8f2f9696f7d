"""Reads a file's tools without running any of it, so that `pin` can show what nobody has reviewed yet."""

import ast
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import msgspec

from grantline.connectors.api import Call
from grantline.connectors.python.marking import tool
from grantline.connectors.python.signature import NO_DEFAULT, Parameter, Signature, Unusable, unnamed
from grantline.guards.credentials import Secret

Function = ast.FunctionDef | ast.AsyncFunctionDef

_KNOWN = {
    "builtins": "str int float bool bytes list dict tuple set frozenset object",
    "typing": "Annotated Any Literal Optional Union List Dict Tuple Set Sequence Mapping "
    "TypedDict NotRequired Required",
    "collections.abc": "Sequence Mapping",
    "datetime": "date datetime time timedelta",
    "decimal": "Decimal",
    "uuid": "UUID",
    "enum": "Enum StrEnum IntEnum",
    "dataclasses": "dataclass",
    "msgspec": "Meta Struct",
}
_VALUES: dict[str, Any] = {
    f"{module}.{name}": getattr(import_module(module), name) for module in _KNOWN for name in _KNOWN[module].split()
} | {"grantline.tool": tool, "grantline.Call": Call, "grantline.Secret": Secret}
_ENUMS = ("enum.Enum", "enum.StrEnum", "enum.IntEnum")


class Module:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._imports: dict[str, str] = {}
        self._defined: dict[str, ast.expr | ast.ClassDef] = {}
        for node in tree.body:
            match node:
                case ast.Import(names):
                    self._imports |= {each.asname or each.name: each.name for each in names}
                case ast.ImportFrom(module, names):
                    self._imports |= {each.asname or each.name: f"{module}.{each.name}" for each in names}
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    self._defined[name] = value
                case ast.ClassDef(name):
                    self._defined[name] = node

    def tools(self) -> Iterator[Function]:
        for node in self._tree.body:
            if isinstance(node, Function) and "grantline.tool" in map(self._dotted, node.decorator_list):
                yield node

    def signature(self, function: Function) -> Signature:
        """Raises `Unusable`."""
        given = function.args
        if given.posonlyargs or given.vararg or given.kwarg:
            raise unnamed()
        defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults, *given.kw_defaults]
        try:
            parameters = [
                Parameter(
                    each.arg,
                    self._type(each.annotation) if each.annotation else NO_DEFAULT,
                    self._default(default) if default else NO_DEFAULT,
                )
                for each, default in zip([*given.args, *given.kwonlyargs], defaults, strict=True)
            ]
        except (TypeError, ValueError, SyntaxError, RecursionError):
            raise Unusable("One of its annotations is not a valid type, or contains itself.") from None
        returns = ast.unparse(function.returns) if function.returns else ""
        if isinstance(aliased := self._defined.get(returns), ast.expr):
            returns = ast.unparse(aliased)
        return Signature(ast.get_docstring(function), parameters, returns)

    def _dotted(self, node: ast.expr) -> str:
        written = ast.unparse(node.func if isinstance(node, ast.Call) else node)
        first, dot, rest = written.partition(".")
        return self._imports.get(first, first if dot else f"builtins.{first}") + dot + rest

    def _type(self, node: ast.expr) -> Any:
        quoted = isinstance(node, ast.Constant) and isinstance(node.value, str)
        return self._value(ast.parse(ast.literal_eval(node), mode="eval").body if quoted else node)

    def _value(self, node: ast.expr | ast.ClassDef) -> Any:
        match node:
            case ast.ClassDef():
                return self._class(node)
            case ast.Name(name) if name in self._defined:
                return self._value(self._defined[name])
            case ast.Attribute(ast.Name(name), member) if isinstance(found := self._defined.get(name), ast.ClassDef):
                if member in (members := self._members(found)):
                    return members[member]
            case ast.Name() | ast.Attribute() if self._dotted(node) in _VALUES:
                return _VALUES[self._dotted(node)]
            case ast.Subscript(generic, parameters):
                if self._dotted(generic) == "typing.Literal":
                    return self._value(generic)[self._value(parameters)]
                if isinstance(parameters, ast.Tuple) and self._dotted(generic) == "typing.Annotated":
                    first, *notes = parameters.elts
                    return self._value(generic)[self._type(first), *map(self._value, notes)]
                inner = parameters.elts if isinstance(parameters, ast.Tuple) else [parameters]
                types = tuple(map(self._type, inner))
                return self._value(generic)[types if len(types) > 1 else types[0]]
            case ast.BinOp(left, ast.BitOr(), right):
                return self._type(left) | self._type(right)
            case ast.Call(args=[], keywords=keywords) if self._dotted(node) == "msgspec.Meta":
                return msgspec.Meta(**{str(each.arg): self._value(each.value) for each in keywords})
            case ast.Constant() | ast.UnaryOp() | ast.Tuple() | ast.List() | ast.Dict():
                return ast.literal_eval(node)
        raise Unusable(f"`{ast.unparse(node)[:100]}` cannot be read without running the file. Define it here, plainly.")

    def _members(self, node: ast.ClassDef) -> dict[str, Any]:
        assigned = (each for each in node.body if isinstance(each, ast.Assign))
        return {ast.unparse(each.targets[0]): self._value(each.value) for each in assigned}

    def _class(self, node: ast.ClassDef) -> Any:
        """A stand-in with the same JSON form."""
        bases = set(map(self._dotted, node.bases))
        if not bases.isdisjoint(_ENUMS):
            return _VALUES["typing.Literal"][tuple(self._members(node).values())]
        declared = [each for each in node.body if isinstance(each, ast.AnnAssign)]
        types = {ast.unparse(each.target): self._type(each.annotation) for each in declared}
        options = {each.arg: self._value(each.value) for each in node.keywords}
        if bases == {"typing.TypedDict"}:
            return _VALUES["typing.TypedDict"](node.name, types, total=options.get("total", True))
        is_dataclass = not bases and "dataclasses.dataclass" in map(self._dotted, node.decorator_list)
        if is_dataclass or bases == {"msgspec.Struct"}:
            fields: list[Any] = [
                (name, kind, self._default(each.value)) if each.value else (name, kind)
                for (name, kind), each in zip(types.items(), declared, strict=True)
            ]
            return msgspec.defstruct(
                node.name, fields, kw_only=True, forbid_unknown_fields=True, rename=options.get("rename")
            )
        raise Unusable(f"`{node.name}` must be a dataclass, TypedDict, msgspec Struct or enum, with no other base.")

    def _default(self, node: ast.expr) -> Any:
        """One that is worked out when the file runs is not published: its argument is merely optional."""
        try:
            return self._value(node)
        except (Unusable, ValueError):
            return None
