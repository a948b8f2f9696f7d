"""The chat contract on Feishu. People are always named by `open_id`."""

import re
import time
from collections.abc import Sequence
from datetime import UTC
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from grantline.connectors.api import Found, Preview
from grantline.connectors.chat import capabilities as contract
from grantline.connectors.chat.feishu import client
from grantline.connectors.chat.feishu.client import FeishuApi, Listing, key_of
from grantline.connectors.chat.feishu.objects import Approval, Chat, Department, Message, Task, User
from grantline.connectors.chat.messenger import ChatSettings, Messenger, Sent
from grantline.connectors.logs import stamps
from grantline.connectors.vendor import path, receipt
from grantline.connectors.vendor.reach import not_found
from grantline.connectors.vendor.texts import shortened
from grantline.contract import schemas
from grantline.contract.errors import CallError
from grantline.contract.result import Item

T = TypeVar("T")

_USER_IDS = {"user_id_type": "open_id"}
_IDS = _USER_IDS | {"department_id_type": "open_department_id"}
_ROOT = "0"
_MAX_PAGE = 50
_MAX_TEXT = 4000


class FeishuChatSettings(ChatSettings, frozen=True, kw_only=True):
    url: str = client.URL
    app_id: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        client.require_token(self.callback)


class _OneUser(Struct):
    user: User


class _Match(Struct):
    user_id: str | None = None


class _Matches(Struct):
    user_list: list[_Match] = []


class _Posted(Struct):
    message_id: str


