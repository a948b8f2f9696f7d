"""The reader's machine: a home with the demo's sample project in it, and nothing that leads beyond loopback."""

import os
import re
import secrets
import shlex
import sys
from pathlib import Path
from urllib.parse import urlsplit

from grantline.config.loading import ConfigFiles
from grantline.config.settings import Reference, entries
from grantline.gateway.registry import load_config
from grantline.surfaces.demo.sample import make_sample
from tests.setup.conftest import SERVER
from tests.support.loopback import is_local

_ADDRESS = r"(?:https?|postgresql|mysql)://[^\s\"']+"
_NEVER_DIALLED = ("public_url", "site_url", "audience")


class Machine:
    def __init__(self, home, monkeypatch):
        self.home, self.project, self._monkeypatch = home, home / "sample", monkeypatch
        self.config = self.project / "grantline.toml"
        self._exported = set()
        make_sample(self.project)
        self.config.unlink()
        for name in [name for name in os.environ if re.match(r"XDG_|CLAUDE_|CODEX_|GEMINI_|PG", name)]:
            monkeypatch.delenv(name)
        self.export("HOME", home)
        self.export("PATH", os.pathsep.join([str(home / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]))
        self.export("BROWSER", "true")
        self.install("npx", *SERVER, home / "started")
        self.write("~/started.changes", '{"update_task": "Changes a task.", "search_people": "Finds people."}')

    def export(self, name, value):
        """For terminals that are opened from now on."""
        self._monkeypatch.setenv(name, str(value))
        self._exported.add(name)

    def write(self, name, text):
        """An owner-only file."""
        path = self.project / Path(name).expanduser()
        assert path.is_relative_to(self.home), f"{path} is not the reader's"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o600)
        return path

    def install(self, name, *command):
        self.write(f"~/bin/{name}", f"#!/bin/sh\nexec {shlex.join(map(str, command))}\n").chmod(0o700)

    def rooted(self, text):
        """With the system's folders moved into the home."""
        return re.sub(r"(?<=[\s\"])/(?=(etc|var|home|backups)/)", f"{self.home}/", text)

    def configure(self, text, credentials):
        """Writes the configuration and each secret's file, and gives the secrets that are still to be exported.

        `credentials` holds those that a source will check, by resource.
        """
        config = load_config(ConfigFiles(self.config, text, ""))
        settings = list(entries([config.settings, *config.resources.values()]))
        for key, value in settings:
            if isinstance(value, str) and key not in _NEVER_DIALLED:
                require_loopback(value)
        self.config.write_text(text)
        known = {
            own.credential.stored: credentials[name] for name, own in config.resources.items() if name in credentials
        }
        variables = {}
        for reference in (value.stored for _, value in settings if isinstance(value, Reference) and value.stored):
            secret = known.get(reference) or secrets.token_hex(22)[:43]  # the one length that WeCom takes
            if reference.env and reference.env not in self._exported:  # never the developer's own
                variables[reference.env] = secret
            elif reference.file and not (file := Path(str(reference.file).replace("{user}", "owner"))).exists():
                self.write(file, secret)
        return variables


def require_loopback(text):
    for address in re.findall(_ADDRESS, text):
        assert is_local(urlsplit(address).hostname), f"{address} needs a stand-in, in this page's test"
