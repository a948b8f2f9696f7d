"""Confluence's pages. Cloud serves them in its second API, and searches in the first, as Data Center does."""

import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from html import unescape
from typing import Any
from urllib.parse import urlsplit

from grantline.config.settings import BadSetting
from grantline.connectors.api import Finding, Found, Preview
from grantline.connectors.docs import capabilities as contract
from grantline.connectors.docs.confluence import objects, storage
from grantline.connectors.docs.confluence.objects import Content
from grantline.connectors.docs.confluence.storage import Place
from grantline.connectors.docs.remote.layout import Change, Layout
from grantline.connectors.docs.remote.system import Document, DocumentSystem, Metadata, number, on_thread_if_long
from grantline.connectors.vendor import (
    Request,
    Response,
    Token,
    VendorSettings,
    atlassian,
    ignoring,
    path,
    receipt,
    utc,
)
from grantline.connectors.vendor.binding import comment_changed, require_as_approved
from grantline.connectors.vendor.reach import not_found
from grantline.contract import schemas
from grantline.contract.errors import CallError
from grantline.contract.result import Item

_ID = re.compile(
    r"(?:https?://\S+?(?:/pages/(?:edit-v2/)?|[?&](?:pageId|draftId)=))?(\d{1,19})(?:[/?#&]\S*)?", re.ASCII
)
_OPERATORS = re.compile(r'[+&|!(){}\[\]^"~*?:\\/]|(?<!\w)-')  # of CQL's strings, and of the search engine behind it
_HIGHLIGHT = re.compile("@@@(?:end)?hl@@@")


class ConfluenceSettings(VendorSettings, frozen=True, kw_only=True):
    spaces: tuple[str, ...] = ()
    cloud: bool | None = None
    """By default, whether `url` is Atlassian's."""

    object_list = "spaces"
    objects_ignore_case = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if re.search(r"/(rest/api|api/v2|spaces|display|pages)(/|$)", urlsplit(self.url).path):
            raise BadSetting("url", "give only the site's own address, such as https://acme.atlassian.net.")

    @property
    def is_cloud(self) -> bool:
        return atlassian.is_cloud(self.url, self.cloud)


@dataclass
class _Body:
    status: str
    storage: str
    layout: Layout[Place]


