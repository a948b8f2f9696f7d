"""The card that asks an approver and then shows the outcome, and the value that its buttons bring back."""

import asyncio
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from grantline.connectors.api import Notice
from grantline.connectors.callbacks import Answer
from grantline.connectors.chat.feishu.chat import Feishu
from grantline.connectors.chat.feishu.client import key_of
from grantline.connectors.vendor import path
from grantline.connectors.vendor.signatures import hex_hmac, require_equal, text
from grantline.guards.credentials import Secret

_MAX_DETAIL_BYTES = 20_000  # of the 30 KB that a card may take
_CHANGEABLE_SECONDS = 14 * 86400  # Feishu's limit


async def notify(feishu: Feishu, person: str, notice: Notice) -> None:
    """An outcome replaces the card that asked. Where that was sent from another machine, it comes as a new card."""
    callback = feishu.settings.callback
    key = feishu.call.credential(callback.secret) if callback and callback.scheme == "feishu" else None
    card = _card(notice, person, key)
    memo = feishu.connection.context.cache / "cards" / key_of(notice.action_id, person)
    if notice.outcome and (message_id := _recall(memo)):
        content = json.dumps(card, ensure_ascii=False)
        await feishu.write("PATCH", path("/im/v1/messages/{}", message_id), json={"content": content}, into=object)
    else:
        occasion = notice.action_id + (notice.outcome or "")
        sent = await feishu.post("open_id", feishu.one_user(person), "interactive", card, occasion)
        await asyncio.to_thread(_remember, memo, sent.message_id or "")


def _recall(memo: Path) -> str | None:
    with suppress(OSError):
        return memo.read_text("utf-8") if time.time() - memo.stat().st_mtime < _CHANGEABLE_SECONDS else None
    return None


def _remember(memo: Path, message_id: str) -> None:
    with suppress(OSError):
        memo.parent.mkdir(0o700, parents=True, exist_ok=True)
        memo.write_text(message_id, "utf-8")
        for each in memo.parent.iterdir():
            if time.time() - each.stat().st_mtime > _CHANGEABLE_SECONDS:
                each.unlink()


def answer_in(event: Any, key: Secret) -> Answer | None:
    """None for a press on a card that is not ours."""
    match event:
        case {"operator": {"open_id": str(sender)}, "action": {"value": {"grantline": str(action_id), **value}}}:
            verdict = text(value.get("answer")) or ""
            require_equal(value.get("seal"), _seal(key, action_id, verdict, sender))
            return Answer(sender, action_id, verdict == "approve")
    return None


def _seal(key: Secret, action_id: str, verdict: str, person: str) -> str:
    """Whatever else can post as this app must not be able to put our button under other words."""
    return hex_hmac(key, json.dumps(["card", action_id, verdict, person]).encode())


def _card(notice: Notice, person: str, key: Secret | None) -> dict[str, Any]:
    detail = _visible(notice.detail)
    escapes = 3 * (detail.count("\\") + detail.count('"'))  # a card is JSON within JSON, so each becomes four bytes
    whole = bool(detail) and len(detail.encode()) + escapes <= _MAX_DETAIL_BYTES
    lines = [_visible(notice.title), detail if whole else "It is too long to show here.", f"Action {notice.action_id}"]
    elements: list[dict[str, Any]] = [{"tag": "div", "text": _plain(line)} for line in lines]
    if whole and key and not notice.outcome:
        for verdict, style in (("approve", "primary"), ("reject", "danger")):
            seal = _seal(key, notice.action_id, verdict, person)
            value = {"grantline": notice.action_id, "answer": verdict, "seal": seal}
            elements.append(_button(verdict.title(), style, type="callback", value=value))
    if notice.link:
        elements.append(_button("Open in Grantline", "default", type="open_url", default_url=notice.link))
    return {
        "schema": "2.0",
        "config": {"enable_forward": False, "update_multi": True},  # only such a card can be changed later
        "header": {
            "title": _plain(f"Grantline: {notice.outcome or 'an action waits for you'}"),
            "template": "grey" if notice.outcome else "orange",
        },
        "body": {"elements": elements},
    }


def _button(label: str, style: str, **behaviour: Any) -> dict[str, Any]:
    return {"tag": "button", "text": _plain(label), "type": style, "behaviors": [behaviour]}


def _plain(content: str) -> dict[str, str]:
    return {"tag": "plain_text", "content": content}


def _visible(words: str) -> str:
    """Spells out the characters that would hide or reorder text."""
    return "".join(each if each.isprintable() or each in "\n\u3000" else ascii(each)[1:-1] for each in words)
