"""The families that call a server. The plain tool makes the requests that Grantline was seen to make, and no more."""

import http.client
import json
import os
import random
import re
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, closing
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from anyio.from_thread import start_blocking_portal

from bench import canned
from bench.documents import vocabulary
from bench.families.project import SEED, Case, Project, first, items
from tests.bridge import copilot
from tests.support.tls import Authority


class Vendor(NamedTuple):
    family: str
    reply: Callable[[int], Any]
    keys: str
    capability: str
    small: int = 10
    unit: str = "items"
    arguments: dict[str, Any] = {}
    count: Callable[[dict[str, Any]], int] = items


def _sections(result: dict[str, Any]) -> int:
    return first(result)["text"].count("Owner")


_LIST_ORDERS = (
    '[resources.openapi.tools.list]\nrisk = "R0"\ndescription = "Orders."\ncall = "GET /orders"\nnext = {size = "n"}'
)
VENDORS = {
    "confluence": Vendor(
        "docs", canned.confluence_page, 'spaces = ["SHOP"]', "docs.get_document", 20, "sections", {"id": "1"}, _sections
    ),
    "loki": Vendor(
        "logs", canned.loki, "selector = '{app=\"shop\"}'", "logs.search", 40, "entries", {"since": "2026-12-30 00:00Z"}
    ),
    "github": Vendor("github", *canned.VENDORS["github"]),
    "feishu": Vendor("chat", canned.feishu_messages, 'chats = ["oc_1"]', "feishu.list_messages", 5),
    "wecom": Vendor(
        "chat",
        canned.wecom_members,
        'corp_id = "c"\nagent_id = 1',
        "wecom.list_members",
        20,
        "people",
        {"department": "2"},
    ),
    "jira": Vendor("project", *canned.VENDORS["jira"]),
    "erpnext": Vendor(
        "finance", canned.invoices, 'companies = ["Shop"]', "finance.search_invoices", arguments={"kind": "sales"}
    ),
    "hubspot": Vendor("crm", *canned.VENDORS["hubspot"], arguments={"resource": "hubspot"}),
    "metabase": Vendor("bi", *canned.VENDORS["metabase"]),
    "openapi": Vendor("openapi", canned.rest_list, _LIST_ORDERS, "openapi.list", 50),
}


def _prose() -> Callable[[], str]:
    """Gives a new sentence each time, in either script. One in twenty holds an address."""
    words = vocabulary(chance := random.Random(SEED))
    return lambda: words(chance.randrange(2), 6) + " ada@example.com" * (chance.random() < 0.05)


def _start(project: Project, server: AbstractAsyncContextManager[str]) -> str:
    """On a thread, since most of the clients block."""
    portal = project.stack.enter_context(start_blocking_portal())
    return project.stack.enter_context(portal.wrap_async_context_manager(server))


async def _bare(project: Project, case: Case, connection: http.client.HTTPConnection, seen: canned.Seen) -> Case:
    for _ in range(2):  # the first signs in
        seen.clear()
        await project.surfaces["Python"](case.capability, case.arguments)
    requests = list(seen)
    project.stack.enter_context(closing(connection))

    def repeat() -> None:
        for method, path, headers, body in requests:
            connection.request(method, path, body or None, headers)
            with connection.getresponse() as response:
                assert response.status == 200 and json.load(response)

    case.tool, case.plain = "HTTP", repeat
    return case


async def vendors(project: Project) -> AsyncIterator[Case]:
    os.environ["BENCH_CREDENTIAL"] = canned.CREDENTIAL
    sentence, seen, urls = _prose(), canned.Seen(), {}
    for kind, vendor in VENDORS.items():
        reply = re.sub(canned.TITLE, lambda _: sentence(), json.dumps(vendor.reply(vendor.small * project.scale)))
        urls[kind] = _start(project, canned.serving(reply.encode(), seen))
    common = 'kind = "{}"\nurl = "{}"\ncredential.env = "BENCH_CREDENTIAL"\n'
    await project.serve({kind: common.format(kind, url) + VENDORS[kind].keys for kind, url in urls.items()})
    for kind, vendor in VENDORS.items():
        size = vendor.small * project.scale
        arguments = vendor.arguments | {"limit": size}
        case = Case(vendor.family, vendor.capability, f"{kind}, {size} {vendor.unit}", arguments, size)
        case.count = vendor.count
        yield await _bare(project, case, http.client.HTTPConnection(urlsplit(urls[kind]).netloc), seen)


async def cluster(project: Project) -> AsyncIterator[Case]:
    os.environ["BENCH_CREDENTIAL"] = copilot.TOKEN
    stand_in, authority, sentence, lines = copilot.Copilot(), Authority(project.folder), _prose(), 100 * project.scale
    stand_in.text = "".join(f"{sentence()}\n" for _ in range(lines))
    url = _start(project, stand_in.listening(authority.server_context()))
    keys = f'url = "{url}"\ncredential.env = "BENCH_CREDENTIAL"\nca_file = "{authority.ca}"\nprojects = ["*"]'
    ask = await project.serve({"jobs": f'kind = "qinglong"\n{keys}'}, '["read", "write"]')
    await ask(copilot.DIAGNOSE, copilot.NEW)
    case = Case("qinglong", "qinglong_failure_diagnosis_output_get", f"{lines:,} lines", copilot.TARGET, lines)
    case.count = lambda result: first(result)["result"]["result"]["text"].count("\n")
    trust = ssl.create_default_context(cafile=authority.ca)
    yield await _bare(project, case, http.client.HTTPSConnection(urlsplit(url).netloc, context=trust), stand_in.seen)
