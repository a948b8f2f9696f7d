"""Recent links of the chain, kept outside the database. The chain alone cannot show that its tail was cut."""

import asyncio
import logging
import os
import re
import socket
import time
from collections.abc import Iterable, Iterator
from hashlib import sha256
from itertools import chain
from pathlib import Path

from grantline.config.saving import replace_file
from grantline.contract.times import timestamp

Checkpoint = tuple[int, str, bytes]
"""A record's number, the start of its MAC, and the whole line."""

INTERVAL_SECONDS = 1
_LINE = re.compile(rb"(\d{1,18})-([0-9a-f]+) \S+\n")

log = logging.getLogger(__name__)


class Checkpoints:
    """A line is an `audit_ref`, which only the key's holder can make. None is ever replaced, so a cut stays visible."""

    def __init__(self, folder: Path, project: str) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder, self._name = folder, sha256(project.encode()).hexdigest()[:16]
        # A file for each machine, since appends from several would overwrite each other on a network volume.
        self.path = folder / f"{self._name}.{sha256(socket.gethostname().encode()).hexdigest()[:8]}.log"
        self._latest: str | None = None
        self._timer: asyncio.TimerHandle | None = None

    def note(self, audit_ref: str) -> None:
        self._latest = audit_ref
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(INTERVAL_SECONDS, self.flush)

    def flush(self) -> None:
        if self._timer and self._latest:
            self._timer.cancel()
            self._timer = None
            try:
                self.append(self._latest)
            except OSError as error:
                log.error("Cannot write a checkpoint to %s: %s", self.path, error.strerror)

    def append(self, audit_ref: str) -> None:
        with open(self.path, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"{audit_ref} {timestamp(time.time())}\n")

    def files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self._name}*.log"))

    def lines(self) -> Iterator[Checkpoint]:
        """Those written by now, however much later they are read. There may be one for each second of years."""
        return chain.from_iterable([_lines(path, path.stat().st_size) for path in self.files()])

    def take(self, lines: Iterable[bytes]) -> Path:
        """Adds another folder's lines, as a file that is named for what it holds."""
        text = b"".join(lines)
        path = self.folder / f"{self._name}.{sha256(text).hexdigest()[:16]}.log"
        replace_file(path, text.decode(), 0o600)
        return path

    def set_aside_after(self, seq: int) -> None:
        """After a restore. The old files stay, under other names, as the evidence of what was lost."""
        old, kept = self.files(), self.take(line for number, _, line in self.lines() if number <= seq)
        for path in old:
            if path != kept:
                path.rename(f"{path}.before-restore-{int(time.time())}")


def _lines(path: Path, size: int) -> Iterator[Checkpoint]:
    with path.open("rb") as file:
        for line in file:
            if (size := size - len(line)) < 0:
                return
            if found := _LINE.fullmatch(line):
                yield int(found[1]), found[2].decode(), line
