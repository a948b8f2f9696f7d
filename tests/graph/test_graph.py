import pytest

from tests.graph import shop
from tests.graph.conftest import ask

# In each language `checkout` calls one of two methods named `save`, which only the declared type tells apart.
LANGUAGES = {
    "python": {
        "store.py": "class Orders:\n    def save(self): print(1)\nclass Carts:\n    def save(self): print(2)\n",
        "main.py": "from store import Orders as O\ndef checkout(orders: O): orders.save()\ndef run(): checkout(x)\n",
    },
    "java": {
        "a/Store.java": "package a; public interface Store { void save(); }",
        "a/Orders.java": "package a; public class Orders implements Store { public void save() {} }",
        "a/Carts.java": "package a; public class Carts { public void save() {} }",
        "b/Main.java": "package b; import a.*; class Main { Store store; void checkout() { store.save(); } }",
    },
    "typescript": {
        "store.ts": "export class Orders { save() {} }\nexport class Carts { save() {} }",
        "index.ts": 'export * from "./store.js";',
        "main.ts": 'import { Orders } from ".";\nclass Main { constructor(private o: Orders) {}\n'
        "checkout() { this.o.save(); } }",
    },
    "javascript": {
        "store.js": "class Orders { save() {} }\nclass Carts { save() {} }\nmodule.exports = { Orders, Carts };",
        "Main.vue": '<template><p/></template>\n<script>\nconst { Orders } = require("./store");\n'
        "export default { methods: { checkout() { new Orders().save(); } } };\n</script>",
    },
    "go": {
        "go.mod": "module example.com/shop\n",
        "store/types.go": "package store\ntype Orders struct{}\ntype Carts struct{}\n"
        "type Store interface { save(); open() }\n",
        "store/save.go": "package store\nfunc (o *Orders) save() {}\nfunc (o *Orders) open() {}\n"
        "func (c Carts) save() {}\n",
        "main.go": 'package main\nimport "example.com/shop/store"\nfunc checkout(s store.Store) { s.save() }\n',
    },
}


@pytest.mark.parametrize("language", LANGUAGES)
async def test_calls_resolve_by_import_and_declared_type(mapped, language):
    async with mapped(LANGUAGES[language]).open() as gateway:

        async def names(symbol, direction):
            found = await ask(gateway, "graph.trace_calls", symbol=symbol, direction=direction)
            return [each["name"] for each in found]

        assert any(name.endswith("checkout") for name in await names("Orders.save", "callers"))
        assert await names("Carts.save", "callers") == []
        callees = await names("checkout", "callees")
        assert "Orders.save" in callees and "Carts.save" not in callees


async def test_namesakes_are_listed_and_never_guessed(mapped):
    async with mapped(shop.API).open() as gateway:
        found = (await gateway.invoke("graph.find_symbol", {"name": "cancel"})).items
        assert sorted(item.object_id for item in found) == ["app/orders.py:cancel", "app/service.py:cancel"]
        refused = await gateway.invoke("graph.trace_calls", {"symbol": "cancel"})
        assert refused.error.code == "invalid_arguments" and "app/service.py:cancel" in refused.error.message
        for chosen in (
            {"symbol": "app/service.py:load"},
            {"symbol": "service.py:load"},
            {"symbol": "service.load"},
            {"symbol": "load", "path": "app/service.py"},
        ):
            callers = await ask(gateway, "graph.trace_calls", depth=1, **chosen)
            assert sorted((each["name"], each["line"]) for each in callers) == [("cancel", 10), ("read", 18)]
        assert "`cancel`" in (await gateway.invoke("graph.get_impact", {"symbol": "cancell"})).error.message


async def test_impact_reaches_routes_and_pages_and_is_never_low_for_want_of_evidence(mapped):
    blind = {"app/jobs.py": "def nightly(thing):\n    thing.statuses()\n"}
    async with mapped(shop.API | blind, shop.WEB).open() as gateway:
        (found,) = await ask(gateway, "graph.get_impact", symbol="service.cancel")
        assert (found["risk"], found["pages"]) == ("low", ["src/Order.tsx"])
        assert found["routes"] == ["DELETE /api/v1/orders/{order_id}"]
        assert (await ask(gateway, "graph.get_impact", symbol="unused"))[0]["risk"] == "unknown"
        (found,) = await ask(gateway, "graph.get_impact", symbol="service.statuses")
        assert found["risk"] == "unknown" and found["unresolved"][0].startswith("app/jobs.py:2")
