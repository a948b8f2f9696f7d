"""The test manager. Ids are PROJECT:ID, and an execution's is PROJECT:PLAN:ID.

It finds a case, or a plan's executions, by id whatever project the address names. So each reply's own project is
checked here.
"""

import re
from collections import Counter
from typing import Any

from msgspec.json import encode
from msgspec.structs import replace

from grantline.connectors.api import Found
from grantline.connectors.pages import masks_in
from grantline.connectors.project.choerodon import objects as c7n
from grantline.connectors.project.choerodon.issues import Choerodon
from grantline.connectors.project.choerodon.objects import Id, Page
from grantline.connectors.tests import capabilities as contract
from grantline.connectors.tests.capabilities import Status
from grantline.connectors.tests.masking import masked, shortened
from grantline.connectors.vendor import item, offer, page_of, path, together
from grantline.connectors.vendor.reach import not_found
from grantline.connectors.vendor.scanning import has_words, scan
from grantline.connectors.vendor.texts import continued
from grantline.contract.errors import CallError
from grantline.contract.result import Item

_STATUSES: dict[str | None, Status] = {
    "通过": "passed",
    "失败": "failed",
    "无需测试": "skipped",
    "未执行": "pending",
    "重测": "pending",
}
_PART = re.compile(r"[\w=+/-]+", re.ASCII)
_PLANS_PER_PAGE = 20
_MAX_STEPS = 1000
_MESSAGE_LENGTH = 500
_DESCRIPTION_LENGTH = 2000


async def search_cases(api: Choerodon, asked: contract.SearchCases) -> Found:
    words, folders = asked.query.split(), list[str]()
    for project in api.reached:
        tree = await api.read("GET", _test(project, "/issueFolder/query"), into=c7n.Folders)
        folders += [f"{project}:{root}" for root in tree.root_ids or ()]
    body = {"contents": [max(words, key=len)] if words else []}  # of several, the vendor would match any

    async def read(folder: str, page: int, size: int) -> tuple[list[c7n.Case], int]:
        project, id = folder.split(":")
        address, query = _test(project, "/case/list_by_folder_id"), {"folder_id": id, "page": page, "size": size}
        listed = await api.read("POST", address, query=query, json=body, into=Page[c7n.Case])
        return listed.content or [], listed.total_elements

    def keep(row: c7n.Case) -> bool:
        return not words or has_words(_clean(api, f"{row.case_num} {row.summary}"), words)

    rows, position = await scan(api.call, folders, read, keep, sparse=len(words) > 1)
    return _found([_case(api, row) for row in rows], position)


async def get_case(api: Choerodon, asked: contract.ById) -> Found:
    project, row = await _read_case(api, asked.id)
    steps = await api.read("GET", _test(project, "/case/step/query/{}", row.case_id), into=list[c7n.Step])
    lists = {"steps": [_step(api, each) for each in steps], "attachments": _attachments(api, row.attachment)}
    description = _clean(api, row.description or "")
    details = _filled(description=shortened(description, _DESCRIPTION_LENGTH), labels=_filled(number=row.case_num))
    case = _with(_case(api, row), details)
    kept = _fitting(api, case, lists)
    cut = [name for name in lists if kept[name] != lists[name]]
    if len(description) > _DESCRIPTION_LENGTH:
        cut.append("description")
    notes = [f"Not all of its `{name}` fits here. Its URL has the whole." for name in cut]
    return _found([_with(case, _filled(**kept))], None, *notes)


async def list_plans(api: Choerodon, asked: contract.ListPlans) -> Found:
    words = asked.query.split()
    plans = [
        (project, plan) for project, plan in await _plans(api, api.reached) if has_words(_clean(api, plan.name), words)
    ]
    shown, position = page_of(plans, api.call.position, min(api.call.limit, _PLANS_PER_PAGE))
    items = await together(*(_plan(api, *each) for each in shown))  # the vendor counts one plan at a time
    return _found(items, position)


