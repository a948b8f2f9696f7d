import pytest

from tests.support.inside import inside
from tests.support.probe import calls, probe
from tests.support.repository import Repository

DEV = '[users.dev1]\norganisation = "shop"\ndepartments = ["payments"]\nroles = ["developer"]\n'


def role(settings='resources = ["*"]'):
    return f"{DEV}[roles.developer]\n{settings}\n"


@pytest.mark.parametrize(
    ("settings", "granted"),
    [
        ('resources = ["pro*"]\ncapabilities = ["probe.*"]\nenvironments = ["production"]\nprojects = ["shop"]', True),
        ("resources = []", False),
        ('resources = ["other"]', False),
        ('resources = ["*"]\ncapabilities = ["probe.note"]', False),
        ('resources = ["*"]\nenvironments = ["test"]', False),
        ('resources = ["*"]\nprojects = ["another"]', False),
    ],
)
async def test_a_role_grants_only_what_it_names(project, settings, granted):
    async with inside(project, probe() + probe("other", allow=None) + role(settings)) as gateway:
        agent = await gateway.agent("dev1")
        assert (await agent.code("probe.read") == "ok", "probe.read" in await agent.tools()) == (granted, granted)
    assert len(calls(project)) == granted


@pytest.mark.parametrize(
    ("limit", "granted"),
    [
        ('departments = ["payments", "hr"]', True),
        ('departments = ["hr"]', False),
        ("departments = []", False),
        ('scopes = ["orders"]', True),
        ('scopes = ["salaries"]', False),
    ],
)
async def test_departments_and_scopes_refuse_outsiders_even_at_r0(project, limit, granted):
    async with inside(project, probe(extra=limit) + role('resources = ["*"]\nscopes = ["orders"]')) as gateway:
        assert (await (await gateway.agent("dev1")).code("probe.read") == "ok") is granted
        assert await (await gateway.agent()).code("probe.read") == "ok"


async def test_above_r0_a_user_needs_their_own_credential_or_one_that_is_shared_on_purpose(project):
    project.secret("keys/dev1", "the-key-of-dev1")
    shared = f'credential = {{ file = "{project.secret("team", "the-key-of-the-team")}" }}'
    toml = (
        probe("own", 'credential = { file = "../keys/{user}" }')
        + probe("implicit", shared)
        + probe("explicit", shared + '\nshared_credential = true\nscopes = ["orders"]')
        + role('resources = ["*"]\nmax_risk = "R2"\nscopes = ["orders"]')
    )
    async with inside(project, toml) as gateway:
        agent = await gateway.agent("dev1")
        tools = await agent.tools()
        results = [await agent.call("probe.restricted", {"resource": name}) for name in ("own", "explicit")]

    assert tools["probe.read"]["resources"] == ["own", "implicit", "explicit"]
    assert tools["probe.restricted"]["resources"] == tools["probe.note"]["resources"] == ["own", "explicit"]
    assert [each["credential"] for each in calls(project)] == ["the-key-of-dev1", "the-key-of-the-team"]
    assert [each.source.visible_because.split(", with ")[1] for each in results] == [
        "the user's own credential",
        "a shared credential",
    ]


async def test_what_is_hidden_cannot_be_told_from_what_does_not_exist(project):
    audit = '[resources.log]\nkind = "audit"\naccess = "both"\nallow = ["read"]\n'
    people = audit + role('resources = ["log", "open"]\nmax_risk = "R1"\ncapabilities = ["audit.*", "probe.read"]')

    async def seen(toml):
        async with inside(project, probe("open", allow='["read"]') + toml + people) as gateway:
            agent = await gateway.agent("dev1")
            attempts = [("probe.read", {"resource": "secret"}), ("probe_gather", {"text": 5}), ("probe.gathr", {})]
            results = [await agent.call(*attempt) for attempt in attempts]
            traces = [await agent.call("audit.query_trace", {"audit_ref": each.audit_ref}) for each in results]
            by_name = await agent.call("audit.query_trace", {"capability": "probe.gather"})
        recorded = [sorted(trace.items[0].fields["record"]) for trace in traces]
        return [(each.capability, each.error) for each in results], recorded, by_name.items

    assert await seen(probe("secret") + probe("all", 'sources = ["open"]')) == await seen("")


