"""Tells which parts of a client's entry may be secret."""

import re

from grantline.guards.credentials import Credentials
from grantline.guards.redaction import Redactor

# Wider than what is masked in results: here a miss would put a secret into a file that gets committed.
_SECRET_NAME = re.compile(r"(?:^|[-_])(?:key|auth|pw|dsn|sid)$|secret|token|passw|credential", re.IGNORECASE)
_NOT_SECRET = re.compile(r"true|false|yes|no|\d{0,6}|[~.]?/.*|-.*|https?://[^?@]*", re.IGNORECASE)
_RUN = re.compile(r"(?<![\w+=-])(?<!sha256:)[\w+=-]{20,}", re.ASCII)
_JSON_MEMBER = re.compile(r'"([\w-]+)"\s*:\s*"((?:[^"\\]|\\.)+)"')
_ASSIGNMENT = re.compile(r"([\w.-]+)[=:] ?(?!//)(.+)", re.DOTALL)
_IN_CONNECTION_STRING = re.compile(r"\b(?:password|pwd|accountkey) ?= ?([^;&\s]+)", re.IGNORECASE)
_TURN = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)")


def secrets_in(label: str, text: str) -> list[str]:
    """The parts of a literal that may be secret, given the variable, header or option that it is the value of."""
    if _SECRET_NAME.search(label) and not _NOT_SECRET.fullmatch(text.strip()):
        return [text]
    if "webhook" in label.lower() and "://" in text:
        return [text]
    found = [each for each in Credentials([{label: text}]).known() if each in text]
    found += [text[start:end] for start, end, _ in Redactor(frozenset(), personal=False).spans(text)]
    if assigned := _ASSIGNMENT.fullmatch(text):
        found += secrets_in(assigned[1], assigned[2]) if _SECRET_NAME.search(assigned[1]) else []
    found += _IN_CONNECTION_STRING.findall(text)
    found += [each for key, value in _JSON_MEMBER.findall(text) for each in secrets_in(key, value)]
    if not text.startswith(("/", "~/", "./")):
        found += [run for run in _RUN.findall(text) if len(_TURN.findall(run)) >= 5]
    return sorted({each for each in found if each.strip()}, key=lambda each: (-len(each), each))
