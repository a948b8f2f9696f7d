"""Ranks tools for a request: by words in common, by what it wants done, and by meaning where there is a model."""

import math
import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from grantline.gateway.catalogue import Tool
from grantline.gateway.search.request import Request
from grantline.gateway.search.vocabulary import IN_REQUESTS, IN_TOOLS, apart, phrases, stems

if TYPE_CHECKING:
    from grantline.gateway.search.meaning import Encoder

PURPOSES = tomllib.loads(Path(__file__).with_name("purposes.toml").read_text("utf-8"))
_FIELD_WEIGHTS = {
    "name": 2.5,
    "served by": 1.5,
    "title": 1.0,
    "purpose": 1.0,
    "first sentence": 1.0,
    "description": 0.7,
    "choices": 0.8,
    "arguments": 0.35,
}
_LOOSE_NAME = 0.3
_SATURATION, _LENGTH_NORMALISATION = 1.2, 0.6  # BM25's k1 and b

# In points of BM25.
_SAME_OPERATION = 3.0
_MEANING = 9.0  # for a cosine of 1
_RELATED = 0.25  # the least cosine of a tool that has no word in common


class Index:
    def __init__(self, tools: Mapping[Tool, str], encoder: "Encoder | None" = None) -> None:
        """Each tool comes with the words for what serves it: its resources' names, kinds and descriptions."""
        self._tools, self._encoder = list(tools), encoder
        fields = [_fields(tool, served_by) for tool, served_by in tools.items()]
        self._postings = _bm25([_weighted_terms(each) for each in fields])
        self._reads = np.array([tool.capability.read_only for tool in tools])
        self._vectors = np.array([encoder.of_tool(_gist(each)) for each in fields]) if encoder and tools else None

    def ranked(self, query: str) -> list[Tool]:
        request, scores = Request(query), np.zeros(len(self._tools))
        for wish in request.wishes:
            best = np.zeros_like(scores)
            for term in wish.keys() & self._postings.keys():
                holders, earned = self._postings[term]
                best[holders] = np.maximum(best[holders], wish[term] * earned)
            scores += best
        related = scores > 0
        if self._encoder and self._vectors is not None:
            cosines = self._vectors @ self._encoder.vector(request.general)
            scores += _MEANING * cosines
            related |= cosines > _RELATED
        if request.reads is not None:
            scores += _SAME_OPERATION * (self._reads == request.reads)
        points = {self._tools[at]: scores[at] for at in np.flatnonzero(related)}
        return sorted(points, key=lambda tool: (query not in (tool.id, tool.name), -points[tool], tool.id))


def _fields(tool: Tool, served_by: str) -> dict[str, str]:
    capability, definition = tool.capability, tool.capability.definition or {}
    declared = tool.input_schema.get("properties", {}).items()
    own = {name: each for name, each in declared if name not in capability.added_arguments and isinstance(each, dict)}
    return {
        "name": tool.id,
        "served by": served_by,
        "title": str(definition.get("title") or (definition.get("annotations") or {}).get("title", "")),
        "purpose": "" if definition else PURPOSES.get(capability.id, ""),
        "first sentence": re.split(r"(?<=[.!?])\s|\n", capability.description.strip())[0],
        "description": capability.description,
        "choices": " ".join(str(each["enum"]) for each in own.values() if "enum" in each),
        "results": " ".join(capability.field_names),
        "arguments": " ".join(f"{name} {each.get('description', '')}" for name, each in own.items()),
        "argument names": " ".join(own),
    }


def _gist(fields: dict[str, str]) -> str:
    rest = " ".join(fields[name] for name in ("purpose", "served by", "argument names", "choices", "results"))
    return f"{apart(fields['name'])}: {fields['first sentence']} {apart(rest)}"


def _weighted_terms(fields: dict[str, str]) -> dict[str, float]:
    weights: dict[str, float] = defaultdict(float)
    for name, weight in _FIELD_WEIGHTS.items():
        words = stems(fields[name])
        lines = [line for phrase in phrases(words) for line in IN_TOOLS.get(phrase, ())]
        for term, count in Counter(words + lines).items():
            weights[term] += weight * (1 + math.log(count))
    for word in stems(fields["name"]):  # a tool may be named in people's words too, as `drop_table` is
        for line in IN_REQUESTS.get(word, ()):
            weights[line] += _LOOSE_NAME
    return weights


def _bm25(tools: list[dict[str, float]]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By term, the tools that hold it and the points that it earns each."""
    lengths = [sum(weights.values()) for weights in tools]
    usual = sum(lengths) / (len(tools) or 1) or 1
    shares: dict[str, dict[int, float]] = defaultdict(dict)
    for at, weights in enumerate(tools):
        damping = _SATURATION * (1 - _LENGTH_NORMALISATION + _LENGTH_NORMALISATION * lengths[at] / usual)
        for term, weight in weights.items():
            shares[term][at] = weight / (weight + damping)
    return {
        term: (np.array([*held]), _rarity(len(held), len(tools)) * np.array([*held.values()]))
        for term, held in shares.items()
    }


def _rarity(holders: int, total: int) -> float:
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))
