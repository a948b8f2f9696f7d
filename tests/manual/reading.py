"""What a reader takes from a page: its configuration so far, and its commands."""

import re
import shlex
import tomllib
from typing import NamedTuple

import tomlkit

from scripts.examples import examples
from tests.manual.exceptions import NOT_RUN, RUN_ELSEWHERE

# What pages take for granted, having met it on another.
KNOWN = """
project = "shop"
resources.repo = { kind = "git", path = ".", access = "both", allow = ["read"] }
resources.docs = { kind = "folder", path = "docs", access = "both", allow = ["read"] }
users.ana = { roles = ["developer"] }
roles.developer = { resources = ["*"] }

[resources.orders]
kind = "sql"
url = "sqlite:///orders.db"
environment = "test"
access = "both"
allow = ["read", "write"]
tables = ["*"]
"""
ALSO_KNOWN = {
    "code-map.md": """
        resources.api = { kind = "git", path = "src", access = "both", allow = ["read"] }
        resources.web = { kind = "git", path = "web", access = "both", allow = ["read"] }
    """,
    "oauth.md": 'identity = { issuer = "https://id.example.com", audience = "https://grantline.example.com/mcp" }',
    "sql.md": """
        users.ana.departments = ["payments"]
        roles.developer = { resources = ["orders"], max_risk = "R1", scopes = ["orders:read"] }
    """,
    "policy.md": 'resources.orders = { shared_credential = true, scopes = ["orders:read"] }',
}


def known(page):
    return extended(KNOWN, ALSO_KNOWN.get(page.name, ""))


class Command(NamedTuple):
    text: str
    """With its continuation lines and any here-document."""
    shown: list[str]
    """The lines of output that the page promises."""

    def arguments(self):
        """Those of the `grantline` in it, if there is one."""
        lexer = shlex.shlex(self.text.replace("\\\n", " "), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = " \0".join(lexer)
        found = re.search(r"(?:^(?:\w+=\S* \0)*|-- \0|exec \0\w+ \0)grantline \0(.*?)(?: \0[<>&|;]|$)", words, re.S)
        return found[1].split(" \0") if found else None

    def stays(self):
        """Whether it runs until it is stopped."""
        arguments = self.arguments() or [""]
        return arguments[0] == "serve" or "--follow" in arguments


def commands(example):
    if example.language == "console":
        steps = re.split(r"^\$ ", example.text, flags=re.M)[1:]
        return [Command(lines[0], lines[1:]) for lines in map(str.splitlines, steps)]
    whole = r"^.*<<(\w+)\n(?s:.*?)^\1$|^(?:.*\\\n)*.+"
    return [Command(each[0], []) for each in re.finditer(whole, example.text, re.M)] if example.language == "sh" else []


def steps(page):
    """Its commands and its other examples, in order, less diagrams and the exceptions."""
    found = []
    for example in examples(page):
        if example.language != "mermaid" and (page.name, example.language) not in RUN_ELSEWHERE:
            found += commands(example) or [example]
    return [step for step in found if not (isinstance(step, Command) and step.text.startswith(tuple(NOT_RUN)))]


def extended(configuration, example):
    """A table with a `kind` is a whole resource. Any other adds to what was there."""

    def merged(old, new):
        if not (isinstance(old, dict) and isinstance(new, dict)) or "kind" in new:
            return new
        return old | {key: merged(old.get(key), value) for key, value in new.items()}

    return tomlkit.dumps(merged(tomllib.loads(configuration), tomllib.loads(example)))


def fits(shown, real):
    """Whether a JSON example shows this value. `…` stands for any text, and as a key for any further keys."""
    if isinstance(shown, dict):
        keys = shown.keys() - {"…"}
        same_keys = keys <= real.keys() if "…" in shown else keys == real.keys()
        return same_keys and all(fits(shown[key], real[key]) for key in keys)
    if isinstance(shown, list):
        return len(shown) == len(real) and all(map(fits, shown, real))
    if isinstance(shown, str):
        return bool(re.fullmatch(re.escape(shown).replace("…", ".*"), real, re.S))
    return shown == real
