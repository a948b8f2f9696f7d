"""`audit query`, `audit verify` and `audit export`."""

import signal
import sys
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from grantline.contract.record import Search
from grantline.surfaces.cli.output import cell, print_json, print_line, print_table, progress, say
from grantline.surfaces.cli.shared import F, locating, require_operator, time_option, wants_json, with_service
from grantline.surfaces.showing import as_json

if TYPE_CHECKING:
    from grantline.gateway.service import Service

_HEADS = ("AT", "KIND", "USER", "WHAT", "RESOURCE", "OUTCOME", "AUDIT_REF")
_FOLLOW_SECONDS = 0.25


def _filters(command: F) -> F:
    fields = Search.__struct_fields__
    for name in ("until", "since"):
        command = time_option(f"--{name}")(command)
    for name in reversed(fields[: fields.index("since")]):
        command = click.option(f"--{name.replace('_', '-')}", help=f"Only records with this {name}.")(command)
    return locating(command)


def _search(service: "Service", filters: dict[str, Any]) -> Search:
    """A capability may be spelt as it is for a call."""
    search = Search(**filters)
    if tool := service.catalogue.by_name.get(filters["capability"]):
        search.capability = tool.capability.id
    return search


@click.group()
@locating
def audit() -> None:
    """Read the ledger, and prove that it is whole."""


@audit.command()
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
@click.option("--follow", "-f", is_flag=True, help="Go on printing new records, a line each, until interrupted.")
@_filters
def query(limit: int, follow: bool, **filters: Any) -> None:
    """Show the newest records that match.

    \b
    grantline audit query --status error --since 2h
    grantline audit query --follow --capability db.query
    """
    require_operator()
    if follow:
        with suppress(KeyboardInterrupt):
            with_service(lambda service: _follow(service, _search(service, filters), limit))
        return
    records = with_service(lambda service: service.store.ledger.search(_search(service, filters), limit + 1))
    if len(records) > limit:
        say(f"These are the newest {limit}. Raise --limit, or use `audit export`, for the rest.", err=True)
    if wants_json():
        print_json(records[:limit])
    else:
        print_table(_HEADS, map(_row, records[:limit]), empty="No record matches.")


async def _follow(service: "Service", search: Search, limit: int) -> None:
    from asyncio import sleep

    def show(records: list[dict[str, Any]]) -> None:
        for record in records:
            print_line(record) if wants_json() else say("  ".join(cell(value) for value in _row(record)))
            search.after = record["seq"]

    show((await service.store.ledger.search(search, limit))[::-1])
    while True:
        await sleep(_FOLLOW_SECONDS)
        async for records in service.store.ledger.export(search):
            show(records)


def _row(record: dict[str, Any]) -> tuple[Any, ...]:
    what = record.get("capability", record["kind"])
    outcome = record.get("error_code", record["status"])
    return record["at"], record["kind"], record.get("user"), what, record.get("resource"), outcome, record["audit_ref"]


@audit.command()
@click.option("--resume", type=Path, metavar="FILE", help="Keep the place in this file, and go on from it.")
@click.option("--follow", "-f", is_flag=True, help="Go on with new records, and outlast failures, until stopped.")
@click.option("--to", metavar="URL", help="Send the records here, instead of printing them.")
@click.option(
    "--as",
    "receiver",
    type=click.Choice(["lines", "opensearch"], case_sensitive=False),
    help="What --to is: a receiver of JSON Lines (the default), or an OpenSearch index.",
)
@click.option("--credential-file", type=Path, metavar="FILE", help="For --to: a token, or USER:PASSWORD.")
@click.option("--ca-file", type=Path, metavar="FILE", help="For --to: the CA of its certificate.")
@_filters
def export(
    resume: Path | None,
    follow: bool,
    to: str | None,
    receiver: str | None,
    credential_file: Path | None,
    ca_file: Path | None,
    **filters: Any,
) -> None:
    """Write every record that matches as JSON Lines, oldest first, or send them to a SIEM.

    \b
    grantline audit export --session-id run-42
    grantline audit export --follow --resume siem.place --as opensearch --to https://search.internal/grantline
    """
    from grantline.surfaces import exporting

    if not to and (receiver or credential_file or ca_file):
        raise click.UsageError("--as, --credential-file and --ca-file need --to.")
    require_operator()

    async def write(service: "Service") -> None:
        sending = partial(
            exporting.export, service.store.ledger, _search(service, filters), bookmark=resume, follow=follow
        )
        if not to:
            return await sending(_print_lines)
        from grantline.guards.http import Http
        from grantline.telemetry.siem import Lines, OpenSearch

        async with Http([to], ca_file=ca_file) as http:
            return await sending((OpenSearch if receiver == "opensearch" else Lines)(http, to, credential_file).send)

    if follow:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt) if follow else nullcontext():
        with_service(write)


async def _print_lines(records: list[dict[str, Any]]) -> None:
    click.echo("\n".join(as_json(record, indent=-1) for record in records).encode())


@audit.command()
@locating
def verify() -> None:
    """Check the whole chain against its key and checkpoints. Exits 1 if anything was changed."""
    require_operator()
    with progress("Verifying the ledger"):
        found = with_service(lambda service: service.store.ledger.verify())
    if wants_json():
        print_json(found)
    else:
        for problem in found.problems:
            say(problem, fg="red")
        verdict = "The ledger verifies" if found.ok else "The ledger has been tampered with"
        say(f"{verdict}: {found.records} records, {found.after_last_checkpoint} after the last checkpoint.")
    sys.exit(0 if found.ok else 1)
