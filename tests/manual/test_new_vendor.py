"""The manual's vendor, against a stand-in for it."""

from grantline.testing import check_contract, register
from scripts.examples import ROOT, examples
from tests.support.faults import Rig, ids
from tests.support.standin import Reply, StandIn, route


class FakeAcme(StandIn):
    def __init__(self):
        super().__init__()
        self.cards = {}
        for board in ("shop", "hr", "shop", "shop"):
            self.add(board=board, name="Refunds")

    def add(self, **card):
        id = f"c{len(self.cards)}"
        self.cards[id] = {"id": id, "column": "Doing", "url": f"https://acme.example/{id}", "changed": 10**9} | card
        return self.cards[id]

    @route("GET", "/cards")
    def search(self, request):
        """Of every board, so that only the family's own limit keeps `hr` out."""
        found = [card for card in self.cards.values() if request.query["text"] in card["name"]]
        return found[int(request.query["skip"]) :][: int(request.query["take"])]

    @route("POST", "/cards", writes=True)
    def create(self, request):
        return self.add(**request.json)

    @route("GET", "/cards/{id}")
    @route("PATCH", "/cards/{id}", writes=True)
    def card(self, request, id):
        if id not in self.cards:
            return Reply(404)
        self.cards[id] |= request.json or {}
        return self.cards[id]


async def test_one_module_makes_a_whole_tracker(project):
    ((_, source),) = examples(ROOT / "docs/new-vendor.md")
    exec(source, module := {"__name__": __name__})
    register("acme_tracker", module["connector"])
    calls = {
        "project.search_tasks": {"query": "Refunds"},
        "project.get_task": {"id": "c0"},
        "project.create_task": {"title": "Gift cards"},
        "project.update_task": {"id": "c0", "status": "Done"},
    }

    async with FakeAcme() as acme:
        async with Rig(project, acme, 'kind = "acme_tracker"\nprojects = ["shop"]', None).open() as gateway:
            assert ids(await gateway.invoke("project.search_tasks")) == ["c0", "c2", "c3"]
            assert (await gateway.invoke("project.get_task", {"id": "c1"})).error.code == "not_found"
        await check_contract(project.config, "source", calls)

    assert (acme.cards["c0"]["column"], acme.cards["c4"]["name"]) == ("Done", "Gift cards")
