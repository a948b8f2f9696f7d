"""Setting a `sql` resource up, looking round it, and connecting to it."""

import subprocess
import sys

import pytest

from grantline.connectors import db
from grantline.connectors.db import server as server_module
from grantline.connectors.db.settings import SqlSettings
from grantline.contract.errors import ConfigError
from tests.db.shop import Shop, connected
from tests.support.project import pages

on_servers = pytest.mark.parametrize("engine", ["postgres", "mysql"])


async def reader(shop, password):
    """A role that can only read this database."""
    user = f"reader_{shop.name}"
    if shop.engine == "postgres":
        await shop.run(
            f"CREATE USER {user} PASSWORD '{password}'", f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {user}"
        )
    else:
        await shop.run(
            f"CREATE USER {user} IDENTIFIED BY '{password}'", f"GRANT SELECT, SHOW VIEW ON {shop.name}.* TO {user}"
        )
    return user


async def findings(shop, project, **changes):
    async with connected(shop, project, **changes) as (database, call):
        return [f"{each.level}: {each.message}" for each in await db.sql.check(database, call)]


async def test_every_listed_table_can_be_described_and_no_other_is_listed(agent):
    results = await pages(agent.gateway, "db.list_tables", {"limit": 3})
    listed = {item.object_id: item.fields["kind"] for result in results for item in result.items}
    tables, views = ["Line Items", "customer", "depot", "orders", "订单"], ["contacts", "contacts_again", "spending"]
    assert listed == dict.fromkeys(tables, "table") | dict.fromkeys(views, "view")
    for name in [*listed, '"Line Items"', "Orders"]:
        assert (await agent.call("db.describe_table", table=name)).ok, name
    assert (await agent.call("db.describe_table", table="payroll")).error.code == "denied"
    assert "Did you mean `orders`?" in (await agent.call("db.describe_table", table="order")).error.message


async def test_a_description_gives_columns_masks_and_keys(shop, project):
    async with shop.open(project) as agent:
        customer = (await agent.call("db.describe_table", table="customer")).items[0].fields
        orders = (await agent.call("db.describe_table", table="orders")).items[0].fields
    assert [each["name"] for each in customer["columns"] if each["masked"]] == ["email", "address", "password_hash"]
    assert [each["name"] for each in customer["columns"] if not each["nullable"]] == ["id", "name"]
    assert orders["primary_key"] == ["id"]
    assert orders["foreign_keys"] == [{"columns": ["customer_id"], "table": "customer", "references": ["id"]}]
    async with shop.open(project, tables=["orders"]) as agent:
        assert (await agent.call("db.describe_table", table="orders")).items[0].fields["foreign_keys"] == []


async def test_a_wide_table_is_described_in_pages(own_shop, project):
    names = [f"measurement_{n}" for n in range(600)]
    await own_shop.run(f"CREATE TABLE wide ({', '.join(f'{name} integer' for name in names)})")
    async with own_shop.open(project, tables=["wide"]) as agent:
        results = await pages(agent.gateway, "db.describe_table", {"table": "wide"})
    assert [column["name"] for result in results for column in result.items[0].fields["columns"]] == names


async def test_check_names_entries_that_match_nothing_and_views_that_cannot_be_read(shop, project):
    found = await findings(shop, project, tables=["custmer", "orders", "pay"], mask=["customer.adress"])
    assert "warning: `custmer` in `tables` matches no table. Did you mean `customer`?" in found
    assert "error: `customer.adress` in `mask` matches no column. Did you mean `customer.address`?" in found
    assert any("The view `pay` cannot be read" in each for each in found)
    assert any("superuser" in each and "write" in each for each in found) == bool(shop.server)


@on_servers
async def test_a_reading_role_passes_check_and_its_rotated_credential_takes_effect(own_shop, project):
    user = await reader(own_shop, "first-密码-@:/")
    secret = project.secret("password", "first-密码-@:/\n")
    settings = {"url": own_shop.server.url(own_shop.name, user, None), "credential": {"file": secret}}
    settings["tables"] = ["customer", "orders", "contacts"]
    assert await findings(own_shop, project, **settings) == []
    async with own_shop.open(project, **settings) as agent:
        assert await agent.rows("SELECT count(*) FROM contacts") == [[3]]
        assert (await agent.call("db.describe_table", table="orders")).items[0].fields["foreign_keys"]
        secret.write_text("canary-second")
        error = await agent.error("SELECT count(*) FROM contacts")
        assert error.code == "source_unavailable" and "refused the login" in error.message
        verb = "PASSWORD" if own_shop.engine == "postgres" else "IDENTIFIED BY"
        await own_shop.run(f"ALTER USER {user} {verb} 'canary-second'")
        assert await agent.rows("SELECT count(*) FROM contacts") == [[3]]


