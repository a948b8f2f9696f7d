import json
import os
import shutil

import pytest

from tests.graph import shop
from tests.graph.conftest import ask, route
from tests.support.watching import either_way  # noqa: F401


async def test_an_edit_shows_in_the_next_answer_and_in_its_version(mapped):
    project = mapped({"a.py": "def first(): pass\n", "b.py": "def gone(): pass\n"})
    async with project.open() as gateway:
        assert (await gateway.invoke("graph.find_symbol", {"name": "first"})).source.version == project.commits[0]
        project.repos[0].write({"a.py": "def other(): pass\n"})
        (project.repos[0].folder / "b.py").unlink()
        result = await gateway.invoke("graph.find_symbol", {"name": "other"})
        assert (len(result.items), result.source.version) == (1, f"{project.commits[0]}-dirty")
        assert await ask(gateway, "graph.find_symbol", name="gone") == []
        commit = project.repos[0].commit()
        assert (await gateway.invoke("graph.find_symbol", {"name": "other"})).source.version == commit


@pytest.mark.usefixtures("either_way")
async def test_every_kind_of_change_shows_in_the_next_answer(mapped):
    project = mapped({"app/deep/a.py": "def step1(): pass\n"})
    repo = project.repos[0]

    def write(path, name):
        repo.write({path: f"def {name}(): pass\n"})
        os.utime(repo.folder / path, (1, 1))

    async with project.open() as gateway:

        async def found():
            (first, again) = [await ask(gateway, "graph.find_symbol", name="step") for _ in range(2)]
            assert first == again
            return sorted(f"{each['file']}:{each['name']}" for each in first)

        for name in ("step2", "step3"):
            write("app/deep/a.py", name)
            assert await found() == [f"app/deep/a.py:{name}"]
        (repo.folder / "app").rename(repo.folder / "old")
        write("app/deep/a.py", "step4")
        assert await found() == ["app/deep/a.py:step4", "old/deep/a.py:step3"]
        (repo.folder / ".git/info/exclude").write_text("old\n")
        assert await found() == ["app/deep/a.py:step4"]
        repo.folder.rename(project.folder / "moved")
        shutil.copytree(project.folder / "moved", repo.folder)
        write("app/deep/a.py", "step5")
        (other_name := project.folder / "elsewhere").hardlink_to(repo.folder / "app/deep/a.py")
        assert await found() == ["app/deep/a.py:step5"]
        other_name.write_text("def step6(): pass\n")
        assert await found() == ["app/deep/a.py:step6"]


@pytest.mark.usefixtures("either_way")
async def test_the_map_follows_what_git_ignores_wherever_that_is_said(mapped, monkeypatch):
    project = mapped({"app/a.py": "def step_a(): pass\n", ".gitignore": "*.log\nbuilt/\n"})
    project.config.write_text(project.config.read_text().replace('path = "api"', 'path = "api/app"'))
    repo, home = project.repos[0], project.folder / "home"
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (repo.folder / "app/empty/inner").mkdir(parents=True)
    repo.write({"app/logs/x.log": "", "app/built/d.py": "def step_d(): pass\n"})
    async with project.open() as gateway:

        async def after(files):
            repo.write(files)
            return "".join(sorted(each["name"][-1] for each in await ask(gateway, "graph.find_symbol", name="step")))

        assert await after({}) == "a"
        assert await after({"app/empty/inner/b.py": "def step_b(): pass\n"}) == "ab"
        assert await after({"app/logs/c.py": "def step_c(): pass\n"}) == "abc"
        repo.git("add", "-f", "app/built/d.py")
        assert await after({}) == "abcd"
        assert await after({"app/built/d.py": "def step_e(): pass\n"}) == "abce"
        for rules in ("app/.gitignore", ".gitignore", ".git/info/exclude", "../home/.config/git/ignore"):
            assert await after({rules: "empty\n"}) == "ace"
            assert await after({rules: ""}) == "abce"
        assert await after({"more": "logs\n"}) == "abce"
        repo.git("config", "core.excludesFile", "more")
        assert await after({}) == "abe"
        assert await after({"more": ""}) == "abce"


