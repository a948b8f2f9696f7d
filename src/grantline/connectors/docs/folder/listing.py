"""Which files of a folder are documents, and whether any may have changed."""

import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from grantline.connectors.code.watcher import Watcher
from grantline.connectors.docs.folder.document import Stamp
from grantline.connectors.docs.folder.settings import is_passed_over
from grantline.contract.errors import CallError
from grantline.guards.paths import Confinement

# Ignore rules may be kept outside the folder, so it is also walked now and then, for a two-hundredth of the time.
_REST_PER_WALK = 200


class File(NamedTuple):
    target: str
    """The path itself, unless that is a link."""
    stamp: Stamp


class Listing:
    def __init__(self, suffixes: tuple[str, ...]) -> None:
        self._suffixes = suffixes
        self._watcher = Watcher()
        self._has_links = False
        self.files: dict[str, File] = {}
        self.closed_folders: list[str] = []
        """Those that this account may not list."""

    def update(self, paths: Confinement, ignored: Callable[[], set[str]]) -> bool:
        """False if nothing can have changed. `ignored` gives files, and folders with a last slash."""
        if not os.path.isdir(paths.root) or not os.access(paths.root, os.R_OK | os.X_OK):
            raise CallError("source_unavailable", "The resource's `path` is not a folder that Grantline may read.")
        changed = self._watcher.changed_files(paths.root)
        if not self._watcher.may_have_missed() and changed is not None:
            if not self._has_links:
                changed = {path for path in changed if path.lower().endswith((*self._suffixes, ".gitignore"))}
            if not changed:
                return False
            if not self._has_links and all(path in self.files and self._add(paths, path) for path in changed):
                return True
        started = time.monotonic()
        try:
            self._walk(paths, ignored())
        except BaseException:
            self._watcher.doubt()
            raise
        self._watcher.doubt(after=(time.monotonic() - started) * _REST_PER_WALK)
        return True

    def close(self) -> None:
        self._watcher.close()

    def _walk(self, paths: Confinement, ignored: set[str]) -> None:
        self.files, self.closed_folders, self._has_links = {}, [], False
        folders = [""]
        for folder in folders:
            try:
                with os.scandir(f"{paths.root}/{folder}") as entries:
                    self._watcher.watch(folder)  # before it is read, so that nothing falls between
                    for entry in entries:
                        path = folder + entry.name
                        if is_passed_over(entry.name) or path in ignored or f"{path}/" in ignored:
                            continue
                        if entry.is_dir(follow_symlinks=False):
                            with suppress(CallError):
                                paths.resolve(path)  # which refuses a hidden one
                                folders.append(f"{path}/")
                        elif path.lower().endswith(self._suffixes) and not paths.hides(path):
                            self._add(paths, path, self._target(paths, path, ignored) if entry.is_symlink() else path)
            except PermissionError:
                if not paths.hides(folder.rstrip("/")):
                    self.closed_folders.append(folder)
            except (FileNotFoundError, NotADirectoryError):
                continue

    def _target(self, paths: Confinement, link: str, ignored: set[str]) -> str:
        """Where a link leads; the link itself, which is no regular file, if that is out of sight."""
        self._has_links = True
        with suppress(CallError):
            target = paths.resolve(link)
            is_alike = os.path.splitext(target)[1] == os.path.splitext(link)[1]  # or its scope would go unread
            if is_alike and not paths.hides(target) and not any(map(target.startswith, ignored)):
                return target
        return link

    def _add(self, paths: Confinement, path: str, target: str = "") -> bool:
        try:
            status = os.lstat(f"{paths.root}/{target or path}")
        except OSError:
            return False
        if regular := stat.S_ISREG(status.st_mode):
            stamp = Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            self.files[path] = File(target or path, stamp)
            if status.st_nlink > 1:  # it can be written through a name that is not watched
                self._watcher.doubt()
        return regular
