import os
import subprocess

import pytest

from tests.support.repository import Repository


async def test_history_pages_through_commits_newest_first(repo, code):
    commits = [repo.commit({f"d{n % 2}/f": str(n)}, f"Step {n}\n\n因为 {n}") for n in range(5)][::-1]
    assert await code.ids("get_history", limit=2) == commits
    assert await code.ids("get_history", path="d1", limit=1) == commits[1::2]
    [item] = await code.items("get_history", ref="HEAD~4")
    assert (item.summary, item.updated_at) == ("Step 0", "2026-12-30T17:02:11Z")
    assert item.fields == {"author": "Test Author", "message": "Step 0\n\n因为 0", "files": ["d0/f"], "file_count": 1}
    assert await code.error("get_history", path="never") == "not_found"


async def test_history_has_merges_deleted_files_and_long_messages(repo, code):
    first = repo.commit({"gone": "x"})
    repo.git("checkout", "-qb", "side")
    repo.git("rm", "-q", "gone")
    message = "Remove\n\n" + "because\n" * 9000 + "end"
    removal = repo.commit(message=message)
    repo.git("checkout", "-q", "main")
    repo.git("merge", "--no-ff", "side", "-m", "Merge")
    assert await code.joined("get_history", "message", ref="side") == message + "Change"
    assert (await code.items("get_history"))[0].summary == "Merge"
    assert set(await code.ids("get_history", path="gone")) == {first, removal}


async def test_blame_groups_lines_by_commit_and_marks_the_uncommitted(repo, code):
    first = repo.commit({"old": "a\nb\nc\nd\n"}, "Begin")
    repo.git("mv", "old", "f")
    second = repo.commit({"f": "a\nb\nC\nd\n"}, "Shout")
    repo.write({"f": "new\na\nb\nC\nd\n"})
    found = await code.items("get_blame", path="f", end_line=4, limit=1)
    assert [(item.fields["commit"], item.summary, item.evidence_url_or_path) for item in found] == [
        (None, "not committed", "f#L1-L1"),
        (first, "Begin", "f#L2-L3"),
        (second, "Shout", "f#L4-L4"),
    ]
    assert await code.joined("get_blame", "commit", path="f", start_line=3, end_line=3, ref="HEAD") == second


async def test_a_diff_without_head_compares_with_the_work_tree(repo, code):
    moved = "".join(f"{n}\n" for n in range(50))
    commit = repo.commit({"edited": "a\n", "gone": "b\n", "old": moved, "touched": "c\n", "unstaged": "d\n"})
    repo.git("mv", "old", "renamed")
    repo.git("rm", "-q", "--cached", "unstaged")
    repo.write({"edited": "A\n", "new": "n", "binary": b"\0\1\2\xff", "touched": "c\n"})
    (repo.folder / "gone").unlink()
    found = await code.items("get_diff", limit=2)
    assert {item.object_id: item.summary for item in found} == {
        "binary": "added, binary",
        "edited": "modified, +1 -1",
        "gone": "deleted, +0 -1",
        "new": "added, +1 -0",
        "renamed": "renamed, same content",
    }
    assert found[1].fields["patch"] == "--- a/edited\n+++ b/edited\n@@ -1 +1 @@\n-a\n+A\n"
    assert (await code.call("get_diff")).source.version == f"{commit}-dirty"
    assert await code.ids("get_diff", path="gone") == ["gone"]


async def test_the_pages_of_a_diff_join_into_a_patch_that_applies(repo, code, tmp_path):
    long = "".join(f"line {n}\r\n" for n in range(9000))
    base = repo.commit({"a": long, "b": "x", "gone": "1\n2", "tricky": "diff --git a/0 b/0\n"})
    (repo.folder / "gone").unlink()
    head = repo.commit(
        {"a": long.replace("0\r", "!\r"), "b": "é" * 40_000, "new": long[::-1], "tricky": "@@ -1 +1 @@\n"}
    )
    (tmp_path / "patch").write_bytes((await code.joined("get_diff", "patch", base=base, head=head)).encode())
    repo.git("checkout", "-q", base)
    repo.git("apply", "--index", tmp_path / "patch")
    assert repo.git("write-tree") == repo.git("rev-parse", f"{head}^{{tree}}")


async def test_line_ends_that_git_converts_are_not_changes(repo, code):
    commit = repo.commit({".gitattributes": "*.bat text eol=crlf\n", "a.bat": "1\r\n2\r\n", "plain": "1\n"})
    assert (await code.call("read_file", path="a.bat")).source.version == commit
    repo.write({"a.bat": "1\r\n3\r\n", "plain": "1\r\n"})
    assert [item.summary for item in await code.items("get_diff")] == ["modified, +1 -1"] * 2


async def test_a_merge_in_conflict_can_be_read(repo, code):
    repo.commit({"both": "base\n", "theirs": "base\n"})
    repo.git("checkout", "-qb", "side")
    repo.commit({"both": "side\n", "theirs": "side\n"})
    repo.git("checkout", "-q", "main")
    repo.git("rm", "-q", "theirs")
    repo.commit({"both": "main\n"})
    with pytest.raises(AssertionError):
        repo.git("merge", "side")
    assert await code.ids("list_files") == ["both", "theirs"]
    assert [item.summary for item in await code.items("get_diff")] == ["modified, +4 -0", "added, +1 -0"]
    assert await code.joined("get_blame", "text", path="both") == await code.read("both")


async def test_a_link_is_in_a_diff_only_when_it_leads_elsewhere(repo, code):
    link = repo.folder / "link"
    link.symlink_to("a")
    repo.commit({"a": "a", "b": "b"})
    for target, expected in [("a", []), ("b", ["link"])]:
        link.unlink()
        link.symlink_to(target)
        os.utime(link, (1, 1), follow_symlinks=False)
        assert await code.ids("get_diff") == expected


async def test_a_repository_with_sha256_ids_works(project, serve):
    subprocess.run(["git", "init", "-q", "--object-format=sha256", project.folder / "repo"], check=True)
    commit = Repository(project.folder / "repo").commit({"f": "x\n"})
    code = await serve()
    assert len(commit) == 64
    assert (await code.call("read_file", path="f")).source.version == commit
    assert await code.joined("get_blame", "commit", path="f") == commit


async def test_lines_that_look_like_a_patch_stay_lines(repo, code):
    lines = ["diff --git a/1 b/1\n", "@@ -7,2 +7,2 @@ heading\n"]
    base = repo.commit({"f": "a\n" + "b\n" * 20, "g": "one\n"})
    repo.write({"f": "".join(lines) + "b\n" * 20 + "c\n", "g": "two\n"})
    first, second = await code.items("get_diff", base=base)
    assert "".join(f"+{line}" for line in lines) in first.fields["patch"]
    assert (first.evidence_url_or_path, first.summary) == ("f#L1-L23", "modified, +3 -1")
    assert second.fields["patch"].endswith("@@ -1 +1 @@\n-one\n+two\n")