async def test_the_ledger_keeps_the_real_reason_and_shows_others_records_only_to_auditors(project):
    audit = '[resources.log]\nkind = "audit"\naccess = "both"\nallow = ["read"]\n'
    auditor = '[users.auditor]\nroles = ["developer"]\nscopes = ["audit"]\n'
    async with inside(project, probe() + audit + auditor + role('resources = ["*"]\nmax_risk = "R1"')) as gateway:
        agents = {user: await gateway.agent(user) for user in ("dev1", "auditor")}
        await agents["dev1"].call("probe.pay")
        await agents["auditor"].call("probe.read")

        async def users_seen(reader, **filters):
            found = await agents[reader].call("audit.query_trace", filters)
            return {item.fields["record"]["user"] for item in found.items}

        assert await users_seen("dev1") == {"dev1"}
        assert await users_seen("dev1", user="auditor") == set()
        assert await users_seen("auditor") == {"owner", "dev1", "auditor"}
        (refusal,) = await gateway.records(capability="probe.pay")
    assert (refusal["verdict"], refusal["rule"], refusal["organisation"]) == ("deny", "roles", "shop")


async def test_a_hidden_field_is_gone_from_items_summaries_and_the_list_of_fields(project):
    async with inside(project, probe() + role('resources = ["*"]\nhide = ["author"]')) as gateway:
        hidden, whole = [await (await gateway.agent(user)).call("probe.read") for user in ("dev1", "owner")]

    assert (hidden.items[0].summary, hidden.source.raw_fields_allowed_for_current_user) == ("thing-0", ["text"])
    assert (hidden.items[0].fields, whole.items[0].fields["author"]) == ({"text": "hello"}, "the-author")


async def test_what_was_masked_in_a_hidden_field_is_not_told(project):
    Repository(project.folder / "repo").commit({"f": "url = postgres://shop:Zq8xv7Lm2kPw@db/shop\n"})
    repo = '[resources.repo]\nkind = "git"\npath = "repo"\naccess = "both"\nallow = ["read"]\n'
    async with inside(project, repo + role('resources = ["*"]\nhide = ["text"]')) as gateway:
        agents = [await gateway.agent(user) for user in ("dev1", "owner")]
        hidden, whole = [await agent.call("code.read_file", {"path": "f"}) for agent in agents]

    assert hidden.ok and (hidden.redactions, [each.field for each in whole.redactions]) == ([], ["items.0.fields.text"])


async def test_a_receipt_reveals_no_field_that_a_role_hides(project):
    resource = probe(extra='reveal = ["result", "summary"]\ncredential = { file = "../{user}" }')
    for user in ("dev1", "owner"):
        project.secret(user, f"the-token-of-{user}")
    async with inside(project, resource + role('resources = ["*"]\nmax_risk = "R2"\nhide = ["author"]')) as gateway:
        hidden, whole = [await (await gateway.agent(user)).call("probe.note") for user in ("dev1", "owner")]

    assert hidden.items[0].fields["result"]["text"] == "hello"
    assert ("the-author" in str(hidden.to_dict()), "the-author" in str(whole.to_dict())) == (False, True)


async def test_object_limits_hold_for_search_and_for_fetch_alike(project):
    Repository(project.folder).commit({"src/a.py": "needle\n", "hr/b.py": "needle\n"})
    repo = '[resources.repo]\nkind = "git"\npath = "."\naccess = "both"\nallow = ["read"]\n'
    async with inside(project, repo + role('resources = ["*"]\nobjects = { repo = ["src/**"] }')) as gateway:
        limited, owner = await gateway.agent("dev1"), await gateway.agent()
        for agent, paths in ((owner, ["hr/b.py", "src/a.py"]), (limited, ["src/a.py"])):
            assert [item.object_id for item in (await agent.call("code.search", {"query": "needle"})).items] == paths
            assert (await agent.call("code.read_file", {"path": "hr/b.py"})).ok is (agent is owner)


async def test_a_resource_built_on_others_reads_only_those_open_to_the_caller(project):
    toml = (
        probe("a")
        + probe("b")
        + probe("all", 'sources = ["a", "b"]')
        + role('resources = ["a", "all"]\nhide = ["author"]')
    )
    async with inside(project, toml) as gateway:
        limited, whole = [await (await gateway.agent(user)).call("probe.gather") for user in ("dev1", "owner")]

    assert [(item.source.resource, item.fields) for item in limited.items] == [("a", {"text": "hello"})]
    assert [item.source.resource for item in whole.items] == ["a", "b"]
