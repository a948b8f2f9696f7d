"""What a `logfiles` resource may say."""

import glob
from pathlib import Path
from typing import ClassVar, Literal

from grantline.config.settings import BadSetting, ResourceSettings, check_encoding, zone_named
from grantline.guards.paths import matcher

_ROTATED = ("", ".[0-9]*", "-[0-9]*", ".gz", ".old")


def with_rotations(*globs: str) -> tuple[str, ...]:
    return tuple(each + ending for each in globs for ending in _ROTATED)


LOG_NAMES = with_rotations("*.log", "*_log", "*.log.json", "*.jsonl", "*.ndjson", "*.out", "/syslog", "/messages")


class LogFilesSettings(ResourceSettings, frozen=True, kw_only=True):
    path: Path
    """A folder, one file or a glob."""
    include: tuple[str, ...] | None = None
    """Globs within the folder, in place of the usual names of logs."""
    timezone: str | None = None
    encoding: str | None = None
    personal_data: Literal["mask", "show"] = "mask"

    source_has_permissions: ClassVar[bool] = False

    def __post_init__(self) -> None:
        zone_named(self.timezone)
        try:
            matcher(self.place()[1])
        except ValueError as error:
            raise BadSetting("path" if self.include is None else "include", str(error)) from None
        check_encoding(self.encoding)

    def place(self) -> tuple[Path, tuple[str, ...]]:
        """A folder, and the globs of the logs in it."""
        path = self.path
        if self.include is not None:
            return path, with_rotations(*self.include)
        if path.is_dir():
            return path, LOG_NAMES
        for folder in reversed((path, *path.parents)):
            if glob.has_magic(folder.name) and not folder.exists():
                return folder.parent, with_rotations(f"/{path.relative_to(folder.parent)}")
        name, dated = glob.escape(path.name), f"{glob.escape(path.stem)}[._-][0-9]*{glob.escape(path.suffix)}"
        return path.parent, with_rotations(f"/{name}", f"/{dated}")