@on_servers
async def test_a_dropped_connection_is_replaced_unnoticed(own_shop, project):
    async with own_shop.open(project) as agent:
        await agent.rows("SELECT 1")
        if own_shop.engine == "postgres":
            ending = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{own_shop.name}'"
            assert await own_shop.server.run(ending)
        else:
            ids = await own_shop.server.run(
                f"SELECT id FROM information_schema.processlist WHERE db = '{own_shop.name}'"
            )
            await own_shop.server.run(*(f"KILL {each}" for (each,) in ids))
        assert await agent.rows("SELECT 1") == [[1]]


@on_servers
async def test_the_vetted_address_is_dialled_and_the_certificate_must_be_the_named_hosts(shop, project, monkeypatch):
    async def vetted(host, port):
        return ["127.0.0.1"]

    async def answer(host, options):
        async with shop.open(project, url=f"{shop.server.url(shop.name, host=host)}?{options}") as agent:
            result = await agent.query("SELECT 1")
            return "ok" if result.ok else result.error.message[:3]

    monkeypatch.setattr(server_module, "vetted_addresses", vetted)
    root = f"sslrootcert={shop.server.folder}/ca.pem"
    assert await answer("localhost", f"sslmode=verify-full&{root}") == "ok"
    assert await answer("db.test", f"sslmode=verify-full&{root}") == "TLS"
    assert await answer("db.test", f"sslmode=verify-ca&{root}") == "ok"
    assert await answer("localhost", "sslmode=verify-full") == "TLS"
    assert await answer("db.test", "ssl-mode=REQUIRED") == "ok"
    assert await answer("db.test", "sslmode=disable") == "ok"


@on_servers
async def test_a_missing_database_or_driver_is_named(engine, shop, project, monkeypatch):
    assert "is missing" in (await findings(shop, project, url=shop.server.url("absent")))[0]
    monkeypatch.delitem(sys.modules, f"grantline.connectors.db.{engine}")
    monkeypatch.setitem(sys.modules, "asyncpg" if engine == "postgres" else "asyncmy", None)
    async with shop.open(project) as agent:
        assert f"grantline[{engine}]" in (await agent.error("SELECT 1")).message


async def test_a_missing_or_foreign_sqlite_file_is_reported_and_not_created(project):
    shop = Shop("sqlite", None, "my shop.db")
    assert "No such file" in (await findings(shop, project))[0]
    assert not (project.folder / shop.name).exists()
    (project.folder / shop.name).write_text("not a database, " * 100)
    assert "not a SQLite database" in (await findings(shop, project))[0]


def test_a_sqlite_file_and_its_side_files_belong_to_the_resource(tmp_path):
    files = db.sql.files(SqlSettings(kind="sql", url="sqlite:///data/a.db"), tmp_path)
    assert files == [tmp_path / "data" / name for name in ("a.db", "a.db-wal", "a.db-shm", "a.db-journal")]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"url": "orders.db"}, "url: must look like"),
        ({"url": "sqlite://orders.db"}, "url: must name a file"),
        ({"url": "postgresql://localhost"}, "url: must name a user"),
        ({"url": "mysql://a:canary/x@localhost/b"}, "%-encoded"),
        ({"url": "postgres://a@localhost/b?sslmod=require"}, "Did you mean `sslmode`?"),
        ({"mask": ["a.b, a.c"]}, "mask: 'a.b, a.c' holds several names"),
        ({"tables": ["a."]}, "tables: 'a.' is not TABLE"),
    ],
)
async def test_a_mistake_in_the_settings_names_its_key_and_mend(changes, words, project):
    with pytest.raises(ConfigError) as mistake:
        async with Shop("sqlite", None, "a.db").open(project, **changes):
            pass
    assert words in str(mistake.value) and "canary" not in str(mistake.value)


def test_importing_the_connector_loads_no_parser_or_driver():
    code = "import sys, grantline.connectors.db; print({'sqlglot', 'asyncpg', 'asyncmy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
