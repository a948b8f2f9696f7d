import asyncio
import os
import shutil

import psutil

CALLS = [
    ("list_files", {}),
    ("search", {"query": "two"}),
    ("search", {"query": "two", "ref": "HEAD"}),
    ("read_file", {"path": "f"}),
    ("get_history", {"path": "f"}),
    ("get_blame", {"path": "f"}),
    ("get_blame", {"path": "f", "ref": "HEAD"}),
    ("get_diff", {}),
    ("get_diff", {"base": "HEAD~1", "head": "HEAD"}),
]


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


async def test_no_setting_of_a_repository_runs_a_program_or_changes_an_answer(repo, code, tmp_path):
    repo.commit({".gitattributes": "f filter=a=b diff=x\ng filter=long\n", "f": "one\n", "g": "one\n"})
    repo.commit({"f": "one\ntwo\n"})
    signed = repo.git("cat-file", "commit", "HEAD").replace("\n\n", "\ngpgsig -----BEGIN PGP SIGNATURE-----\n\n", 1)
    (tmp_path / "commit").write_text(signed)
    repo.git("update-ref", "HEAD", repo.git("hash-object", "-wt", "commit", tmp_path / "commit"))
    repo.write({"f": "one\r\ntwo\r\n", "g": "two\n"})
    expected = [await code.items(name, **arguments) for name, arguments in CALLS]
    marker = tmp_path / "marker"
    program = script(tmp_path / "hooks/post-index-change", f"touch {marker}")
    programs = "core.fsmonitor core.pager diff.external diff.x.textconv diff.x.command gpg.program filter.long.process"
    settings = dict.fromkeys([*programs.split(), "filter.a=b.clean", "filter.a=b.smudge"], program)
    settings |= dict.fromkeys(["log.showSignature", "log.follow", "filter.a=b.required", "diff.noprefix"], "true")
    settings |= {"core.hooksPath": program.parent, "color.ui": "always", "i18n.logOutputEncoding": "UTF-16"}
    settings |= {"blame.ignoreRevsFile": "absent", "diff.orderFile": "absent", "log.showRoot": "false"}
    for key, value in settings.items():
        repo.git("config", key, value)
    index = (repo.folder / ".git/index").read_bytes()
    assert [await code.items(name, **arguments) for name, arguments in CALLS] == expected
    assert not marker.exists()
    assert (repo.folder / ".git/index").read_bytes() == index
    repo.git("ls-files")
    assert marker.exists(), "plain git runs the program"


async def test_a_partial_clone_never_fetches(repo, serve, project):
    repo.commit({"f": "old"})
    repo.commit({"f": "new"})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "-q", "--filter=blob:none", repo.folder.as_uri(), project.folder / "partial")
    code = await serve(path="partial")
    assert await code.read("f", ref="HEAD") == "new"
    assert await code.error("read_file", path="f", ref="HEAD~1") == "source_unavailable"


async def test_git_gets_a_minimal_environment(repo, code, tmp_path, monkeypatch):
    repo.commit({"f": "x"})
    script(tmp_path / "bin/git", f'env >> {tmp_path}/seen; exec {shutil.which("git")} "$@"')
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    for name in ("SHOP_TOKEN", "GIT_DIR", "GIT_INDEX_FILE"):
        monkeypatch.setenv(name, "canary")
    assert await code.read("f") == "x"
    assert "canary" not in (tmp_path / "seen").read_text()


async def test_the_deadline_kills_and_reaps_git(repo, serve, tmp_path, monkeypatch):
    script(tmp_path / "bin/git", f"echo $$ > {tmp_path}/pid; exec sleep 60")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    code = await serve("timeout = 0.5")
    assert await code.error("list_files") == "timeout"
    async with asyncio.timeout(10):
        while psutil.pid_exists(int((tmp_path / "pid").read_text())):
            await asyncio.sleep(0.01)


async def test_calls_leave_only_one_reader_and_that_ends_with_the_gateway(repo, code, project):
    repo.commit({"f": "one\n"})
    repo.commit({"f": "two\n"})
    process = psutil.Process()
    others = set(process.children())
    async with project.open() as gateway:
        await gateway.invoke("code.list_files", {})
        descriptors = process.num_fds()
        results = await asyncio.gather(*(gateway.invoke(f"code.{name}", arguments) for name, arguments in CALLS * 3))
        assert all(result.ok for result in results)
        assert process.num_fds() <= descriptors and len(set(process.children()) - others) == 1
    assert set(process.children()) <= others
