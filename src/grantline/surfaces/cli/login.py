"""`login` and `logout`: a person's own OAuth grant for a resource."""

import sys
from typing import TYPE_CHECKING

import click

from grantline.contract.errors import CallError
from grantline.contract.invocation import OWNER
from grantline.surfaces.cli.output import print_json, say
from grantline.surfaces.cli.shared import locating, require_operator, tell, wants_json, with_service

if TYPE_CHECKING:
    from grantline.gateway.oauth.personal import PersonalTokens
    from grantline.gateway.service import Service


@click.command()
@click.argument("resource")
@click.option("--user", default=OWNER.user, help="Whose grant it becomes.  [default: the local owner]")
@click.option("--port", type=click.IntRange(0, 65535), default=8751, show_default=True, help="For the way back.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@locating
def login(resource: str, user: str, port: int, no_browser: bool) -> None:
    """Sign in to a resource that uses OAuth, so that agents act there as you.

    The browser comes back to http://127.0.0.1:PORT/callback, which a client that you registered must allow.
    """
    from grantline.gateway.oauth.sign_in import account, accounts

    async def work(service: "Service") -> None:
        keeper = account(accounts(service.resources), resource)
        await _sign_in(keeper, service.admission.principal(user).user, port, not no_browser and sys.stdout.isatty())

    require_operator()
    with_service(work)
    tell({"resource": resource, "user": user, "signed_in": True}, f"{user} is signed in to {resource}.")


@click.command()
@click.argument("resource")
@click.option("--user", default=OWNER.user, help="Whose grant to end.  [default: the local owner]")
@locating
def logout(resource: str, user: str) -> None:
    """Delete a person's grant for a resource, and ask its server to revoke it."""
    from grantline.gateway.oauth.sign_in import account, accounts

    require_operator()
    revoked = with_service(lambda service: account(accounts(service.resources), resource).sign_out(user, OWNER.user))
    if wants_json():
        print_json({"resource": resource, "user": user, "removed": revoked is not None, "revoked": bool(revoked)})
    elif revoked is None:
        say(f"{user} was not signed in to {resource}.")
    else:
        there = "" if revoked else " Its server did not confirm revoking the grant, so withdraw it there too."
        say(f"{user} is signed out of {resource}.{there}")


async def _sign_in(keeper: "PersonalTokens", user: str, port: int, opens_browser: bool) -> None:
    import asyncio
    import socket
    from contextlib import closing, suppress
    from hmac import compare_digest
    from urllib.parse import parse_qsl

    from grantline.gateway.oauth.sign_in import SIGN_IN_SECONDS, Attempt

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise CallError("conflict", f"Cannot listen on port {port}: {error.strerror}. Try --port.") from None
    attempt = Attempt(keeper.name, user, f"http://127.0.0.1:{listener.getsockname()[1]}/callback")
    answered = asyncio.Event()
    outcomes: asyncio.Queue[CallError | None] = asyncio.Queue()

    async def come_back(query: dict[str, str]) -> tuple[str, str]:
        if answered.is_set() or not compare_digest(query.get("state", "").encode(), attempt.state.encode()):
            return "404 Not Found", "This is not the sign-in that Grantline is waiting for."
        answered.set()
        try:
            await attempt.finish(keeper, query, OWNER.user)
        except CallError as error:
            outcomes.put_nowait(error)
            return "400 Bad Request", error.message
        outcomes.put_nowait(None)
        return "200 OK", f"You are signed in to {keeper.name}. You can close this page."

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError, OSError, IndexError):
            target = (await reader.readuntil(b"\r\n\r\n")).decode(errors="replace").split()[1]
            status, text = await come_back(dict(parse_qsl(target.partition("?")[2])))
            head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close"
            writer.write(f"{head}\r\n\r\n{text}".encode())

    server = await asyncio.start_server(serve, sock=listener)
    try:
        address = await attempt.address(keeper)
        say(f"Sign in to {keeper.name} at this address:\n{address}", err=True)
        if opens_browser:
            click.launch(address)
        if failure := await asyncio.wait_for(outcomes.get(), SIGN_IN_SECONDS):
            raise failure
    except TimeoutError:
        raise CallError("timeout", f"Nobody signed in within {SIGN_IN_SECONDS // 60} minutes. Start again.") from None
    finally:
        server.close()
