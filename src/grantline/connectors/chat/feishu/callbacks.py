"""Feishu's events and card presses. `secret` is the app's Encrypt Key, and `token` its Verification Token."""

import base64
import hashlib
import re
from typing import Any

from grantline.connectors.callbacks import Delivery, Event, forged, json_object
from grantline.connectors.chat import cipher
from grantline.connectors.chat.feishu.cards import answer_in
from grantline.connectors.vendor.signatures import require_equal, require_recent, text
from grantline.contract.errors import CallError

_PRESS = "card.action.trigger"
_PRESS_SECONDS = 300
_EVENT_SECONDS = 8 * 3600  # Feishu tries an event again for a little over seven hours
_CHALLENGE = re.compile(r"[\w-]{1,100}", re.ASCII)
# The gateway decides after it has replied, so this cannot say that the answer counted. The card will.
_TOAST = {"toast": {"type": "info", "content": "Your answer has been passed to Grantline."}}


def feishu(delivery: Delivery) -> Event:
    sent = delivery.headers.get("x-lark-request-timestamp", "")
    signed = sent + delivery.headers.get("x-lark-request-nonce", "") + delivery.secret.reveal()
    signature = hashlib.sha256(signed.encode(errors="replace") + delivery.body).hexdigest()
    try:
        require_equal(delivery.headers.get("x-lark-signature"), signature)
    except CallError:
        return _handshake(delivery, _opened(delivery))  # the one delivery that Feishu does not sign
    payload = _opened(delivery)
    if payload.get("type") == "url_verification":
        return _handshake(delivery, payload)
    header, event = (part if isinstance(part := payload.get(key), dict) else {} for key in ("header", "event"))
    if token := header.get("token") or payload.get("token"):
        _require_token(delivery, token)
    kind = text(header.get("event_type") or event.get("type"))
    # The event's own time, whose unit varies, stands in where the header's is not a number.
    seconds = sent if sent.isdecimal() else str(header.get("create_time"))[:10]
    require_recent(seconds, _PRESS_SECONDS if kind == _PRESS else _EVENT_SECONDS)
    if not (id := text(header.get("event_id") or payload.get("uuid"))):
        raise CallError("invalid_arguments", "The event has no id.")
    if kind != _PRESS:
        return Event(id=id, type=kind, payload=payload)
    answer = answer_in(event, delivery.secret)
    return Event(id=id, type=kind, payload=payload, answer=answer, reply=_TOAST if answer else {})


def decrypted(key: str, encrypted: str) -> bytes:
    data = base64.b64decode(encrypted)
    return cipher.decrypt(hashlib.sha256(key.encode()).digest(), data[:16], data[16:], padded_to=16)


def _opened(delivery: Delivery) -> dict[str, Any]:
    """Every failure looks alike, so that none tells a stranger how far the decryption got."""
    try:
        return json_object(decrypted(delivery.secret.reveal(), text(json_object(delivery.body).get("encrypt")) or ""))
    except (ValueError, CallError):
        raise forged() from None


def _handshake(delivery: Delivery, payload: dict[str, Any]) -> Event:
    _require_token(delivery, payload.get("token"))
    if payload.get("type") != "url_verification" or not _CHALLENGE.fullmatch(text(payload.get("challenge")) or ""):
        raise forged()
    return Event(id=None, reply={"challenge": payload["challenge"]})


def _require_token(delivery: Delivery, given: object) -> None:
    assert delivery.token
    require_equal(given, delivery.token.reveal())
