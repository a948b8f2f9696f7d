"""One file as it is indexed and shown: redacted whole, and only then split into passages."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from msgspec import Struct

from grantline.connectors.docs.folder import formats, front_matter
from grantline.connectors.docs.folder.outline import Outline
from grantline.connectors.docs.scopes import OWNER_ONLY
from grantline.connectors.docs.terms import terms
from grantline.contract.errors import CallError, Code
from grantline.guards.paths import shown
from grantline.guards.redaction import Redactor

_PASSAGE_LENGTH = 2400
_LABEL_LENGTH = 200
_LABELS = ("title", "tags", "status", "owner", "reviewer")
_BOUNDARIES = ("\n\n", "\n", "。", ". ", " ")
_ANCHOR = re.compile(r"\{#[\w-]+\}$")


class Stamp(NamedTuple):
    """Changes whenever its file does."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


class Passage(Struct, array_like=True, gc=False):
    start: int
    end: int
    heading: str
    page: int


class Document(Struct, array_like=True, gc=False):
    path: str
    """As callers see it."""
    stamp: Stamp | None = None
    """None if the file must be read again whatever its stamp."""
    modified: float | None = None
    scope: str | None = None
    title: str = ""
    text: str = ""
    body: int = 0
    """Where the text after the front matter starts."""
    labels: dict[str, str] = {}
    passages: list[Passage] = []
    source_lines: list[int] = []
    problem: tuple[Code, str] | None = None
    withheld: bool = False
    """It is known, so that it is not read again, and never shown."""

    def terms(self) -> Iterator[Counter[str]]:
        """Of each passage, with the words that say what the whole document is about."""
        about = terms("\n".join(dict.fromkeys((self.title, self.labels.get("name", ""), self.labels.get("tags", "")))))
        for passage in self.passages:
            heading = passage.heading.removeprefix(self.title)
            yield Counter(about + terms(f"{heading}\n{self.text[passage.start : passage.end]}"))

    def line_at(self, offset: int) -> int:
        line = self.text.count("\n", 0, offset)
        return self.source_lines[line] if self.source_lines else line + 1

    def shows_more_than(self, redactor: Redactor) -> bool:
        """Whether it holds what has become a known credential since it was read."""
        return any(redactor.text(text) != text for text in (self.text, *self.labels.values()))


def unreadable(path: str, code: Code, cause: str, scope: str | None = None) -> Document:
    return Document(shown(path), scope=scope, problem=(code, f"`{shown(path)}` cannot be read: {cause}"))


def read(path: str, data: bytes, encoding: str | None, redactor: Redactor) -> Document:
    try:
        outline = formats.outline(path, data, encoding)
    except front_matter.Unreadable as error:
        return unreadable(path, "source_rejected", str(error), OWNER_ONLY)
    except CallError as error:
        return unreadable(path, error.code, error.message)
    except Exception:  # parsers raise all kinds on a damaged file, and one file must not stop the others
        return unreadable(path, "source_rejected", "it is damaged, or needs a password. Open it and save it again.")
    text = redactor.text(outline.text)
    lines = text.split("\n")
    labels = {name: redactor.text(outline.labels[name])[:_LABEL_LENGTH] for name in _LABELS if name in outline.labels}
    labels["name"] = posixpath.splitext(posixpath.basename(redactor.text(shown(path))))[0]
    return Document(
        path=shown(path),
        scope=outline.labels.get("scope"),
        title=labels.get("title") or _title(lines, outline) or labels["name"],
        text=text,
        body=sum(len(line) + 1 for line in lines[: outline.first_line]),
        labels=labels,
        passages=list(_passages(text, lines, outline)),
        source_lines=outline.source_lines,
    )


def _title(lines: list[str], outline: Outline) -> str:
    """The first heading, unless it only names a part."""
    if not outline.headings:
        return ""
    at, level = next(iter(outline.headings.items()))
    opens_the_text = not "".join(lines[outline.first_line : at]).strip()
    return _heading(lines[at]) if opens_the_text or (level == 1 and not outline.pages) else ""


def _heading(line: str) -> str:
    return _ANCHOR.sub("", line.strip().lstrip("#")[:_LABEL_LENGTH]).removesuffix(" #").strip()


def _passages(text: str, lines: list[str], outline: Outline) -> Iterator[Passage]:
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    pages = {line: number for number, line in enumerate(outline.pages, 1)}
    starts = sorted({outline.first_line, *outline.headings, *pages, len(lines)})
    trail: dict[int, str] = {}
    page = 0
    for first, after in pairwise(starts):
        page = pages.get(first, page)
        if level := outline.headings.get(first):
            trail = {above: words for above, words in trail.items() if above < level} | {level: _heading(lines[first])}
        has_words = any(any(map(str.isalnum, line)) for line in lines[first + bool(level) : after])
        # A heading with nothing but a deeper one under it is found through that one's trail.
        if has_words or (level and outline.headings.get(after, 0) <= level):
            heading = " > ".join(trail.values())
            for start, end in _pieces(text, offsets[first], min(offsets[after], len(text))):
                yield Passage(start, end, heading, page)


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Of about equal length, each ending at the strongest boundary near its end."""
    while end - start > _PASSAGE_LENGTH:
        length = (end - start) // ((end - start) // _PASSAGE_LENGTH + 1)
        found = ((text.rfind(mark, start + length // 2, start + length), mark) for mark in _BOUNDARIES)
        cut = next((at + len(mark) for at, mark in found if at >= 0), start + length)
        yield start, cut
        start = cut
    yield start, end
