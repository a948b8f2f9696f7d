"""The `project` family's contract."""

from datetime import date
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from grantline.connectors.vendor.contracts import ERRORS, EVIDENCE
from grantline.contract.capability import Arguments, Capability, Paging

State = Literal["todo", "doing", "done"]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
Title = Annotated[str, Meta(min_length=1, max_length=255)]
Text = Annotated[str, Meta(min_length=1, max_length=30_000)]
Project = Annotated[Name, Meta(description="Key or id. Optional if the resource has only one.")]
Assignee = Annotated[Name, Meta(description='An assignee_id, or "me".')]


class SearchTasks(Arguments):
    query: Annotated[str, Meta(max_length=200, description="Words to find, not a query language.")] = ""
    project: Name | None = None
    state: State | None = None
    assignee: Assignee | None = None


class GetTask(Arguments):
    id: Name


class ListMilestones(Arguments):
    project: Project | None = None


class AddComment(Arguments):
    id: Name
    text: Text


class CreateTask(Arguments):
    title: Title
    project: Project | None = None
    description: Text | None = None
    type: Annotated[Name, Meta(description="The tracker's own, such as Bug.")] | None = None
    assignee: Assignee | None = None
    due: date | None = None
    milestone: Annotated[Name, Meta(description="Its id.")] | None = None


class UpdateTask(Arguments):
    id: Name
    title: Title | None = None
    description: Annotated[Text, Meta(description="Replaces the whole text.")] | None = None
    status: Annotated[Name, Meta(description="The tracker's own name for it.")] | None = None
    assignee: Assignee | None = None
    due: date | None = None


class TaskFields(TypedDict):
    project: str
    title: str
    status: str
    state: State
    assignee: str | None
    assignee_id: str | None
    owner: str | None
    priority: str | None
    due: str | None
    milestone: str | None


class TaskOrCommentFields(TaskFields):
    text: str


class MilestoneFields(TypedDict):
    project: str
    title: str
    done: bool
    due: str | None


SEARCH_TASKS = Capability(
    id="project.search_tasks",
    description="Find tasks in the tracker by text, project, state or assignee, newest first.",
    arguments=SearchTasks,
    fields=TaskFields,
    paging=Paging(default_limit=20, max_limit=100),
    errors=ERRORS,
    audited=("project", "state"),
    evidence=EVIDENCE,
)
GET_TASK = Capability(
    id="project.get_task",
    description="Read a task: its description, status, assignee and due date, then its comments.",
    arguments=GetTask,
    fields=TaskOrCommentFields,
    paging=Paging(max_limit=200),
    errors=ERRORS,
    audited=("id",),
    evidence=EVIDENCE,
    object_arguments=("id",),
)
LIST_MILESTONES = Capability(
    id="project.list_milestones",
    description="A project's milestones, versions or sprints, with their due dates.",
    arguments=ListMilestones,
    fields=MilestoneFields,
    paging=Paging(max_limit=100),
    errors=ERRORS,
    audited=("project",),
)
ADD_COMMENT = Capability(
    id="project.add_comment",
    description="Comments on a task.",
    risk="R2",
    operation="write",
    arguments=AddComment,
    errors=ERRORS,
    audited=("id",),
    object_arguments=("id",),
)
CREATE_TASK = Capability(
    id="project.create_task",
    description="Creates a task, bug or story in the tracker.",
    risk="R3",
    operation="write",
    arguments=CreateTask,
    errors=ERRORS,
    audited=("project", "type"),
)
UPDATE_TASK = Capability(
    id="project.update_task",
    description="Changes a task's status, assignee, due date, title or description. Fields that are not given stay.",
    risk="R3",
    operation="write",
    arguments=UpdateTask,
    errors=(*ERRORS, "conflict"),
    audited=("id", "status"),
    object_arguments=("id",),
)
