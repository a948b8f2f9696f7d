import asyncio
import sys
from textwrap import dedent

import pytest

import grantline
from grantline.connectors.python.toolbox import definitions_of
from grantline.testing import check_contract
from tests.extending.conftest import GRANTED, pin
from tests.support.actions import approve
from tests.support.project import pages

MARKING = '''
from pathlib import Path
with Path(__file__).with_name("ran").open("a") as marks:
    marks.write("x")

@grantline.tool
def double(n: int) -> dict:
    """Doubles."""
    return {"n": 2 * n}
'''

TYPED = '''
import datetime as dt
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal, NotRequired, TypedDict
from msgspec import Meta, Struct
from grantline import tool

MOST = 10
Sku = Annotated[str, Meta(pattern="^[A-Z]+$", description="As printed.")]

class Size(Enum):
    SMALL = "s"
    LARGE = "l"

class Note(TypedDict):
    text: str
    urgent: NotRequired[bool]

class Place(Struct, forbid_unknown_fields=True):
    city: str

@dataclass
class Line:
    sku: Sku
    price: Decimal
    tags: list[str] = field(default_factory=list)

@tool
async def quote(lines: list[Line], on: dt.date, to: "Place", note: Note | None = None, *, size: Size = Size.SMALL,
                n: Annotated[int, Meta(ge=-1, le=MOST)] = 1, way: Literal["air", "sea"] = "sea",
                extra: dict[str, float] | None = None) -> dict:
    """Quotes."""
    return {"total": sum(line.price for line in lines), "day": on.strftime("%A"), "size": size.name, "to": to.city}
'''


async def test_a_file_is_first_run_by_a_call_and_only_once(setup, project):
    await setup(MARKING)
    async with project.open() as gateway:
        assert len(await gateway.capabilities()) == 1 and not (project.folder / "ran").exists()
        results = await asyncio.gather(*(gateway.invoke("py.double", {"n": n}) for n in range(5)))
    assert [each.items[0].fields["n"] for each in results] == [0, 2, 4, 6, 8]
    assert results[0].items[0].evidence_url_or_path == "tools.py:7"
    assert (project.folder / "ran").read_text() == "x"


async def test_a_changed_file_is_run_by_nothing_until_it_is_pinned(setup, project):
    await setup(MARKING)
    file = project.folder / "tools.py"
    file.write_text(file.read_text().replace("2 * n", "3 * n"))
    async with project.open() as gateway:
        assert (await gateway.invoke("py.double", {"n": 1})).error.code == "definition_changed"
    assert "has changed since it was pinned" in project.run("check").stdout
    assert "changed py.double" in project.run("pin", input="n\n").stdout
    project.pin()
    assert not (project.folder / "ran").exists()
    assert project.json("call", "py.double", '{"n": 1}')["items"][0]["fields"] == {"n": 3}


async def test_other_line_endings_and_a_bom_are_no_change(setup, project):
    await setup(MARKING)
    file = project.folder / "tools.py"
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    async with project.open() as gateway:
        assert (await gateway.invoke("py.double", {"n": 1})).ok


async def test_arguments_arrive_as_their_types(setup, project):
    await setup(TYPED)
    given = {"lines": [{"sku": "A", "price": "4.50"}], "on": "2027-01-02", "to": {"city": "Oslo"}, "size": "l"}
    async with project.open() as gateway:
        result = await gateway.invoke("py.quote", given | {"note": None})
        assert result.items[0].fields == {"total": "4.50", "day": "Saturday", "size": "LARGE", "to": "Oslo"}
        for wrong in ({"on": "soon"}, {"n": 11}, {"way": "rail"}, {"lines": [{"sku": "a", "price": "1"}]}, {"x": 1}):
            assert (await gateway.invoke("py.quote", given | wrong)).error.code == "invalid_arguments", wrong


async def test_reading_a_file_gives_the_schema_that_running_it_would(setup):
    pinned = (await setup(TYPED)).pins["py"]["quote"].definition["arguments"]
    exec(TYPED, ran := {"__name__": __name__})
    live = definitions_of([ran["quote"]])["quote"]["arguments"]
    live["properties"]["lines"]["items"]["additionalProperties"] = False  # a dataclass would drop a misspelt key
    assert pinned == live


