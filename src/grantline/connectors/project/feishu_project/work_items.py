"""Work items as tasks, through a plugin that acts as one user."""

import re
from datetime import datetime, time
from functools import lru_cache
from typing import Any, TypeVar
from uuid import NAMESPACE_URL, uuid5

from grantline.config.settings import BadSetting
from grantline.connectors.api import Found
from grantline.connectors.project.capabilities import CreateTask, SearchTasks, UpdateTask
from grantline.connectors.project.feishu_project import objects as feishu
from grantline.connectors.project.feishu_project.objects import Reply, User, WorkItem
from grantline.connectors.project.tasks import Comment, Milestone, Task
from grantline.connectors.project.tracker import Tracker, ZonedSettings
from grantline.connectors.vendor import (
    Numbered,
    Request,
    Response,
    Token,
    choose,
    ignoring,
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

T = TypeVar("T")

_ID = re.compile(r"([\w-]+)/([\w-]+)/(?:detail/)?(\d{1,18})(?:[?#].*)?", re.ASCII)
_EXPAND = {"need_user_detail": True}
_MAX_PAGE = 200
_MAX_IDS = 50
_MAX_COMMENT_PAGES = 5
_MAX_ERROR_BYTES = 64 << 10
_STATE_FLOW = 1
# The SDK lists no error codes, so these are unverified. Any other code is judged by its HTTP status.
_STATUS_OF_CODE = {10001: 403, 10021: 401, 10022: 401, 10211: 401, 10429: 429, 30005: 404, 50006: 500}


class FeishuProjectSettings(ZonedSettings, frozen=True, kw_only=True):
    url: str = "https://project.feishu.cn"
    timezone: str | None = "Asia/Shanghai"
    types: tuple[str, ...] = ("story", "issue")
    milestone_type: str = "version"
    milestone_field: str = "planning_version"
    due_field: str | None = None
    """Each space defines its own date fields."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.types:
            raise BadSetting("types", 'list the keys of the work item types that are tasks, such as ["story"].')


class FeishuProject(Tracker[FeishuProjectSettings]):
    name = "Feishu Project"
    prefix = "/open_api"

    async def login(self, secret: str) -> Token:
        if len(parts := secret.split(":")) != 3 or not all(parts):
            raise CallError("source_unavailable", "Write the credential as plugin_id:plugin_secret:user_key.")
        body = {"plugin_id": parts[0], "plugin_secret": self.call.credentials.learn(parts[1]).reveal(), "type": 0}
        issued = (await self.exchange("POST", "/authen/plugin_token", json=body, into=feishu.Login)).data
        return Token(issued.token, issued.expire_time, extra=parts[2])

    def sign(self, request: Request, token: Token) -> Request:
        return self.with_headers(request, {"X-PLUGIN-TOKEN": token.value, "X-USER-KEY": token.extra})

    def failure(self, response: Response) -> CallError | None:
        if len(response.body) > _MAX_ERROR_BYTES:  # not worth decoding twice: `Reply` accepts only a success
            return super().failure(response)
        try:
            verdict = self.decode(response, feishu.Verdict)
        except CallError:
            return super().failure(response)
        if verdict.error and verdict.error.code and response.status < 429:  # only a login answers so
            return self.expired()
        if not (code := verdict.err_code):
            return super().failure(response)
        status = _STATUS_OF_CODE.get(code, max(response.status, 400))
        if status == 429:
            return self.throttled(response.headers.get("Retry-After"))
        return self.expired() if status == 401 else self.error(status, code)

    async def search(self, asked: SearchTasks, projects: list[str] | None) -> tuple[list[Task], Any]:
        """The vendor matches one phrase in the name, and its filter by people takes in creators and followers."""
        assignee, words = await self._user(asked.assignee), asked.query.split()
        phrase = {"work_item_name": max(words, key=len)} if words else {}

        async def read(space: str, page: int, size: int) -> tuple[list[WorkItem], int]:
            listed = await self._filter(space, self.settings.types, page + 1, size, expand=_EXPAND, **phrase)
            return listed.data or [], listed.total

        def keep(row: WorkItem) -> bool:
            assigned = assignee is None or assignee in row.assignees
            wanted = assigned and asked.state in (None, row.state) and has_words(row.name, words)
            return wanted and self.reach.allows(row.simple_name, row.project_key)

        sparse = bool(assignee or asked.state or words[1:])
        rows, position = await scan(self.call, projects or await self._spaces(), read, keep, sparse=sparse)
        return await self._with_milestones([self._task(row) for row in rows]), position

    async def fetch(self, id: str, *, comments: bool) -> Task:
        if not (match := _ID.fullmatch(id.removeprefix(f"{self.site}/"))):
            raise CallError("invalid_arguments", "Give the id as SPACE/TYPE/NUMBER, or the work item's address.")
        space, type, number = match.groups()
        if type not in self.settings.types:
            raise not_found()
        task = self._task(await self._item(space, type, int(number)))
        if comments and self.reach.allows(task.project):
            await self._with_milestones([task])
            rows, task.more_comments = await self._comments(_address(task))
            names = await self._names([each.operator for each in rows])
            task.comments = [
                Comment(
                    id=str(each.id),
                    url=task.url,
                    updated_at=utc(each.created_at),
                    owner=names.get(each.operator, each.operator),
                    text=each.content,
                )
                for each in sorted(rows, key=lambda each: each.created_at)
            ]
        return task

    async def milestones(self, project: str) -> Found:
        page = Numbered(self.call, _MAX_PAGE)
        listed = await self._filter(project, [self.settings.milestone_type], page.number, page.size)
        items = [
            Milestone(
                id=str(row.id),
                url=self._link(row.simple_name or project, row.work_item_type_key, row.id),
                updated_at=utc(row.updated_at),
                project=project,
                title=row.name,
                done=row.state == "done",
                due=self._due(row),
            ).item()
            for row in page.unseen(listed.data or [])
        ]
        return Found(items, page.next(listed.data or [], listed.total))

    async def comment(self, task: Task, text: str) -> Found:
        made = await self._write_once("POST", _address(task) + "/comment/create", {"content": text}, feishu.Made)
        return receipt("comment", made.data, task.url, undo=[_address(task), made.data, schemas.digest(text.strip())])

    async def uncomment(self, made: Any) -> None:
        address, id, digest = made
        rows, _ = await self._comments(address)
        if not any(each.id == id and schemas.digest(each.content.strip()) == digest for each in rows):
            raise comment_changed(self.name)
        await self.write("DELETE", address + path("/comment/{}", id), into=Reply[Any])

    async def plan_create(self, project: str, asked: CreateTask) -> dict[str, Any]:
        types = self.settings.types
        type = choose("type", asked.type or types[0], zip(types, types, strict=True))
        fields = await self._fields(asked)
        if asked.milestone:
            if not re.fullmatch("[0-9]{1,18}", asked.milestone):
                raise CallError("invalid_arguments", "Give `milestone` as an id from project.list_milestones.")
            milestone = await self._item(project, self.settings.milestone_type, int(asked.milestone))
            fields[self.settings.milestone_field] = [milestone.id]
        return {"work_item_type_key": type, "name": fields.pop("name"), "field_value_pairs": _pairs(fields)}

    async def create(self, project: str, asked: CreateTask) -> Found:
        body = await self.plan_create(project, asked)
        made = await self._write_once("POST", path("/{}/work_item/create", project), body, feishu.Made)
        type = body["work_item_type_key"]
        return receipt("task", f"{project}/{type}/{made.data}", self._link(project, type, made.data))

    async def plan_update(self, task: Task, asked: UpdateTask) -> list[tuple[str, str, dict[str, Any]]]:
        """The status goes first, since a transition gives the task the new state's own assignees."""
        row, fields = _row(task), await self._fields(asked)
        steps: list[tuple[str, str, dict[str, Any]]] = []
        if asked.status:
            address = path("/{}/workflow/{}/{}/node/state_change", row.project_key, row.work_item_type_key, row.id)
            steps.append(("POST", address, {"transition_id": await self._transition(task, asked.status)}))
        return [*steps, ("PUT", _address(task), {"update_fields": _pairs(fields)})] if fields else steps

    async def update(self, task: Task, asked: UpdateTask) -> None:
        for method, address, body in await self.plan_update(task, asked):
            await self._write_once(method, address, body, Reply[Any])

    async def _write_once(self, method: str, address: str, body: dict[str, Any], into: type[T]) -> T:
        key = uuid5(NAMESPACE_URL, f"{self.call.action_id}{address}")
        return await self.write(method, address, json=body, headers={"X-IDEM-UUID": str(key)}, into=into)

    async def _transition(self, task: Task, status: str) -> int:
        row = _row(task)
        if row.pattern.casefold() == "node":
            raise CallError("invalid_arguments", "This task moves by completing nodes, so `status` cannot be set.")
        address, body = _address(task) + "/workflow/query", {"flow_type": _STATE_FLOW}
        flow = (await self.read("POST", address, json=body, into=Reply[feishu.Workflow])).data or feishu.Workflow()
        names = {node.id: node.name for node in flow.state_flow_nodes or ()}
        ways = (each for each in flow.connections or () if each.source_state_key == row.work_item_status.state_key)
        options = ((names.get(way.target_state_key, way.target_state_key), way.transition_id) for way in ways)
        return choose("status", status, options)

    async def _fields(self, asked: CreateTask | UpdateTask) -> dict[str, Any]:
        assignee = await self._user(asked.assignee)
        fields: dict[str, Any] = {"name": asked.title, "description": asked.description}
        fields[feishu.ASSIGNEES] = assignee and [assignee]
        if asked.due:
            if not self.settings.due_field:
                raise CallError("invalid_arguments", "`due` cannot be set until this resource names its `due_field`.")
            midnight = datetime.combine(asked.due, time(), self.settings.zone)
            fields[self.settings.due_field] = int(midnight.timestamp() * 1000)
        return present(fields)

    async def _user(self, given: str | None) -> str | None:
        return token.extra if given == "me" and (token := await self.token()) else given

    async def _spaces(self) -> list[str]:
        listed = await self.read("POST", "/projects", json={"user_key": await self._user("me")}, into=Reply[list[str]])
        return sorted(listed.data or ())

    async def _filter(self, space: str, types: Any, page: int, size: int, **more: Any) -> Reply[list[WorkItem]]:
        body = {"work_item_type_keys": types, "page_num": page, "page_size": size, **more}
        return await self.read("POST", path("/{}/work_item/filter", space), json=body, into=Reply[list[WorkItem]])

    async def _item(self, space: str, type: str, number: int) -> WorkItem:
        address, body = path("/{}/work_item/{}/query", space, type), {"work_item_ids": [number], "expand": _EXPAND}
        for row in (await self.read("POST", address, json=body, into=Reply[list[WorkItem]])).data or ():
            if row.work_item_type_key == type and space.lower() in (row.project_key.lower(), row.simple_name.lower()):
                return row
        raise not_found()

    async def _with_milestones(self, tasks: list[Task]) -> list[Task]:
        """A work item has only their ids. One request for each space names them."""
        field, types = self.settings.milestone_field, [self.settings.milestone_type]
        rows = [(task, _row(task)) for task in tasks]
        for space in dict.fromkeys(row.project_key for _, row in rows):
            related = [(task, row.related(field)) for task, row in rows if row.project_key == space]
            if wanted := sorted({id for _, ids in related for id in ids})[:_MAX_IDS]:
                listed = await self._filter(space, types, 1, _MAX_PAGE, work_item_ids=wanted)
                names = {each.id: each.name for each in listed.data or ()}
                for task, ids in related:
                    task.milestone = ", ".join(names.get(id, str(id)) for id in ids) or None
        return tasks

    async def _comments(self, address: str) -> tuple[list[feishu.Comment], bool]:
        """And whether there are more."""
        rows: list[feishu.Comment] = []
        for page in range(1, _MAX_COMMENT_PAGES + 1):
            query = {"page_num": page, "page_size": _MAX_PAGE}
            listed = await self.read("GET", f"{address}/comments", query=query, into=Reply[list[feishu.Comment]])
            rows += listed.data or ()
            if page * _MAX_PAGE >= listed.total:
                return rows, False
        return rows, True

    async def _names(self, keys: list[str]) -> dict[str, str]:
        """A plugin that may not read people leaves them known by their keys."""
        if wanted := [key for key in dict.fromkeys(keys) if key][:_MAX_IDS]:
            with ignoring("not_found", "source_rejected"):
                listed = await self.read("POST", "/user/query", json={"user_keys": wanted}, into=Reply[list[User]])
                return feishu.names(listed.data)
        return {}

    def _link(self, space: str, type: str, number: int) -> str:
        return f"{self.site}{_details(space, type)}{number}"

    def _due(self, row: WorkItem) -> str | None:
        moment = utc(value) if isinstance(value := row.values.get(self.settings.due_field), int) else None
        return moment and datetime.fromisoformat(moment).astimezone(self.settings.zone).date().isoformat()

    def _task(self, row: WorkItem) -> Task:
        space = row.simple_name if row.simple_name and self.reach.allows(row.simple_name) else row.project_key
        names, assignees = feishu.names(row.user_details), row.assignees
        priority, description = row.values.get("priority"), row.values.get("description")
        return Task(
            id=f"{space}/{row.work_item_type_key}/{row.id}",
            url=self._link(row.simple_name or space, row.work_item_type_key, row.id),
            updated_at=utc(row.updated_at),
            project=space,
            title=row.name,
            status=row.status,
            state=row.state,
            assignee=", ".join(map(names.get, assignees, assignees)) or None,
            assignee_id=assignees[0] if assignees else None,
            owner=names.get(row.created_by, row.created_by) or None,
            priority=priority.get("label") if isinstance(priority, dict) else None,
            due=self._due(row),
            description=description if isinstance(description, str) else "",
            native=row,
        )


@lru_cache(maxsize=256)
def _details(space: str, type: str) -> str:
    return path("/{}/{}/detail/", space, type)


def _row(task: Task) -> WorkItem:
    assert isinstance(task.native, WorkItem)
    return task.native


def _address(task: Task) -> str:
    row = _row(task)
    return path("/{}/work_item/{}/{}", row.project_key, row.work_item_type_key, row.id)


def _pairs(fields: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"field_key": key, "field_value": value} for key, value in fields.items()]
