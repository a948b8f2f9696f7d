"""`kind = "linear"`. What the contract calls a project is a Linear team."""

import uuid
from collections.abc import Iterable
from hashlib import sha256
from typing import Any, TypeVar

from grantline.connectors.api import Finding, Found
from grantline.connectors.callbacks import Delivery, Event, json_object
from grantline.connectors.project import linear_queries as linear
from grantline.connectors.project.capabilities import CreateTask, SearchTasks, State, UpdateTask
from grantline.connectors.project.linear_queries import Answer, Nodes
from grantline.connectors.project.tasks import Comment, Milestone, Task
from grantline.connectors.project.tracker import Tracker, TrackerSettings, offers
from grantline.connectors.vendor import Request, Response, Token, choose, present, receipt, signatures, utc, vendor
from grantline.connectors.vendor.binding import comment_changed
from grantline.connectors.vendor.reach import not_found
from grantline.contract import schemas
from grantline.contract.errors import CallError

T = TypeVar("T")

_TYPES: dict[State, tuple[str, ...]] = {
    "todo": ("triage", "backlog", "unstarted"),
    "doing": ("started",),
    "done": ("completed", "canceled", "duplicate"),
}
_STATES = {kind: state for state, kinds in _TYPES.items() for kind in kinds}
_STATUSES = {
    "forbidden": 403,
    "feature not accessible": 403,
    "invalid input": 400,
    "user error": 400,
    "graphql error": 400,
    "usage limit exceeded": 400,
}
_CALLBACK_SECONDS = 60


class LinearSettings(TrackerSettings, frozen=True, kw_only=True):
    url: str = "https://api.linear.app"


class Linear(Tracker[LinearSettings]):
    name = "Linear"
    prefix = "/graphql"

    def sign(self, request: Request, token: Token) -> Request:
        if token.value.startswith("lin_oauth_"):
            return super().sign(request, token)
        return self.with_headers(request, {"Authorization": token.value})

    def failure(self, response: Response) -> CallError | None:
        if b'"errors"' not in response.body or not response.object.get("errors"):
            return super().failure(response)
        failed = self.decode(response, linear.Errors)
        message, details = failed.errors[0].message, failed.errors[0].extensions or linear.Extensions()
        if failed.data:  # part of it ran
            return self.error(500, details.code or None)
        if details.type == "ratelimited" or details.code == "RATELIMITED":
            return self.throttled(response.headers.get("Retry-After"))
        if details.type == "authentication error":
            return self.expired()
        if message.startswith("Entity not found"):
            return not_found()
        return self.error(_STATUSES.get(details.type, response.status), details.code or None)

    async def probe(self) -> Iterable[Finding]:
        await self._me()
        return await super().probe()

    async def search(self, asked: SearchTasks, projects: list[str] | None) -> tuple[list[Task], Any]:
        tests: list[dict[str, Any]] = [
            {"or": [{field: {"containsIgnoreCase": word}} for field in ("title", "description")]}
            for word in asked.query.split()
        ]
        if projects:
            tests.append({"team": _teams(*projects)})
        if asked.state:
            tests.append({"state": {"type": {"in": _TYPES[asked.state]}}})
        if asked.assignee:
            person = {"isMe": {"eq": True}} if asked.assignee == "me" else {"id": {"eq": asked.assignee}}
            tests.append({"assignee": person})
        variables = {"filter": {"and": tests} if tests else {}, "first": self.call.limit, "after": self.call.position}
        found = await self._query(linear.ISSUES, Answer[Nodes[linear.Issue]], **variables)
        return [_task(issue) for issue in found.nodes], found.next

    async def fetch(self, id: str, *, comments: bool) -> Task:
        return _task(await self._query(linear.ISSUE, Answer[linear.Issue], id=id, comments=comments))

    async def milestones(self, project: str) -> Found:
        found = await self._milestones(project, {}, first=self.call.limit, after=self.call.position)
        items = [
            Milestone(
                id=each.id,
                url=each.project.url,
                updated_at=utc(each.updated_at),
                project=project.upper(),
                title=each.name,
                done=each.status == "done",
                due=each.target_date,
            ).item()
            for each in found.nodes
        ]
        return Found(items, found.next)

    async def comment(self, task: Task, text: str) -> Found:
        new = {"id": self._new_id(), "issueId": task.native, "body": text}
        if (made := (await self._mutate(linear.CREATE_COMMENT, input=new)).comment) is None:
            raise self.malformed()
        return receipt("comment", made.id, made.url, undo=[made.id, schemas.digest(made.body)])

    async def uncomment(self, made: Any) -> None:
        id, digest = made
        comment = await self._query(linear.COMMENT, Answer[linear.Thread], id=id)
        if schemas.digest(comment.body) != digest or comment.children.nodes:
            raise comment_changed(self.name)
        await self._mutate(linear.DELETE_COMMENT, id=id)

    async def plan_create(self, project: str, asked: CreateTask) -> dict[str, Any]:
        if asked.type:
            raise CallError("invalid_arguments", "Linear has no types of task. Leave `type` out.")
        new = {"teamId": (await self._team(project)).id} | await self._fields(asked)
        if asked.milestone:
            if not (found := (await self._milestones(project, {"id": {"eq": asked.milestone}}, first=1)).nodes):
                raise not_found()
            new |= {"projectMilestoneId": found[0].id, "projectId": found[0].project.id}
        return new

    async def create(self, project: str, asked: CreateTask) -> Found:
        new = await self.plan_create(project, asked) | {"id": self._new_id()}
        if (made := (await self._mutate(linear.CREATE_ISSUE, input=new)).issue) is None:
            raise self.malformed()
        return receipt("task", made.identifier, made.url)

    async def plan_update(self, task: Task, asked: UpdateTask) -> dict[str, Any]:
        changes = await self._fields(asked)
        if asked.status:
            states = (await self._team(task.project)).states.nodes
            changes["stateId"] = choose("status", asked.status, ((each.name, each.id) for each in states))
        return changes

    async def update(self, task: Task, asked: UpdateTask) -> None:
        await self._mutate(linear.UPDATE_ISSUE, id=task.native, input=await self.plan_update(task, asked))

    async def _fields(self, asked: CreateTask | UpdateTask) -> dict[str, Any]:
        person = (await self._me()).id if asked.assignee == "me" else asked.assignee
        fields = {"title": asked.title, "description": asked.description, "assigneeId": person, "dueDate": asked.due}
        return present(fields)

    async def _me(self) -> linear.Named:
        return await self._query(linear.VIEWER, Answer[linear.Named])

    async def _team(self, key: str) -> linear.Team:
        if not (teams := (await self._query(linear.TEAMS, Answer[Nodes[linear.Team]], filter=_teams(key))).nodes):
            raise not_found()
        return teams[0]

    async def _milestones(self, key: str, tests: dict[str, Any], **page: Any) -> Nodes[linear.Milestone]:
        tests = tests | {"project": {"accessibleTeams": {"some": _teams(key)}}}
        return await self._query(linear.MILESTONES, Answer[Nodes[linear.Milestone]], filter=tests, **page)

    def _new_id(self) -> str:
        """From the action, so that Linear itself would refuse a second copy."""
        return str(uuid.UUID(bytes=sha256(str(self.call.action_id).encode()).digest()[:16], version=4))

    async def _query(self, document: str, into: type[Answer[T]], **variables: Any) -> T:
        return (await self.read("POST", "", json={"query": document, "variables": variables}, into=into)).data.result

    async def _mutate(self, document: str, **variables: Any) -> linear.Outcome:
        body = {"query": document, "variables": variables}
        outcome = (await self.write("POST", "", json=body, into=Answer[linear.Outcome])).data.result
        if not outcome.success:
            raise self.declined()
        return outcome