async def test_a_bad_function_is_named_and_stops_no_other(setup, project):
    found = await setup(f'''{MARKING}
@grantline.tool
def untyped(n):
    """x"""
@grantline.tool
def silent(n: int): ...
@grantline.tool
def foreign(n: Path):
    """x"""
@grantline.tool
def sly(n: open(__file__ + ".ran", "w")):
    """x"""
@grantline.tool
def starred(*n: int):
    """x"""
def private(n: int):
    """x"""
''')
    notes = {change.tool: change.note for change in found.changes}
    assert notes.pop("double") is None and notes.keys() == {"untyped", "silent", "foreign", "sly", "starred"}
    assert all("tools.py:" in note for note in notes.values())
    assert sorted(each.name for each in project.folder.iterdir()) == ["grantline.lock", "grantline.toml", "tools.py"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("import absent_thing", "ModuleNotFoundError for `absent_thing` at tools.py:2"),
        ("raise SystemExit(3)", "SystemExit at tools.py:2"),
    ],
)
async def test_a_file_that_fails_to_import_stops_only_its_resource(setup, project, line, said):
    await setup(line + MARKING, more=f'[resources.log]\nkind = "audit"\n{GRANTED}')
    async with project.open() as gateway:
        assert said in (await gateway.invoke("py.double", {"n": 1})).error.message
        assert (await gateway.invoke("audit.query_trace")).ok


async def test_a_syntax_error_names_its_line(setup):
    assert "resources.py.path: tools.py:3 is not valid Python" in (await setup("\ndef f(:")).failures["py"]


async def test_failures_hide_their_text_and_a_write_that_raised_is_not_called_undone(setup, project):
    code = '''
        @grantline.tool
        def look(n: int):
            """x"""
            if n == 1:
                raise grantline.CallError("not_found", "No such shelf.")
            if n == 2:
                return object()
            raise (SystemExit if n == 3 else StopIteration if n == 4 else KeyError)("canary")
        @grantline.tool
        def move():
            """x"""
            raise OSError("canary")
    '''
    await setup(code, 'look = "R0", move = "R2"', "timeout = 5")
    async with project.open() as gateway:
        errors = [(await gateway.invoke("py.look", {"n": n})).error for n in range(5)]
        errors.append((await gateway.invoke("py.move")).error)
    assert [each.code for each in errors] == [
        "source_rejected",
        "not_found",
        *["source_rejected"] * 3,
        "outcome_unknown",
    ]
    assert errors[0].message == "`look` raised KeyError at tools.py:10." and "canary" not in str(errors)


async def test_lists_and_generators_are_paged(setup, project):
    await setup('''
        import itertools
        from collections.abc import AsyncIterator
        @grantline.tool
        def listed() -> list[dict]:
            """x"""
            return [{"id": n} for n in range(5)]
        @grantline.tool
        async def streamed() -> AsyncIterator[dict]:
            """x"""
            for n in range(5):
                yield {"id": n}
        @grantline.tool
        def endless():
            """x"""
            return itertools.count()
        @grantline.tool
        def top(limit: int = 2) -> list[int]:
            """x"""
            return list(range(limit))
    ''')
    async with project.open() as gateway:
        for name in ("py.listed", "py.streamed"):
            found = await pages(gateway, name, {"limit": 2})
            assert [[item.object_id for item in page.items] for page in found] == [["0", "1"], ["2", "3"], ["4"]]
        assert (await gateway.invoke("py.endless")).page.truncated
        assert len((await gateway.invoke("py.top", {"limit": 70})).items) == 70


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        ("Optional[list[int]]", "[0, 1, 2]"),
        ("Union[None, list[int]]", "[0, 1, 2]"),
        ("Annotated[list[int], 'ids']", "[0, 1, 2]"),
        ("Rows", "[0, 1, 2]"),
        ("Sequence[int]", "range(3)"),
        ("Iterable[int]", "{n: n for n in range(3)}.values()"),
    ],
)
async def test_a_list_is_paged_however_it_is_spelt(setup, project, annotation, value):
    await setup(f'''
        from typing import Annotated, Iterable, Optional, Sequence, Union
        Rows = list[int]
        @grantline.tool
        def listed() -> {annotation}:
            """x"""
            return {value}
    ''')
    async with project.open() as gateway:
        found = await pages(gateway, "py.listed", {"limit": 2})
    assert [[item.fields["value"] for item in page.items] for page in found] == [[0, 1], [2]]


