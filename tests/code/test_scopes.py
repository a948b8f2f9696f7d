"""A git resource over the documents of a folder, some of which have a scope."""

import os

import pytest

from grantline.connectors.code.commands import Git
from tests.code.test_hiding import everything
from tests.support.repository import Repository

SCOPED = "---\nscope: HR\n---\ncanary\n"
SETTINGS = """
[resources.documents]
kind = "{kind}"
path = "repo/docs"
access = "both"
allow = ["read"]
[users.reader]
roles = ["developer"]
scopes = {scopes}
[roles.developer]
resources = ["*"]
"""


@pytest.fixture
def serve_reader(serve, project, monkeypatch):
    async def serve_reader(scopes=(), kind="folder", path="repo"):
        await serve(settings := SETTINGS.format(scopes=list(scopes), kind=kind), path)
        monkeypatch.setenv("GRANTLINE_TOKEN_FILE", str(project.secret("token", project.token("--user", "reader"))))
        return await serve(settings, path)

    return serve_reader


@pytest.fixture
def base(repo):
    base = repo.commit({"docs/open.md": "For all.\n", "elsewhere.md": "---\nscope: HR\n---\nNo document.\n"})
    scoped = {"docs/canary.md": SCOPED, "docs/deep/CANARY.MD": SCOPED.replace("\n", "\r\n").encode("utf-16")}
    repo.commit(scoped | {"docs/canary-gone.md": SCOPED, "docs/canary-unclear.md": "---\nscope: [\n"}, "Add a canary")
    repo.git("rm", "--quiet", "docs/canary-gone.md")
    repo.commit(message="Drop a canary")
    repo.write({"docs/canary.md": f"{SCOPED}more\n", "docs/canary-new.md": SCOPED})
    (repo.folder / "link.txt").symlink_to("docs/canary.md")
    return base


async def test_a_document_out_of_scope_is_answered_as_a_missing_file(base, serve_reader):
    code = await serve_reader()
    assert "canary" not in (await everything(code, base)).lower()
    assert (
        await code.ids("list_files") == await code.ids("list_files", ref="HEAD~1") == ["docs/open.md", "elsewhere.md"]
    )
    for name in ("read_file", "get_blame"):
        for ref in (None, "HEAD~1"):
            for path in ("docs/canary.md", "docs/canary-gone.md", "link.txt"):
                assert await code.error(name, path=path, ref=ref) == "not_found"
    assert await code.error("get_history", path="docs/canary.md") == "not_found"
    assert "canary.md" not in (await code.call("read_file", path="docs/canari.md")).error.message


async def test_it_is_shown_to_the_owner_and_to_those_who_hold_its_scope(base, serve, serve_reader):
    owners = await serve(SETTINGS.format(scopes=[], kind="folder"))
    assert await owners.read("docs/canary-unclear.md")
    for code in (owners, await serve_reader(["hr"])):
        assert await code.read("docs/canary-gone.md", ref="HEAD~1") == SCOPED
        assert await code.ids("get_diff", path="docs") == ["docs/canary-new.md", "docs/canary.md"]
        assert len(await code.ids("get_history", path="docs/canary-gone.md")) == 2


async def test_a_scope_counts_at_once_and_for_the_versions_before_it(repo, serve_reader):
    repo.commit({"docs/pay.md": "---\ntitle: HR\n---\ncanary\n"})
    os.utime(repo.folder / "docs/pay.md", (1, 1))
    code = await serve_reader()
    assert await code.ids("search", query="canary") == ["docs/pay.md"]
    repo.write({"docs/pay.md": SCOPED})
    os.utime(repo.folder / "docs/pay.md", (1, 1))
    assert await code.ids("search", query="canary") == await code.ids("search", query="canary", ref="HEAD") == []


async def test_lifting_a_scope_does_not_open_the_versions_that_had_it(repo, serve_reader):
    base = repo.commit({"docs/pay.md": SCOPED})
    repo.commit({"docs/pay.md": "For all.\n"})
    code = await serve_reader()
    assert await code.read("docs/pay.md") == "For all.\n"
    assert "canary" not in await everything(code, base)


async def test_cards_keep_their_scope_in_a_git_resource_on_their_own_folder(repo, serve_reader):
    repo.commit({"docs/pay.md": SCOPED, "docs/team.md": SCOPED.replace("HR", "team")})
    code = await serve_reader(["team"], kind="cards", path="repo/docs")
    assert await code.ids("list_files") == ["team.md"]


async def test_a_folder_of_documents_that_are_all_out_of_scope_is_answered_as_missing(base, serve_reader):
    code = await serve_reader()
    for ref in (None, "HEAD"):
        assert await code.error("read_file", path="docs/deep", ref=ref) == "not_found"
        assert await code.error("read_file", path="docs", ref=ref) == "invalid_arguments"


@pytest.mark.parametrize("name", ["docs/pay.md", "docs/renamed.md"])
async def test_blame_names_no_commit_of_a_version_that_is_out_of_scope(repo, serve_reader, name):
    text = "For all, once the scope has been lifted.\n"
    repo.commit({"docs/pay.md": SCOPED + text}, "Add a canary")
    (repo.folder / "docs/pay.md").unlink()
    lifted = repo.commit({name: f"{text}New.\n"})
    code = await serve_reader()
    for ref in (None, "HEAD"):
        assert [item.fields["commit"] for item in await code.items("get_blame", path=name, ref=ref)] == [None, lifted]


async def test_a_scope_counts_for_earlier_versions_of_a_document_that_is_not_checked_out(repo, serve_reader):
    base = repo.commit({"docs/open.md": "For all.\n", "docs/deep/pay.md": "canary\n"})
    repo.commit({"docs/deep/pay.md": SCOPED})
    repo.git("sparse-checkout", "set", "--no-cone", "/docs/open.md")
    assert "canary" not in await everything(await serve_reader(), base)


@pytest.mark.parametrize("leaves_link", [False, True])
async def test_documents_keep_their_scope_under_the_folders_earlier_name(repo, serve_reader, leaves_link):
    base = repo.commit({"handbook/canary.md": SCOPED, "handbook/open.md": "For all.\n"})
    repo.git("mv", "handbook", "docs")
    if leaves_link:
        (repo.folder / "handbook").symlink_to("docs")
    repo.commit()
    code = await serve_reader()
    assert "canary" not in await everything(code, base)
    assert await code.ids("list_files", ref=base) == ["handbook/open.md"]


@pytest.mark.parametrize("folder_is_in_main", [True, False])
async def test_documents_keep_their_scope_in_the_other_work_trees(project, serve_reader, folder_is_in_main):
    main, linked = ("repo", "other") if folder_is_in_main else ("other", "repo")
    repo = Repository(project.folder / main)
    base = repo.commit({"docs/open.md": "For all.\n", "elsewhere.md": "---\nscope: HR\n---\nNo document.\n"})
    repo.commit({"docs/canary.md": SCOPED})
    repo.git("worktree", "add", "--quiet", project.folder / linked)
    code = await serve_reader(path="other")
    assert "canary" not in await everything(code, base)
    assert await code.ids("list_files") == ["docs/open.md", "elsewhere.md"]


async def test_history_reads_a_commits_folder_once_for_all_its_documents(repo, serve_reader, monkeypatch):
    repo.commit({f"docs/{number}.md": "For all.\n" for number in range(50)})
    code, asked, contents = await serve_reader(), [], Git.contents
    monkeypatch.setattr(Git, "contents", lambda git, name, path="": asked.append(name) or contents(git, name, path))
    assert (await code.items("get_history"))[0].fields["file_count"] == 50
    assert len(asked) < 10
