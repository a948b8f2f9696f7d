"""Files that belong to the user: read as they were saved, and written back the same way."""

import codecs
import json
import os
import stat
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from tomlkit.exceptions import TOMLKitError

from grantline.config.loading import MAX_FILE_BYTES
from grantline.config.saving import replace_file
from grantline.contract.errors import ConfigError
from grantline.surfaces.setup import jsonc, tables


@dataclass(frozen=True)
class Document:
    """A JSON or TOML file. One that does not exist is empty."""

    path: Path
    saved: bytes
    text: str
    """Without a byte order mark, and with `\\n` between lines."""

    @classmethod
    def read(cls, path: Path) -> "Document":
        with _failing_clearly("read", path):
            if path.exists() and (not path.is_file() or path.stat().st_size > MAX_FILE_BYTES):
                raise ConfigError(f"{path} is not a regular file of up to {MAX_FILE_BYTES >> 20} MiB.")
            saved = path.read_bytes() if path.exists() else b""
        try:
            return cls(path, saved, saved.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n"))
        except UnicodeDecodeError:
            raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None

    @property
    def is_toml(self) -> bool:
        return self.path.suffix != ".json"

    @cached_property
    def value(self) -> dict[str, Any]:
        try:
            value = tomllib.loads(self.text) if self.is_toml else jsonc.loads(self.text)
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{self.path} is not valid {'TOML' if self.is_toml else 'JSON'}: {error}.") from None
        if not isinstance(value, dict):
            raise ConfigError(f"{self.path} must hold an object, in braces.")
        return value

    def table(self, keys: Sequence[str]) -> dict[str, Any]:
        """Empty if it is missing."""
        value: Any = self.value
        for key in keys:
            value = {} if value.get(key) in (None, []) else value[key]
            if not isinstance(value, dict):
                raise ConfigError(f"{self.path}: `{key}` must be an object that maps names to settings.")
        return dict(value)

    def edited(self, keys: Sequence[str], value: dict[str, Any] | None) -> "Document":
        """With this member set, or with None removed. It is refused if anything else would change."""
        exists = keys[-1] in self.table(keys[:-1])
        wanted = _comparable(_with(self.value, keys, value), keys)
        if self.is_toml:
            texts: Iterable[str] = tables.edits(self.text, keys, value, exists=exists)
        else:
            texts = [jsonc.remove(self.text, keys) if value is None else jsonc.put(self.text, keys, value)]
        with suppress(TOMLKitError, ValueError):
            for result in (Document(self.path, self.saved, text) for text in texts):
                with suppress(ConfigError):
                    if _comparable(result.value, keys) == wanted:
                        return result
        raise ConfigError(f"{self.path} is laid out in a way that cannot be edited safely. Edit `{keys[-1]}` by hand.")

    def save(self, text: str | None = None) -> None:
        """Keeps the byte order mark, the line endings, the mode, and a link that the path may be."""
        if Document.read(self.path).saved != self.saved:
            raise ConfigError(f"{self.path} was changed by another program meanwhile. Try again.")
        mark = "\ufeff" if self.saved.startswith(codecs.BOM_UTF8) else ""
        text = (self.text if text is None else text).replace("\n", "\r\n" if b"\r\n" in self.saved else "\n")
        with _failing_clearly("write", self.path):
            path = self.path.resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
            replace_file(path, mark + text, 0o644 if mode is None else mode)
            if mode is not None:
                path.chmod(mode)  # the umask may have narrowed it


def create(path: Path, data: bytes, mode: int = 0o644) -> None:
    """Never replaces a file, nor follows a link."""
    with _failing_clearly("write", path):
        if mode == 0o600:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)


def require_text(folder: Path) -> None:
    if any("\udc80" <= character <= "\udcff" for character in str(folder)):
        raise ConfigError("The project's path cannot be read as text. Use a UTF-8 locale, or rename the folder.")


def unused(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}") if number > 1 else path for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def shown(path: Path, folder: Path | None = None) -> str:
    """As a person would write it: from the folder, or else from their home."""
    if folder and path.is_relative_to(folder):
        return str(path.relative_to(folder))
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def _with(table: dict[str, Any], keys: Sequence[str], value: Any) -> dict[str, Any]:
    """A copy with this member set, or with None removed."""
    key, *deeper = keys
    if deeper:
        value = _with(table.get(key) or {}, deeper, value)
    others = {name: inner for name, inner in table.items() if name != key}
    return others if value is None else others | {key: value}


def _comparable(value: dict[str, Any], keys: Sequence[str]) -> str:
    """In TOML, a table that loses its last member may go with it."""
    return json.dumps(value | {keys[0]: value.get(keys[0]) or {}}, sort_keys=True, default=str)


@contextmanager
def _failing_clearly(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"Cannot {verb} {path}: {error.strerror}.") from None
