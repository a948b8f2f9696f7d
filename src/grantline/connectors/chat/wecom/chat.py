"""The chat contract on WeCom."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from grantline.config.settings import BadSetting, Positive
from grantline.connectors.api import Found, Notice
from grantline.connectors.chat import capabilities as contract
from grantline.connectors.chat.messenger import ChatSettings, Messenger, Sent
from grantline.connectors.chat.wecom.objects import Approval, Department, User
from grantline.connectors.vendor import Request, Response, Token, ignoring, page_of, together
from grantline.contract.errors import CallError
from grantline.contract.result import Item

_MAX_TEXT_BYTES = 2048
_MARKUP = re.compile(r"<a\s|<@", re.IGNORECASE)
_EXPIRED = (40014, 42001)
_THROTTLED = (45009, 45033)
_STATUSES = {-1: 503, 48002: 403, 60011: 403, **dict.fromkeys((46004, 60003, 60111, 60123, 86003), 404)}
_EXPLAINED = {
    40001: "did not accept `credential`. It must be the secret of the app that `agent_id` names.",
    40013: "does not know this `corp_id`.",
    60020: "does not trust this machine's address. Add it to the app's trusted IPs.",
    81013: "reached nobody: the recipients do not exist, or are outside the app's visible range.",
}


class WeComSettings(ChatSettings, frozen=True, kw_only=True):
    url: str = "https://qyapi.weixin.qq.com"
    corp_id: str
    agent_id: Positive

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.callback and self.callback.scheme == "wecom" and not self.callback.token:
            raise BadSetting("callback", "WeCom needs `secret` (its EncodingAESKey) and `token` (its Token).")


class _Issued(Struct):
    access_token: str
    expires_in: int


class _Departments(Struct):
    department: list[Department]


class _Members(Struct):
    userlist: list[User]


class _OneApproval(Struct):
    info: Approval


class _Chat(Struct):
    name: str = ""
    userlist: list[str] = []


class _OneChat(Struct):
    chat_info: _Chat


class _Posted(Struct):
    errcode: int
    msgid: str | None = None
    invaliduser: str = ""
    unlicenseduser: str = ""


class WeCom(Messenger[WeComSettings]):
    name = "WeCom"
    # Not `@all`, a list with `|`, or another company's `CORP/USER`.
    user_id = re.compile(r"\w[\w.@-]{0,63}", re.ASCII)
    users_per_request = 1000
    prefix = "/cgi-bin"

    async def login(self, secret: str) -> Token:
        query = {"corpid": self.settings.corp_id, "corpsecret": secret}
        issued = await self.exchange("GET", "/gettoken", query=query, into=_Issued)
        return Token(issued.access_token, issued.expires_in)

    def sign(self, request: Request, token: Token) -> Request:
        return self.with_query(request, {"access_token": token.value})

    def failure(self, response: Response) -> CallError | None:
        if not (code := response.object.get("errcode")) or not isinstance(code, int):
            return super().failure(response)
        if code in _EXPIRED:
            return self.expired()
        if code in _THROTTLED:
            return self.throttled()
        if code in _EXPLAINED:
            return CallError("source_rejected", f"WeCom (code {code}) {_EXPLAINED[code]}")
        return self.error(_STATUSES.get(code, max(response.status, 400)), code)

    def require_sendable(self, text: str) -> None:
        super().require_sendable(text)
        if len(text.encode()) > _MAX_TEXT_BYTES:
            raise CallError("too_large", f"WeCom would cut `text` at {_MAX_TEXT_BYTES} bytes of UTF-8. Shorten it.")
        if _MARKUP.search(text):
            raise CallError("invalid_arguments", "WeCom would turn `<a ` or `<@` into a link or mention. Leave it out.")

    async def user(self, id: str) -> Item:
        return (await self.read("GET", "/user/get", query={"userid": self.one_user(id)}, into=User)).item()

    async def names(self, users: Sequence[str]) -> dict[str, str]:
        names, at_once = {}, asyncio.Semaphore(5)

        async def look_up(user: str) -> None:
            with ignoring("not_found", "source_rejected"):
                async with at_once:
                    names[user] = (await self.user(user)).summary

        await together(*map(look_up, users))
        return names

    async def describe_chat(self, chat: str) -> str:
        found = (await self.read("GET", "/appchat/get", query={"chatid": chat}, into=_OneChat)).chat_info
        return f"{found.name or 'unnamed'} ({len(found.userlist)} members)"

    async def list_departments(self, asked: contract.ListDepartments) -> Found:
        parent = None if asked.parent is None else _department(asked.parent)
        found = await self.read("GET", "/department/list", query={"id": parent}, into=_Departments)
        below = [each for each in found.department if each.id != parent]
        rows, position = page_of(below, self.call.position, self.call.limit)
        return Found([each.item() for each in rows], position)

    async def list_members(self, asked: contract.ListMembers) -> Found:
        query = {"department_id": _department(asked.department)}
        found = await self.read("GET", "/user/simplelist", query=query, into=_Members)
        rows, position = page_of(found.userlist, self.call.position, self.call.limit)
        return Found([each.member() for each in rows], position)

    async def approval(self, id: str) -> tuple[Item, set[str]]:
        found = await self.read("POST", "/oa/getapprovaldetail", json={"sp_no": id}, into=_OneApproval)
        return found.info.item(), found.info.involved

    async def to_users(self, users: Sequence[str], text: str) -> Sent:
        # No `enable_duplicate_check`: it goes by content, and would silently drop a repeat that was meant.
        body = {"touser": "|".join(users), "agentid": self.settings.agent_id} | _plain(text)
        posted = await self.write("POST", "/message/send", json=body, into=_Posted)
        missed = f"{posted.invaliduser}|{posted.unlicenseduser}".lower().split("|")
        return Sent(posted.msgid, [user for user in users if user.lower() in missed])

    async def to_chat(self, chat: str, text: str) -> Sent:
        await self.write("POST", "/appchat/send", json={"chatid": chat} | _plain(text), into=_Posted)
        return Sent()

    async def notify(self, person: str, notice: Notice) -> None:
        """Without the detail, since WeCom has no way to show an agent's words as mere text."""
        if notice.outcome:  # a sent text cannot be changed, and has no button that could mislead
            return
        text = f"{notice.title.replace('<', '‹')}\n{notice.link or f'Action {notice.action_id} waits in Grantline.'}"
        if (await self.to_users([self.one_user(person)], text)).missed:
            raise self.declined()


def _department(id: str) -> int:
    if not re.fullmatch(r"[0-9]{1,10}", id.strip()):
        raise CallError("invalid_arguments", "A department's id is a number, as `wecom.list_departments` gives it.")
    return int(id)


def _plain(text: str) -> dict[str, Any]:
    return {"msgtype": "text", "text": {"content": text}}
