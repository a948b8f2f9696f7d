"""Rotating the key, and making a restored store safe to serve from."""

from functools import partial

from msgspec import Struct
from msgspec.structs import asdict

from grantline.contract.errors import CallError
from grantline.contract.record import Record
from grantline.store import grants
from grantline.store.database import Transaction
from grantline.store.state import Store


class Recovery(Struct):
    records: int
    records_lost: int
    """At least: those that a checkpoint had noted."""
    leases_revoked: int
    actions_cancelled: int


async def rotate(store: Store, project: str, by: str) -> int:
    """Switches to the last of the operator's keys. Gives the number of the first record that it will link."""
    new, first = store.keys.held()[-1], 0

    def switch(transaction: Transaction) -> None:
        ring = store.keys.stored(transaction)
        if any(key == new for _, key in ring.keys):
            message = "There is no new key. On every machine, add one as the last line of `store.key`, then run this."
            raise CallError("conflict", message)
        store.ledger.append(transaction, Record(kind="event", status="key_rotated", user=by))

        def save() -> None:  # last, since the other jobs of this commit link with the old key
            nonlocal first
            first = store.ledger.last_number(transaction) + 1
            ring.then(new, first).save(transaction, project)

        transaction.before_commit.append(save)

    await store.database.write(switch)
    return first


async def recover(store: Store, project: str, by: str, *, keep_leases: bool) -> Recovery:
    """What waited at the backup may have been sent since, and what was active may have been revoked or spent."""
    last = await store.database.write(store.ledger.last_number)
    noted = max((seq for seq, _, _ in store.ledger.checkpoints.lines()), default=0)
    earlier = (line for line in store.ledger.checkpoints.lines() if line[0] <= last)
    if problems := (await store.database.read(partial(store.ledger.check, earlier))).problems:
        raise CallError("conflict", f"What was restored does not verify. {problems[0]}")

    def make_safe(transaction: Transaction) -> Recovery:
        revoked = 0 if keep_leases else store.leases.revoke_all(transaction)
        if not keep_leases:
            grants.remove_all(transaction, project)
        cancelled = store.actions.cancel_all(transaction, by, "The store was restored, so it may have been sent since.")
        done = Recovery(last, max(noted - last, 0), revoked, cancelled)
        store.ledger.append(transaction, Record(kind="event", status="restored", user=by, detail=asdict(done)))
        return done

    done = await store.database.write(make_safe)
    store.ledger.checkpoints.set_aside_after(last)
    return done
