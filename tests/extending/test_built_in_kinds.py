"""Every built-in kind passes the suite that `grantline.testing` gives to authors."""

import shutil
from importlib.metadata import distribution

import pytest

from grantline.testing import check_contract
from tests.bi.fakes import FakeMetabase, FakeSuperset
from tests.bi.world import ORDERS
from tests.bridge import copilot
from tests.browser.conftest import running
from tests.chat.fake_feishu import FakeFeishu, message
from tests.chat.fake_wecom import FakeWeCom
from tests.crm.fakes import ErpNextCrm, FakeHubSpot
from tests.db.shop import Shop
from tests.docs.shelf import card
from tests.docs_remote.fake_confluence import FakeCloud, FakeDataCenter
from tests.docs_remote.fake_feishu import FakeFeishuDocs
from tests.docs_remote.fake_notion import FakeNotion
from tests.extending.conftest import GRANTED, pin
from tests.finance.conftest import PAY, fill
from tests.finance.test_writes import CLAIM, RAISE
from tests.github.fake import EDITIONS, FakeGitHub
from tests.graph import shop
from tests.graph.conftest import write
from tests.graph.test_gitnexus import FILES, configure, stand_in
from tests.logs.standins import FakeLoki, FakeOpenSearch
from tests.logs.test_servers import STORY, Served
from tests.project.conftest import FAKES as TRACKERS
from tests.project.test_choerodon import id_of
from tests.reports.conftest import SAMPLES
from tests.support import chromium, upstream
from tests.support.faults import Rig
from tests.support.repository import Repository
from tests.support.tls import Authority

TRIED_HERE = set()
TRIED_WITH_THEIR_OWN_TESTS = {"openapi", "python"}


def tries(*kinds):
    TRIED_HERE.update(kinds)
    return lambda test: test


def each(*fakes):
    return pytest.mark.parametrize("vendor", fakes, ids=lambda fake: fake.__name__)


def of(family, **examples):
    return {f"{family}.{name}": arguments for name, arguments in examples.items()}


def on(project, fake, settings):
    Rig(project, fake, settings, read=None, secret=getattr(fake, "secret", Rig.secret)).open()


def local(project, kind, more="", **files):
    """The resource `source`, over a folder of that name."""
    (folder := project.folder / "source").mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    project.configure(f'[resources.source]\nkind = "{kind}"\npath = "source"\n{GRANTED}{more}')


async def first_id(project, name, arguments):
    async with project.open() as gateway:
        return {"id": (await gateway.invoke(name, arguments)).items[0].object_id}


async def passes(project, examples, resource="source"):
    """A vendor lists only part of its family, and the suite asks for an example of all that it lists."""
    async with project.open() as gateway:
        listed = {each["id"] for each in await gateway.capabilities()}
    await check_contract(project.config, resource, {name: examples[name] for name in examples if name in listed})


def test_no_kind_is_left_out():
    kinds = distribution("grantline").entry_points.select(group="grantline.connectors").names
    assert kinds == TRIED_HERE | TRIED_WITH_THEIR_OWN_TESTS


@tries("superset", "metabase")
@each(FakeSuperset, FakeMetabase)
async def test_bi_tools_pass(project, vendor):
    async with vendor() as fake:
        on(project, fake, f'{fake.settings}\nexports = "exports"')
        metric, chart = {"id": fake.metric}, {"id": ORDERS}
        reads = of("bi", search_dashboards={}, get_dashboard={"id": 1}, get_metric=metric, query_chart=chart)
        await passes(project, reads | of("bi", update_metric=metric | {"description": "Net"}, export_data=chart))


@tries("feishu", "wecom")
@each(FakeFeishu, FakeWeCom)
async def test_messengers_pass(project, vendor):
    async with vendor() as fake:
        chat, bob = fake.chat("team"), fake.person("bob")
        fake.history = [message(at, {"text": "Hello"}) for at in (1, 2)]
        on(project, fake, f'kind = "{fake.kind}"\n{fake.settings}\nchats = ["{chat}"]\npeople.owner = "{bob}"')
        examples = of(
            fake.kind,
            get_user={"id": bob},
            list_departments={},
            list_members={"department": fake.department(2)},
            list_messages={"chat": chat},
            get_approval={"id": "2027"},
            approve_task={"id": "2027"},
        )
        text = {"text": "Hello"}
        examples |= of(f"{fake.kind}.message", send=text | {"to": bob}, broadcast=text | {"chats": [chat]})
        await passes(project, examples)


