"""Text from agents and sources, made safe for a person to read: no control code, and nothing hidden."""

import re
from typing import Any

import msgspec

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_INVISIBLE = re.compile("[\u200b\u2060-\u2064\ufeff\U000e0000-\U000e01ef]|\r(?!\n)")


def plain(text: str) -> str:
    return _CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", text.replace("\r\n", "\n"))


def spelt_out(text: str) -> str:
    """For a person: nothing in a text may hide from them, or reorder what they see."""
    return _INVISIBLE.sub(lambda hidden: ascii(hidden[0])[1:-1], plain(text))


def as_json(value: Any, *, indent: int = 2) -> str:
    return plain(msgspec.json.format(msgspec.json.encode(value), indent=indent).decode())
