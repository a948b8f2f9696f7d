"""Asks Linux what has changed in a folder, which spares a call the time to look at every file."""

import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

# Others, such as a network mount or a folder shared with a container, report no change that is made elsewhere.
_LOCAL = {"ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "f2fs", "zfs", "tmpfs", "overlay"}
_TRUSTED_SECONDS = 60  # no event tells of a write to mapped memory, or through a hard link that is made later


class Watcher:
    """The kernel queues an event before the write returns, so reading the queue at each call misses nothing."""

    def __init__(self) -> None:
        self._root: tuple[str, int, int] | None = None
        self._folders: dict[int, str] = {}
        self._trusted_until = 0.0
        self._queue: Any = None
        if sys.platform == "linux":
            from inotify_simple import INotify, flags

            self._wanted = flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | flags.CREATE | flags.DELETE
            self._wanted |= flags.MOVED_FROM | flags.MOVED_TO
            self._of_a_folder = flags.ISDIR
            with suppress(OSError):  # the account's limit is reached
                self._queue = INotify()

    @property
    def is_working(self) -> bool:
        return self._queue is not None

    def changed_files(self, root: str) -> set[str] | None:
        """Since the last call. On None, look at everything again, and `watch` each folder before its files."""
        if not self._queue:
            return None
        events, status = self._queue.read(timeout=0), os.stat(root)
        earlier, self._root = self._root, (root, status.st_dev, status.st_ino)
        if earlier == self._root and all(event.name and not event.mask & self._of_a_folder for event in events):
            return {self._folders[event.wd] + event.name for event in events}
        if not _is_local(root):
            self.close()
        return None

    def watch(self, folder: str) -> None:
        """`folder` is within the root, and is "" or ends with a slash."""
        if self._queue and self._root:
            try:
                self._folders[self._queue.add_watch(f"{self._root[0]}/{folder}", self._wanted)] = folder
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                pass  # the folder above will tell when that changes
            except OSError:
                self.close()

    def may_have_missed(self) -> bool:
        """Whether to look at each file now, for a write that no event told of."""
        if is_due := time.monotonic() >= self._trusted_until:
            self._trusted_until = time.monotonic() + _TRUSTED_SECONDS
        return is_due

    def doubt(self, after: float = 0) -> None:
        """Brings the next look at each file forward: this one failed, or a file has a second name to be written by."""
        self._trusted_until = min(self._trusted_until, time.monotonic() + after)

    def close(self) -> None:
        if self._queue:
            self._queue.close()
            self._queue = None


def stamp_of(file: str | Path) -> tuple[int, int, int] | None:
    """Changes whenever the file does. It serves for the few that lie outside the watched folders."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


def _is_local(root: str) -> bool:
    """Whether a folder, and all that is mounted within it, is on this machine's own disks or in its memory."""
    try:
        lines = os.fsdecode(Path("/proc/self/mounts").read_bytes()).split("\n")[:-1]
    except OSError:
        return False
    kinds = {os.path.join(place, ""): kind for _, place, kind, *_ in (line.split(" ") for line in lines)}
    folder = re.sub(r"[ \t\n\\]", lambda special: f"\\{ord(special[0]):03o}", os.path.join(root, ""))
    holder = max(filter(folder.startswith, kinds), key=len, default="")
    return bool(holder) and all(
        kinds[place] in _LOCAL for place in kinds if place == holder or place.startswith(folder)
    )
