"""The chain of a page, a route or a table as nodes and edges, for the command line and the console to draw."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from grantline.contract.result import Item

_SHAPES = {"page": '(["{}"])', "route": '{{{{"{}"}}}}', "table": '[("{}")]', "unresolved": '>"{}"]'}
_ARROWS = {"": "-->", "read": "-->|reads|", "write": "==>|writes|", "indirect": "-.->|indirect|", "unresolved": "-.->"}


class Node(msgspec.Struct, frozen=True):
    id: str
    kind: str
    """page, caller, route, function, table or unresolved."""
    label: str
    evidence: str | None


class Edge(msgspec.Struct, frozen=True):
    source: str
    target: str
    kind: str = ""
    """Into a table: read, write or indirect."""


class Diagram(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]


def diagram(routes: Iterable[Item], *, with_pages: bool = True) -> Diagram:
    """From the items of `link.trace_route`, `link.trace_page` or `link.trace_table`."""
    nodes: dict[tuple[str, str, str | None], Node] = {}
    edges: dict[Edge, None] = {}

    def node(kind: str, label: str, evidence: str | None = None) -> str:
        return nodes.setdefault((kind, label, evidence), Node(f"n{len(nodes)}", kind, label, evidence)).id

    for item in routes:
        fields = item.fields
        route = node("route", item.object_id, item.evidence_url_or_path)
        fronts = [("page", each) for each in fields["pages"]] or [("caller", each) for each in fields["callers"]]
        for kind, file in fronts if with_pages else ():
            edges[Edge(node(kind, file, file), route)] = None
        drawn: dict[int | None, str] = {None: node("function", fields["handler"]["name"], item.evidence_url_or_path)}
        edges[Edge(route, drawn[None])] = None
        for at, hop in enumerate(fields["hops"]):
            if hop["kind"] in _ARROWS:
                edges[Edge(drawn[hop.get("after")], node("table", hop["name"]), hop["kind"])] = None
            elif hop["kind"] == "handler":
                drawn[at] = drawn[None]
            elif hop["kind"] == "call":
                drawn[at] = node("function", hop["name"], f"{hop['file']}#L{hop['line']}")
                edges[Edge(drawn[hop.get("after")], drawn[at])] = None
        for reason in fields["unresolved"]:
            unresolved = node("unresolved", reason.rpartition("/")[2], reason.partition(": ")[0])
            edges[Edge(route, unresolved, "unresolved")] = None
    return Diagram(list(nodes.values()), list(edges))


def page_diagram(page: str, routes: Iterable[Item]) -> Diagram:
    """With that page alone at its start, and not the others that share its routes."""
    nodes, edges = diagram(routes, with_pages=False)
    starts = [Edge("page", node.id) for node in nodes if node.kind == "route"]
    return Diagram([Node("page", "page", page, None), *nodes], starts + edges)


def mermaid(drawn: Diagram) -> str:
    def quoted(label: str) -> str:
        return re.sub(r"[^\w /.:{}()\[\]?*-]", lambda character: f"#{ord(character[0])};", label)

    nodes = (f"  {node.id}" + _SHAPES.get(node.kind, '["{}"]').format(quoted(node.label)) for node in drawn.nodes)
    edges = (f"  {edge.source} {_ARROWS[edge.kind]} {edge.target}" for edge in drawn.edges)
    return "\n".join(("flowchart LR", *nodes, *edges))
