"""Pinned npm packages, and a Node that runs them."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from tests.support.fetching import cached_folder, conda, run_or_skip


@cache
def node() -> str:
    """Version 22 or later."""
    found = shutil.which("node")
    if found and int(subprocess.check_output([found, "-p", "parseInt(process.versions.node)"])) >= 22:
        return found
    return str(conda("nodejs=24") / "node")


def npm(*arguments, cwd):
    """No package's scripts are run."""
    environment = os.environ | {"PATH": f"{Path(node()).parent}{os.pathsep}{os.environ['PATH']}"}
    run_or_skip("npm", *arguments, "--ignore-scripts", cwd=cwd, env=environment)


def package(name: str, version: str) -> Path:
    """The package's own folder, with its dependencies installed."""

    def fetch(folder):
        npm("install", "--no-audit", "--no-fund", "--prefix", ".", f"{name}@{version}", cwd=folder)

    return cached_folder(f"node-{name}-{version}", fetch) / "node_modules" / name
