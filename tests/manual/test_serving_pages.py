"""Pages for whoever serves a team."""

import asyncio

import httpx2

from tests.browser.conftest import running
from tests.logs.standins import FakeOpenSearch
from tests.manual.reader import follows
from tests.operations.harness import bearer
from tests.support import oidc
from tests.support.project import Project
from tests.support.surfaces import served
from tests.support.tls import Authority
from tests.support.upstream import until


def serving(reader):
    """The page's next `serve`, on a free port. Gives its terminal and its address."""
    reader.writes["grantline serve"] = "grantline serve --port 0"
    terminal = reader.leaves_running("grantline serve")
    return terminal, terminal.wait_for(r"(https?://[\d.]+:\d+)\S*/mcp")[1]


def stop(reader, terminal):
    terminal.stop()
    reader.sees(terminal)


@follows("docs/bridge.md")
def test_a_reader_bridges_a_laptop_to_a_gateway(reader):
    reader.has_a_project()
    Authority(reader.machine.project).key.rename(reader.machine.project / "server.key")
    reader.writes["0.0.0.0"] = "127.0.0.1"
    server, url = serving(reader)
    reader.writes |= {":8750": f":{httpx2.URL(url).port}", "gateway.example.com": "localhost"}
    reader.follow(until="cat > token")
    reader.terminal.type(reader.last(r"glt_\S+") + "\n\x04")
    reader.follow()

    reader.terminal.start('grantline bridge --config "$PWD/bridge.json"')
    assert reader.terminal.call_over_mcp("db_list_tables", {})["items"]
    stop(reader, server)


@follows("docs/console.md")
def test_a_reader_opens_the_console(reader):
    reader.has_a_project()
    issuer = reader.writes["https://login.example.com"] = reader.starts(oidc.provider()).issuer
    server, url = serving(reader)
    reader.writes["grantline console"] = f"grantline console --url {url}"
    reader.follow(until="[identity]")
    with httpx2.Client(follow_redirects=True) as browser:
        assert "Inbox" in browser.get(reader.last(r"http://\S+")).text
    stop(reader, server)

    reader.follow()
    url = reader.starts(served(Project(reader.machine.project, None))).url
    onward = httpx2.get(f"{url}/console/login").headers["location"]
    assert onward.startswith(issuer) and "client_id=grantline-console" in onward


@follows("docs/policy.md")
def test_a_reader_writes_a_policy(reader):
    reader.has_a_project()
    provider = reader.starts(oidc.provider())
    reader.writes |= {"https://login.example.com": provider.issuer, "engineering": "dev"}
    reader.follow(until="grantline lease issue")
    reader.tries()
    reader.follow(until="LEASE_ID")
    reader.writes["LEASE_ID"] = reader.last(r"lease_[0-9a-f]+")
    reader.follow()
    assert (
        reader.calls("db.seed_rows", {"table": "orders", "rows": [{"total": "1"}] * 21})["status"]
        == "approval_required"
    )
    url = reader.starts(served(Project(reader.machine.project, None))).url
    theirs = bearer(provider.token("dev1", "https://grantline.example.com/mcp"))
    assert httpx2.post(f"{url}/v1/invoke/grep_repo", json={"pattern": "refund"}, headers=theirs).json()["items"]


@follows("docs/operations.md")
def test_a_reader_operates_a_gateway(reader):
    reader.has_a_project()
    collector, siem = reader.starts(running()), reader.starts(FakeOpenSearch())
    collector.routes["/v1/traces"] = ""
    reader.writes |= {"http://collector.internal:4318": collector.url, "https://search.internal:9200": siem.url}
    for name in ("shop", "bank"):
        reader.machine.write(f"{name}/grantline.toml", f'project = "{name}"')
    reader.machine.write("~/siem.login", "writer:the-writers-password")
    reader.run("mkdir -p ~/var/lib/grantline")

    server, url = serving(reader)
    reader.follow(until="metrics_token")
    assert httpx2.get(f"{url}/projects/bank/v1/capabilities", headers=bearer(reader.last(r"glt_\S+"))).is_success
    stop(reader, server)

    reader.follow(until="OTEL_")
    reader.tries()
    server, url = serving(reader)
    reader.run("grantline lease issue")
    httpx2.post(f"{url}/v1/invoke/db.list_tables", headers=bearer(reader.last(r"glt_\S+"))).raise_for_status()
    scraper = bearer((reader.machine.home / "etc/grantline/metrics.token").read_text())
    assert "db.list_tables" in httpx2.get(f"{url}/metrics", headers=scraper).text
    stop(reader, server)
    assert "/v1/traces" in collector.requests

    record = reader.calls("db.list_tables", {}, "--session-id", "run-42")["audit_ref"]
    export = reader.leaves_running("--follow")
    asyncio.run(until(lambda: record in str(siem.hits)))
    stop(reader, export)
    reader.follow()
    assert record in reader.said
