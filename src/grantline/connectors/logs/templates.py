"""Groups messages that differ only in their values."""

import re
from collections import defaultdict

from msgspec import Struct

from grantline.connectors.logs.entries import MASKS, Entry

ANY = "<*>"
_MAX_LENGTH = 300
_MAX_WORDS = 40
_VARIANTS = 4  # so many words in one place are values; fewer may be outcomes, such as "paid" and "failed"
_VALUE = re.compile(
    r"(?=[\d\[H]|(?<!\w)[A-Za-z_-]*+\d)(?:"  # how each begins, which spares trying them all at every letter
    r'(HTTP/[\d.]+" \d{3})'  # an access log's status is the point of its line
    rf"|{MASKS.pattern}"
    r"|(?<![\w.])(?:[a-z]{1,2}\d{1,2}|[A-Za-z]++\d[A-Za-z]{2,}+)(?![\w-])()"  # v2, OAuth2Filter
    r"|(?<![\w-])[A-Za-z_-]*+\d(?:\w|[.:,-](?=\w))*+|\d++)",
    re.ASCII,
)

Key = tuple[str | None, tuple[str, ...]]


class Group(Struct):
    newest: Entry
    first: int | None
    count: int = 1

    def absorb(self, other: "Group") -> None:
        self.count += other.count
        self.first = min(filter(None, (self.first, other.first)), default=None)
        if (other.newest.time or 0) > (self.newest.time or 0):
            self.newest = other.newest


class Templates:
    def __init__(self) -> None:
        self._groups: dict[Key, Group] = {}

    def __len__(self) -> int:
        return len(self._groups)

    def add(self, entry: Entry) -> None:
        template = _VALUE.sub(_generalised, entry.message[:_MAX_LENGTH])
        entry.text, entry.message = entry.text[:_MAX_LENGTH].partition("\n")[0], ""
        _put(self._groups, (entry.level, tuple(template.split()[:_MAX_WORDS])), Group(entry, entry.time))

    def commonest(self) -> list[tuple[str, Group]]:
        groups = self._groups
        for place in range(1, max((len(words) for _, words in groups), default=0)):
            alike: dict[Key, list[Key]] = defaultdict(list)
            for level, words in groups:
                if place < len(words) > 2 and not words[place - 1].startswith("HTTP/"):
                    alike[level, (*words[:place], ANY, *words[place + 1 :])].append((level, words))
            for general, keys in alike.items():
                if len(keys) >= _VARIANTS:
                    for group in [groups.pop(key) for key in keys]:
                        _put(groups, general, group)
        named = [(" ".join(words), group) for (_, words), group in groups.items()]
        return sorted(named, key=lambda each: (-each[1].count, each[0], each[1].newest.level or ""))


def _generalised(value: re.Match[str]) -> str:
    return value[0] if value.lastindex else ANY


def _put(groups: dict[Key, Group], key: Key, group: Group) -> None:
    if (known := groups.setdefault(key, group)) is not group:
        known.absorb(group)
