"""Tells approvers that an action waits, and then what became of it. A notice that is lost changes nothing."""

import asyncio
import logging
from datetime import UTC, datetime

import msgspec

from grantline.config.policy import Webhook
from grantline.connectors.api import Notice
from grantline.connectors.callbacks import standard_webhook
from grantline.contract.errors import CallError
from grantline.contract.times import timestamp
from grantline.gateway import dispatch
from grantline.gateway.actions.stored import Request
from grantline.gateway.assembly import Assembly
from grantline.gateway.resources import Resource
from grantline.policy.approvers import may_approve
from grantline.policy.leases import Subject
from grantline.policy.principals import principal_of
from grantline.store.actions import WAITING, Action

_WEBHOOK_SECONDS = 5
_RETRY_AFTER = (0.25, 1, None)
"""Seconds, for each try. The last has none after it."""
MAX_DETAIL = 3000
_OUTCOMES = {
    "approved": "Approved, but not sent yet",
    "succeeded": "Done",
    "failed": "Approved, but it failed",
    "outcome_unknown": "Sent, but its outcome is unknown",
    "rejected": "Rejected",
    "expired": "Expired",
    "cancelled": "Cancelled",
    "undone": "Undone",
}

log = logging.getLogger(__name__)


def what_will_happen(request: Request) -> str:
    """Empty if it cannot be shown whole: nobody should approve what they have seen only a part of."""
    shown: dict[str, object] = {"arguments": request.arguments}
    if preview := request.preview:
        shown = {"summary": preview.summary, "before": preview.before, "after": preview.after} | shown
    given = {key: value for key, value in shown.items() if value is not None}
    text = msgspec.json.format(msgspec.json.encode(given)).decode()
    return text if len(text) <= MAX_DETAIL else ""


def headline(action: Action) -> str:
    return f"The agent of {action.user} asks to run {action.capability} ({action.record.risk}) on {action.resource}"


def is_answered(action: Action) -> bool:
    """Whether it was held, and there is more to tell than that it waits."""
    was_held = action.record.verdict != "allow"
    return was_held and (action.state in _OUTCOMES or (action.state in WAITING and bool(action.approvers)))


def _news(action: Action, user: str) -> str | None:
    if action.state in WAITING:
        return "You have approved; it needs another person" if user in (a.user for a in action.approvers) else None
    return _OUTCOMES.get(action.state)


async def announce(assembly: Assembly, action: Action, request: Request, link: str | None) -> None:
    project, is_new = assembly.config.settings, action.state in WAITING and not action.approvers
    detail = assembly.redactors.current().text(what_will_happen(request))
    webhook = project.approvals.webhook
    sendings = [_post(assembly, webhook, action, link)] if webhook and is_new else []
    for chat in (assembly.resources[name] for name in project.approvals.notify):
        for user, account in chat.connector.people(chat.settings).items():
            person, news = principal_of(project, Subject(user)), _news(action, user)
            if person and may_approve(person, action.user, action.quorums) and (is_new or news):
                notice = Notice(action_id=action.id, title=headline(action), detail=detail, link=link, outcome=news)
                sendings.append(_message(chat, account, notice))
    for failure in await asyncio.gather(*sendings, return_exceptions=True):
        if failure is not None:
            cause = failure.message if isinstance(failure, CallError) else type(failure).__name__
            log.warning("An approver was not told of %s: %s", action.id, assembly.redactors.current().text(cause))


async def _message(resource: Resource, account: str, notice: Notice) -> None:
    notify, call = resource.connector.notify, dispatch.operators_call(resource)
    assert notify
    await dispatch.run(resource, None, call, lambda client: notify(client, account, notice, call))


async def _post(assembly: Assembly, webhook: Webhook, action: Action, link: str | None) -> None:
    from grantline.guards.http import Http

    facts = {"action_id": action.id, "project": assembly.config.project, "url": link, "risk": action.record.risk}
    facts |= {key: getattr(action, key) for key in ("state", "capability", "resource", "user")}
    data = facts | {"needs": list(map(str, action.quorums)), "expires_at": timestamp(action.due_at or 0)}
    body = msgspec.json.encode({"type": "action.waiting", "timestamp": timestamp(action.created_at), "data": data})
    now, signer = datetime.now(UTC), standard_webhook(assembly.redactors.credentials.read(webhook.secret))
    headers = {
        "content-type": "application/json",
        "webhook-id": action.id,  # the same in each try, so that the receiver can drop repeats
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(action.id, now, body),
    }
    async with asyncio.timeout(_WEBHOOK_SECONDS), Http([webhook.url]) as http:
        for pause in _RETRY_AFTER:
            try:
                if (status := (await http.request("POST", webhook.url, headers=headers, body=body)).status) < 300:
                    return
                raise CallError("source_rejected", f"The webhook answered {status}.")
            except CallError:
                if pause is None:
                    raise
                await asyncio.sleep(pause)
