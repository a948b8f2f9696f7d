"""Where an agent's write arrives: it is replayed, joined to its twin, held for a person, or run."""

import secrets
import time
from functools import partial
from typing import Any, Literal

import msgspec

from grantline.config.policy import Approvals
from grantline.connectors.api import Call, Found, Preview
from grantline.contract.errors import CallError
from grantline.contract.record import Record
from grantline.contract.result import ActionState, Error, Result
from grantline.gateway import dispatch
from grantline.gateway.access import View
from grantline.gateway.actions import answers
from grantline.gateway.actions.runner import Runner, seconds_to_run, this_process
from grantline.gateway.actions.stored import Outcome, Request
from grantline.gateway.catalogue import Route
from grantline.gateway.shaping import Shaper
from grantline.gateway.trip import Granted
from grantline.guards.redaction import MASK_PREFIX
from grantline.policy.approvers import is_approved
from grantline.policy.evaluator import Caller
from grantline.store.actions import NOT_YET_RUN, OPEN, WAITING, Action
from grantline.store.database import Transaction
from grantline.store.state import Store

REPLAY_SECONDS = 600
MAX_WAITING = 500
ID_PREFIX = "act_"

Claim = tuple[Action, Literal["made", "begun", "joined"]]
"""A call made a new action, began one that was approved earlier, or only joined its twin."""

_canonical = msgspec.json.Encoder(order="sorted").encode


class Desk:
    def __init__(self, approvals: Approvals, store: Store, shaper: Shaper, runner: Runner) -> None:
        self._approvals, self._store, self._actions = approvals, store, store.actions
        self._shaper, self._runner = shaper, runner
        self._hash = store.keys.hasher("action")
        self.console_url: str | None = None

    def link(self, action: Action) -> str | None:
        return self.console_url and f"{self.console_url}/actions/{action.id}"

    async def submit(self, granted: Granted, record: Record) -> Result:
        request = _request(granted)
        if MASK_PREFIX.encode() in _canonical(request.arguments):
            message = (
                f"The arguments hold the mask `{MASK_PREFIX}…]`, which would overwrite what it hides. Leave it out."
            )
            raise CallError("invalid_arguments", message)
        new = self._new_action(granted, request, record)
        if new.state in WAITING and granted.route.offer.preview:
            # A repeat needs no preview, and must be answered even if what it would preview is gone.
            known = await self._store.database.write(partial(self._twin, new, granted))
            request.preview = None if known else await self._preview(granted)
        return await self._runner.apart(self._claim_and_run(new, granted, request))

    async def answer(self, action: Action, *, replayed: bool) -> Result:
        outcome = await self._actions.opened(action, "outcome", Outcome)
        return answers.answer(action, outcome.result if outcome else None, self.link(action), replayed=replayed)

    async def with_object_ids(self, caller: Caller, route: Route, arguments: dict[str, Any]) -> dict[str, Any]:
        """A receipt hides the id of what a write made, so the action's id stands for it."""
        old_names = {new: old for old, new in route.alias.settings.arguments.items()} if route.alias else {}
        for name in (old_names.get(each, each) for each in route.target.capability.object_arguments):
            if isinstance(named := arguments.get(name), str) and named.startswith(ID_PREFIX):
                action = await self._actions.get(named)
                if action and (action.user, action.resource) == (caller.principal.user, route.resource.name):
                    outcome = await self._actions.opened(action, "outcome", Outcome)
                    if action.state != "succeeded" or not outcome or not outcome.object_id:
                        raise CallError("not_found", f"The action in `{name}` has made no object that is still known.")
                    arguments = arguments | {name: outcome.object_id}
        return arguments

    async def status(self, view: View, action_id: str, call: Call) -> tuple[Found, ActionState]:
        action = await self._actions.get(action_id)
        tool = view.find(action.capability) if action else None
        if not (action and action.user == call.principal.user and tool and action.resource in view.open_routes(tool)):
            raise CallError("not_found", "You have no action with that id. Use the `action.id` of a write's result.")
        result = await self.answer(action, replayed=False)
        message = answers.words(action, self.link(action))
        shown = result.items[0].fields if result.items else None
        if len(msgspec.json.encode(shown)) > call.max_bytes // 2:
            shown, message = None, f"{message} Its result is too large to show here; its `idempotency_key` replays it."
        fields = {"state": action.state, "capability": action.capability, "message": message, "result": shown}
        item = answers.action_item(action, "action", f"{action.capability}: {action.state}", fields)
        assert result.action
        return Found([item]), result.action

    def _new_action(self, granted: Granted, request: Request, record: Record) -> Action:
        target, user, now = granted.route.target, granted.caller.principal.user, time.time()
        own = _one_spelling(target.capability.defaults | target.capability.own_arguments(granted.arguments))
        key = _key(granted)
        action = Action(
            id=ID_PREFIX + secrets.token_hex(10),
            state="draft" if granted.decision.verdict == "draft_only" else "awaiting_approval",
            user=user,
            lease=granted.caller.lease.id,
            capability=target.capability.versioned_id,
            resource=target.resource,
            fingerprint=self._hash(_canonical([user, target.capability.versioned_id, target.resource, own])).hex(),
            key_hash=self._hash(_canonical([user, key.encode(errors="replace")])).hex() if key else None,
            binding=self._runner.binding(granted),
            record=record,
            reason=granted.decision.reason,
            quorums=granted.decision.quorums,
            created_at=now,
            due_at=now + self._approvals.decide_within,
        )
        if granted.decision.verdict == "allow":
            action.state, action.runner, action.dispatched_at = "running", this_process(), now
            action.due_at = now + seconds_to_run(granted)
        return action

    async def _preview(self, granted: Granted) -> Preview:
        route, preview = granted.route, granted.route.offer.preview
        assert preview
        call = dispatch.new_call(route.resource, granted.caller, granted.invocation, self._shaper.room(granted))
        return await dispatch.run(
            route.resource, granted.decision.objects, call, lambda client: preview(client, granted.typed, call)
        )

    async def _claim_and_run(self, new: Action, granted: Granted, request: Request) -> Result:
        sealed = self._actions.seal(new, "request", request)
        previewed = new.state not in WAITING or not granted.route.offer.preview or request.preview is not None
        action, how = await self._store.database.write(
            partial(self._claim, new, granted, sealed if previewed else None)
        )
        try:
            if how == "joined":
                action = await self._runner.awaited(action)
            elif action.state == "running":
                stored = request if how == "made" else await self._actions.opened(action, "request", Request)
                action = await self._runner.run(action, granted, stored or request, self._approvals.use_within)
                if how == "begun" and stored:
                    self._runner.announce(action, stored)
            else:
                self._runner.announce(action, request)
            return await self.answer(action, replayed=how == "joined")
        except Exception as error:  # the intent is recorded, so this must not be told as "nothing was done"
            if not isinstance(error, CallError):
                dispatch.internal(error)
            return answers.answer(action, None, self.link(action), replayed=how == "joined")

    def _claim(self, new: Action, granted: Granted, sealed: str | None, transaction: Transaction) -> Claim:
        lease = granted.caller.lease
        if self._store.leases.is_revoked(transaction, lease.id):
            raise CallError("unauthenticated", "The lease has been revoked. Ask for a new one.")
        if twin := self._twin(new, granted, transaction):
            if twin.state == "approved":
                return self._runner.begin(transaction, twin, granted), "begun"
            return twin, "joined"
        if sealed is None:
            raise CallError("conflict", "An identical action ended while this call was under way. Call again.")
        if new.state in WAITING and self._actions.count_waiting(transaction, new.user) >= MAX_WAITING:
            raise CallError("rate_limited", f"{MAX_WAITING} of your actions are waiting already. Let a person decide.")
        earlier = self._actions.alike(transaction, new.fingerprint) if new.state in WAITING else None
        if earlier and earlier.state == "succeeded":  # the agent may only have come back late for the outcome
            new.reason += f" The same was done already ({earlier.id}), so this would do it again."
        self._store.leases.spend(transaction, lease, writes=1, cost=granted.route.cost)
        self._actions.add(transaction, new, sealed)
        return new, "made"

    def _twin(self, new: Action, granted: Granted, transaction: Transaction) -> Action | None:
        """The earlier action that this call repeats, if it does."""
        if new.key_hash:
            twin = self._actions.with_key(transaction, new.key_hash)
            if twin and twin.fingerprint != new.fingerprint:
                raise CallError("conflict", "That `idempotency_key` was used with other arguments. Send a new one.")
        elif granted.route.target.capability.repeats == "join":
            twin = self._actions.alike(transaction, new.fingerprint)
        else:
            return None
        if twin and twin.state in NOT_YET_RUN and (change := outdated(twin, new.binding, granted)):
            twin.error = Error("conflict", change)
            self._actions.move(transaction, twin, "cancelled")
        return twin if twin is None or new.key_hash or self._still_answers(transaction, twin) else None

    def _still_answers(self, transaction: Transaction, twin: Action) -> bool:
        """Whether a call without a key is taken for a repeat of this action."""
        if twin.state in OPEN:
            return True
        if time.time() - (twin.ended_at or 0) > REPLAY_SECONDS or twin.state == "cancelled":
            return False
        if twin.state == "succeeded" and self._actions.was_followed(transaction, twin):
            raise CallError(
                "conflict",
                f"This write was done already ({twin.id}), and another write to `{twin.resource}` followed it. "
                "To repeat it on purpose, send a new `idempotency_key`.",
            )
        return twin.state != "failed" or bool(twin.approvers)  # only a held write's failure comes as news


