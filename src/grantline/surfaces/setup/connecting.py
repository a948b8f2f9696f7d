"""Registers Grantline with a client, and works out which of the client's own entries it can replace."""

import os
import shutil
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from grantline.config.loading import Config
from grantline.config.locating import FILE_NAME, is_accepted, state_folder
from grantline.config.settings import stored_references
from grantline.connectors.mcp.pins import TOOLS
from grantline.contract.errors import ConfigError
from grantline.contract.invocation import OWNER
from grantline.gateway.assembly import Assembly
from grantline.gateway.pinning import survey
from grantline.policy.evaluator import Standing
from grantline.surfaces.setup.clients import Client
from grantline.surfaces.setup.entries import Entry, is_grantline, read_entries
from grantline.surfaces.setup.files import Document, create, require_text, shown, unused
from grantline.surfaces.setup.matching import resource_for

# Acceptance, leases and the ledger are found through these, and a client passes on few variables by itself.
_PLACES_OF_STATE = ("GRANTLINE_STATE_DIR", "XDG_STATE_HOME")
_UNPINNED = "It has not started through Grantline yet. Run `grantline pin`, then this again."


@dataclass(frozen=True)
class Replacement:
    """What it would mean to retire one entry."""

    entry: Entry
    resource: str
    obstacle: str | None = None
    """Why it cannot be retired yet."""
    lost: tuple[str, ...] = ()
    held: tuple[str, ...] = ()
    """Tools whose calls will wait for a person."""


