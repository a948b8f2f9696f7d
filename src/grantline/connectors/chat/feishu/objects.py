"""Feishu's users, departments, approvals and messages, and their items."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct, field

from grantline.connectors.chat import capabilities as contract
from grantline.connectors.chat.messenger import approval_item
from grantline.connectors.vendor import item, utc
from grantline.connectors.vendor.messages import UNREADABLE
from grantline.contract.result import Item

_MENTION = re.compile(r"@_user_\d+")
_LINK_WITH_QUERY = re.compile(r"(https?://[^\s\"?]*+)\?[^\s\"]*")
_WORDS = ("title", "text", "href", "file_name", "user_id")


class Status(Struct):
    is_activated: bool = True
    is_frozen: bool = False
    is_resigned: bool = False
    is_exited: bool = False


class User(Struct):
    open_id: str
    name: str = ""
    email: str | None = None
    enterprise_email: str | None = None
    job_title: str | None = None
    leader_user_id: str | None = None
    department_ids: list[str] | None = None
    status: Status = field(default_factory=Status)

    def member(self, links: str, **more: Any) -> Item:
        fields = {"name": self.name, "departments": self.department_ids or [], **more}
        return item("user", self.open_id, None, f"{links}?openId={self.open_id}", self.name, fields)

    def item(self, links: str) -> Item:
        status = self.status
        return self.member(
            links,
            title=self.job_title or None,
            email=self.enterprise_email or self.email or None,
            manager=self.leader_user_id or None,
            active=status.is_activated and not (status.is_frozen or status.is_resigned or status.is_exited),
        )


class Department(Struct):
    open_department_id: str
    name: str = ""
    parent_department_id: str | None = None
    leader_user_id: str | None = None

    def item(self) -> Item:
        id = self.open_department_id
        fields = {"name": self.name, "parent": self.parent_department_id, "leader": self.leader_user_id or None}
        return item("department", id, None, f"contact/v3/departments/{id}", self.name, fields)


class Chat(Struct):
    name: str | None = None
    external: bool = False
    user_count: str | int | None = None


class Task(Struct):
    id: str
    status: str
    open_id: str | None = None
    end_time: str | int | None = None


class Happening(Struct):
    open_id: str | None = None
    open_id_list: list[str] | None = None
    cc_user_list: list[dict[str, Any]] | None = None
    task_id: str | None = None
    comment: str | None = None


class Approval(Struct):
    instance_code: str
    approval_code: str
    status: str
    approval_name: str = ""
    open_id: str | None = None
    start_time: str | int | None = None
    form: str = ""
    task_list: list[Task] | None = None
    timeline: list[Happening] | None = None

    @property
    def involved(self) -> set[str]:
        people = [self.open_id, *(task.open_id for task in self.task_list or ())]
        for each in self.timeline or ():
            people += [each.open_id, *(each.open_id_list or ()), *(cc.get("open_id") for cc in each.cc_user_list or ())]
        return set(filter(None, people))

    @property
    def steady_form(self) -> Any:
        """The same at each reading, unless someone has changed it."""
        return _unsigned(_decoded(self.form))

    def item(self) -> Item:
        comments = {each.task_id: each.comment for each in self.timeline or () if each.comment}
        fields = contract.Approval(
            title=self.approval_name,
            status=self.status.lower().replace("canceled", "withdrawn"),
            applicant=self.open_id,
            created_at=utc(self.start_time),
            form=_form(_decoded(self.form)),
            steps=[
                contract.Step(
                    approver=task.open_id or None,
                    status=task.status.lower(),
                    comment=comments.get(task.id),
                    decided_at=utc(task.end_time),
                )
                for task in self.task_list or ()
            ],
        )
        return approval_item(self.instance_code, f"approval/v4/instances/{self.instance_code}", fields)


class Mention(Struct):
    key: str
    name: str = ""


class Sender(Struct):
    id: str | None = None


class Body(Struct):
    content: str = ""


class Message(Struct):
    message_id: str
    chat_id: str
    msg_type: str
    create_time: str | int
    update_time: str | int | None = None
    deleted: bool = False
    thread_id: str | None = None
    message_app_link: str | None = None
    sender: Sender = field(default_factory=Sender)
    body: Body = field(default_factory=Body)
    mentions: list[Mention] | None = None

    def item(self, links: str) -> Item:
        names = {each.key: f"@{each.name}" for each in self.mentions or ()}
        text = "" if self.deleted else "".join(_words(_decoded(self.body.content))).removesuffix("\n")
        kind = "recalled" if self.deleted else self.msg_type
        fields = {
            "chat": self.chat_id,
            "sender": self.sender.id or None,
            "type": kind,
            "text": _MENTION.sub(lambda mention: names.get(mention[0], mention[0]), text),
            "created_at": utc(self.create_time),
        } | ({"thread": self.thread_id} if self.thread_id else {})
        link = self.message_app_link or f"{links}?openChatId={self.chat_id}"
        updated_at = utc(self.update_time or self.create_time)
        return item("message", self.message_id, updated_at, link, f"{kind} message", fields)


def _decoded(text: str) -> Any:
    """Feishu sends forms and message bodies as JSON within a string."""
    try:
        return msgspec.json.decode(text)
    except UNREADABLE:
        return text


def _form(widgets: Any) -> list[contract.FormField]:
    if not isinstance(widgets, list):
        return [{"name": "form", "value": widgets}] if widgets else []
    return [
        {"name": str(each.get("name") or each.get("type")), "value": each.get("value")}
        for each in widgets
        if isinstance(each, dict)
    ]


def _unsigned(part: Any) -> Any:
    """An attachment's link is signed anew at each reading, in its query. A link that a person typed stays whole."""
    match part:
        case {"type": "input" | "textarea"}:
            return part
        case dict():
            return {key: _unsigned(inner) for key, inner in part.items()}
        case list():
            return list(map(_unsigned, part))
        case str():
            return _LINK_WITH_QUERY.sub(r"\1", part)
    return part


def _words(part: Any) -> Iterator[str]:
    """Of a text, a post or a card. The last two are lists of lines, and each line is a list of elements."""
    if isinstance(part, str):
        yield part
    elif isinstance(part, list):
        for inner in part:
            yield from _words(inner)
            yield "\n" if isinstance(inner, list) else ""
    elif isinstance(part, dict):
        for key in _WORDS:
            if (words := part.get(key)) and isinstance(words, str):
                yield {"title": f"{words}\n", "href": f" ({words})"}.get(key, words)
        yield from _words(part.get("content") or part.get("elements"))
