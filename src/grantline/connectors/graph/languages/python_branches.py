"""Python's branches, and the conditions that a caller or a route may decide."""

import re

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.facts import NOTHING, Expr
from grantline.connectors.graph.languages.literals import METHOD
from grantline.connectors.graph.languages.reader import Reader, block, children, field_text, text

_SAFE_METHODS = f.Items([f.Text("GET"), f.Text("HEAD"), f.Text("OPTIONS")])
_COMPARISONS = {"==": "==", "!=": "==", "in": "in", "not in": "in"}
"""Each with the one that it is, or is the opposite of."""
_TEXTS = re.compile(r"""(?:["']\w+["'][\s|]*)+""")


class Branches(Reader):
    _asks_method = False
    """Whether the function being read branches on the request's method."""

    def _maybe(self, node: Node) -> Expr:
        return f.When(NOTHING, [], self.branch(node), NOTHING)

    on_while_statement = on_case_clause = _maybe

    def on_try_statement(self, node: Node) -> Expr:
        return block(map(self._maybe, children(node)))  # a `return` in one clause does not rule out the next

    def on_conditional_expression(self, node: Node) -> Expr:
        parts = children(node)
        if len(parts) != 3:
            return self.search(node)
        return f.When(self._test(parts[1]), [], self.read(parts[0]), self.read(parts[2]))

    def on_if_statement(self, node: Node) -> Expr:
        found: Expr = NOTHING
        for clause in reversed([node, *node.children_by_field_name("alternative")]):
            body = self.branch(clause.child_by_field_name("consequence") or clause)
            condition = clause.child_by_field_name("condition")
            found = f.When(self._test(condition), [], body, found) if condition else body
        return found

    def _test(self, condition: Node) -> Expr:
        parts = children(condition)
        if condition.type == "parenthesized_expression" and parts:
            return self._test(parts[0])
        if condition.type in ("not_operator", "boolean_operator"):
            return f.Test(field_text(condition, "operator") or "not", list(map(self._test, parts)))
        if condition.type == "comparison_operator" and [each.type for each in parts] == ["identifier", "none"]:
            test = f.Test("is None", [self.read(parts[0])])
            return test if text(condition.child(1)) in ("is", "==") else f.Test("not", [test])
        if condition.type == "call" and text(parts[0]).endswith(".validate_on_submit"):
            self._asks_method = True
            submitted = f.Test("not", [f.Test("==", [f.Name(METHOD), f.Text("GET")])])
            return f.Test("and", [submitted, self.read(condition)])
        if condition.type == "comparison_operator" and len(parts) == 2:
            operator = " ".join(text(each) for each in condition.children_by_field_name("operators"))
            if operator in _COMPARISONS and (subject := self._subject(parts[0])):
                other = _SAFE_METHODS if text(parts[1]).endswith("SAFE_METHODS") else self.read(parts[1])
                test = f.Test(_COMPARISONS[operator], [subject, other])
                return test if operator == test.operator else f.Test("not", [test])
        return self.read(condition)

    def _subject(self, node: Node) -> Expr | None:
        """What a comparison tests, if a caller or a route may fix it."""
        if (written := text(node)) == "self.request.method":
            return f.Member(f.THIS, METHOD)
        if written.endswith("request.method"):
            self._asks_method = True
            return f.Name(METHOD)
        return self.read(node) if node.type == "identifier" or written == "self.action" else None

    def on_match_statement(self, node: Node) -> Expr:
        written = node.child_by_field_name("subject")
        subject = written and self._subject(written)
        if not subject:
            return self._maybe(node)
        rest: Expr = NOTHING
        for case in reversed(children(node.child_by_field_name("body"))):
            pattern = text(children(case)[0])
            wanted = f.Items([f.Text(each) for each in re.findall(r"\w+", pattern)])
            is_plain = _TEXTS.fullmatch(pattern) and not case.child_by_field_name("guard")
            body = self.branch(case.child_by_field_name("consequence") or case)
            test = f.Test("in", [subject, wanted]) if is_plain else NOTHING
            rest = body if pattern == "_" else f.When(test, [], body, rest)
        return rest
