"""Finds the configuration and its state, and decides whether a file that was merely found can be trusted."""

import os
import sys
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from grantline.config.loading import ConfigFiles
from grantline.config.saving import replace_file
from grantline.contract.errors import ConfigError

FILE_NAME = "grantline.toml"


def locate(named: str | Path | None = None, start: Path | None = None, *, reviewing: bool = False) -> ConfigFiles:
    """A file named by hand is trusted. One found by searching must be what a person last accepted."""
    if named := named_file(named):
        return ConfigFiles.read(Path(named))
    start = (start or Path.cwd()).resolve()
    path = next((folder / FILE_NAME for folder in (start, *start.parents) if (folder / FILE_NAME).is_file()), None)
    if path is None:
        raise ConfigError(
            f"There is no {FILE_NAME} in {start} or above it. Run `grantline init` in your project, "
            "or name it with --config."
        )
    files = replace(ConfigFiles.read(path), named=False)
    if not reviewing and not is_accepted(files):
        raise ConfigError(
            f"{files.path} or its lock is new or has changed since it was last accepted. "
            "Read it, then run `grantline pin` to accept it."
        )
    return files


def named_file(given: str | Path | None) -> str | Path | None:
    return given or os.environ.get("GRANTLINE_CONFIG")


def state_folder(config_path: Path) -> Path:
    if named := os.environ.get("GRANTLINE_STATE_DIR"):
        return Path(named).expanduser().resolve()
    return states_folder() / _path_hash(config_path)


def states_folder() -> Path:
    """Where every configuration's state is kept by default."""
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/state"
    return Path(os.environ.get("XDG_STATE_HOME") or usual).expanduser() / "grantline"


def is_accepted(files: ConfigFiles) -> bool:
    record = _acceptance(files)
    return record.is_file() and record.read_text() == _fingerprint(files)


def accepted_at(files: ConfigFiles) -> float:
    """When a person last accepted any version of these files, or 0."""
    try:
        return _acceptance(files).stat().st_mtime
    except OSError:
        return 0


def accept(files: ConfigFiles) -> None:
    record = _acceptance(files)
    record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    replace_file(record, _fingerprint(files), 0o600)


def _acceptance(files: ConfigFiles) -> Path:
    return state_folder(files.path) / f"accepted-{_path_hash(files.path)}"


def _path_hash(config_path: Path) -> str:
    return sha256(os.fsencode(config_path)).hexdigest()[:16]


def _fingerprint(files: ConfigFiles) -> str:
    return " ".join(sha256(text.encode()).hexdigest() for text in (files.text, files.lock_text))
