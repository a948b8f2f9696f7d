"""Which records a page asks for, and which of those this person may see."""

import math
import re
import time
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from grantline.connectors.audit import as_its_caller_saw_it
from grantline.contract.errors import CallError
from grantline.store.ledger_index import DAY, HOUR, MINUTE, Snapshot, outcome_of, slot_term
from grantline.store.numbers import Numbers
from grantline.surfaces.console.visit import Visit

RUNS = ("workflow_run", "session_id", "trace_id", "lease", "action")
FACETS = ("outcome", "kind", "user", "capability", "resource", "error_code", *RUNS)
PERIODS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY}

_HIDDEN_IN_REFUSALS = ("capability", "resource")
_MAX_WORDS = 6
_MAX_SLOTS = {MINUTE: 90, HOUR: 72, DAY: 20 * 366}


class Window(NamedTuple):
    """A stretch of time, in whole minutes, hours or days."""

    step: int
    slots: range

    @classmethod
    def of(cls, since: float, until: float) -> "Window":
        step = next((step for step, most in _MAX_SLOTS.items() if until - since <= step * most), DAY)
        return cls(step, range(int(since // step), math.ceil(until / step))[-_MAX_SLOTS[step] - 1 :])

    def within(self, snapshot: Snapshot, slots: range | None = None) -> Numbers:
        return snapshot.any_of(slot_term(self.step, slot) for slot in (self.slots if slots is None else slots))


class Filters:
    def __init__(self, visit: Visit, **fixed: str) -> None:
        self._visit = visit
        asked = {name: visit.asked(name) for name in ("q", "period", "from", "to", *FACETS)}
        self.given = {name: value for name, value in asked.items() if value} | fixed
        self.window = _window(self.given)
        words = self.given.get("q", "").split()
        if len(words) > _MAX_WORDS:
            raise CallError("invalid_arguments", f"Search for at most {_MAX_WORDS} words.")
        self._wanted = [[(name, value)] for name, value in self.given.items() if name in FACETS]
        self._wanted += [self._meanings(word) for word in words]

    @property
    def uses_index(self) -> bool:
        return bool(self._wanted or self.window or not self._visit.sees_all)

    def matches(self, snapshot: Snapshot) -> Numbers:
        found, hidden = snapshot.everything, Numbers()
        if not self._visit.sees_all:
            found &= snapshot.any_of([f"user:{self._visit.person.user}"])
            hidden = snapshot.any_of(["verdict:deny"])  # a filter must not tell what the record itself would not
        for choices in self._wanted:
            telling = snapshot.any_of(f"{name}:{value}" for name, value in choices if name in _HIDDEN_IN_REFUSALS)
            others = snapshot.any_of(f"{name}:{value}" for name, value in choices if name not in _HIDDEN_IN_REFUSALS)
            found &= others | (telling - hidden)
        return found & self.window.within(snapshot) if self.window else found

    def _meanings(self, word: str) -> list[tuple[str, str]]:
        """A word may be any id or name, in any case, or a part of a capability's name."""
        service, folded = self._visit.service, word.casefold()
        meanings = [(name, spelling) for name in (*FACETS, "status") for spelling in (word, folded)]
        for facet, names in (("user", service.config.settings.users), ("resource", service.resources)):
            meanings += [(facet, name) for name in names if name.casefold() == folded]
        for capability in (tool.capability for tool in service.catalogue.tools):
            if folded in map(str.casefold, (*capability.spellings, *re.split("[._]", capability.id))):
                meanings.append(("capability", capability.id))
        return meanings


def for_their_eyes(visit: Visit, records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Every record on its way to a person passes here, whatever found it."""
    if visit.sees_all:
        return records
    return [as_its_caller_saw_it(record) for record in records if record.get("user") == visit.person.user]


def outcome(record: dict[str, Any]) -> str:
    status: str = record["status"]
    return outcome_of(record["kind"], status, record.get("verdict"), record.get("error_code")) or status


def _window(given: dict[str, str]) -> Window | None:
    now = time.time()
    if "from" in given or "to" in given:
        since = _midnight(given.get("from", "2020-01-01"))
        until = min(_midnight(given["to"]) + DAY, now) if "to" in given else now
        if since >= until:
            raise CallError("invalid_arguments", "The first day is after the last, or in the future. Days are in UTC.")
        return Window.of(since, until)
    if "period" in given and given["period"] not in PERIODS:
        raise CallError("invalid_arguments", f"The period is one of: {', '.join(PERIODS)}.")
    return Window.of(now - PERIODS[given["period"]], now) if "period" in given else None


def _midnight(day: str) -> float:
    try:
        return datetime.combine(date.fromisoformat(day), datetime.min.time(), UTC).timestamp()
    except ValueError:
        raise CallError("invalid_arguments", "Write a day as year, month and day, such as 2027-01-31.") from None
