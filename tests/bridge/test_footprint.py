import sys
import tomllib
from importlib.metadata import requires
from pathlib import Path

import psutil
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.bridge.copilot import DIAGNOSE, GET, NEW, TARGET
from tests.support.bridge import conversing

MB = 1_000_000
NOT_FOR_THE_BRIDGE = (
    *(f"grantline.{part}" for part in ("store", "gateway", "connectors", "policy")),
    *("sqlite3", "_sqlite3", "asyncpg", "asyncmy", "psycopg", "sqlglot", "re2"),
)
LISTING_MODULES = """
import atexit, sys
from grantline.surfaces.cli import main
atexit.register(lambda path=sys.argv.pop(1): open(path, "w").write(" ".join(sys.modules)))
main()
"""


async def test_a_bridge_at_work_has_imported_no_store_driver_or_connector(files, tmp_path):
    async with conversing([sys.executable, "-c", LISTING_MODULES, tmp_path / "modules", *files.command[3:]]) as bridge:
        assert "result" in await bridge.call(DIAGNOSE, NEW)

    modules = (tmp_path / "modules").read_text().split()
    assert "grantline.surfaces.bridge.gateway" in modules
    assert [name for name in modules if name.startswith(NOT_FOR_THE_BRIDGE)] == []


def test_the_base_install_pulls_in_no_extra():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    pulled, pending = set(), [Requirement(each) for each in project["dependencies"]]
    while pending:
        requirement = pending.pop()
        for extra in ("", *requirement.extras):
            if (key := (canonicalize_name(requirement.name), extra)) not in pulled:
                pulled.add(key)
                needs = map(Requirement, requires(requirement.name) or ())
                pending += [need for need in needs if not need.marker or need.marker.evaluate({"extra": extra})]

    extras = [each for name, listed in project["optional-dependencies"].items() if name != "dev" for each in listed]
    optional = {canonicalize_name(Requirement(each).name) for each in extras}
    assert {"asyncpg", "asyncmy"} <= optional
    assert ("pydantic", "") in pulled
    assert optional & {name for name, _ in pulled} == set()


@pytest.mark.parametrize("calls", [2000, pytest.param(10_000, marks=[pytest.mark.slow, pytest.mark.timeout(600)])])
async def test_it_stays_under_90_mb_and_flat(files, calls):
    async with conversing(files.command) as bridge:
        process, sizes = psutil.Process(bridge.process.pid), []
        await bridge.call(DIAGNOSE, NEW)
        for _ in range(10):
            for _ in range(calls // 10):
                assert "result" in await bridge.call(GET, TARGET)
            sizes.append(process.memory_info().rss)

    assert max(sizes) < 90 * MB
    assert sizes[-1] - sizes[4] < 2 * MB  # the collector of Python 3.14 takes some 600 calls to settle
