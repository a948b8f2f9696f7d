"""The four lists that a server has, and how their entries are named in the one table of pins."""

from dataclasses import dataclass
from typing import Any

from grantline.config.lock import Pins
from grantline.contract.capability import Capability


@dataclass(frozen=True, eq=False)
class ListType:
    noun: str
    method: str
    field: str
    """Of a page, where its entries are."""
    named_by: str
    mark: str
    """What its pins' names begin with."""

    def entries(self, listed: list[Any]) -> dict[str, dict[str, Any]]:
        """By the name of the pin."""
        named = ((each.get(self.named_by), each) for each in listed if isinstance(each, dict))
        return {
            self.mark + name: _lasting(each) if self is RESOURCES else each
            for name, each in named
            if isinstance(name, str) and name and list_type_of(self.mark + name) is self
        }

    def among(self, pins: Pins) -> Pins:
        """By the server's own names."""
        return {key.removeprefix(self.mark): pin for key, pin in pins.items() if list_type_of(key) is self}


TOOLS = ListType("tool", "tools/list", "tools", "name", "")
PROMPTS = ListType("prompt", "prompts/list", "prompts", "name", "prompt:")
RESOURCES = ListType("resource", "resources/list", "resources", "uri", "resource:")
TEMPLATES = ListType("template", "resources/templates/list", "resourceTemplates", "uriTemplate", "template:")

_BY_NOUN = {list_type.noun: list_type for list_type in (PROMPTS, RESOURCES, TEMPLATES)}


@dataclass(frozen=True, slots=True)
class Pinned:
    list_type: ListType
    name: str
    hash: str
    capability: Capability


def list_type_of(key: str) -> ListType:
    noun, colon, _ = key.partition(":")
    return _BY_NOUN.get(noun, TOOLS) if colon else TOOLS


def _lasting(resource: dict[str, Any]) -> dict[str, Any]:
    """Without what changes along with the content."""
    kept = {key: value for key, value in resource.items() if key != "size"}
    if isinstance(notes := kept.get("annotations"), dict):
        kept["annotations"] = {key: value for key, value in notes.items() if key != "lastModified"}
    return kept
