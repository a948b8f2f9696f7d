"""Pages on MCP servers, HTTP APIs, signing in to them and writing through them."""

import httpx2
import pytest

from tests.conformance import fixture
from tests.manual import trying
from tests.manual.reader import follows
from tests.oauth.world import SECRET, world_of
from tests.openapi.store import Store
from tests.openapi.test_real import gitea  # noqa: F401
from tests.support import oidc

ISSUE = ("tracker.get_issue", {"id": 7})


@follows("docs/mcp-servers.md")
def test_a_reader_puts_mcp_servers_behind_the_gateway(reader):
    reader.has_a_project()
    wiki = reader.starts(fixture.serving(reader.machine.home / "wiki", "http"))
    reader.connects("wiki", wiki.url)
    reader.writes |= {"{ search =": "{ test_simple_text =", "review_*": "test_simple_*"}
    reader.writes |= {"wiki://handbook/*": "test://static-*", "wiki://people/{name}": "test://template/{id}/data"}
    reader.reads |= {"tracker": ISSUE, "wiki": ("wiki.test_simple_text", {})}
    reader.follow(until="prompts =")
    reader.tries()
    reader.reads["wiki"] = ("wiki.prompt:test_simple_prompt", {})
    reader.follow()
    assert reader.calls("wiki.template:test://template/{id}/data", {"id": "7"})["status"] == "ok"


@follows("docs/writes.md")
def test_a_reader_decides_on_writes(reader):
    reader.has_a_project()
    hooks = reader.starts(Store())
    reader.writes |= {"orders-test.db": "orders.db", "https://hooks.example.com/grantline": f"{hooks.url}/v1"}
    reader.reads["tracker"] = ISSUE

    def draft(id):
        return reader.calls("tracker.update_task", {"id": id})["action"]["id"]

    reader.follow(until="grantline actions list")
    reader.tries()
    reader.writes["ACTION_ID"] = draft(1)
    reader.follow(until="grantline actions reject")
    reader.writes["ACTION_ID"] = draft(2)
    reader.follow()
    assert draft(3) in hooks.applied[-1].body.decode()


def follow_to_a_webhook(reader, api):
    reader.connects("billing", f"{api.url}/v1")
    reader.connects("deploys", f"{api.url}/v1", "whsec_" + "c2VjcmV0" * 4)
    reader.writes["/invoices/"] = "/orders/"
    reader.reads["billing"] = ("billing.get_invoice", {"number": 7})
    reader.follow()
    reader.run(f"grantline actions approve {reader.calls('deploys.announce', {'version': 'v1.2'})['action']['id']}")
    assert api.applied[-1].json == {"version": "v1.2", "type": "release.ready"}


@follows("docs/openapi.md")
def test_a_reader_serves_an_api_with_and_without_its_document(reader):
    reader.has_a_project()
    api = reader.starts(Store())
    reader.connects("forge", f"{api.url}/v1", document=f"{api.url}/v1/spec")
    reader.writes |= {"repoGet*": "get*", "issueCreateComment": "createOrder", "issueListIssues": "listOrders"}
    reader.writes |= {', repo = "api"': "", '{"state": "open"}': "{}", 'id = "number"': 'id = "id"'}
    reader.reads["forge"] = ("forge.getOrder", {"id": "7"})
    follow_to_a_webhook(reader, api)


@pytest.mark.slow
@follows("docs/openapi.md")
def test_the_page_on_apis_holds_word_for_word_on_a_real_gitea(reader, gitea):  # noqa: F811
    reader.has_a_project()
    url, token = gitea
    for path, body in {"user/repos": {"name": "api"}, "repos/shop/api/issues": {"title": "Refund fails"}}.items():
        httpx2.post(f"{url}/api/v1/{path}", json=body, headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    reader.connects("forge", f"{url}/api/v1", token, document=f"{url}/swagger.v1.json")
    reader.reads["forge"] = ("forge.repoGet", {"owner": "shop", "repo": "api"})
    follow_to_a_webhook(reader, reader.starts(Store()))


@follows("docs/oauth.md")
def test_a_reader_signs_in_to_sources(reader):
    world = reader.starts(world_of(reader.starts(oidc.provider())))
    reader.writes["https://id.example.com"] = world.issuer
    reader.has_a_project()
    reader.machine.write("~/.config/shop/oauth-client", SECRET)
    for name in ("wiki", "mail", "orders"):
        reader.connects(name, f"{world.site}/mcp")
        reader.reads[name] = (f"{name}.whoami", {})
    reader.writes |= {"search =": "whoami =", '"get_*"': "whoami", "mail.read": "gateway"}
    reader.writes["login wiki"] = "login wiki --port 0"
    # This source names a server on another port, and has no default scope. The page says to add both.
    reader.writes['"authorization_code" }'] = (
        f'"authorization_code", issuer = "{world.issuer}", scopes = ["gateway"] }}'
    )

    def consent(terminal):
        httpx2.get(world.consent(terminal.wait_for(r"(?m)^(http\S+)\n")[1], "ada"))
        reader.sees(terminal, shown=["owner is signed in"])

    def sign_in(resource):
        reader.terminal.start(f"grantline login {resource} --port 0")
        consent(reader.terminal)

    consent(reader.leaves_running("grantline login"))
    reader.follow(until="grantline logout")
    reader.tries()
    reader.follow(until="[resources.mail]")
    sign_in("wiki")

    reader.writes['"grantline"'] = '"gate-public"'
    reader.follow(until="[resources.orders]")
    trying.command(reader.machine.project, "pin", "--yes")
    sign_in("mail")

    reader.writes['"grantline"'] = '"gate"'
    reader.writes['audience = "orders"'] = 'audience = "orders"\nscopes = ["gateway"]'
    reader.follow()
