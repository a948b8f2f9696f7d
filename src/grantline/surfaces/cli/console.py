"""`console`: a one-time link that signs the local owner in."""

import sys
from typing import TYPE_CHECKING

import click

from grantline.config.settings import USUAL_URL
from grantline.contract.errors import CallError
from grantline.surfaces.cli.output import print_json, say
from grantline.surfaces.cli.shared import locating, require_operator, wants_json, with_service

if TYPE_CHECKING:
    from grantline.gateway.service import Service


@click.command()
@click.option("--url", help=f"Where `grantline serve` is.  [default: http.public_url, or {USUAL_URL}]")
@locating
def console(url: str | None) -> None:
    """Print a one-time link that signs you in to the console as the local owner. Needs a terminal.

    \b
    grantline serve &
    grantline console
    """
    from grantline.config.settings import BadSetting, check_url
    from grantline.surfaces.console.sessions import LINK_SECONDS, Sessions

    async def link(service: "Service") -> str:
        served_at = (url or service.public_url or USUAL_URL).rstrip("/").removesuffix("/console")
        return f"{served_at}/console/enter?key={await Sessions(service).new_link()}"

    try:
        check_url("url", url)
    except BadSetting as mistake:
        raise click.BadParameter(str(mistake), param_hint="--url") from None
    require_operator()
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise CallError("denied", "Whoever holds the link can approve, so it is shown only to a person at a terminal.")
    made = with_service(link)
    if wants_json():
        print_json({"url": made, "expires_in": LINK_SECONDS})
    else:
        say(made, bold=True)
        say(f"It works once, within {LINK_SECONDS // 60} minutes, while `grantline serve` runs there.", dim=True)