async def test_a_function_is_given_its_caller_and_credential_which_no_agent_can_name(setup, project):
    code = '''
        @grantline.tool
        def who(call: grantline.Call, key: grantline.Secret) -> dict:
            """x"""
            return {"user": call.principal.user, "length": len(key.reveal()), "slip": key.reveal()}
    '''
    await setup(code, more=f'credentials.key = {{ file = "{project.secret("key", "k3y-9f8e7d6c5b")}" }}')
    async with project.open() as gateway:
        assert (await gateway.invoke("py.who")).items[0].fields == {
            "user": "owner",
            "length": 14,
            "slip": "[REDACTED:secret]",
        }
        assert (await gateway.invoke("py.who", {"key": "x"})).error.code == "invalid_arguments"


async def test_a_function_that_blocks_holds_up_no_other_call(setup, project):
    await setup(
        MARKING + '@grantline.tool\ndef hang():\n    """x"""\n    __import__("time").sleep(2)', more="timeout = 0.5"
    )
    async with project.open() as gateway:
        hanging = asyncio.create_task(gateway.invoke("py.hang"))
        assert (await gateway.invoke("py.double", {"n": 1})).ok and not hanging.done()
        assert (await hanging).error.code == "timeout"


async def test_a_plugin_is_pinned_and_guarded_like_a_file(project, install):
    code = "import grantline\nfrom . import FACTOR" + MARKING.replace("2 * n", "FACTOR * n")
    package = install("[grantline.tools]\nacme = acme.tools", __init__="FACTOR = 5", tools=code)
    project.configure(f'[resources.py]\nkind = "python"\nplugin = "acme"\n{GRANTED}tools.double = "R0"')
    await pin(project)
    (package / "tools.py").write_text(code + "# changed")
    async with project.open() as gateway:
        assert (await gateway.invoke("py.double", {"n": 1})).error.code == "definition_changed"
        assert "acme" not in sys.modules
        (package / "tools.py").write_text(code)
        assert (await gateway.invoke("py.double", {"n": 1})).items[0].fields == {"n": 5}


async def test_a_programs_own_function_is_pinned_held_and_run_after_approval_elsewhere(project):
    paid = []

    @grantline.tool
    def pay(amount: int) -> None:
        """Pays."""
        paid.append(amount)

    project.configure(f'[resources.app]\nkind = "python"\n{GRANTED}tools.pay = "R4"')
    async with grantline.Gateway.open(project.config, tools={"app": [pay]}) as gateway:
        assert (await gateway.invoke("app.pay", {"amount": 5})).error.code == "unknown_capability"
    grantline.Gateway.pin(project.config, tools={"app": [pay]})
    assert (await pin(project)).changes == []
    async with grantline.Gateway.open(project.config, tools={"app": [pay]}) as gateway:
        held = await gateway.invoke("app.pay", {"amount": 5})
        assert (await approve(project, held.action.id))["state"] == "approved" and paid == []
        assert (await gateway.invoke("app.pay", {"amount": 5})).ok and paid == [5]

    pay.__doc__ = "Pays, and more."
    async with grantline.Gateway.open(project.config, tools={"app": [pay]}) as gateway:
        await approve(project, (await gateway.invoke("app.pay", {"amount": 6})).action.id)
        assert (await gateway.invoke("app.pay", {"amount": 6})).error.code == "definition_changed" and paid == [5]
    with pytest.raises(grantline.ConfigError, match=r"resources\.ap:"):
        grantline.Gateway.pin(project.config, tools={"ap": [pay]})


async def test_a_new_pin_of_the_code_cancels_what_waited(setup, project):
    await setup(MARKING, 'double = "R3"')
    async with project.open() as gateway:
        held = await gateway.invoke("py.double", {"n": 1})
    await setup(MARKING.replace("2 * n", "3 * n"), 'double = "R3"')
    with pytest.raises(grantline.CallError, match="changed"):
        await approve(project, held.action.id)


async def test_it_keeps_the_contract(setup, project):
    await setup(
        MARKING
        + dedent('''
        @grantline.tool
        def words(text: str) -> list[str]:
            """x"""
            return text.split()
    '''),
        'double = "R4", words = "R0"',
    )
    await check_contract(project.config, "py", {"py.double": {"n": 1}, "py.words": {"text": "a b c"}})
