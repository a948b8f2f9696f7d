"""What an agent is told of its write. No message here names a way to approve."""

from typing import Any

from grantline.contract.errors import Code
from grantline.contract.result import ActionState, Error, Item, Result
from grantline.contract.times import timestamp
from grantline.store.actions import WAITING, Action

_AGAIN = "To ask again on purpose, send a new `idempotency_key`."
_LEARN = "Then repeat this call, or use action.get_status, for the outcome."
_ERRORS: dict[str, tuple[Code, str]] = {
    "approved": ("source_unavailable", "It is approved, but has not been sent. Repeat the call to send it."),
    "running": ("outcome_unknown", "It is running now. Repeat the call, or use action.get_status, for the outcome."),
    "outcome_unknown": (
        "outcome_unknown",
        "It was sent, but no outcome came, so it may or may not have happened. It will not be sent again. "
        "Ask your person to look at the source and settle it.",
    ),
    "failed": ("source_rejected", "It failed."),
    "rejected": ("denied", f"A person rejected it. Nothing was done. {_AGAIN}"),
    "expired": ("denied", f"It expired without being approved and run. Nothing was done. {_AGAIN}"),
    "cancelled": ("denied", "It was cancelled. Nothing was done."),
    "undoing": ("conflict", f"It was done, and a person is undoing it. {_AGAIN}"),
    "undone": ("conflict", f"It was done, and a person has undone it. Nothing new was done. {_AGAIN}"),
}


def words(action: Action, link: str | None) -> str:
    if action.state in WAITING:
        what = "saved as a draft" if action.state == "draft" else "waiting for approval"
        who = f" It needs {' and '.join(map(str, action.quorums))}." if action.quorums else ""
        ask = "Ask your person to review it" + (f" at {link}" if link else " in Grantline")
        until = timestamp(action.due_at or 0)
        return f"Nothing was done: the action is {what}. {action.reason}{who} {ask} before {until}. {_LEARN}"
    if action.state == "succeeded":
        return "It was done."
    return _ERRORS[action.state][1] + (f" {action.error.message}" if action.error else "")


def answer(action: Action, stored: Result | None, link: str | None, *, replayed: bool) -> Result:
    """`stored` is what the dispatch itself gave, if that is still kept."""
    result = Result.failure(action.capability, "internal", "")
    if action.state in WAITING:
        result.status = "draft" if action.state == "draft" else "approval_required"
        result.error, result.notes = None, [words(action, link)]
    elif stored and (action.state, stored.ok) in (("succeeded", True), ("failed", False)):
        result = stored
    elif action.state == "succeeded":
        result.status, result.error = "ok", None
    else:
        code, _ = _ERRORS[action.state]
        if action.error and action.state in ("failed", "approved"):  # the source's own failure
            code = action.error.code
        result.error = Error(code, words(action, link))
    if replayed and action.state in ("succeeded", "failed"):
        result.notes = [*result.notes, f"Nothing new was done: this is the outcome of an earlier call. {_AGAIN}"]
    result.action = ActionState(action.id, action.state, replayed, link if action.state in WAITING else None)
    return result


def action_item(action: Action, object_type: str, summary: str, fields: dict[str, Any]) -> Item:
    return Item(
        object_type=object_type,
        object_id=action.id,
        updated_at=timestamp(action.ended_at or action.dispatched_at or action.created_at),
        evidence_url_or_path=f"ledger#{action.id}",
        summary=summary,
        fields=fields,
    )
