"""A project on either engine, and a PostgreSQL server that a test may stop and start."""

import itertools
import secrets
import signal
import sqlite3
from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest

from grantline.config.locating import locate
from grantline.gateway.registry import load_config
from grantline.store.migrations import tables
from grantline.store.state import Place
from tests.support import servers
from tests.support.project import Project

PASSWORD = "the-stores-own-password"
_numbers = itertools.count()


def only(engine):
    return pytest.mark.parametrize("project", [engine], indirect=True)


class Cluster:
    def __init__(self, programs, folder, account, options):
        self.programs, self.account = programs, account
        self.server = servers.Server("postgresql", servers.free_port(), "postgres", folder)
        self.port, self.data, self._running = self.server.port, folder / "data", ExitStack()
        self._command = [programs / "postgres", "-D", self.data, "-h", "127.0.0.1", "-p", self.port, "-k", "", *options]

    def start(self):
        self._running.enter_context(servers._running(self._command, self.account, self.server, signal.SIGQUIT))

    def stop(self):
        """As in a crash: the next start recovers from the log."""
        self._running.close()

    @property
    def pid(self):
        return int((self.data / "postmaster.pid").read_text().split()[0])

    def sql(self, script, database="postgres"):
        with psycopg.connect(self.server.url(database), autocommit=True) as connection:
            cursor = connection.execute(script)
            return cursor.fetchall() if cursor.description else []

    def database(self, options=""):
        name = f"store_{next(_numbers)}"
        self.sql(f"create database {name} owner grantline {options}")
        return name


@contextmanager
def cluster(*options):
    programs = servers.postgres_programs()
    with servers.workplace() as (folder, account):
        (folder / "password").write_text(servers.ADMIN_PASSWORD)
        create = [programs / "initdb", "-D", folder / "data", "-U", "postgres", "--pwfile", folder / "password"]
        servers.prepare([*create, "-A", "md5", "-E", "UTF8", "--locale=C", "--no-sync"], account)
        made = Cluster(programs, folder, account, options)
        made.start()
        try:
            made.sql(f"create role grantline login password '{PASSWORD}'")
            yield made
        finally:
            made.stop()


class OnSqlite(Project):
    def __init__(self, folder, state):
        super().__init__(folder, state)
        self.key, self.checkpoints = state / "grantline.key", state / "checkpoints"

    @property
    def place(self):
        return Place(self.state, "shop", load_config(locate(self.config)).settings.store)

    def sql(self, script):
        """As the database's owner."""
        with closing(sqlite3.connect(self.state / "grantline.db", isolation_level=None)) as connection:
            return [connection.execute(statement).fetchall() for statement in script.split(";")][-1]

    def stored(self):
        return b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())


class OnPostgres(OnSqlite):
    def __init__(self, folder, state, cluster):
        super().__init__(folder, state)
        self.cluster, self.database, self.address = cluster, cluster.database(), f"127.0.0.1:{cluster.port}"
        self.key, self.checkpoints = self.secret("store.key", secrets.token_hex(32)), folder.parent / "checkpoints"
        self.secret("store.password", PASSWORD)

    def configure(self, toml):
        super().configure(toml)
        with self.config.open("a") as file:
            file.write(
                f'\n[store]\nurl = "postgresql://grantline@{self.address}/{self.database}"\n'
                'credential = { file = "../store.password" }\n'
                'key = { file = "../store.key" }\ncheckpoints = "../checkpoints"\n'
            )
        return self

    def sql(self, script):
        return self.cluster.sql(script, self.database)

    def stored(self):
        return repr([self.sql(f"select * from {table}") for table in tables()]).encode()


def project_on(engine, tmp_path, get_cluster):
    (folder := tmp_path / "shop").mkdir()
    if engine == "sqlite":
        return OnSqlite(folder, tmp_path / "state")
    return OnPostgres(folder, tmp_path / "state", get_cluster())
