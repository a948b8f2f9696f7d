"""What is the same for every BI tool: limits, pages, previews and exports."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from grantline.connectors.api import Finding, Found, Offer, Preview, Withheld
from grantline.connectors.bi import capabilities as contract
from grantline.connectors.bi import exports, rows
from grantline.connectors.bi.capabilities import (
    DashboardFields,
    DashboardOrChartFields,
    GetDashboard,
    GetMetric,
    MetricFields,
    QueryChart,
    SearchDashboards,
    UpdateMetric,
)
from grantline.connectors.bi.objects import Asset, Chart, Metric, Table
from grantline.connectors.vendor import Api, Response, VendorSettings, offer, present, receipt
from grantline.connectors.vendor.binding import require_as_approved
from grantline.connectors.vendor.client import Connection
from grantline.connectors.vendor.reach import not_found
from grantline.connectors.vendor.scanning import scan
from grantline.connectors.vendor.texts import continued
from grantline.contract import schemas
from grantline.contract.errors import CallError
from grantline.contract.result import Item

_MAX_PAGE = 100
_CUT = "The rows end at the chart's row limit in the source, so there may be more."


class BiSettings(VendorSettings, frozen=True, kw_only=True):
    exports: Path | None = None
    """The folder that bi.export_data writes to."""


S = TypeVar("S", bound=BiSettings)


class Bi(Api[S], ABC):
    """A vendor fills in the abstract methods. The limits are applied here, by each asset's `places`."""

    @abstractmethod
    async def dashboards(self, query: str, page: int, size: int) -> tuple[Sequence[Asset | None], int]:
        """One page, counted from 0, and the total. None stands for a row that is not a true match."""

    @abstractmethod
    async def dashboard(self, id: int) -> tuple[Asset, list[Chart]]: ...

    @abstractmethod
    async def chart(self, id: int) -> Chart: ...

    @abstractmethod
    async def metric(self, id: str) -> Metric: ...

    @abstractmethod
    async def run(self, chart: Chart, query: Any) -> Table: ...

    @abstractmethod
    async def download(self, chart: Chart, query: Any) -> tuple[Response, int | None]:
        """As CSV, the way that the source's own permission to download governs. Also gives the row limit."""

    @abstractmethod
    async def redefine(self, metric: Metric, asked: UpdateMetric) -> None: ...

    def check_definition(self, definition: str) -> object:
        """Optional: refuses what cannot work, before anyone approves it."""
        return None

    def steady(self, encoded: str) -> str:
        """Optional: the JSON of a query or definition, without what the vendor makes up anew at each reading."""
        return encoded

    async def search_dashboards(self, asked: SearchDashboards) -> Found:
        """Reads on past what is outside the limits, so that a page is seldom empty."""
        if self.reach.names == []:
            return Found([])

        async def read(_: str, page: int, size: int) -> tuple[Sequence[Asset | None], int]:
            return await self.dashboards(asked.query.strip(), page, size)

        def keep(row: Asset | None) -> bool:
            return row is not None and self.reach.allows(*row.places)

        sparse = not self.reach.everything
        kept, position = await scan(self.call, ["dashboards"], read, keep, sparse=sparse, max_size=_MAX_PAGE)
        items = [each.item("dashboard", DashboardFields(title=each.title, owner=each.owner)) for each in kept if each]
        return Found(items, position)

    async def get_dashboard(self, asked: GetDashboard) -> Found:
        dashboard, charts = await self.dashboard(number(asked.id))
        self.reach.require(*dashboard.places)
        items = [_described("dashboard", dashboard, None, ())]
        items += [
            _described("chart", each, each.type, each.metrics) for each in charts if self.reach.allows(*each.places)
        ]
        return continued(self.call, items, "description")

    async def get_metric(self, asked: GetMetric) -> Found:
        metric = await self._metric(asked)
        fields = MetricFields(
            title=metric.title, definition=metric.definition, description=metric.description, owner=metric.owner
        )
        return Found([metric.item("metric", fields)])

    async def query_chart(self, asked: QueryChart) -> Found:
        chart, query = await self._query(asked)
        table = await self.run(chart, query)
        found = rows.page(self.call, chart, table)
        found.notes = [_CUT] if table.cut else []
        if len(chart.queries) > 1:
            found.notes.append(f"This is part {asked.part} of {len(chart.queries)}. Choose with `part`.")
        return found

    async def preview_metric(self, asked: UpdateMetric) -> Preview:
        return self._change(await self._metric(asked), asked)

    async def update_metric(self, asked: UpdateMetric) -> Found:
        metric = await self._metric(asked)
        require_as_approved(self.call, self._change(metric, asked).binding)
        await self.redefine(metric, asked)
        return receipt("metric", metric.id, metric.url)

    async def preview_export(self, asked: QueryChart) -> Preview:
        return self._export(*await self._query(asked))

    async def export_data(self, asked: QueryChart) -> Found:
        chart, query = await self._query(asked)
        require_as_approved(self.call, self._export(chart, query).binding)
        response, row_limit = await self.download(chart, query)
        if not response.headers.get("Content-Type", "").startswith("text/csv"):
            raise self.malformed()
        assert self.settings.exports
        target = self.settings.exports / f"{self.call.action_id}.csv"
        count = await asyncio.to_thread(exports.save, response.body, target, self.call.redactor)
        found = receipt("export", target.name, str(target), file=target.name, rows=count)
        found.notes = [_CUT] if row_limit and count >= row_limit else []
        return found

    async def probe(self) -> Iterable[Finding]:
        await self.dashboards("", 0, 1)
        if self.reach.names == [] or (await self.search_dashboards(SearchDashboards())).items:
            return ()
        key = self.settings.object_list
        return [Finding("warning", f"No dashboard is reached. `{key}` lists ids; check them, and the credential.")]

    async def _metric(self, asked: GetMetric) -> Metric:
        metric = await self.metric(str(asked.id).strip())
        self.reach.require(*metric.places)
        return metric

    async def _query(self, asked: QueryChart) -> tuple[Chart, Any]:
        chart = await self.chart(number(asked.id))
        self.reach.require(*chart.places)
        if not chart.queries:
            raise CallError("source_rejected", f"The chart has no saved query. Open and save it once in {self.name}.")
        if asked.part > len(chart.queries):
            raise CallError("invalid_arguments", f"`part` can be at most {len(chart.queries)} for this chart.")
        return chart, chart.queries[asked.part - 1]

    def _change(self, metric: Metric, asked: UpdateMetric) -> Preview:
        if not (after := present({"definition": asked.definition, "description": asked.description})):
            raise CallError("invalid_arguments", "Give `definition`, `description` or both.")
        if asked.definition:
            self.check_definition(asked.definition)
        before = {name: getattr(metric, name) for name in after}
        summary = f"Change the {' and '.join(after)} of the metric {metric.title}. {metric.impact}"
        return Preview(summary=summary, before=before, after=after, binding=self._binding(metric.id, before))

    def _export(self, chart: Chart, query: Any) -> Preview:
        after = {"chart": chart.url, "folder": str(self.settings.exports)}
        summary = f"Export all rows of {chart.title} from {self.name} to a file"
        return Preview(summary=summary, after=after, binding=self._binding(chart.id, query))

    def _binding(self, *approved: Any) -> str:
        return schemas.digest(self.steady(msgspec.json.encode(approved, order="sorted").decode()))


def number(id: str | int) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(id).strip()):
        raise not_found()
    return int(id)


def offers(tool: type[Bi[Any]], settings: BiSettings) -> list[Offer[Connection] | Withheld]:
    return [
        offer(contract.SEARCH_DASHBOARDS, tool.search_dashboards),
        offer(contract.GET_DASHBOARD, tool.get_dashboard),
        offer(contract.GET_METRIC, tool.get_metric),
        offer(contract.QUERY_CHART, tool.query_chart),
        offer(contract.UPDATE_METRIC, tool.update_metric, preview=tool.preview_metric),
        offer(contract.EXPORT_DATA, tool.export_data, preview=tool.preview_export)
        if settings.exports
        else Withheld(contract.EXPORT_DATA.id, "Set `exports` to the folder that exports go to."),
    ]


def _described(object_type: str, asset: Asset, kind: str | None, metrics: Sequence[str]) -> Item:
    fields = DashboardOrChartFields(
        title=asset.title, owner=asset.owner, type=kind, metrics=list(metrics), description=asset.description or ""
    )
    return asset.item(object_type, fields)
