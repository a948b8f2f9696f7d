"""Issues as tasks. An id is the issue's number, such as SHOP-12, and a milestone is a version."""

import html
import re
from typing import Any
from urllib.parse import quote

from grantline.config.settings import BadSetting
from grantline.connectors.api import Found
from grantline.connectors.project.capabilities import CreateTask, SearchTasks, State, UpdateTask
from grantline.connectors.project.choerodon import objects as c7n
from grantline.connectors.project.choerodon.objects import Id, Issue, Page
from grantline.connectors.project.tasks import Comment, Milestone, Task
from grantline.connectors.project.tracker import Tracker, ZonedSettings
from grantline.connectors.vendor import (
    Request,
    Response,
    Token,
    choose,
    page_of,
    path,
    present,
    receipt,
    utc,
)
from grantline.connectors.vendor.binding import comment_changed
from grantline.connectors.vendor.reach import not_found
from grantline.connectors.vendor.scanning import has_words, scan
from grantline.contract import schemas
from grantline.contract.errors import CallError

_NUMBER = re.compile(r".+-[0-9]{1,18}")
_STATES: dict[str, State] = {"doing": "doing", "done": "done"}
_STATUS_OF_CODE = {
    "error.issue.null": 404,
    "error.test.case.is.not.exist": 404,
    "error.cycle.case.not.exist": 404,
    "error.Issue.update": 409,
}
_AGILE = "agile"


