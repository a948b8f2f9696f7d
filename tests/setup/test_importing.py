from pathlib import Path

import pytest

from grantline.surfaces.setup.clients import CLIENTS, Place
from grantline.surfaces.setup.entries import Entry
from grantline.surfaces.setup.importing import NotImportable, Stored, Variable, import_entry
from grantline.surfaces.setup.risks import propose
from grantline.surfaces.setup.suspects import secrets_in

URL = "https://tracker.example/mcp"
RANDOM = "q7Lm2Xv9Rb4Tn8Kd3Wz6Yp1C"


def imported(client, **settings):
    entry = Entry(CLIENTS[client], Place("user", Path()), "tracker", settings, False, False, ())
    return import_entry(entry, Path("/work/shop"))


@pytest.mark.parametrize(
    ("client", "written", "read"),
    [
        ("claude-code", "${TOKEN}", Variable("TOKEN")),
        ("claude-code", "$TOKEN", "$TOKEN"),
        ("claude-code", "${CLAUDE_PROJECT_DIR}/a", "/work/shop/a"),
        ("gemini", "$TOKEN", Variable("TOKEN")),
        ("cursor", "${env:TOKEN}", Variable("TOKEN")),
        ("vscode", "${workspaceFolder}${/}a", "/work/shop/a"),
        ("vscode", True, "true"),
        ("codex", "${TOKEN}", "${TOKEN}"),
        ("claude-desktop", "${TOKEN}", "${TOKEN}"),
    ],
)
def test_a_variable_means_what_its_client_takes_it_to_mean(client, written, read):
    assert imported(client, command="x", env={"A": written})["env"] == {"A": read}


@pytest.mark.parametrize(
    ("client", "settings", "expected"),
    [
        ("claude-code", {"url": URL, "headers": {"Authorization": "Bearer ${T}"}}, {"credential": Variable("T")}),
        ("cursor", {"url": URL, "headers": {"authorization": "Bearer 123"}}, {"credential": Stored("123")}),
        ("codex", {"url": URL, "bearer_token_env_var": "T"}, {"credential": Variable("T")}),
        ("codex", {"url": URL, "env_http_headers": {"X-Team": "T"}}, {"headers": {"X-Team": Variable("T")}}),
        (
            "gemini",
            {"httpUrl": URL, "headers": {"Content-Type": "a/b", "X-Team": "pay"}},
            {"headers": {"X-Team": "pay"}},
        ),
        ("vscode", {"url": URL, "headers": {"X-Api-Key": "abc"}}, {"headers": {"X-Api-Key": Stored("abc")}}),
        ("cursor", {"url": URL.replace("//", "//a:b@")}, {"headers": {"Authorization": Stored("Basic YTpi")}}),
        ("claude-code", {"url": "${UNSET_BASE:-https://tracker.example}/mcp"}, {}),
    ],
)
def test_a_remote_servers_credentials_become_references(client, settings, expected):
    assert imported(client, **settings) == {"url": URL} | expected


def test_codex_forwards_variables_and_keeps_its_folder_and_timeouts():
    settings = {"env_vars": ["A", {"name": "B"}], "cwd": "/work/shop/tools", "tool_timeout_sec": 90.0}
    assert imported("codex", command="./x", **settings) == {
        "command": ["/work/shop/tools/x"],
        "env": {"A": Variable("A"), "B": Variable("B")},
        "cwd": "tools",
        "timeout": 90.0,
    }


def test_a_whole_command_line_is_split():
    assert imported("cursor", command="npx -y 'some server'") == {"command": ["npx", "-y", "some server"]}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"type": "sse", "url": URL}, "streamable HTTP"),
        ({"url": f"{URL}?api_key=abcdef"}, "holds a secret"),
        ({"url": f"https://tracker.example/s/{RANDOM}/mcp"}, "holds a secret"),
        ({"command": "x", "sandboxEnabled": True}, "sandbox"),
        ({"command": "x", "args": "-y"}, "not a list"),
        ({"command": "x", "args": ["${config:a.b}"]}, "only the client knows"),
        ({"command": ["x"]}, "where text belongs"),
        ({}, "neither"),
    ],
)
def test_what_cannot_be_carried_over_safely_is_left_out_with_the_reason(settings, reason):
    with pytest.raises(NotImportable, match=reason):
        imported("vscode", **settings)


@pytest.mark.parametrize(
    ("label", "text", "secret"),
    [
        ("STRIPE_KEY", "abc", "abc"),
        ("DB_PASSWORD", "1234", "1234"),
        ("DB_PASSWORD", "/slash+first", "/slash+first"),
        ("--token", "abc", "abc"),
        ("", "--access-key=abc", "abc"),
        ("-e", "SERVICE_KEY=abc", "abc"),
        ("--header", "Authorization: Bearer abc", "Bearer abc"),
        ("URL", "mysql://app:abc@db/app", "abc"),
        ("HEADERS", '{"Authorization": "Bearer abc"}', "Bearer abc"),
        ("--config", '{"apiKey":"abc","n":1}', "abc"),
        ("DB", "Server=db;User Id=app;Password=abc;Encrypt=true", "abc"),
        ("ANYTHING", RANDOM, RANDOM),
        ("SLACK_WEBHOOK_URL", "https://hooks.example/a/b", "https://hooks.example/a/b"),
    ],
)
def test_secrets_are_found_by_name_place_or_look(label, text, secret):
    assert secret in secrets_in(label, text)


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("-y", "@modelcontextprotocol/server-sequential-thinking@2026.8.31"),
        ("-e", "GITHUB_PERSONAL_ACCESS_TOKEN"),
        ("--rm", "ghcr.io/a/b@sha256:" + "4f9a" * 16),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/key.json"),
        ("MAX_TOKENS", "4096"),
        ("USE_AUTH", "true"),
        ("TOKEN_URL", "https://id.example/token"),
        ("--no-auth", "--verbose"),
        ("", "postgresql://localhost/app"),
    ],
)
def test_ordinary_settings_are_no_secrets(label, text):
    assert secrets_in(label, text) == []


@pytest.mark.parametrize(
    ("name", "hints", "arguments", "grade"),
    [
        ("get_merge_request", {}, (), "R0"),
        ("listReleases", {}, (), "R0"),
        ("pull_request_read", {"readOnlyHint": True}, (), "R0"),
        ("directory_tree", {"readOnlyHint": True}, (), "R0"),
        ("query", {"readOnlyHint": True}, ("sql",), "R1"),
        ("add_issue_comment", {}, (), "R2"),
        ("update_comment", {}, (), "R3"),
        ("get_or_create_page", {}, (), "R3"),
        ("mark_all_notifications_read", {}, (), "R3"),
        ("merge_pull_request", {"destructiveHint": False}, (), "R4"),
        ("slack_post_message", {}, (), "R4"),
        ("API-delete-a-block", {}, (), "delete"),
        ("delete_file", {"readOnlyHint": True}, (), "denied"),
        ("get_report", {"readOnlyHint": False}, (), "denied"),
        ("read_query", {}, ("query",), "denied"),
        ("fetch", {"readOnlyHint": True}, ("url",), "denied"),
        ("run_command", {"readOnlyHint": True}, (), "denied"),
        ("get-env", {"readOnlyHint": True}, (), "denied"),
        ("查询订单", {}, (), "denied"),
    ],
)
def test_a_risk_is_proposed_only_where_name_and_hints_leave_no_doubt(name, hints, arguments, grade):
    definition = {"annotations": hints, "inputSchema": {"properties": dict.fromkeys(arguments, True)}}
    assert propose(name, definition).grade == grade
