"""`check`: tries everything, and says what is wrong and how to mend it."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from grantline.surfaces.cli.output import print_json, print_table, say, width_of
from grantline.surfaces.cli.shared import locating, require_operator, wants_json, with_service

if TYPE_CHECKING:
    from grantline.gateway.rehearsal import Comparison
    from grantline.gateway.service import Service
    from grantline.surfaces.setup.checking import Outcome

_PATIENCE_SECONDS = 2
_COLOURS = {"ok": "green", "note": None, "warning": "yellow", "error": "red"}


@click.command()
@click.option(
    "--against", type=Path, metavar="FILE", help="Show which recorded calls this file would decide otherwise."
)
@click.option("--strict", is_flag=True, help="Exit 1 on a warning too, and on any difference from --against.")
@locating
def check(against: Path | None, strict: bool) -> None:
    """Try every resource, the policy's examples, the ledger and this installation. Exits 1 on an error.

    It writes to no resource. The installation is proved on a throwaway one.

    \b
    grantline check
    grantline check --against proposed.toml
    """
    require_operator()
    outcomes, comparison = with_service(lambda service: _checked(service, against))
    counts = Counter(outcome.level for outcome in outcomes)
    failed = counts["error"] or (strict and (counts["warning"] or (comparison and comparison.differences)))
    if wants_json():
        print_json({"ok": not failed, "checks": outcomes} | ({"against": comparison} if comparison else {}))
    else:
        if comparison:
            _show_comparison(comparison, against)
        found = [
            f"{counts[level]} {level}{'s' * (counts[level] > 1)}" for level in ("error", "warning") if counts[level]
        ]
        say(f"\n{' and '.join(found) or 'Nothing is wrong'}.", bold=True)
    sys.exit(1 if failed else 0)


async def _checked(service: "Service", against: Path | None) -> tuple[list["Outcome"], "Comparison | None"]:
    import asyncio

    from grantline.gateway.assembly import Assembly
    from grantline.gateway.rehearsal import compare
    from grantline.surfaces.setup import checking

    proposed = against and Assembly(checking.proposed(service.config, against))
    width = max(map(width_of, [*service.resources, "probe.freshness"]))
    outcomes: list[Outcome] = []

    def add(found: list["Outcome"]) -> None:
        outcomes.extend(found)
        if wants_json():
            return
        for outcome in found:
            say(f"{outcome.level:9}", fg=_COLOURS[outcome.level], nl=False)
            subject = outcome.subject.removeprefix("resources.")
            message = outcome.message.replace("\n", "\n" + " " * (width + 11))
            say(f"{subject}{' ' * (width - width_of(subject))}  {message}")

    trying = {name: asyncio.create_task(checking.check_resource(service, name)) for name in service.resources}
    for name, task in trying.items():
        await asyncio.wait([task], timeout=_PATIENCE_SECONDS)
        if not task.done() and sys.stderr.isatty():
            say(f"Waiting for {name}…", dim=True, err=True)
        add(await task)
    add(checking.check_policy(service))
    add(checking.check_examples(proposed, "against") if proposed else [])
    add(await checking.check_ledger(service))
    if service.config.settings.listing == "search":
        from grantline.gateway.search.meaning import prepare

        problem = await asyncio.to_thread(prepare, lambda words: say(words, dim=True, err=True))
        add([checking.Outcome("search", "warning" if problem else "ok", problem or "Tool search is ready.")])

    from grantline.surfaces.setup.probe import prove  # last, since it loads the whole HTTP server

    add(await prove())
    return outcomes, await compare(service.store, proposed.config) if proposed else None


def _show_comparison(comparison: "Comparison", against: Path | None) -> None:
    differing = sum(each.calls for each in comparison.differences)
    say(f"\nOf {comparison.calls} recorded calls, {against} would decide {differing} otherwise.", bold=True)
    columns = ("calls", "user", "capability", "resource", "was", "would_be", "rule", "audit_ref")
    if comparison.differences:
        rows = ([getattr(each, column) for column in columns] for each in comparison.differences)
        print_table([column.upper() for column in columns], rows)
