"""What is the same for every document system: items, previews, and holding a change to what was approved."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from grantline.connectors.api import Found, Offer, Preview
from grantline.connectors.docs import capabilities as contract
from grantline.connectors.docs.paging import page_of_text
from grantline.connectors.docs.remote.layout import Change
from grantline.connectors.vendor import Api, VendorSettings, offer, receipt
from grantline.connectors.vendor.binding import require_as_approved
from grantline.connectors.vendor.client import Connection
from grantline.contract.errors import CallError
from grantline.contract.result import Item

S = TypeVar("S", bound=VendorSettings)
B = TypeVar("B")
T = TypeVar("T")

_MAX_REVIEW = 10_000
_QUICK_LENGTH = 20_000


@dataclass(kw_only=True)
class Metadata:
    id: str
    title: str
    url: str | None
    updated_at: str | None
    owner: str | None = None
    version: str | None = None


@dataclass(kw_only=True)
class Document(Metadata, Generic[B]):
    text: str
    body: B
    """What its vendor needs to change it."""
    whole: bool = True


class DocumentSystem(Api[S], ABC, Generic[S, B]):
    @abstractmethod
    async def find(self, query: str) -> Found:
        """A page of `hit`s, all within the limits."""

    @abstractmethod
    async def fetch(self, id: str, version: str | None = None) -> Document[B]:
        """Checked against the limits by where it is now."""

    @abstractmethod
    def plan(self, document: Document[B], change: Change, comment: str | None) -> Callable[[], Awaitable[object]]:
        """The one write that makes this change and no other. A preview plans too, so nobody approves in vain."""

    @abstractmethod
    async def comment(self, document: Document[B], text: str) -> Found:
        """With the `Found.undo` that `uncomment` takes."""

    @abstractmethod
    async def uncomment(self, made: Any) -> None: ...

    async def search(self, asked: contract.Search) -> Found:
        return await self.find(asked.query)

    async def get_document(self, asked: contract.GetDocument) -> Found:
        document = await self.fetch(asked.id.strip(), asked.version)
        text = await on_thread_if_long(len(document.text), self.call.redactor.text, document.text)
        found = page_of_text(self._item(document, text=text), self.call)
        if not document.whole:
            found.notes = [*found.notes, f"{self.name} left out parts of this document. Its URL has the whole."]
        return found

    async def preview_review(self, asked: contract.CreateReviewRequest) -> Preview:
        document, text = await self._review(asked)
        return Preview(summary=f"Comment on {document.title} ({document.url})", after={"comment": text})

    async def create_review_request(self, asked: contract.CreateReviewRequest) -> Found:
        return await self.comment(*await self._review(asked))

    async def preview_update(self, asked: contract.UpdateDocument) -> Preview:
        document, _ = await self._update(asked)
        return Preview(
            summary=f"Change one passage of {document.title} ({document.url})",
            before={"text": asked.replace},
            after={"text": asked.text},
            binding=[document.id, document.version],
        )

    async def update_document(self, asked: contract.UpdateDocument) -> Found:
        document, write = await self._update(asked)
        require_as_approved(self.call, [document.id, document.version])
        await write()
        return receipt("document", document.id, document.url)

    def hit(self, metadata: Metadata, passage: str) -> Item:
        return self._item(metadata, passage=passage)

    def require_base(self, document: Document[B], base_version: str | None) -> None:
        if base_version not in (None, document.version):
            raise CallError("conflict", "The document is no longer at `base_version`. Read it again.")

    def _item(self, metadata: Metadata, **content: str) -> Item:
        optional = {"version": metadata.version, "scopes": list(self.settings.scopes or ())}
        return Item(
            object_type="document",
            object_id=metadata.id,
            updated_at=metadata.updated_at,
            evidence_url_or_path=metadata.url,
            summary=f"{metadata.title} (owner: {metadata.owner})" if metadata.owner else metadata.title,
            fields={"title": metadata.title, **content, **{key: value for key, value in optional.items() if value}},
        )

    async def _review(self, asked: contract.CreateReviewRequest) -> tuple[Document[B], str]:
        parts = {"Review requested": asked.comment, "Passage": asked.replace, "Proposed text": asked.text}
        text = "\n\n".join(f"{name}: {_unix(part)}" for name, part in parts.items() if part is not None)
        if len(text) > _MAX_REVIEW:
            raise CallError("too_large", f"A request is a comment of at most {_MAX_REVIEW} characters. Propose less.")
        document = await self.fetch(asked.id.strip())
        self.require_base(document, asked.base_version)
        if asked.replace is not None:
            await self._place(document, asked.replace)
        return document, text

    async def _update(self, asked: contract.UpdateDocument) -> tuple[Document[B], Callable[[], Awaitable[object]]]:
        if not asked.replace:
            message = f"Give `replace`. Overwriting a whole {self.name} document would delete what its text leaves out."
            raise CallError("invalid_arguments", message)
        if _unix(asked.text) == _unix(asked.replace):
            raise CallError("invalid_arguments", "`text` is the same as `replace`, so nothing would change.")
        document = await self.fetch(asked.id.strip())
        self.require_base(document, asked.base_version)
        change = Change(*await self._place(document, asked.replace), _unix(asked.text))
        return document, await on_thread_if_long(len(document.text), self.plan, document, change, asked.comment)

    async def _place(self, document: Document[B], passage: str) -> tuple[int, int]:
        from grantline.connectors.docs.folder.editing import locate

        return await on_thread_if_long(len(document.text), locate, document.text, _unix(passage), self.call.redactor)


async def on_thread_if_long(length: int, work: Callable[..., T], *arguments: Any) -> T:
    """Keeps the work on a long document off the event loop."""
    return work(*arguments) if length < _QUICK_LENGTH else await asyncio.to_thread(work, *arguments)


def _unix(text: str) -> str:
    from grantline.connectors.docs.folder.formats import unix_lines  # it brings the readers of every format

    return unix_lines(text)


def number(version: str) -> int:
    if not (version.isascii() and version.isdecimal() and 0 < int(version) < 2**31):
        raise CallError("invalid_arguments", "A `version` here is a number, from 1.")
    return int(version)


def offers(api: type[DocumentSystem[Any, Any]]) -> list[Offer[Connection]]:
    return [
        offer(contract.SEARCH, api.search),
        offer(contract.GET_DOCUMENT, api.get_document),
        offer(
            contract.CREATE_REVIEW_REQUEST, api.create_review_request, preview=api.preview_review, undo=api.uncomment
        ),
        offer(contract.UPDATE_DOCUMENT, api.update_document, preview=api.preview_update),
    ]
