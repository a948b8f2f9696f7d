"""The files of the work tree, and which of any commit's git now ignores."""

import hashlib
import os
import stat
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from grantline.connectors.code.commands import Git, literal, names
from grantline.connectors.code.commit_files import CommitFiles
from grantline.connectors.code.kept import Tracked
from grantline.connectors.code.screen import Screen
from grantline.connectors.code.snapshots import File, Revision, Snapshot, missing, read_blob
from grantline.contract.errors import CallError
from grantline.guards.paths import Confinement

UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


def is_blob(data: bytes, id: str) -> bool:
    algorithm = "sha1" if len(id) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() == id


class WorkTree(Snapshot):
    """Tracked files, and untracked ones that are not ignored."""

    def __init__(self, git: Git, paths: Confinement, screen: Screen, read_index: Callable[[], Tracked]) -> None:
        super().__init__(git, paths)
        self.screen, self._read_index = screen, read_index
        self._listings: dict[str, list[str]] = {}
        self._real_folders = {"": True}
        self._ignored: dict[str, bool] = {}

    @cached_property
    def revision(self) -> Revision | None:
        return Revision.named(self.git, "HEAD")

    def read(self, file: File) -> bytes:
        data = self.paths.read(file.target)
        if self.screen.withholds(file.target, lambda: data):  # it may have been given a scope since it was listed
            raise missing(file.path)
        return data

    def sizes(self, files: Sequence[File]) -> list[int]:
        return [file.size or 0 for file in files]

    def lacks(self, files: Iterable[File]) -> bool:
        return not all(self._committed(file.target) for file in files)

    def differs(self, file: File, data: bytes) -> bool:
        return self._differs(file.target, data)

    def modified(self, paths: Iterable[str]) -> bool:
        """Whether any of these visible files has been changed, added or deleted since the last commit."""
        with suppress(CallError):
            return any(
                self._differs(path, self.read(file)) if (file := self.regular(path)) else self._committed(path)
                for path in paths
            )
        return True

    def as_committed(self, path: str, data: bytes, earlier: bytes) -> bytes:
        """A file's bytes, less the carriage returns that git added at checkout and would take away again."""
        if b"\r\n" not in data or b"\r\n" in earlier:
            return data
        self.git.disable_filters()
        converted = self.git.run("hash-object", "--stdin", f"--path={path}", input=data)
        return data if converted == self.git.run("hash-object", "--stdin", input=data) else data.replace(b"\r\n", b"\n")

    def ignores(self, path: str) -> bool:
        """Whether today's rules ignore a path from any commit. As in git, a tracked file is never ignored."""
        if path in self._tracked.all:
            return False
        if path not in self._ignored:
            # git refuses to judge a path that now runs through a link, so the link answers for it.
            self._ignored[path] = self.git.rules_ignore(self._up_to_link(path))
        return self._ignored[path]

    def visible(self, paths: Iterable[str]) -> set[str]:
        """Which of these paths, from any commit, may be seen."""
        return set(filter(self.shows, paths))

    def shows(self, path: str, blob: str | None = None) -> bool:
        return not (self.paths.hides(path) or self.ignores(path) or self.withholds(path, blob))

    def withholds(self, path: str, blob: str | None = None) -> bool:
        """Whether a file has a scope that the caller lacks: as it is today, or in the version that a blob holds."""
        if not self.screen.covers(path):
            return False
        if self._withholds_blob(path, blob):
            return True
        if not (file := self._regular(path)):  # as in a sparse checkout
            return self._withholds_blob(path, self._committed(path))
        return self.screen.withholds(path, lambda: self.paths.read(path), file if file.is_settled else None)

    def withheld_at(self, commit: str, paths: Iterable[str]) -> set[str]:
        """Which of these were out of the caller's scopes after a commit, or before it if it deleted them."""
        undecided, withheld = set(filter(self.screen.covers, paths)), set[str]()
        for ref in (commit, f"{commit}^"):
            if undecided and (revision := Revision.named(self.git, ref)):
                files = CommitFiles(self.git, revision.id)
                blobs = {path: entry.id for path in undecided if (entry := files.get(path))}
                withheld |= {path for path, blob in blobs.items() if self.withholds(path, blob)}
                undecided -= blobs.keys()
        return withheld

    def listed(self, within: str, start: str = "") -> Iterator[str]:
        untracked = self._untracked(within)  # first, or a file that is staged meanwhile would be in neither list
        paths = sorted(_under(self._tracked.in_order, within) + list(set(untracked) - self._tracked.all))
        return iter(paths[bisect_left(paths, start) :])

    def has(self, path: str) -> bool:
        return path in self._tracked.all or path in self._untracked(path)

    def regular(self, path: str) -> File | None:
        file = self._regular(path)
        return None if file and self.withholds(path) else file

    def _withholds_blob(self, path: str, blob: str | None) -> bool:
        return blob is not None and self.screen.withholds(path, lambda: read_blob(self.git, blob, path), blob)

    def _regular(self, path: str) -> File | None:
        try:
            status = os.lstat(f"{self.paths.root}/{path}")
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode) or not self._is_real(path.rpartition("/")[0]):
            return None
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return File(path, path, stamp, status.st_mtime, status.st_size, status.st_nlink)

    def _committed(self, path: str) -> str | None:
        """The id of the file's bytes in the last commit, if that has the file."""
        entry = self._last_commit and self._last_commit.get(path)
        return entry.id if entry else None

    def _differs(self, path: str, data: bytes) -> bool:
        if not (blob := self._committed(path)):
            return True
        if is_blob(data, blob):
            return False
        converted = data.replace(b"\r\n", b"\n")
        return not is_blob(converted, blob) or self.as_committed(path, data, converted) != converted

    @cached_property
    def _last_commit(self) -> CommitFiles | None:
        return self.revision and CommitFiles(self.git, self.revision.id)

    @cached_property
    def _tracked(self) -> Tracked:
        return self._read_index()

    def _untracked(self, path: str) -> list[str]:
        """git is asked about one path. If a call needs a second, one listing of everything serves all the rest."""
        if path not in self._listings and "" not in self._listings:
            asked = "" if self._listings else path
            self._listings[asked] = sorted(names(self.git.run(*UNTRACKED, *literal(asked))))
        return self._listings[path] if path in self._listings else _under(self._listings[""], path)

    def _resolve(self, path: str) -> str:
        return self.paths.resolve(path)

    def _is_real(self, folder: str) -> bool:
        """Whether a folder is reached through no link."""
        if (real := self._real_folders.get(folder)) is None:
            real = self._is_real(folder.rpartition("/")[0]) and not os.path.islink(f"{self.paths.root}/{folder}")
            self._real_folders[folder] = real
        return real

    def _up_to_link(self, path: str) -> str:
        while not self._is_real(folder := path.rpartition("/")[0]):
            path = folder
        return path


def _under(paths: list[str], path: str) -> list[str]:
    """The part of a sorted list that is at or under a path."""
    if not path:
        return paths
    at = bisect_left(paths, path)
    itself = [path] if paths[at : at + 1] == [path] else []
    return itself + paths[bisect_left(paths, f"{path}/") : bisect_left(paths, f"{path}0")]  # "0" follows "/"
