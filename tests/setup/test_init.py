import json
import stat
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from grantline.surfaces.setup import kinds
from grantline.surfaces.setup.clients import CLIENTS
from tests.setup.conftest import SIGNS_IN
from tests.support import upstream

CANARY = "canary-4f9a1c"


def tools(user):
    return {each["id"]: each["risk"] for each in user.json("tools")}


def test_a_repository_and_its_databases_are_granted_read_only_and_answer_at_once(user):
    subprocess.run(["git", "init", "-q"], check=True)
    user.write("pay.py", "TODO = 1\n")
    user.database("data/订单 #1?.sqlite3")
    for not_the_projects in ("node_modules/x/a.db", ".cache/b.db", "env/lib/c.db"):
        user.database(not_the_projects)
    user.write("env/pyvenv.cfg", "")
    user.write("Thumbs.db", "no database")
    user.run("init")
    assert sorted(each["kind"] for each in user.resources().values() if each["kind"] in ("git", "sql")) == [
        "git",
        "sql",
    ]
    assert all(each["allow"] == ["read"] for each in user.resources().values())
    assert user.json("""call code.search '{"query": "TODO = 1"}'""")["items"][0]["object_id"].startswith("pay.py")
    assert user.json("""call db.query '{"sql": "select id from orders"}'""")["items"][0]["fields"]["rows"] == [[7]]


def test_a_folder_of_repositories_gives_one_resource_for_each(user):
    for name in ("api", "web"):
        subprocess.run(["git", "init", "-q", name], check=True)
    user.run("init")
    assert [each["path"] for each in user.resources().values() if each["kind"] == "git"] == ["api", "web"]


def test_a_resource_is_never_built_on_the_wrong_one_of_two_namesakes(user):
    subprocess.run(["git", "init", "-q", "docs"], check=True)
    user.write("docs/guide.md", "# Guide\n")
    user.run("init")
    kinds = {name: each["kind"] for name, each in user.resources().items()}
    assert (kinds["docs"], kinds["docs-2"]) == ("git", "folder") and "context" not in kinds


def test_the_home_folder_is_not_searched_for_databases(user):
    user.database("~/browser/cookies.sqlite")
    assert user.json(f"init --yes --project-dir {user.home}")["resources"] == []


@pytest.mark.parametrize("name", ["grantline.toml", "grantline.lock"])
def test_it_never_overwrites(user, name):
    user.write(name, "mine")
    assert "exists already" in user.run("init --yes", exits=2).stderr
    assert [(path.name, path.read_text()) for path in user.folder.iterdir()] == [(name, "mine")]


def test_every_place_of_every_client_is_read(user):
    expected = set()
    for name, client in CLIENTS.items():
        documents = {}
        for place in client.places(user.folder):
            table = documents.setdefault(place.path, {})
            for key in place.keys:
                table = table.setdefault(key, {})
            server = f"{name}-{place.scope}"
            table[server] = {"command": server}
            expected.add(server)
            toml = f'[mcp_servers.{server}]\ncommand = "{server}"\n'
            user.write(place.path, toml if name == "codex" else documents[place.path])
    user.run("init --yes")
    assert set(user.resources()) == expected and len(expected) == 12


def test_with_yes_nothing_is_started_until_a_person_agrees(user, no_probe):
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server()}})
    user.run("init --yes")
    user.run("check")
    user.run("connect claude-code --retire")
    assert str(user.journal) in user.run("pin", "n\n", exits=1).stderr
    assert (user.starts(), tools(user)) == ([], {})
    user.run("pin", "y\ny\n")
    assert tools(user)["tracker.get_issue"] == "R0"


def test_before_a_file_is_accepted_pin_shows_each_credential_and_where_it_would_go(user):
    store = '[store]\nurl = "postgresql://127.0.0.1:1/x"\ncheckpoints = "c"\nkey.env = "KEY"\ncredential.env = "PASS"\n'
    identity = '[identity]\nissuer = "http://127.0.0.1:1/id"\naudience = "a"\nclient_secret.env = "CONSOLE"\n'
    user.write(user.config, 'project = "shop"\n' + SIGNS_IN + store + identity)
    shown = {line.strip() for line in user.run("pin", "n\n", exits=1).stderr.splitlines()}
    assert shown >= {"reads $CLIENT_SECRET", "token_url http://127.0.0.1:1/token"}
    assert shown >= {"reads $PASS", "url postgresql://127.0.0.1:1/x", "reads $CONSOLE", "issuer http://127.0.0.1:1/id"}


def test_pin_with_yes_grants_no_proposed_risk(user):
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server()}})
    user.run("init --yes")
    user.run("pin --yes")
    assert user.starts() and tools(user) == {}


