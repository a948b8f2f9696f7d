"""Throwaway PostgreSQL and MariaDB (or MySQL) servers on loopback.

The programs come from the folder that GRANTLINE_TEST_POSTGRES_BIN or GRANTLINE_TEST_MYSQL_BIN names, else from this
machine, else from conda-forge into a cache. Each test process starts its own server, so xdist needs no coordination.
"""

import asyncio
import glob
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import asyncmy
import asyncpg
import pytest

from tests.support.fetching import conda, run_or_skip
from tests.support.tls import Authority

ADMIN_PASSWORD = "throwaway-admin-password"


@dataclass(frozen=True)
class Server:
    scheme: str
    port: int
    admin: str
    folder: Path

    def url(self, database, user=None, password=ADMIN_PASSWORD, host="127.0.0.1"):
        login = (user or self.admin) + (f":{password}" if password else "")
        return f"{self.scheme}://{login}@{host}:{self.port}/{database}"

    async def run(self, *statements, database=None):
        """Runs statements as the administrator, and gives the last one's rows."""
        login = {"host": "127.0.0.1", "port": self.port, "user": self.admin, "password": ADMIN_PASSWORD}
        rows = []
        if self.scheme == "postgresql":
            connection = await asyncpg.connect(**login, database=database or "postgres", ssl=False)
            try:
                for statement in statements:
                    rows = await connection.fetch(statement)
            finally:
                await connection.close()
        else:
            connecting = asyncmy.connect(**login, database=database, autocommit=True, allow_public_key_retrieval=True)
            async with await connecting as connection, connection.cursor() as cursor:
                for statement in statements:
                    await cursor.execute(statement)
                    rows = await cursor.fetchall()
        return [tuple(row) for row in rows]


@contextmanager
def postgres():
    programs = postgres_programs()
    with workplace() as (folder, account):
        (folder / "password").write_text(ADMIN_PASSWORD)
        create = [programs / "initdb", "-D", folder / "data", "-U", "postgres", "--pwfile", folder / "password"]
        prepare([*create, "-A", "scram-sha-256", "-E", "UTF8", "--locale=C", "--no-sync"], account)
        server = Server("postgresql", free_port(), "postgres", folder)
        command = [programs / "postgres", "-D", folder / "data", "-h", "127.0.0.1", "-p", server.port, "-k", folder]
        tls = _certificate(folder, account)
        command += ["-l", f"--ssl_cert_file={tls.certificate}", f"--ssl_key_file={tls.key}"]
        with _running([*command, "-F"], account, server, signal.SIGQUIT):
            yield server


@contextmanager
def mysql():
    programs = find_programs("GRANTLINE_TEST_MYSQL_BIN", ["mariadbd", "mysqld"], "/usr/sbin", "mysql-server")
    with workplace() as (folder, account):
        options = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", "--innodb-buffer-pool-size=32M"]
        if (programs / "mariadbd").exists():
            installer = shutil.which("mariadb-install-db", path=f"{programs}:{programs.parent}/bin")
            options.append("--innodb-log-file-size=8M")
            prepare([installer, *options, "--auth-root-authentication-method=normal", "--skip-test-db"], account)
            command = [programs / "mariadbd", *options]
        else:
            prepare([programs / "mysqld", *options, "--initialize-insecure"], account)
            command = [programs / "mysqld", *options, "--mysqlx=OFF", "--skip-log-bin"]
        (folder / "init.sql").write_text(
            f"CREATE USER admin@'%' IDENTIFIED BY '{ADMIN_PASSWORD}';\n"
            "GRANT ALL ON *.* TO admin@'%' WITH GRANT OPTION;\n"
        )
        server = Server("mysql", free_port(), "admin", folder)
        command += ["--bind-address=127.0.0.1", f"--port={server.port}", f"--socket={folder}/mysql.sock"]
        command += [f"--init-file={folder}/init.sql", "--skip-name-resolve", "--character-set-server=utf8mb4"]
        command += ["--innodb-flush-log-at-trx-commit=0", "--innodb-flush-method=nosync", "--secure-file-priv="]
        tls = _certificate(folder, account)
        command += [f"--ssl-cert={tls.certificate}", f"--ssl-key={tls.key}"]
        with _running(command, account, server, signal.SIGKILL):
            yield server


def postgres_programs() -> Path:
    return find_programs("GRANTLINE_TEST_POSTGRES_BIN", ["postgres"], "/usr/lib/postgresql/*/bin", "postgresql")


def find_programs(variable, names, usual_folders, package) -> Path:
    if folder := os.environ.get(variable):
        return Path(folder)
    path = os.pathsep.join([os.environ.get("PATH", ""), *sorted(glob.glob(usual_folders), reverse=True)])
    if installed := next(filter(None, (shutil.which(name, path=path) for name in names)), None):
        return Path(installed).resolve().parent
    return conda(package)


@contextmanager
def workplace():
    """A folder with a path short enough for a Unix socket, and the account to run as: the servers refuse root."""
    with tempfile.TemporaryDirectory(prefix="grantline-db-") as folder:
        account = {"cwd": folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            account |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        yield Path(folder), account


def prepare(command, account):
    run_or_skip(*command, **account)


def _certificate(folder, account) -> Authority:
    """Valid for the name `localhost` only."""
    authority = Authority(folder)
    authority.key.chmod(0o600)
    if "user" in account:
        os.chown(authority.key, account["user"], account["group"])
    return authority


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _running(command, account, server, stop_signal):
    log = server.folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **account)
    try:
        deadline = time.monotonic() + 60
        while not _answers(server):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.skip(f"{command[0]} did not start: {log.read_text()[-500:]}")
            time.sleep(0.05)
        yield
    finally:
        process.send_signal(stop_signal)
        process.wait()


def _answers(server) -> bool:
    try:
        with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop running
            return bool(thread.submit(asyncio.run, server.run("SELECT 1")).result())
    except (OSError, asyncpg.PostgresError, asyncmy.errors.Error):
        return False
