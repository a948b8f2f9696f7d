"""WeCom's callbacks. `secret` is the app's EncodingAESKey, and `token` its Token."""

import base64
import hashlib
import re
from typing import TYPE_CHECKING, Any

from grantline.connectors.callbacks import Delivery, Event, forged
from grantline.connectors.chat import cipher
from grantline.connectors.vendor.signatures import body_id, event_type, require_equal, require_recent, text
from grantline.contract.errors import CallError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_WINDOW_SECONDS = 300
# No XML is parsed before the signature, which covers this element alone, has been checked.
_ENCRYPTED = re.compile(rb"<Encrypt>\s*+(?:<!\[CDATA\[)?([A-Za-z0-9+/=]++)")


def wecom(delivery: Delivery) -> Event:
    assert delivery.token
    query, handshake = delivery.query, delivery.method == "GET"
    in_body = found[1].decode() if (found := _ENCRYPTED.search(delivery.body)) else ""
    encrypted = query.get("echostr", "") if handshake else in_body
    signed = sorted([delivery.token.reveal(), query.get("timestamp", ""), query.get("nonce", ""), encrypted])
    require_equal(query.get("msg_signature"), hashlib.sha1("".join(signed).encode(errors="replace")).hexdigest())
    require_recent(query.get("timestamp"), _WINDOW_SECONDS)
    message, receiver = _decrypted(delivery.secret.reveal(), encrypted)
    require_equal(receiver.decode(errors="replace"), delivery.settings.corp_id)
    if handshake:
        return Event(id=None, reply=message)
    payload = _parsed(message)
    kind = event_type(payload.get("MsgType"), payload.get("Event"))
    # An event has no id, and is encrypted anew for each try.
    return Event(id=text(payload.get("MsgId")) or body_id(message), type=kind, payload=payload, reply=b"")


def _decrypted(secret: str, encrypted: str) -> tuple[bytes, bytes]:
    """The message and its receiver. They follow 16 random bytes, and 4 that give the message's length."""
    try:
        key = base64.b64decode(secret + "=")
        plain = cipher.decrypt(key, key[:16], base64.b64decode(encrypted), padded_to=32)
    except ValueError:
        raise forged() from None
    end = 20 + int.from_bytes(plain[16:20])
    return plain[20:end], plain[end:]


def _parsed(message: bytes) -> dict[str, Any]:
    from xml.etree.ElementTree import ParseError, fromstring

    try:
        return _children(fromstring(message))
    except (ParseError, ValueError, RecursionError):
        raise CallError("invalid_arguments", "The decrypted message must be XML.") from None


def _children(element: "Element") -> dict[str, Any]:
    return {child.tag: _children(child) if len(child) else child.text for child in element}
