"""The MCP servers that a client is set up with, and what its user has switched off."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from grantline.contract.errors import ConfigError
from grantline.surfaces.setup.clients import Client, Place
from grantline.surfaces.setup.files import Document


@dataclass(frozen=True)
class Entry:
    client: Client
    place: Place
    name: str
    settings: dict[str, Any]
    switched_off: bool
    shadowed: bool
    """By one of the same name, nearer to the project."""
    denied: tuple[str, ...]
    """Globs of `mcp__SERVER__TOOL`."""

    @property
    def is_grantline(self) -> bool:
        return is_grantline(self.settings)

    def permits(self, tool: str) -> bool:
        key = "enabled_tools" if "enabled_tools" in self.settings else "includeTools"
        only = [name.partition("(")[0] for name in _names(self.settings, key)]
        never = _names(self.settings, "disabled_tools", "excludeTools", "disabledTools")
        listed = self.settings.get(key) is None or tool in only
        full = f"mcp__{self.name}__{tool}"
        return listed and tool not in never and not any(fnmatchcase(full, glob) for glob in self.denied)


def is_grantline(settings: dict[str, Any]) -> bool:
    words = [Path(word).name for word in _names(settings, "command", "args")]
    return "grantline" in words and not {"stdio", "bridge"}.isdisjoint(words)


def read_entries(client: Client, folder: Path) -> tuple[list[Entry], list[str]]:
    """Also what is wrong with any file that could not be read."""
    tables: list[tuple[Place, dict[str, Any]]] = []
    switches: list[dict[str, Any]] = []
    problems: list[str] = []
    places = {(place.path, place.keys): place for place in client.places(folder)}  # in the home folder, two are one
    others = [Place("", folder / Path(name).expanduser(), ()) for name in client.permissions]
    documents: dict[Path, Document] = {}
    for place in (*places.values(), *others):
        try:
            document = documents[place.path] = documents.get(place.path) or Document.read(place.path)
            switches.append(document.table(place.keys[:-1]))
            if place.keys:
                tables.append((place, document.table(place.keys)))
        except ConfigError as error:
            problems.append(str(error))
    return list(_entries(client, tables, switches)), list(dict.fromkeys(problems))


def _entries(
    client: Client, tables: list[tuple[Place, dict[str, Any]]], switches: list[dict[str, Any]]
) -> Iterator[Entry]:
    off = {name for each in switches for name in _names(each, "disabledMcpServers", "disabledMcpjsonServers")}
    off |= {name for each in switches for name in _names(each.get("mcp"), "excluded")}
    only = [allowed for each in switches if (allowed := _names(each.get("mcp"), "allowed"))]
    denied = tuple(rule for each in switches for rule in _names(each.get("permissions"), "deny"))
    seen: set[str] = set()
    for place, table in tables:
        for name, settings in table.items():
            if isinstance(settings, dict):
                switched_off = (
                    name in off
                    or f"mcp__{name}" in denied
                    or any(name not in allowed for allowed in only)
                    or settings.get("enabled") is False
                    or settings.get("disabled") is True
                )
                yield Entry(client, place, name, settings, switched_off, name in seen, denied)
        seen |= table.keys()


def _names(table: object, *keys: str) -> list[str]:
    values = [table.get(key) for key in keys] if isinstance(table, dict) else []
    listed = (each for value in values for each in (value if isinstance(value, list) else [value]))
    return [each for each in listed if isinstance(each, str)]
