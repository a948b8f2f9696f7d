"""Vendors' replies of any length, and a loopback server that gives them."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

CREDENTIAL = "bench:not-a-real-password:7001"
TIME = "2026-12-30T17:02:11Z"
TITLE = "The refund of an order with a gift card fails"
UNUSED = {f"field_{n}": "https://vendor.example/some/long/address/that/no/caller/needs" for n in range(40)}
"""About 3 KB for each object, where a vendor cannot be asked to leave fields out."""


def github(count: int) -> dict[str, Any]:
    issue = {"title": TITLE, "state": "open", "updated_at": TIME, "user": {"login": "ada"}, "comments": 2, **UNUSED}
    issue |= {"html_url": "https://github.example/1", "repository_url": "/repos/acme/shop", "labels": [{"name": "bug"}]}
    return {"total_count": count, "incomplete_results": False, "items": [issue | {"number": n} for n in range(count)]}


def jira(count: int) -> dict[str, Any]:
    fields = {"summary": TITLE, "project": {"key": "SHOP"}, "updated": "2026-12-31T01:02:11.000+0800", **UNUSED}
    fields |= {"status": {"name": "Open", "statusCategory": {"key": "new"}}, "assignee": {"displayName": "Ada"}}
    return {"total": count, "issues": [{"key": f"SHOP-{n}", "fields": fields} for n in range(count)]}


def linear(count: int) -> dict[str, Any]:
    issue = {"id": "1", "url": "https://linear.example/1", "updatedAt": "2026-12-30T17:02:11.482Z", "title": TITLE}
    issue |= dict.fromkeys(("dueDate", "assignee", "creator", "projectMilestone"))
    issue |= {
        "priority": 2,
        "priorityLabel": "High",
        "team": {"key": "SHOP"},
        "state": {"name": "A", "type": "started"},
    }
    return {"data": {"result": {"nodes": [issue | {"identifier": f"SHOP-{n}"} for n in range(count)]}}}


def zentao(count: int) -> dict[str, Any]:
    task = {"project": 2, "name": TITLE, "type": "devel", "status": "wait", "lastEditedDate": "2026-12-31 01:02:11"}
    task |= dict.fromkeys(("pri", "module", "story", "estimate", "consumed", "left"), 1) | UNUSED
    task |= dict.fromkeys(("desc", "openedBy", "assignedTo", "estStarted", "deadline"), "")
    return {"tasks": [task | {"id": n} for n in range(count)], "pager": {"recTotal": count}}


def feishu_project(count: int) -> dict[str, Any]:
    item = {"name": TITLE, "work_item_type_key": "story", "project_key": "64a1", "simple_name": "shop"}
    fields = [{"field_key": key, "field_value": value} for key, value in UNUSED.items()]
    more = {"work_item_status": {"state_key": "open"}, "updated_at": 1798650131000, "fields": fields}
    return {"err_code": 0, "data": [item | more | {"id": n} for n in range(count)], "pagination": {"total": count}}


def choerodon(count: int) -> dict[str, Any]:
    issue = {"projectId": 2, "summary": TITLE, "lastUpdateDate": "2026-12-31 01:02:11", **UNUSED}
    issue |= {"statusVO": {"id": "=a==", "name": "Open", "type": "todo"}}
    rows = [issue | {"issueId": f"={n}==", "issueNum": f"SHOP-{n}"} for n in range(count)]
    return {"totalElements": count, "content": rows}


def erpnext(count: int) -> dict[str, Any]:
    deal = {"modified": "2026-12-31 01:02:11.482913", "company": "Shop", "title": TITLE, "opportunity_amount": 1200.5}
    deal |= dict.fromkeys(("party_name", "customer_name", "sales_stage", "status", "currency", "owner"), "Some name")
    return {"data": [deal | {"name": f"CRM-OPP-{n}"} for n in range(count)]}


def hubspot(count: int) -> dict[str, Any]:
    """One body serves as the deals, their associations and their companies."""
    has = {"dealname": TITLE, "pipeline": "1", "dealstage": "2", "amount": "1200.5", "closedate": TIME, "name": "Acme"}
    deal = {"updatedAt": "2026-12-30T17:02:11.482Z", "properties": has | {"hubspot_owner_id": "9"}}
    return {"results": [deal | {"id": f"{n}", "from": {"id": f"{n}"}, "to": [{"toObjectId": n}]} for n in range(count)]}


def superset(count: int) -> dict[str, Any]:
    board = {"dashboard_title": TITLE, "changed_on_utc": "2026-12-30T17:02:11.482913+0000"}
    board |= {"owners": [{"first_name": "Ada", "last_name": "L"}]}
    return {"count": count, "result": [board | {"id": n} for n in range(count)]}


def metabase(count: int) -> dict[str, Any]:
    hit = {"name": TITLE, "collection": {"id": 5}, "updated_at": "2026-12-30T17:02:11.482Z", **UNUSED}
    return {"total": count, "data": [hit | {"id": n} for n in range(count)]}


def invoices(count: int) -> dict[str, Any]:
    invoice = {"modified": "2026-12-31 01:02:11.482913", "company": "Shop", "customer_name": TITLE, "status": "Unpaid"}
    invoice |= {"grand_total": 1200.5, "outstanding_amount": 200.5, "currency": "CNY", "posting_date": "2026-12-30"}
    return {"data": [invoice | {"name": f"ACC-SINV-{n}"} for n in range(count)]}


def feishu_messages(count: int) -> dict[str, Any]:
    message = {"chat_id": "oc_1", "msg_type": "text", "create_time": "1798650131000", "sender": {"id": "ou_1"}}
    message |= {"body": {"content": json.dumps({"text": TITLE})}}
    return {"code": 0, "data": {"items": [message | {"message_id": f"om_{n}"} for n in range(count)]}}


def wecom_members(count: int) -> dict[str, Any]:
    return {"errcode": 0, "userlist": [{"userid": f"u{n}", "name": TITLE, "department": [2]} for n in range(count)]}


def confluence_page(sections: int) -> dict[str, Any]:
    section = f"<h2>{TITLE}</h2><p>{TITLE} <strong>{TITLE}</strong></p><ul><li>{TITLE}</li></ul>"
    section += f"<table><tbody><tr><th>Owner</th><td>{TITLE}</td></tr></tbody></table>"
    page = {"id": "1", "title": TITLE, "version": {"number": 3, "when": TIME}, "space": {"key": "SHOP"}}
    return page | {"body": {"storage": {"value": section * sections}}, "_links": {"webui": "/display/SHOP/1"}}


def loki(count: int) -> dict[str, Any]:
    values = [[f"{1798650131 - n}000000000", f"{TIME} WARN c.s.Refunds - {TITLE}"] for n in range(count)]
    return {"data": {"result": [{"stream": {"app": "shop", "pod": "shop-1"}, "values": values}]}}


def rest_list(count: int) -> list[dict[str, Any]]:
    return [{"id": n, "title": TITLE, "updated_at": TIME, "tags": ["paid", "sent"]} for n in range(count)]


LOOKUPS = {
    "/open_api/authen/plugin_token": {"data": {"token": "a-session-token", "expire_time": 7200}},
    "/oauth/oauth/token": {"access_token": "a-session-token", "expires_in": 7200},
    "/api/method/frappe.client.get_time_zone": {"message": {"time_zone": "Asia/Shanghai"}},
    "/account-info/v3/details": {"portalId": 1},
    "/crm/v3/owners/": {"results": [{"id": "9", "email": "ada@example.com"}]},
    "/crm/v3/pipelines/deals": {"results": [{"id": "1", "label": "Sales", "stages": [{"id": "2", "label": "Open"}]}]},
    "/api/v1/security/login": {"access_token": "a-session-token"},
    "/cgi-bin/gettoken": {"access_token": "a-session-token", "expires_in": 7200},
    "/api.php/v2/users/login": {"token": "a-session-token"},
    "/api.php/v2/projects/2/executions": {
        "executions": [{"id": 1, "project": 2, "name": "Spring", "status": "doing"}],
        "pager": {"recTotal": 1},
    },
}
VENDORS = {
    "github": (github, 'repositories = ["acme/shop"]', "github.search_issues"),
    "jira": (jira, 'projects = ["SHOP"]', "project.search_tasks"),
    "linear": (linear, 'projects = ["SHOP"]', "project.search_tasks"),
    "zentao": (zentao, 'projects = ["2"]\ntimezone = "Asia/Shanghai"', "project.search_tasks"),
    "feishu_project": (feishu_project, 'projects = ["shop"]', "project.search_tasks"),
    "choerodon": (
        choerodon,
        'projects = ["2"]\norganization = 7\nsite_url = "https://c.example"',
        "project.search_tasks",
    ),
    "erpnext": (erpnext, 'companies = ["Shop"]', "crm.search_opportunities"),
    "hubspot": (hubspot, 'pipelines = ["1"]', "crm.search_opportunities"),
    "superset": (superset, 'dashboards = ["*"]', "bi.search_dashboards"),
    "metabase": (metabase, 'collections = ["5"]', "bi.search_dashboards"),
}


Seen = list[tuple[str, str, dict[str, str], bytes]]
"""Each request's method, path with query, headers and body."""


@asynccontextmanager
async def serving(reply: bytes, seen: Seen) -> AsyncIterator[str]:
    """Answers every path but those of `LOOKUPS` with `reply`. Gives its address."""
    lookups = {path: json.dumps(body).encode() for path, body in LOOKUPS.items()}

    async def serve(request: web.BaseRequest) -> web.Response:
        seen.append((request.method, request.raw_path, dict(request.headers), await request.read()))
        return web.Response(body=lookups.get(request.path, reply), content_type="application/json")

    runner = web.ServerRunner(web.Server(serve, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
