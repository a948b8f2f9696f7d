"""The files of one commit."""

import os
import posixpath
from collections.abc import Sequence

from grantline.connectors.code.commands import entry_id
from grantline.connectors.code.snapshots import LINK, SUBMODULE, File, Revision, Snapshot, read_blob, under
from grantline.connectors.code.work_tree import TRACKED, WorkTree
from grantline.contract.errors import CallError
from grantline.guards.paths import shown

_MAX_LINKS = 16


class Tree(Snapshot):
    """The files of one commit, under today's rules."""

    def __init__(self, revision: Revision, work_tree: WorkTree) -> None:
        super().__init__(work_tree.git, work_tree.paths)
        self._revision, self._work_tree = revision, work_tree
        self._entries: dict[str, str] = {}
        self._listings: dict[str, list[str]] = {}

    @property
    def revision(self) -> Revision:
        return self._revision

    def read(self, file: File) -> bytes:
        return read_blob(self.git, str(file.stamp), file.path)

    def sizes(self, files: Sequence[File]) -> list[int]:
        return self.git.sizes([str(file.stamp) for file in files])

    def listed(self, path: str) -> list[str]:
        if "" in self._listings:
            return under(self._listings[""], path)
        if path not in self._listings:
            if not path:
                self.git.start_early(TRACKED)
            self._entries |= (entries := self.git.tree(self._revision.id, path))
            ignored = self._work_tree.ignored(entries)
            self._listings[path] = sorted(name for name in entries if name not in ignored)
        return self._listings[path]

    def regular(self, path: str) -> File | None:
        about = self._entries[path]
        return None if about.startswith((LINK, SUBMODULE)) else File(path, path, entry_id(about), self._revision.time)

    def _resolve(self, path: str) -> str:
        if self.listed(path) == [path] and not self._is_link(path):
            return path
        self.listed("")
        target = path
        for _ in range(_MAX_LINKS):
            parts = target.split("/")
            prefixes = ("/".join(parts[:count]) for count in range(1, len(parts) + 1))
            if not (link := next(filter(self._is_link, prefixes), None)):
                return target
            written = os.fsdecode(read_blob(self.git, entry_id(self._entries[link]), link))
            target = posixpath.normpath(posixpath.join(posixpath.dirname(link), written) + target[len(link) :])
            if target.startswith("/") or target.partition("/")[0] == "..":
                break
        raise CallError("denied", f"`{shown(path)}` leads outside the resource.")

    def _is_link(self, path: str) -> bool:
        return self._entries.get(path, "").startswith(LINK)
