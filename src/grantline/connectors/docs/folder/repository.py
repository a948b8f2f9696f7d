"""What git says of a folder, if git keeps it: its commit, what it ignores, and which files are as committed."""

import os
import shutil
from collections.abc import Callable
from itertools import pairwise

from grantline.connectors.code.commands import Git, names
from grantline.connectors.code.commit_files import CommitFiles
from grantline.connectors.code.watcher import stamp_of
from grantline.connectors.code.work_tree import is_blob
from grantline.contract.errors import CallError


def is_in_git(git: Git) -> bool:
    """A folder that its repository ignores as a whole, such as a built site, counts as outside git."""
    if not shutil.which("git") or git.run("rev-parse", "--is-inside-work-tree", accept=(0, 128)) != b"true\n":
        return False
    return not git.run("check-ignore", "--no-index", "./", accept=(0, 1, 128)) or bool(git.run("ls-files", "-z"))


def ignored(git: Git) -> set[str]:
    """Less a folder that git names only because all that is now in it is ignored: a document may be put there."""
    listed = sorted(names(git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")))
    return set(listed) - {path for path, after in pairwise(listed) if path.endswith("/") and after.startswith(path)}


def is_committed(data: bytes, blob: str | None) -> bool:
    """git may have added carriage returns at checkout."""
    return blob is not None and (is_blob(data, blob) or is_blob(data.replace(b"\r\n", b"\n"), blob))


class Head:
    """The current commit. It is asked for again only when one of the files that define it has changed."""

    def __init__(self, git: Git) -> None:
        branch = os.fsdecode(git.run("symbolic-ref", "-q", "HEAD", accept=(0, 1))).strip()
        places = ("HEAD", branch or "HEAD", "packed-refs", "reftable/tables.list")
        asked = (word for place in places for word in ("--git-path", place))
        self._files = os.fsdecode(git.run("rev-parse", "--path-format=absolute", *asked)).split("\n")[:-1]
        self._stamps = self._stamped()
        self.commit = git.run("rev-parse", "-q", "--verify", "HEAD^{commit}", accept=(0, 1)).decode().strip()
        self.blobs = CommitFiles(git, self.commit).ids() if self.commit else {}
        self._versions: dict[str, tuple[object, str]] = {}

    @property
    def has_moved(self) -> bool:
        return self._stamps != self._stamped()

    def version(self, path: str, stamp: object, read: Callable[[str], bytes]) -> str:
        """The commit, with `-dirty` unless the file is as it was committed."""
        if (known := self._versions.get(path)) is None or known[0] != stamp or stamp is None:
            try:
                clean = path in self.blobs and is_committed(read(path), self.blobs[path])
            except CallError:
                clean = False
            known = self._versions[path] = stamp, self.commit if clean else f"{self.commit}-dirty"
        return known[1]

    def _stamped(self) -> list[object]:
        return list(map(stamp_of, self._files))
