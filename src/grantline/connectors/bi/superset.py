"""`kind = "superset"`. A metric belongs to a dataset, so its id is `DATASET:NAME`."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Literal

import msgspec

from grantline.connectors.bi import superset_objects as superset
from grantline.connectors.bi.capabilities import Column, UpdateMetric
from grantline.connectors.bi.family import Bi, BiSettings, number, offers
from grantline.connectors.bi.objects import Asset, Chart, Metric, Table
from grantline.connectors.bi.superset_objects import Result, names, rison
from grantline.connectors.vendor import Request, Response, Token, path, present, utc, vendor
from grantline.connectors.vendor.messages import UNREADABLE
from grantline.connectors.vendor.reach import not_found
from grantline.contract.errors import CallError

_TYPES = {0: "number", 1: "text", 2: "time", 3: "boolean"}
_DEFAULT_ROW_LIMIT = 50_000
_EPOCH = datetime(1970, 1, 1)
_LISTED = ["id", "dashboard_title", "changed_on_utc", "owners.first_name", "owners.last_name"]


class SupersetSettings(BiSettings, frozen=True, kw_only=True):
    dashboards: tuple[str, ...] = ()
    provider: Literal["db", "ldap"] = "db"

    object_list = "dashboards"


class Superset(Bi[SupersetSettings]):
    name = "Superset"
    prefix = "/api/v1"

    async def login(self, secret: str) -> Token:
        user, colon, password = secret.partition(":")
        if not colon:
            raise CallError("source_rejected", "The credential for Superset must hold `username:password`.")
        body = {"username": user, "password": password, "provider": self.settings.provider}
        return Token((await self.exchange("POST", "/security/login", json=body, into=superset.Login)).access_token)

    def failure(self, response: Response) -> CallError | None:
        if response.status == 422 and "msg" in response.object:  # the token predates a new secret key
            return self.expired()
        if response.status == 400:
            return _not_run()
        return super().failure(response)

    async def dashboards(self, query: str, page: int, size: int) -> tuple[Sequence[Asset | None], int]:
        filters = [{"col": "dashboard_title", "opr": "title_or_slug", "value": query}] if query else []
        found = await self._dashboards(filters, page=page, page_size=size)
        wild = any(mark in query for mark in "%_\\")  # Superset would read these as a LIKE pattern does
        assets = map(self._dashboard, found.result)
        return [None if wild and query.lower() not in each.title.lower() else each for each in assets], found.count

    async def dashboard(self, id: int) -> tuple[Asset, list[Chart]]:
        self.reach.require(str(id))
        # Only the list says in which zone its times are.
        if not (found := (await self._dashboards([{"col": "id", "opr": "eq", "value": id}])).result):
            raise not_found()
        placed = await self.read("GET", path("/dashboard/{}/charts", id), into=Result[list[superset.PlacedChart]])
        return self._dashboard(found[0]), [self._placed(each, id) for each in placed.result]

    async def chart(self, id: int) -> Chart:
        chart = (await self.read("GET", path("/chart/{}", id), into=Result[superset.Chart])).result
        try:
            saved = msgspec.json.decode(chart.query_context or "{}", type=dict[str, Any])
            queries = msgspec.convert(saved.get("queries", []), list[dict[str, Any]])
        except UNREADABLE:
            saved, queries = {}, []
        return Chart(
            id=str(chart.id),
            url=self._chart_url(chart.id),
            title=chart.slice_name or "",
            places=[str(each.id) for each in chart.dashboards],
            queries=[saved | {"queries": [query]} for query in queries],
        )

    async def metric(self, id: str) -> Metric:
        dataset_id, _, name = id.partition(":")
        address = path("/dataset/{}", number(dataset_id))
        related = await self.read("GET", f"{address}/related_objects", into=superset.Related)
        dataset = (await self.read("GET", address, into=Result[superset.Dataset])).result
        if not (own := next((each for each in dataset.metrics if each.metric_name == name), None)):
            raise not_found()
        charts, dashboards = related.charts.count, related.dashboards.count
        return Metric(
            id=f"{dataset.id}:{own.metric_name}",
            url=f"{self.site}/explore/?datasource_type=table&datasource_id={dataset.id}",
            title=own.verbose_name or own.metric_name,
            updated_at=utc(own.changed_on),
            owner=names(dataset.owners),
            description=own.description,
            places=[str(each.id) for each in related.dashboards.result],
            definition=own.expression,
            impact=f"Its dataset, {dataset.table_name}, feeds {charts} chart(s) on {dashboards} dashboard(s).",
            native=(dataset.id, own),
        )

    async def run(self, chart: Chart, query: Any) -> Table:
        results = self.decode(await self._data(query, "json"), Result[tuple[superset.Rows]]).result[0]
        types = dict(zip(results.colnames, results.coltypes, strict=False))
        columns = [Column(name=name, type=_TYPES.get(types.get(name, 1), "text")) for name in results.colnames]
        fetched = results.sql_rowcount or len(results.data)
        return Table(columns=columns, rows=results.data, cells=partial(_cells, columns), cut=fetched >= _limit(query))

    async def download(self, chart: Chart, query: Any) -> tuple[Response, int | None]:
        response = await self._data(query, "csv")
        if b"__STREAM_ERROR__:" in response.body[-200:]:  # how a long export ends when it fails midway
            raise _not_run()
        return response, _limit(query)

    async def redefine(self, metric: Metric, asked: UpdateMetric) -> None:
        dataset_id, own = metric.native
        csrf = await self._csrf()
        # Superset deletes every metric that is left out, and takes no version. So the list is read last of all.
        address = path("/dataset/{}", dataset_id)
        latest = (await self.read("GET", address, into=Result[superset.Dataset])).result.metrics
        if own not in latest:
            raise self.error(409)
        changes = present({"expression": asked.definition, "description": asked.description})
        metrics = [
            {"id": each.id, "metric_name": each.metric_name, "expression": each.expression}
            | (changes if each == own else {})
            for each in latest
        ]
        await self.write("PUT", address, json={"metrics": metrics}, headers=csrf, into=superset.Id)

    async def _csrf(self) -> dict[str, str]:
        response = await self.send(Request("GET", "/security/csrf_token/"), writes=False)
        cookies = [value.partition(";")[0] for name, value in response.headers.items() if name.lower() == "set-cookie"]
        token = self.decode(response, Result[str]).result
        return {"X-CSRFToken": token, "Cookie": "; ".join(cookies), "Referer": f"{self.site}/"}

    async def _data(self, query: dict[str, Any], form: str) -> Response:
        """With the type `results`, Superset answers at once even where it runs charts in the background."""
        body = query | {"result_format": form, "result_type": "results", "force": False}
        return await self.send(Request("POST", "/chart/data", json=body), writes=False)

    async def _dashboards(self, filters: list[Any], **page: int) -> Result[list[superset.Dashboard]]:
        query = {"q": rison({"columns": _LISTED, "filters": filters, **page})}
        return await self.read("GET", "/dashboard/", query=query, into=Result[list[superset.Dashboard]])

    def _dashboard(self, row: superset.Dashboard) -> Asset:
        return Asset(
            id=str(row.id),
            url=f"{self.site}/superset/dashboard/{row.id}/",
            title=row.dashboard_title or "",
            updated_at=utc(row.changed_on_utc),
            owner=names(row.owners),
            places=[str(row.id)],
        )

    def _placed(self, chart: superset.PlacedChart, dashboard: int) -> Chart:
        form = chart.form_data
        dataset = form.datasource.partition("__")[0]
        chosen = (form.metric, form.metrics, form.metrics_b, form.secondary_metric)
        used = [each for choice in chosen for each in (choice if isinstance(choice, list) else [choice])]
        return Chart(
            id=str(chart.id),
            url=self._chart_url(chart.id),
            title=chart.slice_name or "",
            updated_at=utc(chart.changed_on),
            description=chart.description,
            places=[str(dashboard)],
            type=form.viz_type,
            metrics=list(dict.fromkeys(f"{dataset}:{each}" for each in used if each and isinstance(each, str))),
        )

    def _chart_url(self, id: int) -> str:
        return f"{self.site}/explore/?slice_id={id}"


def _not_run() -> CallError:
    return CallError("source_rejected", "Superset could not run that. Try it there to see why.")


def _limit(query: dict[str, Any]) -> int:
    limit = str(query["queries"][0].get("row_limit"))
    return (int(limit) if limit.isdecimal() else 0) or _DEFAULT_ROW_LIMIT


def _cells(columns: Sequence[Column], row: dict[str, Any]) -> list[Any]:
    return [_time(row.get(each["name"])) if each["type"] == "time" else row.get(each["name"]) for each in columns]


def _time(value: Any) -> Any:
    """Superset sends the database's wall-clock time as if it were UTC, so it is given no zone."""
    if type(value) not in (int, float):
        return value
    try:
        return (_EPOCH + timedelta(milliseconds=value)).isoformat()
    except OverflowError:
        return value


connector = vendor(Superset, SupersetSettings, partial(offers, Superset))
