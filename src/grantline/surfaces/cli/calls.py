"""`tools`, `call` and `explain`."""

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from grantline.contract.invocation import OWNER, Invocation
from grantline.contract.result import Result
from grantline.surfaces.cli.output import print_json, print_table, progress, say
from grantline.surfaces.cli.shared import is_operator, locating, require_operator, wants_json, with_service

if TYPE_CHECKING:
    from grantline.gateway.access import View
    from grantline.gateway.service import Service

as_user = click.option("--user", help="As this configured user would find it.")


@click.command()
@as_user
@locating
def tools(user: str | None) -> None:
    """List the capabilities that an agent may call."""

    async def listed(service: "Service") -> list[dict[str, Any]]:
        return service.capabilities(await _view(service, user))

    found = with_service(listed)
    if wants_json():
        print_json(found)
        return
    rows = ((each["id"], each["risk"], ", ".join(each["resources"]), each["description"]) for each in found)
    empty = "Nothing is granted. A resource needs `access` and `allow`; an MCP server also `tools` and `grantline pin`."
    print_table(("CAPABILITY", "RISK", "RESOURCES", "DESCRIPTION"), rows, empty=empty)


@click.command()
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--session-id", help="The agent's session, for the record.")
@click.option("--workflow-run", help="The agent's run, for the record.")
@click.option("--traceparent", help="W3C trace context, for the record and the source.")
@click.option("--idempotency-key", help="Repeating a write with this key replays its first outcome.")
@locating
def call(name: str, arguments: str, **context: Any) -> None:
    """Call a capability and print the result. Exits 0 only if its status is `ok`.

    \b
    grantline call db.query '{"sql": "select count(*) from orders"}'
    grantline call code.search - < arguments.json
    """
    invocation = Invocation(name=name, arguments=_sent(arguments), surface="cli", **context)

    async def called(service: "Service") -> Result:
        result = await service.road.call(invocation, service.admission.local("cli"))
        hidden = result.error and result.error.code == "unknown_capability"
        if hidden and is_operator() and (why := await _explained(service, name, b"{}", None))["rule"] != "catalogue":
            say(f"grantline: {why['rule']}: {why['reason']}", err=True)
        return result

    with progress(f"Calling {name}"):
        result = with_service(called)
    print_json(result)
    sys.exit(0 if result.ok else 1)


@click.command()
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@as_user
@locating
def explain(name: str, arguments: str, user: str | None) -> None:
    """Say whether a call would be allowed, by which rule, and why. Nothing is called.

    \b
    grantline explain db.query '{"resource": "orders"}'
    """
    why = with_service(lambda service: _explained(service, name, _sent(arguments), user))
    if wants_json():
        print_json(why)
        return
    place = f" on {why['resource']}" if why["resource"] else ""
    say(f"{why['verdict']}: {why['capability']}{place}", bold=True)
    say(f"  rule:   {why['rule']}\n  reason: {why['reason']}")


def _sent(arguments: str) -> bytes:
    from grantline.guards.limits import MAX_REQUEST_BYTES

    sent = sys.stdin.buffer.read(MAX_REQUEST_BYTES) if arguments == "-" else os.fsencode(arguments)
    return sent.removeprefix(b"\xef\xbb\xbf")


async def _view(service: "Service", user: str | None) -> "View":
    from grantline.policy.evaluator import Standing

    if user is not None:
        require_operator()
    if is_operator():
        return service.views(Standing(service.admission.principal(user or OWNER.user), (), "tool"))
    return await service.view(service.admission.local("cli"), "cli")


async def _explained(service: "Service", name: str, sent: bytes, user: str | None) -> dict[str, Any]:
    from grantline.gateway import listing
    from grantline.gateway.validation import read_arguments

    view = await _view(service, user)
    return listing.explain(service.catalogue, view, name, read_arguments(sent), for_operator=is_operator())
