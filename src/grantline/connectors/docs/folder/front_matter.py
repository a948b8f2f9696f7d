"""The YAML block at the top of a Markdown file."""

import re

import yaml

_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"\s*---[ \t]*\n")
# TOML's fences, a fence with a word or a dash too many, or a block under a comment such as a licence.
_LOOKALIKE = re.compile(r"(?>\s*<!--.*?-->)*+\s*(\+\+\+|---)[-\w \t]*\n(.*?)^\1", re.DOTALL | re.MULTILINE)
# A merge conflict that begins before the front matter ends. Either side may be the one with a scope.
_CONFLICT = re.compile(
    r"\s*+(?:---[ \t]*\n(?:(?!---|<{7} )[^\n]*\n)*+)?<{7} .*?(?:^>{7} |\Z)", re.DOTALL | re.MULTILINE
)
_SCOPE_LINE = re.compile(r"^[ \t\"']*scopes?[ \t\"']*[:：=]", re.IGNORECASE | re.MULTILINE)
_MAX_LENGTH = 16 << 10


class Unreadable(Exception):
    """There is front matter that seems to name a scope, and that cannot be read. The message quotes none of it."""

    def __init__(self) -> None:
        super().__init__(
            "its front matter is not clear. Write `scope: NAME` in valid YAML, between two `---` lines at the very top."
        )


def parse(text: str) -> tuple[dict[str, str], int]:
    """Its values as text, by lower-case key, and its number of lines. A list or a repeated key is joined by commas."""
    if (conflict := _CONFLICT.match(text, 0, _MAX_LENGTH)) and _SCOPE_LINE.search(conflict[0]):
        raise Unreadable
    if not _OPENING.match(text):
        if (lookalike := _LOOKALIKE.match(text, 0, _MAX_LENGTH)) and _SCOPE_LINE.search(lookalike[2]):
            raise Unreadable
        return {}, 0
    block = _BLOCK.match(text, 0, _MAX_LENGTH)
    values = _values(block[1]) if block else None
    if not (values and "scope" in values) and _SCOPE_LINE.search(block[1] if block else text):
        raise Unreadable
    return (values, block[0].count("\n")) if block and values else ({}, 0)


def _values(source: str) -> dict[str, str] | None:
    try:
        # Nodes, not objects: nothing is constructed, no alias is expanded, and `no` stays a word.
        root = yaml.compose(source.replace("\t", " "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None
    if not isinstance(root, yaml.MappingNode):
        return None
    values: dict[str, dict[str, None]] = {}
    for key, node in root.value:
        name = key.value.strip().casefold() if isinstance(key, yaml.ScalarNode) else ""
        nodes = node.value if isinstance(node, yaml.SequenceNode) else [node]
        words = (each.value.strip() for each in nodes if isinstance(each, yaml.ScalarNode))
        values.setdefault("scope" if name == "scopes" else name, {}).update(dict.fromkeys(filter(None, words)))
    return {name: ", ".join(words) for name, words in values.items() if words}
