"""The files of the work tree, and which of any commit's git now ignores."""

import hashlib
import os
import stat
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from grantline.connectors.code.commands import READER, Git, literal, names
from grantline.connectors.code.snapshots import File, Revision, Snapshot, under
from grantline.contract.errors import CallError
from grantline.guards.paths import Confinement

TRACKED = ("ls-files", "-z")
CHECK_IGNORE = ("check-ignore", "--no-index", "-z", "--stdin")
_FEW_PATHS = 200  # fewer are quicker to test against the ignore rules than the index is to list


def is_blob(data: bytes, id: str) -> bool:
    algorithm = "sha1" if len(id) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() == id


class WorkTree(Snapshot):
    """Tracked files, and untracked ones that are not ignored."""

    def __init__(self, git: Git, paths: Confinement) -> None:
        super().__init__(git, paths)
        self._listings: dict[str, list[str]] = {}
        self._real_folders = {"": True}
        self._blobs: dict[str, str | None] = {}

    @cached_property
    def revision(self) -> Revision | None:
        return Revision.named(self.git, "HEAD")

    def read(self, file: File) -> bytes:
        return self.paths.read(file.target)

    def sizes(self, files: Sequence[File]) -> list[int]:
        return [file.size or 0 for file in files]

    def lacks(self, files: Iterable[File]) -> bool:
        paths = [file.target for file in files]
        return not all(map(self._committed(paths).get, paths))

    def differs(self, file: File, data: bytes) -> bool:
        return self._differs(file.target, data, self._committed([file.target]).get(file.target))

    def modified(self, paths: Collection[str]) -> bool:
        """Whether any of these visible files has been changed, added or deleted since the last commit."""
        committed = self._committed(paths)
        with suppress(CallError):
            return any(
                self._differs(path, self.read(file), committed.get(path))
                if (file := self.regular(path))
                else committed[path]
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

    def ignored(self, paths: Collection[str]) -> set[str]:
        """Which of these paths, from any commit, today's rules ignore. As in git, a tracked file is never ignored."""
        if len(paths) > _FEW_PATHS:
            paths = set(paths) - self._tracked
        # git refuses to judge a path that now runs through a link, so the link answers for it.
        asked = {path: f"./{self._up_to_link(path)}" for path in paths}
        if not asked:
            return set()
        question = os.fsencode("".join(f"{path}\0" for path in set(asked.values())))
        answer = set(names(self.git.run(*CHECK_IGNORE, input=question, accept=(0, 1))))
        return {path for path, spelling in asked.items() if spelling in answer and path not in self._tracked}

    def visible(self, paths: Iterable[str]) -> set[str]:
        """Which of these paths, from any commit, may be seen."""
        allowed = {path for path in paths if not self.paths.hides(path)}
        return allowed - self.ignored(allowed)

    def regular(self, path: str) -> File | None:
        try:
            status = os.lstat(f"{self.paths.root}/{path}")
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode) or not self._is_real(path.rpartition("/")[0]):
            return None
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return File(path, path, stamp, status.st_mtime, status.st_size, status.st_nlink)

    def _committed(self, paths: Collection[str]) -> dict[str, str | None]:
        """The commit's blob, if it has one, for each of these paths and those asked before."""
        if new := dict.fromkeys(path for path in paths if path not in self._blobs):
            self._blobs |= new | (self.git.entries(self.revision.id, new) if self.revision else {})
        return self._blobs

    def _differs(self, path: str, data: bytes, blob: str | None) -> bool:
        if not blob:
            return True
        if is_blob(data, blob):
            return False
        converted = data.replace(b"\r\n", b"\n")
        return not is_blob(converted, blob) or self.as_committed(path, data, converted) != converted

    @cached_property
    def _tracked(self) -> set[str]:
        return set(names(self.git.run(*TRACKED)))

    def listed(self, path: str) -> list[str]:
        if "" in self._listings:
            return under(self._listings[""], path)
        listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", *literal(path))
        if "revision" not in vars(self):  # every answer names it
            self.git.start_early(listing, READER)
        output = self.git.run(*listing)
        self._listings[path] = sorted(dict.fromkeys(names(output)))  # a file in conflict is listed for each side
        return self._listings[path]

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
