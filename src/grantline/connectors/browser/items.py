"""Turns a recording into items, masking all of its text on the way."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from typing import Any

from grantline.connectors.browser.recording import Event, Recording
from grantline.connectors.pages import when
from grantline.connectors.tests.folder import Damaged
from grantline.connectors.tests.masking import shortened
from grantline.contract.result import Item
from grantline.guards.redaction import Redactor

_LENGTHS = {"error": 1000, "text": 1000}
_USUAL_LENGTH = 300
_SIGNATURES = {b"\xff\xd8\xff": "image/jpeg", b"\x89PNG\r\n\x1a\n": "image/png", b"RIFF": "image/webp"}
_FAILURES = {"step": "failed_steps", "console": "console_errors", "request": "failed_requests"}


class Items:
    def __init__(self, recording: Recording, place: str, updated: float, redactor: Redactor) -> None:
        self._recording, self._place, self._updated, self._redactor = recording, place, updated, redactor

    def overview(self, **more: Any) -> Item:
        recording = self._recording
        counts = Counter(_FAILURES[event.kind] for event in recording.events if event.failed)
        summary = ", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in sorted(counts.items()))
        counts["steps"] = sum(event.kind == "step" and event.notable for event in recording.events)
        counts["requests"] = sum(event.kind == "request" for event in recording.events)
        counts["screenshots"] = len(recording.pictures)
        fields = {
            "format": recording.format,
            "title": self.clean(recording.title),
            "started_at": when(recording.started),
            "duration_ms": max((self._offset(event.end) for event in recording.events), default=0),
            "counts": dict(+counts),
        }
        present = {name: value for name, value in (fields | more).items() if value}
        return self._item("recording", self._place, summary or "no failures", present)

    def numbered(self, only: str | None, verbose: bool) -> Iterator[tuple[int, Event]]:
        for number, event in enumerate(self._recording.events, 1):
            if only in (None, event.kind) and (verbose or event.notable):
                yield number, event

    def event(self, number: int, event: Event) -> Item:
        fields: dict[str, Any] = {"at_ms": self._offset(event.at)}
        for name, value in event.fields.items():
            fields[name] = self.clean(value, _LENGTHS.get(name, _USUAL_LENGTH)) if isinstance(value, str) else value
        if event.duration is not None:
            fields["duration_ms"] = round(event.duration)
        summary = " ".join(str(fields[name]) for name in ("action", "level", "method", "status") if name in fields)
        summary = shortened(summary, 60) + (" failed" if "error" in fields else "")
        return self._item(event.kind, f"{self._place}#{number}", summary, fields)

    def screenshot(self, at: float, data: bytes) -> Item:
        media_type = next((name for start, name in _SIGNATURES.items() if data.startswith(start)), None)
        if media_type is None:
            raise Damaged("is damaged: what it gives as a screenshot is not a picture")
        image = {"type": "image", "mimeType": media_type, "data": b64encode(data).decode()}
        offset = self._offset(at)
        return self._item("screenshot", self._place, f"the page at {offset} ms", {"at_ms": offset, "image": image})

    def clean(self, text: str, length: int = _USUAL_LENGTH) -> str:
        return self._recording.secrets.clean(text, self._redactor, length)

    def _offset(self, at: float) -> int:
        return round(max(0, at - self._recording.zero))

    def _item(self, kind: str, own_id: str, summary: str, fields: dict[str, Any]) -> Item:
        return Item(
            object_type=kind,
            object_id=own_id,
            updated_at=when(self._updated),
            evidence_url_or_path=self._place,
            summary=summary,
            fields=fields,
        )