async def test_the_cache_may_be_lost_or_damaged_at_any_time(mapped):
    project = mapped({"a.py": "def first(): pass\n"})
    async with project.open() as gateway:
        await ask(gateway, "graph.find_symbol", name="first")
    for file in [*project.state.rglob("*.map"), *project.state.rglob("*.facts")]:
        file.write_bytes(b"\xc1")
    async with project.open() as gateway:
        assert len(await ask(gateway, "graph.find_symbol", name="first")) == 1
        shutil.rmtree(next(project.state.rglob("*.map")).parent)
        project.repos[0].write({"b.py": "from a import first\ndef second(): first()\n"})
        assert [each["name"] for each in await ask(gateway, "graph.trace_calls", symbol="first")] == ["second"]


async def test_a_broken_file_is_reported_and_spoils_nothing_else(mapped):
    broken = {"app/broken.py": "x = 1\ndef f(:\n", "Map.xml": "<mapper><a></mapper>", "A.java": "class A {}"}
    project = mapped(shop.API | broken | {"deep.js": "x = " + "[\n" * 5000 + "]\n" * 5000})
    async with project.open() as gateway:
        result = await gateway.invoke("link.trace_route", {"path": "GET /api/v1/orders/1"})
    assert result.items[0].fields["reads"] == ["orders"]
    assert all(name in result.notes[0] for name in ("app/broken.py:2", "deep.js", "Map.xml"))


async def test_other_encodings_and_line_ends_give_the_same_lines(mapped):
    project = mapped({"a.py": ""})
    source = "import logging\r\n# 订单服务，负责保存和取消订单\r\n"
    source += "def 保存():\r\n    logging.info('订单 %s 已经保存成功', 1)\r\n"
    async with project.open() as gateway:
        for encoding in ("gbk", "utf-8-sig"):
            project.repos[0].commit({"a.py": source.encode(encoding)})
            (found,) = await ask(gateway, "link.trace_log", message="INFO 订单 7 已经保存成功")
            assert (found["name"], found["line"]) == ("保存", 4)


async def test_denied_files_and_secrets_are_in_neither_the_map_nor_its_cache(mapped):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    files = {
        "private/plan.py": "def takeover(): pass\n",
        "a.py": f"def greet():\n    print('signing in with {token} now')\n",
    }
    project = mapped(files, repo='deny = ["private/**"]')
    async with project.open() as gateway:
        assert await ask(gateway, "graph.find_symbol", name="takeover") == []
        assert len(await ask(gateway, "graph.find_symbol", name="greet")) == 1
    cached = b"".join(file.read_bytes() for kind in ("*.map", "*.facts") for file in project.state.rglob(kind))
    assert b"greet" in cached and token.encode() not in cached and b"takeover" not in cached


def test_each_caller_gets_a_map_of_only_what_they_may_read(mapped, monkeypatch):
    roles = """
[users.narrow]
roles = ["narrow"]
[users.outsider]
roles = ["outsider"]
[roles.narrow]
resources = ["map", "api"]
objects = { api = ["app/service.py"] }
[roles.outsider]
resources = ["map"]
"""
    project = mapped(shop.API, more=roles)

    def found(user):
        env = {"GRANTLINE_TOKEN_FILE": str(project.secret(user, project.token("--user", user)))} if user else None
        return json.loads(project.run("call", "graph.find_symbol", '{"name": "cancel"}', env=env).stdout)

    assert len(found(None)["items"]) == 2
    assert [item["object_id"] for item in found("narrow")["items"]] == ["app/service.py:cancel"]
    assert found("outsider")["error"]["code"] == "not_found"


async def test_none_of_the_projects_code_runs(mapped, monkeypatch):
    project = mapped(shop.API | {"msgspec.py": "open(__file__ + '.ran', 'w')\n"})
    monkeypatch.chdir(project.repos[0].folder)
    async with project.open() as gateway:
        assert (await route(gateway, "/health"))["method"] == "GET"
    assert not list(project.folder.rglob("*.ran"))
