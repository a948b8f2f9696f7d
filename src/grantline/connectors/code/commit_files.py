"""A commit's files, read a folder at a time, so that asking about a few does not list them all."""

import os
import re
import stat
from collections.abc import Iterator
from typing import NamedTuple

from grantline.connectors.code.commands import Git, failure


class Entry(NamedTuple):
    mode: int
    id: str


class CommitFiles:
    """Paths are from the folder that git runs in. A link or a submodule counts as a file."""

    def __init__(self, git: Git, commit: str) -> None:
        self._git, self._commit = git, commit
        self._entry = re.compile(rb"([0-7]+) ([^\0]+)\0(.{%d})" % (len(commit) // 2), re.DOTALL)
        self._folders: dict[str, dict[str, Entry]] = {}

    def get(self, path: str) -> Entry | None:
        return self._folder(path[: path.rfind("/") + 1]).get(path)

    def paths(self, within: str = "", start: str = "") -> Iterator[str]:
        """Those at or under a path, in order, from `start` on."""
        pending = [within] if self.get(within) else [within and f"{within}/"]
        while pending:
            path = pending.pop()
            if path and not path.endswith("/"):
                if path >= start:
                    yield path
            elif path >= start[: len(path)]:
                pending += sorted(self._folder(path), reverse=True)

    def ids(self) -> dict[str, str]:
        return {path: entry.id for path in self.paths() if (entry := self.get(path))}

    def _folder(self, folder: str) -> dict[str, Entry]:
        """What is directly in a folder, by whole path. A folder's path is empty or ends with a slash."""
        reached = ""
        for name in () if folder in self._folders else folder.split("/"):
            if reached not in self._folders:
                self._folders[reached] = self._read(reached)
            if not self._folders[reached]:
                return {}
            reached += f"{name}/"
        return self._folders[folder]

    def _read(self, folder: str) -> dict[str, Entry]:
        if folder:
            if not (entry := self._folders[folder[: folder.rfind("/", 0, -1) + 1]].get(folder)):
                return {}
            tree = self._git.contents(entry.id, folder)
        elif not (tree := self._git.contents(f"{self._commit}:./")) and self._git.contents(f"{self._commit}:"):
            self._git.run("ls-tree", self._commit)  # fails if the folder is there, and a partial clone lacks it
            return {}  # the commit is older than the folder
        if not tree:
            raise failure("cat-file")
        entries = (
            (os.fsdecode(name), Entry(int(mode, 8), id.hex())) for mode, name, id in self._entry.findall(tree[1])
        )
        return {folder + name + "/" * stat.S_ISDIR(entry.mode): entry for name, entry in entries}
