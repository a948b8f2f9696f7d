"""`lease issue`, `lease list` and `lease revoke`."""

from typing import TYPE_CHECKING, Any

import click
import msgspec

from grantline.contract.errors import CallError, did_you_mean
from grantline.contract.invocation import OWNER
from grantline.surfaces.cli.output import print_json, print_table, say
from grantline.surfaces.cli.shared import (
    duration,
    is_operator,
    locating,
    require_operator,
    tell,
    wants_json,
    with_service,
)

if TYPE_CHECKING:
    from grantline.gateway.service import Service
    from grantline.policy.leases import Lease

_RISKS = click.Choice(["R0", "R1", "R2", "R3", "R4"], case_sensitive=False)


@click.group()
@locating
def lease() -> None:
    """Issue, list and revoke the expiring grants under which agents call."""


@lease.command()
@click.option("--user", help="Whom it acts for.  [default: the owner]")
@click.option("--parent", metavar="ID", help="Derive it from this lease, which it can only narrow.")
@click.option("--project", help="The project that it is for.")
@click.option("--environment", "environments", multiple=True, help="Only this environment. Repeatable.")
@click.option("--resource", "resources", multiple=True, help="Only this resource, or glob. Repeatable.")
@click.option("--capability", "capabilities", multiple=True, help="Only this capability, or glob. Repeatable.")
@click.option("--max-risk", type=_RISKS, metavar="R0..R4", help="Nothing riskier than this.")
@click.option("--max-calls", type=int, help="Budget in calls.")
@click.option("--max-writes", type=int, help="Budget in writes.")
@click.option("--max-bytes", type=int, help="Budget in bytes of results.")
@click.option("--max-cost", type=float, help="Budget in cost.")
@click.option("--calls-per-minute", type=int, help="Rate limit.")
@click.option("--ttl", default="8h", show_default=True, callback=duration, help="How long it lasts: 900, 15m, 30d.")
@click.option("--label", help="A note for `lease list`.")
@locating
def issue(
    user: str | None, parent: str | None, project: str | None, ttl: float, label: str | None, **given: Any
) -> None:
    """Issue a lease, and print its token this once.

    \b
    grantline lease issue --resource repo --max-risk R0 --ttl 1h
    """
    from grantline.policy.leases import Lease, Subject, Terms

    for term in ("environments", "resources", "capabilities"):
        given[term] = [name.strip() for names in given[term] for name in names.split(",")] or None
    try:
        terms = msgspec.convert(given, Terms)
    except msgspec.ValidationError as error:
        raise click.UsageError(str(error)) from None

    async def issued(service: "Service") -> dict[str, Any]:
        if project not in (None, service.config.project):
            raise CallError("not_found", f"This configuration's project is `{service.config.project}`.")
        if source := await _parent(service, parent):
            if user not in (None, source.subject.user):
                raise CallError("denied", "A child lease acts for the same user as its parent.")
            new = source.child(terms, ttl, label)
        else:
            new = Lease.root(Subject(service.admission.principal(user or OWNER.user).user), terms, ttl, label)
        if is_operator():
            _check_names(service, new)
        return await service.admission.issue(new, OWNER.user if is_operator() else new.subject.user)

    shown = with_service(issued)
    if wants_json():
        print_json(shown)
    else:
        say(f"id:         {shown['id']}\ntoken:      {shown['token']}\nexpires_at: {shown['expires_at']}")
        say("Only a hash of the token is kept, so it cannot be shown again.", err=True)


async def _parent(service: "Service", named: str | None) -> "Lease | None":
    if is_operator():
        return (await service.admission.by_id(named)).lease if named else None
    own = (await service.admission.local("cli")()).lease
    if named not in (None, own.id):
        raise CallError("denied", "Under GRANTLINE_TOKEN_FILE, a lease can only be derived from that token's own.")
    return own


def _check_names(service: "Service", new: "Lease") -> None:
    """A misspelt name would give a lease that silently allows nothing."""
    from grantline.policy.leases import matches

    terms, catalogue = new.chain[-1].terms, service.catalogue
    for what, globs, known in (
        ("resource", terms.resources, list(service.resources)),
        ("environment", terms.environments, [each.environment for each in service.config.resources.values()]),
        ("capability", terms.capabilities, [*catalogue.by_name, *(each.id for _, each in catalogue.withheld)]),
    ):
        for glob in globs or ():
            if not matches([glob], *known):
                say(f"grantline: no {what} matches `{glob}` at present.{did_you_mean(glob, known)}", err=True)


@lease.command("list")
@click.option("--all", "ended_too", is_flag=True, help="Expired and revoked ones too.")
@locating
def list_leases(ended_too: bool) -> None:
    """List the active leases."""
    require_operator()
    found = with_service(lambda service: service.store.leases.listed(ended_too=ended_too))
    if wants_json():
        print_json(found)
        return
    columns = ("id", "user", "state", "expires_at", "label", "terms", "spent")
    rows = ([_words(each[column]) for column in columns] for each in found)
    print_table([column.upper() for column in columns], rows, empty="There are no leases.")


def _words(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    texts = {name: ",".join(each) if isinstance(each, list | tuple) else each for name, each in value.items()}
    return " ".join(f"{name}={text}" for name, text in texts.items()) or None


@lease.command()
@click.argument("lease_id", metavar="ID")
@locating
def revoke(lease_id: str) -> None:
    """End a lease, and all that were derived from it, at their next call."""
    require_operator()
    revoked = with_service(lambda service: service.admission.revoke(lease_id, OWNER.user))
    tell({"revoked": revoked}, f"Revoked {', '.join(revoked)}." if revoked else "It had been revoked already.")
