"""Actions as stored: one state machine, whose every move is committed together with its ledger record."""

import time
from collections.abc import Sequence
from typing import Any, Literal, TypeVar, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from grantline.contract.errors import CallError
from grantline.contract.invocation import Principal
from grantline.contract.record import Kind, Record
from grantline.contract.result import Error
from grantline.policy.approvers import Quorum
from grantline.store.database import Database, Row, Transaction
from grantline.store.keys import Keys
from grantline.store.ledger import Ledger

T = TypeVar("T")
State = Literal[
    "draft",
    "awaiting_approval",
    "approved",
    "running",
    "succeeded",
    "failed",
    "outcome_unknown",
    "rejected",
    "expired",
    "cancelled",
    "undoing",
    "undone",
]
Sealed = Literal["request", "outcome"]

WAITING: tuple[State, ...] = ("draft", "awaiting_approval")
NOT_YET_RUN: tuple[State, ...] = (*WAITING, "approved")
OPEN: tuple[State, ...] = (*NOT_YET_RUN, "running", "outcome_unknown", "undoing")
ENDED: tuple[State, ...] = tuple(state for state in get_args(State) if state not in OPEN)
KEEP_SECONDS = 7 * 86400

_NEVER_RUN: tuple[State, ...] = ("rejected", "expired", "cancelled")
_MOVES: dict[State, tuple[State, ...]] = {
    "draft": ("draft", "approved", *_NEVER_RUN),  # to itself: one approval of several
    "awaiting_approval": ("awaiting_approval", "approved", *_NEVER_RUN),
    "approved": ("running", *_NEVER_RUN),
    "running": ("succeeded", "failed", "outcome_unknown", "approved"),  # back, only if nothing was sent
    "outcome_unknown": ("succeeded", "failed"),
    "succeeded": ("undoing",),
    "undoing": ("undone", "succeeded"),
}
_WHEN_DUE: dict[State, State] = {
    **dict.fromkeys(NOT_YET_RUN, "expired"),
    "running": "outcome_unknown",
    "undoing": "succeeded",  # an undo checks what it removes, so it is safe to try again
}
_RECORDED_AS: dict[State, Kind] = {
    **dict.fromkeys((*NOT_YET_RUN, *_NEVER_RUN), "approval"),
    **dict.fromkeys(("running", "undoing"), "intent"),
}
_SWEEP_BATCH = 200
_MAX_SKEW_SECONDS = 60


class Action(Struct, kw_only=True, omit_defaults=True):
    id: str
    state: State
    user: str
    lease: str
    capability: str
    resource: str
    fingerprint: str
    """A keyed hash of the principal, capability, resource and arguments."""
    key_hash: str | None
    binding: str
    """A keyed hash of the capability's definition and the resource's settings."""
    record: Record
    """Of the call that asked for it. Its later records repeat who and what."""
    reason: str
    quorums: tuple[Quorum, ...] = ()
    approvers: tuple[Principal, ...] = ()
    created_at: float
    due_at: float | None = None
    """When time alone next changes it: it expires, becomes unknown, or is erased."""
    dispatched_at: float | None = None
    ended_at: float | None = None
    runner: str | None = None
    error: Error | None = None
    undoable: bool = False