class Connection:
    def __init__(self, config: Config, client: Client, scope: str | None, name: str) -> None:
        self._config, self._client, self._name = config, client, name
        places = {place.scope: place for place in client.places(config.folder)}
        scope = scope or ("project" if "project" in places else "user")
        if scope not in places:
            raise ConfigError(f"{client.title} has no {scope} scope. Use: {', '.join(places)}.")
        require_text(config.folder)
        self.place = places[scope]
        self.backups: dict[Path, Path] = {}
        self._written: set[Path] = set()

    @property
    def variables(self) -> list[str]:
        """Those that the configuration takes credentials from."""
        references = stored_references([self._config.settings, *self._config.resources.values()])
        return sorted(each.env for each in references if each.env)

    def entry(self) -> dict[str, Any]:
        client, files = self._client, self._config.files
        script = Path(sys.executable).with_name("grantline")
        program, *before = [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "grantline"]
        # Searching, unlike naming the file, stops at any change that no person has accepted.
        searched = files.path.name == FILE_NAME and is_accepted(files)
        place = ["--project-dir", str(files.path.parent)] if searched else ["--config", str(files.path)]
        env = {name: str(Path(at).expanduser().resolve()) for name in _PLACES_OF_STATE if (at := os.environ.get(name))}
        if not client.has_shell_path:
            env["PATH"] = self._search_path()
        if client.forward:
            env |= {name: client.forward.replace("NAME", name) for name in self.variables}
        entry = client.fixed | {"command": program, "args": [*before, "stdio", *place], "env": env}
        entry |= {client.forward_list: self.variables} if client.forward_list else {}
        return {key: value for key, value in entry.items() if value}

    def snippet(self, *, as_json: bool) -> str:
        """The entry alone, in the client's format."""
        path = self.place.path.with_suffix(".json") if as_json else self.place.path
        return Document(path, b"", "").edited((*self.place.keys, self._name), self.entry()).text

    def register(self) -> bool:
        """Whether the file had to change."""
        if self.place.scope == "project" and not self.place.path.resolve().is_relative_to(self._config.folder):
            # It may have come with a clone, and lead to any file of the user's.
            raise ConfigError(f"{self.place.path} is a link out of the project. Use --scope user, or --print.")
        document = Document.read(self.place.path)
        before = document.table(self.place.keys).get(self._name)
        entry = self.entry() if before is None else self._updated(before)
        if entry != before:
            self._save(document.edited((*self.place.keys, self._name), entry))
        return entry != before

    def warnings(self) -> list[str]:
        client, found = self._client, []
        if self.variables and not client.forwards_variables:
            mend = 'Keep each value in a file, and refer to it with { file = "PATH" }.'
            found.append(f"{client.title} cannot pass on {', '.join(self.variables)}. {mend}")
        elif unset := [name for name in self.variables if not os.environ.get(name)]:
            found.append(f"Set {', '.join(unset)} where {client.title} is started.")
        if "--config" in self.entry()["args"]:
            found.append("The configuration is named by its path, so changes to it take effect without `pin`.")
        ours = [entry for entry in read_entries(client, self._config.folder)[0] if entry.name == self._name]
        if ours and (ours[0].place.path, ours[0].place.keys) != (self.place.path, self.place.keys):
            found.append(f"The entry of this name in {shown(ours[0].place.path)} wins over this one. Remove it.")
        elif ours and ours[0].switched_off:
            found.append(f"`{self._name}` is switched off in {client.title}'s settings. Switch it on there.")
        if ours and isinstance(env := ours[0].settings.get("env"), dict):
            others = ", ".join(sorted(env.keys() - self.entry().get("env", {}).keys()))
            found += [f"The entry also sets {others}, as it did before."] if others else []
        return found

    async def replacements(self, *, start: bool) -> list[Replacement]:
        """Starts, as the gateway does, each pinned server that the client also has an entry for."""
        config = self._config
        live = [entry for entry in read_entries(self._client, config.folder)[0] if not entry.switched_off]
        pairs = [(entry, resource) for entry in live if (resource := resource_for(entry, config))]
        if not (pairs and start):
            return [Replacement(entry, resource, "Run this without --yes to retire it.") for entry, resource in pairs]
        found = await survey(config, only={resource for _, resource in pairs if config.pins.get(resource)})
        view = Assembly(config).views(Standing(OWNER, (), "tool"))
        verdicts = {
            (name, (tool.capability.definition or {}).get("name")): decision.verdict
            for tool in view.tools()
            for name, (_, decision) in view.open_routes(tool).items()
        }
        verdicts |= {(change.resource, change.tool): "deny" for change in found.changes}
        replacements = []
        for entry, resource in pairs:
            obstacle = found.failures.get(resource) if config.pins.get(resource) else _UNPINNED
            tools = filter(entry.permits, TOOLS.among(found.pins[resource]))
            had = {tool: verdicts.get((resource, tool), "deny") for tool in tools}
            lost = tuple(sorted(tool for tool in had if had[tool] == "deny"))
            held = tuple(sorted(tool for tool in had if had[tool] not in ("allow", "deny")))
            unused_there = "None of its tools is granted in grantline.toml." if len(lost) == len(had) else None
            each = Replacement(entry, resource, obstacle or self._unforwarded(resource) or unused_there)
            replacements.append(each if each.obstacle else replace(each, lost=lost, held=held))
        return replacements

    def reaches_further(self, entry: Entry) -> bool:
        """Whether other projects, or other people, use the entry and would not have Grantline in its place."""
        return entry.place.scope not in ("local", self.place.scope)

    def retire(self, entry: Entry) -> None:
        self._save(Document.read(entry.place.path).edited((*entry.place.keys, entry.name), None))

    def _updated(self, before: object) -> dict[str, Any]:
        """What the user added stays: dropping GRANTLINE_TOKEN_FILE, for one, would widen what the agent may do."""
        entry, where = self.entry(), f"`{self._name}` in {self.place.path}"
        if not isinstance(before, dict) or not is_grantline(before) or "bridge" in before.get("args", ()):
            raise ConfigError(f"{where} is another server. Choose another name with --name.")
        ours = {str(self._config.folder), str(self._config.files.path)}
        if self.place.scope == "user" and ours.isdisjoint(map(str, before.get("args", ()))):
            raise ConfigError(f"{where} serves another project. Choose another name with --name.")
        if isinstance(env := before.get("env"), dict):
            theirs = {name: value for name, value in env.items() if name in self.variables}
            entry["env"] = env | entry.get("env", {}) | theirs
        if (key := self._client.forward_list) and isinstance(listed := before.get(key), list):
            entry[key] = listed + [name for name in self.variables if name not in listed]
        return before | entry

    def _unforwarded(self, resource: str) -> str | None:
        references = stored_references(self._config.resources[resource])
        if any(each.env for each in references) and not self._client.forwards_variables:
            return f"It needs a variable that {self._client.title} cannot pass on."
        return None

    def _search_path(self) -> str:
        """The folders of the programs that resources run, then the system's."""
        commands = [getattr(settings, "command", None) or () for settings in self._config.resources.values()]
        programs = {"git", "node", *(word for command in commands for word in " ".join(command).split())}
        needed = {
            os.path.dirname(path) for program in programs if "/" not in program and (path := shutil.which(program))
        }
        folders = [folder for folder in os.get_exec_path() if folder in needed and os.path.isabs(folder)]
        return os.pathsep.join(dict.fromkeys([*folders, "/usr/local/bin", "/usr/bin", "/bin"]))

    def _save(self, document: Document) -> None:
        if document.saved and document.path not in self._written:
            # Not beside the file: it may hold secrets, and git would not ignore the copy.
            name = f"{time.strftime('%Y%m%d-%H%M%S')}-{document.path.name.lstrip('.')}"
            (state := state_folder(self._config.files.path)).mkdir(mode=0o700, parents=True, exist_ok=True)
            self.backups[document.path] = unused(state / "backups" / name)
            create(self.backups[document.path], document.saved, 0o600)
        document.save()
        self._written.add(document.path)
