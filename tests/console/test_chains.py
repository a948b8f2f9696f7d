from itertools import combinations

from grantline.surfaces.console.drawing import BOX_HEIGHT, laid_out
from grantline.surfaces.diagrams import Diagram, Edge, Node
from tests.console.desk import console
from tests.support.repository import Repository

MAP = """
[resources.repo]
kind = "git"
path = "."
access = "tool"
allow = ["read"]
[resources.map]
kind = "codemap"
repos = ["repo"]
access = "tool"
allow = ["read"]
[users.dev1]
"""
API = """
import sqlite3
from fastapi import FastAPI

app = FastAPI()

@app.post("/orders/a&b/{id}")
def close_order(id: int):
    sqlite3.connect("shop.db").execute("UPDATE orders SET status = 'closed' WHERE id = ?", [id])
"""


async def test_a_tables_chain_is_drawn_for_those_who_may_trace_it(project):
    Repository(project.folder).commit({"api.py": API})
    async with console(project, MAP) as gateway:
        owner = await gateway.visitor("owner")
        page = await owner.get("/map", params={"kind": "table", "name": "orders status"})
        drawing = page.text.partition('class="drawing"')[2].partition("</svg>")[0]

        assert all(f">{label}</text>" in drawing for label in ("POST /orders/a&amp;b/{id}", "close_order", "orders"))
        assert drawing.count('class="curve write"') == 1
        assert "Did you mean orders" in await owner.read("/map", kind="table", name="ordres")
        assert (await (await gateway.visitor("dev1")).get("/map?kind=table&name=orders")).status_code == 404


def test_boxes_never_overlap_and_tables_come_last_even_with_recursion():
    kinds = {"r": "route", "a": "function", "b": "function", "c": "function", "t": "table", "u": "table"}
    edges = [Edge(*pair) for pair in ("ra", "ab", "ba", "bb", "ac", "at", "bu")]

    drawing = laid_out(Diagram([Node(name, kind, name * 50, None) for name, kind in kinds.items()], edges))

    at = {box.node.id: box for box in drawing.boxes}
    assert len(drawing.curves) == len(edges)
    assert at["t"].x == at["u"].x > max(at[name].x for name in "rabc") and at["r"].x < at["a"].x < at["c"].x
    for one, other in combinations(drawing.boxes, 2):
        assert abs(one.y - other.y) > BOX_HEIGHT or abs(one.x - other.x) > one.width
