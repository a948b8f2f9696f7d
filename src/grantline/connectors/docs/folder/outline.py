"""A file's text and its headings, from Markdown, reStructuredText and plain text. Lines count from 0."""

import re
from dataclasses import dataclass, field

_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
_HASHES = re.compile(r" {0,3}(#{1,6})(?:[ \t]|[^\x00-\x7f])")  # Chinese is often typed without the space
_UNDERLINE = re.compile(r"([!-/:-@\[-`{-~])\1{2,}\s*")


@dataclass
class Outline:
    text: str
    headings: dict[int, int] = field(default_factory=dict)
    """Levels, by line."""
    pages: list[int] = field(default_factory=list)
    """The first line of each."""
    source_lines: list[int] = field(default_factory=list)
    """Where the text is not the file's own: the file's line, from 1, of each line."""
    labels: dict[str, str] = field(default_factory=dict)
    """Front matter, or a title from the file's properties."""
    first_line: int = 0
    """What comes before is front matter."""


def markdown_headings(lines: list[str], first: int) -> dict[int, int]:
    headings, fence = {}, ""
    for at, line in enumerate(lines[first:], first):
        if fence:
            if line.strip().startswith(fence) and not line.strip(f" \t{fence[0]}"):
                fence = ""
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif hashes := _HASHES.match(line):
            headings[at] = len(hashes[1])
        elif line[:1] in ("=", "-") and _underlines(lines, at, first) and at - 1 not in headings:
            headings[at - 1] = 1 if line[0] == "=" else 2
    return headings


def rst_headings(lines: list[str]) -> dict[int, int]:
    """A style's level is the order in which it first appears."""
    headings: dict[int, int] = {}
    levels: dict[tuple[str, bool], int] = {}
    for at, line in enumerate(lines):
        overlined = at > 1 and lines[at - 2].rstrip() == line.rstrip() and at - 3 not in headings
        if _underlines(lines, at, at - 1 if overlined else 0):
            headings[at - 1] = levels.setdefault((line[0], overlined), len(levels) + 1)
    return headings


def _underlines(lines: list[str], at: int, first: int) -> bool:
    """Whether this line is a rule under one line of words, which starts a block."""
    return (
        at > first
        and bool(_UNDERLINE.fullmatch(lines[at]))
        and any(map(str.isalnum, lines[at - 1]))
        and (at - 1 == first or not lines[at - 2].strip())
    )