def outdated(action: Action, binding: str, granted: Granted) -> str | None:
    """Why what was asked, or approved, no longer stands."""
    if action.binding != binding:
        return "The capability's definition or the resource's settings have changed since it was asked for."
    if action.state == "approved" and not is_approved(action.approvers, action.user, granted.decision.quorums):
        return "The rules now ask for other approvers."
    return None


def _one_spelling(value: Any) -> Any:
    """In JSON, 100 and 100.0 are one number, and a retry may spell it either way."""
    if isinstance(value, dict):
        return {name: _one_spelling(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_one_spelling(inner) for inner in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _key(granted: Granted) -> str | None:
    """An outside tool's own `idempotency_key` is passed on, and serves us too."""
    argument, beside = granted.arguments.get("idempotency_key"), granted.invocation.idempotency_key
    if argument and beside and argument != beside:
        raise CallError("invalid_arguments", "The `idempotency_key` argument and header differ. Send one.")
    return str(argument or beside or "") or None


def _request(granted: Granted) -> Request:
    target, invocation, real = granted.route.target, granted.invocation, granted.stands_in_for
    named = {"resource": target.resource} if "resource" in target.capability.added_arguments else {}
    return Request(
        name=real.route.alias.name if real and real.route.alias else target.capability.versioned_id,
        arguments=granted.arguments | named,
        surface=invocation.surface,
        traceparent=invocation.traceparent,
        preview=None,
    )
