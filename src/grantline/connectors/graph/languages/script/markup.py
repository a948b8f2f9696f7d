"""JSX."""

from tree_sitter import Node

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages.facts import NOTHING, Expr
from grantline.connectors.graph.languages.reader import Reader, line, text


class Markup(Reader):
    def on_jsx_self_closing_element(self, node: Node) -> Expr:
        return self._element(node, [])

    def on_jsx_element(self, node: Node) -> Expr:
        opening, *content = node.named_children
        inside = [self.read(each) for each in content if each.type not in ("jsx_text", "jsx_closing_element")]
        return self._element(opening, [each for each in inside if each is not NOTHING])

    def _element(self, tag: Node, inside: list[Expr]) -> Expr:
        name = tag.child_by_field_name("name")
        native = name is None or (name.type != "member_expression" and not text(name)[:1].isupper())
        entries: list[tuple[str, Expr]] = []
        for attribute in tag.children_by_field_name("attribute"):
            parts = attribute.named_children
            if attribute.type == "jsx_expression":
                entries += [("", self.inner(each)) for each in parts[:1]]
            elif len(parts) == 2 and (key := text(parts[0])) not in ("className", "style"):
                entries.append((key, self.read(parts[1])))
            elif len(parts) == 1:
                entries.append((text(parts[0]), f.Name("true")))
        if native and all(isinstance(value, f.Text) and "/" not in value.value for _, value in entries):
            return f.Items(inside) if inside else NOTHING
        if inside:
            entries.append(("children", f.Items(inside)))
        component = f.Name(f"<{text(name)}>") if native else self.read(name)
        return f.Call(component, [f.Record(entries)], {}, line(tag), markup=True)