@tries("erpnext", "hubspot")
@each(ErpNextCrm, FakeHubSpot)
async def test_crm_and_finance_systems_pass(project, vendor):
    async with vendor() as fake:
        if vendor is ErpNextCrm:
            fill(fake)
        on(project, fake, fake.settings)
        crm = of(
            "crm",
            search_accounts={},
            search_opportunities={},
            get_opportunity={"id": "1"},
            list_communications={"opportunity": "1"},
            update_opportunity_stage={"id": "1", "stage": "Contract sent"},
            create_contract={"account": "71", "terms": "Net 30"},
            send_email={"opportunity": "1", "to": ["bo@example.com"], "subject": "Hello", "text": "Hello"},
        )
        finance = of(
            "finance",
            get_budget={},
            search_expenses={},
            search_contracts={},
            search_invoices={"kind": "purchase"},
            submit_expense_draft=CLAIM,
            submit_expense={"id": "EXP-2"},
            create_payment=PAY[1],
            update_budget=RAISE,
        )
        await passes(project, crm | finance)


@tries("github")
@pytest.mark.parametrize("edition", EDITIONS)
async def test_github_passes(project, edition):
    async with FakeGitHub(edition) as fake:
        on(project, fake, 'kind = "github"\nrepositories = ["acme/shop"]')
        issue, pull = {"id": "acme/shop#1"}, {"id": "acme/shop#7"}
        examples = of(
            "github",
            search_repositories={},
            search_issues={},
            search_commits={"query": "fails"},
            get_issue=issue,
            get_pull_request=pull,
            list_ci_runs={},
            add_comment=issue | {"text": "Looking."},
            create_pull_request={"title": "Ship", "head": "fix"},
            trigger_deployment={"ref": "release/1", "environment": "staging"},
            merge_pull_request=pull,
        )
        await passes(project, {"github.pr.checks": pull} | examples)


@tries("jira", "linear", "zentao", "feishu_project", "choerodon")
@each(*TRACKERS)
async def test_trackers_pass(project, vendor):
    async with vendor() as fake:
        on(project, fake, f'kind = "{fake.kind}"\nprojects = ["{fake.projects["shop"]}"]\n{fake.more_settings}')
        if fake.kind == "jira":
            fake.oracle = None  # our cut of its description lacks the address of one comment, which an undo needs
        task = {"id": fake.task_id(fake.rows[1])}
        tasks = of(
            "project",
            search_tasks={},
            get_task=task,
            list_milestones={},
            add_comment=task | {"text": "Hello"},
            create_task={"title": "New", **fake.create_with},
            update_task=task | {"title": "Renamed"},
        )
        tests = of("tests", search_cases={}, list_plans={}, list_executions={})
        await passes(project, tasks | tests | of("tests", get_case={"id": id_of(1)}, get_execution={"id": id_of(2, 3)}))


def documents(id, draft):
    return of(
        "docs",
        search={"query": "refund"},
        get_document={"id": id},
        list_versions={"id": id},
        create_review_request={"id": id, "comment": "Look"},
        update_document={"id": id, "replace": "14 days", "text": "30 days"},
        publish_document={"id": draft},
    )


@tries("notion", "confluence", "feishu_docs")
@each(FakeNotion, FakeCloud, FakeDataCenter, FakeFeishuDocs)
async def test_wikis_pass(project, vendor):
    async with vendor() as fake:
        if fake.kind == "confluence":
            fake.pages[3].status = "draft"
        on(project, fake, f'kind = "{fake.kind}"\n{fake.settings}')
        await passes(project, documents(fake.id(1), fake.id(3)))


@tries("folder", "cards", "context")
async def test_documents_cards_and_their_context_pass(project):
    Repository(project.folder / "source").commit({"a.md": "# A\n\nRefunds take 14 days.\n", "b.md": "Refunds too.\n"})
    Repository(project.folder / "cards").commit({f"{name}.md": card(f"Refund {name}") for name in "cd"})
    local(
        project,
        "folder",
        f'[resources.cards]\nkind = "cards"\npath = "cards"\n{GRANTED}'
        f'[resources.context]\nkind = "context"\nsources = ["source", "cards"]\n{GRANTED}',
    )
    refund, one = {"query": "refund"}, {"id": "c.md"}
    await passes(project, of("knowledge_card", search=refund, get=one, reindex={}), "cards")
    await passes(project, of("context", search=refund, get_document=one, report_gap={"question": "Why?"}), "context")
    await passes(project, documents("a.md", "b.md"))


async def logs_pass(project, period, resource):
    line = await first_id(project, "logs.search", period)
    await passes(project, of("logs", search=period, summarize=period, get_context=line), resource)


@tries("opensearch", "loki")
@each(FakeOpenSearch, FakeLoki)
async def test_log_servers_pass(project, vendor):
    async with vendor() as fake:
        served = Served(project, fake)
        await served.load(STORY)
        served.open()
        await logs_pass(project, {"since": "2h"}, "app")


@tries("logfiles")
async def test_log_files_pass(project):
    lines = "2027-01-02T09:00:00Z ERROR refund 1\n2027-01-02T09:00:01Z INFO paid 2\n"
    local(project, "logfiles", **{"app.log": lines})
    await logs_pass(project, {"since": "2027-01-01", "until": "2027-01-03"}, "source")


