"""Pages of a chart's rows. A chart cannot be run in parts, so each page runs it again."""

from decimal import Decimal
from hashlib import sha256
from typing import Any

import msgspec

from grantline.connectors.api import Call, Found
from grantline.connectors.bi.capabilities import RowsFields
from grantline.connectors.bi.objects import Chart, Table
from grantline.connectors.db.values import exact
from grantline.contract.errors import changed_between_pages

_MASK_BYTES = 1024  # kept free, since the road's masks may be longer than what they hide


def _number(text: str) -> float | str:
    """As text if a double would round it."""
    value = float(text)
    return value if repr(value) == text or Decimal(repr(value)) == Decimal(text) else text


_decode = msgspec.json.Decoder(float_hook=_number).decode


def page(call: Call, chart: Chart, table: Table) -> Found:
    start, sent = call.position or (0, None)
    if sent and sent != _mark(table, start):
        raise changed_between_pages()
    rows: list[list[Any]] = []
    item = chart.item("rows", RowsFields(columns=table.columns, rows=rows))
    room = call.max_bytes - len(msgspec.json.encode(item)) - _MASK_BYTES
    for raw in table.rows[start : start + call.limit]:
        row = exact(table.cells(_decode(raw)))
        encoded = msgspec.json.encode(row)
        if call.redactor.may_change(encoded):
            encoded = msgspec.json.encode(call.redactor.value(row))
        room -= len(encoded) + len(",")
        if room < 0 and rows:
            break
        rows.append(row)
    end = start + len(rows)
    return Found([item], [end, _mark(table, end)] if end < len(table.rows) else None)


def _mark(table: Table, end: int) -> str:
    return sha256(b"".join(table.rows[:end])).hexdigest()[:16]
