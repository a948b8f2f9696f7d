"""GitHub's webhooks. They sign no time and no header, so a repeat is known by its body."""

from urllib.parse import parse_qs

from grantline.connectors.callbacks import Delivery, Event, json_object
from grantline.connectors.github.writes import ACTION_KEY
from grantline.connectors.vendor.signatures import body_id, event_type, hex_hmac, require_equal, text


def github(delivery: Delivery) -> Event:
    require_equal(delivery.headers.get("x-hub-signature-256"), "sha256=" + hex_hmac(delivery.secret, delivery.body))
    body = delivery.body
    if body.startswith(b"payload="):  # the content type that GitHub's form offers first
        body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
    payload, kind = json_object(body), delivery.headers.get("x-github-event")
    if kind == "ping" and "zen" in payload:
        return Event(id=None)
    carried = payload["deployment"].get("payload") if isinstance(payload.get("deployment"), dict) else None
    action_id = text(carried.get(ACTION_KEY)) if isinstance(carried, dict) else None
    return Event(
        id=body_id(delivery.body),
        type=event_type(kind, payload.get("action")),
        payload=payload,
        action_id=action_id,
        outcome="succeeded" if action_id else None,  # the action was to create it, however it then fares
    )
