"""Feishu's documents. An id is `wiki/TOKEN` or `docx/TOKEN`, as in a link: a wiki's token is not its document's."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from html import escape, unescape
from typing import Any

from msgspec import Struct

from grantline.connectors.api import Finding, Found, Preview
from grantline.connectors.chat.feishu import client
from grantline.connectors.chat.feishu.client import FeishuApi, Listing, key_of
from grantline.connectors.docs import capabilities as contract
from grantline.connectors.docs.feishu_docs import blocks
from grantline.connectors.docs.feishu_docs.blocks import Block, Place
from grantline.connectors.docs.remote.layout import Change, Layout
from grantline.connectors.docs.remote.system import Document, DocumentSystem, Metadata, number, on_thread_if_long
from grantline.connectors.vendor import VendorSettings, exists, path, receipt, together, utc
from grantline.connectors.vendor.binding import comment_changed, require_as_approved
from grantline.connectors.vendor.reach import not_found
from grantline.contract import schemas
from grantline.contract.errors import CallError

_ID = re.compile(r"(?:(?:https?://[^/]+/)?(wiki|docx)/)?([A-Za-z0-9]{10,64})/?(?:[?#].*)?")
_HIGHLIGHT = re.compile("</?hb?>")
_DOCX = {"file_type": "docx"}
_MAX_HITS, _MAX_QUERY, _MAX_FILTERED_SPACES = 20, 50, 50
_BLOCKS_AT_ONCE, _MAX_BLOCKS, _MAX_UPDATED_BLOCKS = 500, 40_000, 200
_USUAL_BLOCK_LENGTH = 20


class FeishuDocsSettings(VendorSettings, frozen=True, kw_only=True):
    url: str = client.URL
    app_id: str | None = None
    spaces: tuple[str, ...] = ()
    """Ids of wiki spaces. "*" also reaches the documents outside any wiki."""

    object_list = "spaces"

    def __post_init__(self) -> None:
        super().__post_init__()
        client.require_token(self.callback)


class _ResultMeta(Struct):
    url: str = ""
    owner_name: str | None = None
    update_time: str | int | None = None


class _Result(Struct):
    result_meta: _ResultMeta
    title_highlighted: str = ""
    summary_highlighted: str = ""


class _Results(Listing[None]):
    res_units: list[_Result] | None = None


class _Node(Struct):
    space_id: str | int
    obj_token: str
    obj_type: str
    origin_space_id: str | int | None = None


class _OneNode(Struct):
    node: _Node


class _Revision(Struct):
    revision_id: int
    title: str = ""


class _OneRevision(Struct):
    document: _Revision


class _Meta(Struct):
    url: str | None = None
    owner_id: str | None = None
    latest_modify_time: str | int | None = None


class _Metas(Struct):
    metas: list[_Meta]


class _Reply(Struct):
    reply_id: str
    content: dict[str, Any]

    @property
    def digest(self) -> str:
        words = ((each.get("text_run") or {}).get("text", "@") for each in self.content.get("elements", ()))
        return schemas.digest(unescape("".join(words)))


class _Comment(Struct):
    comment_id: str


class _Sharing(Struct):
    link_share_entity: str


class _OneSharing(Struct):
    permission_public: _Sharing


@dataclass
class _Body:
    token: str
    blocks: dict[str, Block]
    layout: Layout[Place]


class FeishuDocs(FeishuApi[FeishuDocsSettings], DocumentSystem[FeishuDocsSettings, _Body]):
    @property
    def app_id(self) -> str | None:
        return self.settings.app_id

    async def probe(self) -> Iterable[Finding]:
        await super().probe()
        return [
            Finding("error", f"Wiki space {space} is missing, or this credential is not among its members.")
            for space in self.reach.to_probe
            if not await exists(self.get(path("/wiki/v2/spaces/{}", space), dict))
        ]

    async def find(self, query: str) -> Found:
        if self.reach.names == []:
            return Found([])
        only: dict[str, Any] = {"doc_types": ["DOCX"]}
        spaces = self.reach.names if len(self.reach.names or ()) <= _MAX_FILTERED_SPACES else None
        body = {"query": query[:_MAX_QUERY], "page_size": min(self.call.limit, _MAX_HITS)}
        body |= {"wiki_filter": only | ({"space_ids": spaces} if spaces else {})}
        body |= {"doc_filter": only} if self.reach.everything else {}
        body |= {"page_token": self.call.position} if self.call.position else {}
        found = await self.get("/search/v2/doc_wiki/search", _Results, "POST", json=body)
        results = [(id, each) for each in found.res_units or () if (id := _named(each.result_meta.url))]
        if not self.reach.everything:  # a result does not name its space, and may be a shortcut out of it
            allowed = await together(*(exists(self._token(id)) for id, _ in results))
            results = [result for result, within in zip(results, allowed, strict=True) if within]
        hits = [self.hit(_metadata(id, each), _plain(each.summary_highlighted)) for id, each in results]
        cut = f"Feishu searched for only the first {_MAX_QUERY} characters of the query."
        return Found(hits, found.next, notes=[cut] if len(query) > _MAX_QUERY else [])

    async def fetch(self, id: str, version: str | None = None) -> Document[_Body]:
        if not (named := _named(id)):
            raise CallError("invalid_arguments", "Give a Feishu document's link, or an id as wiki/TOKEN or docx/TOKEN.")
        token = await self._token(named)
        latest = (await self.get(path("/docx/v1/documents/{}", token), _OneRevision)).document
        revision = number(version) if version else latest.revision_id
        both: list[Any] = await together(self._meta(token), self._blocks(token, revision))
        meta, listed = both
        try:
            by_id = {block["block_id"]: block for block in listed}
            layout = await on_thread_if_long(_USUAL_BLOCK_LENGTH * len(listed), blocks.laid_out, by_id)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise self.malformed() from None
        return Document(
            id=named,
            title=latest.title,
            url=meta.url,
            updated_at=utc(meta.latest_modify_time) if revision == latest.revision_id else None,
            owner=meta.owner_id,
            version=str(revision),
            text=layout.text,
            body=_Body(token, by_id, layout),
        )

    def plan(self, document: Document[_Body], change: Change, comment: str | None) -> Callable[[], Awaitable[object]]:
        body = document.body
        requests = blocks.updates(body.blocks, body.layout.rewritten(change))
        if len(requests) > _MAX_UPDATED_BLOCKS:
            raise CallError("too_large", f"Feishu changes at most {_MAX_UPDATED_BLOCKS} paragraphs at once.")
        address = path("/docx/v1/documents/{}/blocks/batch_update", body.token)
        query = {"document_revision_id": document.version, "client_token": key_of(self.call.action_id)}
        return partial(self.change, "PATCH", address, dict, query=query, json={"requests": requests})

    async def comment(self, document: Document[_Body], text: str) -> Found:
        # Feishu refuses a bare < or > in a comment.
        content = {"elements": [{"type": "text_run", "text_run": {"text": escape(text, quote=False)}}]}
        address = path("/drive/v1/files/{}/comments", document.body.token)
        body = {"reply_list": {"replies": [{"content": content}]}}
        made = await self.change("POST", address, _Comment, query=_DOCX, json=body)
        undo = [document.body.token, made.comment_id, _Reply("", content).digest]
        return receipt("document", document.id, document.url, undo=undo)

    async def uncomment(self, made: Any) -> None:
        """A comment is a list of replies, and goes with the last of them."""
        token, comment, digest = made
        address = path("/drive/v1/files/{}/comments/{}/replies", token, comment)
        replies = (await self.get(address, Listing[_Reply], query=_DOCX)).items or []
        if [reply.digest for reply in replies] != [digest]:
            raise comment_changed(self.name)
        await self.write("DELETE", address + path("/{}", replies[0].reply_id), query=_DOCX, into=object)

    async def preview_publish(self, asked: contract.PublishDocument) -> Preview:
        document = await self._closed(asked)
        return Preview(
            summary=f"Let the whole organisation read {document.title} ({document.url})",
            after={"text": document.text},
            binding=[document.id, document.version],
        )

    async def publish(self, asked: contract.PublishDocument) -> Found:
        document = await self._closed(asked)
        require_as_approved(self.call, [document.id, document.version])
        body = {"link_share_entity": "tenant_readable"}
        await self.change("PATCH", _sharing(document), dict, query={"type": "docx"}, json=body)
        return receipt("document", document.id, document.url)

    async def _closed(self, asked: contract.PublishDocument) -> Document[_Body]:
        self.require_base(document := await self.fetch(asked.id.strip()), asked.base_version)
        sharing = await self.get(_sharing(document), _OneSharing, query={"type": "docx"})
        if sharing.permission_public.link_share_entity != "closed":  # or this would take rights away
            raise CallError("conflict", "Its link is open already.")
        return document

    async def _token(self, id: str) -> str:
        """The document's own, if it is within the limits."""
        kind, _, token = id.partition("/")
        if kind == "docx" and self.reach.everything:
            return token
        node = (await self.get("/wiki/v2/spaces/get_node", _OneNode, query={"token": token, "obj_type": kind})).node
        for space in (node.space_id, node.origin_space_id or node.space_id):
            self.reach.require(str(space))
        if node.obj_type != "docx":
            raise not_found()
        return node.obj_token

    async def _meta(self, token: str) -> _Meta:
        asked = {"request_docs": [{"doc_token": token, "doc_type": "docx"}], "with_url": True}
        found = await self.get("/drive/v1/metas/batch_query", _Metas, "POST", json=asked)
        return found.metas[0] if found.metas else _Meta()

    async def _blocks(self, token: str, revision: int) -> list[Block]:
        listed: list[Block] = []
        query: dict[str, Any] = {"page_size": _BLOCKS_AT_ONCE, "document_revision_id": revision}
        for _ in range(_MAX_BLOCKS // _BLOCKS_AT_ONCE):
            page = await self.get(path("/docx/v1/documents/{}/blocks", token), Listing[Block], query=query)
            listed += page.items or ()
            if not page.next:
                return listed
            query["page_token"] = page.next
        raise CallError("too_large", f"It has more than {_MAX_BLOCKS} blocks. Read it in Feishu.")


def _named(given: str) -> str | None:
    return f"{match[1] or 'docx'}/{match[2]}" if (match := _ID.fullmatch(given)) else None


def _plain(highlighted: str) -> str:
    return unescape(_HIGHLIGHT.sub("", highlighted))


def _metadata(id: str, result: _Result) -> Metadata:
    meta, title = result.result_meta, _plain(result.title_highlighted)
    return Metadata(id=id, title=title, url=meta.url, updated_at=utc(meta.update_time), owner=meta.owner_name)


def _sharing(document: Document[_Body]) -> str:
    return path("/drive/v2/permissions/{}/public", document.body.token)
