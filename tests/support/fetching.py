"""What tests fetch from package registries, into one cache. A test whose fetch fails skips, with the reason."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

# Not under the home folder: the account that runs a server for root could not reach it there.
CACHE = Path(tempfile.gettempdir(), f"grantline-test-cache-{os.getuid()}")
# Without a network, only the first test that needs a thing waits to learn that it cannot be had.
_RETRY_AFTER = 600

_INSTALL = """
import asyncio, sys, rattler
async def main(package, prefix):
    records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
asyncio.run(main(*sys.argv[1:]))
"""


def cached_folder(name, fetch) -> Path:
    """The folder that `fetch(folder)` filled, in this process or another."""
    CACHE.mkdir(mode=0o755, exist_ok=True)
    if CACHE.stat().st_uid != os.getuid():
        pytest.skip(f"{CACHE} belongs to another user")
    folder = CACHE / re.sub(r"[^\w.-]", "_", name)
    failure = Path(f"{folder}.failed")
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (folder / ".done").exists():
            return folder
        if failure.exists() and time.time() - failure.stat().st_mtime < _RETRY_AFTER:
            pytest.skip(failure.read_text())
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            fetch(folder)
        except pytest.skip.Exception as skipped:
            failure.write_text(f"{name} could not be fetched (delete {failure} to try again): {skipped.msg}")
            pytest.skip(failure.read_text())
        (folder / ".done").touch()
    return folder


def run_or_skip(*command, timeout=150, **options):
    """The default is within a test's own time limit, so that a slow network skips the test and does not fail it."""
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options)
    except subprocess.TimeoutExpired:
        pytest.skip(f"{command[0]} took over {timeout} s")
    except OSError as error:
        pytest.skip(f"{command[0]} cannot be run: {error}")
    if done.returncode:
        pytest.skip(f"{command[0]} failed: {(done.stdout + done.stderr)[-500:]}")


def conda(package) -> Path:
    """The folder of this conda-forge package's programs."""

    def fetch(folder):
        run_or_skip(sys.executable, "-c", _INSTALL, package, folder)

    return cached_folder(f"conda-{package}", fetch) / "bin"
