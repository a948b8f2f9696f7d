"""The branches of a component that its props decide."""

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages import literals
from grantline.connectors.graph.languages.facts import NOTHING, Expr
from grantline.connectors.graph.languages.reader import Reader, block, children, field_text, text

_LITERALS = ("string", "true", "false", "undefined")


def _leaves(statement: Node) -> bool:
    """Whether a case cannot fall through to the next."""
    if statement.type in ("switch_case", "statement_block"):
        return any(map(_leaves, children(statement)))
    return statement.type in ("break_statement", "return_statement", "throw_statement")


class Branches(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._props: dict[str, str] = {}
        """Of the component being read, while their names mean nothing else; with their defaults."""
        self._tested: set[str] = set()

    def _when(self, condition: Node | None, then: Expr, otherwise: Expr) -> Expr | None:
        """If the condition tests nothing but a prop."""
        parts = children(condition)
        if condition is None or not self._props:
            return None
        operator = field_text(condition, "operator")
        if condition.type == "parenthesized_expression" and parts:
            return self._when(parts[0], then, otherwise)
        if operator == "!" and parts:
            return self._when(parts[0], otherwise, then)
        if operator in ("===", "!==") and len(parts) == 2 and (wanted := self._literal(parts[1])):
            return self._among(parts[0], [wanted], *((then, otherwise) if operator == "===" else (otherwise, then)))
        return self._among(condition, literals.FALSY, otherwise, then)

    def _literal(self, node: Node | None) -> str:
        return literals.literal(self.read(node)) if node and node.type in _LITERALS else ""

    def _among(self, subject: Node, among: list[str], then: Expr, otherwise: Expr) -> Expr | None:
        if subject.type != "identifier" or (name := text(subject)) not in self._props:
            return None
        self._tested.add(name)
        return f.When(f.Name(literals.variable(name)), among, then, otherwise)

    def on_if_statement(self, node: Node) -> Expr:
        was, self.in_branch = self.in_branch, True
        parts = [self.field(node, name) for name in ("condition", "consequence", "alternative")]
        self.in_branch = was
        return self._when(node.child_by_field_name("condition"), parts[1], parts[2]) or block(parts)

    def on_switch_statement(self, node: Node) -> Expr:
        subject = next(iter(children(node.child_by_field_name("value"))), node)
        cases = children(node.child_by_field_name("body"))
        labels = [self._literal(each.child_by_field_name("value")) for each in cases]
        is_plain = all(labels[:-1]) and (not cases or labels[-1] or cases[-1].type == "switch_default")
        if text(subject) not in self._props or not is_plain:
            return self.branch(node)
        steps: list[Expr] = []
        reaching: list[str] = []  # the labels that lead to a case, its own and those that fall through
        for label, case in zip(labels, cases, strict=True):
            reaching = [*reaching, label]
            body = self.branch(case)
            if label:
                steps.append(self._among(subject, reaching, body, NOTHING) or body)
            else:
                others = [each for each in labels if each not in reaching]
                steps.append((others and self._among(subject, others, NOTHING, body)) or body)
            reaching = [] if _leaves(case) else reaching
        return block(steps)

    def _props_of(self, pattern: Node) -> dict[str, str]:
        found = {}
        for part in children(pattern):
            if part.type == "shorthand_property_identifier_pattern":
                found[text(part)] = literals.ABSENT
            elif part.type == "object_assignment_pattern":
                found[field_text(part, "left")] = self._literal(part.child_by_field_name("right"))
        return found
