"""The words that people use in place of a tool's own. Each line of vocabulary.txt is searched as a term of its own."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from grantline.connectors.docs.terms import terms

_LONGEST_PHRASE = 3
_APART = str.maketrans("-_.", "   ")


def apart(name: str) -> str:
    return name.translate(_APART)


def stems(text: str) -> list[str]:
    return terms(apart(text))


def phrases(words: list[str]) -> Iterator[str]:
    """The longest first."""
    for length in range(_LONGEST_PHRASE, 0, -1):
        yield from (" ".join(words[at : at + length]) for at in range(len(words) - length + 1))


def _lines_by_phrase(*, tools_only: bool) -> dict[str, list[str]]:
    found = defaultdict(list)
    for line in Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines():
        own, _, other = line.partition("#")[0].partition(":")
        for phrase in filter(str.strip, (own if tools_only else f"{own},{other}").split(",")):
            found[" ".join(stems(phrase))].append(f"{own}:")
    return dict(found)


IN_TOOLS, IN_REQUESTS = _lines_by_phrase(tools_only=True), _lines_by_phrase(tools_only=False)
