import pytest

from tests.graph.sample import Sample


def tables(call, files):
    server = f"const app = require('express')(); app.get('/a', () => {call})"
    return Sample({"server.js": server, **files}).tables("GET /a")


def test_a_stored_routine_touches_the_tables_of_its_newest_definition():
    def function(table):
        return f"CREATE FUNCTION best(n int) RETURNS int AS $$ WITH t AS (SELECT 1 FROM {table}) SELECT 1 FROM t $$"

    migration = f"exports.up = (k) => k.raw(`{function('new')}`); exports.down = (k) => k.raw(`{function('old')}`)"
    files = {
        "db/9_best.sql": function("old"),
        "db/10_best.js": migration,
        "db/close.sql": "CREATE PROCEDURE close_day() BEGIN SELECT best(1) INTO n; UPDATE days SET n = 1; END",
    }
    assert tables("pool.query('select * from best($1)')", files) == "new"
    assert tables("pool.query('CALL close_day()')", files) == "new > days"
    assert tables("pool.query('CALL elsewhere()')", files) == "?"


def test_a_delete_follows_the_cascades_that_the_schema_declares():
    schema = """
        CREATE TABLE lists (id int);
        CREATE TABLE items (list_id int REFERENCES lists (id) ON DELETE CASCADE, owner int REFERENCES users (id));
        CREATE TABLE kept (list_id int REFERENCES lists (id));
        ALTER TABLE ONLY public.notes ADD FOREIGN KEY (item_id) REFERENCES public.items(id) ON DELETE SET NULL;
        CREATE TABLE stars (note_id int REFERENCES notes (id) ON DELETE CASCADE);
    """
    assert tables("pool.query('delete from lists')", {"schema.sql": schema}) == "> items lists notes"


def test_a_prisma_update_that_only_connects_writes_only_the_link_table():
    schema = "model Post {\n  title String\n  tags Tag[]\n}\nmodel Tag {\n  posts Post[]\n}"
    files = {"schema.prisma": schema}
    assert tables("prisma.post.update({data: {tags: {connect: {id}}}})", files) == "Post > _PostToTag"
    assert tables("prisma.post.update({data: {title, tags: {connect: {id}}}})", files) == "> Post _PostToTag"


def test_an_express_router_that_nothing_imports_gives_no_routes():
    router = "const r = require('express').Router(); r.get('/', () => {}); r.get('/b/', () => {}); module.exports = r"
    server = "const app = require('express')(); app.use('/used', require('./routes/used'))"
    files = {"server.js": server, "routes/used.js": router, "routes/left.js": router}
    assert list(Sample(files).routes) == ["GET /used", "GET /used/b/"]


@pytest.mark.parametrize(
    "script",
    [
        "create table a (id int, price numeric(8, 2)); create table b (a_id int, primary key (a_id));",
        "create table a (id int, price numeric(8, 2));\ncreate table b (\n  a_id int\n);",
        "create table a (\n  id int\n    not null,\n  price numeric(8,\n 2\n));\ncreate table b (a_id int)",
        "create table a (\n  -- the key (it's, new\n  `id` int comment 'a, b)', /* c, d */ [price] enum('a', 'b')\n);"
        'create table "b" ("a_id" int);',
    ],
)
def test_a_script_declares_the_same_columns_however_it_is_laid_out(script):
    assert Sample({"schema.sql": script}).map.tables == {"a": ["id", "price"], "b": ["a_id"]}


def test_a_prisma_field_may_hold_two_slashes_and_a_key_may_be_empty():
    schema = 'model Site {\n  home String @default("https://a") @map("home_url") // a comment\n}'
    text = "let key = ''; require('express')().put('/site', () => prisma.site.update({data: {[key]: 1}}))"
    found = Sample({"schema.prisma": schema, "app.js": text})
    assert (found.map.tables, found.tables("PUT /site")) == ({"site": ["home_url"]}, "> Site")
