"""`gaps`: the questions that agents reported as unanswered."""

from typing import Any

import click

from grantline.contract.record import Search
from grantline.surfaces.cli.output import say
from grantline.surfaces.cli.shared import locating, require_operator, tell_each, time_option, with_service


@click.command()
@click.option("--resource", help="Only those reported to this context resource.")
@time_option("--since")
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
@locating
def gaps(resource: str | None, since: float | None, limit: int) -> None:
    """List the questions that the documents did not answer, newest first."""
    require_operator()
    search = Search(kind="event", capability="context.report_gap", resource=resource, since=since)
    records = with_service(lambda service: service.store.ledger.search(search, limit + 1))
    if len(records) > limit:
        say(f"These are the newest {limit}. Raise --limit for the rest.", err=True)
    found = [_gap(record) for record in records[:limit]]
    tell_each(found, ("at", "user", "resource", "question", "note"), empty="No gap has been reported.")


def _gap(record: dict[str, Any]) -> dict[str, Any]:
    about = {key: record.get(key) for key in ("at", "user", "resource", "audit_ref")}
    return about | {key: record["detail"].get(key) for key in ("question", "note")}
