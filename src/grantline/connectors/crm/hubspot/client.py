"""HubSpot's API, and what a portal's records refer to by id: pipelines, stages and owners."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar
from zoneinfo import ZoneInfo

from msgspec import Struct, field

from grantline.connectors.api import Finding
from grantline.connectors.vendor import Api, Response, Token, VendorSettings, path, utc
from grantline.connectors.vendor.reach import not_found
from grantline.contract.errors import CallError

T = TypeVar("T")

_PORTAL_SECONDS = 300
_OWNERS_A_PAGE, _MAX_OWNER_PAGES = 500, 10
_PRIMARY_COMPANY = 5


class HubSpotSettings(VendorSettings, frozen=True, kw_only=True):
    url: str = "https://api.hubapi.com"
    pipelines: tuple[str, ...] = ()

    object_list = "pipelines"


class Record(Struct, rename="camel"):
    id: str
    updated_at: str
    properties: dict[str, str | None]


class _After(Struct):
    after: str


class _Paging(Struct):
    next: _After | None = None


class Results(Struct, Generic[T]):
    results: list[T]
    paging: _Paging | None = None

    @property
    def after(self) -> str | None:
        return self.paging.next.after if self.paging and self.paging.next else None


class Stage(Struct, rename="camel"):
    id: str
    label: str
    display_order: int = 0


class Pipeline(Struct):
    id: str
    label: str
    stages: list[Stage]


class _Owner(Struct, rename="camel"):
    id: str
    email: str | None = None


class Portal(Struct, rename="camel"):
    portal_id: int
    ui_domain: str = "app.hubspot.com"
    company_currency: str | None = None
    time_zone: str = "UTC"

    def day_of(self, moment: str | None) -> str | None:
        """As the portal's users see it. HubSpot keeps a day that they pick as a moment, and gives that in UTC."""
        if not (moment := utc(moment)):
            return None
        try:
            return datetime.fromisoformat(moment).astimezone(ZoneInfo(self.time_zone)).date().isoformat()
        except (LookupError, ValueError, OSError):
            return moment  # whole, since its day is not known

    def link(self, type_id: str, id: str) -> str:
        return f"https://{self.ui_domain}/contacts/{self.portal_id}/record/{type_id}/{id}"


class _Id(Struct):
    id: str


class _Label(Struct, rename="camel"):
    type_id: int


class _Target(Struct, rename="camel"):
    to_object_id: int | str
    association_types: list[_Label] = []


class _Association(Struct):
    to: list[_Target]
    source: _Id = field(name="from")


@dataclass
class _Known:
    """Kept beside one user's token, and for as long."""

    portal: Portal | None = None
    pipelines: list[Pipeline] | None = None
    owners: dict[str, str] | None = None


class Client(Api[HubSpotSettings]):
    name = "HubSpot"

    async def login(self, secret: str) -> Token:
        return Token(secret, _PORTAL_SECONDS, _Known())

    def failure(self, response: Response) -> CallError | None:
        if response.status in (400, 403, 409):
            return self.error(response.status, response.object.get("category"))
        return super().failure(response)

    async def probe(self) -> Iterable[Finding]:
        pipelines = await self.pipelines(fresh=True)
        await self.owners()
        listed = ", ".join(f"{each.id} ({each.label[:40]})" for each in pipelines[:20])
        return [
            Finding("warning", f"HubSpot has no deal pipeline with the id {name}. It has: {listed}.")
            for name in self.reach.names or ()
            if all(name != each.id for each in pipelines)
        ]

    async def search(
        self, kind: str, properties: Sequence[str], filters: Sequence[dict[str, Any]], **more: Any
    ) -> Results[Record]:
        body = {"properties": properties, "filterGroups": [{"filters": filters}] if filters else []}
        body |= {key: value for key, value in more.items() if value}
        return await self.read("POST", path("/crm/v3/objects/{}/search", kind), json=body, into=Results[Record])

    async def record(self, kind: str, id: str, properties: Sequence[str]) -> Record:
        address = path("/crm/v3/objects/{}/{}", kind, number(id))
        return await self.read("GET", address, query={"properties": ",".join(properties)}, into=Record)

    async def pipelines(self, *, fresh: bool = False) -> list[Pipeline]:
        known = await self._known()
        if fresh or known.pipelines is None:
            known.pipelines = (await self.read("GET", "/crm/v3/pipelines/deals", into=Results[Pipeline])).results
        return known.pipelines

    async def owners(self) -> dict[str, str]:
        known = await self._known()
        if known.owners is None:
            owners, after = dict[str, str](), None
            for _ in range(_MAX_OWNER_PAGES):
                query = {"limit": _OWNERS_A_PAGE, "after": after}
                page = await self.read("GET", "/crm/v3/owners/", query=query, into=Results[_Owner])
                owners |= {each.id: each.email or each.id for each in page.results}
                if not (after := page.after):
                    break
            known.owners = owners
        return known.owners

    async def companies_of(self, deals: Sequence[Record]) -> dict[str, Record]:
        """Each deal's primary company, in two requests for all of them."""
        address = "/crm/v4/associations/deals/companies/batch/read"
        links = await self._batch(address, [deal.id for deal in deals], Results[_Association])
        ids = {link.source.id: str(max(link.to, key=_is_primary).to_object_id) for link in links if link.to}
        address, named = "/crm/v3/objects/companies/batch/read", {"properties": ["name"], "propertiesWithHistory": []}
        companies = {each.id: each for each in await self._batch(address, set(ids.values()), Results[Record], **named)}
        return {deal: companies[company] for deal, company in ids.items() if company in companies}

    async def portal(self) -> Portal:
        known = await self._known()
        known.portal = known.portal or await self.read("GET", "/account-info/v3/details", into=Portal)
        return known.portal

    async def _known(self) -> _Known:
        token = await self.token()
        return token.extra if token else _Known()

    async def _batch(self, address: str, ids: Iterable[str], into: type[Results[T]], **more: Any) -> list[T]:
        inputs = [{"id": id} for id in ids]
        return (await self.read("POST", address, json={"inputs": inputs, **more}, into=into)).results if inputs else []


def number(id: str) -> str:
    if not re.fullmatch(r"[0-9]{1,20}", id.strip()):
        raise not_found()
    return id.strip()


def _is_primary(target: _Target) -> bool:
    return any(label.type_id == _PRIMARY_COMPANY for label in target.association_types)
