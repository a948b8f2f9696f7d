import os
import time

import pytest
from hypothesis import settings

from tests.support import loopback
from tests.support.project import Project

loopback.install()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")

# A zone that is not UTC shows any time that is shifted in transit.
os.environ["TZ"] = "Asia/Kathmandu"
time.tzset()


@pytest.fixture(autouse=True)
def stays_on_loopback():
    yield
    assert not loopback.take_attempts(), "the test reached beyond loopback"


@pytest.fixture(autouse=True)
def own_environment(tmp_path, monkeypatch):
    for name in ("GRANTLINE_CONFIG", "GRANTLINE_TOKEN_FILE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GRANTLINE_STATE_DIR", str(tmp_path / "state"))


@pytest.fixture
def project(tmp_path):
    (tmp_path / "shop").mkdir()
    return Project(tmp_path / "shop", tmp_path / "state")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {report.longrepr}"
    return report
