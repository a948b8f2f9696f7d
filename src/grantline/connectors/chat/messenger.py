"""What is the same for every chat system: who may be written to, who may read an approval, and what arrived."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, TypeVar

from grantline.connectors.api import Found, Offer, Preview
from grantline.connectors.chat import capabilities as contract
from grantline.connectors.vendor import Api, VendorSettings, item, offer, receipt
from grantline.connectors.vendor.client import Connection
from grantline.connectors.vendor.reach import not_found
from grantline.contract.errors import CallError
from grantline.contract.result import Item


class ChatSettings(VendorSettings, frozen=True, kw_only=True):
    chats: tuple[str, ...] = ()
    people: dict[str, str] = {}
    """Each user's id there, by their name in Grantline, for reading and deciding their own approvals."""

    object_list = "chats"


S = TypeVar("S", bound=ChatSettings)


@dataclass(frozen=True)
class Sent:
    message_id: str | None = None
    missed: Sequence[str] = ()


Sending = tuple[Sequence[str], Callable[[], Awaitable[Sent]]]
"""The recipients of one request, and the request."""


class Messenger(Api[S], ABC):
    user_id: ClassVar[re.Pattern[str]]
    """Matches the id of exactly one person: no list, group or wildcard."""
    users_per_request: ClassVar[int] = 1

    @abstractmethod
    async def user(self, id: str) -> Item:
        """From the organisation's own directory."""

    @abstractmethod
    async def names(self, users: Sequence[str]) -> dict[str, str]:
        """Of those who are in the directory."""

    @abstractmethod
    async def describe_chat(self, chat: str) -> str: ...

    @abstractmethod
    async def list_departments(self, asked: contract.ListDepartments) -> Found: ...

    @abstractmethod
    async def list_members(self, asked: contract.ListMembers) -> Found: ...

    @abstractmethod
    async def approval(self, id: str) -> tuple[Item, set[str]]:
        """With all who take part in it."""

    @abstractmethod
    async def to_users(self, users: Sequence[str], text: str) -> Sent: ...

    @abstractmethod
    async def to_chat(self, chat: str, text: str) -> Sent: ...

    def require_sendable(self, text: str) -> None:
        """Refuses what would not arrive as it was approved."""
        if not text.strip():
            raise CallError("invalid_arguments", "`text` is blank.")

    async def get_user(self, asked: contract.GetUser) -> Found:
        return Found([await self.user(asked.id.strip())])

    async def get_approval(self, asked: contract.GetApproval) -> Found:
        """An app's token reads everyone's approvals, so the source's own rule is applied here."""
        reader = None if self.call.principal.is_owner else self.me().lower()
        approval, involved = await self.approval(asked.id.strip())
        if reader and reader not in map(str.lower, involved):
            raise not_found()
        return Found([approval])

    async def preview_send(self, asked: contract.Send) -> Preview:
        colleague = await self._colleague(asked)
        summary = f"Send a {self.name} message to {colleague.fields['name']} ({colleague.object_id})"
        return Preview(summary=summary, binding=colleague.object_id)

    async def send_message(self, asked: contract.Send) -> Found:
        to = (await self._colleague(asked)).object_id
        if self.call.approved not in (None, to):
            raise CallError("conflict", "`to` no longer names the person who was approved. Ask again.")
        return await self._deliver([([to], partial(self.to_users, [to], asked.text))])

    async def preview_broadcast(self, asked: contract.Broadcast) -> Preview:
        chats, users = self._audience(asked)
        names = await self.names(users) if users else {}
        shown = {
            "chats": {chat: await self.describe_chat(chat) for chat in chats},
            "users": {user: names.get(user, "NOT IN THE DIRECTORY: an outsider, or nobody") for user in users},
        }
        summary = f"Send a {self.name} message to {len(chats)} chat(s) and {len(users)} user(s)"
        return Preview(summary=summary, after={key: value for key, value in shown.items() if value})

    async def broadcast(self, asked: contract.Broadcast) -> Found:
        chats, users = self._audience(asked)
        groups = [users[at : at + self.users_per_request] for at in range(0, len(users), self.users_per_request)]
        return await self._deliver(
            [([chat], partial(self.to_chat, chat, asked.text)) for chat in chats]
            + [(group, partial(self.to_users, group, asked.text)) for group in groups]
        )

    def me(self) -> str:
        """The caller's own id there. It never comes from an argument."""
        user = self.call.principal.user
        if not (account := self.settings.people.get(user)):
            raise CallError("denied", f"The resource's `people` does not say who `{user}` is in {self.name}.")
        return account

    def one_user(self, id: str) -> str:
        if not self.user_id.fullmatch(id):
            raise CallError("invalid_arguments", f"Give one person's {self.name} id, as list_members returns it.")
        return id

    async def _colleague(self, asked: contract.Send) -> Item:
        self.require_sendable(asked.text)
        colleague = await self.user(asked.to.strip())
        self.one_user(colleague.object_id)
        if not colleague.fields["active"]:
            raise CallError("conflict", "That person has left, or their account is not active.")
        return colleague

    def _audience(self, asked: contract.Broadcast) -> tuple[list[str], list[str]]:
        self.require_sendable(asked.text)
        chats, users = (list(dict.fromkeys(map(str.strip, given))) for given in (asked.chats, asked.users))
        if not chats and not users:
            raise CallError("invalid_arguments", "Give `chats`, `users` or both.")
        for chat in chats:
            self.reach.require(chat)
        return chats, list(map(self.one_user, users))

    async def _deliver(self, sendings: Sequence[Sending]) -> Found:
        """One failure stops no other sending. It ends before the deadline, which would lose what is known."""
        delivered, message_id = 0, None
        undelivered: list[str] = []
        unconfirmed: list[str] = []
        failures: list[CallError] = []
        reserve = self.call.seconds_left / 10
        for recipients, sending in sendings:
            if (patience := self.call.seconds_left - reserve) <= reserve and (delivered or failures):
                undelivered += recipients
                continue
            try:
                sent = await self._within(patience, sending)
            except CallError as failure:
                failures.append(failure)
                (unconfirmed if failure.uncertain else undelivered).extend(recipients)
            else:
                delivered += len(recipients) - len(sent.missed)
                undelivered += sent.missed
                message_id = message_id or sent.message_id
        self.wrote = bool(delivered or unconfirmed)
        if not delivered:
            raise failures[0] if failures else self.declined()
        fields: dict[str, Any] = {"delivered": delivered, "undelivered": undelivered, "unconfirmed": unconfirmed}
        found = receipt("message", message_id or "message", None, **fields)
        if undelivered or unconfirmed:
            total = delivered + len(undelivered) + len(unconfirmed)
            partly = f"It was only partly delivered: to {delivered} of {total}. See `undelivered` and `unconfirmed`."
            found.notes = [partly, *dict.fromkeys(failure.message for failure in failures)]
        return found

    async def _within(self, seconds: float, sending: Callable[[], Awaitable[Sent]]) -> Sent:
        self.wrote = False
        try:
            async with asyncio.timeout(seconds):
                return await sending()
        except TimeoutError:
            raise CallError("timeout", f"{self.name} did not answer in time.", uncertain=True) from None


def approval_item(id: str, evidence: str, fields: contract.Approval) -> Item:
    times = [fields["created_at"], *(step["decided_at"] for step in fields["steps"])]
    summary = f"{fields['title']}: {fields['status']}"
    return item("approval", id, max(filter(None, times), default=None), evidence, summary, fields)


def offers(vendor: str, api: type[Messenger[Any]]) -> list[Offer[Connection]]:
    named = partial(contract.of, vendor)
    return [
        offer(named(contract.GET_USER), api.get_user),
        offer(named(contract.LIST_DEPARTMENTS), api.list_departments),
        offer(named(contract.LIST_MEMBERS), api.list_members),
        offer(named(contract.GET_APPROVAL), api.get_approval),
        offer(named(contract.SEND), api.send_message, preview=api.preview_send),
        offer(named(contract.BROADCAST), api.broadcast, preview=api.preview_broadcast),
    ]
