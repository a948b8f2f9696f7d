"""Frappe's REST API, through which ERPNext serves both finance and CRM."""

import html
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Generic, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, Struct

from grantline.connectors.api import Finding
from grantline.connectors.vendor import Api, Request, Response, Token, VendorSettings, item, path, utc
from grantline.connectors.vendor.reach import not_found
from grantline.contract.errors import CallError
from grantline.contract.result import Item

DRAFT, SUBMITTED, CANCELLED = range(3)
"""A document's `docstatus`."""

Filter = tuple[str, str, Any]
"""A field, an operator and a value. It is left out if the value is None."""


class ErpNextSettings(VendorSettings, frozen=True, kw_only=True):
    companies: tuple[str, ...] = ()
    decimals: Annotated[int, Meta(ge=0, le=9)] = 2
    """The site's currency precision."""

    object_list = "companies"
    objects_ignore_case = True


class Row(Struct, kw_only=True):
    """A document, as a list gives it. Frappe leaves out the fields that the user may not read."""

    name: str
    modified: str
    owner: str | None = None

    doctype: ClassVar[str]
    all_fields: ClassVar[bool] = False
    """For a doctype whose fields differ between releases, since asking for an unknown one is an error."""


class CompanyRow(Row, kw_only=True):
    company: str


class Company(Row, kw_only=True):
    doctype = "Company"
    default_currency: str
    cost_center: str | None = None


R = TypeVar("R", bound=Row)
T = TypeVar("T")


class Data(Struct, Generic[T]):
    data: T


class Message(Struct, Generic[T]):
    message: T


class _Zone(Struct):
    time_zone: str | None


class Frappe(Api[ErpNextSettings]):
    name = "ERPNext"
    zone: ZoneInfo | None = None

    async def login(self, secret: str) -> Token:
        """The key is itself the token. Beside it is kept the site's zone, which none of its times names."""
        if ":" not in secret:
            raise CallError("source_rejected", "The credential for ERPNext must hold `API key:API secret`.")
        site = await self.exchange("GET", "/api/method/frappe.client.get_time_zone", into=Message[_Zone])
        try:
            return Token(secret, extra=ZoneInfo(site.message.time_zone or ""))
        except (ValueError, OSError, ZoneInfoNotFoundError):
            return Token(secret)

    def sign(self, request: Request, token: Token) -> Request:
        self.zone = token.extra
        return self.with_headers(request, {"Authorization": f"token {token.value}"})

    def failure(self, response: Response) -> CallError | None:
        if response.status in (401, 429) or (response.status < 300 and b'"exc_type"' not in response.body):
            return super().failure(response)
        match response.object.get("exc_type"):
            case None:
                return super().failure(response)
            case "TimestampMismatchError" as kind:
                return self.error(409, kind)
            case "OutgoingEmailError":
                return CallError("source_rejected", "ERPNext has no outgoing email account. Set one up there.")
            case kind:
                return self.error(response.status, kind)

    async def probe(self) -> Iterable[Finding]:
        seen = {name.lower() for name in await self.currencies()}
        return [
            Finding("warning", f"ERPNext shows no company {name}. Check its full name, and the key's permissions.")
            for name in self.reach.names or ()
            if name.lower() not in seen
        ]

    async def rows(self, into: type[R], *filters: Filter, **options: Any) -> list[R]:
        """Newest first, and all of them unless `limit_page_length` is given. Company limits are not applied."""
        query = {
            "fields": json.dumps(["*"] if into.all_fields else into.__struct_fields__),
            "filters": json.dumps([each for each in filters if each[2] is not None], default=str),
            "order_by": "creation desc, name desc",
            "limit_page_length": 0,
        }
        listed = Data[list[into]]  # type: ignore[valid-type]
        return (await self.read("GET", path("/api/resource/{}", into.doctype), query=query | options, into=listed)).data

    async def search(
        self, into: type[R], *filters: Filter, text: str = "", within: Sequence[str] = (), start: int, size: int
    ) -> tuple[list[R], int | None]:
        """A page within the company limits, and where the next starts. `text` must be in a field of `within`."""
        if self.reach.names == []:
            return [], None
        if issubclass(into, CompanyRow):
            filters = (*filters, ("company", "in", self.reach.names))
        text = text.strip()
        anywhere = json.dumps([(field, "like", f"%{text}%") for field in within]) if text else None
        rows = await self.rows(into, *filters, or_filters=anywhere, limit_start=start, limit_page_length=size + 1)
        found = [row for row in rows[:size] if not isinstance(row, CompanyRow) or self.reach.allows(row.company)]
        if "%" in text or "_" in text:  # wildcards, which Frappe gives no way to escape
            found = [row for row in found if any(text.lower() in (getattr(row, key) or "").lower() for key in within)]
        return found, start + size if len(rows) > size else None

    async def one(self, into: type[R], name: str) -> R:
        """Through the list, where what is forbidden looks the same as what is missing."""
        found, _ = await self.search(into, ("name", "=", name.strip()), start=0, size=1)
        if not found:
            raise not_found()
        return found[0]

    async def currencies(self) -> dict[str, str]:
        return {company.name: company.default_currency for company in await self.rows(Company)}

    async def method(self, name: str, into: type[Message[T]], /, **query: Any) -> T:
        """One that changes nothing."""
        return (await self.read("GET", f"/api/method/{name}", query=query, into=into)).message

    async def insert(self, doctype: str, document: Mapping[str, Any]) -> Row:
        return (await self.write("POST", path("/api/resource/{}", doctype), json=document, into=Data[Row])).data

    async def change(self, row: Row, **fields: Any) -> None:
        """Frappe refuses it if the document has been saved since `row` was read."""
        address = path("/api/resource/{}/{}", row.doctype, row.name)
        await self.write("PUT", address, json=fields | {"modified": row.modified}, into=Data[Row])

    def link(self, doctype: str, name: str) -> str:
        return self.site + path("/app/{}/{}", doctype.lower().replace(" ", "-"), name)

    def item(self, object_type: str, row: Row, summary: str | None, fields: Mapping[str, Any]) -> Item:
        url = self.link(row.doctype, row.name)
        return item(object_type, row.name, utc(row.modified, self.zone), url, summary or row.name, fields)


def as_html(text: str) -> str:
    """For a rich-text field, in which plain text must stay text."""
    return "<br>".join(html.escape(text).splitlines())
