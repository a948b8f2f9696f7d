"""The questions that agents reported as unanswered, for the owners of the resource that they were put to."""

from itertools import islice

from starlette.responses import Response

from grantline.store.ledger_index import Snapshot
from grantline.store.numbers import Numbers
from grantline.surfaces.console.visit import Visit

REPORT_GAP = "context.report_gap"
_PAGE = 50


async def page(visit: Visit) -> Response:
    person, start = visit.person, visit.asked_number("start")
    resources = visit.service.config.resources
    owned = [name for name, each in resources.items() if each.owner in (person.user, *person.departments)]

    def read(snapshot: Snapshot) -> tuple[list[int], int]:
        found = snapshot.any_of(["kind:event"]) & snapshot.any_of([f"capability:{REPORT_GAP}"])
        if not visit.sees_all:
            found &= snapshot.any_of([f"user:{person.user}", *(f"resource:{name}" for name in owned)])
        if start is not None:
            found &= Numbers.between(1, min(start, snapshot.head))
        return list(islice(reversed(found), _PAGE + 1)), snapshot.unindexed

    numbers, unindexed = await visit.index.read(read)
    gaps = [
        record
        for record in reversed(await visit.service.store.ledger.numbered(numbers[:_PAGE]))
        if (record["kind"], record.get("capability")) == ("event", REPORT_GAP)
        and (visit.sees_all or record["user"] == person.user or record["resource"] in owned)
    ]
    more = numbers[_PAGE] if len(numbers) > _PAGE else None
    return visit.then_index(visit.page("gaps", gaps=gaps, more=more, unindexed=unindexed))
