"""Turns a client's entry into the settings of an `mcp` resource that hold no secret."""

import json
import os
import re
import shlex
import shutil
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from grantline.config.parsing import resolve_path
from grantline.surfaces.setup.entries import Entry
from grantline.surfaces.setup.files import shown
from grantline.surfaces.setup.suspects import secrets_in

_UNWRITABLE = re.compile(r"[\ud800-\udfff]|\\u0000")
_SET_BY_US = ("accept", "content-type", "mcp-protocol-version")
_UNSUPPORTED = {
    "headersHelper": "its headers come from a helper program",
    "oauth": "it signs in with OAuth",
    "auth": "it signs in with OAuth",
    "authProviderType": "it signs in with OAuth",
    "sandboxEnabled": "it runs in the client's sandbox, and would lose it",
    "envFile": "its variables come from `envFile`",
}
_SECONDS = {"tool_timeout_sec": "timeout", "startup_timeout_sec": "start_timeout"}


class NotImportable(Exception):
    """Says why, as the end of a sentence."""


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Stored:
    """A secret that goes to a private file."""

    value: str | None = field(repr=False)
    """None if the client asks its user for it."""
    asked_as: str = ""


Part = str | Variable | Stored


def import_entry(entry: Entry, folder: Path) -> dict[str, Any]:
    """A `Variable` or a `Stored` stands wherever the settings will have a reference."""
    settings = entry.settings
    if _UNWRITABLE.search(json.dumps([entry.name, settings], ensure_ascii=False, default=str)):
        raise NotImportable("it holds a NUL, or text that is not valid Unicode")
    for key, reason in _UNSUPPORTED.items():
        if settings.get(key):
            raise NotImportable(reason)
    if (transport := str(settings.get("type", "")).lower()) in ("sse", "ws"):
        raise NotImportable(f"Grantline speaks stdio and streamable HTTP, not `{transport}`")
    reader = _Reader(entry, folder)
    if url := settings.get("httpUrl") or settings.get("url"):
        imported = reader.remote(url)
    elif settings.get("command"):
        imported = reader.local()
    else:
        raise NotImportable("it has neither `command` nor `url`")
    imported |= {ours: settings.get(theirs) for theirs, ours in _SECONDS.items()}
    return {key: value for key, value in imported.items() if value}


