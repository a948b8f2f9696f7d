"""The command line. A command's module, and what it needs, is loaded only when it runs."""

import gc
import sys
from importlib import import_module

import click

from grantline.surfaces.cli.shared import Group, locating
from grantline.version import __version__

_MODULE_OF = {
    "demo": "serving",
    "init": "init",
    "connect": "connect",
    "check": "check",
    "pin": "pin",
    "login": "login",
    "logout": "login",
    "tools": "calls",
    "call": "calls",
    "explain": "calls",
    "map": "chains",
    "stdio": "serving",
    "serve": "serving",
    "console": "console",
    "bridge": "bridge",
    "lease": "leases",
    "actions": "actions",
    "audit": "audit",
    "store": "store",
    "aliases": "actions",
    "gaps": "gaps",
    "schema": "schema",
    "completion": "schema",
}


class Commands(Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in _MODULE_OF:
            return None
        module = import_module(f"{__name__}.{_MODULE_OF[name]}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == name)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@locating
@click.version_option(__version__, prog_name="grantline")
def grantline() -> None:
    """One governed road from AI agents to your code, databases and MCP servers.

    \b
    grantline demo                                   see it work on a sample project
    grantline init                                   write grantline.toml for this project
    grantline connect claude-code                    register it with your agent
    grantline call code.search '{"query": "test"}'   make a call as an agent would

    Exit codes: 0 done; 1 refused or failed; 2 a mistake in the command or the configuration.
    """


def main() -> None:
    gc.set_threshold(20_000)  # at the usual 700, collecting is a sixth of the time that imports take
    sys.setswitchinterval(0.0005)  # a call takes the GIL a dozen times, and waits this long each time for a busy thread
    grantline(prog_name="grantline")
