"""Sends ledger records to a log store, and returns only once it has taken them all."""

import asyncio
from base64 import b64encode
from pathlib import Path
from typing import Any

import msgspec

from grantline.contract.errors import CallError
from grantline.guards.credentials import read_private_file
from grantline.guards.http import Http, Reply

Records = list[dict[str, Any]]

_REPLY_SECONDS = 60
_LINES = "application/x-ndjson"
# What is inside these differs from record to record, and OpenSearch refuses a field whose type changes.
_AS_TEXT = ("arguments", "detail")
_IN_MESSAGE = ("kind", "user", "capability", "resource", "status", "error_code", "session_id", "workflow_run", "action")
_MAPPINGS = {
    "date_detection": False,  # or a session named like a date would make the index refuse every other
    "dynamic_templates": [
        {"names": {"match_mapping_type": "string", "mapping": {"type": "keyword", "ignore_above": 1024}}}
    ],
    "properties": {
        **{name: {"type": "date"} for name in ("@timestamp", "at")},
        **{name: {"type": "double"} for name in ("duration_ms", "cost")},
        **{name: {"type": "text"} for name in ("message", *_AS_TEXT)},
    },
}

_encode_lines = msgspec.json.Encoder().encode_lines


class Lines:
    """Any receiver of JSON Lines. A batch whose reply was lost comes twice."""

    def __init__(self, http: Http, url: str, credential: Path | None) -> None:
        self._http, self._url, self._credential = http, url, credential

    async def send(self, records: Records) -> None:
        _require_success(await self._request("POST", self._url, _LINES, _encode_lines(records)))

    async def _request(self, method: str, url: str, content_type: str, body: bytes) -> Reply:
        headers = {"Content-Type": content_type}
        if self._credential:
            headers["Authorization"] = _authorization(read_private_file(self._credential).reveal())
        try:
            return await asyncio.wait_for(self._http.request(method, url, headers=headers, body=body), _REPLY_SECONDS)
        except TimeoutError:
            raise CallError("timeout", f"The receiver did not answer within {_REPLY_SECONDS} s.") from None
        except CallError as error:
            raise CallError(error.code, error.message.replace("the resource's `url`", "--to")) from None


class OpenSearch(Lines):
    """An index, at its URL. A record's id is its own, so one that is sent twice is kept once."""

    _prepared = False

    async def send(self, records: Records) -> None:
        index = self._url.rstrip("/")
        if not self._prepared:
            made = await self._request("PUT", index, "application/json", msgspec.json.encode({"mappings": _MAPPINGS}))
            if made.status not in (400, 403):  # it exists, or is the operator's to make
                _require_success(made)
        lines = [line for record in records for line in ({"create": {"_id": record["audit_ref"]}}, _document(record))]
        reply = await self._request("POST", f"{index}/_bulk", _LINES, _encode_lines(lines))
        _require_success(reply)
        try:
            outcomes = [item["create"] for item in msgspec.json.decode(reply.body)["items"]]
            refused = [(record, each) for record, each in zip(records, outcomes, strict=True) if _is_refusal(each)]
        except (ValueError, LookupError, TypeError):
            raise CallError("source_rejected", "--to did not answer as OpenSearch does. Give an index's URL.") from None
        if refused:
            record, outcome = refused[0]
            cause = str(outcome.get("error", {}).get("type"))[:80]
            raise CallError("source_rejected", f"OpenSearch refused record {record['seq']}: {cause}. Check the index.")
        self._prepared = True


def _is_refusal(outcome: dict[str, Any]) -> bool:
    return outcome["status"] not in (200, 201, 409)


def _document(record: dict[str, Any]) -> dict[str, Any]:
    named = " ".join(f"{name}={record[name]}" for name in (*_IN_MESSAGE, "audit_ref") if name in record)
    level = "warning" if record["status"] in ("error", "failed", "outcome_unknown") else "info"
    as_text = {name: msgspec.json.encode(record[name]).decode() for name in _AS_TEXT if name in record}
    return record | as_text | {"@timestamp": record["at"], "level": level, "message": named}


def _authorization(credential: str) -> str:
    if ":" in credential.partition(" ")[0]:
        return "Basic " + b64encode(credential.encode()).decode()
    return credential if " " in credential else f"Bearer {credential}"


def _require_success(reply: Reply) -> None:
    if not 200 <= reply.status < 300:
        mend = "Check --credential-file." if reply.status in (401, 403) else "Check --to, and the receiver's log."
        raise CallError("source_rejected", f"The receiver answered with HTTP {reply.status}. {mend}")
