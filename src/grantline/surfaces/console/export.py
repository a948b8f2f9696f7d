"""The records that match, as a file. It is written as it is read, so its size is no limit."""

import csv
import io
from collections.abc import AsyncIterator
from itertools import islice
from typing import Any

from starlette.responses import Response, StreamingResponse

from grantline.connectors.spreadsheets import inert
from grantline.surfaces.console.filters import Filters, for_their_eyes
from grantline.surfaces.console.visit import Visit
from grantline.surfaces.showing import as_json, plain

_BATCH = 250
_COLUMNS = (
    *("audit_ref", "at", "kind", "status", "user", "capability", "resource", "environment", "risk", "verdict", "rule"),
    *("error_code", "duration_ms", "surface", "lease", "session_id", "workflow_run", "trace_id", "action"),
    *("arguments", "approval", "result", "detail"),
)


async def download(visit: Visit) -> Response:
    filters, as_table = Filters(visit), visit.asked("format") == "csv"
    if filters.uses_index:
        await visit.index.catch_up()  # a file cannot say that it is incomplete
    numbers = iter(await visit.index.read(filters.matches))

    async def chunks() -> AsyncIterator[str]:
        if as_table:
            yield "\ufeff" + ",".join(_COLUMNS) + "\r\n"  # without the mark, Excel misreads all but ASCII
        while batch := list(islice(numbers, _BATCH)):
            records = for_their_eyes(visit, await visit.service.store.ledger.numbered(batch))
            yield _rows(records) if as_table else "".join(as_json(record, indent=-1) + "\n" for record in records)

    name, media_type = ("ledger.csv", "text/csv") if as_table else ("ledger.jsonl", "application/jsonl")
    return StreamingResponse(chunks(), 200, {"content-disposition": f'attachment; filename="{name}"'}, media_type)


def _rows(records: list[dict[str, Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([_cell(each.get(key)) for key in _COLUMNS] for each in records)
    return text.getvalue()


def _cell(value: object) -> str:
    return inert("" if value is None else plain(value) if isinstance(value, str) else as_json(value, indent=-1))
