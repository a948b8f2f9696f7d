"""Pages on vendors' systems, each against the stand-in of that vendor's own suite."""

import asyncio
import json
import time

from tests.bi.fakes import FakeMetabase, FakeSuperset
from tests.bridge import copilot
from tests.chat import feishu_sdk
from tests.chat.fake_feishu import FakeFeishu
from tests.chat.fake_wecom import CORP, FakeWeCom
from tests.crm.fakes import FakeHubSpot
from tests.docs_remote.fake_confluence import FakeCloud
from tests.docs_remote.fake_feishu import FakeFeishuDocs
from tests.docs_remote.fake_notion import HANDBOOK, FakeNotion
from tests.finance.conftest import fill
from tests.finance.fake_erpnext import FakeErpNext
from tests.github.fake import TOKEN, FakeGitHub
from tests.logs.standins import FakeLoki, FakeOpenSearch
from tests.logs.test_servers import Record
from tests.manual.reader import follows
from tests.manual.reading import fits
from tests.project.fake_choerodon import FakeChoerodon
from tests.project.fake_feishu_project import FakeFeishuProject
from tests.project.fake_jira import FakeJiraCloud
from tests.project.fake_linear import FakeLinear
from tests.project.fake_zentao import FakeZenTao
from tests.support.bridge import QINGLONG, Files
from tests.support.tls import Authority


def connect(reader, resource, fake, **settings):
    reader.connects(resource, reader.starts(fake).url, fake.secret, **settings)
    return fake


@follows("docs/bi.md")
def test_a_reader_connects_superset_and_metabase(reader):
    reader.has_a_project()
    connect(reader, "bi", FakeSuperset(), dashboards=["1", "3"])
    connect(reader, "analytics", FakeMetabase(), collections=["5", "root"])
    reader.writes |= {'"id": 12': '"id": 1', '"id": 87': '"id": 2'}
    reader.follow()


@follows("docs/chat.md")
def test_a_reader_connects_feishu_and_wecom(reader):
    reader.has_a_project()
    feishu, wecom = reader.starts(FakeFeishu()), reader.starts(FakeWeCom())
    reader.connects("feishu", feishu.url, feishu_sdk.SECRET, app_id=feishu_sdk.APP, people={"owner": "ou_ann"})
    reader.connects("wecom", wecom.url, feishu_sdk.SECRET, corp_id=CORP)
    reader.follow()
    assert wecom.inbox == []


@follows("docs/document-systems.md")
def test_a_reader_connects_notion_confluence_and_feishu_docs(reader):
    reader.has_a_project()
    connect(reader, "notion", FakeNotion(), pages=[HANDBOOK])
    connect(reader, "wiki", FakeCloud(), cloud=True)
    connect(reader, "handbook", FakeFeishuDocs(), app_id=feishu_sdk.APP, spaces=["700"])
    reader.writes["98311"] = "1"
    reader.follow()


@follows("docs/finance-and-crm.md")
def test_a_reader_connects_erpnext_and_hubspot(reader):
    reader.has_a_project()
    fill(erp := connect(reader, "erp", FakeErpNext()))
    overdue = {"name": "ACC-PINV-2026-00031", "status": "Overdue", "outstanding_amount": 1200.5}
    erp.add("Purchase Invoice", overdue["name"], **erp.docs["Purchase Invoice"]["PINV/1"] | overdue)
    connect(reader, "sales", FakeHubSpot())
    reader.follow()


@follows("docs/github.md")
def test_a_reader_connects_github(reader):
    reader.has_a_project()
    github = reader.starts(FakeGitHub())
    github.check_runs["tests"] = "success"
    reader.connects("hub", github.url, TOKEN)
    reader.follow()


@follows("docs/project-trackers.md")
def test_a_reader_connects_each_tracker(reader):
    reader.has_a_project()
    connect(reader, "tracker", FakeJiraCloud(), cloud=True).rows[1].state = "todo"
    connect(reader, "linear", FakeLinear(), projects=["SHOP"])
    connect(reader, "zentao", FakeZenTao(), projects=["2"])
    connect(reader, "meego", FakeFeishuProject())
    connect(reader, "c7n", FakeChoerodon(), projects=["2"])
    reader.writes["SHOP-12"] = "SHOP-1"
    reader.follow()


@follows("docs/logs.md")
def test_a_reader_searches_log_files_opensearch_and_loki(reader):
    reader.has_a_project()
    reader.machine.write("logs/app.log", time.strftime("%Y-%m-%dT%H:%M:%SZ ERROR Refund refused\n", time.gmtime()))
    record = Record(time.time_ns() - 60 * 10**9, "Refund refused")
    search, loki = reader.starts(FakeOpenSearch()), reader.starts(FakeLoki())
    asyncio.run(search.load("shop-1", [record]))
    asyncio.run(loki.load("shop", [record]))
    reader.connects("search", search.url)
    reader.connects("loki", loki.url, tenant="acme")
    reader.writes["namespace="] = "team="
    reader.follow()


@follows("docs/qinglong.md")
def test_a_reader_reaches_qinglong_by_the_bridge_and_as_a_resource(reader):
    reader.has_a_project()
    home, cluster = reader.machine.home, copilot.Copilot()
    authority = Authority(home / "tls")
    url = reader.starts(cluster.listening(authority.server_context()))
    target = copilot.TARGET | {"projectId": "ops"}
    cluster.diagnoses.add(tuple(target.values()))
    files = Files(home, QINGLONG, url, authority.ca, copilot.TOKEN)
    reader.machine.write("~/home/ana/.config/qinglong/mcp.json", files.config.read_text())
    reader.machine.write("cluster-ca.pem", authority.ca.read_text())
    reader.connects("jobs", url, copilot.TOKEN)
    reader.reads["jobs"] = (copilot.GET, target)
    (shown,) = reader.takes("json")

    bridge = reader.leaves_running("grantline bridge")
    assert fits(json.loads(shown), bridge.call_over_mcp(copilot.GET, target))
    bridge.type("\x04")
    reader.sees(bridge)
    reader.follow()
