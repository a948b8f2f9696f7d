"""Loki's streams, as a source of entries."""

import re
import time
from functools import cache, partial
from hashlib import blake2s
from typing import Any, Literal, NamedTuple
from urllib.parse import urlencode

import msgspec
from msgspec import Struct, field

from grantline.config.settings import zone_named
from grantline.connectors.api import Call
from grantline.connectors.logs import batches, levels, lines
from grantline.connectors.logs.batches import MAX_BATCH, Batch, Key, Row
from grantline.connectors.logs.entries import Entry, Remainder, Take, Wanted, in_json, no_entry, spellings
from grantline.connectors.logs.loki import LABEL, Loki
from grantline.connectors.logs.stamps import SECOND, Clock, iso
from grantline.contract.errors import CallError

_PATH = "/loki/api/v1/query_range"
_DAY = 86400 * SECOND
_EARLIEST = 10**10  # Loki reads a number of up to ten digits as seconds
_FEW_TIES = 200
_LEVEL_LABELS = ("level", "severity", "severity_text", "detected_level")
_TRACE_LABELS = ("trace_id", "traceID", "traceId")
_ID = re.compile(r"([1-9]\d{10,18}):[0-9a-f]{12}", re.ASCII)
_PAIR = re.compile(rf'[\s,]*({LABEL})\s*=\s*("(?:[^"\\]|\\.)*"|[^\s,"]+)[\s,]*')


class Extra(Struct):
    metadata: dict[str, str] = field(name="structuredMetadata", default_factory=dict)


class Value(Struct, array_like=True):
    time: str
    line: str
    extra: Extra | None = None


class Stream(Struct):
    stream: dict[str, str]
    values: list[Value]


class Data(Struct):
    result: list[Stream] | None


class Reply(Struct):
    data: Data


class Record(NamedTuple):
    time: int
    line: str
    stream: dict[str, str]
    metadata: dict[str, str]


class Streams:
    def __init__(self, api: Loki) -> None:
        self._api, self._redactor = api, api.call.redactor
        self.zone = zone_named(api.settings.timezone)
        self._clock, self._shown = Clock(self.zone, 0), cache(self._show)
        self._link = f"{api.site}{_PATH}?{urlencode({'query': self._selector({})})}"

    async def scan(self, wanted: Wanted, take: Take, position: Any, call: Call) -> Remainder:
        end = wanted.until or max(wanted.now, wanted.since or 0) + 60 * SECOND  # a writer's clock may be ahead
        start = min(end, wanted.until or wanted.now) - _DAY if wanted.since is None else wanted.since
        queries = [self._selector(_labels(wanted.origin)) + stages for stages in _pipelines(wanted)]

        async def fetch(key: Key | None, size: int) -> Batch:
            found = [await self._query(query, start, key[0] + 1 if key else end, size) for query in queries]
            rows = {(record.time, _digest(record)): record for records in found for record in records}
            edges = [(min(record.time for record in records),) for records in found if len(records) >= size]
            batch = [Row((at,), tie, partial(self._entry, record)) for (at, tie), record in rows.items()]
            return Batch(batch, max(edges, default=None))

        rest = await batches.scan(fetch, wanted, take, position, call.limit)
        if wanted.since is not None:
            return rest
        reach = f"Searched back to {iso(start - start % SECOND)}. Give `since` for more."
        return Remainder(rest.position, [*rest.notes, reach])

    async def around(self, id: str, before: int, after: int, call: Call) -> tuple[list[Entry], int]:
        if not (parts := _ID.fullmatch(id)) or (at := int(parts[1])) >= (1 << 63) - 2 * _DAY:
            raise no_entry()
        ties = await self._query(self._selector({}), at, at + 1, _FEW_TIES, "forward")
        if len(ties) == _FEW_TIES:
            ties = await self._query(self._selector({}), at, at + 1, MAX_BATCH, "forward")
        if not (hit := next((record for record in ties if self._entry(record).id == id), None)):
            raise no_entry()
        own = self._selector(hit.stream)
        earlier = await self._query(own, at - _DAY, at, before)
        later = await self._query(own, at + 1, at + _DAY, after, "forward")
        near = [*reversed(earlier), *(record for record in ties if record.stream == hit.stream), *later]
        near.sort(key=lambda record: record.time)
        place = near.index(hit)
        return [self._entry(record) for record in near[max(0, place - before) : place + after + 1]], min(place, before)

    async def has_entries(self) -> bool:
        now = time.time_ns()
        return bool(await self._query(self._selector({}), now - _DAY, now, 1))

    def _selector(self, labels: dict[str, str]) -> str:
        """Each matcher must hold, so more of them can only narrow the resource's own."""
        more = "".join(f", {name}={_quoted(value)}" for name, value in labels.items() if re.fullmatch(LABEL, name))
        return f"{self._api.settings.selector.strip()[:-1]}{more}}}"

    async def _query(
        self, query: str, start: int, end: int, limit: int, direction: Literal["backward", "forward"] = "backward"
    ) -> list[Record]:
        """`start` is included and `end` is not."""
        if not limit or (start := max(start, _EARLIEST)) >= end:
            return []
        # Without this flag each entry's metadata, such as its trace id, would pass for labels of its stream.
        headers = {"X-Loki-Response-Encoding-Flags": "categorize-labels"}
        if tenant := self._api.settings.tenant:
            headers["X-Scope-OrgID"] = tenant
        asked = {"query": query, "start": start, "end": end, "limit": limit, "direction": direction}
        reply = await self._api.read("GET", _PATH, query=asked, headers=headers, into=Reply)
        try:
            return [
                Record(int(value.time), value.line, stream.stream, value.extra.metadata if value.extra else {})
                for stream in reply.data.result or ()
                for value in stream.values
            ]
        except ValueError:
            raise self._api.malformed() from None

    def _entry(self, record: Record) -> Entry:
        text = batches.redacted(lines.readable(record.line), self._redactor)
        line, labels = lines.parse(text, self._clock), record.stream | record.metadata
        stream, origin = self._shown(tuple(record.stream.items()))
        trace = next((labels[name] for name in _TRACE_LABELS if name in labels), None)
        named = (levels.named(labels.get(name)) for name in _LEVEL_LABELS)
        return Entry(
            id=f"{record.time}:{_digest([text, stream])[:12]}",
            time=record.time,
            level=next(filter(None, named), line.level),
            text=text,
            message=line.message,
            origin=origin,
            evidence=f"{self._link}&start={record.time}&end={record.time + 1}",
            trace_id=trace and self._redactor.text(trace)[:200],
        )

    def _show(self, labels: tuple[tuple[str, str], ...]) -> tuple[dict[str, str], str]:
        """A stream's redacted labels, and those as an `origin`."""
        stream = self._redactor.value(dict(labels))
        return stream, " ".join(f"{name}={_plain(value)}" for name, value in sorted(stream.items()))


