"""Go."""

import re

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.facts import NOTHING, Expr
from grantline.connectors.graph.languages.reader import (
    Reader,
    block,
    by_name,
    children,
    end,
    field_text,
    line,
    text,
    unescape,
)


class Go(Reader):
    language = "go"

    on_identifier = on_type_identifier = on_package_identifier = Reader.name
    on_parenthesized_expression = on_expression_statement = on_pointer_type = on_unary_expression = Reader.inner
    on_literal_element = on_generic_type = on_parenthesized_type = on_type_elem = Reader.inner
    on_if_statement = on_expression_switch_statement = on_type_switch_statement = Reader.branch

    def on_source_file(self, node: Node) -> Expr:
        declarations = sorted(children(node), key=lambda each: each.type == "var_declaration")  # order means nothing
        return block(map(self.read, declarations))

    def on_import_spec(self, node: Node) -> Expr:
        path, alias = field_text(node, "path")[1:-1], field_text(node, "name")
        if alias == ".":
            self.wildcards.append(path)
        else:
            self.imports[alias or re.sub(r"[/.]v\d+$", "", path).rpartition("/")[2]] = f.Import(path)
        return NOTHING

    def on_interpreted_string_literal(self, node: Node) -> Expr:
        return f.Text(unescape(text(node)[1:-1]))

    def on_raw_string_literal(self, node: Node) -> Expr:
        return f.Text(text(node)[1:-1])

    def on_selector_expression(self, node: Node) -> Expr:
        return f.Member(self.inner(node), text(children(node)[-1]), end(node))

    on_qualified_type = on_selector_expression

    def on_slice_type(self, node: Node) -> Expr:
        return f.Index(f.Name("Array"), self.each(node)[-1:])

    on_array_type = on_map_type = on_channel_type = on_slice_type

    def on_index_expression(self, node: Node) -> Expr:
        return f.Index(self.field(node, "operand"), [self.field(node, "index")])

    def on_type_assertion_expression(self, node: Node) -> Expr:
        return f.Cast(self.field(node, "operand"), self.field(node, "type"))

    def on_call_expression(self, node: Node) -> Expr:
        given = node.child_by_field_name("arguments")
        callee, arguments = self.field(node, "function"), self.each(given)
        if callee in (f.Name("new"), f.Name("make")) and arguments:
            return f.Cast(NOTHING, arguments[0])
        return f.Call(callee, arguments, {}, line(given or node))

    def on_composite_literal(self, node: Node) -> Expr:
        elements = map(children, children(node.child_by_field_name("body")))
        values = [self.read(parts[-1]) for parts in elements if parts]
        return f.Call(self.field(node, "type"), [f.Items(values)], {}, line(node))

    def on_short_var_declaration(self, node: Node) -> Expr:
        targets, values = self.each(node.child_by_field_name("left")), self.each(node.child_by_field_name("right"))
        operator = field_text(node, "operator")
        steps: list[Expr] = []
        for at, target in enumerate(targets):  # of several results, only the first is followed
            value = values[at] if at < len(values) else NOTHING
            if isinstance(target, f.Name):
                steps.append(f.Bind(target.id, f.Join([target, value]) if operator == "+=" else value, operator == "="))
            elif isinstance(target, f.Member):
                steps.append(f.Assign(target.of, target.name, value, line(node)))
            else:
                steps.append(value)
        return block(steps)

    on_assignment_statement = on_short_var_declaration

    def on_var_spec(self, node: Node) -> Expr:
        values, declared = self.each(node.child_by_field_name("value")), self.optional(node, "type")
        names = [text(name) for name in node.children_by_field_name("name") if name.is_named]
        pairs = zip(names, values + [NOTHING] * len(names), strict=False)
        return block(f.Bind(name, f.Cast(value, declared) if declared else value) for name, value in pairs)

    on_const_spec = on_var_spec

    def on_for_statement(self, node: Node) -> Expr:
        clause = children(node)[0]
        if clause.type != "range_clause":
            return self.branch(node)
        element = [f.Bind(text(name), f.ELEMENT) for name in children(clause.child_by_field_name("left"))[-1:]]
        return f.Loop(self.field(clause, "right"), block([*element, self.field(node, "body")]))

    def on_return_statement(self, node: Node) -> Expr:
        first, *others = self.each((children(node) or [node])[0]) or [NOTHING]
        return block([f.Return(first), *others])

    def on_func_literal(self, node: Node) -> Expr:
        return self._function(node)

    def on_function_declaration(self, node: Node) -> Expr:
        function = self._function(node)
        return f.Bind(function.name, function)

    def on_method_declaration(self, node: Node) -> Expr:
        method = self._function(node)
        for receiver in self._variables(node.child_by_field_name("receiver")):
            method.owner = receiver.type.id if isinstance(receiver.type, f.Name) else "?"
            method.body = block([f.Bind(receiver.name, f.THIS), method.body or NOTHING])
        return method

    def _function(self, node: Node) -> f.Function:
        result, body = node.child_by_field_name("result"), node.child_by_field_name("body")
        if result and result.type == "parameter_list":
            result = next((each.child_by_field_name("type") for each in children(result)), None)
        return f.Function(
            field_text(node, "name"),
            line(node),
            end(node),
            self._variables(node.child_by_field_name("parameters")),
            self.function_body(body) if body else None,
            self.read(result) if result else None,
        )

    def _variables(self, declarations: Node | None) -> list[f.Variable]:
        found = []
        for each in children(declarations):
            names = [text(name) for name in each.children_by_field_name("name") if name.is_named]
            rest = "*" if each.type.startswith("variadic") else ""
            found += [f.Variable(name, self.field(each, "type"), line=line(each), rest=rest) for name in names or [""]]
        return found

    def on_type_spec(self, node: Node) -> Expr:
        name, shape = field_text(node, "name"), node.child_by_field_name("type") or node
        found = f.Class(name, line(node), end(node), [], {}, {}, abstract=shape.type == "interface_type")
        if found.abstract:
            found.methods = by_name(self._function(each) for each in children(shape) if each.type == "method_elem")
            found.bases = [self.read(each) for each in children(shape) if each.type == "type_elem"]
        elif shape.type == "struct_type":
            for field in self._variables(children(shape)[0]):
                if not field.name and isinstance(field.type, f.Name | f.Member):  # embedded
                    found.bases.append(field.type)
                    field.name = field.type.id if isinstance(field.type, f.Name) else field.type.name
                found.fields[field.name] = field
        return f.Bind(name, found)

    def on_type_alias(self, node: Node) -> Expr:
        return f.Bind(field_text(node, "name"), self.field(node, "type"))
