"""`map`: draws the chain of a page, a route or a table."""

from typing import TYPE_CHECKING, Any

import click
import msgspec

from grantline.contract.errors import CallError
from grantline.contract.invocation import Invocation
from grantline.contract.result import Result
from grantline.surfaces.cli.output import print_json, say
from grantline.surfaces.cli.shared import locating, wants_json, with_service
from grantline.surfaces.diagrams import diagram, mermaid, page_diagram

if TYPE_CHECKING:
    from grantline.gateway.service import Service


@click.command("map")
@click.argument("kind", type=click.Choice(["page", "route", "table"]))
@click.argument("name", nargs=-1, required=True)
@click.option("--column", help="Of the table.")
@click.option("--resource", help="The code map, if there are several.")
@locating
def draw(kind: str, name: tuple[str, ...], column: str | None, resource: str | None) -> None:
    """Draw the chain from page to route to table, as Mermaid text.

    \b
    grantline map page src/views/Orders.vue
    grantline map route GET /api/orders/7
    grantline map table orders --column status
    """
    if column and kind != "table":
        raise click.UsageError("--column goes with `map table`.")
    subject = " ".join(name)
    given = {"table" if kind == "table" else "path": subject, "column": column, "resource": resource}
    arguments = {key: value for key, value in given.items() if value is not None}
    results = with_service(lambda service: _pages(service, f"link.trace_{kind}", arguments))
    routes = [item for result in results for item in result.items]
    drawn = page_diagram(subject, routes) if kind == "page" else diagram(routes)
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    if wants_json():
        print_json(drawn._asdict() | {"notes": notes})
        return
    say(mermaid(drawn))
    if not routes:
        notes.append("No route was found for it.")
    for note in notes:
        say(f"grantline: {note}", err=True)


async def _pages(service: "Service", name: str, arguments: dict[str, Any]) -> list[Result]:
    results: list[Result] = []
    caller, cursor = service.admission.local("cli"), dict[str, str]()
    while True:
        invocation = Invocation(name=name, arguments=msgspec.json.encode(arguments | cursor), surface="cli")
        results.append(result := await service.road.call(invocation, caller))
        if result.error and result.error.code == "unknown_capability":
            raise CallError("unknown_capability", 'No code map is granted. Add a resource with `kind = "codemap"`.')
        if result.error:
            raise CallError(result.error.code, result.error.message)
        if not result.page.next_cursor:
            return results
        cursor = {"cursor": result.page.next_cursor}
