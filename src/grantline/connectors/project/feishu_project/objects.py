"""The parts of Feishu Project's replies that are used. It writes an empty list as null."""

from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct

from grantline.connectors.project.capabilities import State

T = TypeVar("T")

ASSIGNEES = "current_status_operator"


class Pagination(Struct):
    total: int = 0


class Reply(Struct, Generic[T]):
    err_code: Literal[0]
    data: T | None = None
    pagination: Pagination | None = None

    @property
    def total(self) -> int:
        return self.pagination.total if self.pagination else 0


class LoginError(Struct):
    code: int = 0


class Verdict(Struct):
    err_code: int = 0
    error: LoginError | None = None


class Made(Struct):
    data: int


class PluginToken(Struct):
    token: str
    expire_time: int


class Login(Struct):
    data: PluginToken


class User(Struct):
    user_key: str
    name_cn: str = ""
    name_en: str = ""


class Field(Struct, gc=False):
    field_key: str
    field_value: Any = None


class Status(Struct):
    state_key: str = ""
    is_archived_state: bool = False
    is_init_state: bool = False


class StateTime(Struct):
    state_key: str = ""
    name: str = ""


class Node(Struct):
    id: str
    name: str


class WorkItem(Struct, dict=True):
    id: int
    name: str
    work_item_type_key: str
    project_key: str
    work_item_status: Status
    simple_name: str = ""
    pattern: str = ""
    created_by: str = ""
    updated_at: int = 0
    fields: list[Field] | None = None
    current_nodes: list[Node] | None = None
    state_times: list[StateTime] | None = None
    user_details: list[User] | None = None

    def __post_init__(self) -> None:
        self.values: dict[str | None, Any] = {each.field_key: each.field_value for each in self.fields or ()}

    def related(self, key: str) -> list[int]:
        """The field holds the ids of one or several work items."""
        value = self.values.get(key)
        return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, int) and each]

    @property
    def assignees(self) -> list[str]:
        keys = self.values.get(ASSIGNEES)
        return list(map(str, keys)) if isinstance(keys, list) else []

    @property
    def state(self) -> State:
        status = self.work_item_status
        return "done" if status.is_archived_state else "todo" if status.is_init_state else "doing"

    @property
    def status(self) -> str:
        key = self.work_item_status.state_key
        if name := next((each.name for each in self.state_times or () if each.state_key == key), None):
            return name
        return ", ".join(node.name for node in self.current_nodes or ()) or key


class Comment(Struct):
    id: int
    operator: str = ""
    content: str = ""
    created_at: int = 0


class Transition(Struct):
    source_state_key: str
    target_state_key: str
    transition_id: int


class Workflow(Struct):
    state_flow_nodes: list[Node] | None = None
    connections: list[Transition] | None = None


def names(users: list[User] | None) -> dict[str, str]:
    return {user.user_key: user.name_cn or user.name_en or user.user_key for user in users or ()}
