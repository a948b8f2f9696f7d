import asyncio
import shutil

import pytest

from grantline.connectors import cards, context
from grantline.connectors.docs import folder
from tests.docs.shelf import card, timeless
from tests.support.repository import Repository

SEARCHES = ("knowledge_card.search", "context.search")


async def test_only_reviewed_and_promoted_cards_are_served(shelf):
    statuses = ("reviewed", "promoted", "draft", "deprecated", "unreviewed", "[reviewed, draft]")
    files = {f"{at}.md": card("quokka", status) for at, status in enumerate(statuses)}
    reader = await shelf.write(files | {"README.md": "quokka"}, "cards").open()
    for name in SEARCHES:
        assert await reader.ids("quokka", name) == ["0.md", "1.md"]
    hit = (await reader.hits("quokka", SEARCHES[0]))[0]
    assert hit.object_type == "knowledge_card" and hit.evidence_url_or_path == "0.md#L7-L7"
    assert (
        hit.fields.items()
        >= {"status": "reviewed", "scopes": ["team"], "owner": "payments", "reviewer": "risk"}.items()
    )
    assert await reader.text("0.md", "knowledge_card.get") == "quokka\n"
    assert await reader.error("context.get_document", id="2.md") == "not_found"
    shelf.write({"0.md": card("quokka", "deprecated"), "2.md": card("quokka")}, "cards")
    assert await reader.ids("quokka", SEARCHES[0]) == ["1.md", "2.md"]


async def test_front_matter_is_read_as_people_type_it(shelf):
    forms = [
        "Status: Reviewed\nSCOPE: Team",
        "status: 'reviewed'  # at last\nscopes: [team]\nupdated: 2026-13-45",
        "status:\treviewed \n\nscope:\n  - team",
    ]
    shelf.write({f"{at}.md": f"\n--- \n{form}\n---\nquokka" for at, form in enumerate(forms)}, "cards")
    assert await (await shelf.open("dev")).ids("quokka", SEARCHES[0]) == ["0.md", "1.md", "2.md"]


@pytest.mark.parametrize("under", ["cards", "docs"])
async def test_a_scope_that_is_unclear_is_closed_and_only_the_owner_is_told(shelf, under):
    forms = [
        "scope：restricted\n---",
        "scope:restricted\n---",
        "scope: restricted\ntitle: a: b\n---",
        "meta:\n  scope: restricted\n---",
        "scope: restricted",
        "scope: restricted\nscope: team\n---",
        "scope: [team, restricted]\n---",
    ]
    shelf.write({f"CANARY{at}.md": f"---\nstatus: reviewed\n{form}\nquokka" for at, form in enumerate(forms)}, under)
    shelf.write({"CANARY.md": "---\nstatus: reviewed\nscpoe: restricted\n---\nquokka"}, "cards")
    assert "CANARY" not in timeless(await (await shelf.open("dev")).ok("context.search", query="quokka"))
    owner = await shelf.open()
    assert "needs a `status` and a `scope`" in (await owner.call("knowledge_card.get", id="CANARY.md")).error.message
    assert "front matter" in (await owner.call("context.get_document", id="CANARY0.md")).error.message


@pytest.mark.parametrize(
    "form",
    [
        '+++\n{} = "restricted"\n+++',
        "---yaml\n{}: restricted\n---",
        "----\n{}: restricted\n----",
        "<!--\nLicensed under the usual terms.\n-->\n<!-- generated -->\n\n---\n{}: restricted\n---",
        "<<<<<<< HEAD\n---\n{}: restricted\n---\n=======\n# Pay\n>>>>>>> other",
        "<<<<<<< HEAD\n# Pay\n=======\n---\n{}: restricted\n---\n>>>>>>> other",
        "---\n<<<<<<< HEAD\nowner: pay\n---\nOne\n=======\n{}: restricted\n---\nTwo\n>>>>>>> other",
    ],
)
async def test_a_scope_in_what_only_looks_like_front_matter_closes_the_document(shelf, form):
    shelf.write({f"{key}.md": f"{form.format(key)}\nquokka\n\nScope: all of it" for key in ("scope", "title")})
    assert await (await shelf.open("dev")).ids("quokka") == ["title.md"]
    assert "front matter" in (await (await shelf.open()).call("docs.get_document", id="scope.md")).error.message


