"""What is the same for every tracker: limits on projects, previews, and holding a write to what was approved."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec

from grantline.config.settings import zone_named
from grantline.connectors.api import Finding, Found, Offer, Preview
from grantline.connectors.project import capabilities as contract
from grantline.connectors.project.capabilities import (
    AddComment,
    CreateTask,
    GetTask,
    ListMilestones,
    SearchTasks,
    UpdateTask,
)
from grantline.connectors.project.tasks import Task
from grantline.connectors.vendor import Api, VendorSettings, ignoring, offer, present, receipt
from grantline.connectors.vendor.binding import require_as_approved
from grantline.connectors.vendor.client import Connection
from grantline.connectors.vendor.texts import continued
from grantline.contract import schemas
from grantline.contract.capability import Arguments
from grantline.contract.errors import CallError


class TrackerSettings(VendorSettings, frozen=True, kw_only=True):
    projects: tuple[str, ...] = ()

    object_list = "projects"
    objects_ignore_case = True


class ZonedSettings(TrackerSettings, frozen=True, kw_only=True):
    timezone: str | None = None
    """The server's, for a tracker whose times or dates name none."""

    def __post_init__(self) -> None:
        super().__post_init__()
        zone_named(self.timezone)

    @property
    def zone(self) -> ZoneInfo | None:
        return zone_named(self.timezone)


S = TypeVar("S", bound=TrackerSettings)


class Tracker(Api[S], ABC):
    """A vendor fills in the abstract methods. Every project and task that they are given is within the limits."""

    @abstractmethod
    async def search(self, asked: SearchTasks, projects: list[str] | None) -> tuple[list[Task], Any]:
        """A page of tasks, and the next position. `projects` is never empty; None means wherever the vendor looks."""

    @abstractmethod
    async def fetch(self, id: str, *, comments: bool) -> Task: ...

    @abstractmethod
    async def create(self, project: str, asked: CreateTask) -> Found: ...

    @abstractmethod
    async def update(self, task: Task, asked: UpdateTask) -> None:
        """Finds all that could be wrong with the request before it changes anything. A `status` is a new one."""

    async def plan_create(self, project: str, asked: CreateTask) -> object:
        """Optional: the reads that `create` begins with. A preview runs them, so nobody approves what cannot work."""
        return None

    async def plan_update(self, task: Task, asked: UpdateTask) -> object:
        """Optional, likewise."""
        return None

    async def milestones(self, project: str) -> Found:
        """Only for a vendor that has them."""
        raise NotImplementedError

    async def comment(self, task: Task, text: str) -> Found:
        """Only for a vendor that offers it. With `Found.undo`, also write `uncomment`."""
        raise NotImplementedError

    async def uncomment(self, made: Any) -> None:
        raise NotImplementedError

    async def search_tasks(self, asked: SearchTasks) -> Found:
        projects = [self.project(asked.project)] if asked.project else self.reach.names
        if projects == []:
            return Found([])
        tasks, position = await self.search(asked, projects)
        return Found([task.item() for task in tasks if self.reach.allows(task.project)], position)

    async def get_task(self, asked: GetTask) -> Found:
        task = await self.task(asked.id, comments=True)
        items = [task.item(text=task.description), *(comment.item() for comment in task.comments)]
        notes = ["It has more comments than are shown. Its URL has them all."] if task.more_comments else []
        return continued(self.call, items, "text", notes)

    async def list_milestones(self, asked: ListMilestones) -> Found:
        return await self.milestones(self.project(asked.project))

    async def add_comment(self, asked: AddComment) -> Found:
        return await self.comment(await self.task(asked.id), asked.text)

    async def create_task(self, asked: CreateTask) -> Found:
        return await self.create(self.project(asked.project), asked)

    async def update_task(self, asked: UpdateTask) -> Found:
        task = await self.task(asked.id)
        require_as_approved(self.call, _change(task, asked).binding)
        if _given(needed := _without_same_status(task, asked)):
            await self.update(task, needed)
        return receipt("task", task.id, task.url)

    async def preview_comment(self, asked: AddComment) -> Preview:
        task = await self.task(asked.id)
        return Preview(summary=f"Comment on {task.id}: {task.title}", after={"text": asked.text})

    async def preview_create(self, asked: CreateTask) -> Preview:
        project = self.project(asked.project)
        await self.plan_create(project, asked)
        return Preview(summary=f"Create a task in {self.name} project {project}", after=_given(asked))

    async def preview_update(self, asked: UpdateTask) -> Preview:
        task = await self.task(asked.id)
        await self.plan_update(task, _without_same_status(task, asked))
        return _change(task, asked)

    async def probe(self) -> Iterable[Finding]:
        """Shows a mistyped project, which would otherwise only look empty."""
        findings = [*await super().probe()]
        for project in self.reach.to_probe:
            tasks: list[Task] = []
            with ignoring("not_found"):
                tasks, _ = await self.search(SearchTasks(), [project])
            if not any(self.reach.allows(task.project) for task in tasks):
                message = f"Project {project} shows no tasks. Check its key and the credential."
                findings.append(Finding("warning", message))
        return findings

    async def task(self, id: str, *, comments: bool = False) -> Task:
        """Checked by the project that it is in now, whatever its id suggests."""
        task = await self.fetch(id.strip(), comments=comments)
        self.reach.require(task.project)
        return task

    def project(self, given: str | None) -> str:
        project = self.reach.given_or_only("project", given)
        self.reach.require(project)
        return project


def offers(tracker: type[Tracker[Any]]) -> list[Offer[Connection]]:
    """All that this vendor can do."""
    undo = tracker.uncomment if tracker.uncomment is not Tracker.uncomment else None
    commenting = offer(contract.ADD_COMMENT, tracker.add_comment, preview=tracker.preview_comment, undo=undo)
    listing = offer(contract.LIST_MILESTONES, tracker.list_milestones)
    return [
        offer(contract.SEARCH_TASKS, tracker.search_tasks),
        offer(contract.GET_TASK, tracker.get_task),
        *([listing] if tracker.milestones is not Tracker.milestones else []),
        *([commenting] if tracker.comment is not Tracker.comment else []),
        offer(contract.CREATE_TASK, tracker.create_task, preview=tracker.preview_create),
        offer(contract.UPDATE_TASK, tracker.update_task, preview=tracker.preview_update),
    ]


def _given(asked: Arguments) -> dict[str, Any]:
    return present(msgspec.to_builtins(asked) | {"id": None})


def _without_same_status(task: Task, asked: UpdateTask) -> UpdateTask:
    """Most workflows have no move from a status to itself."""
    same = asked.status and asked.status.strip().casefold() == task.status.casefold()
    return msgspec.structs.replace(asked, status=None) if same else asked


def _change(task: Task, asked: UpdateTask) -> Preview:
    """Bound to the fields that it overwrites, so that another's comment does not void it but their edit does."""
    if not (after := _given(asked)):
        raise CallError("invalid_arguments", "Give at least one field to change.")
    before = {name: getattr(task, name) for name in after}
    summary = f"Change {', '.join(after)} of {task.id}: {task.title}"
    return Preview(summary=summary, before=before, after=after, binding=schemas.digest([task.id, before]))
