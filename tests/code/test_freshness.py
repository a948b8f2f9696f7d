"""One git process and the index's names last between calls. No answer may show it."""

import psutil
import pytest

from grantline.connectors.code.kept import KeptIndex
from tests.support.repository import Repository


def readers():
    return [child for child in psutil.Process().children() if "cat-file" in child.cmdline()]


async def test_a_tracked_file_is_read_again_with_no_new_process(repo, code, monkeypatch):
    repo.commit({"a/f": "one"})
    assert await code.read("a/f") == "one"
    monkeypatch.setenv("PATH", "")
    repo.write({"a/f": "two"})
    assert (await code.read("a/f"), await code.read("a/f", ref="main")) == ("two", "one")


@pytest.mark.parametrize("upkeep", [("status",), ("pack-refs", "--all"), ("gc", "--quiet", "--prune=now")])
async def test_each_call_sees_where_refs_are_now(repo, code, upkeep):
    for text in "abc":
        commit = repo.commit({"f": text})
        repo.git("tag", "--force", "latest")
        repo.git(*upkeep)
        for ref in (None, "HEAD", "main", "latest", commit[:8]):
            result = await code.call("read_file", path="f", ref=ref)
            assert (result.items[0].fields["text"], result.source.version) == (text, commit)
    repo.git("tag", "--delete", "latest")
    assert await code.error("read_file", path="f", ref="latest") == "not_found"


async def test_an_upstream_is_that_of_the_branch_checked_out_now(repo, code):
    for name in ("one", "two"):
        repo.commit({"f": name})
        repo.git("branch", f"{name}-base")
        repo.git("branch", "--track", name, f"{name}-base")
    for name in ("one", "two"):
        repo.git("checkout", "--quiet", name)
        assert await code.read("f", ref="@{upstream}") == name


async def test_a_shallow_clone_may_be_deepened(repo, serve, project):
    repo.commit({"f": "old"})
    repo.commit({"f": "new"})
    repo.git("clone", "--quiet", "--depth=1", repo.folder.as_uri(), project.folder / "shallow")
    code = await serve(path="shallow")
    assert await code.error("read_file", path="f", ref="HEAD~1") == "not_found"
    repo.git("-C", project.folder / "shallow", "fetch", "--quiet", "--unshallow")
    assert await code.read("f", ref="HEAD~1") == "old"


async def test_a_repository_may_be_replaced_by_another(repo, code):
    gone = repo.commit({"f": "old"})
    repo.git("gc", "--quiet")
    assert await code.read("f", ref=gone) == "old"
    repo.folder.rename(repo.folder.with_name("moved"))
    Repository(repo.folder).commit({"g": "new"})
    assert await code.ids("list_files", ref="HEAD") == await code.ids("list_files") == ["g"]
    assert await code.error("read_file", path="f", ref=gone) == "not_found"


async def test_a_file_is_hidden_as_soon_as_it_is_ignored_and_untracked(repo, code):
    repo.commit({"notes": "private", "other": "open"})
    repo.write({".git/info/exclude": "notes\n"})
    assert await code.read("notes") == "private"
    repo.git("rm", "--quiet", "--cached", "notes")
    for ref in (None, "HEAD"):
        assert await code.error("read_file", path="notes", ref=ref) == "not_found"
        assert await code.ids("list_files", ref=ref) == ["other"]
    repo.write({".git/info/exclude": "n*\n!notes\n"})
    assert await code.read("notes", ref="HEAD") == "private"


async def test_a_reader_that_has_died_is_replaced(repo, code):
    repo.commit({"f": "x"})
    await code.read("f")
    (reader,) = readers()
    reader.kill()
    while reader.status() != psutil.STATUS_ZOMBIE:
        pass
    assert await code.read("f", ref="HEAD") == "x"


async def test_a_reader_that_has_read_much_is_not_kept(repo, code):
    repo.commit({"large": b"\0" * (9 << 20), "small": "x"})
    await code.call("search", query="x", ref="HEAD")
    assert not readers()


@pytest.mark.parametrize("then", [{"other": "x"}, {"part": "a file"}])
async def test_a_commit_that_is_older_than_the_folder_has_no_files(repo, serve, then):
    repo.commit(then)
    repo.git("rm", "--quiet", *then)
    repo.commit({"part/f": "x"})
    code = await serve(path="repo/part")
    assert (await code.ids("list_files", ref="HEAD~1"), await code.ids("list_files", ref="HEAD")) == ([], ["f"])


async def test_commits_with_sha256_ids_are_read(repo, serve, project):
    repo.git("init", "--quiet", "--object-format=sha256", project.folder / "long")
    long = Repository(project.folder / "long")
    commit = long.commit({"a/b/f": "x", "a.txt": "y", "a0": "z"})
    code = await serve(path="long")
    assert await code.ids("list_files", ref="HEAD", limit=1) == ["a.txt", "a/b/f", "a0"]
    assert len(commit) == 64 and (await code.call("read_file", path="a/b/f")).source.version == commit


async def test_a_link_that_is_the_resources_path_may_be_moved_to_another_folder(repo, serve, project):
    repo.commit({"v1/f": "one", "v2/f": "two", "v2/g": "new"})
    link = project.folder / "latest"
    link.symlink_to("repo/v1")
    code = await serve(path="latest")
    assert await code.read("f", ref="HEAD") == "one"
    link.unlink()
    link.symlink_to("repo/v2")
    assert await code.read("f", ref="HEAD") == "two"
    assert await code.ids("list_files") == ["f", "g"]


async def test_a_folder_that_a_partial_clone_lacks_is_not_taken_for_an_empty_one(repo, serve, project):
    repo.commit({"part/f": "old"})
    repo.commit({"part/f": "new"})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--quiet", "--filter=tree:1", repo.folder.as_uri(), project.folder / "partial")
    code = await serve(path="partial/part")
    assert await code.error("list_files", ref="HEAD~1") == "source_unavailable"


@pytest.mark.parametrize("when", ["before", "after"])
async def test_a_file_that_is_staged_during_a_call_is_listed_once(repo, code, monkeypatch, when):
    repo.commit({"f": "x"})
    repo.write({"new": "x"})
    read = KeptIndex.read

    def read_while_staging(*arguments):
        earlier = read(*arguments)
        repo.git("add", "new")
        return read(*arguments) if when == "before" else earlier

    monkeypatch.setattr(KeptIndex, "read", read_while_staging)
    assert await code.ids("list_files") == ["f", "new"]
