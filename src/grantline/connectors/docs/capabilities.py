"""The six `docs.*` contracts, for `folder`, `notion`, `confluence` and `feishu_docs`.

A kind lists only those that it can serve. `context` passes on the items of `SEARCH` and `GET_DOCUMENT` as they are.
A field that a source does not have is left out.
"""

from typing import Annotated, NotRequired, TypedDict

from msgspec import Meta

from grantline.contract.capability import Arguments, Capability, Paging

Query = Annotated[str, Meta(min_length=1, max_length=2000)]
Id = Annotated[str, Meta(min_length=1, max_length=4096)]
Version = Annotated[str, Meta(min_length=1, max_length=200)]
Body = Annotated[str, Meta(max_length=1_000_000)]
Comment = Annotated[str, Meta(min_length=1, max_length=2000)]
Replaced = Annotated[Body, Meta(description="The one passage that `text` replaces; default: all")]
Base = Annotated[Version, Meta(description="Refuse unless the document is still at this version")]


class Search(Arguments, kw_only=True):
    query: Query


class GetDocument(Arguments, kw_only=True):
    id: Id
    version: Version | None = None


class ListVersions(Arguments, kw_only=True):
    id: Id


class CreateReviewRequest(Arguments, kw_only=True):
    id: Id
    comment: Comment
    text: Annotated[Body, Meta(description="Proposed text")] | None = None
    replace: Replaced | None = None
    base_version: Base | None = None


class UpdateDocument(Arguments, kw_only=True):
    id: Id
    text: Body
    replace: Replaced | None = None
    base_version: Base | None = None
    comment: Comment | None = None


class PublishDocument(Arguments, kw_only=True):
    id: Id
    base_version: Base | None = None


class Hit(TypedDict):
    """One for each document, best first, with `object_type` "document" and the id that `GET_DOCUMENT` takes."""

    title: str
    passage: str
    heading: NotRequired[str]
    line: NotRequired[int]
    page: NotRequired[int]
    version: NotRequired[str]
    score: NotRequired[float]  # from 0 to 1: how much of the query it matches
    scopes: NotRequired[list[str]]  # its own, or else its resource's: a reader holds one of them


class DocumentText(TypedDict):
    """A long text continues on the next page."""

    title: str
    text: str
    version: NotRequired[str]
    scopes: NotRequired[list[str]]


class DocumentVersion(TypedDict):
    version: str
    author: str | None
    message: str


class ReviewBranch(TypedDict, total=False):
    """Of a change to a git folder."""

    branch: str
    commit: str


SEARCH = Capability(
    id="docs.search",
    description="Find documents by keywords or a question, best first, each with its best passage.",
    arguments=Search,
    fields=Hit,
    paging=Paging(default_limit=10, max_limit=100),
    errors=("conflict",),
)
GET_DOCUMENT = Capability(
    id="docs.get_document",
    description="Read a document as text, as it is now or at a version.",
    arguments=GetDocument,
    fields=DocumentText,
    paging=Paging(default_limit=1, max_limit=1000),
    errors=("not_found", "conflict", "too_large", "source_rejected"),
    audited=("id", "version"),
    object_arguments=("id",),
)
LIST_VERSIONS = Capability(
    id="docs.list_versions",
    description="List a document's versions, newest first.",
    arguments=ListVersions,
    fields=DocumentVersion,
    paging=Paging(default_limit=20, max_limit=100),
    errors=("not_found",),
    audited=("id",),
    object_arguments=("id",),
)
CREATE_REVIEW_REQUEST = Capability(
    id="docs.create_review_request",
    description="Ask a document's owners to review it or a proposed change. The document stays as it is.",
    risk="R2",
    operation="write",
    arguments=CreateReviewRequest,
    errors=("not_found", "conflict", "source_rejected"),
    audited=("id", "base_version"),
    fields=ReviewBranch,
    receipt=("branch",),
    object_arguments=("id",),
)
UPDATE_DOCUMENT = Capability(
    id="docs.update_document",
    description="Change a document's text. In a git folder the change arrives as a review branch.",
    risk="R3",
    operation="write",
    arguments=UpdateDocument,
    errors=("not_found", "conflict", "source_rejected"),
    audited=("id", "base_version"),
    fields=ReviewBranch,
    receipt=("branch",),
    object_arguments=("id",),
)
PUBLISH_DOCUMENT = Capability(
    id="docs.publish_document",
    description="Publish a draft, or open a document to the whole organisation.",
    risk="R4",
    operation="write",
    arguments=PublishDocument,
    errors=("not_found", "conflict", "source_rejected"),
    audited=("id", "base_version"),
    object_arguments=("id",),
)
