"""Python."""

import re

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.facts import NOTHING, Expr
from grantline.connectors.graph.languages.literals import METHOD
from grantline.connectors.graph.languages.python_branches import Branches
from grantline.connectors.graph.languages.reader import (
    Reader,
    block,
    by_name,
    children,
    end,
    field_text,
    joined,
    line,
    text,
    unescape,
)

_PLACEHOLDER = re.compile(r"pass\b|\.\.\.|raise NotImplementedError")


class Python(Branches):
    language = "python"
    on_identifier = on_true = on_false = on_none = Reader.name
    on_parenthesized_expression = on_await = on_type = on_decorator = on_expression_statement = Reader.inner

    def on_with_item(self, node: Node) -> Expr:
        value = node.child_by_field_name("value") or node
        targets = children(value.child_by_field_name("alias"))
        manager = self.inner(value) if value.type == "as_pattern" else self.read(value)
        entered = f.Call(f.Name(f.ENTER), [manager], {}, line(node))
        return self._bind(targets[0] if targets else None, entered, maybe=False)

    def on_string(self, node: Node) -> Expr:
        parts: list[Expr] = []
        prefix = ""
        for part in node.named_children:
            if part.type == "string_start":
                prefix = text(part).lower()
            elif part.type == "string_content":
                written = text(part).replace("{{", "{").replace("}}", "}") if "f" in prefix else text(part)
                parts.append(f.Text(written if "r" in prefix else unescape(written)))
            elif part.type == "interpolation":
                parts.append(self.field(part, "expression"))
        return parts[0] if len(parts) == 1 and isinstance(parts[0], f.Text) else f.Join(parts)

    def on_concatenated_string(self, node: Node) -> Expr:
        return f.Join(self.each(node))

    def on_attribute(self, node: Node) -> Expr:
        return f.Member(self.field(node, "object"), field_text(node, "attribute"), end(node))

    def on_subscript(self, node: Node) -> Expr:
        of, keys = self.field(node, "value"), node.children_by_field_name("subscript")
        if len(keys) == 1 and keys[0].type == "slice":
            return f.Call(f.Member(of, "slice"), self.each(keys[0]), {}, line(node))
        return f.Index(of, list(map(self.read, keys)))

    def on_generic_type(self, node: Node) -> Expr:
        name, *arguments = children(node)
        return f.Index(self.read(name), self.each(arguments[0]) if arguments else [])

    def on_call(self, node: Node) -> Expr:
        callee, given = node.child_by_field_name("function"), node.child_by_field_name("arguments")
        if callee and callee.text == b"super":
            return f.SUPER
        arguments, keywords = self._arguments(given)
        return f.Call(self.read(callee), arguments, keywords, line(given or node))

    def _arguments(self, node: Node | None) -> tuple[list[Expr], dict[str, Expr]]:
        if node and node.type == "generator_expression":
            return [self.read(node)], {}
        arguments, keywords = [], {}
        for each in children(node):
            if each.type == "keyword_argument":
                keywords[field_text(each, "name")] = self.field(each, "value")
            elif each.type == "dictionary_splat":
                keywords[""] = self.inner(each)
            else:
                arguments.append(self.read(each))
        return arguments, keywords

    def on_list_splat(self, node: Node) -> Expr:
        return f.Spread(self.inner(node))

    def on_binary_operator(self, node: Node) -> Expr:
        left, right = self.field(node, "left"), self.field(node, "right")
        match field_text(node, "operator"):
            case "+":
                return joined(left, right)
            case "%":
                return f.Call(f.Member(left, "%"), [right], {}, line(node))
            case "|" | "&":
                return f.Either([left, right])
        return block([left, right])

    def on_boolean_operator(self, node: Node) -> Expr:
        return f.Either(self.each(node))

    on_union_type = on_boolean_operator

    def on_list(self, node: Node) -> Expr:
        return f.Items(self.each(node))

    on_tuple = on_set = on_expression_list = on_list

    def on_dictionary(self, node: Node) -> Expr:
        entries = []
        for entry in children(node):
            if entry.type == "pair":
                key = self.field(entry, "key")
                name = key.value if isinstance(key, f.Text) else field_text(entry, "key")
                entries.append((name or "?", self.field(entry, "value")))
            else:
                entries.append(("", self.inner(entry)))
        return f.Record(entries)

    def on_list_comprehension(self, node: Node) -> Expr:
        body, *clauses = children(node)
        found = self.read(body)
        conditions = [self.read(clause) for clause in clauses if clause.type != "for_in_clause"]
        for clause in reversed([clause for clause in clauses if clause.type == "for_in_clause"]):
            found, conditions = self._loop(clause, block(conditions), found), []
        return found

    on_set_comprehension = on_generator_expression = on_list_comprehension

    def on_dictionary_comprehension(self, node: Node) -> Expr:
        return f.Record([("?", f.Index(self.on_list_comprehension(node), [NOTHING]))])

    def on_pair(self, node: Node) -> Expr:
        return f.Either([block([self.field(node, "key")]), self.field(node, "value")])

    def on_for_statement(self, node: Node) -> Expr:
        body = node.child_by_field_name("body")
        return block([self._loop(node, self._maybe(body) if body else NOTHING), self.field(node, "alternative")])

    def _loop(self, node: Node, body: Expr, yields: Expr | None = None) -> Expr:
        element = self._bind(node.child_by_field_name("left"), f.ELEMENT, maybe=False)
        return f.Loop(self.field(node, "right"), block([element, body]), yields)

    def on_assignment(self, node: Node) -> Expr:
        value, declared = self.field(node, "right"), self.optional(node, "type")
        value = f.Cast(value, declared) if declared else value
        return self._bind(node.child_by_field_name("left"), value, self.in_branch)

    def on_augmented_assignment(self, node: Node) -> Expr:
        value = f.Join([self.field(node, "left"), self.field(node, "right")])
        return self._bind(node.child_by_field_name("left"), value, maybe=False)

    def on_named_expression(self, node: Node) -> Expr:
        return f.Bind(field_text(node, "name"), self.field(node, "value"))

    def on_as_pattern(self, node: Node) -> Expr:
        targets = children(node.child_by_field_name("alias"))
        return self._bind(targets[0] if targets else None, self.inner(node), maybe=False)

    def _bind(self, target: Node | None, value: Expr, maybe: bool) -> Expr:
        if target is None:
            return value
        if target.type == "identifier":
            return f.Bind(text(target), value, maybe)
        if target.type == "attribute":
            name = field_text(target, "attribute")
            return f.Assign(self.field(target, "object"), name, value, line(target))
        if target.type == "subscript":
            held = self.field(target, "value")  # changing `row.options[key]` changes the row
            changed = f.Assign(held.of, held.name, held, line(target)) if isinstance(held, f.Member) else NOTHING
            if isinstance(held, f.Name) and isinstance(key := self.field(target, "subscript"), f.Text):
                return f.Assign(held, f"['{key.value}']", value, line(target))
            return block([self.read(target), value, changed])
        whole = f"${target.start_byte}"
        parts = (
            self._bind(part, f.Index(f.Name(whole), [f.Text(str(at))]), maybe)
            for at, part in enumerate(children(target))
        )
        return block([f.Bind(whole, value), *parts])

    def on_return_statement(self, node: Node) -> Expr:
        return f.Return(self.inner(node), final=node.type == "return_statement")

    on_yield = on_return_statement

    def on_raise_statement(self, node: Node) -> Expr:
        return f.Return(f.Block(self.each(node)), final=True)

    def on_import_statement(self, node: Node) -> Expr:
        found = []
        for each in node.children_by_field_name("name"):
            if alias := each.child_by_field_name("alias"):
                found.append(self._import(text(alias), f.Import(field_text(each, "name"))))
            else:
                top = text(each).partition(".")[0]
                found.append(self._import(top, f.Import(top)))
        return block(found)

    def on_import_from_statement(self, node: Node) -> Expr:
        module, found = field_text(node, "module_name"), []
        for each in node.children_by_field_name("name"):
            name = text(each.child_by_field_name("name") or each)
            found.append(self._import(field_text(each, "alias") or name, f.Import(module, name)))
        if node.named_children[-1].type == "wildcard_import":
            self.wildcards.append(module)
        return block(found)

    def _import(self, name: str, imported: f.Import) -> Expr:
        if self.in_function or self.imports.setdefault(name, imported) != imported:
            return f.Bind(name, imported)
        return NOTHING

    def on_lambda(self, node: Node) -> Expr:
        body = f.Return(self.function_body(node.child_by_field_name("body")))
        return f.Function("", line(node), end(node), self._parameters(node), body)

    def on_function_definition(self, node: Node) -> Expr:
        outer, self._asks_method = self._asks_method, False
        body = self.function_body(node.child_by_field_name("body"))
        props, self._asks_method = {METHOD: ""} if self._asks_method else {}, outer
        name = field_text(node, "name")
        returns = self.optional(node, "return_type")
        return f.Bind(name, f.Function(name, line(node), end(node), self._parameters(node), body, returns, props=props))

    def on_decorated_definition(self, node: Node) -> Expr:
        found = self.field(node, "definition")
        if isinstance(found, f.Bind) and isinstance(found.value, f.Function | f.Class):
            found.value.decorators = [self.read(each) for each in node.named_children if each.type == "decorator"]
        return found

    def _parameters(self, function: Node) -> list[f.Variable]:
        found = []
        for each in children(function.child_by_field_name("parameters")):
            written = text(each.child_by_field_name("name") or (children(each) or [each])[0])
            if each.type.endswith("splat_pattern"):
                written = text(each)
            if (name := written.lstrip("*")) and name != "/":
                declared, default = self.optional(each, "type"), self.optional(each, "value")
                found.append(f.Variable(name, declared, default, rest=written.removesuffix(name)))
        return found

    def on_class_definition(self, node: Node) -> Expr:
        name = field_text(node, "name")
        bases, keywords = self._arguments(node.child_by_field_name("superclasses"))
        fields, methods = {}, []
        for statement in children(node.child_by_field_name("body")):
            match self.read(statement):
                case f.Bind(_, f.Function() as method) if method.name:
                    methods.append(_as_method(method, statement))
                case f.Bind(field, f.Cast(value, declared)):
                    fields[field] = f.Variable(field, declared, value, line=line(statement))
                case f.Bind(field, value):
                    fields[field] = f.Variable(field, None, value, line=line(statement))
        written = children(node.child_by_field_name("type_parameters"))
        generic = [f.Variable(text(each).partition(":")[0]) for each in written]
        for base in bases:
            if isinstance(base, f.Index) and base.of in (f.Name("Generic"), f.Name("Protocol")):
                generic = [f.Variable(key.id) for key in base.keys if isinstance(key, f.Name)]
        found = f.Class(name, line(node), end(node), bases, fields, by_name(methods), [], generic, keywords)
        return f.Bind(name, found)


def _as_method(method: f.Function, statement: Node) -> f.Function:
    body = (statement.child_by_field_name("definition") or statement).child_by_field_name("body")
    steps = [step for step in children(body) if [each.type for each in step.named_children] != ["string"]]
    if method.name == "__init__":
        method.name = f.CONSTRUCTOR
    if method.parameters and not method.parameters[0].rest and f.Name("staticmethod") not in method.decorators:
        receiver = f.Member(f.THIS, "__class__") if f.Name("classmethod") in method.decorators else f.THIS
        method.body = block([f.Bind(method.parameters.pop(0).name, receiver), method.body or NOTHING])
    if len(steps) <= 1 and all(_PLACEHOLDER.match(text(step)) for step in steps):
        method.body = None
    return method
