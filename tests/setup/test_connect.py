import asyncio
import json
import stat
import subprocess
import tomllib
from pathlib import Path

import mcp
import pytest

from grantline.surfaces.setup import jsonc
from grantline.surfaces.setup.clients import CLIENTS
from tests.setup.conftest import SIGNS_IN

NEEDS_A_VARIABLE = 'env = { TOKEN = { env = "TRACKER_TOKEN" } }\ntools = { "get_*" = "R0" }'
FORMATS = {
    "claude-code": (".mcp.json", "mcpServers", {"type": "stdio", "env": {"TRACKER_TOKEN": "${TRACKER_TOKEN:-}"}}),
    "cursor": (".cursor/mcp.json", "mcpServers", {"type": "stdio", "env": {"TRACKER_TOKEN": "${env:TRACKER_TOKEN}"}}),
    "vscode": (".vscode/mcp.json", "servers", {"type": "stdio", "env": {"TRACKER_TOKEN": "${env:TRACKER_TOKEN}"}}),
    "gemini": (".gemini/settings.json", "mcpServers", {"env": {"TRACKER_TOKEN": "${TRACKER_TOKEN:-}"}}),
    "codex": (".codex/config.toml", "mcp_servers", {"env_vars": ["TRACKER_TOKEN"]}),
}


def servers(path, key="mcpServers"):
    return (tomllib.loads if path.suffix == ".toml" else jsonc.loads)(path.read_text("utf-8-sig"))[key]


def test_init_connect_and_a_first_call_work_as_a_client_would_run_them(user, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(user.home / "elsewhere"))
    subprocess.run(["git", "init", "-q"], check=True)
    user.write("pay.py", "TODO = 1\n")
    user.run("init")
    user.run("connect claude-code")
    entry = servers(user.folder / ".mcp.json")["grantline"]
    server = mcp.StdioServerParameters(command=entry["command"], args=entry["args"], env=entry["env"], cwd="/")

    async def first_call():
        async with mcp.Client(server) as agent:
            return await agent.call_tool("code_read_file", {"path": "pay.py"})

    assert asyncio.run(first_call()).structured_content["items"][0]["fields"]["text"] == "TODO = 1\n"


@pytest.mark.parametrize("client", FORMATS)
def test_each_client_gets_its_own_format_and_no_value_of_a_variable(user, client, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "canary-value")
    user.configure(user.resource(more=NEEDS_A_VARIABLE))
    name, key, expected = FORMATS[client]
    printed = user.run(f"connect {client} --print").stdout
    assert not (user.folder / name).exists()
    user.run(f"connect {client}")
    assert (user.folder / name).read_text() == printed
    entry = servers(user.folder / name, key)["grantline"]
    assert Path(entry.pop("command")).is_absolute()
    assert entry.pop("args")[-3:] == ["stdio", "--project-dir", str(user.folder)]
    assert entry == expected


def test_the_variable_of_an_oauth_clients_secret_is_passed_on_too(user):
    user.configure(SIGNS_IN)
    assert json.loads(user.run("connect cursor --print").stdout)["mcpServers"]["grantline"]["env"] == {
        "CLIENT_SECRET": "${env:CLIENT_SECRET}"
    }
    assert "cannot pass on CLIENT_SECRET" in user.json("connect claude-desktop")["warnings"][0]


def test_claude_desktop_gets_a_search_path_and_a_warning_about_variables(user, monkeypatch):
    user.write("~/tools/some-server", "").chmod(0o755)
    monkeypatch.setenv("PATH", f"{user.home}/unrelated:{user.home}/tools:/usr/bin")
    user.configure(f'[resources.a]\nkind = "mcp"\ncommand = ["some-server"]\n{NEEDS_A_VARIABLE}')
    report = user.json("connect 'Claude Desktop'")
    (path,) = servers(Path(report["path"]))["grantline"]["env"].values()
    assert path.startswith(f"{user.home}/tools:") and "cannot pass on TRACKER_TOKEN" in report["warnings"][0]


def test_the_file_keeps_all_else_and_is_backed_up_privately(user):
    user.configure("")
    head = '\ufeff{\r\n\t// 我的\r\n\t"servers": {\r\n\t\t"other": {"command": "x"}, // keep'
    tail = '\r\n\t},\r\n\t"inputs": [],\r\n}\r\n'
    real = user.write("~/dotfiles/mcp.json", head + tail)
    real.chmod(0o660)
    (link := CLIENTS["vscode"].places(user.folder)[1].path).parent.mkdir(parents=True)
    link.symlink_to(real)
    backup = Path(user.json("connect vscode --scope user")["backups"][str(link)])
    after = real.read_bytes().decode()
    assert after.startswith(head + '\r\n\t\t"grantline": {\r\n\t\t\t"type"') and after.endswith("}," + tail)
    assert backup.read_bytes().decode() == head + tail and not backup.is_relative_to(user.folder)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (real, backup)] == [0o660, 0o600] and link.is_symlink()
    again = user.json("connect vscode --scope user")
    assert (again["changed"], again["backups"]) == (False, {})


