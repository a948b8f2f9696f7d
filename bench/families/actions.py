"""Writes, and the reads of what the gateway keeps: an action's state and the ledger."""

import asyncio
import json
import random
import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing

from bench.documents import vocabulary, write_documents
from bench.families.project import SEED, Case, Project, first
from grantline.store.state import DATABASE_FILE

_AT_ONCE = 50


async def actions(project: Project) -> AsyncIterator[Case]:
    words, size, records = vocabulary(random.Random(SEED)), 20 * project.scale, 1000 * project.scale
    write_documents(project.folder / "docs", 10, words)
    database = project.stack.enter_context(closing(sqlite3.connect(project.folder / "test.db")))
    database.execute("create table notes (id integer primary key, topic text, stars integer)")
    ask = await project.serve(
        {
            "db": 'kind = "sql"\nurl = "sqlite:///test.db"\nenvironment = "test"\ntables = ["*"]',
            "docs": 'kind = "folder"\npath = "docs"',
            "audit": 'kind = "audit"',
        },
        '["read", "write"]',
    )

    for capability, calls in ("db.list_tables", size), ("db.describe_table", records - size):
        arguments = {"table": "notes"} if capability == "db.describe_table" else {}
        for done in range(0, calls, _AT_ONCE):
            await asyncio.gather(*(ask(capability, arguments) for _ in range(min(_AT_ONCE, calls - done))))
    ledger = project.stack.enter_context(closing(sqlite3.connect(next(project.state.rglob(DATABASE_FILE)))))
    oldest = f"select record from ledger where capability = 'db.list_tables' order by seq desc limit {size}"
    yield Case(
        "audit",
        "audit.query_trace",
        f"the oldest {size} of {records:,}",
        {"capability": "db.list_tables", "limit": size},
        size,
        "sqlite3",
        lambda: [json.loads(record) for (record,) in ledger.execute(oldest)],
    )

    seeding = {"table": "notes", "rows": [{"topic": words(n, 5), "stars": n % 5} for n in range(size)]}

    def insert() -> None:
        with database:
            database.executemany("insert into notes (topic, stars) values (:topic, :stars)", seeding["rows"])

    yield Case(
        "writes", "db.seed_rows", f"R2, {size} rows", seeding, size, "sqlite3", insert, lambda r: len(first(r)["keys"])
    )
    edit = {"id": "0/0.md", "text": "\n".join(words(0, 20) for _ in range(size))}
    yield Case("writes", "docs.update_document", f"R3 draft, {size} lines", edit, 0, status="draft")
    seeded = (await ask("db.seed_rows", seeding | {"idempotency_key": "asked after"})).result["action"]["id"]
    yield Case(
        "action",
        "action.get_status",
        f"of {size} seeded rows",
        {"id": seeded},
        size,
        count=lambda result: len(first(result)["result"]["keys"]),
    )
