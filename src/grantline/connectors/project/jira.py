"""`kind = "jira"`: Cloud and Data Center."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit

from grantline.config.settings import BadSetting
from grantline.connectors.api import Finding, Found
from grantline.connectors.callbacks import Delivery, Event, json_object
from grantline.connectors.project import adf
from grantline.connectors.project import jira_objects as jira
from grantline.connectors.project.capabilities import CreateTask, SearchTasks, State, UpdateTask
from grantline.connectors.project.tasks import Comment, Milestone, Task
from grantline.connectors.project.tracker import Tracker, TrackerSettings, offers
from grantline.connectors.vendor import (
    Request,
    Response,
    Token,
    atlassian,
    choose,
    next_offset,
    path,
    present,
    receipt,
    signatures,
    utc,
    vendor,
)
from grantline.connectors.vendor.binding import comment_changed
from grantline.contract import schemas
from grantline.contract.errors import CallError

_LISTED = ["summary", "project", "status", "updated", "assignee", "reporter", "priority", "duedate", "fixVersions"]
_STATES: dict[str, State] = {"indeterminate": "doing", "done": "done"}
_CATEGORY_IDS = {"todo": 2, "doing": 4, "done": 3}  # their names are translated
_CALLBACK_SECONDS = 86_400  # a retry, hours later, keeps the event's own time


class JiraSettings(TrackerSettings, frozen=True, kw_only=True):
    cloud: bool | None = None
    """By default, whether `url` is Atlassian's."""
    site_url: str | None = None
    """For links, where `url` is on api.atlassian.com."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if re.search(r"/(rest/api|browse|jira/software|secure)(/|$)", urlsplit(self.url).path):
            raise BadSetting("url", "give only the site's own address, such as https://acme.atlassian.net.")


class Jira(Tracker[JiraSettings]):
    name = "Jira"

    @property
    def cloud(self) -> bool:
        return atlassian.is_cloud(self.settings.url, self.settings.cloud)

    @property
    def prefix(self) -> str:
        return "/rest/api/3" if self.cloud else "/rest/api/2"

    def sign(self, request: Request, token: Token) -> Request:
        return atlassian.signed(self, request, token, cloud=self.cloud)

    def failure(self, response: Response) -> CallError | None:
        if atlassian.login_failed(response) and response.status not in (201, 204):
            return self.expired()
        if response.status == 400 and isinstance(fields := response.object.get("errors"), dict):
            return self.error(400, next(iter(fields), None))
        return super().failure(response)

    async def probe(self) -> Iterable[Finding]:
        await self.read("GET", "/myself", into=jira.Person)
        return await super().probe()

    async def search(self, asked: SearchTasks, projects: list[str] | None) -> tuple[list[Task], Any]:
        if (jql := _jql(asked, projects)) is None:
            return [], None
        body, position = {"jql": jql, "fields": _LISTED, "maxResults": self.call.limit}, self.call.position
        if self.cloud:
            body |= {"nextPageToken": position} if position else {}
            found = await self.read("POST", "/search/jql", json=body, into=jira.Issues)
            position = found.next_page_token
        else:
            # Validation would fail the search if this user could not see one of the projects.
            body |= {"startAt": position or 0, "validateQuery": False}
            found = await self.read("POST", "/search", json=body, into=jira.Issues)
            position = next_offset(position or 0, len(found.issues), total=found.total)
        return [self._task(issue) for issue in found.issues], position

    async def fetch(self, id: str, *, comments: bool) -> Task:
        fields = ",".join([*_LISTED, "description", *(["comment"] if comments else [])])
        return self._task(await self.read("GET", path("/issue/{}", id), query={"fields": fields}, into=jira.Issue))

    async def milestones(self, project: str) -> Found:
        key, start = project.upper(), self.call.position or 0
        query = {"startAt": start, "maxResults": self.call.limit}
        found = await self.read("GET", path("/project/{}/version", key), query=query, into=jira.Versions)
        items = [
            Milestone(
                id=version.id,
                url=self._link("/projects/{}/versions/{}", key, version.id),
                updated_at=None,
                project=key,
                title=version.name,
                done=version.released,
                due=version.release_date,
            ).item()
            for version in found.values
        ]
        return Found(items, next_offset(start, len(items), total=found.total))

    async def comment(self, task: Task, text: str) -> Found:
        address = path("/issue/{}/comment", task.id)
        made = await self.write("POST", address, json={"body": self._rich(text)}, into=jira.Comment)
        undo = [task.id, made.id, schemas.digest(adf.plain(made.body))]
        return receipt("comment", made.id, self._comment(task.id, made).url, undo=undo)

    async def uncomment(self, made: Any) -> None:
        key, id, digest = made
        address = path("/issue/{}/comment/{}", key, id)
        if schemas.digest(adf.plain((await self.read("GET", address, into=jira.Comment)).body)) != digest:
            raise comment_changed(self.name)
        await self.write("DELETE", address, into=object)

    async def plan_create(self, project: str, asked: CreateTask) -> dict[str, Any]:
        address = path("/issue/createmeta/{}/issuetypes", project.upper())
        found = await self.read("GET", address, query={"maxResults": 200}, into=jira.IssueTypes)
        types = [(each.name, each.id) for each in found.issue_types or found.values if not each.subtask]
        fields = {"project": {"key": project.upper()}, "issuetype": {"id": choose("type", asked.type or "Task", types)}}
        versions = {"fixVersions": [{"id": asked.milestone}]} if asked.milestone else {}
        return fields | await self._fields(asked) | versions

    async def create(self, project: str, asked: CreateTask) -> Found:
        fields = await self.plan_create(project, asked)
        made = await self.write("POST", "/issue", json={"fields": fields}, into=jira.Keyed)
        return receipt("task", made.key, self._link("/browse/{}", made.key))

    async def plan_update(self, task: Task, asked: UpdateTask) -> str | None:
        """The transition that leads to the status."""
        if not asked.status:
            return None
        found = await self.read("GET", path("/issue/{}/transitions", task.id), into=jira.Transitions)
        return choose("status", asked.status, ((each.to.name, each.id) for each in found.transitions))

    async def update(self, task: Task, asked: UpdateTask) -> None:
        transition = await self.plan_update(task, asked)
        if fields := await self._fields(asked):
            await self.write("PUT", path("/issue/{}", task.id), json={"fields": fields}, into=object)
        if transition:
            body = {"transition": {"id": transition}}
            await self.write("POST", path("/issue/{}/transitions", task.id), json=body, into=object)

    async def _fields(self, asked: CreateTask | UpdateTask) -> dict[str, Any]:
        person = (await self.read("GET", "/myself", into=jira.Person)).id if asked.assignee == "me" else asked.assignee
        fields = {
            "summary": asked.title,
            "description": asked.description and self._rich(asked.description),
            "assignee": person and {"accountId" if self.cloud else "name": person},
            "duedate": asked.due,
        }
        return present(fields)

    def _rich(self, text: str) -> object:
        return adf.document(text) if self.cloud else text

    def _link(self, template: str, *segments: str) -> str:
        return (self.settings.site_url or self.site).rstrip("/") + path(template, *segments)

    def _comment(self, key: str, comment: jira.Comment) -> Comment:
        return Comment(
            id=comment.id,
            url=self._link("/browse/{}?focusedCommentId={}", key, comment.id),
            updated_at=utc(comment.updated),
            owner=comment.author.display_name if comment.author else None,
            text=adf.plain(comment.body),
        )

    def _task(self, issue: jira.Issue) -> Task:
        fields, thread = issue.fields, issue.fields.comment or jira.Comments([], 0)
        return Task(
            id=issue.key,
            url=self._link("/browse/{}", issue.key),
            updated_at=utc(fields.updated),
            project=fields.project.key,
            title=fields.summary,
            status=fields.status.name,
            state=_STATES.get(fields.status.status_category.key, "todo"),
            assignee=fields.assignee.display_name if fields.assignee else None,
            assignee_id=fields.assignee.id if fields.assignee else None,
            owner=fields.reporter.display_name if fields.reporter else None,
            priority=fields.priority.name if fields.priority else None,
            due=fields.duedate,
            milestone=", ".join(version.name for version in fields.fix_versions) or None,
            description=adf.plain(fields.description),
            comments=[self._comment(issue.key, comment) for comment in thread.comments],
            more_comments=thread.total > len(thread.comments),
        )


def _jql(asked: SearchTasks, projects: list[str] | None) -> str | None:
    """None if the query has nothing that Jira indexes."""
    words = [word for word in re.findall(r'[^\s"\\]+', asked.query) if any(map(str.isalnum, word))]
    if asked.query.strip() and not words:
        return None
    # Cloud refuses a query without any restriction.
    clauses = [
        f"project in ({', '.join(_quoted(key.upper()) for key in projects)})" if projects else "project is not EMPTY"
    ]
    # Twice: once for JQL, and once for the text search within it, which has operators of its own.
    clauses += [f"text ~ {_quoted(_quoted(word))}" for word in words]
    if asked.state:
        clauses.append(f"statusCategory = {_CATEGORY_IDS[asked.state]}")
    if asked.assignee:
        clauses.append(f"assignee = {'currentUser()' if asked.assignee == 'me' else _quoted(asked.assignee)}")
    return " AND ".join(clauses) + " ORDER BY created DESC"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", " ".join(text.split())) + '"'


def callback(delivery: Delivery) -> Event:
    """Of a webhook that an administrator set up with a secret."""
    expected = "sha256=" + signatures.hex_hmac(delivery.secret, delivery.body)
    signatures.require_equal(delivery.headers.get("x-hub-signature"), expected)
    payload = json_object(delivery.body)
    if "timestamp" in payload:
        signatures.require_recent(payload["timestamp"], _CALLBACK_SECONDS, per_second=1000)
    kind = signatures.text(payload.get("webhookEvent"))
    return Event(id=signatures.body_id(delivery.body), type=kind, payload=payload)


connector = vendor(Jira, JiraSettings, offers(Jira), schemes={"jira": callback})
