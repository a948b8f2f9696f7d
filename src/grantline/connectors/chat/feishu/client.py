"""Reaching Feishu's open platform, for chat and for documents: signing in, its envelope and its errors."""

import uuid
from abc import abstractmethod
from collections.abc import Iterable
from typing import Generic, TypeVar, Unpack

import msgspec
from msgspec import Struct

from grantline.config.settings import BadSetting, Callback
from grantline.connectors.api import Finding
from grantline.connectors.vendor import Api, Response, Token, VendorSettings
from grantline.connectors.vendor.client import Parts
from grantline.connectors.vendor.messages import UNREADABLE
from grantline.contract.errors import CallError

S = TypeVar("S", bound=VendorSettings)
T = TypeVar("T")

URL = "https://open.feishu.cn"
_EXPIRED = {99991663, 99991664, 99991665, 99991666, 99991668, 99991677}
_BAD_LOGIN = {10003, 10014, 10015}
_THROTTLED = {99991400, 99991402, 11020, 11021, 230020}
_STATUSES = {
    **dict.fromkeys((41012, 41050, 99992351, 131005, 131006, 1390003, 1770002, 1770003), 404),
    **dict.fromkeys((40004, 99991672, 99991679, 1770032), 403),
    **dict.fromkeys((230049, 1395001), 503),  # "still being sent" and "service error": it may have acted
}


class _Outcome(Struct):
    code: int


class _Envelope(_Outcome, Generic[T]):
    data: T


class _Issued(Struct):
    tenant_access_token: str
    expire: int


class Listing(Struct, Generic[T]):
    has_more: bool = False
    items: list[T] | None = None
    page_token: str | None = None

    @property
    def next(self) -> str | None:
        return self.page_token if self.has_more else None


class FeishuApi(Api[S]):
    name = "Feishu"
    prefix = "/open-apis"

    @property
    @abstractmethod
    def app_id(self) -> str | None:
        """With it, the credential is the app's secret. Without, it is a user's access token."""

    async def login(self, secret: str) -> Token:
        if self.app_id is None:
            return Token(secret)
        body = {"app_id": self.app_id, "app_secret": secret}
        issued = await self.exchange("POST", "/auth/v3/tenant_access_token/internal", json=body, into=_Issued)
        return Token(issued.tenant_access_token, issued.expire)

    def failure(self, response: Response) -> CallError | None:
        try:
            code = msgspec.json.decode(response.body, type=_Outcome).code
        except UNREADABLE:
            return super().failure(response) or self.malformed()
        if code in _EXPIRED:
            return self.expired()
        if code in _BAD_LOGIN:
            return CallError("source_rejected", f"Feishu (code {code}) did not accept `app_id` and `credential`.")
        if code in _THROTTLED or response.status == 429:
            return self.throttled(response.headers.get("x-ogw-ratelimit-reset"))
        return self.error(_STATUSES.get(code, max(response.status, 400)), code) if code else super().failure(response)

    async def probe(self) -> Iterable[Finding]:
        """An app's login tries its secret, but only a request tries a user's token."""
        await (self.token() if self.app_id else self.get("/authen/v1/user_info", dict))
        return ()

    async def get(self, address: str, into: type[T], method: str = "GET", **parts: Unpack[Parts]) -> T:
        return (await self.read(method, address, into=_Envelope[into], **parts)).data  # type: ignore[valid-type]

    async def change(self, method: str, address: str, into: type[T], **parts: Unpack[Parts]) -> T:
        return (await self.write(method, address, into=_Envelope[into], **parts)).data  # type: ignore[valid-type]


def key_of(*parts: str | None) -> str:
    """Feishu's own idempotency key, the same for the same parts."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(parts)))


def require_token(callback: Callback | None) -> None:
    if callback and callback.scheme == "feishu" and not callback.token:
        raise BadSetting("callback", "Feishu needs `secret` (its Encrypt Key) and `token` (its Verification Token).")
