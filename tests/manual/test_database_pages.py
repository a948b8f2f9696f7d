"""Pages that name a PostgreSQL server. Theirs is a real one, reached over TLS."""

import asyncio
import json
import shutil

import pytest

from tests.logs.writing import TOKEN
from tests.manual.reader import follows
from tests.support import servers

PASSWORD = "the-readers-own-password"


@pytest.fixture(scope="module")
def postgres():
    with servers.postgres() as server:
        roles = [f"create role {name} login password '{PASSWORD}'" for name in ("reader", "grantline")]
        asyncio.run(server.run(*roles, "create database orders"))
        tables = [
            "create table customer as select 1 id, '1 North Road' address",
            "create table orders as select 1001 id, 48 total, 'owner' manager, date '2027-01-02' placed",
            "create table ticket as select 7 id, 'Late refund' title, 'open' state, 'payments' department",
            "grant select on all tables in schema public to reader",
        ]
        asyncio.run(server.run(*tables, database="orders"))
        yield server


@pytest.fixture(autouse=True)
def at_the_database(reader, postgres):
    reader.has_a_project()
    reader.machine.write("~/.config/shop/orders", PASSWORD)
    reader.writes["db.internal"] = f"localhost:{postgres.port}"
    reader.writes["sslmode=verify-full"] = f"sslmode=verify-full&sslrootcert={postgres.folder}/ca.pem"


def keys(result):
    parts = {name: part[0] if isinstance(part, list) else part for name, part in result.items()}
    return {name: set(part) if isinstance(part, dict) else None for name, part in parts.items()}


@follows("docs/guards.md")
def test_a_reader_keeps_a_credential_in_a_file(reader):
    reader.follow()


@follows("docs/concepts.md")
def test_a_reader_configures_a_project_and_gets_a_result_like_the_one_shown(reader):
    (shown,) = reader.takes("json")
    reader.follow()
    reader.machine.write("src/pay.py", f'TOKEN = "{TOKEN}"')
    assert keys(reader.calls("code.read_file", {"path": "src/pay.py"})).items() >= keys(json.loads(shown)).items()


@follows("docs/sql.md")
def test_a_reader_queries_a_database_and_defines_a_query_and_a_view(reader):
    reader.writes["mask ="] = 'shared_credential = true\nscopes = ["orders:read"]\nmask ='
    reader.follow()
    assert "1 North Road" not in reader.said
    assert reader.calls("orders.my_orders", {"since": "2027-01-01"})["items"][0]["fields"]["rows"] == [[1001, 48]]
    reader.run("grantline lease issue --user ana")
    reader.exports("GRANTLINE_TOKEN_FILE", reader.machine.write("~/token", reader.last(r"glt_\S+")))
    assert reader.calls("orders.tickets", {"state": "open"})["items"][0]["fields"]["rows"] == [
        [7, "Late refund", "open"]
    ]


@follows("docs/store.md")
def test_a_reader_moves_the_store_and_archives_backs_up_and_restores_it(reader, postgres):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    programs = servers.postgres_programs()
    login = f"PGHOST=127.0.0.1 PGPORT={postgres.port} PGUSER=postgres PGPASSWORD={servers.ADMIN_PASSWORD}"
    reader.writes |= {"createdb": f"{login} {programs}/createdb", "2027-01-01": "2100-01-01"}
    reader.machine.write("~/etc/grantline/store.password", PASSWORD)
    reader.run("mkdir ~/backups")
    reader.calls("code.list_files", {})

    reader.follow(until="grantline store restore")
    asyncio.run(postgres.run("drop database grantline", "create database grantline owner grantline"))
    reader.follow()
    reader.run("grantline audit verify")
