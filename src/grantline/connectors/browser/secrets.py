"""Learns the passwords, cookies and tokens that a recording holds, to mask them wherever the page repeated them."""

import html
import json
import re
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote

from grantline.connectors.tests.masking import Range, labelled_values, masked, names_a_secret, plain, shortened
from grantline.guards.detection.looks import is_generated
from grantline.guards.redaction import Redactor

MAX_BODY_BYTES = 2 << 20
_MAX_SECRET_LENGTH = 16 << 10
_MAX_TEXT_LENGTH = 256 << 10
_HEAD = 4
"""A shorter secret is masked only as a whole word, and only if it was typed."""
_MIN_UNNAMED_LENGTH = 8  # `theme=dark` is no secret

_STORES = ("cookies", "localStorage", "sessionStorage")
_NOT_SECRET = frozenset({"true", "false", "null", "none", "undefined", "include", "same-origin", "omit", "bearer"})
_SCHEME = re.compile(r"(bearer|basic|token|apikey) +(\S+)", re.IGNORECASE)
_FORM_PART = re.compile(r'name="([^"\r\n]{1,100})"\r\n\r\n([^\r\n]+)')
_USER_INFO = re.compile(r"(?<=://)[^/\s?#\"']{1,1000}@")
# After `?`, `#` or `;` in what could be a URL, and after any `&`. A stack frame's line and column are left.
_PARAMETER = re.compile(r"""(?<=[?&#;])([\w.%\[\]-]{1,100})=((?:(?!:\d+:\d+\b)[^\s&#"<>\\])++)""")
_HARMLESS_VALUE = re.compile(r"(?:\d{1,4}|true|false)[').,]*")
_BLOB = re.compile(r"(?<![\w-])[0-9A-Za-z_-]{20,}+(?!\.(?:m?js|css|map|png|jpe?g|webp|svg|woff2?)\b)", re.ASCII)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_GRANTS_ACCESS = re.compile(r"reset|verif|confirm|invit|magic|activat|login|share|key|token|session", re.IGNORECASE)


class Secrets:
    def __init__(self) -> None:
        self._learnt: set[str] = set()
        self._spellings: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)
        """Of the spellings, by how they begin. Thousands of tokens then cost a search no more than one."""
        self._short: set[str] = set()

    def load(self, text: str | bytes, condense: Callable[[dict[str, Any]], object] | None = None) -> Any:
        """Parses JSON, learning from each object in it, and keeping what `condense` makes of that.

        The hook also lets other threads run during a long parse.
        """
        hook = (lambda found: condense(self._from_object(found))) if condense else self._from_object
        return json.loads(text, object_hook=hook)

    def learn(self, value: str) -> None:
        if value in self._learnt or not _HEAD <= len(value) <= _MAX_SECRET_LENGTH or value.lower() in _NOT_SECRET:
            return
        self._learnt.add(value)
        value = plain(value)
        forms = {value, unquote(value), value.strip('"'), b64encode(value.encode()).decode().rstrip("=")}
        if not value.isalnum() or not value.isascii():
            forms |= {quote(value, safe) for safe in ("", "!*'()", "/:@!$&'()*+,;=?")} | {quote_plus(value)}
            forms |= {json.dumps(value, ensure_ascii=only)[1:-1] for only in (True, False)} | {html.escape(value)}
        for form in forms:
            if len(form) >= _HEAD:
                self._spellings.add(form)
                self._lengths[form[:_HEAD]].add(len(form))
        if scheme := _SCHEME.fullmatch(value):
            self.learn(scheme[2])
            if scheme[1].lower() == "basic":
                with suppress(ValueError):
                    self.learn(b64decode(scheme[2]).decode().partition(":")[2])

    def learn_typed(self, value: str) -> None:
        if 1 < len(value) < _HEAD:
            self._short.add(value)
        self.learn(value)

    def learn_url(self, url: str) -> None:
        for name, value in _PARAMETER.findall(url):
            if _names_a_secret_parameter(name):
                self.learn(value)
        if "@" in url and (login := _USER_INFO.search(url)):
            self.learn(login[0][:-1].rpartition(":")[2])

    def learn_body(self, text: str) -> None:
        if len(text) > MAX_BODY_BYTES:
            return
        try:
            self.load(text)
        except (ValueError, RecursionError):
            url_encoded = [] if " " in text else parse_qsl(text)
            for name, value in _FORM_PART.findall(text) + url_encoded:
                if names_a_secret(name):
                    self.learn(value)
            for value in labelled_values(text):
                self.learn(value)

    def _from_object(self, found: dict[str, Any]) -> dict[str, Any]:
        name, value = found.get("name"), found.get("value")
        if isinstance(name, str) and isinstance(value, str):
            self._from_pair(name, value)
            if len(found) == len(("name", "value")):
                return found
        for name, value in found.items():
            if isinstance(value, str):
                self._from_pair(name, value)
            elif name in _STORES and isinstance(value, list):
                for entry in value:
                    if isinstance(entry, dict) and isinstance(entry.get("value"), str):
                        self._from_stored(str(entry.get("name")), entry["value"])
        return found

    def _from_pair(self, name: str, value: str) -> None:
        if not names_a_secret(name):
            return
        if (header := name.lower()) in ("cookie", "set-cookie"):
            pairs = value.split(";") if header == "cookie" else [line.partition(";")[0] for line in value.split("\n")]
            for pair in pairs:
                cookie, _, content = pair.strip().partition("=")
                self._from_stored(cookie, content)
        else:
            self.learn(value)

    def _from_stored(self, name: str, value: str) -> None:
        if value not in self._learnt and (len(value) >= _MIN_UNNAMED_LENGTH or names_a_secret(name)):
            self.learn(value)
            if value.startswith("{"):
                self.learn_body(value)

    def clean(self, text: str, redactor: Redactor, length: int = _MAX_TEXT_LENGTH) -> str:
        """The only way for a recording's text to leave."""
        return shortened(masked(text[:_MAX_TEXT_LENGTH], redactor, self._ranges), length)

    def _ranges(self, text: str) -> Iterator[Range]:
        for at in range(len(text) - _HEAD + 1 if self._lengths else 0):
            for length in self._lengths.get(text[at : at + _HEAD], ()):
                if (part := text[at : at + length]) in self._spellings:
                    yield at, at + len(part)
        for value in self._short:
            yield from (match.span() for match in re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text))
        yield from ((match.start(), match.end() - len("@")) for match in _USER_INFO.finditer(text))
        for match in _PARAMETER.finditer(text):
            name, value = match.groups()
            if _names_a_secret_parameter(name) or not _HARMLESS_VALUE.fullmatch(value):
                unquoted = value.removesuffix("'") or value  # Chromium puts a URL between such quotes
                yield match.start(2), match.start(2) + len(unquoted)
        yield from (match.span() for match in _BLOB.finditer(text) if _is_token(match))


def _names_a_secret_parameter(name: str) -> bool:
    return names_a_secret(name) or name in ("code", "key", "ticket")


def _is_token(match: re.Match[str]) -> bool:
    if _UUID.fullmatch(match[0]):  # mostly an object's id, which a reader needs
        return bool(_GRANTS_ACCESS.search(match.string[max(0, match.start() - 24) : match.start()]))
    return is_generated(match[0].encode())