async def test_what_is_out_of_scope_changes_nothing_that_a_team_user_sees(shelf, caplog):
    for under in ("docs", "cards"):
        shelf.write({f"{at}.md": card(f"refund {'policy ' * at}退款") for at in range(4)}, under)
    dev = await shelf.open("dev")

    async def all_that_dev_sees():
        seen = []
        for name in (*SEARCHES, "docs.search"):
            for query in ("refund policy", "退款", "merger", "refund merger"):
                seen += [await dev.call(name, query=query, limit=limit) for limit in (3, 4, 8)]
        for name in ("knowledge_card.get", "context.get_document", "docs.get_document", "docs.list_versions"):
            seen += [await dev.call(name, id=id) for id in ("closed/0.md", "closed", "closed/broken.md")]
        return [(timeless(result), len(result.page.next_cursor or "")) for result in seen]

    before = await all_that_dev_sees()
    secret = card("# CANARY merger\nrefund refund policy 退款", scope="restricted", owner="CANARY", reviewer="CANARY")
    for under in ("docs", "cards"):
        shelf.write({f"closed/{at}.md": secret for at in range(30)} | {"closed/broken.md": secret[:40]}, under)
    shelf.write({"draft.md": card("CANARY refund", "draft"), "CANARY.md": b"\0\0\0"}, "cards")
    assert await all_that_dev_sees() == before
    assert await (await shelf.open("counsel")).ids("merger", "context.search", limit=2) == [
        "closed/0.md",
        "closed/1.md",
    ]
    assert "CANARY" not in f"{shelf.project.ledger()}{caplog.text}"


async def test_requested_scopes_only_narrow(shelf):
    shelf.write({"team.md": card("quokka"), "closed.md": card("quokka", scope="restricted")}, "cards")
    dev, counsel, owner = [await shelf.open(user) for user in ("dev", "counsel", None)]
    for name in SEARCHES:
        refusals = [await dev.call(name, query="quokka", scopes=["team", scope]) for scope in ("restricted", "absent")]
        assert refusals[0].error == refusals[1].error and refusals[0].error.code == "denied"
        for reader in (counsel, owner):
            assert sorted(await reader.ids("quokka", name)) == ["closed.md", "team.md"]
            assert await reader.ids("quokka", name, scopes=["team"]) == ["team.md"]
            assert await reader.ids("quokka", name, scopes=[]) == []


async def test_a_field_that_a_role_hides_is_not_in_the_text_or_the_index(shelf):
    dev = await shelf.write({"a.md": card("quokka", reviewer="CANARY")}, "cards").open(
        "dev", role='hide = ["reviewer"]'
    )
    assert "CANARY" not in timeless(await dev.ok("context.get_document", id="a.md"))
    assert await dev.ids("CANARY", "context.search") == []


async def test_no_other_resource_shows_the_cards(shelf):
    Repository(shelf.project.folder).commit({"cards/a.md": card("quokka", "draft"), "b.md": "quokka"})
    whole = '[resources.{}]\nkind = "{}"\npath = "."\naccess = "both"\nallow = ["read"]\n'
    reader = await shelf.open(more=whole.format("repo", "git") + whole.format("all", "folder"))
    assert await reader.ids("quokka", resource="all") == ["b.md"]
    assert [hit.fields["path"] for hit in await reader.hits("quokka", "code.search")] == ["b.md"]


async def test_reindex_is_for_governance_and_tells_nothing_of_the_cards(shelf):
    shelf.write({"CANARY.md": card("CANARY quokka", owner="CANARY", reviewer="CANARY")}, "cards")
    assert await (await shelf.open("dev")).error("knowledge_card.reindex") == "unknown_capability"
    steward = await shelf.open("steward")
    await steward.ids("quokka", SEARCHES[0])
    (cached,) = shelf.project.state.glob("cache/*/cards/*/*/*")
    cached.write_bytes(b"stale")
    first = await steward.ok("knowledge_card.reindex")
    async with asyncio.timeout(30):
        while not cached.exists():
            await asyncio.sleep(0.01)
    assert b"quokka" in cached.read_bytes()
    second = await steward.ok("knowledge_card.reindex")
    assert first.items[0].fields["index"] == "queued" and first.action.id != second.action.id
    assert "CANARY" not in timeless(first)
    assert await steward.ids("quokka", SEARCHES[0]) == ["CANARY.md"]


async def test_init_finds_documents_cards_and_a_context_over_them(shelf):
    def proposed():
        kinds = (folder.connector, cards.connector, context.connector)
        return {each.name: each.settings for kind in kinds for each in kind.detect(shelf.project.folder)}

    shelf.write({"a.md": "no front matter"}, "cards")
    assert proposed() == {}
    shutil.rmtree(shelf.cards)
    shelf.write({"a.md": "text", "knowledge-cards/a.md": card("text")})
    assert proposed() == {
        "docs": {"path": "docs"},
        "cards": {"path": "docs/knowledge-cards"},
        "context": {"sources": ["docs", "cards"]},
    }
