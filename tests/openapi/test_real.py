"""A real Gitea, and GitHub's own description."""

import asyncio
import base64
import json
import os
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from grantline.testing import check_contract
from tests.support import node, servers
from tests.support.actions import approve
from tests.support.project import pages
from tests.support.standin import Reply, StandIn, route

pytestmark = pytest.mark.slow

_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


@pytest.fixture
def gitea():
    program = servers.find_programs("GRANTLINE_TEST_GITEA_BIN", ["gitea"], "/usr/local/bin", "gitea") / "gitea"
    with servers.workplace() as (folder, account):
        port = servers.free_port()
        account["env"] = {"PATH": f"{program.parent}:{os.defpath}", "HOME": str(folder), "USER": "nobody"}
        (folder / "app.ini").write_text(_SETTINGS.format(port=port))
        (folder / "app.ini").chmod(0o666)
        command = [program, "--work-path", folder, "--config", folder / "app.ini"]
        servers.prepare([*command, "migrate"], account)
        user = "admin user create --username shop --random-password --email shop@example.com --access-token"
        made = subprocess.run(
            [*command, *user.split(), "--must-change-password=false"], capture_output=True, check=True, **account
        )
        process = subprocess.Popen([*command, "web"], stdout=subprocess.DEVNULL, **account)
        try:
            for _ in range(600):
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/api/healthz").close()
                    break
                except OSError:
                    time.sleep(0.1)
            yield f"http://127.0.0.1:{port}", made.stdout.decode().split()[-1]
        finally:
            process.kill()
            process.wait()


async def test_a_real_gitea_is_read_paged_and_written(project, gitea):
    url, token = gitea
    project.configure(f"""
        [resources.forge]
        kind = "openapi"
        url = "{url}/api/v1"
        document = "{url}/swagger.v1.json"
        credential = {{ file = "{project.secret("token", token)}" }}
        access = "both"
        allow = ["read", "write"]
        [resources.forge.tools]
        createCurrentUserRepo = "R2"
        issueCreateIssue = {{ risk = "R2", id = "number", fixed = {{ owner = "shop", repo = "api" }} }}
        issueEditIssue = {{ risk = "R3", fixed = {{ owner = "shop", repo = "api" }} }}
        repoCreateFile = {{ risk = "R2", slashes = ["filepath"], fixed = {{ owner = "shop", repo = "api" }} }}
        repoGetRawFile = {{ risk = "R0", slashes = ["filepath"], fixed = {{ owner = "shop", repo = "api" }} }}
        [resources.forge.tools.issueListIssues]
        risk = "R0"
        fixed = {{ owner = "shop", repo = "api" }}
        id = "number"
        url = "html_url"
        updated = "updated_at"
        fields = ["title", "state", "user.login"]
        next = {{ size = "limit" }}
    """).pin()
    async with project.open() as gateway:

        async def call(tool, **arguments):
            result = await gateway.invoke(f"forge.{tool}", arguments)
            assert not result.error, result.error
            return result

        await call("createCurrentUserRepo", name="api", auto_init=True)
        made = [await call("issueCreateIssue", title=f"故障 {n}") for n in range(1, 61)]
        held = await call("issueEditIssue", index=made[6].action.id, state="closed")
        assert (await approve(project, held.action.id))["state"] == "succeeded"
        (closed,) = (await call("issueListIssues", state="closed")).items
        assert closed.fields == {"title": "故障 7", "state": "closed", "user.login": "shop"}
        assert closed.evidence_url_or_path == f"{url}/shop/api/issues/7" and closed.updated_at.endswith("Z")
        for limit in (7, 1000):
            found = await pages(gateway, "forge.issueListIssues", {"state": "all", "limit": limit})
            assert sorted(int(item.object_id) for page in found for item in page.items) == list(range(1, 61))
        await call("repoCreateFile", filepath="a b/c.txt", content=base64.b64encode(b"hello").decode())
        assert (await call("repoGetRawFile", filepath="a b/c.txt")).items[0].fields == {"text": "hello"}

    head = project.config.read_text().partition("[resources.forge.tools]")[0]
    project.config.write_text(head + 'tools = { issueListIssues = "R0" }')
    listing = {"owner": "shop", "repo": "api", "state": "all"}
    await check_contract(project.pin().config, "forge", {"forge.issueListIssues": listing})
    project.config.write_text(head + 'tools = { "*" = "R2" }')
    changes = project.json("pin", "--yes")["changes"]
    assert len(changes) > 400 and all("uploads a file" in each["note"] for each in changes if each["note"])


class GitHub(StandIn):
    @route("GET", "/repos/{owner}/{repo}/issues")
    def issues(self, request, owner, repo):
        return Reply(200, self.example)


async def test_githubs_whole_description_is_pinned_and_served_from_the_lock(project):
    named = os.environ.get("GRANTLINE_TEST_GITHUB_SPEC")
    spec = Path(named) if named else node.package("@octokit/openapi", "24.0.0") / "generated/api.github.com.json"
    (link := project.folder / "github.json").symlink_to(spec)
    async with GitHub() as github:
        github.example = json.loads(spec.read_bytes())["components"]["examples"]["issue-items"]["value"]
        project.configure(f"""
            [resources.gh]
            kind = "openapi"
            url = "{github.url}"
            document = "github.json"
            access = "both"
            allow = ["read", "write", "delete"]
            tools = {{ "*" = "R3", "issues/list-for-repo" = {{ risk = "R0", id = "number" }} }}
        """)
        changes = (await asyncio.to_thread(project.json, "pin", "--yes"))["changes"]
        link.unlink()
        async with project.open() as gateway:
            listed = await gateway.capabilities()
            result = await gateway.invoke("gh_issues_list-for-repo", {"owner": "octocat", "repo": "Hello-World"})
    unusable = [each["note"] for each in changes if each["note"]]
    assert len(changes) > 1000 and len(unusable) < 5, unusable
    assert len(listed) == len(changes) - len(unusable) + 1  # and action.get_status
    assert result.items[0].evidence_url_or_path == github.example[0]["html_url"]
