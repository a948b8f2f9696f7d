"""`link.trace_log`."""

import asyncio
import re
from contextlib import suppress
from posixpath import commonprefix
from typing import Any, NamedTuple

from grantline.connectors.api import Call, Found
from grantline.connectors.code.capabilities import GET_BLAME, READ_FILE
from grantline.connectors.graph.answers.symbols import enclosing
from grantline.connectors.graph.capabilities import TraceLog
from grantline.connectors.graph.index import Index
from grantline.connectors.graph.items import capped, item
from grantline.contract.errors import CallError
from grantline.contract.result import Item

_MAX_FOUND, _LEAST_TEXT, _MAX_STATEMENT = 5, 6, 400
_PLACEHOLDER = re.compile(r"\0|\{[^{}]{0,40}\}|%(?:\(\w+\))?[-+#\d.]*[a-zA-Z]|\n")
_PYTHON = re.compile(r'File \\?"([^"\n]+\.py)\\?", line (\d{1,9})')
_JAVA = re.compile(r"at (?:[\w.@-]*+/)*+([\w.$<>]++)\((\w+\.java):(\d{1,9})\)")
_OTHERS = re.compile(r"(?<![\w./\\@~-])([\w./\\@~-]++)(?<=[sxoey]):(\d{1,9})")  # `FILE:LINE`, by how suffixes end
_OF_A_LIBRARY = re.compile(r"site-packages|dist-packages|node_modules|/pkg/mod/|/lib/python")


class _Source(NamedTuple):
    symbol: int
    line: int


def _frames(trace: str) -> list[tuple[str, int]]:
    """Each frame's path and line, from where the first cause was raised."""
    python = [(path, int(line)) for path, line in _PYTHON.findall(trace)][::-1]
    java = [
        ("/".join([*method.split(".")[:-2], file]), int(line))
        for cause in reversed(trace.split("Caused by:"))
        for method, file, line in _JAVA.findall(cause)
    ]
    return python or java or [(path, int(line)) for path, line in _OTHERS.findall(trace)]


def _by_frames(index: Index, trace: str) -> list[_Source]:
    for written, line in _frames(trace):
        parts = written.replace("\\", "/").split("/")[::-1]
        files = [] if _OF_A_LIBRARY.search(written) else index.files_named.get(parts[0], [])
        shared = {at: len(commonprefix([parts, index.path(at).split("/")[::-1]])) for at in files}
        least = len(parts) if written.endswith(".java") else 1  # a Java file's path spells its whole package
        most = max([least, *shared.values()])
        best = [at for at, length in shared.items() if length == most]
        if found := [_Source(symbol, line) for at in best if (symbol := enclosing(index, at, line)) is not None]:
            return found
    return []


def _matched(template: str, message: str) -> int:
    """How much constant text the two share, if all of the template's is in the message, in order."""
    reached = length = 0
    for piece in filter(None, map(str.strip, _PLACEHOLDER.split(template))):
        if (at := message.find(piece, reached)) < 0:
            return 0
        reached, length = at + len(piece), length + len(piece.encode())
    return length


def _by_text(index: Index, message: str) -> list[_Source]:
    likely = (each for each, word in zip(index.map.messages, index.keywords, strict=True) if word in message)
    lengths = [(_Source(each.symbol, each.line), _matched(each.template, message)) for each in likely]
    best = max((length for _, length in lengths), default=0)
    found = list(dict.fromkeys(source for source, length in lengths if length == best))
    if best < min(_LEAST_TEXT, len(message.encode())):
        return []

    def is_named(source: _Source) -> bool:
        """A logger's name tells namesakes apart."""
        return index.path(index.map.symbols[source.symbol].file).rpartition("/")[2].partition(".")[0] in message

    return list(filter(is_named, found)) or found


def _sources(index: Index, message: str) -> list[_Source]:
    by_frames, by_text = _by_frames(index, message), _by_text(index, message)
    if len(_frames(message)) > 1 or _PYTHON.search(message) or _JAVA.search(message):
        heading = _by_text(index, message.partition("\n")[0]) if "\n" in message else []
        return list(dict.fromkeys([*by_frames, *heading])) or by_text
    return [each for each in by_text if each.symbol in {found.symbol for found in by_frames}] or by_text or by_frames


async def trace_log(index: Index, arguments: TraceLog, call: Call) -> Found:
    notes: list[str] = []
    if not (sources := await asyncio.to_thread(_sources, index, arguments.message.strip())):
        raise CallError(
            "not_found", "No statement or stack frame matches. A library may have written it; try code.search."
        )
    shown = capped(sources, "statements", notes, _MAX_FOUND)
    items = await asyncio.gather(*(_item(index, each, call, notes) for each in shown))
    return Found(items, notes=list(dict.fromkeys(notes)))


async def _item(index: Index, source: _Source, call: Call, notes: list[str]) -> Item:
    symbol = index.map.symbols[source.symbol]
    place = index.place(symbol.name, symbol.file, source.line)
    routes, pages = await asyncio.to_thread(index.reached_from, [source.symbol])
    # Through the repository's own capabilities, so that its policy and redaction decide what is shown.
    assert call.peers
    repo = index.map.files[symbol.file].repo
    line = {"path": place["file"], "start_line": source.line, "end_line": source.line}
    about: dict[str, Any] = {}
    capability = GET_BLAME if repo in call.peers.open_to(GET_BLAME) else READ_FILE
    with suppress(CallError):
        about |= (await call.peers.read(repo, capability, line, 1)).items[0].fields
    if not about:
        notes.append("The line could not be read. The trace may be from another version of the code.")
    elif capability is READ_FILE:
        notes.append("The author is left out, since code.get_blame is not granted to you.")
    fields = place | {
        "statement": about.get("text", "").strip()[:_MAX_STATEMENT],
        "author": about.get("author"),
        "commit": about.get("commit"),
        "routes": capped(routes, "routes", notes),
        "pages": capped(pages, "pages", notes),
    }
    return item("statement", f"{place['file']}:{source.line}", f"written in {symbol.name}", place, fields)
