"""Functions, and the patterns that give values their names."""

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.facts import Expr
from grantline.connectors.graph.languages.reader import block, child_of_type, children, end, line, text
from grantline.connectors.graph.languages.script.branches import Branches


def key_of(node: Node | None) -> str:
    return text(node).strip("'\"") or "?"


def named(value: Expr, name: str) -> Expr:
    """A function takes the name that it is stored under, also through a wrapper such as `memo(…)`."""
    inner = value.arguments[0] if isinstance(value, f.Call) and len(value.arguments) in (1, 2) else value
    wrapped = inner is not value and isinstance(value, f.Call) and not isinstance(value.callee, f.Name)
    if isinstance(inner, f.Function | f.Class) and not inner.name and not wrapped:
        inner.name = name
    return value


class Functions(Branches):
    def on_variable_declarator(self, node: Node) -> Expr:
        value, declared = self.field(node, "value"), self.optional(node, "type")
        if declared and not isinstance(value, f.Function):
            value = f.Cast(value, declared)
        return self._bind(node.child_by_field_name("name"), value)

    def on_lexical_declaration(self, node: Node) -> Expr:
        declared = self.each(node)
        return declared[0] if len(declared) == 1 else block(declared)

    on_variable_declaration = on_lexical_declaration

    def _bind(self, target: Node | None, value: Expr) -> Expr:
        if target is None:
            return value
        if target.type in ("identifier", "shorthand_property_identifier_pattern"):
            self._props.pop(text(target), None)
            return f.Bind(text(target), named(value, text(target)))
        if target.type in ("assignment_pattern", "object_assignment_pattern"):
            given = f.Call(f.Name(f.DEFAULT), [value, self.field(target, "right")], {}, line(target))
            return self._bind(target.child_by_field_name("left"), given)
        whole = f.Name(f"${target.start_byte}")
        steps: list[Expr] = [f.Bind(whole.id, value)]
        for part in children(target):
            if part.type == "rest_pattern":
                steps += [self._bind(each, whole) for each in children(part)]
            elif target.type == "array_pattern":  # a place may be left empty
                at = sum(each.type == "," and each.start_byte < part.start_byte for each in target.children)
                steps.append(self._bind(part, f.Index(whole, [f.Text(str(at))])))
            else:
                key = key_of(part.child_by_field_name("key") or part.child_by_field_name("left") or part)
                steps.append(self._bind(part.child_by_field_name("value") or part, f.Member(whole, key, line(part))))
        return block(steps)

    def on_arrow_function(self, node: Node) -> Expr:
        return self._function(node)

    on_function_expression = on_generator_function = on_arrow_function

    def on_function_declaration(self, node: Node) -> Expr:
        function = self._function(node)
        return f.Bind(function.name, function)

    on_generator_function_declaration = on_function_declaration

    def _function(self, node: Node) -> f.Function:
        name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
        single = node.child_by_field_name("parameter")
        parameters: list[f.Variable] = []
        steps = []
        props: dict[str, str] = {}
        for each in [single] if single else children(node.child_by_field_name("parameters")):
            pattern = each.child_by_field_name("pattern") or each.child_by_field_name("left") or each
            default = self.optional(each, "value") or self.optional(each, "right")
            declared, decorators = self.optional(each, "type"), self._decorators(each)
            parameter = f.Variable(text(pattern), declared, default, decorators, line(each))
            if pattern.type == "rest_pattern":
                parameter.name, parameter.rest = parameter.name.lstrip("."), "*"
            elif pattern.type != "identifier":
                if not parameters and not self.in_function and pattern.type == "object_pattern":
                    props = self._props_of(pattern)
                parameter.name = f"${len(parameters)}"
                steps.append(self._bind(pattern, f.Name(parameter.name)))
            if child_of_type(each, "accessibility_modifier") or child_of_type(each, "readonly"):
                steps.append(f.Assign(f.THIS, parameter.name, f.Name(parameter.name), line(each)))
            self._props.pop(parameter.name, None)
            parameters.append(parameter)
        if props:
            self._props, self._tested = dict(props), set()
        found = self.function_body(body)
        if props:
            props, self._props = {name: each for name, each in self._props.items() if name in self._tested}, {}
        steps.append(found if body and body.type == "statement_block" else f.Return(found))
        return f.Function(
            key_of(name) if name else "",
            line(name or node),
            end(node),
            parameters,
            block(steps) if body else None,
            self.optional(node, "return_type"),
            [f.Name("property")] if node.type == "method_definition" and child_of_type(node, "get") else [],
            props=props,
        )

    def _decorators(self, node: Node) -> list[Expr]:
        return [self.read(each) for each in node.children_by_field_name("decorator")]
