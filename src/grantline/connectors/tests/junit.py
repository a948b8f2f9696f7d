"""Reads JUnit XML, as pytest, Surefire, Gradle, Jest, Playwright and Go's tools write it."""

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from xml.parsers import expat

from grantline.connectors.tests.capabilities import Status
from grantline.connectors.tests.folder import Damaged, Oversized
from grantline.connectors.tests.masking import echoes
from grantline.connectors.tests.model import Details, Outcome, short_id
from grantline.connectors.turns import give_way
from grantline.contract.times import timestamp
from grantline.guards.text import decode

MAX_DEPTH = 64
MAX_ELEMENTS = 1_000_000
_PIECE = 1 << 19

_DECLARED = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding\s*=\s*["']([\w-]{1,30})""")
_DECLARATION = re.compile(r"\A(\s*)<\?xml[^>]*>")
# XML forbids these, but tools copy them from a test's output all the same.
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CONTROL_REFERENCE = re.compile(r"&#(?:[0-8]|1[124-9]|2\d|3[01]|x0?[0-8bcef]|x1[0-9a-f]);", re.IGNORECASE)
_ATTACHMENT = re.compile(r"\[\[ATTACHMENT\|([^\]\n]{1,1000})\]\]")
_EMPTY_SECTION = re.compile(r"^-{3,80} Captured \w+ -{3,80}\n\s*+(?=-{3,80} Captured |\Z)", re.MULTILINE)
_GO_PROGRESS = ("=== ", "--- ")

_VERDICTS: dict[str, Status] = {"failure": "failed", "error": "failed", "skipped": "skipped"}
_ATTEMPTS = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_STREAMS = {"system-out": "stdout", "system-err": "stderr"}
_NOT_RUN = ("notrun", "disabled", "skipped")  # GoogleTest and CTest say so in an attribute

Attributes = dict[str, str]


class _OtherXml(Exception):
    """Such as a coverage report."""


def read(path: str, data: bytes, *, detailed: str | None = None) -> list[Outcome] | None:
    """None if it is some other kind of XML. With the anchor of one result in `detailed`, that one and its details."""
    decoded = decode(data, _declared_encoding(data)) or decode(data)
    if decoded is None:
        raise Damaged("is not text. Write the report again")
    try:
        return _Reader(path, detailed).parse(_mended(decoded.text))
    except _OtherXml:
        return None
    except expat.ExpatError as error:
        problem = f"{expat.ErrorString(error.code)} at line {error.lineno}"
        raise Damaged(f"is damaged or still being written: {problem}. Write the report again") from None


def _mended(text: str) -> Iterator[str]:
    """In pieces, since no other call gets a turn while a pattern runs."""
    start = 0
    if declaration := _DECLARATION.match(text):
        yield declaration[1]
        start = declaration.end()
    while start < len(text):
        end = start + _PIECE
        end = cut if (cut := text.find("&", end - len("&#x1f;"), end)) > start else end
        yield _CONTROL_REFERENCE.sub("\ufffd", _CONTROL.sub("\ufffd", text[start:end]))
        start = end


def _declared_encoding(data: bytes) -> str | None:
    if declared := _DECLARED.match(data):
        with suppress(LookupError):
            name = codecs.lookup(declared[1].decode()).name
            b"<".decode(name, "ignore")  # some codecs are not for text
            return "gb18030" if name in ("gbk", "gb2312") else name
    return None


