"""`kind = "zentao"`, through version 2 of its API. What the contract calls a milestone is an execution."""

import html
from datetime import datetime
from typing import Any

from grantline.config.settings import BadSetting
from grantline.connectors.api import Found
from grantline.connectors.project import zentao_objects as zentao
from grantline.connectors.project.capabilities import CreateTask, SearchTasks, State, UpdateTask
from grantline.connectors.project.tasks import Comment, Milestone, Task
from grantline.connectors.project.tracker import Tracker, ZonedSettings, offers
from grantline.connectors.vendor import Numbered, Request, Response, Token, choose, path, present, receipt, utc, vendor
from grantline.connectors.vendor.reach import not_found
from grantline.connectors.vendor.scanning import REQUESTS_PER_CALL, has_words, scan
from grantline.contract.errors import CallError

_STATES: dict[str, State] = {"doing": "doing", "pause": "doing", "done": "done", "cancel": "done", "closed": "done"}
_MOVES = {
    "wait": {"doing": "start", "done": "finish"},
    "doing": {"done": "finish"},
    "pause": {"done": "finish"},
    "done": {"doing": "activate", "closed": "close"},
    "cancel": {"doing": "activate", "closed": "close"},
    "closed": {"doing": "activate"},
}
_MAX_PAGE = 1000


class ZenTaoSettings(ZonedSettings, frozen=True, kw_only=True):
    def __post_init__(self) -> None:
        super().__post_init__()
        if ".php" in self.url or self.url.endswith(".html"):
            raise BadSetting("url", "give only the site's own address, such as https://pm.example.com/zentao.")
        if not all(each == "*" or each.isdecimal() for each in self.projects):
            raise BadSetting("projects", 'list their numbers, such as ["12"], or write ["*"].')


