"""Turns documents and queries alike into search terms."""

import re
import unicodedata
from functools import lru_cache
from operator import add

from Stemmer import Stemmer

from grantline.guards.redaction import MASK

# Scripts that put no space between words: Thai, kana, Han and Hangul.
_UNSPACED = "\u0e01-\u0e4e\u3005-\u3007\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
_RUN = re.compile(f"(?:[{_UNSPACED}]++\n?)++")  # a wrapped line breaks within a word
_WORD = re.compile(f"[^\\W_{_UNSPACED}]++(?:(?<=[a-z])-[a-z]++\\b)?")
_CAMEL_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ACCENT = re.compile("[\u0300-\u036f\u00ad\u200b]")
_MAX_WORD_LENGTH = 64
_FILLER = re.compile(
    r"\b(?:a|an|the|of|to|in|on|at|by|for|from|with|and|or|is|are|was|were|be|been|do|does|did|has|have|can|should"
    r"|how|what|which|when|where|why|who|i|we|my|our|this|that|there|any)\b"
    r"|请问|什么|怎么样?|如何|哪些|哪里|哪个|多少",
    re.IGNORECASE,
)


def terms(text: str) -> list[str]:
    """Stemmed words, and of unspaced scripts each character and each pair. A mask has none."""
    text = MASK.sub(" ", text)
    found: list[str] = []
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
        for wrapped in _RUN.findall(text):
            run = wrapped.replace("\n", "")
            found += run
            found += map(add, run, run[1:])
    for word in _WORD.findall(text):
        found += _of_word(word[:_MAX_WORD_LENGTH])
    return found


def query_terms(query: str) -> list[str]:
    """Each once, less the words that only make it a question, unless there are no others."""
    return list(dict.fromkeys(terms(_FILLER.sub(" ", query)) or terms(query)))


@lru_cache(maxsize=1 << 16)
def _of_word(word: str) -> list[str]:
    """`read-only` and `readOnly` count both whole and by their parts."""
    parts = _CAMEL_PART.findall(word) if word.isascii() else word.split("-")
    spellings = [word.replace("-", ""), *(part for part in parts if len(parts) > 1 and len(part) > 1)]
    # A stemmer cannot be shared between threads, and costs little to make.
    stems: list[str] = Stemmer("english", 0).stemWords([spelling.casefold() for spelling in spellings])
    return stems
