"""The operator's `tools` table, which gives each outside tool its risk. A tool that it leaves out is denied."""

import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import translate
from typing import Any, NamedTuple

from grantline.config.settings import BadSetting, Settings
from grantline.connectors.api import Withheld
from grantline.contract.capability import Operation, Risk
from grantline.contract.errors import did_you_mean

_MAX_SUGGESTIONS = 10  # each compares a name with every pinned one


class Rule(Settings, frozen=True):
    """The long form of an entry in `tools`."""

    risk: Risk | None = None
    operation: Operation | None = None

    def __post_init__(self) -> None:
        if self.operation == "delete":
            if self.risk not in (None, "R4"):
                raise BadSetting("risk", 'a delete is always R4. Write risk = "R4".')
        elif self.risk is None:
            raise BadSetting("risk", 'is missing. Add `risk = "R0"`, or another level up to "R4".')
        elif self.operation and (self.operation == "read") != (self.risk <= "R1"):
            raise BadSetting("operation", "R0 and R1 are reads, and R2 to R4 are writes. Leave `operation` out.")


class Grade(NamedTuple):
    risk: Risk
    operation: Operation
    entry: str
    """The key in `tools` that gave it."""


class Grading:
    """An exact name wins, then the highest risk among the globs."""

    def __init__(self, resource: str, tools: Mapping[str, Any], prefix: str | None) -> None:
        self._resource = resource
        prefix = resource if prefix is None else prefix
        self.prefix = f"{prefix}." if prefix else ""
        self._grades = {name: _grade(name, entry) for name, entry in tools.items()}
        strictest_first = sorted(self._grades.values(), key=lambda g: (g.risk, g.operation == "delete"), reverse=True)
        self._globs = [
            (re.compile(translate(each.entry)).match, each) for each in strictest_first if is_glob(each.entry)
        ]

    def of(self, name: str) -> Grade | None:
        return self._grades.get(name) or next((grade for matches, grade in self._globs if matches(name)), None)

    def unlisted(self, name: str) -> Withheld:
        reason = f"`{name}` is not listed in resources.{self._resource}.tools. Add it with its risk."
        return Withheld(self.prefix + name, reason)

    def unpinned(self, known: Collection[str]) -> Iterator[Withheld]:
        for at, name in enumerate(name for name in self._grades if name not in known and not is_glob(name)):
            suggestion = did_you_mean(name, known) if at < _MAX_SUGGESTIONS else ""
            yield Withheld(self.prefix + name, f"`{name}` is not pinned. Run `grantline pin`.{suggestion}")


def check_prefix(prefix: str | None) -> None:
    if prefix and not re.fullmatch(r"\w[\w.-]{0,63}", prefix):
        raise BadSetting("prefix", 'takes up to 64 letters, digits, `_`, `-` and `.`, or "" for none.')


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name or "[" in name


def _grade(name: str, entry: Risk | Rule) -> Grade:
    rule = entry if isinstance(entry, Rule) else Rule(risk=entry)
    risk = rule.risk or "R4"
    return Grade(risk, rule.operation or ("read" if risk <= "R1" else "write"), name)
