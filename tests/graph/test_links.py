import msgspec
import pytest

from tests.graph import shop
from tests.graph.conftest import ask, route, tables
from tests.support.project import pages


@pytest.fixture
def both(mapped):
    return mapped(shop.API, shop.WEB)


async def test_a_route_leads_to_its_pages_and_tables_across_two_repositories(both):
    async with both.open() as gateway:
        result = await gateway.invoke(
            "link.trace_route", {"method": "delete", "path": "http://localhost/api/v1/orders/7?a=1"}
        )
        assert result.source.version == f"api@{both.commits[0]} web@{both.commits[1]}"
        found = result.items[0].fields
        assert (found["method"], found["path"]) == ("DELETE", "/api/v1/orders/{order_id}")
        assert found["handler"] == {"name": "cancel", "file": "app/orders.py", "line": 22, "repo": "api"}
        assert (found["callers"], found["pages"]) == (["src/client/orders.ts"], ["src/Order.tsx"])
        assert (found["reads"], found["writes"]) == (["orders"], ["order_lines", "orders"])
        hops = [(hop["kind"], hop["name"], hop["file"], hop["line"]) for hop in found["hops"]]
        assert hops[0] == ("request", "cancelOrder", "src/client/orders.ts", 3)
        assert {("call", "load", "app/service.py", 7), ("read", "orders", "app/service.py", 8)} <= set(hops)

        assert await tables(gateway, "GET /api/v1/orders/:id") == ("orders", "", "users")
        assert (await route(gateway, "GET /orders/statuses"))["handler"]["name"] == "statuses"
        wrong = await gateway.invoke("link.trace_route", {"method": "PUT", "path": "/health"})
        assert wrong.error.code == "not_found" and "takes GET" in wrong.error.message


async def test_no_table_and_could_not_resolve_are_different_answers(both):
    async with both.open() as gateway:
        none = (await gateway.invoke("link.trace_route", {"path": "/health"})).items[0]
        assert (none.summary, none.fields["unresolved"]) == ("touches no table", [])
        blind = (await gateway.invoke("link.trace_route", {"path": "POST /api/v1/orders/import"})).items[0]
        assert blind.summary == "its tables could not be resolved"
        assert blind.fields["unresolved"][0].startswith("app/orders.py:27: ")


async def test_a_page_gives_the_routes_that_it_uses_and_not_those_that_it_imports(both):
    async with both.open() as gateway:
        for name in ("src/Order.tsx", "Order.tsx", "/shop/orders/9"):
            result = await gateway.invoke("link.trace_page", {"path": name})
            assert sorted(item.fields["method"] for item in result.items) == ["DELETE", "GET"]
            assert result.notes == ["Unresolved: src/client/orders.ts:5: no route matches GET /refunds."]
        board = await ask(gateway, "link.trace_page", path="/shop/board")
        assert [each["path"] for each in board] == ["/api/v1/orders/statuses"]
        assert (await gateway.invoke("link.trace_page", {"path": "Nowhere.tsx"})).error.code == "not_found"


async def test_a_column_leads_back_to_the_pages_that_would_break(both):
    async with both.open() as gateway:

        async def pages(**arguments):
            return {page for each in await ask(gateway, "link.trace_table", **arguments) for page in each["pages"]}

        assert await pages(table="ORDERS", column="status") == {"src/Order.tsx", "src/Board.tsx"}
        assert await pages(table="public.orders", column="note") == {"src/Order.tsx"}
        result = await gateway.invoke("link.trace_table", {"table": "users"})
        assert result.notes == ["1 other routes have unresolved parts, and may touch it too."]
        for arguments, hint in (
            ({"table": "ordres"}, "`orders`"),
            ({"table": "orders", "column": "stats"}, "`status`"),
        ):
            assert hint in (await gateway.invoke("link.trace_table", arguments)).error.message


async def test_a_long_answer_comes_in_brief_pages_of_which_the_first_sums_up_all(mapped):
    api = "from fastapi import FastAPI\napp = FastAPI()\n" + "".join(
        f'@app.get("/r{n}")\ndef r{n}(db): db.execute("select a from t{n} join common on 1 = 1")\n' for n in range(30)
    )
    view = "<script setup>\n" + "".join(f'fetch("/r{n}");\n' for n in range(30)) + "</script>\n"
    routes = ",".join(f'{{ path: "/v{n}", component: () => import("./V{n}.vue") }}' for n in range(8))
    router = f'import {{ createRouter }} from "vue-router";\ncreateRouter({{ routes: [{routes}] }});\n'
    project = mapped({"api.py": api, "router.js": router} | {f"V{n}.vue": view for n in range(8)})
    async with project.open() as gateway:
        by_page = await pages(gateway, "link.trace_page", {"path": "V7.vue"})
        by_table = await pages(gateway, "link.trace_table", {"table": "common"})
        for results in (by_page, by_table):
            assert [item.object_id for each in results for item in each.items] == [
                f"GET /r{n}" for n in sorted(range(30), key=str)
            ]
            assert all(len(msgspec.json.encode(each)) < 5500 for each in results)
        assert all(f" t{n}" in by_page[0].notes[-1] for n in range(30))
        assert all(f" V{n}.vue" in by_table[0].notes[-1] for n in range(8))
        assert by_page[0].items[0].fields["pages"] == [f"V{n}.vue" for n in (0, 1, 2, 3, 7)]
        assert all("link.trace_route gives them all" in each.notes[0] for each in by_page)
        assert len(await ask(gateway, "link.trace_table", table="common", limit=50)) == 30


async def test_a_log_line_or_a_stack_trace_leads_to_its_statement_author_route_and_page(both):
    trace = """Traceback (most recent call last):
  File "/srv/app/orders.py", line 23, in cancel
  File "/srv/app/service.py", line 12, in cancel
  File "/usr/lib/site-packages/sqlalchemy/service.py", line 8, in get
KeyError: 7"""
    async with both.open() as gateway:
        for message in ("2027-01-02 09:00:01 WARNING Order 1001 was cancelled after 12 days", trace):
            (found,) = await ask(gateway, "link.trace_log", message=message)
            assert (found["file"], found["line"], found["name"]) == ("app/service.py", 12, "cancel")
            assert found["statement"].startswith("log.warning(")
            assert (found["author"], found["commit"]) == ("Test Author", both.commits[0])
            assert (found["routes"], found["pages"]) == (["DELETE /api/v1/orders/{order_id}"], ["src/Order.tsx"])
        assert (await gateway.invoke("link.trace_log", {"message": "Order shipped"})).error.code == "not_found"


def test_the_command_draws_the_chain_as_mermaid(both):
    done = both.run("map", "route", "DELETE", "/api/v1/orders/7")
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert lines[:3] == ["flowchart LR", '  n0{{"DELETE /api/v1/orders/{order_id}"}}', '  n1(["src/Order.tsx"])']
    assert "  n1 --> n0" in lines and sum("==>|writes|" in line for line in lines) == 2
    drawn = both.json("map", "page", "Board.tsx")
    assert [node["kind"] for node in drawn["nodes"]] == ["page", "route", "function", "table"]
    assert both.run("map", "table", "nothing").returncode == 1


def test_a_name_stays_text_in_a_diagram():
    from grantline.surfaces.diagrams import Diagram, Node, mermaid

    text = mermaid(Diagram([Node("n0", "function", 'a"]\nclick <b>', None)], []))
    assert text == 'flowchart LR\n  n0["a#34;]#10;click #60;b#62;"]'
