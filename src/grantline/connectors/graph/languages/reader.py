"""What the readers of all languages share."""

import re
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from tree_sitter import Node

from grantline.connectors.graph.languages.facts import (
    NOTHING,
    SETTER,
    Block,
    Expr,
    Function,
    Import,
    Join,
    Member,
    Name,
    Source,
)
from grantline.connectors.graph.model import HOLE

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field_text(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def line(node: Node) -> int:
    return node.start_point[0] + 1


def end(node: Node) -> int:
    return node.end_point[0] + 1


def children(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra] if node else []


def child_of_type(node: Node, kind: str) -> Node | None:
    return next((child for child in node.children if child.type == kind), None)


def unescape(written: str) -> str:
    if "\\" not in written:
        return written
    return re.sub(
        r"\\(u[0-9a-fA-F]{4}|.)",
        lambda found: _character(found[1]) if len(found[1]) > 1 else _ESCAPES.get(found[1], found[1]),
        written,
        flags=re.DOTALL,
    )


def _character(escape: str) -> str:
    code = int(escape[1:], 16)
    return HOLE if 0xD800 <= code <= 0xDFFF else chr(code)  # half of a pair cannot be stored


def block(parts: Iterable[Expr]) -> Expr:
    kept = [part for part in parts if part is not NOTHING]
    return Block(kept) if kept else NOTHING


def joined(left: Expr, right: Expr) -> Join:
    return Join([*left.parts, right] if isinstance(left, Join) else [left, right])


def by_name(functions: Iterable[Function]) -> dict[str, list[Function]]:
    methods: dict[str, list[Function]] = {}
    for function in functions:
        sets = any(isinstance(each, Member) and each.name == "setter" for each in function.decorators)
        methods.setdefault(function.name + SETTER if sets else function.name, []).append(function)
    return methods


class Reader:
    """A method named `on_KIND` reads the nodes of that kind. Any other node is searched for those."""

    language: ClassVar[str]
    _handlers: ClassVar[dict[str, Callable[[Any, Node], Expr]]]

    def __init_subclass__(cls) -> None:
        cls._handlers = {name.removeprefix("on_"): getattr(cls, name) for name in dir(cls) if name.startswith("on_")}

    def __init__(self) -> None:
        self.imports: dict[str, Import] = {}
        self.wildcards: list[str] = []
        self.package = ""
        self.in_branch = self.in_function = False

    def source(self, root: Node) -> Source:
        body = self.read(root)
        return Source(self.language, body, self.imports, self.wildcards, self.package, broken_at=_broken_at(root))

    def read(self, node: Node | None) -> Expr:
        if node is None:
            return NOTHING
        handler = self._handlers.get(node.type)
        return handler(self, node) if handler else self.search(node)

    def field(self, node: Node, name: str) -> Expr:
        return self.read(node.child_by_field_name(name))

    def optional(self, node: Node, name: str) -> Expr | None:
        found = node.child_by_field_name(name)
        return self.read(found) if found else None

    def each(self, node: Node | None) -> list[Expr]:
        return [self.read(child) for child in children(node)]

    def search(self, node: Node) -> Expr:
        """Of a node whose own value does not matter."""
        parts = [part for part in map(self.read, node.named_children) if part is not NOTHING and type(part) is not Name]
        return Block(parts) if parts else NOTHING

    def inner(self, node: Node) -> Expr:
        """Of a node that only wraps another."""
        found = children(node)
        return self.read(found[0]) if found else NOTHING

    def name(self, node: Node) -> Expr:
        return Name(text(node))

    def skip(self, node: Node) -> Expr:
        return NOTHING

    def on_binary_expression(self, node: Node) -> Expr:
        if field_text(node, "operator") == "+":
            return joined(self.field(node, "left"), self.field(node, "right"))
        return self.search(node)

    def branch(self, node: Node) -> Expr:
        was, self.in_branch = self.in_branch, True
        found = self.search(node)
        self.in_branch = was
        return found

    def function_body(self, node: Node | None) -> Expr:
        was = self.in_branch, self.in_function
        self.in_branch, self.in_function = False, True
        found = self.read(node)
        self.in_branch, self.in_function = was
        return found


def _broken_at(node: Node) -> int:
    if not node.has_error:
        return 0
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return line(node)
