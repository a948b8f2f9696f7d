"""Each layer that keeps db.query from writing holds with the others off."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grantline.connectors.db import sqlite_connection, sqlite_reader
from grantline.connectors.db.exposure import Exposure
from grantline.connectors.db.guard import Guard, Verdict
from grantline.connectors.db.page import Page
from grantline.connectors.db.parameters import Template
from grantline.connectors.db.schema import Column, Name, Relation, Schema, Wanted
from grantline.connectors.db.scopes import UNKNOWN
from grantline.connectors.db.settings import SqlSettings
from grantline.connectors.db.statement import parse
from grantline.contract.errors import CallError
from tests.db.shop import connected, only

WRITES = """
INSERT INTO depot VALUES (9, 'x')
UPDATE depot SET address = 'x'
/* SELECT */ DELETE FROM depot
DROP TABLE depot
CREATE TABLE made (id integer)
ALTER TABLE depot ADD more integer
SELECT 1; DELETE FROM depot
COMMIT; INSERT INTO depot VALUES (9, 'x')
sqlite postgres: WITH a AS (SELECT 1) DELETE FROM depot
sqlite postgres: SELECT 'a\\'; DELETE FROM depot; -- '
sqlite mysql: REPLACE INTO depot VALUES (1, 'x')
sqlite: PRAGMA user_version = 7
sqlite: ANALYZE
postgres mysql: TRUNCATE depot
postgres: WITH gone AS (DELETE FROM depot RETURNING *) SELECT * FROM gone
postgres: SELECT * FROM (WITH changed AS (UPDATE depot SET id = 5 RETURNING id) TABLE changed) x
postgres: SELECT * INTO made FROM depot
postgres: EXPLAIN ANALYZE DELETE FROM depot
postgres: DO $$ BEGIN DELETE FROM depot; END $$
postgres: SELECT 1 --\r; DELETE FROM depot
mysql: SELECT 1--1; DELETE FROM depot
mysql: /*! DELETE FROM depot */
mysql: RENAME TABLE depot TO made
"""

EFFECTS = """
sqlite: SELECT load_extension('none')
sqlite: SELECT "fts3_tokenizer"('simple')
sqlite: ATTACH 'other.db' AS other
sqlite: VACUUM INTO 'copy.db'
postgres mysql: SELECT * FROM depot FOR UPDATE
postgres mysql: SET autocommit = 1
postgres: SELECT * FROM (SELECT * FROM depot FOR SHARE) x
postgres: SELECT pg_read_file('PG_VERSION')
postgres: SELECT * FROM pg_catalog."pg_ls_dir"('.')
postgres: SELECT ('PG_VERSION'::text).pg_read_file
postgres: SELECT f.pg_read_file FROM unnest(ARRAY['PG_VERSION']) f
postgres: SELECT U&"pg_read_fil\\0065"('PG_VERSION')
postgres: SELECT E''⏎'\\'', pg_read_file('PG_VERSION') --'
postgres: SELECT "pg_read_file"('PG_VERSION') FROM (SELECT 1 AS pg_read_file) t
postgres: SELECT ('PG_VERSION'::text).pg_read_file FROM (SELECT 1 AS pg_read_file) t
postgres: SELECT (SELECT btrim.pg_read_file FROM trim('PG_VERSION')) FROM (SELECT 1 AS pg_read_file) btrim
postgres: SELECT set_config('transaction_read_only', 'off', true)
postgres: SELECT current_setting('data_directory')
postgres: SELECT pg_advisory_lock(1)
postgres: SELECT lo_import('PG_VERSION')
postgres: SELECT query_to_xml('SELECT * FROM payroll', true, true, '')
postgres: SELECT table_to_xml('payroll', true, true, '')
postgres: SELECT * FROM ts_stat('SELECT to_tsvector(salary) FROM payroll')
postgres: SELECT * FROM pg_stat_get_activity(NULL)
postgres: COPY depot TO STDOUT
mysql: SELECT LOAD_FILE ('none')
mysql: SELECT get_lock('a', 1)
mysql: SELECT 1 INTO OUTFILE 'made.txt'
mysql: SELECT 1 /*!50000 INTO OUTFILE 'made.txt' */
mysql: SELECT 1 /*M! , load_file('none') */
mysql: SELECT @a := 1
mysql: SELECT @@datadir
mysql: SELECT * FROM depot LOCK IN SHARE MODE
"""


async def assert_untouched(shop):
    assert await shop.run("SELECT * FROM depot") == [(1, "Dock 4")]
    with pytest.raises(Exception, match="made"):
        await shop.run("SELECT * FROM made")


async def unchecked(database, call, sql):
    """Runs the text with the parser off."""
    schema = await database.engine.schema(None, call)
    guard = Guard(database.exposure, schema)
    guard.shape(Name("", "depot")), guard.shape(Name("", "customer"))
    verdict = Verdict(Template((sql,)), schema, Wanted(frozenset()), UNKNOWN, guard.reads)
    page = Page(verdict, call)
    await database.engine.read(verdict, [], page, call)
    return page.rows


@pytest.mark.parametrize("dialect", ["sqlite", "postgres", "mysql"])
def test_the_parser_alone_refuses_every_write(dialect):
    for sql in only(dialect, WRITES):
        with pytest.raises(CallError) as refusal:
            parse(sql, dialect)
        assert refusal.value.code == "denied", sql


async def test_the_engine_alone_refuses_every_write_even_for_an_administrator(engine, own_shop, project):
    async with connected(own_shop, project) as (database, call):
        for sql in only(engine, WRITES):
            with pytest.raises(CallError):
                await unchecked(database, call, sql)
        assert await unchecked(database, call, "SELECT * FROM depot") == [[1, "Dock 4"]]
    await assert_untouched(own_shop)


@pytest.mark.parametrize("engine", ["sqlite"])
@pytest.mark.parametrize("left_on", ["authorizer", "read-only file"])
async def test_each_of_sqlites_layers_holds_alone(left_on, own_shop, project, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    statements = list(only("sqlite", WRITES))
    if left_on == "authorizer":
        monkeypatch.setattr(sqlite_reader, "connect_read_only", lambda path: sqlite_connection.connect(path, "rw"))
        statements += [*only("sqlite", EFFECTS), "SELECT * FROM payroll", "SELECT count(*) FROM payroll"]
    else:
        monkeypatch.setattr(sqlite_reader.Reader, "_authorize", lambda *_: 0)
    async with connected(own_shop, project) as (database, call):
        for sql in statements:
            with pytest.raises(CallError):
                await unchecked(database, call, sql)
        if left_on == "authorizer":
            assert await unchecked(database, call, "SELECT name, upper(address) FROM customer LIMIT 1") == [
                ["Ada", None]
            ]
    await assert_untouched(own_shop)
    assert not list(tmp_path.glob("*.db"))


async def test_functions_and_clauses_with_effects_are_refused(engine, agent):
    for sql in only(engine, EFFECTS):
        assert (await agent.error(sql)).code == "denied", sql


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
async def test_the_servers_own_quoting_modes_do_not_change_what_runs(engine, own_shop, project):
    server = own_shop.server
    if engine == "postgres":
        await server.run(f"ALTER DATABASE {own_shop.name} SET standard_conforming_strings = off")
        sql, row = r"SELECT 'a\', ' , address FROM customer --'", ["a\\", " , address FROM customer --"]
    else:
        await server.run("SET GLOBAL sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'")
        sql, row = r"""SELECT "address", 'a\', address, \'' FROM customer LIMIT 1""", ["address", "a', address, '"]
    try:
        async with own_shop.open(project) as agent:
            assert await agent.rows(sql) == [row]
    finally:
        if engine == "mysql":
            await server.run("SET GLOBAL sql_mode = DEFAULT")


_PIECES = "SELECT * FROM AS ( ) , . ; ' \" ` \\ $$ $1 ? :a -- /* */ # [ ] a 1 1e UNION JOIN TABLE VALUES 中 :: IN"


@given(
    st.lists(st.sampled_from([*_PIECES.split(), " ", " ", "\n"]), max_size=14),
    st.sampled_from(["sqlite", "postgres", "mysql"]),
)
def test_any_text_is_judged_or_refused_without_a_crash(pieces, dialect):
    relation = Relation(schema="main", name="a", kind="table", columns=(Column("a", "text"),))
    exposure = Exposure(SqlSettings(kind="sql", url="sqlite:///a.db", tables=("*",), mask=("a",)))
    try:
        statement = parse("SELECT " + " ".join(pieces), dialect)
        verdict = Guard(exposure, Schema(dialect, ("main",), (relation,))).judge(statement, Wanted(frozenset()))
    except CallError as refusal:
        assert refusal.code in ("denied", "invalid_arguments", "not_found")
    else:
        assert not verdict.template.numbered.rstrip().endswith(";")
