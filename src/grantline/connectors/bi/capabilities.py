"""The `bi` family's contract."""

from typing import Annotated, Any, TypedDict

from msgspec import Meta

from grantline.connectors.vendor.contracts import ERRORS, EVIDENCE
from grantline.contract.capability import Arguments, Capability, Paging

Id = Annotated[str, Meta(min_length=1, max_length=300)]
MetricId = Annotated[Id, Meta(description="From a chart's `metrics`.")]
Text = Annotated[str, Meta(min_length=1, max_length=20_000)]


class SearchDashboards(Arguments):
    query: Annotated[str, Meta(max_length=200, description="Text to find in a title.")] = ""


class GetDashboard(Arguments):
    id: Id | int


class GetMetric(Arguments):
    id: MetricId | int


class QueryChart(Arguments):
    id: Id | int
    part: Annotated[int, Meta(ge=1, description="For a chart that has several queries.")] = 1


class UpdateMetric(GetMetric):
    definition: Annotated[Text, Meta(description="Whole, in the form that bi.get_metric gives.")] | None = None
    description: Text | None = None


class DashboardFields(TypedDict):
    title: str
    owner: str | None


class DashboardOrChartFields(DashboardFields):
    type: str | None
    metrics: list[str]
    description: str


class MetricFields(TypedDict):
    title: str
    definition: str
    description: str | None
    owner: str | None


class Column(TypedDict):
    name: str
    type: str


class RowsFields(TypedDict):
    columns: list[Column]
    rows: list[list[Any]]


SEARCH_DASHBOARDS = Capability(
    id="bi.search_dashboards",
    description="Find BI dashboards and reports by title.",
    arguments=SearchDashboards,
    fields=DashboardFields,
    paging=Paging(default_limit=20, max_limit=100),
    errors=ERRORS,
    evidence=EVIDENCE,
)
GET_DASHBOARD = Capability(
    id="bi.get_dashboard",
    description="A dashboard, then its charts with the ids of their metrics. No data.",
    arguments=GetDashboard,
    fields=DashboardOrChartFields,
    paging=Paging(max_limit=200),
    errors=(*ERRORS, "conflict"),
    audited=("id",),
    evidence=EVIDENCE,
)
GET_METRIC = Capability(
    id="bi.get_metric",
    description="How a metric is defined and calculated, and who owns it.",
    arguments=GetMetric,
    fields=MetricFields,
    errors=ERRORS,
    audited=("id",),
    evidence=EVIDENCE,
    object_arguments=("id",),
)
QUERY_CHART = Capability(
    id="bi.query_chart",
    description="Runs a chart's saved query, and gives its current numbers. `limit` counts rows.",
    risk="R1",
    arguments=QueryChart,
    fields=RowsFields,
    paging=Paging(default_limit=100, max_limit=1000),
    errors=(*ERRORS, "conflict", "too_large"),
    audited=("id",),
)
UPDATE_METRIC = Capability(
    id="bi.update_metric",
    description="Changes a metric's definition or description, for every chart that uses it.",
    risk="R3",
    operation="write",
    arguments=UpdateMetric,
    errors=(*ERRORS, "conflict"),
    audited=("id",),
    object_arguments=("id",),
)
EXPORT_DATA = Capability(
    id="bi.export_data",
    description="Exports all of a chart's rows as a CSV file, to the resource's export folder.",
    risk="R4",
    operation="write",
    arguments=QueryChart,
    errors=(*ERRORS, "conflict", "too_large"),
    audited=("id",),
    receipt=("file", "rows"),
)
