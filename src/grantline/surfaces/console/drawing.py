"""Lays a chain out in columns, from left to right. A line that passes a column gets a lane between its boxes."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from grantline.surfaces.diagrams import Diagram, Node

BOX_HEIGHT = 46
_ROW, _LANE, _GAP = 62, 14, 48
_LETTER, _PADDING, _MAX_LETTERS = 7.3, 26, 34


class Box(NamedTuple):
    node: Node
    label: str
    note: str
    x: int
    y: int
    width: int


class Drawing(NamedTuple):
    boxes: list[Box]
    curves: list[tuple[str, str]]
    """An edge's kind, and its path."""
    width: int
    height: int


class _Place(NamedTuple):
    left: int
    right: int
    middle: int


def laid_out(drawn: Diagram) -> Drawing:
    nodes, ranks = {node.id: node for node in drawn.nodes}, _ranks(drawn)
    ways = []
    for edge in drawn.edges:
        passed = range(ranks[edge.source] + 1, ranks[edge.target])
        lanes = {f"{edge.source} {edge.kind} {rank}": rank for rank in passed}  # like lines share theirs
        ranks |= lanes
        ways.append((edge.kind, [edge.source, *lanes, edge.target]))
    before: dict[str, list[str]] = defaultdict(list)
    for source, target in (step for _, way in ways for step in pairwise(way)):
        before[target].append(source)
    columns = [[each for each in ranks if ranks[each] == rank] for rank in sorted(set(ranks.values()))]
    rooms = {each: _ROW if each in nodes else _LANE for each in ranks}
    height = max((sum(rooms[each] for each in column) for column in columns), default=0)

    places: dict[str, _Place] = {}
    boxes, left = [], 1
    for column in columns:
        # Each beside those that lead to it, so that few lines cross.
        column.sort(key=lambda each: fmean([places[one].middle for one in before[each] if one in places] or [0]))
        words = {each: (_short(nodes[each].label), _short(_note(nodes[each]))) for each in column if each in nodes}
        width = round(_LETTER * max(max(len(label), len(note) * 0.9) for label, note in words.values())) + _PADDING
        top = (height - sum(rooms[each] for each in column)) // 2
        for each in column:
            places[each] = _Place(left, left + width, top + rooms[each] // 2)
            if each in nodes:
                boxes.append(Box(nodes[each], *words[each], left, places[each].middle - BOX_HEIGHT // 2, width))
            top += rooms[each]
        left += width + _GAP
    curves = [(kind, _curve([places[each] for each in way])) for kind, way in ways]
    return Drawing(boxes, curves, left - _GAP + 1, height)


def _ranks(drawn: Diagram) -> dict[str, int]:
    """Each node's column: after all that lead to it, as far as recursion allows, and tables last."""
    before: dict[str, set[str]] = {node.id: set() for node in drawn.nodes}
    for edge in drawn.edges:
        before[edge.target].add(edge.source)
    while True:
        try:
            order = list(TopologicalSorter(before).static_order())
            break
        except CycleError as recursion:
            *_, caller, callee = recursion.args[1]
            before[callee].remove(caller)
    kinds, ranks = {node.id: node.kind for node in drawn.nodes}, dict[str, int]()
    for each in order:
        ranks[each] = max((ranks[earlier] + 1 for earlier in before[each]), default=int(kinds[each] == "route"))
    last = max((rank + 1 for each, rank in ranks.items() if kinds[each] != "table"), default=0)
    return {each: last if kind == "table" else ranks[each] for each, kind in kinds.items()}


def _curve(way: list[_Place]) -> str:
    bend = _GAP // 2
    return "".join(
        f"{'L' if at else 'M'}{start.right} {start.middle}"
        f"C{start.right + bend} {start.middle} {end.left - bend} {end.middle} {end.left} {end.middle}"
        for at, (start, end) in enumerate(pairwise(way))
    )


def _note(node: Node) -> str:
    place = node.evidence if node.kind == "function" else None
    return place.rpartition("/")[2].replace("#L", ":") if place else node.kind


def _short(text: str) -> str:
    return text if len(text) <= _MAX_LETTERS else f"{text[:8]}…{text[9 - _MAX_LETTERS :]}"
