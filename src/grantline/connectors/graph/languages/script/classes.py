"""Classes, and TypeScript's types."""

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.facts import NOTHING, Expr
from grantline.connectors.graph.languages.reader import by_name, child_of_type, children, end, field_text, line, text
from grantline.connectors.graph.languages.script.functions import Functions, key_of


class Classes(Functions):
    def on_class(self, node: Node) -> Expr:
        name = node.child_by_field_name("name")
        found = f.Class(text(name), line(name or node), end(node), self._bases(node), {}, {}, self._decorators(node))
        found.abstract = node.type in ("interface_declaration", "abstract_class_declaration")
        for each in children(node.child_by_field_name("type_parameters")):
            found.type_parameters.append(f.Variable(field_text(each, "name")))
        methods, waiting = [], []
        for member in children(node.child_by_field_name("body")):
            if member.type == "decorator":
                waiting.append(self.read(member))
                continue
            decorators, waiting = waiting + self._decorators(member), []
            key = key_of(member.child_by_field_name("name") or member.child_by_field_name("property"))
            value = self._function(member) if "method" in member.type else self.optional(member, "value")
            if isinstance(value, f.Function):
                value.name, value.decorators = key, value.decorators + decorators
                if child_of_type(member, "set"):  # marked as Python marks it
                    value.decorators.append(f.Member(f.Name(key), "setter"))
                methods.append(value)
            else:
                found.fields[key] = f.Variable(key, self.optional(member, "type"), value, decorators, line(member))
        found.methods = {key: overloads[-1:] for key, overloads in by_name(methods).items()}
        return found

    def _bases(self, node: Node) -> list[Expr]:
        bases = self.each(child_of_type(node, "extends_type_clause"))
        for clause in children(child_of_type(node, "class_heritage")):
            if clause.type == "extends_clause":
                base, arguments = self.field(clause, "value"), self.each(clause.child_by_field_name("type_arguments"))
                bases.append(f.Index(base, arguments) if arguments else base)
            else:
                bases += self.each(clause) if clause.type == "implements_clause" else [self.read(clause)]
        return bases

    def on_class_declaration(self, node: Node) -> Expr:
        return f.Bind(field_text(node, "name"), self.on_class(node))

    on_abstract_class_declaration = on_class_declaration

    def on_interface_declaration(self, node: Node) -> Expr:
        return f.Bind(field_text(node, "name"), self.on_class(node), maybe=True)

    def on_type_alias_declaration(self, node: Node) -> Expr:
        value = self.field(node, "value")
        name = field_text(node, "name")
        return f.Bind(name, value, maybe=True) if isinstance(value, f.Name | f.Index | f.Member) else NOTHING

    def on_enum_declaration(self, node: Node) -> Expr:
        members = children(node.child_by_field_name("body"))
        entries = [(key_of(each.child_by_field_name("name") or each), self.field(each, "value")) for each in members]
        return f.Bind(field_text(node, "name"), f.Record(entries))

    def on_nested_type_identifier(self, node: Node) -> Expr:
        return f.Member(self.inner(node), text(children(node)[-1]))

    def on_generic_type(self, node: Node) -> Expr:
        return f.Index(self.field(node, "name"), self.each(node.child_by_field_name("type_arguments")))

    def on_array_type(self, node: Node) -> Expr:
        return f.Index(f.Name("Array"), self.each(node))

    def on_union_type(self, node: Node) -> Expr:
        return f.Either(self.each(node))

    def on_as_expression(self, node: Node) -> Expr:
        value, *declared = self.each(node)
        return f.Cast(value, declared[0]) if declared else value
