"""Documents in OpenSearch, as a source of entries."""

import re
from functools import partial
from typing import Any

from msgspec import Struct, field

from grantline.config.settings import zone_named
from grantline.connectors.api import Call
from grantline.connectors.logs import batches, levels, lines
from grantline.connectors.logs.batches import Batch, Key, Row
from grantline.connectors.logs.entries import Entry, Remainder, Take, Wanted, longest_unmasked, no_entry
from grantline.connectors.logs.opensearch import OpenSearch
from grantline.connectors.logs.stamps import Clock, iso
from grantline.connectors.vendor import path

_TRACE_FIELDS = ("trace_id", "trace.id", "traceId", "traceID", "TraceId")
_WORD = re.compile(r"[A-Za-z]+|[0-9]+|[^\W_]")  # no analyser splits one of these
_MAX_WILDCARDS = 3
_TIES = 50  # only documents of different shards can share a key

Query = dict[str, Any]


class Hit(Struct):
    index: str = field(name="_index")
    id: str = field(name="_id")
    sort: tuple[int, int]
    source: dict[str, Any] = field(name="_source", default_factory=dict)


class Hits(Struct):
    hits: list[Hit]


class Reply(Struct):
    hits: Hits


class Indexes:
    def __init__(self, api: OpenSearch) -> None:
        self._api, self._settings = api, api.settings
        self.zone = zone_named(api.settings.timezone)
        self._level_fields = (api.settings.level_field,) if api.settings.level_field else lines.LEVEL_KEYS
        self._trace_fields = (api.settings.trace_field,) if api.settings.trace_field else _TRACE_FIELDS

    async def scan(self, wanted: Wanted, take: Take, position: Any, call: Call) -> Remainder:
        filters, seen = self._filters(wanted), False

        async def fetch(key: Key | None, size: int) -> Batch:
            hits = await self._search(filters, size, key)
            rows = [Row(hit.sort, _id(hit), partial(self._entry, hit)) for hit in hits]
            return Batch(rows, hits[-1].sort if len(hits) >= size else None)

        def noting(entry: Entry) -> bool:
            nonlocal seen
            seen = True
            return take(entry)

        rest = await batches.scan(fetch, wanted, noting, position, call.limit)
        return rest if seen else Remainder(None, [*rest.notes, *await self.doubts()])

    async def around(self, id: str, before: int, after: int, call: Call) -> tuple[list[Entry], int]:
        index, _, document = id.partition("/")
        # Found by a search of the resource's own indexes, so that an id cannot lead out of them.
        found = document and await self._search([{"ids": {"values": [document]}}, {"term": {"_index": index}}], 1)
        if not found:
            raise no_entry()
        hit = found[0]
        alike = [{"match_phrase": {name: value}} for name, value in _values(hit, self._settings.origin_fields).items()]
        alike = alike or [{"term": {"_index": hit.index}}]
        below = await self._search(alike, before + _TIES, hit.sort) if before else []
        above = await self._search(alike, after + _TIES, hit.sort, "asc") if after else []
        by_id = {_id(each): each for each in (*below, *above, hit)}
        near = sorted(by_id.values(), key=lambda each: (each.sort, _id(each)))
        at = near.index(hit)
        return [self._entry(each) for each in near[max(0, at - before) : at + after + 1]], min(at, before)

    async def doubts(self) -> list[str]:
        """Why the settings would make every search come back empty."""
        settings = self._settings
        if not await self._search([], 1):
            return [f"No document in `{settings.index}` has `{settings.time_field}`. Check `index` and `time_field`."]
        if not await self._search([_any({"exists": {"field": name}} for name in settings.text_fields)], 1):
            return [f"No document in `{settings.index}` has a message in the resource's `text_fields`. Set them."]
        return []

    async def _search(self, filters: list[Query], size: int, key: Key | None = None, order: str = "desc") -> list[Hit]:
        """From a key on, with its own documents. `_seq_no` keeps the order of writing among equal times."""
        settings = self._settings
        body = {
            "size": size,
            "track_total_hits": False,
            "query": {"bool": {"filter": [{"exists": {"field": settings.time_field}}, *filters]}},
            "sort": [
                {settings.time_field: {"order": order, "unmapped_type": "date", "numeric_type": "date_nanos"}},
                {"_seq_no": order},
            ],
            "_source": [*settings.text_fields, *self._level_fields, *self._trace_fields, *settings.origin_fields],
        }
        if key:
            body["search_after"] = [key[0], key[1] + (1 if order == "desc" else -1)]
        whole = {"allow_partial_search_results": False}
        reply = await self._api.read("POST", path("/{}/_search", settings.index), json=body, query=whole, into=Reply)
        return reply.hits.hits

    def _filters(self, wanted: Wanted) -> list[Query]:
        settings, filters = self._settings, list[Query]()
        if wanted.timed:
            bounds = {name: iso(at) for name, at in (("gte", wanted.since), ("lte", wanted.until)) if at is not None}
            filters.append({"range": {settings.time_field: bounds | {"format": "strict_date_optional_time_nanos"}}})
        if wanted.origin:
            filters.append({"wildcard": {"_index": wanted.origin.partition(" ")[0]}})
        if wanted.query:
            filters.append(self._holding(wanted.query))
        if trace := wanted.trace_id:
            filters.append(_any([_phrase(trace, self._trace_fields), self._holding(trace)]))
        if wanted.level:
            worse = levels.at_least(wanted.level)
            words = [word for level in worse for word in (*levels.SPELLINGS[level], str(levels.NUMBERS[level]))]
            cases = {case for word in words for case in (word, word.upper(), word.title())}
            named = {"query": "|".join(sorted(cases)), "fields": self._level_fields, "lenient": True}
            unnamed = {"must_not": [{"exists": {"field": name}} for name in self._level_fields]}
            filters.append(_any([{"simple_query_string": named}, {"bool": unnamed}]))
        return filters

    def _holding(self, text: str) -> Query:
        """The usual analyser makes one word of `java.lang.NullPointerException`, so a phrase alone would miss parts."""
        text, fields = longest_unmasked(text), self._settings.text_fields
        words = sorted(dict.fromkeys(_WORD.findall(text)), key=len, reverse=True)[:_MAX_WILDCARDS]
        if not words:
            return {"match_all": {}}
        if self._settings.whole_words:
            return _phrase(text, fields)
        within = [
            _any({"wildcard": {name: {"value": f"*{word.lower()}*", "case_insensitive": True}}} for name in fields)
            for word in words
        ]
        return _any([_phrase(text, fields), {"bool": {"filter": within}}])

    def _entry(self, hit: Hit) -> Entry:
        settings, redactor = self._settings, self._api.call.redactor
        parts: list[str] = []
        for value in _values(hit, settings.text_fields).values():
            if not any(str(value) in part for part in parts):  # a message often holds its stack trace already
                parts.append(str(value).rstrip("\r\n"))
        text = batches.redacted(lines.readable("\n".join(parts)), redactor)
        line = lines.parse(text, Clock(self.zone, 0))
        named = (levels.named(each) or levels.numbered(each) for each in _values(hit, self._level_fields).values())
        trace = next(iter(_values(hit, self._trace_fields).values()), None)
        origin = (f"{name}={value}" for name, value in _values(hit, settings.origin_fields).items())
        return Entry(
            id=_id(hit),
            time=hit.sort[0],
            level=next(filter(None, named), line.level),
            text=text,
            message=line.message,
            origin=redactor.text(" ".join((hit.index, *origin)))[:500],
            evidence=self._api.site + path("/{}/_doc/{}", hit.index, hit.id),
            trace_id=None if trace is None else redactor.text(str(trace))[:200],
        )


def _id(hit: Hit) -> str:
    return f"{hit.index}/{hit.id}"


def _any(queries: Any) -> Query:
    return {"bool": {"should": list(queries), "minimum_should_match": 1}}


def _phrase(text: str, fields: tuple[str, ...]) -> Query:
    return {"multi_match": {"query": text, "type": "phrase", "fields": fields, "lenient": True}}


def _values(hit: Hit, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := _value(hit.source, name)) not in (None, "")}


def _value(document: Any, name: str) -> Any:
    """A dotted name may stand for one key, or for nested ones."""
    if not isinstance(document, dict):
        return None
    if name in document:
        value = document[name]
        if isinstance(value, list):
            return "\n".join(map(str, value))
        return None if isinstance(value, dict) else value
    inner = (_value(document[key], name[len(key) + 1 :]) for key in document if name.startswith(f"{key}."))
    return next((value for value in inner if value is not None), None)
