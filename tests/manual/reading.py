"""What a reader takes from a page: its configuration so far, and its commands."""

import re
import shlex
import tomllib
from typing import NamedTuple

import tomlkit

# What pages take for granted, having met it on another.
KNOWN = """
project = "shop"
resources.repo = { kind = "git", path = ".", access = "both", allow = ["read"] }
resources.api = { kind = "git", path = "src" }
resources.web = { kind = "git", path = "web" }
resources.docs = { kind = "folder", path = "docs", access = "both", allow = ["read"] }
users.ana = { roles = ["developer"] }
roles.developer = { resources = ["*"] }
identity = { issuer = "https://login.example.com", audience = "grantline" }

[resources.orders]
kind = "sql"
url = "sqlite:///orders.db"
environment = "test"
access = "both"
allow = ["read", "write"]
tables = ["*"]
"""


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


def commands(example):
    if example.language == "console":
        steps = re.split(r"^\$ ", example.text, flags=re.M)[1:]
        return [Command(lines[0], lines[1:]) for lines in map(str.splitlines, steps)]
    whole = r"^.*<<(\w+)\n(?s:.*?)^\1$|^(?:.*\\\n)*.+"
    return [Command(each[0], []) for each in re.finditer(whole, example.text, re.M)] if example.language == "sh" else []


def extended(configuration, example):
    """A table with a `kind` is a whole resource. Any other adds to what was there."""

    def merged(old, new):
        if not (isinstance(old, dict) and isinstance(new, dict)) or "kind" in new:
            return new
        return old | {key: merged(old.get(key), value) for key, value in new.items()}

    return tomlkit.dumps(merged(tomllib.loads(configuration), tomllib.loads(example)))
