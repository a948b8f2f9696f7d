import asyncio
from contextlib import asynccontextmanager
from itertools import count
from typing import TypedDict

import pytest

from grantline import Item
from grantline.config.settings import ResourceSettings
from grantline.connectors.api import Connector, Found, Offer
from grantline.contract.capability import Arguments, Capability, Paging
from grantline.testing import check_contract, register
from tests.extending.conftest import GRANTED
from tests.support.repository import Repository


class Asked(Arguments, kw_only=True):
    text: str


class Fields(TypedDict):
    n: int


def faulty(fault):
    numbers, tasks = count(), []

    @asynccontextmanager
    async def open(settings, context):
        if fault == "leak":
            tasks.append(asyncio.create_task(asyncio.sleep(5)))
        yield None

    async def listed(client, asked, call):
        if fault == "crash":
            asked.text[0]
        start = call.position or 0
        end = 3 if fault == "limit" else min(3, start + call.limit)
        items = [
            Item(
                object_type="thing",
                object_id=str(next(numbers) if fault == "unstable" else n),
                updated_at=None,
                evidence_url_or_path=None if fault == "evidence" else "here",
                summary="",
                fields={"n": "1" if fault == "type" else n} | ({"more": 1} if fault == "undeclared" else {}),
            )
            for n in range(start, end)
        ]
        return Found(items, None if end == 3 or fault == "cut" else start if fault == "endless" else end)

    capability = Capability(id="things.list", description="Lists.", arguments=Asked, fields=Fields, paging=Paging())
    return Connector(version="1", settings=ResourceSettings, open=open, offers=lambda *_: [Offer(capability, listed)])


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("crash", "crashed on text=''"),
        ("limit", "more items than `limit`"),
        ("cut", "do not add up"),
        ("endless", "do not end"),
        ("unstable", "other items the second time"),
        ("evidence", "no `evidence_url_or_path`"),
        ("type", "does not fit its schema at items.0.fields.n"),
        ("undeclared", "`more` is not among its declared fields"),
        ("leak", "still running"),
    ],
)
async def test_the_suite_catches_each_fault(project, fault, said):
    register("things", faulty(fault))
    project.configure(f'[resources.things]\nkind = "things"\n{GRANTED}')
    with pytest.raises(AssertionError, match=said):
        await check_contract(project.config, "things", {"things.list": {"text": "a"}})


async def test_a_sound_connector_passes_but_not_without_examples_and_leaves_no_state(project):
    register("things", faulty(None))
    project.configure(f'[resources.things]\nkind = "things"\n{GRANTED}')
    await check_contract(project.config, "things", {"things.list": {"text": "a"}})
    with pytest.raises(AssertionError, match="no example"):
        await check_contract(project.config, "things", {})
    with pytest.raises(AssertionError, match="Did you mean `things`"):
        await check_contract(project.config, "thing", {})
    assert not project.state.exists()


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("\nimport absent_thing", "ModuleNotFoundError at plug.py:2"),
        ("def (", "SyntaxError at plug.py:1"),
        ("connector = 7", "is not a `Connector`"),
    ],
)
def test_a_plugin_that_does_not_load_stops_only_its_resources_and_its_credential_stays_masked(
    project, install, code, said
):
    install("[grantline.connectors]\nacme = acme.plug:connector", plug=code)
    key = project.secret("key", "plain-words-only")
    project.configure(
        f'[resources.acme]\nkind = "acme"\nboards = ["a"]\ncredential = {{ file = "{key}" }}\n{GRANTED}'
        f'[resources.repo]\nkind = "git"\npath = "repo"\n{GRANTED}'
        '[[rules]]\neffect = "deny"\ncapabilities = ["acme.drop"]'
    )
    Repository(project.folder / "repo").commit({"a.txt": "plain-words-only"})
    assert (
        project.json("call", "code.read_file", '{"path": "a.txt"}')["items"][0]["fields"]["text"] == "[REDACTED:secret]"
    )
    assert said in project.run("check").stdout


async def test_a_connector_whose_offers_raise_stops_only_its_resources(project):
    register("things", Connector(version="1", settings=ResourceSettings, open=None, offers=lambda *_: 1 / 0))
    project.configure(f'[resources.things]\nkind = "things"\n{GRANTED}[resources.log]\nkind = "audit"\n{GRANTED}')
    async with project.open() as gateway:
        assert (await gateway.invoke("audit.query_trace")).ok
        assert "ZeroDivisionError at test_contract.py" in (await gateway.explain("things"))["reason"]