class _Reader:
    def __init__(self, path: str, detailed: str | None) -> None:
        self._path, self._detailed = path, detailed
        self._outcomes: list[Outcome] = []
        self._seen: Counter[str] = Counter()
        self._depth = self._elements = 0
        self._suites: list[tuple[str, str | None, float | None]] = [("", None, None)]
        self._case: Attributes | None = None
        self._case_depth = self._line = 0
        self._parts: list[tuple[str, Attributes, list[str]]] = []
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartDoctypeDeclHandler = self._doctype
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end

    def parse(self, pieces: Iterator[str]) -> list[Outcome]:
        for piece in pieces:
            self._parser.Parse(piece)
        self._parser.Parse("", True)
        return self._outcomes

    def _doctype(self, name: str, system: str | None, public: str | None, has_declarations: int) -> None:
        if has_declarations:
            raise Damaged("declares entities in a DOCTYPE, which no test report needs, so it was not read")

    def _start(self, tag: str, attributes: Attributes) -> None:
        self._depth += 1
        self._elements += 1
        if self._depth > MAX_DEPTH or self._elements > MAX_ELEMENTS:
            raise Oversized(f"nests over {MAX_DEPTH} levels or has over {MAX_ELEMENTS:,} elements, so it was not read")
        if self._case is not None:
            if self._depth == self._case_depth + 1 and (tag in _VERDICTS or tag in _STREAMS or tag in _ATTEMPTS):
                pieces: list[str] = []
                self._parts.append((tag, attributes, pieces))
                self._parser.CharacterDataHandler = pieces.append
        elif tag in ("testsuite", "testsuites"):
            outer = self._suites[-1]
            self._suites.append((attributes.get("name", outer[0]), *(_time(attributes) or outer[1:])))
        elif self._depth == 1:
            raise _OtherXml
        elif tag == "testcase":
            self._case, self._case_depth, self._parts = attributes, self._depth, []
            self._line = self._parser.CurrentLineNumber

    def _end(self, tag: str) -> None:
        if self._case is None:
            if tag in ("testsuite", "testsuites"):
                self._suites.pop()
        elif self._depth == self._case_depth:
            give_way()
            outcome = self._outcome(self._case)
            if outcome.anchor == self._detailed:
                outcome.details = self._details(self._case)
                outcome.secrets = echoes(text for _, text in outcome.details.outputs)
            if outcome.details or not self._detailed:
                self._outcomes.append(outcome)
            self._case = None
        elif self._depth == self._case_depth + 1:
            self._parser.CharacterDataHandler = None
        self._depth -= 1

    def _outcome(self, attributes: Attributes) -> Outcome:
        suite, started_at, order = self._suites[-1]
        name, class_name = attributes.get("name", ""), attributes.get("classname")
        suite = class_name if class_name and class_name != name else suite  # Jest repeats the name there
        case = short_id(suite, name)
        self._seen[case] += 1
        outcome = Outcome(
            path=self._path,
            anchor=case if self._seen[case] == 1 else f"{case}-{self._seen[case]}",
            line=self._line,
            case=case,
            suite=suite,
            name=name,
            status="passed",
            source_status="passed",
            started_at=started_at,
            order=order,
            duration_ms=_milliseconds(attributes.get("time", "")),
        )
        if attributes.get("status") in _NOT_RUN:
            outcome.status, outcome.source_status = "skipped", attributes["status"]
        for tag, own, pieces in self._parts:
            outcome.failed_attempts += tag in _ATTEMPTS
            if tag in _VERDICTS and outcome.status != "failed":
                outcome.status = _VERDICTS[tag]
                outcome.source_status = "xfail" if own.get("type") == "pytest.xfail" else tag
                body = "".join(pieces)
                outcome.message, outcome.secrets = _message(own, body), echoes([body])
        return outcome

    def _details(self, attributes: Attributes) -> Details:
        details = Details(location=":".join(attributes[key] for key in ("file", "line") if key in attributes))
        for tag, own, pieces in sorted(self._parts, key=lambda part: part[0] not in _VERDICTS):
            text = "".join(pieces)
            if tag in _STREAMS:
                places = _ATTACHMENT.findall(text)
                details.attachments += [{"name": place.rpartition("/")[2], "location": place} for place in places]
                text = _EMPTY_SECTION.sub("", _ATTACHMENT.sub("", text))
            text = text if text.strip() else own.get("message", "")
            if text and (output := (_STREAMS.get(tag, tag), text)) not in details.outputs[-4:]:
                details.outputs.append(output)
        return details


def _message(attributes: Attributes, body: str) -> str:
    """Jest gives no message and Go's tools only `Failed`, so then the body's opening stands in."""
    message = attributes.get("message", "")
    if message not in ("", "Failed", "Skipped") and not message.startswith(_GO_PROGRESS):
        return message
    opening = re.split(r"\n\s{1,8}at ", body if body.strip() else message, maxsplit=1)[0]
    lines = (line.strip() for line in opening.splitlines())
    return "\n".join(line for line in lines if line and not line.startswith(_GO_PROGRESS)) or message


def _time(attributes: Attributes) -> tuple[str, float] | None:
    try:
        moment = datetime.fromisoformat(attributes.get("timestamp", "").strip())
        if moment.tzinfo is None:
            return moment.isoformat(timespec="seconds"), moment.replace(tzinfo=UTC).timestamp()
        return timestamp(moment.timestamp()), moment.timestamp()
    except (ValueError, OverflowError):
        return None


def _milliseconds(seconds: str) -> int | None:
    """Older Surefire writes `1,234.5`, and some tools a decimal comma. `1,234` could be either, and is left out."""
    if "," in seconds:
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", seconds):
            return None
        seconds = seconds.replace(",", "" if "." in seconds else ".")
    try:
        return round(float(seconds) * 1000) if 0 <= float(seconds) < 1e9 else None
    except ValueError:
        return None
