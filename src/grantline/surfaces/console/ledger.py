"""The ledger: the records that match, one run as a timeline, one record, and the state of the chain."""

import re
import time
from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct
from starlette.responses import Response

from grantline.contract.errors import CallError
from grantline.contract.record import Search
from grantline.contract.times import timestamp
from grantline.store.ledger import Verification
from grantline.store.ledger_index import DAY, Snapshot
from grantline.store.numbers import Numbers
from grantline.surfaces.console import charts
from grantline.surfaces.console.filters import RUNS, Filters, for_their_eyes, outcome
from grantline.surfaces.console.visit import Visit

_PAGE, _STEPS = 50, 200
_AUDIT_REF = re.compile(r"\d+-[0-9a-f]{20}")


class Verified(Struct):
    at: str
    by: str
    found: Verification


class Listing(NamedTuple):
    records: list[dict[str, Any]]
    total: int
    continues_at: int | None
    unindexed: int
    head: int
    extra: Any


async def listing(
    visit: Visit,
    filters: Filters,
    size: int = _PAGE,
    *,
    oldest_first: bool = False,
    extra: Callable[[Snapshot, Numbers], Any] = lambda snapshot, found: None,
) -> Listing:
    """One page, from the record numbered `start` in the address."""
    start = visit.asked_number("start")

    def read(snapshot: Snapshot) -> tuple[list[int], Listing]:
        found, head = filters.matches(snapshot), snapshot.head
        if oldest_first:
            numbers = iter(found & Numbers.between(start or 1, head))
        else:
            numbers = reversed(found & Numbers.between(1, min(start or head, head)))
        page = list(islice(numbers, size))
        return page, Listing([], len(found), next(numbers, None), snapshot.unindexed, head, extra(snapshot, found))

    numbers, listed = await visit.index.read(read)
    shown = for_their_eyes(visit, await visit.service.store.ledger.numbered(numbers))
    return listed._replace(records=shown if oldest_first else shown[::-1])


async def records(visit: Visit) -> Response:
    if _AUDIT_REF.fullmatch(visit.asked("q")):
        return visit.redirect(f"/ledger/{visit.asked('q')}")
    filters = Filters(visit)
    listed = await listing(visit, filters, extra=lambda snapshot, found: charts.draw(snapshot, found, filters.window))
    verified = await visit.sessions.tickets.get("chain", "", Verified) if visit.sees_all else None
    page = visit.page("ledger", listed=listed, given=filters.given, outcome=outcome, verified=verified)
    return visit.then_index(page)


async def run(visit: Visit) -> Response:
    filters = Filters(visit)
    facet = next((name for name in RUNS if name in filters.given), None)
    if facet is None:
        raise CallError("invalid_arguments", "Open a run from one of its records in the ledger.")
    listed = await listing(visit, filters, _STEPS, oldest_first=True)
    ends = [datetime.fromisoformat(record["at"]).timestamp() * 1000 for record in listed.records]
    starts = [end - record.get("duration_ms", 0) for end, record in zip(ends, listed.records, strict=True)]
    first = min(starts, default=0)
    steps = [(each, start - first, end - start) for each, start, end in zip(listed.records, starts, ends, strict=True)]
    span = max(max(ends, default=0) - first, 1)
    page = visit.page("run", listed=listed, given=filters.given, facet=facet, steps=steps, span=span, outcome=outcome)
    return visit.then_index(page)


async def record(visit: Visit) -> Response:
    search = Search(audit_ref=visit.request.path_params["audit_ref"])
    found = for_their_eyes(visit, await visit.service.store.ledger.search(search, 1))
    if not found:
        raise CallError("not_found", "There is no record with that `audit_ref` that you may see.")
    return visit.page("record", record=found[0], outcome=outcome, runs=RUNS)


async def verify(visit: Visit) -> Response:
    """It reads every record, so it runs on request, and its verdict is kept for the page."""
    visit.require_auditor()
    verified = Verified(timestamp(time.time()), visit.person.user, await visit.service.store.ledger.verify())
    await visit.sessions.tickets.put("chain", "", verified, 366 * DAY)
    return visit.redirect("/ledger")
