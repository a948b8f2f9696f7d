"""Rows, bytes and time are bounded while fetching, and nothing is cut silently."""

import asyncio
import sqlite3
import threading
import tracemalloc
from contextlib import closing

import msgspec
import pytest

from grantline.connectors.db import sqlite_reader
from tests.support.project import pages

NUMBERS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) "
FIFTY_MILLION = NUMBERS.format(370) + "SELECT a.i, b.i, c.i FROM n a, n b, n c"
ENDLESS = NUMBERS.format(900) + "SELECT sum(a.i + b.i + c.i + d.i) AS endless FROM n a, n b, n c, n d"


def rows_of(results):
    return [row for result in results for row in result.items[0].fields["rows"]]


async def busy_sessions(shop):
    """How many connections to this database are running a statement or hold a transaction."""
    if shop.engine == "postgres":
        sql = f"""SELECT count(*) FROM pg_stat_activity
            WHERE datname = '{shop.name}' AND state <> 'idle' AND application_name = 'grantline'"""
    else:
        sql = f"SELECT count(*) FROM information_schema.processlist WHERE db = '{shop.name}' AND command <> 'Sleep'"
    return (await shop.server.run(sql))[0][0]


async def until_busy(shop, count):
    async with asyncio.timeout(10):
        while await busy_sessions(shop) != count:
            await asyncio.sleep(0.02)


async def test_pages_join_up_and_only_the_last_says_it_is_whole(agent):
    sql = NUMBERS.format(30) + "SELECT i FROM n ORDER BY i"
    for limit, count in [(10, 3), (29, 2), (30, 1), (7, 5)]:
        results = await pages(agent.gateway, "db.query", {"sql": sql, "limit": limit})
        assert rows_of(results) == [[n] for n in range(1, 31)]
        assert [result.page.truncated for result in results] == [True] * (count - 1) + [False]
    assert results[-1].items[0].summary == "rows 29-30"


async def test_a_page_fits_its_bytes_even_when_masks_are_longer_than_what_they_hide(agent):
    sql = NUMBERS.format(900) + "SELECT i, ? AS t, email FROM n, customer WHERE id = 1 ORDER BY i"
    results = await pages(agent.gateway, "db.query", {"sql": sql, "params": ["al@qq.com 中 " * 6], "limit": 1000})
    assert [row[0] for row in rows_of(results)] == list(range(1, 901))
    assert all(28_000 < len(msgspec.json.encode(result)) <= 32 << 10 for result in results[:-1])
    assert sum(each.count for result in results for each in result.redactions) == 900 * 7


async def test_a_row_larger_than_a_page_is_refused_with_its_column(agent):
    error = await agent.error("SELECT 1 AS small, ? AS big", ["x" * 40_000])
    assert error.code == "too_large" and "`big`" in error.message
    assert await agent.rows("SELECT ? AS big", ["x" * 25_000]) == [["x" * 25_000]]


async def test_a_next_page_is_a_conflict_only_if_the_rows_already_sent_changed(own_shop, project):
    sql = "SELECT * FROM customer ORDER BY id"
    async with own_shop.open(project) as agent:
        cursor = (await agent.query(sql, limit=2)).page.next_cursor
        # A change to a masked value must not show, and no open transaction may block the change.
        await own_shop.run("UPDATE customer SET name = 'Cy' WHERE id = 3", "UPDATE customer SET address = 'canary'")
        await own_shop.run("CREATE INDEX by_city ON customer (city)")
        assert [row[1] for row in await agent.rows(sql, limit=2, cursor=cursor)] == ["Cy"]
        await own_shop.run("UPDATE customer SET name = 'Al' WHERE id = 1")
        assert (await agent.error(sql, limit=2, cursor=cursor)).code == "conflict"
        await own_shop.run("DELETE FROM orders", "DELETE FROM customer")
        assert (await agent.error(sql, limit=2, cursor=cursor)).code == "conflict"


@pytest.mark.parametrize("ending", ["", " LIMIT 50000000"])
async def test_fifty_million_rows_give_a_first_page_in_flat_memory(ending, shop, agent):
    await agent.rows("SELECT 1")
    tracemalloc.start()
    try:
        result = await agent.query(FIFTY_MILLION + ending)
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
    assert len(rows_of([result])) == 100 and result.page.truncated
    if shop.server:
        await until_busy(shop, 0)


async def test_the_deadline_stops_a_statement_and_the_resource_goes_on(shop, project):
    async with shop.open(project, timeout="700ms") as agent:
        assert (await agent.error(ENDLESS)).code == "timeout"
        if shop.server:
            assert (await agent.error(f"SELECT {'pg_' * (shop.engine == 'postgres')}sleep(9)")).code == "timeout"
            await until_busy(shop, 0)
        assert await agent.rows("SELECT 1") == [[1]]


async def test_cancelling_a_call_stops_the_database(shop, agent):
    running = asyncio.create_task(agent.query(ENDLESS.replace("n d", "n d, depot")))
    await asyncio.sleep(0.3)
    if shop.server:
        await until_busy(shop, 1)
    assert await agent.rows("SELECT count(*) FROM depot") == [[1]]
    running.cancel()
    await asyncio.wait([running])
    if shop.server:
        await until_busy(shop, 0)
    else:
        await shop.run("BEGIN EXCLUSIVE")  # waits five seconds at most for the reader to let go
    assert await agent.rows("SELECT count(*) FROM depot") == [[1]]


async def test_many_calls_at_once_each_get_their_own_answer(agent):
    answers = await asyncio.gather(*(agent.rows("SELECT id + ? FROM depot", [n]) for n in range(60)))
    assert answers == [[[n + 1]] for n in range(60)]


@pytest.mark.parametrize("engine", ["sqlite"])
async def test_sqlite_runs_on_the_loop_only_while_a_statement_is_quick(shop, agent, monkeypatch):
    finished_on_loop, read = [], sqlite_reader.Reader.read

    def watched(*arguments):
        read(*arguments)
        finished_on_loop.append(threading.current_thread() is threading.main_thread())

    monkeypatch.setattr(sqlite_reader.Reader, "read", watched)
    sql = NUMBERS.format("?") + "SELECT count(*), length(zeroblob(?)) FROM n, depot"
    for params, on_loop in [([1, 1], True), ([300_000, 1], False), ([1, 1], True), ([1, 5_000_000], False)]:
        for _ in range(20 if on_loop else 1):
            assert await agent.rows(sql, params) == [params]
        assert any(finished_on_loop) == on_loop
        finished_on_loop.clear()


@pytest.mark.parametrize("engine", ["sqlite"])
async def test_sqlite_waits_for_a_writer_off_the_loop(own_shop, project):
    async with own_shop.open(project) as agent:
        for _ in range(3):
            await agent.rows("SELECT id FROM depot")
        with closing(sqlite3.connect(own_shop.name, isolation_level=None)) as writer:
            writer.execute("BEGIN EXCLUSIVE")
            asyncio.get_running_loop().call_later(0.1, writer.execute, "COMMIT")
            assert await agent.rows("SELECT id FROM depot") == [[1]]
