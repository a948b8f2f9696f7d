"""Notion's pages, read and changed as its own Markdown."""

import re
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, partial
from typing import Any
from uuid import UUID

from msgspec import Struct, field

from grantline.config.settings import BadSetting
from grantline.connectors.api import Finding, Found
from grantline.connectors.docs.remote.layout import Change, not_only_words
from grantline.connectors.docs.remote.system import Document, DocumentSystem, Metadata, on_thread_if_long
from grantline.connectors.vendor import Response, VendorSettings, ignoring, path, receipt, utc
from grantline.connectors.vendor.binding import comment_changed
from grantline.connectors.vendor.reach import not_found
from grantline.contract import schemas
from grantline.contract.errors import CallError

_UUID = r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
_ID = re.compile(rf"(?:https?://[^?#]*[/-])?({_UUID})(?:[?#].*)?", re.IGNORECASE)
_PARENTS = {"page_id": "/pages/{}", "database_id": "/databases/{}", "block_id": "/blocks/{}"}
# A file's link is signed anew at each reading, and the signature opens it to anyone.
_SIGNATURE = re.compile(r"\?X-Amz-[^\s)\">]*")
_OBJECTS = re.compile(
    r"!\[[^\]\n]{0,2000}\]\([^)\n]{0,2000}\)?"
    r"|</?(?:page|database|unknown|file|pdf|image|video|audio|embed|synced_block|mention|meeting)[^<>\n]*>?",
    re.IGNORECASE,
)
_MAX_CLIMBED_IDS = 100
_MAX_RICH_TEXT = 1000  # Notion allows 2,000, and may count a character as two


class NotionSettings(VendorSettings, frozen=True, kw_only=True):
    url: str = "https://api.notion.com"
    pages: tuple[str, ...] = ()
    """Ids of pages or databases. Each brings all that lies under it."""

    object_list = "pages"
    objects_ignore_case = True

    def __post_init__(self) -> None:
        super().__post_init__()
        for each in self.pages:
            if each != "*" and not re.fullmatch(_UUID, each, re.IGNORECASE):
                raise BadSetting("pages", f'write {each!r} as the 32-digit id at the end of its link, or use "*".')


class _Words(Struct):
    plain_text: str


class _Property(Struct):
    title: list[_Words] | None = None


class _Person(Struct):
    id: str | None = None


class _Child(Struct):
    id: str
    parent: dict[str, Any] = {}


class _Page(_Child):
    url: str | None = None
    in_trash: bool = False
    last_edited_time: str | None = None
    created_by: _Person = field(default_factory=_Person)
    properties: dict[str, _Property] = {}

    @property
    def metadata(self) -> Metadata:
        title = "".join(words.plain_text for each in self.properties.values() for words in each.title or ())
        return Metadata(
            id=self.id, title=title, url=self.url, updated_at=utc(self.last_edited_time), owner=self.created_by.id
        )


class _Results(Struct):
    results: list[_Page]
    next_cursor: str | None = None
    request_status: dict[str, Any] = {}


class _Markdown(Struct):
    markdown: str
    truncated: bool = False
    unknown_block_ids: list[str] = []


class _Comment(Struct):
    id: str
    rich_text: list[_Words] = []


