"""grantline.lock: the reviewed definition of every outside tool."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from grantline.contract.errors import ConfigError

FORMAT = 1


class Pin(Struct, frozen=True):
    hash: str
    """`schemas.digest` of the definition as its server sent it."""
    definition: dict[str, Any]


Pins = dict[str, Pin]
"""One resource's tools, by their server's names."""


class _Lock(Struct):
    format: int
    resources: dict[str, Pins] = {}


def decode_lock(text: str, path: Path) -> dict[str, Pins]:
    if not text.strip():
        return {}
    try:
        lock = msgspec.json.decode(text, type=_Lock)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ConfigError(f"{path} is damaged ({error}). Restore it, or delete it and run `grantline pin`.") from None
    if lock.format > FORMAT:
        raise ConfigError(f"{path} was written by a newer Grantline. Upgrade this one.")
    return lock.resources


def encode_lock(resources: dict[str, Pins]) -> str:
    ordered = {name: dict(sorted(pins.items())) for name, pins in sorted(resources.items())}
    return msgspec.json.format(msgspec.json.encode(_Lock(FORMAT, ordered))).decode() + "\n"