class ChoerodonSettings(ZonedSettings, frozen=True, kw_only=True):
    organization: int
    site_url: str
    """Of the pages that people open. `url` is the API gateway's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(re.fullmatch("[1-9][0-9]*", each) for each in self.projects):
            raise BadSetting("projects", 'list their numbers, such as ["12"]: the `id` in a project page\'s address.')
        if not self.site_url.startswith(("https://", "http://")):
            raise BadSetting("site_url", "write it as https://HOST, the address at which people open Choerodon.")


class Choerodon(Tracker[ChoerodonSettings]):
    name = "Choerodon"
    lax = True

    async def login(self, secret: str) -> Token:
        client, _, password = secret.partition(":")
        if not password:
            return Token(secret)
        password = self.call.credentials.learn(password).reveal()
        form = {"grant_type": "client_credentials", "client_id": client, "client_secret": password}
        session = await self.exchange("POST", "/oauth/oauth/token", form=form, into=c7n.Session)
        return Token(session.access_token, session.expires_in)

    def sign(self, request: Request, token: Token) -> Request:
        return self.with_headers(super().sign(request, token), {"H-Tenant-Id": str(self.settings.organization)})

    def failure(self, response: Response) -> CallError | None:
        if response.status >= 300 or b'"failed"' not in response.body or response.object.get("failed") is not True:
            return super().failure(response)
        code = str(response.object.get("code"))
        return self.error(_STATUS_OF_CODE.get(code, 400), code)

    @property
    def reached(self) -> list[str]:
        return self.reach.names or []

    def link(self, page: str, project: str, **query: object) -> str:
        site, organization = self.settings.site_url.rstrip("/"), self.settings.organization
        more = "".join(f"&{name}={quote(str(value), safe='=')}" for name, value in query.items())
        return f"{site}/#{page}?type=project&id={project}&organizationId={organization}&orgId={organization}{more}"

    def time(self, value: str | None) -> str | None:
        return utc(value, self.settings.zone)

    async def search(self, asked: SearchTasks, projects: list[str] | None) -> tuple[list[Task], Any]:
        """Words are matched again here, since the vendor reads `%` and `_` in them as wildcards."""
        assignee, words = await self._user(asked.assignee), asked.query.split()
        filters = {"contents": words, "otherArgs": {"assigneeId": [str(assignee)]} if assignee else {}}

        async def read(project: str, page: int, size: int) -> tuple[list[Issue], int]:
            listed = await self._issues(project, {"page": page, "size": size, "sort": "issueNum,desc"}, filters)
            return listed.content or [], listed.total_elements

        def keep(row: Issue) -> bool:
            return asked.state in (None, _state(row)) and has_words(f"{row.issue_num} {row.summary}", words)

        rows, position = await scan(self.call, projects or [], read, keep, sparse=bool(asked.state))
        return [self._task(row) for row in rows], position

    async def fetch(self, id: str, *, comments: bool) -> Task:
        project, inner = await self._locate(id)
        task = self._task(await self.read("GET", _agile(project, "/issues/{}", inner), into=Issue))
        if comments:
            rows = await self._comments(task)
            task.more_comments = any(each.reply_size for each in rows)
            task.comments = [
                Comment(
                    id=str(each.comment_id),
                    url=task.url,
                    updated_at=self.time(each.last_update_date),
                    owner=each.user_real_name,
                    text=each.comment_text or "",
                )
                for each in sorted(rows, key=lambda each: each.last_update_date or "")
            ]
        return task

    async def milestones(self, project: str) -> Found:
        versions, position = page_of(await self._versions(project), self.call.position, self.call.limit)
        items = [
            Milestone(
                id=str(each.version_id),
                url=self.link("/agile/project-version", project),
                updated_at=None,
                project=project,
                title=each.name,
                done=each.status_code in ("released", "archived"),
                due=each.release_date and each.release_date[:10],
            ).item()
            for each in versions
        ]
        return Found(items, position)

    async def comment(self, task: Task, text: str) -> Found:
        body = {"issueId": _row(task).issue_id, "commentText": _markup(text)}
        made = await self.write("POST", _agile(task.project, "/issue_comment"), json=body, into=c7n.Comment)
        undo = [task.id, made.comment_id, schemas.digest(made.comment_text)]
        return receipt("comment", made.comment_id, task.url, undo=undo)

    async def uncomment(self, made: Any) -> None:
        number, id, digest = made
        task = await self.task(number)
        comment = next((each for each in await self._comments(task) if each.comment_id == id), None)
        if not comment or schemas.digest(comment.comment_text) != digest or comment.reply_size:
            raise comment_changed(self.name)
        await self.write("DELETE", _agile(task.project, "/issue_comment/self/{}", id), into=object)

    async def plan_create(self, project: str, asked: CreateTask) -> dict[str, Any]:
        address, query = _agile(project, "/schemes/query_issue_types"), {"apply_type": _AGILE, "only_enabled": True}
        types = await self.read("GET", address, query=query, into=list[c7n.IssueType])
        types = [each for each in types if each.type_code not in ("sub_task", "issue_epic")]  # they need more fields
        options = [*((each.name, each) for each in types), *((each.type_code, each) for each in types)]
        type = choose("type", asked.type or "task", options)
        priority = (await self.read("GET", _agile(project, "/priority/default"), into=c7n.Named)).id
        body = {"projectId": int(project), "typeCode": type.type_code, "issueTypeId": type.id}
        body |= {"priorityId": priority, "priorityCode": f"priority-{priority}"} | await self._fields(asked)
        if not asked.milestone:
            return body
        if asked.milestone not in [str(each.version_id) for each in await self._versions(project)]:
            raise not_found()
        return body | {"versionIssueRelVOList": [{"versionId": asked.milestone, "relationType": "fix"}]}

    async def create(self, project: str, asked: CreateTask) -> Found:
        address, body = _agile(project, "/issues"), await self.plan_create(project, asked)
        made = await self.write("POST", address, query={"applyType": _AGILE}, json=body, into=c7n.Saved)
        return receipt("task", made.issue_num, self._link(project, made.issue_id, made.issue_num))

    async def plan_update(self, task: Task, asked: UpdateTask) -> Id | None:
        """The transition to make, if any."""
        if not asked.status:
            return None
        row, address = _row(task), _agile(task.project, "/schemes/query_transforms")
        query = {"current_status_id": row.status.id, "issue_id": row.issue_id, "issue_type_id": row.issue_type_id}
        query["apply_type"] = row.apply_type or _AGILE
        ways = await self.read("GET", address, query=query, into=list[c7n.Transform])
        return choose("status", asked.status, ((each.status.name, each.id) for each in ways))

    async def update(self, task: Task, asked: UpdateTask) -> None:
        row, transition, fields = _row(task), await self.plan_update(task, asked), await self._fields(asked)
        known = {"issueId": row.issue_id, "objectVersionNumber": row.object_version_number}
        if fields:
            saved = await self.write("PUT", _agile(task.project, "/issues"), json=known | fields, into=c7n.Saved)
            known["objectVersionNumber"] = saved.object_version_number
        if transition is not None:
            query = known | {"transformId": transition, "applyType": row.apply_type or _AGILE}
            await self.write("PUT", _agile(task.project, "/issues/update_status"), query=query, into=c7n.Saved)

    async def _fields(self, asked: CreateTask | UpdateTask) -> dict[str, Any]:
        fields = {
            "summary": asked.title,
            "description": asked.description and _markup(asked.description),
            "assigneeId": await self._user(asked.assignee),
            "estimatedEndTime": asked.due and f"{asked.due} 23:59:59",
        }
        return present(fields)

    async def _user(self, given: str | None) -> Id | None:
        return (await self.read("GET", "/iam/choerodon/v1/users/self", into=c7n.Me)).id if given == "me" else given

    async def _issues(self, project: str, query: dict[str, Any], filters: dict[str, Any], **args: str) -> Page[Issue]:
        query = query | {"organizationId": self.settings.organization}
        body = {"advancedSearchArgs": {}, "otherArgs": {}, "searchArgs": {"tree": False, **args}} | filters
        return await self.read("POST", _agile(project, "/issues/include_sub"), query=query, json=body, into=Page[Issue])

    async def _locate(self, id: str) -> tuple[str, Id]:
        """An issue's project and inner id. The vendor only searches for part of a number, so the lowest hit is taken.

        The id goes without its first letter. Given the whole, the vendor would drop the project's code, and then
        find the digits within that code too.
        """
        if not _NUMBER.fullmatch(id):
            raise CallError("invalid_arguments", "Give the issue's number with its project's code, such as SHOP-12.")
        for project in self.reached:
            listed = await self._issues(project, {"page": 0, "size": 1, "sort": "issueNum,asc"}, {}, issueNum=id[1:])
            for row in listed.content or ():
                if row.issue_num.casefold() == id.casefold():
                    return project, row.issue_id
        raise not_found()

    async def _comments(self, task: Task) -> list[c7n.Comment]:
        address = _agile(task.project, "/issue_comment/{}", _row(task).issue_id)
        return await self.read("GET", address, into=list[c7n.Comment])

    async def _versions(self, project: str) -> list[c7n.Version]:
        return await self.read("GET", _agile(project, "/product_version/versions"), into=list[c7n.Version])

    def _link(self, project: str, id: Id, number: str) -> str:
        return self.link("/agile/work-list/issue", project, paramName=number, paramIssueId=id, paramOpenIssueId=id)

    def _task(self, row: Issue) -> Task:
        versions = (each for each in row.versions or row.listed_versions or () if each.relation_type == "fix")
        return Task(
            id=row.issue_num,
            url=self._link(str(row.project_id), row.issue_id, row.issue_num),
            updated_at=self.time(row.last_update_date),
            project=str(row.project_id),
            title=row.summary,
            status=row.status.name,
            state=_state(row),
            assignee=row.assignee_real_name,
            assignee_id=None if row.assignee_id in (None, 0, "0") else str(row.assignee_id),
            owner=row.reporter_real_name,
            priority=row.priority.name if row.priority else None,
            due=row.estimated_end_time and row.estimated_end_time[:10],
            milestone=", ".join(each.name for each in versions if each.name) or None,
            description=row.description or "",
            native=row,
        )


def _agile(project: str, template: str, *ids: Id) -> str:
    return path("/agile/v1/projects/{}" + template, project, *ids)


def _row(task: Task) -> Issue:
    assert isinstance(task.native, Issue)
    return task.native


def _state(row: Issue) -> State:
    return _STATES.get(row.status.type, "todo")


def _markup(text: str) -> str:
    return "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"
