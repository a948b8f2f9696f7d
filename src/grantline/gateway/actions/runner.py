"""Sends an action to its source, at most once, and records what came of it."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from grantline.connectors.api import Found
from grantline.contract.errors import CallError
from grantline.contract.result import Error, Result
from grantline.gateway import dispatch
from grantline.gateway.actions.receipts import receipt
from grantline.gateway.actions.stored import Outcome, Request
from grantline.gateway.cursors import START
from grantline.gateway.errands import Errands
from grantline.gateway.shaping import Shaper
from grantline.gateway.trip import Granted
from grantline.store.actions import Action, State
from grantline.store.database import Transaction
from grantline.store.state import Store

_GRACE_SECONDS = 2
"""After the deadline, for the outcome to be recorded, before others call it unknown."""
_POLL_SECONDS = 0.02
_NEVER_SENT = ("busy", "source_unavailable", "definition_changed", "timeout")
"""Unless the error is `uncertain`."""


class Runner:
    def __init__(
        self, store: Store, shaper: Shaper, errands: Errands, announce: Callable[[Action, Request], None]
    ) -> None:
        self._store, self._actions, self._shaper = store, store.actions, shaper
        self.apart = errands.start
        """Runs work to its end, even if its caller leaves."""
        self.announce = announce
        """Tells an action's approvers how it stands."""
        self._bind = store.keys.hasher("binding")

    def binding(self, granted: Granted) -> str:
        """An approval holds only for this definition of the capability, and these settings of the resource."""
        targets = [each.route.target for each in (granted, granted.stands_in_for) if each]
        facts = [(each.capability.schema_hash, each.capability.risk, each.settings) for each in targets]
        return self._bind(msgspec.json.encode(facts, enc_hook=str, order="sorted")).hex()

    def begin(self, transaction: Transaction, action: Action, granted: Granted) -> Action:
        """Records the intent. Of all who race for an approved action, only one gets past this."""
        action.runner, action.error = this_process(), None
        return self._actions.move(transaction, action, "running", within=seconds_to_run(granted))

    async def run(self, action: Action, granted: Granted, request: Request, use_within: float) -> Action:
        """For an action whose intent this process has just recorded."""
        call = dispatch.new_call(granted.route.resource, granted.caller, granted.invocation, self._shaper.room(granted))
        call.action_id, call.approved = action.id, request.preview and request.preview.binding
        try:
            found = await dispatch.handle(granted, call)
        except CallError as error:
            return await self._failed(action, granted, error, use_within)
        outcome = Outcome(
            result=await self._result(action, granted, found),
            object_id=found.items[0].object_id if found.items else None,
            undo=found.undo,
        )
        sealed = self._actions.seal(action, "outcome", outcome)
        event = found.event and granted.route.resource.redactor(personal=True).value(dict(found.event))

        def finish(transaction: Transaction) -> Action:
            current = self._actions.load(transaction, action.id) or action
            current.undoable = found.undo is not None and granted.route.offer.undo is not None and not found.error
            self._actions.keep_outcome(transaction, current, sealed)
            if event:
                self._store.ledger.append(
                    transaction, replace(action.record, kind="event", status="ok", action=action.id, detail=event)
                )
            if found.cost is not None:
                unpaid = found.cost - granted.route.cost
                self._store.leases.charge(transaction, granted.caller.lease, 0, unpaid, withhold=False)
            if current.state not in ("running", "outcome_unknown"):
                return current  # a callback overtook the reply
            current.error = outcome.result.error
            return self._actions.move(transaction, current, "failed" if found.error else "succeeded")

        return await self._store.database.write(finish)

    async def awaited(self, action: Action) -> Action:
        """Follows an action that another call, perhaps in another process, is running."""
        while action.state == "running":
            if _is_dead(action.runner):
                with suppress(CallError):
                    await self._store.database.write(partial(self._abandon, action.id))
            await asyncio.sleep(_POLL_SECONDS)
            action = await self._actions.get(action.id) or action
        return action

    def _abandon(self, action_id: str, transaction: Transaction) -> None:
        if (action := self._actions.load(transaction, action_id)) and action.state == "running":
            self._actions.move(transaction, action, "outcome_unknown")

    async def _result(self, action: Action, granted: Granted, found: Found) -> Result:
        try:
            result, _ = await self._shaper.shape(granted, START, 1, receipt(granted, action, found))
        except Exception:  # the write happened, whatever is wrong with its reply
            bare = Found([], notes=["The source's reply is too large or malformed to be shown."], error=found.error)
            result, _ = await self._shaper.shape(granted, START, 1, bare)
        return result

    async def _failed(self, action: Action, granted: Granted, error: CallError, use_within: float) -> Action:
        unknown = error.uncertain or error.code == "outcome_unknown"
        unsent = not unknown and error.code in _NEVER_SENT
        state: State = "outcome_unknown" if unknown else "failed"
        if unsent and action.approvers:
            state = "approved"  # the approval is not spent, so a repeat sends it
        message = granted.route.resource.redactor().text(error.message) + ("" if unknown else " Nothing was done.")

        def finish(transaction: Transaction) -> Action:
            current = self._actions.load(transaction, action.id) or action
            if current.state != "running":
                return current
            current.error = None if unknown else Error(error.code, message)
            if unsent and state == "failed":
                current.key_hash = None  # the same key may try again
            within = use_within if state == "approved" else None
            return self._actions.move(transaction, current, state, within=within, detail={"cause": error.code})

        return await self._store.database.write(finish)


def seconds_to_run(granted: Granted) -> float:
    """After these, a running action's outcome is unknown."""
    return granted.route.target.settings.longest_call + _GRACE_SECONDS


def this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def _is_dead(runner: str | None) -> bool:
    """Spares a retry the wait for the deadline. A wrong yes is safe: a late outcome still replaces `unknown`."""
    host, _, pid = (runner or "").rpartition(":")
    try:
        if host == socket.gethostname():
            os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
