"""Finds the API's next page."""

import re
from typing import Any
from urllib.parse import parse_qs

from msgspec import Struct

from grantline.connectors.openapi.endpoint import Unusable
from grantline.connectors.openapi.replies import MISSING, Mapper, at
from grantline.connectors.openapi.settings import Next
from grantline.connectors.records import Mark
from grantline.connectors.vendor import Response
from grantline.contract import schemas
from grantline.contract.errors import CallError

_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_IS_NEXT = re.compile(r'rel\s*=\s*(?:next\b|"(?:[^"]* )?next[ "])', re.IGNORECASE)


class Position(Struct, omit_defaults=True):
    size: int
    """Fixed at the first page, since page numbers mean nothing if it changes."""
    token: Any = None
    """A page's number, an offset, a cursor, or the query of a link."""
    seen: int = 0
    longest: int = 0
    previous: str = ""
    """A hash of the rows of the API's previous page."""
    within: Mark | None = None


def check(paging: Next) -> None:
    if len([key for key in (paging.page, paging.offset, paging.cursor) if key]) > 1:
        raise Unusable("Give at most one of `page`, `offset` and `cursor`.", "next")
    if paging.cursor and not paging.at:
        raise Unusable('Say where the reply has the next cursor, such as at = "meta.next".', "next.at")


def parameters(paging: Next, position: Position) -> dict[str, Any]:
    values = {paging.size: position.size} if paging.size else {}
    if paging.page:
        values[paging.page] = _page_number(paging, position)
    elif paging.offset:
        values[paging.offset] = position.token or 0
    elif paging.cursor and position.token is not None:
        values[paging.cursor] = position.token
    return values


def linked(paging: Next, position: Position) -> dict[str, Any]:
    """Only a link's query is used. Its host and path are the API's word, and the credential goes by ours."""
    return {} if paging.page or paging.offset or paging.cursor else position.token or {}


def require_progress(position: Position, rows: list[Any], mapper: Mapper) -> None:
    if rows and position.previous and position.previous == _hash(rows):
        problem = f"The API sent the same page again. The operator must mend {mapper.key}.next."
        raise CallError("source_rejected", problem)


def following(
    paging: Next, here: Position, response: Response, reply: Any, rows: list[Any], mapper: Mapper
) -> Position | None:
    def said(key: str) -> Any:
        if (value := at(reply, path := getattr(paging, key))) is MISSING:
            raise mapper.mistake(f"next.{key}", path)
        return value

    seen = here.seen + len(rows)
    token: Any = None
    if paging.more and not said("more"):
        return None
    total = int(count) if paging.total and (count := str(said("total"))).isdecimal() else None
    if total is not None and seen >= total:
        return None
    if paging.page or paging.offset:
        # A server may cap the size, so only a page that is shorter than an earlier one shows the end.
        if rows and (paging.more or total is not None or len(rows) >= here.longest):
            token = seen if paging.offset else _page_number(paging, here) + 1
    elif paging.cursor:
        token = at(reply, paging.at or "")
        if token is MISSING and (paging.more or total):
            raise mapper.mistake("next.at", paging.at or "")
    elif isinstance(url := at(reply, paging.at) if paging.at else _next_link(response), str):
        token = parse_qs(url.partition("#")[0].partition("?")[2], keep_blank_values=True)
    if token is MISSING or not token:
        return None
    return Position(here.size, token, seen, max(here.longest, len(rows)), _hash(rows))


def _page_number(paging: Next, position: Position) -> int:
    return paging.first if position.token is None else int(position.token)


def _next_link(response: Response) -> str | None:
    links = ",".join(value for name, value in response.headers.items() if name.lower() == "link")
    return next((url for url, attributes in _LINK.findall(links) if _IS_NEXT.search(attributes)), None)


def _hash(rows: list[Any]) -> str:
    return schemas.short_digest(rows)