class ZenTao(Tracker[ZenTaoSettings]):
    name = "ZenTao"
    lax = True
    prefix = "/api.php/v2"

    async def login(self, secret: str) -> Token:
        account, _, password = secret.partition(":")
        if not password:
            raise CallError("source_unavailable", "Write ZenTao's credential as account:password.")
        try:
            body = {"account": account, "password": password}
            session = await self.exchange("POST", "/users/login", json=body, into=zentao.Session)
        except CallError as error:
            if error.code == "not_found":
                message = "There is no ZenTao with version 2 of the API at `url`."
                raise CallError("source_unavailable", message) from None
            if error.code == "source_rejected":
                raise self.expired() from None
            raise
        return Token(session.token, extra=account)

    def sign(self, request: Request, token: Token) -> Request:
        return self.with_headers(request, {"Token": token.value})

    def failure(self, response: Response) -> CallError | None:
        if response.status != 200 or b'"fail"' not in response.body:
            return super().failure(response)
        if "fail" not in (response.object.get("status"), response.object.get("result")):
            return None
        message = str(response.object.get("message"))
        hidden = message.endswith(("does not exist.", "is not allowed.")) and not message.startswith("User")
        return not_found() if hidden else self.error(400, "fail")

    async def search(self, asked: SearchTasks, projects: list[str] | None) -> tuple[list[Task], Any]:
        """ZenTao lists tasks only by execution, and cannot search them, so this reads through a bounded number."""
        assignee, words = await self._account(asked.assignee), asked.query.split()
        names = {str(each.id): each.name for each in await self._executions(projects)}

        async def read(execution: str, page: int, size: int) -> tuple[list[tuple[zentao.Task, str]], int]:
            query = {"browseType": "all", "orderBy": "id_desc", "recPerPage": size, "pageID": page + 1}
            listed = await self.read("GET", path("/executions/{}/tasks", execution), query=query, into=zentao.Tasks)
            return [(row, names[execution]) for row in listed.tasks], listed.pager.rec_total

        def keep(hit: tuple[zentao.Task, str]) -> bool:
            return _matches(hit[0], words, asked.state, assignee)

        hits, position = await scan(self.call, list(names), read, keep, sparse=True)
        return [self._task(*hit) for hit in hits], position

    async def fetch(self, id: str, *, comments: bool) -> Task:
        found = await self.read("GET", path("/tasks/{}", _number(id)), into=zentao.OneTask)
        task = self._task(found.task, None)
        if comments and self.reach.allows(task.project):
            task.milestone = html.unescape((await self._execution(found.task.execution)).name)
            actions = found.actions.values() if isinstance(found.actions, dict) else found.actions
            task.comments = [
                Comment(
                    id=str(each.id), url=task.url, updated_at=self._time(each.date), owner=each.actor, text=each.comment
                )
                for each in actions
                if each.comment
            ]
        return task

    async def milestones(self, project: str) -> Found:
        page = Numbered(self.call, _MAX_PAGE)
        found = await self._list_executions(project, page.size, page.number)
        items = [
            Milestone(
                id=str(each.id),
                url=f"{self.site}/index.php?m=execution&f=view&executionID={each.id}",
                updated_at=self._time(each.last_edited_date) or self._time(each.opened_date),
                project=project,
                title=html.unescape(each.name),
                done=each.status in ("done", "closed"),
                due=_date(each.end),
            ).item()
            for each in page.unseen(found.executions)
            if str(each.project) == project
        ]
        return Found(items, page.next(found.executions, found.pager.rec_total))

    async def plan_create(self, project: str, asked: CreateTask) -> dict[str, Any]:
        if asked.milestone is None:
            raise CallError("invalid_arguments", "ZenTao needs `milestone`: an id from project.list_milestones.")
        execution = await self._execution(_number(asked.milestone))
        if str(execution.project) != project:
            raise not_found()
        return {"executionID": execution.id, "type": asked.type or "devel"} | await self._fields(asked)

    async def create(self, project: str, asked: CreateTask) -> Found:
        made = await self.write("POST", "/tasks", json=await self.plan_create(project, asked), into=zentao.Created)
        return receipt("task", made.id, self._link(made.id))

    async def plan_update(self, task: Task, asked: UpdateTask) -> list[tuple[str, dict[str, Any]]]:
        """The requests to send. ZenTao may blank a field that is left out, so each repeats the present values."""
        row, changes = task.native, await self._fields(asked)
        assert isinstance(row, zentao.Task)
        edited = _editable(row) | changes
        if edited["assignedTo"] == "closed":  # a closed task's placeholder, which ZenTao would look up as a user
            del edited["assignedTo"]
        steps = [("", edited)] if changes else []
        if asked.status:
            move = choose("status", asked.status, _MOVES.get(row.status, {}).items())
            steps.append((f"/{move}", self._move(move, row, edited.get("assignedTo", ""))))
        return steps

    async def update(self, task: Task, asked: UpdateTask) -> None:
        for suffix, body in await self.plan_update(task, asked):
            await self.write("PUT", path("/tasks/{}", task.id) + suffix, json=body, into=zentao.Done)

    def _move(self, move: str, row: zentao.Task, person: str) -> dict[str, Any]:
        """Hours are never made up: a start with none left would finish the task."""
        now = datetime.now(self.settings.zone).strftime("%Y-%m-%d %H:%M:%S")
        begun = {"realStarted": _date(row.real_started) or now, "consumed": row.consumed}
        if move == "close":
            return {}
        if move == "finish":
            if not row.consumed:
                raise CallError("invalid_arguments", "ZenTao finishes a task only once hours are logged on it.")
            return begun | {"assignedTo": person, "currentConsumed": 0, "finishedDate": now}
        if not (left := row.left or row.estimate):
            raise CallError("invalid_arguments", "ZenTao starts a task only once it has an estimate of hours.")
        return {"assignedTo": person, "left": left} | (begun if move == "start" else {})

    async def _fields(self, asked: CreateTask | UpdateTask) -> dict[str, Any]:
        fields = {
            "name": asked.title,
            "desc": asked.description and html.escape(asked.description).replace("\n", "<br />"),
            "assignedTo": await self._account(asked.assignee),
            "deadline": asked.due,
        }
        return present(fields)

    async def _account(self, given: str | None) -> str | None:
        return token.extra if given == "me" and (token := await self.token()) else given

    async def _execution(self, id: int) -> zentao.Execution:
        return (await self.read("GET", path("/executions/{}", id), into=zentao.OneExecution)).execution

    async def _list_executions(self, project: str | None, size: int, page: int) -> zentao.Executions:
        address = path("/projects/{}/executions", _number(project)) if project else "/executions"
        query = {"browseType": "all", "orderBy": "rawID_desc", "recPerPage": size, "pageID": page}
        return await self.read("GET", address, query=query, into=zentao.Executions)

    async def _executions(self, projects: list[str] | None) -> list[zentao.Execution]:
        """Newest first. Several projects share one listing, which leaves out any that this user cannot see."""
        only = projects[0] if projects and len(projects) == 1 else None
        found: list[zentao.Execution] = []
        for page in range(1, REQUESTS_PER_CALL + 1):
            listed = await self._list_executions(only, _MAX_PAGE, page)
            found += [each for each in listed.executions if self.reach.allows(str(each.project))]
            if page * _MAX_PAGE >= listed.pager.rec_total:
                return sorted(found, key=lambda each: -each.id)
        raise CallError("too_large", "There are too many executions to search. Give `project`.")

    def _link(self, id: int) -> str:
        return f"{self.site}/index.php?m=task&f=view&taskID={id}"

    def _time(self, value: str | None) -> str | None:
        return utc(value, self.settings.zone)

    def _task(self, row: zentao.Task, execution: str | None) -> Task:
        account = None if row.assigned_to == "closed" else row.assigned_to or None
        return Task(
            id=str(row.id),
            url=self._link(row.id),
            updated_at=self._time(row.last_edited_date) or self._time(row.opened_date),
            project=str(row.project),
            title=html.unescape(row.name),
            status=row.status,
            state=_STATES.get(row.status, "todo"),
            assignee=account and (row.assigned_to_real_name or account),
            assignee_id=account,
            owner=row.opened_by,
            priority=str(row.pri) if row.pri else None,
            due=_date(row.deadline),
            milestone=execution and html.unescape(execution),
            description=row.desc or "",
            native=row,
        )


def _matches(row: zentao.Task, words: list[str], state: State | None, assignee: str | None) -> bool:
    if state not in (None, _STATES.get(row.status, "todo")) or assignee not in (None, row.assigned_to):
        return False
    return not words or has_words(html.unescape(f"{row.name} {row.desc or ''}"), words)


def _editable(row: zentao.Task) -> dict[str, Any]:
    return {name: getattr(row, name) for name in ("type", "pri", "estimate", "module", "story")} | {
        "name": html.unescape(row.name),
        "desc": row.desc or "",
        "assignedTo": row.assigned_to or "",
        "estStarted": _date(row.est_started) or "",
        "deadline": _date(row.deadline) or "",
    }


def _date(value: str | None) -> str | None:
    return value if value and not value.startswith("0000") else None


def _number(id: str) -> int:
    """A word here would name another of ZenTao's routes."""
    if not id.removeprefix("#").isdecimal():
        raise CallError("invalid_arguments", "ZenTao's ids are numbers.")
    return int(id.removeprefix("#"))


connector = vendor(ZenTao, ZenTaoSettings, offers(ZenTao))
