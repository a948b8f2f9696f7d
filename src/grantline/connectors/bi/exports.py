"""Saving a source's CSV: redacted, for its owner alone, and with no cell that a spreadsheet would run."""

import csv
import io
import os
import tempfile
from pathlib import Path

from grantline.connectors.spreadsheets import inert
from grantline.contract.errors import CallError
from grantline.guards.redaction import Redactor


def save(body: bytes, target: Path, redactor: Redactor) -> int:
    """Gives the number of rows. The file appears whole or not at all."""
    header, *rows = _table(body)
    try:
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The BOM is how Excel knows UTF-8.
        with tempfile.NamedTemporaryFile("w", encoding="utf-8-sig", newline="", dir=target.parent, prefix=".") as file:
            csv.writer(file).writerows(map(inert, redactor.value(row)) for row in (header, *rows))
            file.flush()
            os.link(file.name, target)
    except OSError:
        raise CallError("source_unavailable", "The resource's `exports` folder cannot be written. Check it.") from None
    return len(rows)


def _table(body: bytes) -> list[list[str]]:
    """Rows of uneven length are the sign of a query that failed after its first rows were sent."""
    csv.field_size_limit(max(csv.field_size_limit(), len(body)))  # by default it refuses a cell over 128 KiB
    try:
        rows = [row or [""] for row in csv.reader(io.StringIO(body.decode("utf-8-sig"), newline=""), strict=True)]
    except (UnicodeDecodeError, csv.Error):
        rows = []
    if len(set(map(len, rows))) != 1:
        raise CallError("source_rejected", "The export is not one whole table of UTF-8 CSV. Try it in the source.")
    return rows
