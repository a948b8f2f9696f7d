"""Drafts and approvals: the list, one action's page, and the decision."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from grantline.contract.errors import CallError
from grantline.contract.record import Search
from grantline.policy.approvers import may_approve, may_manage
from grantline.store.actions import ENDED, NOT_YET_RUN, OPEN, WAITING, Action, State
from grantline.surfaces.console.changes import changes
from grantline.surfaces.console.visit import Visit
from grantline.surfaces.http.exchange import STATUS

_PAGE = 25
_BATCH, _MAX_BATCHES = 200, 20
_MAX_HISTORY = 100


async def inbox(visit: Visit) -> Response:
    ended, before = visit.asked("show") == "ended", None
    with suppress(ValueError):
        before = min(max(0, float(visit.asked("before"))), 2**32)
    found, older = await _visible(visit, ENDED if ended else OPEN, before)
    return visit.page("inbox", actions=[await _shown(visit, each) for each in found], ended=ended, older=older)


async def action(visit: Visit, error: CallError | None = None) -> Response:
    found = await visit.service.review.find(visit.request.path_params["id"], visit.person)
    shown = await _shown(visit, found)
    records = await visit.service.store.ledger.search(Search(action=found.id), _MAX_HISTORY, oldest_first=True)
    preview = shown["preview"] or {}
    return visit.page(
        "action",
        STATUS[error.code] if error else 200,
        action=shown,
        changes=await asyncio.to_thread(changes, preview.get("before"), preview.get("after")),
        history=[record for record in records if record["kind"] in ("approval", "intent", "writeback")],
        may_read_ledger=visit.sees_all or found.user == visit.person.user,
        error=error,
    )


async def decide(visit: Visit) -> Response:
    review, action_id = visit.service.review, visit.request.path_params["id"]
    try:
        match visit.form.get("decision"):
            case "approve":
                await review.approve(action_id, visit.person)
            case "reject":
                await review.reject(action_id, visit.person, visit.form.get("reason", "").strip())
            case "undo":
                await review.undo(action_id, visit.person)
            case "succeeded" | "failed" as outcome:
                await review.settle(action_id, visit.person, outcome)
            case _:
                raise CallError("invalid_arguments", "Choose what to do with it.")
    except CallError as error:
        return await action(visit, error)
    return visit.redirect(f"/actions/{action_id}")


async def _visible(visit: Visit, states: Sequence[State], before: float | None) -> tuple[list[Action], float | None]:
    """A page of the actions that this person may see, and where the next one starts."""
    found: list[Action] = []
    for _ in range(_MAX_BATCHES):
        batch = await visit.service.store.actions.listed(states, _BATCH, before)
        found += [each for each in batch if visit.service.review.may_see(each, visit.person)]
        if len(found) > _PAGE:
            return found[:_PAGE], found[_PAGE - 1].created_at
        if len(batch) < _BATCH:
            return found, None
        before = batch[-1].created_at
    return found, before


async def _shown(visit: Visit, action: Action) -> dict[str, Any]:
    person = visit.person
    has_approved = action.state in WAITING and any(each.user == person.user for each in action.approvers)
    approver = may_approve(person, action.user, action.quorums) and not has_approved
    return await visit.service.review.details(action) | {
        "name": action.capability.rpartition("@")[0],
        "surface": action.record.surface,
        "trace_id": action.record.trace_id,
        "is_pending": action.state in NOT_YET_RUN,
        "has_approved": has_approved,
        "may_approve": approver and action.state in NOT_YET_RUN,
        "may_manage": may_manage(person, action.user, action.quorums),
    }