class _Reader:
    def __init__(self, entry: Entry, folder: Path) -> None:
        self._settings, self._pattern, self._folder = entry.settings, entry.client.variable, folder
        home, here = str(Path.home()), str(folder)
        # As references these would be masked wherever they appear, and they are no secrets.
        self._known = {"HOME": home, "userHome": home, "pathSeparator": "/", "/": "/"}
        self._known |= dict.fromkeys(("PWD", "CLAUDE_PROJECT_DIR", "workspaceFolder", "workspaceRoot", "cwd"), here)
        self._known |= {"workspaceFolderBasename": folder.name}
        self._known |= {name: os.environ.get(name, "") for name in ("PATH", "USER", "TMPDIR")}

    def local(self) -> dict[str, Any]:
        cwd = resolve_path(self._text("cwd", self._settings.get("cwd") or "."), self._folder)
        program, *arguments = self._words()
        if "/" in (program := self._text("command", program)) and not program.startswith(("/", "~")):
            program = str(cwd / program) if cwd != self._folder else program
        words: list[list[Part]] = [[program]]
        for before, argument in zip(["", *arguments], arguments, strict=False):
            option = before if isinstance(before, str) and before.startswith("-") and "=" not in before else ""
            words.append(list(self._hidden(option, self._parts(argument))))
        values = {name: self._whole(name, value) for name, value in self._table("env").items()}
        for each in self._list("env_vars"):
            name = str(each.get("name") if isinstance(each, dict) else each)
            values.setdefault(name, [self._known.get(name) or Variable(name)])
        return _command(words, values) | {"cwd": cwd != self._folder and shown(cwd, self._folder)}

    def remote(self, written: object) -> dict[str, Any]:
        url = self._text("url", written)
        headers = {name: self._parts(value) for name, value in self._table("headers", "http_headers").items()}
        headers |= {name: [Variable(str(value))] for name, value in self._table("env_http_headers").items()}
        if name := self._settings.get("bearer_token_env_var"):
            headers["Authorization"] = ["Bearer ", Variable(str(name))]
        try:
            parts = urlsplit(url)
        except ValueError:
            raise NotImportable("its `url` is not an address") from None
        user, at, host = parts.netloc.rpartition("@")
        if at:
            url = parts._replace(netloc=host).geturl()
            headers["Authorization"] = [f"Basic {b64encode(unquote(user).encode()).decode()}"]
        if secrets_in("", parts._replace(netloc="host").geturl()):
            raise NotImportable("its address holds a secret, which would be written into grantline.toml")
        imported: dict[str, Any] = {"url": url, "headers": {}}
        for name, (first, *rest) in headers.items():
            if name.lower() == "authorization" and isinstance(first, str) and first.lower().startswith("bearer "):
                token = [part for part in (first[7:].strip(), *rest) if part]
                imported["credential"] = self._single(name, token or [""])
            elif name.lower() not in _SET_BY_US:
                imported["headers"][name] = self._single(name, [first, *rest])
        return imported

    def _words(self) -> list[Any]:
        command, arguments = self._settings["command"], self._list("args")
        is_program = not isinstance(command, str) or " " not in command or "$" in command or shutil.which(command)
        if is_program or arguments or (self._folder / command).exists():
            return [command, *arguments]
        try:
            return shlex.split(command) or [command]  # some clients take a whole command line
        except ValueError:
            return [command]

    def _table(self, *keys: str) -> dict[str, Any]:
        table: object = next((self._settings[key] for key in keys if self._settings.get(key)), {})
        if not isinstance(table, dict):
            raise NotImportable(f"its `{keys[0]}` is not an object")
        return {name: value for name, value in table.items() if value is not None}

    def _list(self, key: str) -> list[Any]:
        if not isinstance(values := self._settings.get(key) or [], list):
            raise NotImportable(f"its `{key}` is not a list")
        return values

    def _parts(self, value: object) -> list[Part]:
        """Never empty, and with no two texts in a row."""
        if isinstance(value, dict | list):
            raise NotImportable("it has a list or an object where text belongs")
        text, at = value if isinstance(value, str) else json.dumps(value, default=str), 0
        parts: list[Part] = [""]
        for found in self._pattern.finditer(text) if self._pattern else ():
            part, literal = self._meaning(found.groupdict()), f"{parts.pop()}{text[at : found.start()]}"
            parts += [literal + part] if isinstance(part, str) else [literal, part, ""]
            at = found.end()
        return [part for part in (*parts[:-1], f"{parts[-1]}{text[at:]}") if part] or [""]

    def _meaning(self, groups: dict[str, str | None]) -> Part:
        if asked := groups.get("input"):
            return Stored(None, asked)
        name = groups["name"] or groups.get("bare") or groups.get("own") or ""
        if name in self._known:
            return self._known[name]
        if not name.isidentifier():
            raise NotImportable(f"only the client knows what `${{{name}}}` is")
        default = groups.get("default")
        return Variable(name) if default is None or os.environ.get(name) else default

    def _text(self, key: str, value: object) -> str:
        """For a setting that cannot be a reference, so a variable that is no secret is filled in now."""
        texts = []
        for part in self._parts(value):
            if isinstance(part, Variable) and (now := os.environ.get(part.name)) and not secrets_in(part.name, now):
                part = now
            if not isinstance(part, str):
                raise NotImportable(f"its `{key}` takes a variable that is unset or secret")
            texts.append(part)
        return "".join(texts)

    def _whole(self, label: str, value: object) -> list[Part]:
        parts = self._parts(value)
        return [self._single(label, parts)] if len(parts) == 1 else list(self._hidden("", parts))

    def _single(self, label: str, parts: list[Part]) -> Part:
        if len(parts) > 1:
            raise NotImportable(f"its header `{label}` mixes text with a variable")
        return Stored(parts[0]) if isinstance(parts[0], str) and secrets_in(label, parts[0]) else parts[0]

    def _hidden(self, label: str, parts: list[Part]) -> Iterator[Part]:
        """Only the secret itself is taken out, so that a reader still sees which host or option it is for."""
        for at, part in enumerate(parts):
            found = secrets_in(label if len(parts) == 1 else "", part) if isinstance(part, str) else []
            if at + 1 < len(parts):  # such as `Authorization: Bearer ` before a variable
                found = [each for each in found if not str(part).rstrip().endswith(each.rstrip())]
            if isinstance(part, str) and found:
                pieces = re.split(f"({'|'.join(map(re.escape, found))})", part)
                yield from (Stored(piece) if odd % 2 else piece for odd, piece in enumerate(pieces) if piece)
            else:
                yield part


def _command(words: list[list[Part]], values: dict[str, list[Part]]) -> dict[str, Any]:
    """`command` takes no references, so where an argument needs one, `sh` fills it in from the environment."""
    env: dict[str, Part] = {name: parts[0] for name, parts in values.items() if len(parts) == 1}
    mixed = {name: parts for name, parts in values.items() if name not in env}
    if not mixed and all(len(parts) == 1 and isinstance(parts[0], str) for parts in words):
        return {"command": [parts[0] for parts in words], "env": env}

    def spelt(part: Part) -> str:
        if isinstance(part, str):
            return shlex.quote(part)
        wanted = [part.name] if isinstance(part, Variable) else []
        names = (*wanted, *(f"SECRET_{number}" for number in range(1, len(env) + len(mixed) + 2)))
        name = next(name for name in names if name not in mixed and env.setdefault(name, part) == part)
        return f'"${name}"'

    if odd := [name for name in mixed if not (name.isascii() and name.isidentifier())]:
        raise NotImportable(f"its variable `{odd[0]}` mixes text with another")
    words[0] = [os.path.expanduser(str(words[0][0]))]
    exports = "".join(f"export {name}={''.join(map(spelt, parts))}; " for name, parts in mixed.items())
    line = " ".join("".join(map(spelt, parts)) for parts in words)
    return {"command": ["sh", "-c", f"{exports}exec {line}"], "env": env}