def test_a_server_that_is_declined_is_neither_started_nor_written(user):
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server(env={"API_TOKEN": CANARY})}})
    shown = user.run("init", "n\n").output
    assert str(user.journal) in shown and CANARY not in shown
    assert (user.starts(), user.resources(), (user.home / ".config").exists()) == ([], {}, False)


def test_confirmed_risks_are_granted_and_the_doubtful_stay_denied(user):
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server()}})
    user.run("init", "y\ny\n")
    granted = {name.removeprefix("tracker."): risk for name, risk in tools(user).items() if name.startswith("tracker")}
    assert granted == {"get_issue": "R0", "add_comment": "R2", "close_issue": "R3", "delete_board": "R4"}
    assert "# frobnicate is denied" in user.config.read_text()
    assert user.json("call tracker.get_issue")["status"] == "ok"


def test_each_risk_can_be_edited(user):
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server()}})
    user.run("init", "y\ne\ndenied\ndenied\ndenied\nr1\n\n")
    assert tools(user) == {"tracker.frobnicate": "R1", "tracker.get_issue": "R0"}
    assert user.resources()["tracker"]["allow"] == ["read"]


def test_a_tools_name_stays_a_name(user):
    names = ["get_*", 'frob\n"*" = "R0"', 'get_"x"\\']
    user.write(f"{user.journal}.changes", dict.fromkeys([*names, "get_env"], "\x1b[2J"))
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server()}})
    assert "\x1b" not in user.run("init", "y\ny\n").output
    assert {"tracker.get_env", "tracker.frobnicate"}.isdisjoint(tools(user)) and "tracker.get_*" in tools(user)


def test_an_unanswered_question_leaves_nothing_behind(user):
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server(env={"API_TOKEN": CANARY})}})
    assert "--yes" in user.run("init", "y\n", exits=1).stderr
    assert sorted(path.name for path in user.home.rglob("*") if path.is_file()) == [".mcp.json", "started"]


def test_secrets_go_to_private_files_and_still_reach_the_server(user, monkeypatch):
    monkeypatch.setenv("REGION_KEY", "from-the-shell")
    odd = 'it\'s $(touch x) `y` "z"'
    arguments = [f"postgresql://app:{CANARY}1@db/app", "--api-key", f"{CANARY}2 {odd}", "--at=${REGION_KEY}", odd, ""]
    env = {"SERVICE_KEY": f"{CANARY}3", "MODE": "${UNSET_MODE:-dev}", "AUTH": "Bearer ${REGION_KEY}", "PORT": 80}
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server(*arguments, env=env)}})
    done = user.run("init --json", "y\ny\n")
    (start,) = user.starts()
    assert start["arguments"] == [each.replace("${REGION_KEY}", "from-the-shell") for each in arguments]
    assert [start["env"][name] for name in env] == [f"{CANARY}3", "dev", "Bearer from-the-shell", "80"]
    written = done.output + "".join(path.read_text() for path in user.folder.iterdir() if path.name != ".mcp.json")
    assert CANARY not in written and "from-the-shell" not in written
    secrets = [Path(path) for path in json.loads(done.stdout[done.stdout.index("{") :])["secrets"]]
    assert [(stat.S_IMODE(path.stat().st_mode), path.is_relative_to(user.folder)) for path in secrets] == [
        (0o600, False)
    ] * 3


def test_a_remote_server_is_reached_with_its_token_from_a_private_file(user, tmp_path):
    with upstream.serving(tmp_path / "wiki", "http") as wiki:
        entry = {"type": "http", "url": wiki.url, "headers": {"Authorization": f"Bearer {CANARY}"}}
        user.write(".mcp.json", {"mcpServers": {"wiki": entry}})
        user.run("init", "y\ny\n")
        seen = user.json("call wiki.inspect")["items"][0]["fields"]["structuredContent"]
    assert seen["headers"]["authorization"] == "Bearer [REDACTED:secret]"
    assert Path(user.resources()["wiki"]["credential"]["file"]).expanduser().read_text() == CANARY


texts = st.sampled_from(
    ["", " ", "x y", "'", "/a", "http://127.0.0.1:9/", "//[", "${A}", "${input:a}b", "\0", "\ud800"]
)
KEYS = ["args", "env", "cwd", "url", "headers", "env_vars", "tool_timeout_sec", "A=", "\ud800"]
keys = st.sampled_from(KEYS)
values = st.recursive(
    texts | st.none() | st.integers(), lambda each: st.lists(each) | st.dictionaries(keys, each), max_leaves=4
)


