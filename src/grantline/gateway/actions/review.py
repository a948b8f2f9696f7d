"""What people do with actions: read, approve, reject, undo and settle. No agent's token leads here."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Literal

import msgspec

from grantline.config.policy import Approvals
from grantline.contract.errors import CallError
from grantline.contract.invocation import AUDIT_SCOPE, Invocation, Principal
from grantline.contract.result import Error
from grantline.contract.times import timestamp
from grantline.gateway import dispatch
from grantline.gateway.access import Views
from grantline.gateway.actions.desk import outdated
from grantline.gateway.actions.notices import is_answered
from grantline.gateway.actions.runner import Runner, seconds_to_run
from grantline.gateway.actions.stored import Outcome, Request
from grantline.gateway.admission import Admission
from grantline.gateway.resources import Redactors
from grantline.gateway.trip import Granted
from grantline.policy.approvers import Quorum, is_approved, may_approve, may_manage
from grantline.store.actions import NOT_YET_RUN, WAITING, Action, State
from grantline.store.database import Transaction
from grantline.store.state import Store

_MAX_REASON = 500
_SHOWN = ("id", "state", "capability", "resource", "user", "lease", "reason")


class Review:
    def __init__(
        self,
        approvals: Approvals,
        store: Store,
        admission: Admission,
        views: Views,
        runner: Runner,
        redactors: Redactors,
    ) -> None:
        self._approvals, self._store, self._actions = approvals, store, store.actions
        self._admission, self._views, self._runner, self._redactors = admission, views, runner, redactors

    async def find(self, action_id: str, person: Principal) -> Action:
        action = await self._actions.get(action_id)
        if action is None or not self.may_see(action, person):
            raise CallError("not_found", f"There is no action `{action_id}` that you may see.")
        return action

    def may_see(self, action: Action, person: Principal) -> bool:
        return person.holds(AUDIT_SCOPE) or may_manage(person, action.user, action.quorums)

    def require_approver(self, action: Action, person: Principal) -> None:
        _require(action, NOT_YET_RUN)
        if not may_approve(person, action.user, action.quorums):
            who = " and ".join(map(str, action.quorums)) or f"`{action.user}` or the owner"
            never = ", signed in as themselves, and never its own requester" if action.quorums else ""
            raise CallError("denied", f"You cannot approve this action. It needs {who}{never}.")

    def summary(self, action: Action) -> dict[str, Any]:
        record = action.record
        times = {"created_at": action.created_at, "ended_at": action.ended_at}
        times["expires_at"] = action.due_at if action.state in NOT_YET_RUN else None
        return {
            **{key: getattr(action, key) for key in _SHOWN},
            **{key: getattr(record, key) for key in ("risk", "environment", "session_id", "workflow_run", "rule")},
            **{key: timestamp(at) if at else None for key, at in times.items()},
            "needs": [str(quorum) for quorum in action.quorums],
            "approved_by": [person.user for person in action.approvers],
            "undoable": action.undoable and action.state == "succeeded",
            "error": msgspec.to_builtins(action.error),
        }

    async def details(self, action: Action) -> dict[str, Any]:
        """Exactly what will happen, or did. Only credentials are masked."""
        request = await self._actions.opened(action, "request", Request)
        outcome = await self._actions.opened(action, "outcome", Outcome)
        preview = request and request.preview
        shown = {
            "arguments": request and request.arguments,
            "preview": preview and {"summary": preview.summary, "before": preview.before, "after": preview.after},
            "object_id": outcome and outcome.object_id,
            "result": outcome and [item.fields for item in outcome.result.items],
        }
        return self.summary(action) | dict(self._redactors.current().value(msgspec.to_builtins(shown)))

    async def approve(self, action_id: str, person: Principal) -> Action:
        """Dispatches the stored arguments once enough people have approved."""
        action = await self.find(action_id, person)
        async with self._announcing(action):
            self.require_approver(action, person)
            try:
                granted, request = await self._regrant(action)
            except CallError as refusal:
                if refusal.code == "audit_unavailable":
                    raise
                await self._change(action.id, NOT_YET_RUN, "cancelled", None, Error("denied", refusal.message))
                message = f"The action is cancelled, and nothing was done. {refusal.message}"
                raise CallError(refusal.code, message) from None
            if set(granted.decision.quorums) - set(action.quorums) and action.state in WAITING:
                await self._store.database.write(partial(self._tighten, action.id, granted.decision.quorums))
            return await self._runner.apart(self._approve_and_run(action.id, person, granted, request))

    async def reject(self, action_id: str, person: Principal, reason: str | None = None) -> Action:
        async with self._announcing(await self._managed(action_id, person)):
            said = self._redactors.current().text(reason)[:_MAX_REASON] if reason else None
            error = Error("denied", f"Reason: {said}") if said else None
            return await self._change(action_id, NOT_YET_RUN, "rejected", person, error)

    async def settle(self, action_id: str, person: Principal, outcome: Literal["succeeded", "failed"]) -> Action:
        """A person has looked at the source, and says what happened."""
        async with self._announcing(await self._runner.awaited(await self._managed(action_id, person))):
            return await self._change(action_id, ("outcome_unknown",), outcome, person)

    async def undo(self, action_id: str, person: Principal) -> Action:
        action = await self._managed(action_id, person)
        _require(action, ("succeeded",))
        outcome = await self._actions.opened(action, "outcome", Outcome)
        if not action.undoable or outcome is None:
            raise CallError("denied", f"`{action.capability}` declares no way to undo it, or it ended over a week ago.")
        granted, _ = await self._regrant(action, for_undo=True)
        async with self._announcing(action):
            return await self._runner.apart(self._undo(action.id, person, granted, outcome))

    @asynccontextmanager
    async def _announcing(self, action: Action) -> AsyncIterator[None]:
        """After a refusal too, since a card that was pressed too late should say what became of its action."""
        try:
            yield
        finally:
            with suppress(CallError):
                now = await self._actions.get(action.id) if self._approvals.notify else None
                if now and is_answered(now) and (request := await self._actions.opened(now, "request", Request)):
                    self._runner.announce(now, request)

    async def _managed(self, action_id: str, person: Principal) -> Action:
        action = await self.find(action_id, person)
        if not may_manage(person, action.user, action.quorums):
            raise CallError("denied", "Only its requester, its approvers and the owner may decide on this action.")
        return action

    async def _regrant(self, action: Action, *, for_undo: bool = False) -> tuple[Granted, Request]:
        """Sends the stored call down the road again, as far as the decision. Its lease may have run out since."""
        request = await self._actions.opened(action, "request", Request)
        if request is None:
            raise CallError("not_found", "The action's arguments have been erased.")
        caller = await self._admission.as_of(action.lease)
        view = self._views(caller.standing(request.surface))
        invocation = Invocation(
            name=request.name, arguments=request.arguments, surface=request.surface, traceparent=request.traceparent
        )
        try:
            granted = view.grant(caller, invocation, *view.resolve(request.name, request.arguments), request.arguments)
        except CallError as error:
            raise CallError("denied", f"The policy no longer allows it. {error.message}") from None
        if change := outdated(action, self._runner.binding(granted), granted):
            raise CallError("conflict", change + (" Undo it at the source." if for_undo else ""))
        return granted, request

    def _tighten(self, action_id: str, quorums: tuple[Quorum, ...], transaction: Transaction) -> None:
        """A rule that was added while the action waited binds it too."""
        action = self._load(transaction, action_id, WAITING)
        action.quorums = tuple(dict.fromkeys(action.quorums + quorums))
        self._actions.move(transaction, action, action.state)

    async def _approve_and_run(self, action_id: str, person: Principal, granted: Granted, request: Request) -> Action:
        def approve(transaction: Transaction) -> Action:
            action = self._load(transaction, action_id, NOT_YET_RUN)
            if action.state in WAITING:
                self.require_approver(action, person)
                if any(earlier.user == person.user for earlier in action.approvers):
                    raise CallError("conflict", "You have approved this already. It needs another person.")
                action.approvers += (person,)
                enough = is_approved(action.approvers, action.user, action.quorums)
                state: State = "approved" if enough else action.state
                self._actions.move(transaction, action, state, by=person.user, within=self._approvals.use_within)
            return self._runner.begin(transaction, action, granted) if action.state == "approved" else action

        action = await self._store.database.write(approve)
        if action.state == "running":
            return await self._runner.run(action, granted, request, self._approvals.use_within)
        return action

    async def _undo(self, action_id: str, person: Principal, granted: Granted, outcome: Outcome) -> Action:
        resource, undo = granted.route.resource, granted.route.offer.undo
        if undo is None:
            raise CallError("denied", "This capability no longer declares a way to undo it.")
        await self._change(action_id, ("succeeded",), "undoing", person, within=seconds_to_run(granted))
        call = dispatch.new_call(resource, granted.caller, granted.invocation, 0)
        try:
            await dispatch.run(
                resource, granted.decision.objects, call, lambda client: undo(client, outcome.undo, call), undoes=True
            )
        except CallError as error:
            with suppress(CallError):
                await self._change(action_id, ("undoing",), "succeeded", person)
            raise CallError(error.code, resource.redactor().text(error.message)) from None
        return await self._change(action_id, ("undoing",), "undone", person)

    async def _change(
        self,
        action_id: str,
        expected: tuple[State, ...],
        state: State,
        person: Principal | None,
        error: Error | None = None,
        within: float | None = None,
    ) -> Action:
        move = partial(self._actions.move, state=state, by=person.user if person else None, within=within)

        def change(transaction: Transaction) -> Action:
            action = self._load(transaction, action_id, expected)
            action.error = error
            return move(transaction, action)

        return await self._store.database.write(change)

    def _load(self, transaction: Transaction, action_id: str, expected: tuple[State, ...]) -> Action:
        action = self._actions.load(transaction, action_id)
        assert action
        _require(action, expected)
        return action


def _require(action: Action, expected: tuple[State, ...]) -> None:
    if action.state not in expected:
        raise CallError("conflict", f"The state of {action.id} is `{action.state}`, so that cannot be done to it.")
