"""The files of one commit."""

import os
import posixpath
import stat
from collections.abc import Iterator, Sequence
from itertools import accumulate, filterfalse

from grantline.connectors.code.commit_files import CommitFiles
from grantline.connectors.code.snapshots import File, Revision, Snapshot, read_blob
from grantline.connectors.code.work_tree import WorkTree
from grantline.contract.errors import CallError
from grantline.guards.paths import shown

_MAX_LINKS = 16


class Tree(Snapshot):
    """The files of one commit, under today's rules."""

    def __init__(self, revision: Revision, work_tree: WorkTree) -> None:
        super().__init__(work_tree.git, work_tree.paths)
        self._revision, self._work_tree = revision, work_tree
        self._files = CommitFiles(self.git, revision.id)

    @property
    def revision(self) -> Revision:
        return self._revision

    def read(self, file: File) -> bytes:
        return read_blob(self.git, str(file.stamp), file.path)

    def sizes(self, files: Sequence[File]) -> list[int]:
        return self.git.sizes([str(file.stamp) for file in files])

    def listed(self, within: str, start: str = "") -> Iterator[str]:
        return filterfalse(self._work_tree.ignores, self._files.paths(within, start))

    def has(self, path: str) -> bool:
        return bool(self._files.get(path)) and not self._work_tree.ignores(path)

    def regular(self, path: str) -> File | None:
        entry = self._files.get(path)
        if not entry or not stat.S_ISREG(entry.mode) or self._work_tree.withholds(path, entry.id):
            return None
        return File(path, path, entry.id, self._revision.time)

    def _resolve(self, path: str) -> str:
        target = path
        for _ in range(_MAX_LINKS):
            if not (found := self._first_link(target)):
                return target
            link, blob = found
            written = os.fsdecode(read_blob(self.git, blob, link))
            target = posixpath.normpath(posixpath.join(posixpath.dirname(link), written) + target[len(link) :])
            if target.startswith("/") or target.partition("/")[0] == "..":
                break
        raise CallError("denied", f"`{shown(path)}` leads outside the resource.")

    def _first_link(self, path: str) -> tuple[str, str] | None:
        """On the way to a path: its own path, and the id of what it says."""
        for reached in accumulate(path.split("/"), posixpath.join):
            if (entry := self._files.get(reached)) and stat.S_ISLNK(entry.mode):
                return reached, entry.id
        return None
