from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal

from scripts.examples import ROOT
from tests.manual.machine import Machine
from tests.manual.reader import Reader
from tests.setup.conftest import no_probe  # noqa: F401


@pytest.fixture
def reader(request, tmp_path, monkeypatch, no_probe):  # noqa: F811
    machine = Machine(tmp_path.resolve() / "home", monkeypatch)
    with start_blocking_portal() as portal, ExitStack() as stack:
        yield Reader(ROOT / request.param, machine, stack, portal)