def _teams(*keys: str) -> dict[str, Any]:
    return {"key": {"in": [key.upper() for key in keys]}}


def _task(issue: linear.Issue) -> Task:
    thread = issue.comments or Nodes([])
    return Task(
        id=issue.identifier,
        url=issue.url,
        updated_at=utc(issue.updated_at),
        project=issue.team.key,
        title=issue.title,
        status=issue.state.name,
        state=_STATES.get(issue.state.type, "todo"),
        assignee=issue.assignee.name if issue.assignee else None,
        assignee_id=issue.assignee.id if issue.assignee else None,
        owner=issue.creator.name if issue.creator else None,
        priority=issue.priority_label if issue.priority else None,
        due=issue.due_date,
        milestone=issue.project_milestone.name if issue.project_milestone else None,
        description=issue.description or "",
        comments=[_comment(each) for each in sorted(thread.nodes, key=lambda comment: comment.created_at)],
        more_comments=thread.next is not None,
        native=issue.id,
    )


def _comment(comment: linear.Comment) -> Comment:
    owner = comment.user.name if comment.user else None
    return Comment(id=comment.id, url=comment.url, updated_at=utc(comment.updated_at), owner=owner, text=comment.body)


def callback(delivery: Delivery) -> Event:
    expected = signatures.hex_hmac(delivery.secret, delivery.body)
    signatures.require_equal(delivery.headers.get("linear-signature"), expected)
    payload = json_object(delivery.body)
    signatures.require_recent(payload.get("webhookTimestamp"), _CALLBACK_SECONDS, per_second=1000)
    # A retry is sent under a new time, and the delivery's own id is in a header that is not signed.
    event = {key: value for key, value in payload.items() if key != "webhookTimestamp"}
    kind = signatures.event_type(payload.get("type"), payload.get("action"))
    return Event(id=schemas.digest(event), type=kind, payload=payload)


connector = vendor(Linear, LinearSettings, offers(Linear), schemes={"linear": callback})
