"""`kind = "qinglong"`: a QingLong cluster's failure diagnoses, as governed capabilities."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypedDict
from urllib.parse import urlsplit

from grantline.config.settings import BadSetting
from grantline.connectors.api import Connector, Context, Offer
from grantline.connectors.qinglong.cluster import Cluster
from grantline.connectors.vendor.reach import Reach
from grantline.connectors.vendor.settings import VendorSettings
from grantline.contract.capability import Capability, Paging, Risk
from grantline.qinglong.operations import CANCEL, DIAGNOSE, INSPECT, OUTPUT, Operation


class QingLongSettings(VendorSettings, frozen=True, kw_only=True):
    projects: tuple[str, ...] = ()

    object_list = "projects"

    def __post_init__(self) -> None:
        super().__post_init__()
        if (parts := urlsplit(self.url)).scheme != "https" or parts.path not in ("", "/"):
            raise BadSetting("url", "write it as https://HOST or https://HOST:PORT, with no path.")


class Envelope(TypedDict):
    schema: str
    operation: str
    requestId: str
    sensitivity: str
    trust: dict[str, str]
    result: dict[str, Any]


def _capability(operation: Operation[Any], risk: Risk, *, paging: Paging | None = None, more: str = "") -> Capability:
    return Capability(
        id=operation.id,
        fixed_name=operation.portable_name,
        description=operation.description + more,
        risk=risk,
        operation="read" if operation.read_only else "write",
        arguments=operation.arguments,
        fields=Envelope,
        paging=paging,
        errors=("not_found", "conflict", "rate_limited", "source_rejected", "source_unavailable"),
        audited=operation.arguments.__struct_encode_fields__,
        receipt=None,
        joins_repeats=False,  # the cluster replays by the ids in the arguments, and knows more than we do
    )


_OFFERS = [
    Offer(_capability(DIAGNOSE, "R2"), Cluster.diagnose),
    Offer(_capability(INSPECT, "R0"), Cluster.inspect),
    Offer(_capability(OUTPUT, "R1", paging=Paging(1, 1)), Cluster.output),
    Offer(_capability(CANCEL, "R2", more=" Only your own."), Cluster.cancel),
]


@asynccontextmanager
async def _open(settings: QingLongSettings, context: Context) -> AsyncIterator[Cluster]:
    from grantline.guards.http import Http

    assert settings.credential
    async with Http([settings.url], ca_file=settings.ca_file, strict=True) as http:
        yield Cluster(http, settings.url.rstrip("/"), settings.credential, Reach(settings.projects, context.objects))


connector = Connector(
    version="1",
    settings=QingLongSettings,
    open=_open,
    offers=lambda name, settings, pins: _OFFERS,
    imports=lambda settings: ["grantline.guards.http"],
    check=Cluster.check,
    limits_objects=True,
)
