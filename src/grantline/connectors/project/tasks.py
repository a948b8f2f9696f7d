"""Tasks, comments and milestones as every tracker's are shown."""

from collections.abc import Sequence

from msgspec import Struct

from grantline.connectors.project.capabilities import State, TaskFields
from grantline.connectors.vendor import item
from grantline.contract.result import Item


class Comment(Struct, kw_only=True):
    id: str
    url: str | None
    updated_at: str | None
    owner: str | None
    text: str

    def item(self) -> Item:
        fields = {"owner": self.owner, "text": self.text}
        return item("comment", self.id, self.updated_at, self.url, "comment", fields)


class Task(Struct, kw_only=True):
    id: str
    """As people write it, such as SHOP-12."""
    url: str | None
    updated_at: str | None
    project: str
    title: str
    status: str
    state: State
    assignee: str | None = None
    assignee_id: str | None = None
    owner: str | None = None
    """Who reported it."""
    priority: str | None = None
    due: str | None = None
    milestone: str | None = None
    description: str = ""
    comments: Sequence[Comment] = ()
    more_comments: bool = False
    native: object = None
    """Whatever else the vendor's writes need, such as a version number. It is never shown."""

    def item(self, **more: str) -> Item:
        fields = {name: getattr(self, name) for name in TaskFields.__annotations__} | more
        return item("task", self.id, self.updated_at, self.url, self.title, fields)


class Milestone(Struct, kw_only=True):
    id: str
    url: str | None
    updated_at: str | None
    project: str
    title: str
    done: bool
    due: str | None

    def item(self) -> Item:
        fields = {"project": self.project, "title": self.title, "done": self.done, "due": self.due}
        return item("milestone", self.id, self.updated_at, self.url, self.title, fields)