entries = st.fixed_dictionaries({"command": texts}, optional=dict.fromkeys(KEYS, values))


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(texts, entries | values, max_size=4))
def test_no_entry_stops_init(user, servers):
    user.config.unlink(missing_ok=True)
    user.write(".vscode/mcp.json", json.dumps({"servers": servers}))
    user.run("init --yes")
    user.run("connect vscode --yes")
    assert all(each["kind"] == "mcp" for each in user.resources().values())


def test_a_value_that_the_client_asks_for_is_asked_for_each_server(user):
    servers = {name: user.server(name, env={"KEY": "${input:key}"}) for name in ("one", "two")}
    user.write(".vscode/mcp.json", {"servers": servers})
    assert "`two` needs the value of `key`" in user.run("init", f"y\n{CANARY}\ny\n\ny\n").stdout
    assert [(each["arguments"], each["env"]["KEY"]) for each in user.starts()] == [(["one"], CANARY)]


def test_what_a_client_switched_off_stays_off(user):
    tracker = user.server()
    servers = {"tracker": tracker | {"excludeTools": ["close_issue"]}, "hidden": user.server("hidden")}
    user.write("~/.gemini/settings.json", {"mcpServers": servers, "mcp": {"excluded": ["hidden"]}})
    user.write(".mcp.json", {"mcpServers": {"tracker": tracker, "refused": user.server("refused")}})
    switches = {"disabledMcpjsonServers": ["refused"], "permissions": {"deny": ["mcp__tracker__delete_*"]}}
    user.write(".claude/settings.local.json", switches)
    user.write("~/.codex/config.toml", '[mcp_servers.off]\ncommand = "x"\n')
    user.write(".codex/config.toml", "[mcp_servers.off]\nenabled = false\n")
    user.run("init", "y\ny\n")
    assert {name: each["tools"] for name, each in user.resources().items()} == {
        "tracker": {"add_comment": "R2", "get_issue": "R0"}
    }


def test_a_server_that_fails_or_a_file_that_is_broken_stops_no_other(user):
    user.write(".cursor/mcp.json", '{"mcpServers": {')
    user.write(".mcp.json", {"mcpServers": {"gone": {"command": "no-such-program"}, "tracker": user.server()}})
    shown = user.run("init", "y\ny\ny\n").stdout
    assert "mcp.json is not valid JSON" in shown and "`gone` did not start" in shown
    assert "tracker.get_issue" in tools(user)


def test_a_kind_that_does_not_load_is_reported_and_skipped(user, monkeypatch):
    load = kinds.connector_for
    monkeypatch.setattr(kinds, "connector_for", lambda kind: __import__("absent") if kind == "git" else load(kind))
    user.database("orders.db")
    report = user.json("init")
    assert [each["name"] for each in report["resources"]] == ["orders"] and "git (" in report["notes"][0]


def test_names_are_made_usable_and_distinct(user):
    user.database("db.sqlite3")
    user.write(".mcp.json", {"mcpServers": {name: {"command": name} for name in ("db", "io.github/数据 库", "?")}})
    user.write(".cursor/mcp.json", {"mcpServers": {"db": {"command": "another"}, "same": {"command": "db"}}})
    user.run("init --yes")
    assert list(user.resources()) == ["db", "db-2", "io-github-数据-库", "server", "db-3"]


SAVED = {
    "with a byte order mark": lambda text: "\ufeff" + text,
    "with CRLF": lambda text: text.replace("\n", "\r\n"),
    "with comments": lambda text: "/* mine */ " + text.replace("\n", ' // "a", }\n'),
    "with trailing commas": lambda text: text.replace('"\n', '",\n').replace("}\n", "},\n"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_clients_file_loads_the_same_however_it_was_saved(user, saved):
    servers = {"数据": {"command": "/opt/my tools/a", "args": ["http://x/*y*/", ",]"]}}
    user.write(".vscode/mcp.json", SAVED[saved](json.dumps({"servers": servers}, indent=2, ensure_ascii=False)))
    user.run("init --yes")
    assert user.resources()["数据"]["command"] == ["/opt/my tools/a", "http://x/*y*/", ",]"]


def test_pin_adds_risks_to_a_file_and_keeps_how_it_was_saved(user):
    before = "\ufeff" + ('# 商店\nproject = "shop"\n' + user.resource(more="") + "\n# people\n[users.ana]\n").replace(
        "\n", "\r\n"
    )
    user.write("grantline.toml", before)
    user.run("pin", "y\ny\n")
    after = user.config.read_bytes().decode()
    assert (
        after.startswith("\ufeff# 商店\r\n") and "# people\r\n[users" in after and "\n" not in after.replace("\r\n", "")
    )
    assert tools(user)["tracker.close_issue"] == "R3"