def test_registering_again_keeps_the_lease_that_confines_the_agent(user):
    user.configure("")
    old = {"command": "/old/grantline", "args": ["stdio"], "env": {"GRANTLINE_TOKEN_FILE": "/t"}, "timeout": 9}
    path = user.write(".mcp.json", {"mcpServers": {"grantline": old}})
    assert "also sets GRANTLINE_TOKEN_FILE" in user.run("connect claude-code").stdout
    entry = servers(path)["grantline"]
    assert (entry["env"], entry["timeout"], entry["args"][-1]) == (old["env"], 9, str(user.folder))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"mcpServers": {"a": }}', "line 1 column 22"),
        ("[]", "must hold an object"),
        ('{"mcpServers": "a"}', "must be an object"),
        ("{}".encode("utf-16"), "not UTF-8"),
        ('{"mcpServers": {"grantline": {"command": "x"}}}', "another server"),
        ('{"mcpServers": {"grantline": {"command": "grantline", "args": ["stdio", "/b"]}}}', "another project"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_left_alone(user, content, cause):
    user.configure("")
    before = (path := user.write("~/.cursor/mcp.json", content)).read_bytes()
    assert cause in user.run("connect cursor --scope user", exits=2).stderr
    assert path.read_bytes() == before


def test_a_link_out_of_the_project_is_not_followed(user):
    user.configure("")
    (user.folder / ".mcp.json").symlink_to(user.home / ".profile")
    user.run("connect claude-code", exits=2)
    assert not (user.home / ".profile").exists()


def test_a_configuration_that_nobody_accepted_is_not_registered(user):
    user.write("grantline.toml", 'project = "shop"')
    assert "grantline pin" in user.run("connect cursor", exits=2).stderr


@pytest.fixture
def imported(user):
    path = user.write(".mcp.json", {"mcpServers": {"tracker": user.server(env={"API_TOKEN": "first-account"})}})
    user.run("init", "y\ny\n")
    return path


def test_an_entry_is_retired_once_agreed_and_the_lost_tools_are_listed(user, imported):
    user.write(f"{user.journal}.changes", {"get_issue": "Changed.", "get_more": "New."})
    before = imported.read_text()
    shown = user.run("connect claude-code", "y\n").stdout
    assert "would be lost: frobnicate, get_issue, get_more." in shown
    assert "would wait for you: close_issue, delete_board." in shown
    assert list(json.loads(imported.read_text())["mcpServers"]) == ["grantline"]
    assert [path.read_text() for path in user.home.rglob("backups/*")] == [before]


def test_a_pinned_prompt_is_not_counted_among_the_lost_tools(user):
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server()}})
    user.configure(user.resource(more='tools = { "get_*" = "R0" }\nprompts = { triage = "R0" }'))
    assert "prompt:triage" in user.config.with_suffix(".lock").read_text()
    (outcome,) = user.json("connect claude-code --retire")["entries"]
    assert outcome["lost"] == ["add_comment", "close_issue", "delete_board", "frobnicate"]


@pytest.mark.parametrize(("option", "answers", "starts"), [("", "n\n", 2), ("", "", 2), ("--yes", "y\n", 1)])
def test_an_entry_is_kept_without_consent(user, imported, option, answers, starts):
    user.run(f"connect claude-code {option}", answers)
    assert (list(servers(imported)), len(user.starts())) == (["tracker", "grantline"], starts)


def test_an_entry_is_kept_if_its_server_does_not_start_through_the_gateway(user, imported):
    user.write(f"{user.journal}.changes", "broken")
    (outcome,) = user.json("connect claude-code --retire")["entries"]
    assert outcome["obstacle"] and "tracker" in servers(imported)


def test_the_same_program_with_another_account_is_not_retired(user, imported):
    other = user.write(".cursor/mcp.json", {"mcpServers": {"tracker": user.server(env={"API_TOKEN": "second"})}})
    assert user.json("connect cursor --retire")["entries"] == [] and "tracker" in servers(other)


def test_an_entry_that_other_projects_use_is_retired_only_by_answering(user, imported):
    own = user.write("~/.cursor/mcp.json", imported.read_text())
    assert "other projects would lose it" in user.run("connect cursor --retire").stdout
    assert "tracker" in servers(own)
    user.run("connect cursor", "y\n")
    assert servers(own) == {}
