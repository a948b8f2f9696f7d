"""The chat contract. Each vendor serves it under its own name, as `feishu.get_user` or `wecom.get_user`."""

from dataclasses import replace
from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

from grantline.connectors.vendor.contracts import ERRORS
from grantline.contract.capability import Arguments, Capability, Paging

Id = Annotated[str, Meta(min_length=1, max_length=255)]
Person = Annotated[Id, Meta(description="A user's id; in Feishu, also an email")]
Text = Annotated[str, Meta(min_length=1, max_length=4000, description="Plain text")]
Time = Annotated[str, Meta(max_length=100)]

_LIST = Paging(max_limit=200)
_DELIVERY = ("delivered", "undelivered", "unconfirmed")


class GetUser(Arguments):
    id: Person


class ListDepartments(Arguments):
    parent: Id | None = None


class ListMembers(Arguments):
    department: Id


class GetApproval(Arguments):
    id: Id


class ListMessages(Arguments):
    chat: Id | None = None
    thread: Id | None = None
    since: Annotated[Time, Meta(description="An ISO time, or an age: 15m, 2h, 7d")] = ""
    until: Time = ""


class Send(Arguments):
    to: Person
    text: Text


class Broadcast(Arguments):
    text: Text
    chats: Annotated[list[Id], Meta(max_length=10)] = []
    users: Annotated[list[Id], Meta(max_length=50)] = []


class ApproveTask(Arguments):
    id: Annotated[Id, Meta(description="The approval's id")]
    comment: Annotated[str, Meta(max_length=1000)] = ""


class Member(TypedDict):
    name: str
    departments: list[str]


class User(Member):
    title: str | None
    email: str | None
    manager: str | None
    active: bool


class Department(TypedDict):
    name: str
    parent: str | None
    leader: str | None


class FormField(TypedDict):
    name: str
    value: Any


class Step(TypedDict):
    approver: str | None
    status: str
    comment: str | None
    decided_at: str | None


class Approval(TypedDict):
    title: str
    status: str
    applicant: str | None
    created_at: str | None
    form: list[FormField]
    steps: list[Step]


class Message(TypedDict):
    chat: str
    sender: str | None
    type: str
    text: str
    created_at: str | None
    thread: NotRequired[str]


GET_USER = Capability(
    id="get_user",
    description="Read a colleague's profile: name, job title, email, departments and manager.",
    arguments=GetUser,
    fields=User,
    errors=ERRORS,
)
LIST_DEPARTMENTS = Capability(
    id="list_departments",
    description="List the departments at every depth under `parent`, or all.",
    arguments=ListDepartments,
    fields=Department,
    paging=_LIST,
    errors=ERRORS,
    audited=("parent",),
)
LIST_MEMBERS = Capability(
    id="list_members",
    description="List the people who work directly in a department.",
    arguments=ListMembers,
    fields=Member,
    paging=_LIST,
    errors=ERRORS,
    audited=("department",),
)
GET_APPROVAL = Capability(
    id="get_approval",
    description="Read an approval that you take part in: its status, form and steps.",
    risk="R1",
    arguments=GetApproval,
    fields=Approval,
    errors=ERRORS,
    audited=("id",),
)
LIST_MESSAGES = Capability(
    id="list_messages",
    description="List the messages of a chat, or of one thread in it, newest first.",
    risk="R1",
    arguments=ListMessages,
    fields=Message,
    paging=Paging(default_limit=20, max_limit=50),
    errors=ERRORS,
    audited=("chat", "thread"),
)
SEND = Capability(
    id="message.send",
    description="Send a direct message to one colleague.",
    risk="R3",
    operation="write",
    arguments=Send,
    errors=(*ERRORS, "conflict"),
    receipt=_DELIVERY,
)
BROADCAST = Capability(
    id="message.broadcast",
    description="Send a message to group chats, several people or outsiders. The receipt names those not reached.",
    risk="R4",
    operation="write",
    arguments=Broadcast,
    errors=ERRORS,
    receipt=_DELIVERY,
)
APPROVE_TASK = Capability(
    id="approve_task",
    description="Approve the step of an approval that waits for your own user.",
    risk="R4",
    operation="write",
    arguments=ApproveTask,
    errors=(*ERRORS, "conflict"),
    audited=("id",),
)


def of(vendor: str, capability: Capability) -> Capability:
    return replace(capability, id=f"{vendor}.{capability.id}")