class Confluence(DocumentSystem[ConfluenceSettings, _Body]):
    name = "Confluence"

    @property
    def prefix(self) -> str:
        return "/wiki" if self.settings.is_cloud else ""

    def sign(self, request: Request, token: Token) -> Request:
        return atlassian.signed(self, request, token, cloud=self.settings.is_cloud)

    def failure(self, response: Response) -> CallError | None:
        return self.expired() if atlassian.login_failed(response) else super().failure(response)

    async def probe(self) -> Iterable[Finding]:
        if (await self.read("GET", "/rest/api/user/current", into=objects.Person)).type == "anonymous":
            raise self.expired()
        return [
            Finding("warning", f"Space {space} shows no pages. Check its key and the credential.")
            for space in self.reach.to_probe
            if not (await self._search([], [space])).results
        ]

    async def find(self, query: str) -> Found:
        words = " ".join(_OPERATORS.sub(" ", query).lower().split())  # in capitals, AND and NOT are operators
        if not words or self.reach.names == []:
            return Found([])
        found = await self._search([f'text ~ "{words}"'], self.reach.names)
        hits = [
            self.hit(self._metadata(page, found.links), unescape(_HIGHLIGHT.sub("", result.excerpt)))
            for result in found.results
            if (page := result.content) and self.reach.allows(page.space_key)
        ]
        return Found(hits, found.links.position)

    async def fetch(self, id: str, version: str | None = None) -> Document[_Body]:
        page = await self._page(id)
        if version and number(version) != page.version.number:
            earlier = {"version": number(version)} | ({} if self.settings.is_cloud else {"status": "historical"})
            old = await self._content(page.id, **earlier)
            old.id = page.id  # an earlier version may have an id of its own
            old.links.webui = f"/pages/viewpage.action?pageId={page.id}&pageVersion={old.version.number}"
            page = old
        return await self._document(page)

    async def list_versions(self, asked: contract.ListVersions) -> Found:
        page = await self._page(asked.id.strip())
        found = await self._versions(page.id)
        link = f"{self._base(page.links)}/pages/viewpage.action?pageId={page.id}&pageVersion="
        items = [
            Item(
                object_type="version",
                object_id=f"{page.id}@{each.number}",
                updated_at=utc(each.created_at or each.when),
                evidence_url_or_path=f"{link}{each.number}",
                summary=f"{page.title}, version {each.number}",
                fields=contract.DocumentVersion(
                    version=str(each.number), author=each.by.display_name or each.author_id, message=each.message or ""
                ),
            )
            for each in found.results
        ]
        return Found(items, found.links.position)

    def plan(self, document: Document[_Body], change: Change, comment: str | None) -> Callable[[], Awaitable[object]]:
        body = document.body
        if body.status != "current":  # the same request would publish a draft, or restore an archived page
            raise CallError("conflict", "Only a published page can be changed, and this one is a draft or archived.")
        changed = storage.with_runs(body.storage, body.layout.rewritten(change))
        return partial(self._put, document, changed, number(document.version or "") + 1, comment)

    async def preview_publish(self, asked: contract.PublishDocument) -> Preview:
        draft = await self._draft(asked)
        summary = f"Publish the draft {draft.title} ({draft.url})"
        return Preview(summary=summary, after={"text": draft.text}, binding=_binding(draft))

    async def publish(self, asked: contract.PublishDocument) -> Found:
        draft = await self._draft(asked)
        require_as_approved(self.call, _binding(draft))
        await self._put(draft, draft.body.storage, 1, None)
        return receipt("document", draft.id, draft.url)

    async def comment(self, document: Document[_Body], text: str) -> Found:
        markup = {"representation": "storage", "value": f"<p>{storage.as_markup(text)}</p>"}
        body: dict[str, Any] = {"pageId": document.id, "body": markup}
        if not self.settings.is_cloud:
            body = {"type": "comment", "container": {"id": document.id, "type": "page"}, "body": {"storage": markup}}
        made = await self.write("POST", self._comments, json=body, into=objects.Made)
        return receipt("document", document.id, document.url, undo=made.id)

    async def uncomment(self, made: Any) -> None:
        """Removing a comment would also remove its replies."""
        address = self._comments + path("/{}", made)
        children = "/children" if self.settings.is_cloud else "/child/comment"
        comment = await self.read("GET", address, into=Content)
        if comment.version.number != 1 or (await self.read("GET", address + children, into=objects.Replies)).results:
            raise comment_changed(self.name)
        await self.write("DELETE", address, into=object)

    @property
    def _comments(self) -> str:
        return "/api/v2/footer-comments" if self.settings.is_cloud else "/rest/api/content"

    def _address(self, id: str) -> str:
        return path("/api/v2/pages/{}" if self.settings.is_cloud else "/rest/api/content/{}", id)

    async def _search(self, clauses: list[str], spaces: list[str] | None) -> objects.Results:
        if spaces:
            quoted = ('"' + re.sub(r'["\\]', r"\\\g<0>", space) + '"' for space in spaces)
            clauses = [*clauses, f"space in ({', '.join(quoted)})"]
        query = {
            "cql": " AND ".join(["type = page", *clauses]),
            "expand": "content.space,content.version,content.history",
            "limit": self.call.limit,
            **(self.call.position or {}),
        }
        return await self.read("GET", "/rest/api/search", query=query, into=objects.Results)

    async def _versions(self, id: str) -> objects.Versions:
        query = {"limit": self.call.limit, **(self.call.position or {})}
        read = partial(self.read, "GET", query=query, into=objects.Versions)
        if self.settings.is_cloud:
            return await read(path("/api/v2/pages/{}/versions", id), query=query | {"sort": "-modified-date"})
        with ignoring("not_found", "source_rejected"):
            return await read(path("/rest/api/content/{}/version", id))
        return await read(path("/rest/experimental/content/{}/version", id))  # older releases

    async def _content(self, id: str, **query: Any) -> Content:
        query |= (
            {"body-format": "storage"} if self.settings.is_cloud else {"expand": "body.storage,version,space,history"}
        )
        return await self.read("GET", self._address(id), query=query, into=Content)

    async def _page(self, id: str, **query: Any) -> Content:
        if not (match := _ID.fullmatch(id)):
            raise CallError("invalid_arguments", "Give a Confluence page's id, or a link that holds it.")
        page = await self._content(match[1], **query)
        if page.space_id and not self.reach.everything:
            page.space = await self.read("GET", path("/api/v2/spaces/{}", page.space_id), into=objects.Space)
        self.reach.require(page.space_key)
        if page.type != "page" or page.status not in ("current", "draft", "archived"):
            raise not_found()
        return page

    async def _draft(self, asked: contract.PublishDocument) -> Document[_Body]:
        page = await self._page(asked.id.strip(), **{"get-draft": True})
        published = False
        with ignoring("not_found"):
            published = (await self._content(page.id)).status != "draft"
        if published or page.status != "draft":
            raise CallError("conflict", "It has been published already.")
        self.require_base(draft := await self._document(page), asked.base_version)
        return draft

    async def _document(self, page: Content) -> Document[_Body]:
        if page.body.storage is None:
            raise self.malformed()
        markup = page.body.storage.value
        layout = await on_thread_if_long(len(markup), storage.laid_out, markup)
        metadata = self._metadata(page, page.links)
        return Document(**vars(metadata), text=layout.text, body=_Body(page.status, markup, layout))

    async def _put(self, document: Document[_Body], markup: str, version: int, message: str | None) -> None:
        """Confluence refuses any version but the next, so an edit made in between is never overwritten."""
        written = {"representation": "storage", "value": markup}
        body: dict[str, Any] = {"id": document.id, "status": "current", "title": document.title}
        body |= {"body": written} if self.settings.is_cloud else {"type": "page", "body": {"storage": written}}
        body |= {"version": {"number": version} | ({"message": message} if message else {})}
        await self.write("PUT", self._address(document.id), json=body, into=objects.Made)

    def _base(self, links: objects.Links) -> str:
        return links.base or self.site + self.prefix

    def _metadata(self, page: Content, links: objects.Links) -> Metadata:
        return Metadata(
            id=page.id,
            title=page.title,
            url=self._base(links) + (page.links.webui or f"/pages/viewpage.action?pageId={page.id}"),
            updated_at=utc(page.version.created_at or page.version.when),
            owner=page.owner_id or page.history.created_by.display_name,
            version=str(page.version.number),
        )


def _binding(draft: Document[_Body]) -> str:
    """A draft stays at version 1, however it changes."""
    return schemas.digest([draft.id, draft.title, draft.body.storage])
