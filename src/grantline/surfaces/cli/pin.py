"""`pin`: a person reviews the configuration and its outside tools, and accepts them."""

import sys
from typing import TYPE_CHECKING

import click

from grantline.surfaces.cli.output import print_json, say
from grantline.surfaces.cli.shared import configuration, locating, require_operator, run, wants_json
from grantline.surfaces.showing import as_json

if TYPE_CHECKING:
    from collections.abc import Iterable

    from grantline.config.loading import Config
    from grantline.gateway.pinning import Change, Survey


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@locating
def pin(yes: bool) -> None:
    """Accept the configuration, and write each MCP tool's definition to grantline.lock.

    A tool that is not pinned, or has changed since, cannot be called. For a server that has no `tools` yet,
    it proposes a risk for each; with --yes they stay denied. Exits 1 if a server failed; the others are
    still pinned.
    """
    from grantline.config.locating import is_accepted, named_file
    from grantline.gateway.pinning import survey, ungraded

    require_operator()
    config = configuration(reviewing=True)
    if not (yes or named_file(click.get_current_context().meta.get("config"))):
        if not is_accepted(config.files):
            _show_resources(config, config.resources, f"{config.files.path} is new or has changed. It gives agents:")
            _show_own_connections(config)
            _ask("Accept this configuration, and start or reach its MCP servers to list their tools?")
        elif untried := [name for name in ungraded(config) if not config.pins.get(name)]:
            _show_resources(config, untried, "These servers have not been started yet:")  # `init --yes` asked nothing
            _ask("Start or reach them to list their tools?")

    found = run(survey(config))
    for name, message in found.failures.items():
        say(f"{name} was not pinned: {message}", fg="red", err=True)
    reviewed = [] if yes else [name for name in ungraded(config) if found.pins.get(name)]
    changes = [change for change in found.changes if change.resource not in reviewed or change.change != "new"]
    if not (yes and wants_json()):
        for change in changes:
            _show_change(change)
    if changes and not yes:
        _ask("Pin these?")
    if reviewed:
        found = _with_risks(found, reviewed)
    found.save()

    if wants_json():
        keys = ("resource", "tool", "change", "risk", "note")
        listed = [{key: getattr(change, key) for key in keys} for change in found.changes]
        print_json({"changes": listed, "failures": found.failures})
    else:
        count = sum(map(len, found.pins.values()))
        say(f"Accepted {config.files.path}" + (f". Definitions pinned: {count}." if found.pins else "."))
        if yes and (waiting := ungraded(config)):
            say(f"Every tool of {', '.join(waiting)} is denied. Run `grantline pin` without --yes to choose risks.")
    if config.settings.listing == "search":
        from grantline.gateway.search.meaning import prepare

        if problem := prepare(lambda words: say(words, err=True)):
            say(problem, fg="yellow", err=True)
    sys.exit(1 if found.failures else 0)


def _with_risks(found: "Survey", resources: list[str]) -> "Survey":
    from grantline.contract.errors import ConfigError
    from grantline.surfaces.setup.asking import confirm_risks, or_nothing
    from grantline.surfaces.setup.files import Document

    document = Document.read(found.config.files.path)
    if document.text != found.config.files.text:
        raise ConfigError(f"{document.path} was changed meanwhile. Run `grantline pin` again.")
    with or_nothing():
        found = confirm_risks(found, resources)
    if found.config.files.text != document.text:
        document.save(found.config.files.text)
    return found


def _ask(question: str) -> None:
    try:
        agreed = click.confirm(question, err=True)
    except click.Abort:
        agreed = False
    if not agreed:
        say("Nothing was changed. To accept without being asked, add --yes.", err=True)
        sys.exit(1)


def _show_resources(config: "Config", names: "Iterable[str]", heading: str) -> None:
    say(heading, err=True)
    for name in names:
        settings = config.resources[name]
        _show_reach(f"{name} ({settings.kind}): access {settings.access}, allow {list(settings.allow)}", settings)


def _show_own_connections(config: "Config") -> None:
    project = config.settings
    tables = {"store": project.store, "identity": project.identity, "approvals.webhook": project.approvals.webhook}
    for key, table in tables.items():
        if table:
            _show_reach(f"Grantline itself uses [{key}]", table)


def _show_reach(heading: str, settings: object) -> None:
    from grantline.guards.credentials import Credentials
    from grantline.guards.redaction import Redactor
    from grantline.surfaces.setup.asking import reach_of

    redactor = Redactor(Credentials([settings]).known(), personal=False)
    say(f"  {heading}", bold=True, err=True)
    for line in reach_of(settings):
        say(f"    {redactor.text(line)}", err=True)


def _show_change(change: "Change") -> None:
    from difflib import unified_diff

    err = wants_json()
    standing = "" if change.change == "removed" else f"  {change.risk or 'denied'}"
    say(f"{change.change:8}{change.resource}.{change.tool}{standing}", bold=change.risk is not None, err=err)
    if change.before and change.after:
        before, after = (as_json(each.definition).splitlines() for each in (change.before, change.after))
        for line in list(unified_diff(before, after, n=1, lineterm=""))[3:]:
            say(f"        {line}", fg={"+": "green", "-": "red"}.get(line[0]), err=err)
    elif change.after and (words := change.after.definition.get("description") if change.risk else change.note):
        say("        " + " ".join(str(words).split()), dim=True, err=err)
