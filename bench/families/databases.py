"""Queries on SQLite and PostgreSQL."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import closing
from functools import partial
from typing import Any

import asyncpg

from bench.families.project import Case, Project, first
from tests.support.servers import postgres

_TABLE = """create table parcels as
with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < {rows})
select n as id, '仓库 ' || (n % 37) as depot, n % 997 / 8.0 as kilos,
    case when n % 50 = 0 then 'Ask buyer' || n || '@example.com first' else 'Leave at door ' || n end as remark
from numbers"""
_INDEX = "create unique index by_id on parcels (id)"
_PAGE = "select id, depot, kilos, remark from parcels where id > 4000 order by id limit {rows}"
_TOTALS = "select depot, count(*), avg(kilos) from parcels group by depot"


def _rows(result: dict[str, Any]) -> int:
    return len(first(result)["rows"])


async def queries(project: Project) -> AsyncIterator[Case]:
    stored, asked, path = 30_000 * project.scale, 100 * project.scale, project.folder / "parcels.db"
    server = project.stack.enter_context(postgres())
    await server.run(_TABLE.format(rows=stored), _INDEX, "analyze")
    local = project.stack.enter_context(closing(sqlite3.connect(path)))
    local.executescript(f"{_TABLE.format(rows=stored)}; {_INDEX}")
    remote = await asyncpg.connect(server.url("postgres"))
    project.stack.push_async_callback(remote.close)
    urls = {"sqlite": f"sqlite:///{path}", "postgres": server.url("postgres")}
    await project.serve({name: f'kind = "sql"\nurl = "{url}"\ntables = ["*"]' for name, url in urls.items()})

    def fetch(sql: str) -> list[Any]:
        return local.execute(sql).fetchall()

    page = _PAGE.format(rows=asked)
    for resource, input, sql, rows, tool, run in (
        ("sqlite", f"SQLite, {asked:,} rows", page, asked, "sqlite3", fetch),
        ("sqlite", f"SQLite, totals of {stored:,}", _TOTALS, 37, "sqlite3", fetch),
        ("postgres", f"PostgreSQL, {asked:,} rows", page, asked, "asyncpg", remote.fetch),
    ):
        arguments = {"resource": resource, "sql": sql, "limit": 1000}
        yield Case("db", "db.query", input, arguments, rows, tool, partial(run, sql), _rows)