async def list_executions(api: Choerodon, asked: contract.ListExecutions) -> Found:
    projects, case = api.reached, None
    if asked.case:
        project, row = await _read_case(api, asked.case)
        projects, case = [project], row.case_id
    if asked.plan:
        projects = _parts(api, asked.plan, 2)[:1]
    plans = [f"{project}:{plan.plan_id}" for project, plan in await _plans(api, projects)]
    if asked.plan and asked.plan not in plans:
        raise not_found()

    async def read(plan: str, page: int, size: int) -> tuple[list[tuple[str, c7n.Execution]], int]:
        project, id = plan.split(":")
        address = _test(project, "/cycle/case/query/caseList")
        query = _within(id) | {"page": page, "size": size}
        listed = await api.read("POST", address, query=query, json={"searchArgs": {}}, into=Page[c7n.Execution])
        return [(plan, row) for row in listed.content or ()], listed.total_elements

    def keep(hit: tuple[str, c7n.Execution]) -> bool:
        return case in (None, hit[1].case_id) and asked.status in (None, _status(hit[1].execution_status_name))

    lists = [asked.plan] if asked.plan else plans
    hits, position = await scan(api.call, lists, read, keep, sparse=bool(asked.case or asked.status))
    return _found([_execution(api, *hit) for hit in hits], position)


async def get_execution(api: Choerodon, asked: contract.ById) -> Found:
    project, plan, id = _parts(api, asked.id, 3)
    if plan not in [str(each.plan_id) for _, each in await _plans(api, [project])]:
        raise not_found()
    address = _test(project, "/cycle/case/{}/info", id)
    row = await api.read("POST", address, query=_within(plan), json={"searchArgs": {}}, into=c7n.Execution)
    if str(row.project_id) != project:
        raise not_found()
    listed, steps = await _executed_steps(api, project, id)
    files = [*(row.attachment or ()), *(file for each in listed.content or () for file in each.step_attachment or ())]
    lists = {"steps": steps, "attachments": _attachments(api, files)}
    message = "\n".join(each["message"] for each in steps if each["status"] == "failed" and "message" in each)
    execution = _with(_execution(api, f"{project}:{plan}", row), _filled(message=shortened(message, _MESSAGE_LENGTH)))

    outputs, kept = _filled(description=_clean(api, row.description or "")), _fitting(api, execution, lists)
    for name, entries in lists.items():
        if kept[name] != entries:  # too long for one item, so it follows as a text, which can continue
            kept[name], outputs[name] = [], "".join(" | ".join(each.values()) + "\n" for each in entries)
    execution = _with(execution, _filled(**kept))
    notes = ["It has more steps than are shown. Its URL has them all."] if listed.total_elements > _MAX_STEPS else []
    # `continued` needs a text in every item, so the execution has an empty one while the page is cut.
    items = [_with(execution, {"text": ""}), *(_output(execution, name, text) for name, text in outputs.items())]
    page = continued(api.call, items, "text", notes)
    shown = [execution if each.object_type == execution.object_type else each for each in page.items]
    return _found(shown, page.next, *page.notes)


async def _executed_steps(api: Choerodon, project: str, id: str) -> tuple[Page[c7n.Step], list[dict[str, Any]]]:
    """As the vendor lists them, and as they are shown."""
    query = {"organizationId": api.settings.organization, "page": 0, "size": _MAX_STEPS}
    listed = await api.read("GET", _test(project, "/cycle/case/step/query/{}", id), query=query, into=Page[c7n.Step])
    body = {"projectId": int(project), "statusType": "CASE_STEP"}
    verdicts = await api.read("POST", _test(project, "/status/query"), json=body, into=list[c7n.Verdict])
    names: dict[Id | None, str] = {each.status_id: each.status_name for each in verdicts}
    steps = [_step(api, each) | {"status": _status(names.get(each.step_status))} for each in listed.content or ()]
    return listed, steps


def _test(project: str, template: str, *ids: Id) -> str:
    return path("/test/v1/projects/{}" + template, project, *ids)


def _within(plan: Id) -> dict[str, Any]:
    """A blank folder means the whole plan."""
    return {"plan_id": plan, "cycle_id": ""}


def _parts(api: Choerodon, id: str, count: int) -> list[str]:
    parts = id.split(":")
    if len(parts) != count or not all(map(_PART.fullmatch, parts)):
        raise CallError("invalid_arguments", "Give the id exactly as a list or search gave it.")
    api.reach.require(parts[0])
    return parts


async def _read_case(api: Choerodon, id: str) -> tuple[str, c7n.Case]:
    project, inner = _parts(api, id, 2)
    row = await api.read("GET", _test(project, "/case/{}/info", inner), into=c7n.Case)
    if str(row.project_id) != project:
        raise not_found()
    return project, row


