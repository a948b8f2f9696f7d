"""The errors that Grantline raises, and the stable codes that callers see."""

from collections.abc import Iterable
from typing import Literal

Code = Literal[
    "invalid_arguments",
    "unknown_capability",
    "unauthenticated",
    "denied",
    "budget_exhausted",
    "not_found",
    "conflict",
    "definition_changed",
    "busy",
    "rate_limited",
    "timeout",
    "too_large",
    "source_unavailable",
    "source_rejected",
    "outcome_unknown",
    "audit_unavailable",
    "internal",
]


class CallError(Exception):
    """Ends a call. The message names the cause and the next step, and holds no raw exception or response body.

    `uncertain` says that the source may have acted on the request, which makes a write's outcome unknown.
    """

    def __init__(self, code: Code, message: str, *, uncertain: bool = False) -> None:
        super().__init__(message)
        self.code: Code = code
        self.message = message
        self.uncertain = uncertain


class TokenRefused(CallError):
    """The source turned the bearer token down, as with HTTP 401. An OAuth token is then renewed."""


class ConfigError(Exception):
    """The configuration, lock or state cannot be used. The message names the place and the mend."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space; empty when nothing is close."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    close = get_close_matches(word[:200].lower(), spellings, n=1)
    return f" Did you mean `{spellings[close[0]]}`?" if close else ""


def changed_between_pages() -> CallError:
    return CallError("conflict", "The source has changed since the previous page. Start again without a cursor.")
