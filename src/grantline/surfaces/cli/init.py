"""`init`: writes a first grantline.toml from what the project and the user's clients already hold."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from grantline.contract.errors import ConfigError
from grantline.surfaces.cli.output import print_json, print_table, say
from grantline.surfaces.cli.shared import locating, require_operator, run, wants_json
from grantline.surfaces.showing import as_json, plain

if TYPE_CHECKING:
    from grantline.gateway.pinning import Survey
    from grantline.surfaces.setup.drafting import Draft
    from grantline.surfaces.setup.finding import Candidate, Findings


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Ask nothing and start nothing. Imported servers' tools stay denied.")
@locating
def init(yes: bool) -> None:
    """Write a first grantline.toml for this folder.

    It finds the project's own resources, which it grants read-only, and the MCP servers that your clients are
    set up with. It asks before it starts a server, moves secrets to private files, and never overwrites.

    \b
    grantline init
    grantline init --yes --project-dir ~/code/shop
    """
    from grantline.gateway.pinning import survey
    from grantline.gateway.registry import load_config
    from grantline.surfaces.setup.asking import confirm_risks, or_nothing
    from grantline.surfaces.setup.drafting import SCHEMA_FILE, Draft
    from grantline.surfaces.setup.finding import find
    from grantline.surfaces.setup.schema import configuration_schema

    require_operator()
    path = _new_path()
    findings = find(path.parent)
    with or_nothing(), Draft(path) as draft:
        for resource in findings.resources:
            draft.add(resource)
        for server in findings.servers:
            if yes or _is_wanted(server, findings):
                draft.add(server)
                _fill_secrets(draft, server, findings, ask=not yes)
        servers = [] if yes else [each.name for each in draft.candidates if each.sources and not draft.unfilled(each)]
        if servers:
            say(f"\nStarting {', '.join(servers)}…", err=True)
        found = run(survey(load_config(draft.files()), only=servers))
        findings.notes += [f"`{name}` did not start: {message}" for name, message in found.failures.items()]
        if started := [name for name in servers if found.pins[name]]:
            found = confirm_risks(found, started)
        found.pins = {name: pins for name, pins in found.pins.items() if pins}
        draft.create(path, found.config.files.text)
        if not os.path.lexists(schema := path.with_name(SCHEMA_FILE)):
            draft.create(schema, as_json(configuration_schema(findings.connectors), indent=-1) + "\n")
        found.save()
    _report(draft, findings, found)


def _new_path() -> Path:
    from grantline.config.locating import FILE_NAME, named_file

    given = click.get_current_context().meta
    path = Path(named_file(given.get("config")) or given.get("project_dir", Path()) / FILE_NAME).expanduser()
    path = path.parent.resolve() / path.name
    if not path.parent.is_dir():
        raise ConfigError(f"{path.parent} is not a folder.")
    if there := next(filter(os.path.lexists, (path, path.with_suffix(".lock"))), None):
        raise ConfigError(f"{there} exists already. Edit it and run `grantline pin`, or move it away to start anew.")
    return path


def _is_wanted(server: "Candidate", findings: "Findings") -> bool:
    from grantline.surfaces.setup.asking import reach_of

    say(f"\n{server.name}", bold=True, nl=False, err=True)
    say(f", from {server.origin(findings.folder)}", err=True)
    for line in reach_of(findings.settings_of(server)):
        say(f"  {line}", err=True)
    verb = "starts" if "command" in server.settings else "reaches"
    return click.confirm(f"Put it behind Grantline? This {verb} it, to list its tools", err=True)


def _fill_secrets(draft: "Draft", server: "Candidate", findings: "Findings", *, ask: bool) -> None:
    from grantline.surfaces.setup.files import shown

    for secret, path in draft.unfilled(server).items():
        question = plain(f"The value of `{secret.asked_as}` (hidden; Enter to give it later)")
        if ask and (value := click.prompt(question, "", hide_input=True, show_default=False, err=True)):
            path.write_text(value, encoding="utf-8")
        else:
            findings.notes.append(f"`{server.name}` needs the value of `{secret.asked_as}`. Put it in {shown(path)}.")


def _report(draft: "Draft", findings: "Findings", found: "Survey") -> None:
    from grantline.surfaces.setup.clients import CLIENTS
    from grantline.surfaces.setup.files import shown

    resources = [_resource(each, found) for each in draft.candidates]
    secrets = [str(path) for files in draft.secrets.values() for path in files.values()]
    if wants_json():
        print_json({"path": str(draft.path), "resources": resources, "secrets": secrets, "notes": findings.notes})
        return
    say(f"\nWrote {shown(draft.path, Path.cwd())}\n", bold=True)
    rows = ((each["name"], each["kind"], each["grants"], each["from"]) for each in resources)
    print_table(("RESOURCE", "KIND", "AGENTS MAY", "FROM"), rows, empty="Nothing was found. The file has an example.")
    if secrets:
        say(f"\nSecrets are kept in {shown(draft.secrets_folder)}, which only you can read.")
    for note in findings.notes:
        say(f"\n{note}", fg="yellow")
    say("\nNext", bold=True)
    if any(each.sources and not getattr(found.config.resources[each.name], "tools", None) for each in draft.candidates):
        say("  grantline pin              start the servers whose tools are denied, and give each tool a risk")
    say(f"  grantline connect CLIENT   register with {', '.join(CLIENTS)}")
    say("  grantline tools            list what agents may call\n  grantline check            try every resource")


def _resource(candidate: "Candidate", found: "Survey") -> dict[str, str]:
    first = next(iter(candidate.settings.values()), "")
    grants, source = "read", ", ".join(map(str, first if isinstance(first, list | tuple) else [first]))
    if candidate.sources:
        tools = [change.risk for change in found.changes if change.resource == candidate.name]
        grants = f"call {sum(map(bool, tools))} of {len(tools)} tools" if any(tools) else "nothing yet"
        source = ", ".join(dict.fromkeys(entry.client.title for entry in candidate.sources))
    return {"name": candidate.name, "kind": candidate.kind, "grants": grants, "from": source}
