"""OpenSearch and Loki, as far as Grantline uses them. The same tests run on a real OpenSearch in `make test-slow`."""

import json
import random
import re
from datetime import datetime
from fnmatch import fnmatchcase

from tests.support.standin import Reply, StandIn, route

_STRING = r'"(?:[^"\\]|\\.)*"'
_MATCHER = rf"(\w+)(=~?)({_STRING})"
_LOGQL = re.compile(
    rf"\{{(?P<streams>{_MATCHER}(?:, {_MATCHER})*)\}}(?P<lines>(?: \|~ {_STRING})*)"
    rf"(?P<labels> \| {_MATCHER}(?: or {_MATCHER})*)?"
)


class FakeOpenSearch(StandIn):
    """It keeps to sorting, `search_after` and the filters that say which documents; those on text let all through."""

    def __init__(self):
        super().__init__()
        self.hits = []

    async def load(self, index, records):
        for number, record in enumerate(records):
            source = {"message": record.text, "service": {"name": record.app}, "trace_id": record.trace}
            source |= {"log.level": record.level} if record.level else {}
            # Three shards, each with sequence numbers of its own.
            self.hits.append(
                {"_index": index, "_id": f"d{number}", "_source": source, "sort": [record.time, number // 3]}
            )

    @route("PUT", "/{index}", writes=True)
    def create_index(self, request, index):
        return {"acknowledged": True, "index": index}

    @route("POST", "/{index}/_bulk", writes=True)
    def bulk(self, request, index):
        lines = list(map(json.loads, request.body.splitlines()))
        for action, source in zip(lines[::2], lines[1::2], strict=True):
            sort = [int(datetime.fromisoformat(source["@timestamp"]).timestamp() * 1e9), len(self.hits)]
            self.hits.append({"_index": index, "_id": action["create"]["_id"], "_source": source, "sort": sort})
        return {"errors": False, "items": [{"create": {"status": 201}}] * (len(lines) // 2)}

    @route("POST", "/{index}/_search")
    def search(self, request, index):
        body = request.json
        assert body["size"] <= 10_000 and request.query["allow_partial_search_results"] == "false"
        hits = [hit for hit in self.hits if fnmatchcase(hit["_index"], index)]
        if not hits and "*" not in index:
            return Reply(404, {"error": {"type": "index_not_found_exception"}, "status": 404})
        hits = [hit for hit in hits if all(_meets(hit, query) for query in body["query"]["bool"]["filter"])]
        descending = body["sort"][1] == {"_seq_no": "desc"}
        if after := body.get("search_after"):
            hits = [hit for hit in hits if (hit["sort"] < after if descending else hit["sort"] > after)]
        random.Random(len(self.requests)).shuffle(hits)
        return {"hits": {"hits": sorted(hits, key=lambda hit: hit["sort"], reverse=descending)[: body["size"]]}}


def _meets(hit, query):
    match query:
        case {"ids": {"values": ids}}:
            return hit["_id"] in ids
        case {"term": {"_index": index}} | {"wildcard": {"_index": index}}:
            return fnmatchcase(hit["_index"], index)
        case {"match_phrase": {"service.name": name}}:
            return hit["_source"]["service"]["name"] == name
        case {"exists": {"field": name}}:
            return name == "@timestamp"
    return True


class FakeLoki(StandIn):
    """Follows Loki's HTTP API reference. Where a limit falls among equal times, any of them may come."""

    max_entries = 5000

    def __init__(self):
        super().__init__()
        self.records = []

    async def load(self, team, records):
        self.records += [({"team": team, "app": record.app}, record) for record in records]

    @route("GET", "/loki/api/v1/query_range")
    def query_range(self, request):
        asked, query = request.query, _LOGQL.fullmatch(request.query["query"])
        start, end, limit = int(asked["start"]), int(asked["end"]), int(asked["limit"])
        assert query and len(asked["start"]) > 10 and start < end and limit > 0
        assert request.headers["X-Loki-Response-Encoding-Flags"] == "categorize-labels"
        if request.headers.get("X-Scope-OrgID") != "acme":
            return Reply(401, body=b"no org id\n")
        if limit > self.max_entries:
            return Reply(400, body=b"max entries limit per query exceeded, limit > max_entries_limit_per_query")
        if end - start > 721 * 3600 * 10**9:
            return Reply(400, body=b"the query time range exceeds the limit (query length: 800h, limit: 30d1h)")
        patterns = [re.compile(json.loads(pattern)) for pattern in re.findall(_STRING, query["lines"])]
        found = [
            (stream, record)
            for stream, record in self.records
            if start <= record.time < end
            and all(_held(query["streams"], stream))
            and all(pattern.search(record.text) for pattern in patterns)
            and (not query["labels"] or any(_held(query["labels"], stream | _metadata(record))))
        ]
        if len(found) > limit:
            random.Random(len(self.requests)).shuffle(found)
        found.sort(key=lambda each: each[1].time)
        streams = {}
        for stream, record in (found if asked["direction"] == "forward" else found[::-1])[:limit]:
            values = streams.setdefault(str(stream), {"stream": stream, "values": []})["values"]
            values.append([str(record.time), record.text, {"structuredMetadata": _metadata(record)}])
        return {"status": "success", "data": {"resultType": "streams", "result": list(streams.values())}}


def _metadata(record):
    return {"detected_level": record.level or "unknown"} | ({"trace_id": record.trace} if record.trace else {})


def _held(matchers, labels):
    for name, operator, quoted in re.findall(_MATCHER, matchers):
        value, wanted = labels.get(name, ""), json.loads(quoted)
        yield re.fullmatch(wanted, value) if operator == "=~" else value == wanted
