"""Imports and exports."""

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.facts import NOTHING, Expr
from grantline.connectors.graph.languages.reader import block, child_of_type, children, field_text, text
from grantline.connectors.graph.languages.script.functions import Functions, key_of, named


def _specifiers(clause: Node) -> list[tuple[str, str]]:
    """Each name, with the one that it is given."""
    names = ((key_of(each.child_by_field_name("name")), field_text(each, "alias")) for each in children(clause))
    return [(name, alias or name) for name, alias in names]


class Imports(Functions):
    def on_import_statement(self, node: Node) -> Expr:
        module = key_of(node.child_by_field_name("source"))
        if required := child_of_type(node, "import_require_clause"):
            self.imports[text(children(required)[0])] = f.Import(key_of(children(required)[-1]), "default")
        for clause in children(child_of_type(node, "import_clause")):
            if clause.type == "identifier":
                self.imports[text(clause)] = f.Import(module, "default")
            elif clause.type == "namespace_import":
                self.imports[text(children(clause)[0])] = f.Import(module)
            else:
                self.imports |= {alias: f.Import(module, name) for name, alias in _specifiers(clause)}
        return NOTHING

    def on_export_statement(self, node: Node) -> Expr:
        clause = child_of_type(node, "export_clause")
        if source := node.child_by_field_name("source"):
            if clause:
                self.imports |= {alias: f.Import(key_of(source), name) for name, alias in _specifiers(clause)}
            elif namespace := child_of_type(node, "namespace_export"):
                self.imports[text(children(namespace)[0])] = f.Import(key_of(source))
            else:
                self.wildcards.append(key_of(source))
            return NOTHING
        if clause:
            return block(f.Bind(alias, f.Name(name)) for name, alias in _specifiers(clause) if alias != name)
        declaration = node.child_by_field_name("declaration")
        found = self.read(declaration or children(node)[-1])
        if isinstance(found, f.Bind) and isinstance(found.value, f.Class):
            found.value.decorators = self._decorators(node) + found.value.decorators
        is_default = not declaration or child_of_type(node, "default")
        return f.Bind("default", named(found, "default")) if is_default else found
