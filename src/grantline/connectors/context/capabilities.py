"""The `context.*` contracts."""

from typing import Annotated

from msgspec import Meta

from grantline.connectors.cards import capabilities as cards
from grantline.connectors.docs import capabilities as docs
from grantline.contract.capability import Arguments, Capability


class GetDocument(Arguments, kw_only=True):
    id: docs.Id
    source: Annotated[str, Meta(description="The hit's `source.resource`")] | None = None


class ReportGap(Arguments, kw_only=True):
    question: Annotated[docs.Query, Meta(pattern=r"\S")]
    note: Annotated[docs.Comment, Meta(description="What was tried, or why it matters")] | None = None


SEARCH = Capability(
    id="context.search",
    description="Search all the documents and knowledge cards that you may read, best first.",
    arguments=cards.Search,
    fields=cards.Hit,
    paging=docs.SEARCH.paging,
    errors=("conflict",),
    audited=("scopes",),
)
GET_DOCUMENT = Capability(
    id="context.get_document",
    description="Read a document or card that context.search found.",
    arguments=GetDocument,
    fields=cards.CardText,
    paging=docs.GET_DOCUMENT.paging,
    errors=docs.GET_DOCUMENT.errors,
    audited=("source",),
)
REPORT_GAP = Capability(
    id="context.report_gap",
    description="Report a gap in the docs: tell their owners of a question that they do not answer.",
    risk="R2",
    operation="write",
    arguments=ReportGap,
)
