"""JavaScript and TypeScript: expressions and statements here, and declarations in the classes that it extends."""

import re

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.facts import NOTHING, Expr
from grantline.connectors.graph.languages.reader import (
    Reader,
    block,
    children,
    end,
    field_text,
    joined,
    line,
    text,
    unescape,
)
from grantline.connectors.graph.languages.script.classes import Classes
from grantline.connectors.graph.languages.script.functions import key_of, named
from grantline.connectors.graph.languages.script.imports import Imports
from grantline.connectors.graph.languages.script.markup import Markup

_EXPORTS = (f.Name("exports"), f.Member(f.Name("module"), "exports"))
_IN_ADDRESS = re.compile(r"[\w/.:{}-]{2,200}(?:\?.*)?")


def _text(written: str, node: Node) -> f.Text:
    return f.Text(unescape(written), line(node) if _IN_ADDRESS.fullmatch(written) else 0)


class Script(Classes, Imports, Markup):
    language = "script"

    on_identifier = on_type_identifier = on_this = on_super = on_true = on_false = on_undefined = Reader.name
    on_parenthesized_expression = on_expression_statement = on_await_expression = on_jsx_expression = Reader.inner
    on_non_null_expression = on_satisfies_expression = on_type_annotation = on_decorator = Reader.inner
    on_instantiation_expression = on_parenthesized_type = on_type_query = on_yield_expression = Reader.inner
    on_while_statement = on_for_statement = on_catch_clause = Reader.branch
    on_object_type = on_function_type = on_ambient_declaration = on_function_signature = Reader.skip
    on_regex = Reader.name

    def on_program(self, node: Node) -> Expr:
        steps = [step for step in map(self.read, node.named_children) if step is not NOTHING]
        # Functions first, since they may be called before they are declared.
        return block(sorted(steps, key=lambda step: not (type(step) is f.Bind and type(step.value) is f.Function)))

    on_statement_block = on_program

    def on_string(self, node: Node) -> Expr:
        return _text(text(node)[1:-1], node)

    def on_template_string(self, node: Node) -> Expr:
        return f.Join(
            [
                self.inner(part) if part.type == "template_substitution" else _text(text(part), part)
                for part in node.named_children
            ]
        )

    def on_member_expression(self, node: Node) -> Expr:
        of, name = self.field(node, "object"), field_text(node, "property")
        return of if type(of) is f.Import and of.name == name == "default" else f.Member(of, name, end(node))

    def on_subscript_expression(self, node: Node) -> Expr:
        index = node.child_by_field_name("index")
        key = f.Text(text(index)) if index and index.type == "number" else self.read(index)
        return f.Index(self.field(node, "object"), [key])

    def on_call_expression(self, node: Node) -> Expr:
        callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
        given = node.child_by_field_name("arguments")
        arguments = [self.read(given)] if given and given.type == "template_string" else self.each(given)
        if callee and callee.type in ("identifier", "import", "super"):
            name = text(callee)
            if name == "require" and arguments and isinstance(arguments[0], f.Items):  # `require([…], resolve)`
                arguments = arguments[0].items
            if name in ("require", "import") and arguments and isinstance(arguments[0], f.Text):
                return f.Import(arguments[0].value, "default" if name == "require" else None)
            called = f.Member(f.SUPER, f.CONSTRUCTOR) if name == "super" else f.Name(name)
            return f.Call(called, arguments, {}, line(node))
        return f.Call(self.read(callee), arguments, {}, line(given or node))

    on_new_expression = on_call_expression

    def on_binary_expression(self, node: Node) -> Expr:
        left, right = self.field(node, "left"), self.field(node, "right")
        match field_text(node, "operator"):
            case "+":
                return joined(left, right)
            case "||" | "??":
                return f.Either([left, right])
            case "&&":
                return self._when(node.child_by_field_name("left"), right, NOTHING) or f.Either([block([left]), right])
        return block([left, right])

    def on_ternary_expression(self, node: Node) -> Expr:
        condition, *options = self.each(node)
        decided = self._when(children(node)[0], *options) if len(options) == 2 else None
        return decided or f.Either([block([condition]), *options])

    def on_array(self, node: Node) -> Expr:
        return f.Items(self.each(node))

    def on_spread_element(self, node: Node) -> Expr:
        return f.Spread(self.inner(node))

    def on_object(self, node: Node) -> Expr:
        entries: list[tuple[str, Expr]] = []
        for entry in children(node):
            if entry.type == "pair":
                key, value = key_of(entry.child_by_field_name("key")), self.field(entry, "value")
                entries.append((key, named(value, key) if not self.in_function else value))
            elif entry.type == "method_definition":
                method = self._function(entry)
                entries.append((method.name, method))
            elif entry.type == "spread_element":
                entries.append(("", self.inner(entry)))
            else:
                entries.append((text(entry), f.Name(text(entry))))
        return f.Record(entries)

    def on_assignment_expression(self, node: Node) -> Expr:
        target, value = self.field(node, "left"), self.field(node, "right")
        if isinstance(target, f.Member):
            target.line = 0  # so that it can equal one of `_EXPORTS`
            if isinstance(target.of, f.Member):
                target.of.line = 0
        match target:
            case f.Member() if target in _EXPORTS:
                return f.Bind("default", named(value, "default"))
            case f.Member(of, name) if of in _EXPORTS:
                return f.Bind(name, named(value, name))
            case f.Member(of, name) | f.Index(of, [f.Text(name)]):
                return f.Assign(of, name, named(value, name), line(node))
            case f.Index(of, [f.Name(name)]):
                return f.Assign(of, f"[{name}]", value, line(node))
            case f.Name(name):
                self._props.pop(name, None)
                return f.Bind(name, value, self.in_branch)
        return block([target, value])

    def on_augmented_assignment_expression(self, node: Node) -> Expr:
        target, value = self.field(node, "left"), self.field(node, "right")
        return f.Bind(target.id, f.Join([target, value])) if isinstance(target, f.Name) else block([target, value])

    def on_for_in_statement(self, node: Node) -> Expr:
        element = self._bind(node.child_by_field_name("left"), f.ELEMENT)
        over = self.field(node, "right")
        if field_text(node, "operator") == "in":
            over = f.Call(f.Member(f.Name("Object"), "keys"), [over], {}, line(node))
        return f.Loop(over, block([element, self.field(node, "body")]))

    def on_return_statement(self, node: Node) -> Expr:
        return f.Return(self.inner(node))
