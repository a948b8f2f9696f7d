import json
import os
import shlex
import sqlite3
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from grantline.surfaces.cli import grantline
from grantline.surfaces.setup import checking

SERVER = [sys.executable, "-S", str(Path(__file__).with_name("server.py"))]
SIGNS_IN = """
[resources.remote]
kind = "mcp"
url = "http://127.0.0.1:1/mcp"
[resources.remote.credential.oauth]
flow = "client_credentials"
client_id = "grantline"
client_secret = { env = "CLIENT_SECRET" }
token_url = "http://127.0.0.1:1/token"
"""
_PLACES = ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")


class User:
    """Someone with a home of their own, at a terminal in their project."""

    def __init__(self, home: Path):
        self.home, self.folder = home, home / "我的 shop"
        self.config, self.journal = self.folder / "grantline.toml", home / "started"

    def server(self, *arguments, **settings):
        return {"command": SERVER[0], "args": [*SERVER[1:], str(self.journal), *arguments], **settings}

    def resource(self, name="tracker", more='tools = { "get_*" = "R0" }'):
        command = json.dumps([*SERVER, str(self.journal)])
        return f'[resources.{name}]\nkind = "mcp"\ncommand = {command}\naccess = "tool"\nallow = ["read"]\n{more}\n'

    def starts(self):
        """The arguments and the environment of each start of the server."""
        return [json.loads(line) for line in self.journal.read_text().splitlines()] if self.journal.exists() else []

    def write(self, name, content):
        path = self.folder / Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content, indent=2, ensure_ascii=False) if isinstance(content, dict) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def database(self, name):
        with closing(sqlite3.connect(self.write(name, ""))) as database:
            database.executescript("create table orders (id integer); insert into orders values (7)")

    def configure(self, toml):
        self.write(self.config, 'project = "shop"\n' + toml)
        self.run("pin --yes", exits=None)

    def resources(self):
        return tomllib.loads(self.config.read_text("utf-8-sig")).get("resources", {})

    def run(self, line, answers="", exits=0):
        done = CliRunner().invoke(grantline, shlex.split(line), input=answers, catch_exceptions=False)
        assert exits in (None, done.exit_code), done.output
        return done

    def json(self, line, answers="", exits=0):
        return json.loads(self.run(f"{line} --json", answers, exits).stdout)


@pytest.fixture
def user(tmp_path, monkeypatch):
    user = User(tmp_path.resolve() / "home")
    user.folder.mkdir(parents=True)
    monkeypatch.setenv("HOME", str(user.home))
    for name in (*_PLACES, "GRANTLINE_STATE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(user.folder)
    before = os.umask(0o022)
    yield user
    os.umask(before)


@pytest.fixture
def no_probe(monkeypatch):
    """The proofs take a second, and have tests of their own."""

    async def prove() -> list[checking.Outcome]:
        return []

    monkeypatch.setattr("grantline.surfaces.setup.probe.prove", prove)
