"""What lasts from one call to the next, while the files that it rests on are unchanged. Each call looks at those."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from grantline.connectors.code.commands import Git, Reader, names
from grantline.connectors.code.watcher import stamp_of

# A running git reads each ref and object anew, but these only once, or as its own coarser check allows.
_READ_ONCE = ("config", "shallow", "info/grafts", "packed-refs", "reftable/tables.list", "objects/pack")
_MAX_BYTES_READ = 8 << 20  # git holds on to the memory that it needed
_CHECKSUM_BYTES = 20


class KeptReader:
    """Starting git takes longer than most reads do, so one reader waits for the next call."""

    def __init__(self) -> None:
        self._waiting: tuple[object, Reader] | None = None
        self._lock = threading.Lock()

    @contextmanager
    def lent_to(self, git: Git, root: str, common_dir: str) -> Iterator[None]:
        """`root` is the real folder that git runs in. It changes when a link on the way to it is moved."""
        stamps = root, [stamp_of(f"{common_dir}/{name}") for name in _READ_ONCE]
        if waiting := self._swap(None):
            git.adopt(waiting[1])
            if waiting[0] != stamps:
                git.end_reader()
        try:
            yield
        finally:
            if (reader := git.release_reader(_MAX_BYTES_READ)) and (other := self._swap((stamps, reader))):
                git.adopt(other[1])  # to end with this call

    def close(self) -> None:
        if waiting := self._swap(None):
            waiting[1].end()

    def _swap(self, new: tuple[object, Reader] | None) -> tuple[object, Reader] | None:
        with self._lock:
            old, self._waiting = self._waiting, new
        return old


class Tracked(NamedTuple):
    in_order: list[str]
    all: frozenset[str]


class KeptIndex:
    """The paths in git's index, from the folder that git runs in."""

    def __init__(self) -> None:
        self._known: tuple[object, Tracked] | None = None

    def read(self, git: Git, root: str, git_dir: str) -> Tracked:
        state, known = _index_state(f"{git_dir}/index"), self._known
        if not known or known[0] != (root, state) or state is None:
            paths = sorted(dict.fromkeys(names(git.run("ls-files", "-z"))))  # one in conflict is listed for each side
            known = self._known = (root, state), Tracked(paths, frozenset(paths))
        return known[1]


def _index_state(path: str) -> object:
    """With the checksum that ends it, since a file system's times may be coarse or out of date."""
    try:
        with open(path, "rb", buffering=0) as index:
            index.seek(-_CHECKSUM_BYTES, os.SEEK_END)
            return stamp_of(path), index.read()
    except OSError:
        return None
