"""The files that may be seen, in the work tree or at a commit. Every capability gets its files from here."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from grantline.connectors.code.commands import Git
from grantline.connectors.turns import give_way
from grantline.contract.errors import CallError, did_you_mean
from grantline.guards.paths import Confinement, shown

_MAX_SUGGESTIONS = 500
_SETTLE_SECONDS = 2
_COMMIT_TIME = re.compile(rb"^committer .* (\d+) [-+]\d+$", re.MULTILINE)


class Revision(NamedTuple):
    id: str
    time: int | None

    @classmethod
    def named(cls, git: Git, ref: str) -> "Revision | None":
        if not (found := git.contents(f"{ref}^{{commit}}")):
            return None
        committed = _COMMIT_TIME.search(found[1])
        return cls(found[0], int(committed[1]) if committed else None)


class Scope(NamedTuple):
    """One file or folder, or what a glob matches; by default, everything."""

    path: str = ""
    glob: Callable[[str], bool] | None = None

    def covers(self, path: str) -> bool:
        return self.glob(path) if self.glob else not self.path or f"{path}/".startswith(f"{self.path}/")


EVERYTHING = Scope()


class File(NamedTuple):
    path: str
    target: str
    """Where its bytes are: the path itself, unless that is a link."""
    stamp: Hashable
    """Changes whenever its bytes do."""
    time: float | None
    size: int | None = None
    hard_links: int = 1

    @property
    def is_settled(self) -> bool:
        """Whether its stamp can be trusted. File times can be coarse, so a new file may change again unseen."""
        return isinstance(self.stamp, str) or time.time() - (self.time or 0) > _SETTLE_SECONDS


def missing(path: str, suggestion: str = "") -> CallError:
    cause = f"`{shown(path)}` does not exist, is ignored by git, or is in a submodule."
    return CallError("not_found", cause + (suggestion or " Try code.list_files."))


def read_blob(git: Git, id: str, path: str) -> bytes:
    if found := git.contents(id, path):
        return found[1]
    raise CallError("source_unavailable", f"This clone lacks `{shown(path)}` at that commit. Fetch it with git.")


class Snapshot(ABC):
    def __init__(self, git: Git, paths: Confinement) -> None:
        self.git, self.paths = git, paths

    @property
    @abstractmethod
    def revision(self) -> Revision | None:
        """The commit, or for the work tree its HEAD; None before the first commit."""

    @abstractmethod
    def read(self, file: File) -> bytes: ...

    @abstractmethod
    def sizes(self, files: Sequence[File]) -> list[int]: ...

    @abstractmethod
    def listed(self, within: str, start: str = "") -> Iterator[str]:
        """What git has at or under a path and does not ignore, in order, from `start` on."""

    @abstractmethod
    def has(self, path: str) -> bool:
        """Whether that very path would be listed."""

    @abstractmethod
    def regular(self, path: str) -> File | None:
        """The file at a path that is known to be visible, unless it is gone, out of scope or not a regular file."""

    @abstractmethod
    def _resolve(self, path: str) -> str:
        """Where a path leads through any links."""

    def lacks(self, files: Iterable[File]) -> bool:
        """Whether any of these files is not in the commit."""
        return False

    def differs(self, file: File, data: bytes) -> bool:
        """Whether the commit has other bytes for a file than these, or none."""
        return False

    def version(self, dirty: bool = False) -> str | None:
        return self.revision and self.revision.id + ("-dirty" if dirty else "")

    def files(self, scope: Scope = EVERYTHING, start: str = "") -> Iterator[File]:
        """The visible files in order of name, from `start` on."""
        within, found = scope.path, False
        first = next(self.listed(within), None) if within else None
        if within and (not first or (first == within and not self.regular(within))):
            with suppress(CallError):
                within = self._resolve(within)
        for path in self.listed(within, start):
            self.git.stop_if_cancelled()
            give_way()
            if (not scope.glob or scope.glob(path)) and (file := self._visible(path)):
                found = True
                yield file
        if scope.path and not found and not start:
            raise missing(scope.path)

    def find(self, path: str) -> File:
        """The visible file at a path, through any links."""
        target = self._resolve(path)
        if self.paths.hides(path) or self.paths.hides(target):
            raise CallError("denied", f"`{shown(path)}` is not a file that this resource shows to you.")
        if self.has(target) and (file := self.regular(target)):
            return file._replace(path=path)
        if any(each != target and self._visible(each) for each in self.listed(target)):
            raise CallError(
                "invalid_arguments", f"`{shown(path) or '.'}` is a folder. code.list_files gives its files."
            )
        raise missing(path, self._suggest(path))

    def _suggest(self, path: str) -> str:
        folder, _, name = path.lower().rpartition("/")
        parts = ((each, each.lower().rpartition("/")) for each in self.listed(""))
        near = (each for each, (its_folder, _, its_name) in parts if its_folder == folder or its_name == name)
        visible = (each for each in islice(near, _MAX_SUGGESTIONS) if not self.paths.hides(each) and self.regular(each))
        return did_you_mean(shown(path), map(shown, visible))

    def _visible(self, listed: str) -> File | None:
        return None if self.paths.hides(listed) else self.regular(listed) or self._follow(listed)

    def _follow(self, link: str) -> File | None:
        with suppress(CallError):
            target = self._resolve(link)
            if not self.paths.hides(target) and self.has(target) and (file := self.regular(target)):
                return file._replace(path=link)
        return None
