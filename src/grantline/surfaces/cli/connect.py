"""`connect`: registers Grantline with an agent."""

import re
import sys
from typing import TYPE_CHECKING, Any

import click

from grantline.surfaces.cli.output import print_json, say
from grantline.surfaces.cli.shared import configuration, locating, require_operator, run, wants_json
from grantline.surfaces.setup.clients import CLIENTS
from grantline.surfaces.showing import plain

if TYPE_CHECKING:
    from grantline.surfaces.setup.connecting import Connection, Replacement


class _ClientName(click.Choice[str]):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        spellings = {_letters(each): name for name, client in CLIENTS.items() for each in (name, client.title)}
        return super().convert(spellings.get(_letters(str(value)), value), param, ctx)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _entry_name(context: click.Context, parameter: click.Parameter, value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9-]{1,11}", value):
        raise click.BadParameter(
            "takes up to 11 letters, digits and `-`, since clients put it before each tool's name."
        )
    return value


@click.command()
@click.argument("client", type=_ClientName(list(CLIENTS)), metavar="CLIENT")
@click.option(
    "--scope",
    type=click.Choice(["project", "user", "local"], case_sensitive=False),
    help="The project's file (the default, where there is one), your own, or Claude Code's for you in this project.",
)
@click.option("--name", default="grantline", show_default=True, callback=_entry_name, help="The entry's name.")
@click.option("--print", "print_only", is_flag=True, help="Print the entry, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, start nothing and retire nothing.")
@click.option(
    "--retire", is_flag=True, help="Ask nothing, and retire each entry in this scope that Grantline replaces."
)
@locating
def connect(client: str, scope: str | None, name: str, print_only: bool, yes: bool, retire: bool) -> None:
    """Register Grantline with claude-code, claude-desktop, cursor, vscode, codex or gemini.

    The file's other entries and comments are kept, and a backup is made. An agent that still has its own entry
    for a server can go round Grantline, so each is offered for retirement once it has started through it.

    \b
    grantline connect claude-code
    grantline connect codex --scope user
    grantline connect cursor --print
    """
    from grantline.surfaces.setup.connecting import Connection
    from grantline.surfaces.setup.files import shown

    require_operator()
    config, chosen, err = configuration(), CLIENTS[client], wants_json()
    connection = Connection(config, chosen, scope, name)
    path = shown(connection.place.path, config.folder)
    if print_only:
        say(f"Add this to {path}:", err=True)
        click.echo(connection.snippet(as_json=wants_json()).encode(), nl=False)
        return

    changed = connection.register()
    say(f"Registered `{name}` in {path}." if changed else f"`{name}` is registered in {path} already.", err=err)
    warnings = connection.warnings()
    for warning in warnings:
        say(warning, fg="yellow", err=err)
    outcomes = []
    for each in run(connection.replacements(start=retire or not yes)):
        _show(each, connection, shown(each.entry.place.path, config.folder))
        unasked = not connection.reaches_further(each.entry)
        retired = not each.obstacle and (unasked if retire else _agrees(f"Retire `{each.entry.name}`?"))
        if retired:
            connection.retire(each.entry)
        say("  Retired." if retired else "  Kept, so the agent can still reach it without Grantline.", err=err)
        where = {"name": each.entry.name, "path": str(each.entry.place.path), "resource": each.resource}
        outcomes.append(where | {"retired": retired, "obstacle": each.obstacle, "lost": each.lost, "held": each.held})

    if wants_json():
        backups = {str(original): str(copy) for original, copy in connection.backups.items()}
        done = {"client": client, "path": str(connection.place.path), "changed": changed, "backups": backups}
        print_json(done | {"warnings": warnings, "entries": outcomes})
        return
    say()
    for original, copy in connection.backups.items():
        say(f"{shown(original, config.folder)} as it was: {shown(copy)}", dim=True)
    say(chosen.afterwards, bold=True)


def _show(replacement: "Replacement", connection: "Connection", path: str) -> None:
    entry, err = replacement.entry, wants_json()
    say(f"\n`{entry.name}` in {path} is the resource `{replacement.resource}`.", bold=True, err=err)
    if replacement.obstacle:
        say(f"  {replacement.obstacle}", fg="yellow", err=err)
        return
    say("  It has started through Grantline. Of its prompts and resources, only those granted remain.", err=err)
    lost = ", ".join(replacement.lost)
    say(f"  Tools that would be lost: {lost or 'none'}.", fg="yellow" if lost else None, err=err)
    if replacement.held:
        say(f"  Tools that would wait for you: {', '.join(replacement.held)}.", err=err)
    if connection.reaches_further(entry):
        others = "Your other projects" if entry.place.scope == "user" else "Others who share this file"
        say(f"  {others} would lose it altogether.", fg="yellow", err=err)


def _agrees(question: str) -> bool:
    try:
        return click.confirm(f"  {plain(question)}", err=True)
    except click.Abort:
        say(err=True)
        if sys.stdin.isatty():
            raise
        return False
