"""`kind = "metabase"`. A chart and a metric are both cards."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw, Struct

from grantline.connectors.bi.capabilities import Column, UpdateMetric
from grantline.connectors.bi.family import Bi, BiSettings, number, offers
from grantline.connectors.bi.objects import Asset, Chart, Metric, Table
from grantline.connectors.vendor import Request, Response, Token, path, present, utc, vendor
from grantline.connectors.vendor.messages import UNREADABLE
from grantline.connectors.vendor.reach import not_found
from grantline.contract.errors import CallError

_ROOT = "root"
_TYPES = {
    **dict.fromkeys(("Integer", "BigInteger", "Float", "Decimal", "Number"), "number"),
    **dict.fromkeys(("Date", "Time", "DateTime", "Instant"), "time"),
    "Boolean": "boolean",
}
_EXPORT_LIMIT = 1_048_575
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_CLAUSE_ID = re.compile(rf'id\\?":\\?"({_UUID.pattern})')  # a definition is JSON within JSON, so its quotes are escaped


class MetabaseSettings(BiSettings, frozen=True, kw_only=True):
    collections: tuple[str, ...] = ()

    object_list = "collections"


class _Collection(Struct):
    id: int | str | None = None


class _Hit(Struct):
    id: int
    name: str
    collection: _Collection
    updated_at: str | None = None
    creator_common_name: str | None = None


class _Hits(Struct):
    data: list[_Hit]
    total: int


class _Person(Struct):
    common_name: str | None = None


class _Card(Struct):
    """One that the key may not read comes with only its id."""

    id: int | None = None
    name: str | None = None
    collection_id: int | None = None
    type: str | None = None
    display: str | None = None
    description: str | None = None
    updated_at: str | None = None
    creator: _Person | None = None
    dataset_query: dict[str, Any] | None = None
    dashboard_count: int = 0
    archived: bool = False


class _Placed(Struct):
    card: _Card | None = None
    series: list[_Card] = []


class _Dashboard(Struct):
    id: int
    name: str
    collection_id: int | None
    dashcards: list[_Placed]
    description: str | None = None
    updated_at: str | None = None
    creator: _Person | None = None
    archived: bool = False


class _Column(Struct):
    name: str
    display_name: str | None = None
    base_type: str = ""
    effective_type: str | None = None


class _Rows(Struct):
    cols: list[_Column] = []
    rows: list[Raw] = []
    rows_truncated: int | None = None


class _Outcome(Struct):
    status: str
    data: _Rows | None = None


class _Saved(Struct):
    id: int


class Metabase(Bi[MetabaseSettings]):
    name = "Metabase"
    prefix = "/api"

    def sign(self, request: Request, token: Token) -> Request:
        return self.with_headers(request, {"X-API-Key": token.value})

    async def dashboards(self, query: str, page: int, size: int) -> tuple[Sequence[Asset | None], int]:
        asked = {"q": query or None, "models": "dashboard", "limit": size, "offset": page * size}
        hits = await self.read("GET", "/search", query=asked, into=_Hits)
        assets = [
            Asset(
                id=str(hit.id),
                url=f"{self.site}/dashboard/{hit.id}",
                title=hit.name,
                updated_at=utc(hit.updated_at),
                owner=hit.creator_common_name,
                places=[str(hit.collection.id or _ROOT)],
            )
            for hit in hits.data
        ]
        return assets, hits.total

    async def dashboard(self, id: int) -> tuple[Asset, list[Chart]]:
        found = await self.read("GET", path("/dashboard/{}", id), into=_Dashboard)
        if found.archived:
            raise not_found()
        cards = {card.id: card for each in found.dashcards for card in (each.card, *each.series) if card and card.name}
        charts = [self._chart(card) for card in cards.values() if card.id and not card.archived]
        return Asset(**self._common(found, "dashboard")), charts

    async def chart(self, id: int) -> Chart:
        return self._chart(await self._card(id))

    async def metric(self, id: str) -> Metric:
        if (card := await self._card(number(id))).type != "metric":
            raise not_found()
        impact = f"It is on {card.dashboard_count} dashboard(s), and every question built on it changes too."
        definition = msgspec.json.encode(card.dataset_query).decode()
        return Metric(**self._common(card, "metric"), definition=definition, impact=impact)

    async def run(self, chart: Chart, query: Any) -> Table:
        outcome = await self.read("POST", path("/card/{}/query", chart.id), json={}, into=_Outcome)
        if outcome.status != "completed" or not outcome.data:
            raise _query_failed()
        columns = [Column(name=each.display_name or each.name, type=_type(each)) for each in outcome.data.cols]
        return Table(columns=columns, rows=outcome.data.rows, cut=bool(outcome.data.rows_truncated))

    async def download(self, chart: Chart, query: Any) -> tuple[Response, int | None]:
        request = Request("POST", path("/card/{}/query/csv", chart.id), json={"format_rows": False})
        response = await self.send(request, writes=False)
        if response.body.startswith(b'{"') and response.object:
            raise _query_failed()
        return response, _EXPORT_LIMIT

    def check_definition(self, definition: str) -> dict[str, Any]:
        try:
            query = msgspec.json.decode(definition, type=dict[str, Any])
        except UNREADABLE:
            query = {}
        if "database" not in query:
            message = "`definition` must be the whole JSON query, as bi.get_metric gives it."
            raise CallError("invalid_arguments", message)
        return query

    def steady(self, encoded: str) -> str:
        """An older query's clauses get new ids each time that it is read. Any other UUID is data, and stays."""
        made_up = set(_CLAUSE_ID.findall(encoded))
        return _UUID.sub(lambda uuid: "" if uuid[0] in made_up else uuid[0], encoded)

    async def redefine(self, metric: Metric, asked: UpdateMetric) -> None:
        query = asked.definition and self.check_definition(asked.definition)
        changes = present({"dataset_query": query, "description": asked.description})
        await self.write("PUT", path("/card/{}", metric.id), json=changes, into=_Saved)

    async def _card(self, id: int) -> _Card:
        card = await self.read("GET", path("/card/{}", id), into=_Card)
        if card.id != id:
            raise self.malformed()
        if card.archived:
            raise not_found()
        return card

    def _chart(self, card: _Card) -> Chart:
        is_metric = card.type == "metric"
        return Chart(
            **self._common(card, "metric" if is_metric else "question"),
            type=card.display,
            metrics=[str(card.id)] if is_metric else list(dict.fromkeys(_metrics(card.dataset_query))),
            queries=[card.dataset_query],
        )

    def _common(self, found: _Card | _Dashboard, page: str) -> dict[str, Any]:
        return {
            "id": str(found.id),
            "url": f"{self.site}/{page}/{found.id}",
            "title": found.name or "",
            "updated_at": utc(found.updated_at),
            "owner": found.creator.common_name if found.creator else None,
            "description": found.description,
            "places": [str(found.collection_id or _ROOT)],
        }


def _query_failed() -> CallError:
    return CallError("source_rejected", "The chart's query failed, or needs a filter. Open it in Metabase to see why.")


def _type(column: _Column) -> str:
    return _TYPES.get((column.effective_type or column.base_type).removeprefix("type/").partition("With")[0], "text")


def _metrics(query: Any) -> Iterator[str]:
    """A reference is `["metric", ID]`, or from 0.57 `["metric", OPTIONS, ID]`."""
    if isinstance(query, list) and query[:1] == ["metric"] and isinstance(query[-1], int):
        yield str(query[-1])
    elif isinstance(query, list | dict):
        for inner in query.values() if isinstance(query, dict) else query:
            yield from _metrics(inner)


connector = vendor(Metabase, MetabaseSettings, partial(offers, Metabase))
