"""The templates, and how values are written into them. Whatever is printed is escaped."""

import re
import time
from datetime import datetime

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from grantline.config.settings import USUAL_URL
from grantline.surfaces.showing import as_json, spelt_out

_QUOTED = re.compile(r"`([^`\n]+)`")
_UNITS = ((86400, "day"), (3600, "hour"), (60, "minute"))
_LONG_UNITS_MS = ((3_600_000, "h"), (60_000, "min"), (1000, "s"))
_TONES = {
    "good": ("ok", "answered", "succeeded", "allow", "active", "approved"),
    "wait": (
        *("draft", "awaiting_approval", "approval_required", "held", "draft_only", "require_approval"),
        *("running", "undoing", "outcome_unknown", "warning"),
    ),
    "bad": ("error", "refused", "deny", "rejected", "revoked", "damaged"),
    "fault": ("failed",),
}


def visible(value: object) -> object:
    if value is None:
        return ""
    if isinstance(value, Markup) or not isinstance(value, str) or (value.isascii() and value.isprintable()):
        return value
    return spelt_out(value)


def prose(message: str) -> Markup:
    """One of Grantline's own messages, whose names are in backticks."""
    return Markup(_QUOTED.sub(r"<code>\1</code>", str(escape(visible(message)))))


def ago(moment: str) -> str:
    seconds = time.time() - datetime.fromisoformat(moment).timestamp()
    for size, unit in _UNITS:
        if abs(seconds) >= size:
            span = counted(round(abs(seconds) / size), unit)
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now" if seconds > -1 else "within a minute"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def took(ms: float) -> str:
    size, unit = next(((size, unit) for size, unit in _LONG_UNITS_MS if ms >= size), (1, "ms"))
    return f"{round(ms / size, 1 if ms < 10 * size else 0):,g} {unit}"


TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=visible,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["usual_url"] = USUAL_URL
TEMPLATES.filters |= {
    "prose": prose,
    "ago": ago,
    "counted": counted,
    "took": took,
    "json": as_json,
    "number": "{:,}".format,
    "words": lambda name: name.replace("_", " ").capitalize(),
    "tone": {word: tone for tone, words in _TONES.items() for word in words}.get,
}
