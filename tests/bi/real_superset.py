"""A real Superset on loopback, installed once into a cache of its own: about 1 GB."""

import os
import socket
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

from tests.bi.fakes import SupersetFacts
from tests.support.fetching import cached_folder, run_or_skip

# Superset imports the second and third without naming them, and does not start on a later Flask-Caching.
PACKAGES = ("apache-superset==6.1.0", "rich", "cachetools", "flask-caching==2.3.1")
CONFIG = """
SECRET_KEY = "a-throwaway-key-for-a-throwaway-superset"
SQLALCHEMY_DATABASE_URI = "sqlite:///{folder}/superset.db"
PREVENT_UNSAFE_DB_CONNECTIONS = False
FAB_API_SWAGGER_UI = True
"""


class RealSuperset(SupersetFacts):
    def __init__(self, url, folder):
        self.url, self.folder = url, folder
        self.copy("superset.db", "seeded.db")

    def copy(self, source, target):
        with closing(sqlite3.connect(self.folder / source)) as a, closing(sqlite3.connect(self.folder / target)) as b:
            a.backup(b)

    def reset(self):
        self.copy("seeded.db", "superset.db")


def _install(folder):
    run_or_skip(sys.executable, "-m", "uv", "venv", "--quiet", "--python", sys.executable, folder / "venv")
    install = ["-m", "uv", "pip", "install", "--quiet", "--python", folder / "venv/bin/python", *PACKAGES]
    run_or_skip(sys.executable, *install, timeout=None)


@contextmanager
def running(folder: Path):
    python = cached_folder("-".join((*PACKAGES, sys.implementation.cache_tag)), _install) / "venv/bin/python"
    (folder / "config.py").write_text(CONFIG.format(folder=folder))
    settings = {"SUPERSET_CONFIG_PATH": str(folder / "config.py"), "SUPERSET_HOME": str(folder), "HOME": str(folder)}
    where = {"cwd": folder, "env": os.environ | settings}
    seeded = subprocess.run([python, Path(__file__).with_name("superset_seed.py")], capture_output=True, **where)
    assert seeded.returncode == 0, seeded.stderr.decode()[-3000:]
    with socket.create_server(("127.0.0.1", 0)) as listener, open(folder / "server.log", "w") as log:
        command = [python, "-m", "gunicorn", "--threads", "2", "--bind", f"fd://{listener.fileno()}"]
        server = subprocess.Popen(
            [*command, "superset.app:create_app()"], pass_fds=[listener.fileno()], stdout=log, stderr=log, **where
        )
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health", timeout=120).close()
            yield RealSuperset(url, folder)
        finally:
            server.terminate()
            server.wait()
