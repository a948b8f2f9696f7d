"""What each vendor turns its replies into."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Raw, Struct

from grantline.connectors.bi.capabilities import Column
from grantline.connectors.vendor import item
from grantline.contract.result import Item


class Asset(Struct, kw_only=True):
    """A dashboard, a chart or a metric."""

    id: str
    url: str
    title: str
    updated_at: str | None = None
    owner: str | None = None
    description: str | None = None
    places: Sequence[str] = ()
    """The names by which the resource's limits know it."""

    def item(self, object_type: str, fields: Any) -> Item:
        return item(object_type, self.id, self.updated_at, self.url, self.title, fields)


class Chart(Asset, kw_only=True):
    type: str | None = None
    metrics: Sequence[str] = ()
    queries: Sequence[Any] = ()
    """What it runs, in the vendor's terms."""


class Metric(Asset, kw_only=True):
    definition: str
    impact: str
    """For an approver: what a change could affect."""
    native: Any = None


class Table(Struct, kw_only=True):
    """Rows stay undecoded until they are on a page."""

    columns: list[Column]
    rows: Sequence[Raw]
    cells: Callable[[Any], list[Any]] = list
    """From a decoded row to its values, in the order of the columns."""
    cut: bool
    """Whether it ends at the source's row limit."""
