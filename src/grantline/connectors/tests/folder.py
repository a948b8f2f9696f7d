"""A folder into which test runs write. Reports and browser recordings are both found in one."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from msgspec import Struct

from grantline.config.settings import BadSetting, ResourceSettings
from grantline.connectors.api import Call, Context
from grantline.connectors.turns import give_way
from grantline.contract.errors import CallError
from grantline.guards.paths import Confinement, shown

MAX_FILES = 200_000
_DEPENDENCIES = frozenset({"node_modules", "site-packages", "__pycache__", "venv", "vendor"})
_DETECT_DEPTH = 5
_DETECT_FOLDERS = 3000


class RunFolderSettings(ResourceSettings, frozen=True, kw_only=True):
    path: Path | None = None
    include: tuple[str, ...] | None = None
    """Files, folders or globs within `path`. Only these are walked."""

    source_has_permissions: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for pattern in self.include or ():
            if pattern.startswith(("/", "~")) or ".." in pattern.split("/") or "\\" in pattern:
                raise BadSetting("include", f'{pattern!r} is not within `path`. Write it like "*/target/reports".')

    def places(self) -> list[Path]:
        """As absolute globs."""
        if self.path is None:
            return []
        root = Path(glob.escape(str(self.path)))
        return [root] if self.include is None else [root / pattern for pattern in self.include]


class Stamp(Struct, frozen=True, gc=False):
    """Changes whenever its file does."""

    modified: float
    size: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_mtime, status.st_size, status.st_ctime_ns)


class Damaged(Exception):
    """Its text says what is wrong with a file, as the rest of a sentence that begins with the file's name."""

    def error(self, path: str) -> CallError:
        return CallError("source_rejected", f"`{shown(path)}` {self}.")


class Oversized(Damaged):
    def error(self, path: str) -> CallError:
        return CallError("too_large", super().error(path).message)


class RunFolder:
    """As it stands at one call. Its methods block."""

    def __init__(self, settings: RunFolderSettings, context: Context, call: Call) -> None:
        assert settings.path is not None
        root, self._include = settings.path, settings.include
        if root.is_file():
            root, self._include = root.parent, (glob.escape(root.name),)
        self.confinement = Confinement(root, protected=context.protected, only=context.objects)
        self.notes: list[str] = []
        self._call = call

    def mind_deadline(self) -> None:
        """A thread cannot be cancelled, so it has to stop by itself."""
        give_way()
        if self._call.seconds_left < 0:
            raise TimeoutError

    def files(self, endings: tuple[str, ...]) -> dict[str, Stamp]:
        """The visible files whose names end so. Links are not followed."""
        root, found = self.confinement.root, {}
        if not os.path.isdir(root):
            self.notes.append("The resource's `path` does not exist yet. Run the tests, or check the setting.")
            return {}
        for path, status in self._walk(self._starts(), endings):
            if not self.confinement.hides(path):
                found[path] = Stamp.of(status)
            if len(found) > MAX_FILES:
                raise CallError("too_large", f"There are over {MAX_FILES:,} files. Narrow `path` or `include`.")
        return found

    def _starts(self) -> Iterator[str]:
        root = self.confinement.root
        for pattern in (".",) if self._include is None else self._include:
            for match in glob.iglob(pattern, root_dir=root, recursive=True):
                real = Path(os.path.realpath(os.path.join(root, match)))
                if real.is_relative_to(root):
                    yield "/".join(real.relative_to(root).parts)

    def _walk(self, starts: Iterator[str], endings: tuple[str, ...]) -> Iterator[tuple[str, os.stat_result]]:
        pending, seen = list(starts), set()
        while pending:
            self.mind_deadline()
            if (path := pending.pop()) in seen:
                continue
            seen.add(path)
            place = os.path.join(self.confinement.root, path)
            try:
                if os.path.isfile(place):
                    if path.lower().endswith(endings):
                        yield path, os.stat(place)
                    continue
                prefix = f"{path}/" if path else ""
                for entry in list(os.scandir(place)):
                    if entry.name.lower().endswith(endings) and entry.is_file(follow_symlinks=False):
                        if not entry.name.startswith("._"):  # macOS leaves these beside what it copies
                            give_way()
                            yield prefix + entry.name, entry.stat()
                    elif entry.is_dir(follow_symlinks=False) and _is_own(entry.name):
                        pending.append(prefix + entry.name)
            except FileNotFoundError:
                self.notes.append("Files were removed while they were being listed. Call again.")
            except OSError as error:
                if not self.confinement.hides(path):
                    self.notes.append(f"`{shown(path) or '.'}` cannot be listed: {error.strerror}.")


def _is_own(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name not in _DEPENDENCIES


def survey(project: Path) -> Iterator[tuple[Path, list[str]]]:
    """For `init`: the project's upper folders, relative to it, each with the names of its files."""
    for count, (folder, inner, names) in enumerate(os.walk(project)):
        relative = Path(folder).relative_to(project)
        descends = len(relative.parts) < _DETECT_DEPTH and (count < _DETECT_FOLDERS or len(relative.parts) < 2)
        inner[:] = sorted(name for name in inner if descends and _is_own(name) and name != "src")
        yield relative, sorted(names)


def proposed(places: list[Path]) -> dict[str, object]:
    """The settings that cover these files and folders."""
    if len(places) == 1:
        return {"path": str(places[0])}
    return {"path": ".", "include": [glob.escape(str(place)) for place in places]}
