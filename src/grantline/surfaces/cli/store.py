"""`store copy`, `rotate`, `archive`, `verify`, `backup` and `restore`."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from grantline.contract.errors import CallError
from grantline.contract.invocation import OWNER
from grantline.surfaces.cli.output import progress
from grantline.surfaces.cli.shared import configuration, locating, require_operator, run, tell, time_option

if TYPE_CHECKING:
    from grantline.store.state import Place, Store

T = TypeVar("T")


def _place() -> "Place":
    from grantline.config.locating import state_folder
    from grantline.store.state import Place

    require_operator()
    config = configuration()
    return Place(state_folder(config.files.path), config.project, config.settings.store)


def _with_store(place: "Place", work: "Callable[[Store], Awaitable[T]]") -> T:
    from grantline.store.state import open_store

    async def opened() -> T:
        async with open_store(place.folder, place.project, place.shared) as store:
            return await work(store)

    try:
        return run(opened())
    except OSError as error:
        raise CallError("source_unavailable", f"A file cannot be used: {error}.") from None


@click.group()
@locating
def store() -> None:
    """Move, back up and archive the state, and rotate its key."""


@store.command()
@click.option("--from", "folder", type=Path, metavar="FOLDER", help="By default, this configuration's state folder.")
@locating
def copy(folder: Path | None) -> None:
    """Copy a SQLite state, whole, to the database in [store]. It is safe to repeat."""
    from grantline.store.copying import copy_in

    place = _place()
    with progress("Copying"):
        done = copy_in(folder or place.folder, place)
    words = f"Copied the state, up to record {done.records}. Never serve from the old one again."
    tell(done, words if done.new or not done.records else f"The store has all {done.records} records already.")


@store.command()
@locating
def rotate() -> None:
    """Switch to a new key. Old records, tokens and actions stay good.

    With [store], first add the new key as the last line of its `key`, on every machine.
    """
    from grantline.store import keys, state, upkeep

    async def work(store: "Store") -> int:
        if not place.shared:
            keys.add_key(place.folder / state.KEY_FILE)
        return await upkeep.rotate(store, place.project, OWNER.user)

    place = _place()
    first = _with_store(place, work)
    words = f"The new key is in use from record {first}. Keep the old line for as long as backups made before now."
    tell({"first_record": first}, words)


@store.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@time_option("--before", required=True)
@locating
def archive(file: Path, before: float) -> None:
    """Move the ledger's records older than a time to FILE.

    \b
    grantline store archive ledger-2026.jsonl.gz --before 2027-01-01
    """
    from grantline.store import archives

    place = _place()
    with progress("Archiving"):
        done = _with_store(place, lambda store: archives.archive(store, place.project, file, before, OWNER.user))
    tell(done, f"Moved records {done.first} to {done.last} to {file}." if done else "No record is that old.")


@store.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@locating
def verify(files: tuple[Path, ...]) -> None:
    """Check archives against the store's keys. Exits 1 if anything was changed."""
    from grantline.store import archives

    place = _place()
    with progress("Verifying"):
        found = _with_store(place, lambda store: archives.verify(store, place.project, list(files)))
    ok = not any(each.problems for each in found)
    lines = [
        f"{each.file}: {problem}"
        for each in found
        for problem in each.problems or [f"records {each.first} to {each.last} verify."]
    ]
    tell({"ok": ok, "archives": found}, "\n".join(lines))
    sys.exit(0 if ok else 1)


@store.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@locating
def backup(folder: Path) -> None:
    """Write the whole state to a new FOLDER, while gateways run. The key is left out."""
    from grantline.store.copying import back_up
    from grantline.store.state import KEY_FILE

    async def work(_: "Store") -> Any:
        return back_up(place, folder)

    place = _place()
    with progress("Backing up"):
        done = _with_store(place, work)
    key = "`store.key`" if place.shared else place.folder / KEY_FILE
    words = f"Backed up to record {done.records}. It is of no use without {key}: keep that too."
    tell({"records": done.records}, words)


@store.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--keep-leases", is_flag=True, help="Also those revoked or spent since the backup then work again.")
@locating
def restore(folder: Path | None, keep_leases: bool) -> None:
    """Restore FOLDER into an empty store, with every gateway stopped. Ends leases, sign-ins and waiting actions.

    Without FOLDER, it does the latter for a database that was restored by other means.
    """
    from grantline.store import copying, upkeep

    place = _place()
    with progress("Restoring"):
        copied = folder and copying.copy_in(folder, place)

        async def work(store: "Store") -> upkeep.Recovery:
            if copied and await store.database.write(store.ledger.last_number) > copied.records:
                raise CallError("conflict", "The store has newer records than the backup, so nothing was changed.")
            return await upkeep.recover(store, place.project, OWNER.user, keep_leases=keep_leases)

        done = _with_store(place, work)
    lost = f"At least {done.records_lost} later records are lost. " if done.records_lost else ""
    ended = f"Leases revoked: {done.leases_revoked}. Actions cancelled: {done.actions_cancelled}."
    tell(done, f"Restored to record {done.records}. {lost}{ended}")