def _pipelines(wanted: Wanted) -> list[str]:
    """A level or a trace id may be in the line or in a label. No one filter asks for either, so there are two."""
    holding = _line_filter(spellings(wanted.query)) if wanted.query else ""
    if wanted.trace_id:
        in_line = _line_filter(spellings(wanted.trace_id))
        return [holding + in_line, holding + _label_filter(_TRACE_LABELS, {wanted.trace_id})]
    if wanted.level and wanted.level in levels.at_least("warn"):
        words = {word for level in levels.at_least(wanted.level) for word in levels.SPELLINGS[level]}
        return [holding + _line_filter(levels.telltales(wanted.level)), holding + _label_filter(_LEVEL_LABELS, words)]
    return [holding]


def _line_filter(texts: set[str]) -> str:
    return f" |~ {_one_of(texts)}"


def _label_filter(names: tuple[str, ...], values: set[str]) -> str:
    return " | " + " or ".join(f"{name}=~{_one_of(values)}" for name in names)


def _one_of(texts: set[str]) -> str:
    escaped = (re.sub(r"[\\.+*?()|[\]{}^$]", r"\\\g<0>", text).replace("\n", "^") for text in sorted(texts))
    return _quoted(f"(?i)({'|'.join(escaped)})")


def _quoted(text: str) -> str:
    return f'"{in_json(text)}"'


def _plain(value: str) -> str:
    return value if re.fullmatch(r'[^\s,"]+', value) else _quoted(value)


def _labels(origin: str) -> dict[str, str]:
    written = origin.removeprefix("{").removesuffix("}") if origin.startswith("{") else origin
    try:
        if not _PAIR.sub("", written):
            pairs = _PAIR.findall(written)
            return {name: msgspec.json.decode(value, type=str) if value[0] == '"' else value for name, value in pairs}
    except ValueError:
        pass
    raise CallError("invalid_arguments", "For Loki, `origin` is labels with their values, as in: app=shop pod=shop-1")


def _digest(value: object) -> str:
    return blake2s(msgspec.json.encode(value, order="sorted"), digest_size=8).hexdigest()