class Actions:
    def __init__(self, database: Database, keys: Keys, project: str, ledger: Ledger) -> None:
        self._database, self._keys, self._project, self._ledger = database, keys, project, ledger

    async def get(self, action_id: str) -> Action | None:
        sql, parameters = "SELECT action FROM actions WHERE project = ? AND id = ?", (self._project, action_id)
        action = self._unsealed(row[0]) if (row := await self._database.row(sql, parameters)) else None
        if action and _is_due(action):
            return await self._database.write(lambda transaction: self.load(transaction, action_id))
        return action

    async def listed(self, states: Sequence[State], limit: int, before: float | None = None) -> list[Action]:
        """Newest first."""
        await self.sweep()
        where = f"state IN ({','.join('?' * len(states))}) AND created_at < ? ORDER BY created_at DESC LIMIT ?"
        parameters = (*states, _micros(before) or 2**62, limit)
        return await self._database.read(lambda transaction: self._select(transaction, where, *parameters))

    async def opened(self, action: Action, part: Sealed, shape: type[T]) -> T | None:
        """None once erased."""
        sql = f"SELECT {part} FROM actions WHERE project = ? AND id = ?"
        row = await self._database.row(sql, (self._project, action.id))
        if row is None or row[0] is None:
            return None
        try:
            return self._keys.unseal_value(row[0], _sealed_as(action, part), shape)
        except ValueError:
            raise CallError("audit_unavailable", f"The stored action {action.id} has been tampered with.") from None

    async def sweep(self) -> None:
        """Applies the passing of time to every action."""
        where = "due_at <= ? LIMIT ?"

        def advance(transaction: Transaction) -> None:
            for action in self._select(transaction, where, _micros(time.time()), _SWEEP_BATCH):
                self._advance(transaction, action)

        sql = f"SELECT 1 FROM actions WHERE project = ? AND {where}"
        while await self._database.row(sql, (self._project, _micros(time.time()), 1)):
            await self._database.write(advance)

    def load(self, transaction: Transaction, action_id: str) -> Action | None:
        return self._first(transaction, "id = ?", action_id)

    def with_key(self, transaction: Transaction, key_hash: str) -> Action | None:
        return self._first(transaction, "key_hash = ?", key_hash)

    def alike(self, transaction: Transaction, fingerprint: str) -> Action | None:
        """An open action with this fingerprint, or else the latest."""
        newest = "fingerprint = ? {} ORDER BY created_at DESC LIMIT 1"
        still_open = self._first(transaction, newest.format(f"AND state IN {OPEN}"), fingerprint)
        return still_open or self._first(transaction, newest.format(""), fingerprint)

    def was_followed(self, transaction: Transaction, action: Action) -> bool:
        """Whether another write may have reached its resource since."""
        where = "resource = ? AND dispatched_at > ? AND state <> 'failed' LIMIT 1"
        return bool(self._select(transaction, where, action.resource, _micros(action.dispatched_at)))

    def count_waiting(self, transaction: Transaction, user: str) -> int:
        sql = f"SELECT count(*) FROM actions WHERE project = ? AND state IN {WAITING} AND user_id = ?"
        return int((transaction.row(sql, (self._project, user)) or (0,))[0])

    def add(self, transaction: Transaction, action: Action, request: str) -> None:
        transaction.execute(
            "INSERT INTO actions (project, id, user_id, lease, resource, fingerprint, created_at, request, "
            "state, key_hash, dispatched_at, due_at, action) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(self._project, action.id, action.user, action.lease, action.resource, action.fingerprint),
                *(_micros(action.created_at), request, *self._changing_columns(action)),
            ),
        )
        self._record(transaction, action, None, None)

    def move(
        self,
        transaction: Transaction,
        action: Action,
        state: State,
        *,
        by: str | None = None,
        within: float | None = None,
        detail: dict[str, Any] | None = None,
    ) -> Action:
        """`within` is how long it may stay in a state that time ends."""
        if state not in _MOVES.get(action.state, ()):
            raise CallError("conflict", f"The action {action.id} is {action.state.replace('_', ' ')} already.")
        now = time.time()
        if state != action.state:
            if state not in OPEN:
                action.ended_at, within = now, KEEP_SECONDS
            action.due_at = None if within is None else now + within
        if state in ("running", "approved"):
            action.dispatched_at = now if state == "running" else None
        action.state = state
        self._save(transaction, action)
        self._record(transaction, action, by, detail)
        return action

    def keep_outcome(self, transaction: Transaction, action: Action, sealed: str) -> None:
        self._save(transaction, action)
        sql = "UPDATE actions SET outcome = ? WHERE project = ? AND id = ?"
        transaction.execute(sql, (sealed, self._project, action.id))

    def cancel_under(self, transaction: Transaction, leases: Sequence[str], by: str) -> None:
        for action in self._select(transaction, f"state IN {NOT_YET_RUN}"):
            if action.lease in leases:
                action.error = Error("denied", "Its lease was revoked.")
                self.move(transaction, action, "cancelled", by=by)

    def cancel_all(self, transaction: Transaction, by: str, why: str) -> int:
        waiting = self._select(transaction, f"state IN {NOT_YET_RUN}")
        for action in waiting:
            action.error = Error("conflict", why)
            self.move(transaction, action, "cancelled", by=by)
        return len(waiting)

    def seal(self, action: Action, part: Sealed, value: Any) -> str:
        return self._keys.seal_value(value, _sealed_as(action, part))

    def _select(self, transaction: Transaction, where: str, *parameters: Any) -> list[Action]:
        rows = transaction.rows(
            f"SELECT action FROM actions WHERE project = ? AND {where}", (self._project, *parameters)
        )
        return [self._unsealed(row[0]) for row in rows]

    def _first(self, transaction: Transaction, where: str, *parameters: Any) -> Action | None:
        found = self._select(transaction, where, *parameters)
        return self._advance(transaction, found[0]) if found else None

    def _advance(self, transaction: Transaction, action: Action) -> Action:
        if not _is_due(action):
            return action
        if action.state in _WHEN_DUE:
            return self.move(transaction, action, _WHEN_DUE[action.state])
        action.due_at, action.undoable, action.error = None, False, None
        self._save(transaction, action)
        sql = "UPDATE actions SET request = NULL, outcome = NULL WHERE project = ? AND id = ?"
        transaction.execute(sql, (self._project, action.id))
        return action

    def _save(self, transaction: Transaction, action: Action) -> None:
        transaction.execute(
            "UPDATE actions SET state = ?, key_hash = ?, dispatched_at = ?, due_at = ?, action = ? "
            "WHERE project = ? AND id = ?",
            (*self._changing_columns(action), self._project, action.id),
        )

    def _changing_columns(self, action: Action) -> Row:
        """Sealed whole: a failure's words are part of an outcome, and an approval must not be forged in the table."""
        sealed = self._keys.seal_value(action, self._project.encode())
        return action.state, action.key_hash, _micros(action.dispatched_at), _micros(action.due_at), sealed

    def _unsealed(self, stored: str) -> Action:
        try:
            return self._keys.unseal_value(stored, self._project.encode(), Action)
        except ValueError:
            raise CallError("audit_unavailable", "A stored action has been tampered with.") from None

    def _record(self, transaction: Transaction, action: Action, by: str | None, detail: dict[str, Any] | None) -> None:
        approval = {"by": by, "approvers": [person.user for person in action.approvers]}
        record = replace(
            action.record,
            kind=_RECORDED_AS.get(action.state, "writeback"),
            status=action.state,
            action=action.id,
            approval=approval if by or action.approvers else None,
            error_code=action.error.code if action.error else None,
            duration_ms=None,
            detail=detail,
        )
        if record.kind == "writeback":
            record.arguments = None  # an audited argument may name the outside object
        self._ledger.append(transaction, record)


def _is_due(action: Action) -> bool:
    now = time.time()
    if action.state == "running" and (action.dispatched_at or 0) > now + _MAX_SKEW_SECONDS:
        # A clock that was ahead set its deadline, and repeats would wait that long. A late outcome still counts.
        return True
    return action.due_at is not None and action.due_at <= now


def _sealed_as(action: Action, part: Sealed) -> bytes:
    return msgspec.json.encode([part, action.id, action.user, action.fingerprint])


def _micros(seconds: float | None) -> int | None:
    return None if seconds is None else int(seconds * 1e6) + 1