class Notion(DocumentSystem[NotionSettings, None]):
    name = "Notion"
    headers = {"Notion-Version": "2026-03-11"}
    prefix = "/v1"

    def failure(self, response: Response) -> CallError | None:
        if response.status == 529:
            return self.throttled(response.headers.get("Retry-After"))
        if response.status in (400, 403):
            return self.error(response.status, response.object.get("code"))
        return super().failure(response)

    async def probe(self) -> Iterable[Finding]:
        await self.read("GET", "/users/me", into=_Person)
        return [
            Finding("error", f"{id} is missing, or has not been shared with this connection.")
            for id in self.reach.to_probe
            if not (await self._container("page_id", id) or await self._container("database_id", id))
        ]

    async def find(self, query: str) -> Found:
        if not all(self.reach.lists):  # lists with no id in common may still share the pages under them
            return Found([])
        body = {"query": query, "filter": {"property": "object", "value": "page"}, "page_size": self.call.limit}
        body |= {"start_cursor": self.call.position} if self.call.position else {}
        found = await self.read("POST", "/search", json=body, into=_Results)
        pages = [page for page in found.results if page.url and not page.in_trash and await self._within(page)]
        notes = ["Notion matches titles only."]
        if found.request_status.get("type") == "incomplete":
            notes.append("Notion left some matches out. Narrow the query.")
        return Found([self.hit(page.metadata, "") for page in pages], found.next_cursor, notes=notes)

    async def fetch(self, id: str, version: str | None = None) -> Document[None]:
        if not (match := _ID.fullmatch(id)):
            raise CallError("invalid_arguments", "Give a Notion page's id or link.")
        page = await self.read("GET", path("/pages/{}", str(UUID(match[1]))), into=_Page)
        if page.in_trash or not await self._within(page):
            raise not_found()
        content = await self.read("GET", path("/pages/{}/markdown", page.id), into=_Markdown)
        text = _SIGNATURE.sub("", content.markdown)
        # Notion's own times go by the minute. What is masked stays out, since a digest would let it be guessed.
        now = schemas.short_digest(await on_thread_if_long(len(text), self.call.redactor.text, text))
        if version not in (None, now):
            raise CallError("not_found", "Notion serves only the present version. Leave out `version`.")
        whole = not (content.truncated or content.unknown_block_ids)
        return Document(**vars(page.metadata) | {"version": now}, text=text, body=None, whole=whole)

    def plan(self, document: Document[None], change: Change, comment: str | None) -> Callable[[], Awaitable[object]]:
        """A new tag could move a page here from beyond the limits, and a new image is fetched from anywhere."""
        old = document.text
        if _OBJECTS.findall(old) != _OBJECTS.findall(change.of(old)):
            raise not_only_words()
        start, end = change.start, change.end
        # Notion needs a passage that occurs once. Ours may recur within a mask, so it is widened until it does not.
        while old.find(old[start:end]) != start or old.rfind(old[start:end]) != start:
            start, end = max(0, start - (end - start)), end + (end - start)
        if "![" in old[start:end] or ' src="' in old[start:end]:  # its link has lost its signature, and would not match
            raise CallError("invalid_arguments", "`replace` cannot span an image or a file. Change one side at a time.")
        update = {"old_str": old[start:end], "new_str": old[start : change.start] + change.text + old[change.end : end]}
        body = {"type": "update_content", "update_content": {"content_updates": [update]}}
        return partial(self.write, "PATCH", path("/pages/{}/markdown", document.id), json=body, into=_Markdown)

    async def comment(self, document: Document[None], text: str) -> Found:
        pieces = [{"text": {"content": text[at : at + _MAX_RICH_TEXT]}} for at in range(0, len(text), _MAX_RICH_TEXT)]
        body = {"parent": {"page_id": document.id}, "rich_text": pieces}
        made = await self.write("POST", "/comments", json=body, into=_Comment)
        return receipt("document", document.id, document.url, undo=[made.id, schemas.digest(text)])

    async def uncomment(self, made: Any) -> None:
        id, digest = made
        address = path("/comments/{}", id)
        comment = await self.read("GET", address, into=_Comment)
        if schemas.digest("".join(words.plain_text for words in comment.rich_text)) != digest:
            raise comment_changed(self.name)
        await self.write("DELETE", address, into=object)

    async def _within(self, page: _Child) -> bool:
        """Notion tells only an object's parent, so this climbs until the limits are met."""
        ids: list[str] = []
        child: _Child | None = page
        while child and len(ids) < _MAX_CLIMBED_IDS:
            kind = next((kind for kind in _PARENTS if kind in child.parent), None)
            ids += [child.id, str(child.parent[kind])] if kind else [child.id]
            if self.reach.allows(*ids, *(id.replace("-", "") for id in ids)):
                return True
            child = await self._container(kind, ids[-1]) if kind else None
        return False

    @cached_property
    def _containers(self) -> dict[tuple[str, str], _Child | None]:
        """For this call alone: a page may be moved before the next."""
        return {}

    async def _container(self, kind: str, id: str) -> _Child | None:
        if (kind, id) not in self._containers:
            self._containers[kind, id] = None
            with ignoring("not_found", "source_rejected"):
                self._containers[kind, id] = await self.read("GET", path(_PARENTS[kind], id), into=_Child)
        return self._containers[kind, id]
