"""Maps a reply to items."""

import re
from typing import Any

import msgspec

from grantline.connectors.openapi.endpoint import VARIABLE
from grantline.connectors.openapi.settings import Entry
from grantline.connectors.records import as_fields, as_item
from grantline.contract.errors import CallError
from grantline.contract.result import Item

MISSING: Any = object()

_encode = msgspec.json.Encoder().encode


def at(value: Any, path: str) -> Any:
    """What a dotted path leads to, or MISSING. A number indexes a list; a name is taken from each of its members."""
    if not path or value is None:
        return value
    if isinstance(value, dict) and path in value:  # a key may itself hold a dot
        return value[path]
    step, _, rest = path.partition(".")
    if isinstance(value, dict):
        return at(value[step], rest) if step in value else MISSING
    if not isinstance(value, list):
        return MISSING
    if re.fullmatch(r"-?\d+", step):
        return at(value[int(step)], rest) if -len(value) <= int(step) < len(value) else MISSING
    return [each for member in value if (each := at(member, path)) is not MISSING]


class Mapper:
    def __init__(self, name: str, key: str, entry: Entry) -> None:
        self._name, self.key, self._entry = name, key, entry
        self._parts = {part: path for part in ("id", "url", "updated", "summary") if (path := getattr(entry, part))}

    def mistake(self, key: str, path: str, what: str = "") -> CallError:
        message = f"The reply has no {what}`{path}`, which {self.key}.{key} names. The operator must mend that."
        return CallError("source_rejected", message)

    def rows(self, reply: Any) -> list[Any] | None:
        """None for a reply that is one object."""
        if (path := self._entry.list) is None:
            return reply if isinstance(reply, list) else None
        if not isinstance(rows := at(reply, path), list | None):
            raise self.mistake("list", path, "list at ")
        return rows or []

    def item(self, row: Any, place: str, where: str) -> Item:
        fields = as_fields(row)
        said = {part: _part(fields, path) for part, path in self._parts.items()}
        if (shown := self._entry.fields) is not None:
            fields = {path: value for path in shown if (value := at(fields, path)) is not MISSING}
        return as_item(self._name, fields, place, where, **said)

    def doubts(self, rows: list[Any]) -> list[str]:
        """APIs leave out what is empty, so a path that no row has is worth a note and no more."""
        paths = [*self._parts.items(), *(("fields", path) for path in self._entry.fields or ())]
        return [
            f"No item has `{path}`, which {self.key}.{key} names."
            for key, path in paths
            if rows and all(_part(as_fields(row), path) is MISSING for row in rows)
        ]


def fitted(items: list[Item], room: int) -> list[str]:
    """Takes the largest fields out of an item that no page could hold, lest it bar the way to the rest."""
    notes = []
    for item in items:
        if (excess := len(_encode(item)) - room * 9 // 10) > 0:  # the rest is for masks and notes
            fields, dropped = dict(item.fields), []
            sizes = [(len(_encode({name: value})) - 1, name) for name, value in fields.items()]
            for size, name in sorted(sizes, reverse=True):
                if excess > 0:
                    excess -= size
                    del fields[name]
                    dropped.append(f"`{name}`")
            item.fields = fields
            notes.append(f"{item.object_id} is over a page, so it comes without {', '.join(dropped)}.")
    return notes


def _part(row: dict[str, Any], path: str) -> Any:
    """A path, or a text with paths in braces."""
    if "{" not in path:
        return at(row, path)
    values = {name: at(row, name) for name in VARIABLE.findall(path)}
    if any(type(value) not in (str, int, float) for value in values.values()):
        return MISSING
    return VARIABLE.sub(lambda name: str(values[name[1]]), path)
