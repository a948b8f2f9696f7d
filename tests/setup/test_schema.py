import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema_rs
import pytest

from grantline.surfaces.setup.kinds import installed_kinds
from tests.support.fetching import run_or_skip

GOOD = """
project = "shop"
limits = { max_wait = "2s" }
rules = [{ effect = "deny", resources = ["tracker"] }]
[resources.tracker]
kind = "mcp"
command = ["x"]
env = { A = "b", TOKEN = { env = "T" } }
tools = { "get_*" = "R0", drop = { operation = "delete" } }
timeout = 5
"""


def test_what_init_writes_names_a_schema_of_every_kind_and_fits_it(user):
    user.database("orders.db")
    user.write(".mcp.json", {"mcpServers": {"tracker": user.server(env={"API_TOKEN": "canary-value"})}})
    user.run("init", "y\ny\n")
    text = user.config.read_text()
    schema = json.loads((user.folder / text.splitlines()[0].removeprefix("#:schema ")).read_text())
    assert schema == user.json("schema") and jsonschema_rs.meta.is_valid(schema)
    jsonschema_rs.validate(schema, tomllib.loads(text))
    kinds = schema["properties"]["resources"]["additionalProperties"]["anyOf"]
    assert [each["title"] for each in kinds] == list(installed_kinds()[0])
    assert "serve" in schema["properties"]["http"]["properties"]["public_url"]["description"]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("", ""),
        ("timeout", "timeot"),
        ('"R0"', '"R5"'),
        ('"mcp"', '"git"'),
        ('["x"]', '"x"'),
        ('{ env = "T" }', '{ env = "T", file = "t" }'),
        ('effect = "deny", ', ""),
        ('project = "shop"', 'project = ""'),
    ],
)
def test_the_schema_and_the_loader_agree(user, right, wrong):
    text = GOOD.replace(right, wrong)
    loads = user.run(f"tools --config '{user.write('grantline.toml', text)}'", exits=None).exit_code == 0
    assert loads == jsonschema_rs.is_valid(user.json("schema"), tomllib.loads(text)) == (right == wrong)


def test_bash_completes_commands_and_clients(user):
    run_or_skip("bash", "-c", "((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 404)) || ! echo completion needs 4.4")
    ask = 'COMP_WORDS=(grantline "$@"); COMP_CWORD=$#; _grantline_completion grantline; echo "${COMPREPLY[@]}"'
    script = f"{user.run('completion bash').stdout}\nask() {{ COMPREPLY=(); {ask}; }}\nask ini; ask connect cl"
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ | path)
    assert done.stdout.splitlines() == ["init", "claude-code claude-desktop"]


def test_help_loads_none_of_the_machinery():
    command = [sys.executable, "-X", "importtime", "-m", "grantline", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "connect" in done.stdout
    assert not [name for name in ("tomlkit", "grantline.gateway.service", "uvicorn") if name in done.stderr]
