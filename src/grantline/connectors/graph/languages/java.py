"""Java."""

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.facts import NOTHING, Expr
from grantline.connectors.graph.languages.reader import (
    Reader,
    block,
    by_name,
    child_of_type,
    children,
    end,
    field_text,
    line,
    text,
    unescape,
)


class Java(Reader):
    language = "java"

    on_identifier = on_type_identifier = on_this = on_super = on_true = on_false = Reader.name
    on_integral_type = on_boolean_type = on_floating_point_type = Reader.name
    on_parenthesized_expression = on_expression_statement = on_class_literal = Reader.inner
    on_if_statement = on_while_statement = on_for_statement = on_switch_expression = on_catch_clause = Reader.branch

    def on_package_declaration(self, node: Node) -> Expr:
        self.package = text(children(node)[-1])
        return NOTHING

    def on_import_declaration(self, node: Node) -> Expr:
        path = text(children(node)[0])
        if child_of_type(node, "asterisk"):
            self.wildcards.append(path)
        else:
            self.imports[path.rpartition(".")[2]] = f.Import(path)
        return NOTHING

    def on_string_literal(self, node: Node) -> Expr:
        written = text(node)
        return f.Text(unescape(written[3:-3] if written.startswith('"""') else written[1:-1]))

    on_character_literal = on_string_literal

    def on_field_access(self, node: Node) -> Expr:
        return f.Member(self.field(node, "object"), field_text(node, "field"), end(node))

    def on_scoped_type_identifier(self, node: Node) -> Expr:
        return f.Member(self.inner(node), text(children(node)[-1]))

    on_scoped_identifier = on_scoped_type_identifier

    def on_generic_type(self, node: Node) -> Expr:
        arguments = self.each(children(node)[-1])
        return f.Index(self.inner(node), arguments) if arguments else self.inner(node)

    def on_wildcard(self, node: Node) -> Expr:
        return (self.each(node) or [NOTHING])[-1]

    def on_array_type(self, node: Node) -> Expr:
        return f.Index(f.Name("Array"), [self.field(node, "element")])

    def on_array_access(self, node: Node) -> Expr:
        return f.Index(self.field(node, "array"), [self.field(node, "index")])

    def on_array_initializer(self, node: Node) -> Expr:
        return f.Items(self.each(node))

    on_element_value_array_initializer = on_array_initializer

    def on_method_invocation(self, node: Node) -> Expr:
        name = node.child_by_field_name("name") or node
        callee = f.Member(self.optional(node, "object") or f.ENCLOSING, text(name))
        return f.Call(callee, self.each(node.child_by_field_name("arguments")), {}, line(name))

    def on_explicit_constructor_invocation(self, node: Node) -> Expr:
        callee = f.Member(self.field(node, "constructor"), f.CONSTRUCTOR)
        return f.Call(callee, self.each(node.child_by_field_name("arguments")), {}, line(node))

    def on_object_creation_expression(self, node: Node) -> Expr:
        arguments = self.each(node.child_by_field_name("arguments"))
        if body := child_of_type(node, "class_body"):  # its methods are callbacks, like a lambda
            arguments += [
                member if isinstance(member, f.Function) else f.Function("", line(body), end(body), [], member)
                for member in self.each(body)
                if isinstance(member, f.Function | f.Block)
            ]
        return f.Call(self.field(node, "type"), arguments, {}, line(node))

    def on_method_reference(self, node: Node) -> Expr:
        name = text(node.children[-1])
        method = f.Member(self.inner(node), f.CONSTRUCTOR if name == "new" else name, line(node))
        if text(node)[:1].isupper():
            return method
        call = f.Return(f.Call(method, [f.ELEMENT], {}, line(node)))
        return f.Reference(method, f.Function("", line(node), line(node), [f.Variable(f.ELEMENT.id)], call))

    def on_ternary_expression(self, node: Node) -> Expr:
        condition, *options = self.each(node)
        return f.Either([block([condition]), *options])

    def on_cast_expression(self, node: Node) -> Expr:
        return f.Cast(self.field(node, "value"), self.field(node, "type"))

    def on_instanceof_expression(self, node: Node) -> Expr:
        name, value = field_text(node, "name"), self.field(node, "left")
        return block([f.Bind(name, f.Cast(value, self.field(node, "right"))) if name else value])

    def on_local_variable_declaration(self, node: Node) -> Expr:
        declared = self.field(node, "type")
        return block(
            f.Bind(field_text(each, "name"), f.Cast(self.field(each, "value"), declared))
            for each in node.children_by_field_name("declarator") or [node]
        )

    on_resource = on_local_variable_declaration

    def on_assignment_expression(self, node: Node) -> Expr:
        target, value = self.field(node, "left"), self.field(node, "right")
        adds = field_text(node, "operator") == "+="
        if isinstance(target, f.Name):
            return f.Bind(target.id, f.Join([target, value]) if adds else value, maybe=not adds)
        if isinstance(target, f.Member):
            return f.Assign(target.of, target.name, value, line(node))
        return block([value])

    def on_update_expression(self, node: Node) -> Expr:
        target = self.inner(node)
        if isinstance(target, f.Member):
            return f.Assign(target.of, target.name, NOTHING, line(node))
        return f.Bind(target.id, NOTHING, maybe=True) if isinstance(target, f.Name) else target

    def on_enhanced_for_statement(self, node: Node) -> Expr:
        element = f.Bind(field_text(node, "name"), f.Cast(f.ELEMENT, self.field(node, "type")))
        return f.Loop(self.field(node, "value"), block([element, self.field(node, "body")]))

    def on_return_statement(self, node: Node) -> Expr:
        return f.Return(self.inner(node))

    def on_lambda_expression(self, node: Node) -> Expr:
        given, body = node.child_by_field_name("parameters"), node.child_by_field_name("body")
        names = [given] if given and given.type == "identifier" else children(given)
        found = self.function_body(body)
        found = found if body and body.type == "block" else f.Return(found)
        return f.Function("", line(node), end(node), [self._parameter(each) for each in names], found)

    def on_method_declaration(self, node: Node) -> Expr:
        name, body = node.child_by_field_name("name") or node, node.child_by_field_name("body")
        return f.Function(
            text(name) if node.type == "method_declaration" else f.CONSTRUCTOR,
            line(name),
            end(node),
            [self._parameter(each) for each in children(node.child_by_field_name("parameters"))],
            self.function_body(body) if body else None,
            self.optional(node, "type"),
            self._annotations(node),
        )

    on_constructor_declaration = on_method_declaration

    def _parameter(self, node: Node) -> f.Variable:
        if node.type == "spread_parameter":
            return f.Variable(text(children(node)[-1]), rest="*")
        name = text(node.child_by_field_name("name") or node)
        return f.Variable(name, self.optional(node, "type"), None, self._annotations(node))

    def _annotations(self, node: Node) -> list[Expr]:
        first = node.child(0) if node.child_count else None
        return self.each(first) if first and first.type == "modifiers" else []

    def on_annotation(self, node: Node) -> Expr:
        arguments, keywords = [], {}
        for each in children(node.child_by_field_name("arguments")):
            if each.type == "element_value_pair":
                keywords[field_text(each, "key")] = self.field(each, "value")
            else:
                arguments.append(self.read(each))
        return f.Call(self.field(node, "name"), arguments, keywords, line(node))

    on_marker_annotation = on_annotation

    def on_class_declaration(self, node: Node) -> Expr:
        name = node.child_by_field_name("name") or node
        bases = self.each(child_of_type(node, "superclass"))
        for clause in ("super_interfaces", "extends_interfaces"):
            for types in children(child_of_type(node, clause)):
                bases += self.each(types)
        fields = {each.name: each for each in map(self._parameter, children(node.child_by_field_name("parameters")))}
        methods: list[f.Function] = []
        self._members(node.child_by_field_name("body"), text(name), fields, methods)
        generic = [
            f.Variable(text(children(each)[0]), (self.each(child_of_type(each, "type_bound")) or [NOTHING])[0])
            for each in children(node.child_by_field_name("type_parameters"))
        ]
        modifiers = child_of_type(node, "modifiers")
        abstract = node.type == "interface_declaration" or bool(modifiers and child_of_type(modifiers, "abstract"))
        decorators = self._annotations(node)
        found = f.Class(
            text(name), line(name), end(node), bases, fields, by_name(methods), decorators, generic, {}, abstract
        )
        return f.Bind(found.name, found)

    on_interface_declaration = on_enum_declaration = on_record_declaration = on_class_declaration
    on_annotation_type_declaration = on_class_declaration

    def _members(self, body: Node | None, owner: str, fields: dict[str, f.Variable], methods: list[f.Function]) -> None:
        for member in children(body):
            if member.type in ("field_declaration", "constant_declaration"):
                declared, annotations = self.field(member, "type"), self._annotations(member)
                for each in member.children_by_field_name("declarator"):
                    name = field_text(each, "name")
                    fields[name] = f.Variable(name, declared, self.optional(each, "value"), annotations, line(each))
            elif member.type == "enum_constant":
                name = field_text(member, "name")
                fields[name] = f.Variable(name, f.Name(owner), line=line(member))
            elif member.type == "enum_body_declarations":
                self._members(member, owner, fields, methods)
            elif isinstance(found := self.read(member), f.Function):
                methods.append(found)
            elif isinstance(found, f.Bind):
                fields[found.name] = f.Variable(found.name, None, found.value, line=line(member))
            elif found is not NOTHING:
                methods.append(f.Function("initializer", line(member), end(member), [], found))