async def _plans(api: Choerodon, projects: list[str]) -> list[tuple[str, c7n.Plan]]:
    """Newest first."""
    plans = [
        (project, plan)
        for project in projects
        for plan in await api.read("GET", _test(project, "/plan/project_plan"), into=list[c7n.Plan])
    ]
    return sorted(plans, key=lambda each: each[1].start_date or "")[::-1]


async def _plan(api: Choerodon, project: str, plan: c7n.Plan) -> Item:
    address, totals = _test(project, "/cycle/case/query/status"), Counter[str]()
    for each in (await api.read("GET", address, query=_within(plan.plan_id), into=c7n.Totals)).verdicts:
        totals[_status(each.status_name)] += each.count or 0
    times = _filled(started_at=api.time(plan.start_date), ended_at=api.time(plan.end_date))
    name = _clean(api, plan.name)
    fields = {"name": name, "totals": _filled(**totals), **times}
    url = api.link("/testManager/TestPlan", project)
    return item("test_plan", f"{project}:{plan.plan_id}", None, url, name, fields)


def _case(api: Choerodon, row: c7n.Case) -> Item:
    project = str(row.project_id)
    url = api.link("/testManager/IssueManage", project, paramIssueId=row.case_id, paramName=row.case_num or "")
    fields = {"name": _clean(api, row.summary)} | _filled(suite=row.folder_name or row.folder)
    return item("test_case", f"{project}:{row.case_id}", api.time(row.last_update_date), url, fields["name"], fields)


def _execution(api: Choerodon, plan: str, row: c7n.Execution) -> Item:
    project, inner = plan.split(":")
    person = row.assigned_user or row.executor
    fields = {"name": _clean(api, row.summary)} | _filled(
        suite=row.cycle_name,
        case=row.case_id and f"{project}:{row.case_id}",
        plan=plan,
        status=_status(row.execution_status_name),
        source_status=row.execution_status_name,
        executor=person and person.real_name,
    )
    url = api.link(path("/testManager/TestPlan/execute/{}", row.execute_id), project, **_within(inner))
    updated = api.time(row.last_update_date or row.executor_date)
    return item("test_execution", f"{plan}:{row.execute_id}", updated, url, fields["name"], fields)


def _output(execution: Item, name: str, text: str) -> Item:
    fields = {"name": name, "text": text}
    return item("test_output", execution.object_id, execution.updated_at, execution.evidence_url_or_path, name, fields)


def _step(api: Choerodon, row: c7n.Step) -> dict[str, Any]:
    texts = _filled(action=row.test_step, data=row.test_data, expected=row.expected_result, message=row.description)
    return {name: _clean(api, text) for name, text in texts.items()}


def _attachments(api: Choerodon, rows: list[c7n.Attachment] | None) -> list[dict[str, Any]]:
    named = [(each.file_name or each.attachment_name, each.url) for each in rows or () if each.url]
    return [_filled(name=_clean(api, name or ""), location=_clean(api, url)) for name, url in named]


def _fitting(api: Choerodon, holder: Item, lists: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """As much of each list as leaves its holder within a page."""
    room = api.call.max_bytes * 3 // 4 - len(encode(holder))
    kept: dict[str, list[Any]] = {name: [] for name in lists}
    for name, entries in lists.items():
        for entry in entries:
            if (size := len(encode(entry)) + 1) > room:
                break
            kept[name].append(entry)
            room -= size
    return kept


def _with(base: Item, fields: dict[str, Any]) -> Item:
    return replace(base, fields={**base.fields, **fields})


def _status(name: str | None) -> Status:
    return _STATUSES.get(name, "other")


def _clean(api: Choerodon, text: str) -> str:
    """Test data often holds a password, under a label."""
    return masked(text, api.call.redactor)


def _filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _found(items: list[Item], position: Any, *notes: str) -> Found:
    return Found(items, position, None, masks_in(items), notes)


OFFERS = [
    offer(contract.SEARCH_CASES, search_cases),
    offer(contract.GET_CASE, get_case),
    offer(contract.LIST_PLANS, list_plans),
    offer(contract.LIST_EXECUTIONS, list_executions),
    offer(contract.GET_EXECUTION, get_execution),
]