class Feishu(FeishuApi[FeishuChatSettings], Messenger[FeishuChatSettings]):
    user_id = re.compile(r"ou_\w{1,64}", re.ASCII)

    @property
    def app_id(self) -> str | None:
        return self.settings.app_id

    @property
    def _links(self) -> str:
        return f"https://applink.{'larksuite.com' if 'larksuite' in self.site else 'feishu.cn'}/client/chat/open"

    async def user(self, id: str) -> Item:
        if "@" in id:
            address, body = "/contact/v3/users/batch_get_id", {"emails": [id]}
            matches = await self.get(address, _Matches, "POST", query=_USER_IDS, json=body)
            if len(ids := {each.user_id for each in matches.user_list if each.user_id}) != 1:
                raise not_found()
            id = ids.pop()
        found = await self.get(path("/contact/v3/users/{}", self.one_user(id)), _OneUser, query=_IDS)
        return found.user.item(self._links)

    async def names(self, users: Sequence[str]) -> dict[str, str]:
        found = await self.get("/contact/v3/users/batch", Listing[User], query=_IDS | {"user_ids": users})
        return {user.open_id: user.name for user in found.items or ()}

    async def describe_chat(self, chat: str) -> str:
        found = await self.get(path("/im/v1/chats/{}", chat), Chat)
        outsiders = ", WITH PEOPLE FROM OUTSIDE" if found.external else ""
        return f"{found.name or 'unnamed'} ({found.user_count or 'unknown number of'} members{outsiders})"

    async def list_departments(self, asked: contract.ListDepartments) -> Found:
        address = path("/contact/v3/departments/{}/children", asked.parent or _ROOT)
        page = await self._page(address, Listing[Department], self.call.position, fetch_child=True, **_IDS)
        return Found([each.item() for each in page.items or ()], page.next)

    async def list_members(self, asked: contract.ListMembers) -> Found:
        address = "/contact/v3/users/find_by_department"
        page = await self._page(address, Listing[User], self.call.position, department_id=asked.department, **_IDS)
        return Found([each.member(self._links) for each in page.items or ()], page.next)

    async def list_messages(self, asked: contract.ListMessages) -> Found:
        chat = self.reach.given_or_only("chat", asked.chat)
        if asked.thread and (asked.since or asked.until):
            raise CallError("invalid_arguments", "Feishu cannot limit a thread by time. Leave out `since` and `until`.")
        self.reach.require(chat)
        # An age is fixed at the first page, since Feishu's token belongs to one query.
        token, start, end = self.call.position or (None, _epoch("since", asked.since), _epoch("until", asked.until))
        page = await self._page(
            "/im/v1/messages",
            Listing[Message],
            token,
            container_id_type="thread" if asked.thread else "chat",
            container_id=asked.thread or chat,
            start_time=start,
            end_time=end,
            sort_type="ByCreateTimeDesc",
        )
        if any(message.chat_id != chat for message in page.items or ()):
            raise not_found()
        items = [message.item(self._links) for message in page.items or ()]
        return shortened(self.call, Found(items, [page.next, start, end] if page.next else None), "text", _MAX_TEXT)

    async def approval(self, id: str) -> tuple[Item, set[str]]:
        found = await self._instance(id)
        return found.item(), found.involved

    async def preview_approve(self, asked: contract.ApproveTask) -> Preview:
        approval, task = await self._my_task(asked)
        fields = approval.item().fields
        return Preview(
            summary=f"Approve {approval.approval_name} in Feishu as {self.call.principal.user} ({task.open_id})",
            before={key: fields[key] for key in ("applicant", "form")},
            binding=_binding(approval, task),
        )

    async def approve_task(self, asked: contract.ApproveTask) -> Found:
        approval, task = await self._my_task(asked)
        if self.call.approved != _binding(approval, task):
            raise CallError("conflict", "Its form or its step is no longer the one that was shown. Ask again.")
        body = {
            "approval_code": approval.approval_code,
            "instance_code": approval.instance_code,
            "task_id": task.id,
            "user_id": self.me(),
            "comment": asked.comment,
        }
        await self.write("POST", "/approval/v4/tasks/approve", query=_USER_IDS, json=body, into=object)
        return receipt("approval", approval.instance_code, None)

    async def to_users(self, users: Sequence[str], text: str) -> Sent:
        (user,) = users
        return await self.post("open_id", user, "post", _plain(text), self.call.action_id)

    async def to_chat(self, chat: str, text: str) -> Sent:
        return await self.post("chat_id", chat, "post", _plain(text), self.call.action_id)

    async def post(self, id_type: str, to: str, kind: str, content: Any, occasion: str | None) -> Sent:
        encoded = msgspec.json.encode(content).decode()
        body = {"receive_id": to, "msg_type": kind, "content": encoded, "uuid": key_of(occasion, kind, to)}
        posted = await self.change("POST", "/im/v1/messages", _Posted, query={"receive_id_type": id_type}, json=body)
        return Sent(posted.message_id)

    async def _page(self, address: str, into: type[T], token: str | None, **query: Any) -> T:
        paging = {"page_size": min(self.call.limit, _MAX_PAGE), "page_token": token}
        return await self.get(address, into, query=query | paging)

    async def _instance(self, id: str) -> Approval:
        return await self.get(path("/approval/v4/instances/{}", id), Approval)

    async def _my_task(self, asked: contract.ApproveTask) -> tuple[Approval, Task]:
        me, approval = self.me(), await self._instance(asked.id.strip())
        if me not in approval.involved and not self.call.principal.is_owner:
            raise not_found()
        for task in approval.task_list or ():
            if (task.open_id, task.status, approval.status) == (me, "PENDING", "PENDING"):
                return approval, task
        raise CallError("conflict", "No step of this approval waits for you.")


def _plain(text: str) -> dict[str, Any]:
    """A post, because a `text` message would obey tags such as <at user_id="all">."""
    return {"zh_cn": {"content": [[{"tag": "text", "text": text}]]}}


def _binding(approval: Approval, task: Task) -> str:
    return schemas.digest([task.id, task.open_id, approval.steady_form])


def _epoch(name: str, written: str) -> int | None:
    moment = stamps.asked(name, written, time.time_ns(), UTC)
    return None if moment is None else moment // stamps.SECOND
