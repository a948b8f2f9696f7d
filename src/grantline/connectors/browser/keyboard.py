"""Follows what a trace typed: which of it to mask where the page repeats it, and when a picture would show it."""

import json
import math
import re
from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

from grantline.connectors.browser.secrets import Secrets
from grantline.connectors.tests.masking import names_a_secret

_TYPED_IN = {
    "fill": "value",
    "type": "text",
    "keyboardType": "text",
    "keyboardInsertText": "text",
    "dialogAccept": "promptText",
}
_PRESSES = ("press", "keyboardPress", "keyboardDown")
_CHARACTER_KEY = re.compile(r"(?:Shift\+)?(?:Key|Digit|Numpad)?(.)", re.DOTALL)
_SHOWN_KEY = re.compile(r"(?:\w+\+)*(?:Enter|Tab|Escape|Backspace|Delete|Home|End|Page\w+|Arrow\w+|F\d+)")
_FIELD = re.compile(rb'\["(?:INPUT|TEXTAREA)",(\{(?:[^{}"]++|"(?:[^"\\]++|\\.)*+")*+\})')
_SNAPSHOT_TIME = re.compile(rb'"timestamp":(\d{1,14}(?:\.\d+)?)')
_SNAPSHOT_URL = re.compile(rb'"frameUrl":"([^"?#]*(?:#/[^"?]*)?)')
_NAMING = ("id", "name", "placeholder", "aria-label", "autocomplete", "data-testid")
_RESOLVED = "resolved to <"
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{0,14}+|[^\x00-\x7f]++)(?: (?:[A-Z]?[a-z]{0,14}+|[^\x00-\x7f]++))*+|\d{1,3}")
_REDRAW_MS = 250


def is_shown_key(key: str) -> bool:
    return bool(_SHOWN_KEY.fullmatch(key))


@dataclass
class _Typed:
    at: float
    value: str
    selector: str
    element: str = ""


class Keyboard:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._typed: dict[str, _Typed] = {}
        self._expected: dict[str, _Typed] = {}
        """What assertions compare fields with."""
        self._pressing: _Typed | None = None
        self._calls: list[float] = []
        self._readable: list[tuple[float, str, bool]] = []
        """When a field showed a value, and whether the field's name says that it is secret."""
        self._passwords: set[str] = set()
        self._url, self._navigations = b"", [math.inf]

    def on_call(self, call_id: str, at: float, method: str, parameters: dict[str, Any]) -> None:
        self._calls.append(at)
        selector = str(parameters.get("selector", ""))
        if method in _PRESSES and (key := _CHARACTER_KEY.fullmatch(str(parameters.get("key")))):
            if self._pressing is None:
                self._pressing = self._typed[call_id] = _Typed(at, "", selector)
            self._pressing.value += key[1]
        elif method != "keyboardUp":
            self._pressing = None
        if isinstance(value := parameters.get(_TYPED_IN.get(method, "")), str):
            self._typed[call_id] = _Typed(at, value, selector)
        match parameters:
            case {"expression": "to.have.value", "expectedText": [{"string": str(expected)}]}:
                self._expected[call_id] = _Typed(at, expected, selector)

    def on_log(self, call_id: str, message: str) -> None:
        if _RESOLVED in message and (typed := self._typed.get(call_id) or self._expected.get(call_id)):
            typed.element = message.partition(_RESOLVED)[2]

    def on_snapshot(self, line: bytes) -> None:
        """Searched, not parsed: snapshots are most of a trace."""
        time = _SNAPSHOT_TIME.match(line, max(0, line.rfind(b'"timestamp":')))
        at = float(time[1]) if time else 0
        if b'"isMainFrame":true' in line and (url := _SNAPSHOT_URL.search(line)) and url[1] != self._url:
            self._url = url[1]
            self._navigations.append(at)
        for found in _FIELD.finditer(line):
            field = json.loads(found[1])
            value, kind = str(field.get("__playwright_value_") or ""), str(field.get("type", "")).lower()
            is_secret = names_a_secret(" ".join(str(field.get(name, "")) for name in _NAMING))
            if not value or kind in ("checkbox", "radio", "submit", "button"):
                continue
            if kind == "password":
                self._passwords.add(value)
            elif kind != "hidden":
                self._readable.append((at, value, is_secret))
            if kind == "password" or is_secret:
                self._secrets.learn(value)

    def exposures(self) -> list[tuple[float, float]]:
        """Call it last. Each span lasts until the page's address changes."""
        for expected in self._expected.values():
            if names_a_secret(f"{expected.selector} {expected.element}"):
                self._secrets.learn(expected.value)
        starts = []
        for typed in self._typed.values():
            is_hidden = 'type="password"' in typed.element.lower() or typed.value in self._passwords
            is_secret = is_hidden or names_a_secret(f"{typed.selector} {typed.element}")
            if is_hidden:
                self._passwords.add(typed.value)
            elif is_secret and typed.element and typed.value:
                starts.append(typed.at)
            # Plain words in a field known to be ordinary are search terms and names, which the evidence needs.
            if is_secret:
                self._secrets.learn_typed(typed.value)
            elif not (typed.element and _WORDS.fullmatch(typed.value)):
                self._secrets.learn(typed.value)
        calls, navigations = sorted(self._calls), sorted(self._navigations)
        spans = [(at, at) for at in starts]
        for at, value, is_secret in self._readable:
            if is_secret or value in self._passwords:  # it may have shown ever since the call before this snapshot
                spans.append((calls[max(0, bisect_right(calls, at) - 1)] if calls else 0, at))
        return [(start, navigations[bisect_right(navigations, last)] + _REDRAW_MS) for start, last in spans]