@tries("git")
async def test_a_repository_passes(project):
    repository, file = Repository(project.folder / "source"), {"path": "a.py"}
    repository.commit({"a.py": "refund = 1\n", "b.py": "refund = 2\n"})
    repository.commit({"a.py": "refund = 3\nmore = 4\n"})
    local(project, "git")
    examples = of("code", search={"query": "refund"}, read_file=file, list_files={}, get_history={}, get_blame=file)
    await passes(project, examples | {"code.get_diff": {"base": "HEAD~1"}})


@tries("sql")
async def test_a_database_passes(project):
    database = await Shop("sqlite", None, project.folder / "shop.db").create()
    project.configure(
        f'[resources.source]\nkind = "sql"\nurl = "{database.url}"\nenvironment = "test"\ntables = ["*"]\n{GRANTED}'
    )
    table, sql = {"table": "depot"}, {"sql": "SELECT id FROM customer ORDER BY id LIMIT 5"}
    rows = table | {"rows": [{"address": "Dock 9"}]}
    await passes(project, of("db", list_tables={}, describe_table=table, query=sql, seed_rows=rows))


def graph(symbol):
    return of("graph", find_symbol={"name": symbol}, trace_calls={"symbol": symbol}, get_impact={"symbol": symbol})


@tries("codemap")
async def test_the_code_map_passes(project):
    logging = {"app/jobs.py": "import logging\ndef run(n):\n    logging.info('sent %s reminders by mail', n)\n"}
    write(Repository(project.folder / "source"), shop.API | shop.WEB | logging)
    local(project, "git", f'[resources.map]\nkind = "codemap"\nrepos = ["source"]\n{GRANTED}')
    links = of(
        "link",
        trace_route={"path": "/health"},
        trace_page={"path": "/shop/board"},
        trace_table={"table": "orders"},
        trace_log={"message": "sent 3 reminders by mail"},
    )
    await passes(project, graph("app/service.py:load") | links, "map")


@tries("gitnexus")
async def test_gitnexus_passes(project):
    configure(project, stand_in(project.folder / "api", Repository(project.folder / "api").commit(FILES)))
    await passes(project, graph("save"), "nexus")


@tries("reports")
async def test_test_reports_pass(project):
    shutil.copytree(SAMPLES, project.folder / "source")
    local(project, "reports")
    case, run = [await first_id(project, name, {}) for name in ("tests.search_cases", "tests.list_executions")]
    await passes(
        project, of("tests", search_cases={}, list_plans={}, list_executions={}, get_case=case, get_execution=run)
    )


@tries("browser")
async def test_browser_evidence_passes(project):
    with running() as site:
        site.routes["/"] = "<h1>Shop</h1><script>console.error('no basket')</script>"
        local(project, "browser", f'origins = ["{site.url}"]\nsandbox = false\nexecutable = "{chromium.executable()}"')
        async with chromium.launched() as browser:
            context = await browser.new_context()
            await context.tracing.start(screenshots=True, snapshots=True)
            await (page := await context.new_page()).goto(site.url)
            await page.click("h1")
            await page.screenshot()
            await context.tracing.stop(path=project.folder / "source/trace.zip")
        trace, home = {"id": "trace.zip"}, {"url": site.url}
        await passes(
            project, of("browser", list_recordings={}, get_recording=trace, get_screenshot=trace, capture_page=home)
        )


@tries("qinglong")
async def test_qinglong_passes(project, tmp_path):
    authority = Authority(tmp_path / "tls")
    async with copilot.Copilot().listening(authority.server_context()) as url:
        project.configure(
            f'[resources.source]\nkind = "qinglong"\nurl = "{url}"\nca_file = "{authority.ca}"\nprojects = ["ops:*"]\n'
            f'credential = {{ file = "{project.secret("qinglong", copilot.TOKEN)}" }}\n{GRANTED}'
        )
        reads = dict.fromkeys((copilot.GET, copilot.OUTPUT), copilot.TARGET)
        await passes(project, {copilot.DIAGNOSE: copilot.NEW, **reads, copilot.CANCEL: copilot.STOP})


@tries("mcp")
async def test_an_mcp_server_passes(project, tmp_path):
    with upstream.serving(tmp_path / "tracker", "http", "modern") as server:
        await pin(project.configure(server.resource("source", '{ echo = "R0", write = "R2" }')))
        await passes(project, of("source", echo={"text": "Hello"}, write={}))


@tries("audit")
async def test_the_ledger_passes(project):
    project.configure(f'[resources.source]\nkind = "audit"\n{GRANTED}')
    written = {"capability": "audit.write_event"}
    await passes(project, of("audit", write_event={"type": "note", "summary": "Hello"}, query_trace=written))
