"""Vue's single-file components: the scripts, and what the template uses of them."""

import re

from grantline.connectors.graph.languages import facts as f

TEMPLATE = "$template"
"""Called for each component in the template, with its tag and its attributes."""
TEMPLATE_FUNCTION = "$templates"
"""The name in a component's module of the function that makes those calls."""

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_ATTRIBUTES = r"""(?:"[^"]*+"|'[^']*+'|[^<>"'])*+"""
_SCRIPT = re.compile(rf"^[ \t]*<script\b({_ATTRIBUTES})>(.*?)(?:</script>|\Z)", re.DOTALL | re.MULTILINE)
_TAG = re.compile(rf"<([A-Za-z][\w.-]*+)({_ATTRIBUTES})>")
_ATTRIBUTE = re.compile(r"""(?<![\w:@#.-])([\w:@#.-]++)=(?:"([^"]*+)"|'([^']*+)')""")
_CHAIN = re.compile(r"(?<![\w$.'])[A-Za-z_$][\w$]*+(?:\.[\w$]++)*+")
_CALL = re.compile(r"[A-Za-z_$][\w$.]*\(")
_ADDRESSES = ("action", "url", "api", "href", "src")


def script_of(component: str) -> tuple[str, str]:
    """Its scripts, on the lines where they stand, and the grammar for them."""
    parts, reached, grammar = [], 0, "javascript"
    for script in _SCRIPT.finditer(component):
        parts += ["\n" * component.count("\n", reached, script.start(2)), script[2]]
        reached = script.end(2)
        if declared := re.search(r"""lang=["'](tsx?)""", script[1]):
            grammar = "tsx" if declared[1] == "tsx" else "typescript"
    return "".join(parts), grammar


def template_of(component: str) -> f.Function:
    def blank(found: re.Match[str]) -> str:
        return "\n" * found[0].count("\n")

    markup = _COMMENT.sub(blank, _SCRIPT.sub(blank, component))
    uses: list[f.Expr] = []
    line, reached = 1, 0
    for tag in _TAG.finditer(markup):
        line, reached = line + markup.count("\n", reached, tag.start()), tag.start()
        entries: list[tuple[str, f.Expr]] = []
        for name, double, single in _ATTRIBUTE.findall(tag[2]):
            value, key = double or single, name.rpartition(":")[2]
            if name.startswith(("@", "v-on:")) or ((name[0] == ":" or name.startswith("v-bind:")) and key != "class"):
                found = _expression(value, line)
                if key in _ADDRESSES and _CALL.match(value) and "/" not in value:  # `imageOf(item)`
                    found = f.Call(found.items[0] if isinstance(found, f.Items) else found, [], {}, line)
                entries.append((key, found))
            elif key in _ADDRESSES:
                entries.append((key, f.Text(value, line)))
        if entries or "-" in tag[1] or not tag[1].islower():
            uses.append(f.Call(f.Name(TEMPLATE), [f.Text(tag[1]), f.Record(entries)], {}, line))
    return f.Function("", 1, line, [], f.Block(uses))


def _expression(written: str, line: int) -> f.Expr:
    """The names that it uses; for an address, the text that it builds."""
    if "/" in written and ("'" in written or "`" in written):
        pieces = re.findall(r"'([^']*)'|[`}]([^`$]*)|([\w$.]+)", written)
        return f.Join([f.NOTHING if name else f.Text(quoted or between, line) for quoted, between, name in pieces])
    chains: list[f.Expr] = []
    for chain in _CHAIN.findall(written):
        first, *members = chain.split(".")
        found: f.Expr = f.Name(first)
        for member in members:
            found = f.Member(found, member)
        chains.append(found)
    return chains[0] if len(chains) == 1 else f.Items(chains)
