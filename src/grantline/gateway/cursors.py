"""Cursors: sealed, and good only for the principal, capability and arguments that they came from."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Any

import msgspec
from msgspec import Struct

from grantline.contract.errors import CallError
from grantline.gateway.trip import Granted
from grantline.store.keys import Keys


class Place(Struct, frozen=True, array_like=True, omit_defaults=True):
    position: Any = None
    """The connector's."""
    skip: int = 0
    """Where one answer of the connector fills several pages: how many of its items have been sent,"""
    span: int = 0
    """the limit that it was asked with,"""
    sent: str = ""
    """and a hash of those items' ids, to notice if it answers otherwise the next time."""


START = Place()


class Cursors:
    def __init__(self, keys: Keys, project: str) -> None:
        self._keys, self._project = keys, project

    def make(self, granted: Granted, place: Place) -> str:
        sealed = self._keys.seal(msgspec.json.encode(place), self._binding(granted))
        return urlsafe_b64encode(sealed).decode().rstrip("=")

    def place(self, granted: Granted) -> Place:
        if not granted.route.target.capability.paging or not (cursor := granted.arguments.get("cursor")):
            return START
        try:
            sealed = urlsafe_b64decode(cursor + "==")
            if urlsafe_b64encode(sealed).decode().rstrip("=") != cursor:
                raise ValueError("another spelling")
            return msgspec.json.decode(self._keys.unseal(sealed, self._binding(granted)), type=Place)
        except ValueError:
            message = "The cursor is not from this call. Send it with the same other arguments, or start again."
            raise CallError("invalid_arguments", message) from None

    def _binding(self, granted: Granted) -> bytes:
        target, user = granted.route.target, granted.caller.principal.user
        own = target.capability.own_arguments(granted.arguments)
        bound = ["cursor", self._project, user, target.capability.versioned_id, target.resource, own]
        return msgspec.json.encode(bound, order="sorted")
