"""`actions list`, `show`, `approve`, `reject`, `undo` and `settle`; and `aliases`."""

import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Literal

import click

from grantline.contract.errors import CallError
from grantline.contract.invocation import OWNER
from grantline.surfaces.cli.output import print_json, say
from grantline.surfaces.cli.shared import locating, require_operator, tell_each, time_option, wants_json, with_service
from grantline.surfaces.showing import as_json

if TYPE_CHECKING:
    from grantline.gateway.actions.review import Review
    from grantline.gateway.service import Service
    from grantline.store.actions import Action

an_action = click.argument("action_id", metavar="ID")


@click.group()
@locating
def actions() -> None:
    """Review agents' writes, as the local owner."""


@actions.command("list")
@click.option("--open", "only_open", is_flag=True, help="Only those that wait, run or have an unknown outcome.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=100, show_default=True)
@locating
def list_actions(only_open: bool, limit: int) -> None:
    """List actions: the open ones, then the newest of the rest."""
    from grantline.store.actions import ENDED, OPEN

    async def listed(service: "Service") -> list[dict[str, Any]]:
        found = await service.store.actions.listed(OPEN, limit + 1)
        if not only_open:
            found += await service.store.actions.listed(ENDED, limit + 1)
        if len(found) > limit:
            say(f"These are the first {limit}. Raise --limit for the rest.", err=True)
        return [service.review.summary(action) for action in found[:limit]]

    require_operator()
    columns = ("id", "state", "capability", "resource", "user", "created_at")
    tell_each(with_service(listed), columns, empty="There are no actions.")


@actions.command()
@an_action
@locating
def show(action_id: str) -> None:
    """Show exactly what an action will do, or did."""
    details = _reviewed(lambda review: review.find(action_id, OWNER))
    print_json(details) if wants_json() else _show(details)


@actions.command()
@an_action
@locating
def approve(action_id: str) -> None:
    """Show an action, ask, and dispatch it. Needs a terminal, and counts as the owner, never as a named approver."""

    async def asked(review: "Review") -> "Action":
        if not sys.stdin.isatty():
            raise CallError("denied", "Only a person at a terminal can approve. Nothing was done.")
        action = await review.find(action_id, OWNER)
        review.require_approver(action, OWNER)
        _show(await review.details(action), err=wants_json())
        if not click.confirm("Approve it, and run it now?", err=True):
            raise CallError("denied", "It was not approved, and still waits.")
        return await review.approve(action_id, OWNER)

    details = _reviewed(asked)
    _tell_state(details)
    sys.exit(0 if details["state"] in ("succeeded", "approved") else 1)


@actions.command()
@an_action
@click.option("--reason", help="The agent is told this.")
@locating
def reject(action_id: str, reason: str | None) -> None:
    """Refuse a waiting action."""
    _tell_state(_reviewed(lambda review: review.reject(action_id, OWNER, reason)))


@actions.command()
@an_action
@locating
def undo(action_id: str) -> None:
    """Remove what a reversible write made, if it is unchanged."""
    _tell_state(_reviewed(lambda review: review.undo(action_id, OWNER)))


@actions.command()
@an_action
@click.argument("outcome", type=click.Choice(["succeeded", "failed"], case_sensitive=False))
@locating
def settle(action_id: str, outcome: Literal["succeeded", "failed"]) -> None:
    """Say what came of an action whose outcome is unknown, once you have looked at the source."""
    _tell_state(_reviewed(lambda review: review.settle(action_id, OWNER, outcome)))


@click.command()
@time_option("--since")
@locating
def aliases(since: float | None) -> None:
    """Report how often each alias was called, and how often its old tool and new capability agreed."""
    from grantline.gateway.shadow import report

    require_operator()
    found = with_service(lambda service: report(service.store.ledger, service.config.settings.aliases, since))
    tell_each(found, list(found[0]) if found else (), empty="There are no aliases.")


def _reviewed(work: "Callable[[Review], Awaitable[Action]]") -> dict[str, Any]:
    async def done(service: "Service") -> dict[str, Any]:
        return await service.review.details(await work(service.review))

    require_operator()
    return with_service(done)


def _show(details: dict[str, Any], *, err: bool = False) -> None:
    for key, value in details.items():
        if value or key == "arguments":
            text = as_json(value) if not isinstance(value, str) or not value.isprintable() else value
            say(f"{key:13}" + text.replace("\n", "\n" + " " * 13), bold=key in ("capability", "arguments"), err=err)


def _tell_state(details: dict[str, Any]) -> None:
    if wants_json():
        print_json(details)
        return
    say(f"{details['id']}: {details['state']}. {details['error']['message'] if details['error'] else ''}".rstrip())
    if details["state"] == "approved":
        say("It could not be sent from here. It runs when the agent repeats its call.")
