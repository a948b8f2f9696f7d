import asyncio
import json

import pytest

from tests.openapi.store import DOCUMENT, TEXT, document, operation, parameter

YAML = """\
openapi: 3.1.0
paths:
  /orders:
    get:
      summary: 订单
      parameters:
        - {name: on, in: query, schema: {type: [string, "null"], enum: [yes, no, 12:30, 2024-01-01, 010]}}
      responses:
        200: {content: {application/json: {schema: {type: array}}}}
"""


def notes(found):
    return {change.tool: change.note for change in found.changes}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_yaml_is_read_as_openapi_means_it_however_it_was_saved(setup, project, encoding):
    await setup('get_orders = "R0"', document=YAML.replace("\n", "\r\n").encode(encoding))
    async with project.open() as gateway:
        (listed,) = await gateway.capabilities()
        assert (await gateway.invoke("api.get_orders", {"on": "no"})).ok
    assert listed["description"] == "订单"
    assert listed["input_schema"]["properties"]["on"]["enum"] == ["yes", "no", "12:30", "2024-01-01", "010"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{\n"openapi": "3.0.0",\n"paths": {,}}', "not valid JSON, at line 3"),
        (b"openapi: 3.0.0\npaths:\n\t- x", "not valid YAML, at line 3"),
        (b"<html>Sign in</html>", "is not an OpenAPI"),
        (b"", "is not an OpenAPI"),
        (b"openapi: 3.0.0", "has no `paths`"),
        (b"a: !!python/object/apply:os.getcwd []", "not valid YAML, at line 1"),
        (b"a: " + b"[" * 500, "nested too deeply"),
        (b'{"a":' * 100_000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_document_is_named_and_the_old_pins_still_serve(setup, project, content, said):
    await setup('getOrder = "R0"')
    found = await setup('getOrder = "R0"', document=content)
    assert found.failures["api"].startswith("resources.api.document: api.spec") and said in found.failures["api"]
    async with project.open() as gateway:
        assert (await gateway.invoke("api.getOrder", {"id": "1"})).ok


async def test_a_bad_operation_disables_only_itself(setup, project, store):
    def body(name, schema):
        return {"post": operation(name, body=schema)}

    def link(name):
        return {"$ref": f"#/components/schemas/{name}"}

    doubling = {f"S{n}": {"properties": {"a": link(f"S{n + 1}"), "b": link(f"S{n + 1}")}} for n in range(40)}
    upload = {"content": {"multipart/form-data": {}}}
    paths = {
        "/orders": {"get": operation("good")},
        "/a": body("remote", {"$ref": f"{store.url}/v1/spec#/x"}),
        "/b": body("dangling", link("Nothing")),
        "/c": body("circle", link("Circle")),
        "/d": body("endless", link("S0")),
        "/e": body("invalid", {"properties": {"x": {"type": "text"}}}),
        "/f": {"post": {"operationId": "upload", "requestBody": upload}},
        "/g": {"get": {"operationId": "misshapen", "parameters": [7]}},
        "/h/{id}": {"get": operation("undeclared")},
        "@elsewhere.example/i": {"get": operation("host")},
        "/../j": {"get": operation("climbs")},
        "/k": {"get": operation("twin/a"), "put": operation("twin_a")},
        "/l": None,
    }
    spec = document(paths, Circle=link("Circle"), S40=TEXT, **doubling)
    found = await setup(
        '"*" = "R2"\ngood = "R0"\ngoood = "R0"\nown = { risk = "R1", call = "GET /log" }', document=spec
    )

    said = notes(found)
    assert said.pop("good") is None
    assert "Did you mean `good`?" in said.pop("goood")
    assert len(said) == 12 and all("In the document, at `paths." in note for note in said.values())
    assert "leaves the document" in said["remote"] and store.requests == []
    async with project.open() as gateway:
        assert [each["id"] for each in await gateway.capabilities()] == ["api.good", "api.own"]


async def test_a_documents_servers_are_ignored(setup, project, store):
    spec = DOCUMENT | {"servers": [{"url": f"{store.url}/other"}]}
    await setup('getOrder = "R0"', document=spec)
    async with project.open() as gateway:
        assert (await gateway.invoke("api.getOrder", {"id": "1"})).ok


async def test_a_document_behind_the_apis_own_login_is_fetched(setup, project, store):
    settings = f'document = "{store.url}/v1/spec"\ncredential = {{ file = "{project.secret("key", "k3y-9f8e7d6c")}" }}'
    assert notes(await setup('getOrder = "R0"', settings, None)) == {"getOrder": None}


async def test_check_names_the_operations_to_choose_from_and_then_any_drift(setup, project):
    await setup("")
    assert "listOrders, createOrder" in (await asyncio.to_thread(project.run, "check")).stdout
    await setup('getOrder = "R0"')
    changed = document({"/orders/{id}": {"get": operation("getOrder", parameter("id", "path"), parameter("sudo"))}})
    (project.folder / "api.spec").write_text(json.dumps(changed))
    assert "differ in: getOrder" in (await asyncio.to_thread(project.run, "check")).stdout


@pytest.mark.parametrize("keyword", ["allOf", "oneOf", "anyOf"])
@pytest.mark.parametrize(("name", "good", "bad"), [("State", "open", "ajar"), ("Owner", {"id": "a"}, {"id": 1})])
async def test_a_nullable_reference_takes_null_and_keeps_its_other_rules(setup, project, keyword, name, good, bad):
    field = {"nullable": True, keyword: [{"$ref": f"#/components/schemas/{name}"}]}
    spec = document(
        {"/orders": {"post": operation("create", body={"properties": {"field": field}})}},
        State=TEXT | {"enum": ["open"]},
        Owner={"type": "object", "properties": {"id": TEXT}},
    )
    await setup('create = "R2"', document=spec)
    async with project.open() as gateway:
        assert (await gateway.invoke("api.create", {"field": None})).ok
        assert (await gateway.invoke("api.create", {"field": good})).ok
        assert (await gateway.invoke("api.create", {"field": bad})).error.code == "invalid_arguments"


@pytest.mark.parametrize("demand", [{"required": ["id", "name"]}, {"required": ["id", "name"], "minProperties": 1}])
async def test_a_read_only_property_is_not_asked_for_whichever_part_requires_it(setup, project, demand):
    field = {"allOf": [{"$ref": "#/components/schemas/Owner"}, demand]}
    spec = document(
        {"/orders": {"post": operation("create", body={"properties": {"field": field}})}},
        Owner={"allOf": [{"$ref": "#/components/schemas/Stored"}], "properties": {"name": TEXT}},
        Stored={"type": "object", "properties": {"id": TEXT | {"readOnly": True}}},
    )
    await setup('create = "R2"', document=spec)
    async with project.open() as gateway:
        assert (await gateway.invoke("api.create", {"field": {"name": "a"}})).ok
        assert (await gateway.invoke("api.create", {"field": {}})).error.code == "invalid_arguments"
