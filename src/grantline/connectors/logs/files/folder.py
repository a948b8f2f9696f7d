"""A folder of log files, as a source of entries."""

import asyncio
import os
import re
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

from grantline.config.settings import zone_named
from grantline.connectors.api import Call, Context, Finding
from grantline.connectors.logs.entries import Entry, Remainder, Take, Wanted, no_entry
from grantline.connectors.logs.files.content import Content, Reading
from grantline.connectors.logs.files.gzipped import Damaged, Indexes
from grantline.connectors.logs.files.merge import Merge
from grantline.connectors.logs.files.reader import Reader, problem
from grantline.connectors.logs.files.settings import LogFilesSettings, with_rotations
from grantline.contract.errors import CallError
from grantline.guards.paths import Confinement, matcher, shown

T = TypeVar("T")

MAX_FILES = 10_000
_ID = re.compile(r"(.+):([0-9a-f]{1,12}):([0-9a-f]{8})", re.DOTALL)
_NO_FILES = "No log file is there yet. Check the resource's `path` and `include`."


class LogFolder:
    def __init__(self, settings: LogFilesSettings, context: Context) -> None:
        self.zone = zone_named(settings.timezone)
        self._settings, self._context, self._indexes = settings, context, Indexes()

    async def scan(self, wanted: Wanted, take: Take, position: Any, call: Call) -> Remainder:
        def work(readers: list[Reader], notes: list[str]) -> Remainder:
            chosen = _chosen(readers, wanted.origin) if wanted.origin else readers
            rest = Merge(chosen, wanted, position).run(take)
            return Remainder(rest.position, [*rest.notes, *notes] if readers else [*notes, _NO_FILES])

        return await self._with_files(work, call)

    async def around(self, id: str, before: int, after: int, call: Call) -> tuple[list[Entry], int]:
        if not (parts := _ID.fullmatch(id)):
            raise no_entry()
        name, offset, checksum = parts.groups()

        def work(readers: list[Reader], notes: list[str]) -> tuple[list[Entry], int]:
            failure = no_entry()
            # Since the search, the file may have been rotated to another name.
            for reader in sorted(readers, key=lambda reader: reader.content.name != name):
                try:
                    found = reader.around(int(offset, 16), before, after)
                except (Damaged, CallError) as error:
                    if reader.content.name == name:
                        failure = CallError("source_unavailable", problem(reader, error))
                    continue
                finally:
                    reader.content.close()
                if found:
                    entries, at = found
                    if entries[at].id.endswith(checksum):
                        return found
            raise failure

        return await self._with_files(work, call)

    async def check(self, call: Call) -> list[Finding]:
        def work(readers: list[Reader], notes: list[str]) -> list[Finding]:
            for reader in readers[:100]:
                try:
                    if reader.content.size and not reader.blocks.timed:
                        notes.append(f"`{reader.content.name}` has no dates that can be read. Log the year first.")
                except (Damaged, CallError) as error:
                    notes.append(problem(reader, error))
                reader.content.close()
            return [Finding("warning", note) for note in (notes if readers else [*notes, _NO_FILES])]

        return await self._with_files(work, call)

    async def _with_files(self, work: Callable[[list[Reader], list[str]], T], call: Call) -> T:
        """Runs in a thread, which stops at its next block once the call is cancelled."""
        gone = threading.Event()

        def stop_if_cancelled() -> None:
            if gone.is_set():
                raise asyncio.CancelledError

        def run() -> T:
            root, globs = self._settings.place()
            reading = Reading(
                paths=Confinement(root, protected=self._context.protected, only=self._context.objects),
                redactor=call.redactor,
                zone=self.zone,
                encoding=self._settings.encoding,
                indexes=self._indexes,
                stop_if_cancelled=stop_if_cancelled,
            )
            notes: list[str] = []
            files = sorted(_listed(reading, globs, notes).items(), key=lambda file: (-file[1].st_mtime, file[0]))
            readers = [Reader(Content(path, status, reading)) for path, status in files]
            try:
                return work(readers, notes)
            finally:
                for reader in readers:
                    reader.content.close()

        try:
            return await asyncio.to_thread(run)
        finally:
            gone.set()


def _listed(reading: Reading, globs: tuple[str, ...], notes: list[str]) -> dict[str, os.stat_result]:
    paths, is_log, files = reading.paths, matcher(globs), {}
    for path, is_link in _walk(reading, globs, notes):
        if not is_log(path) or paths.hides(path):
            continue
        try:
            target = paths.resolve(path) if is_link else path
        except CallError as error:
            notes.append(f"Not searched: {error.message}")
            continue
        with suppress(OSError):
            status = os.stat(os.path.join(paths.root, target))
            if stat.S_ISREG(status.st_mode) and not paths.hides(target):
                files[target] = status
        if len(files) > MAX_FILES:
            raise CallError("too_large", f"There are over {MAX_FILES:,} log files. Narrow `path` or `include`.")
    return files


def _walk(reading: Reading, globs: tuple[str, ...], notes: list[str]) -> Iterator[tuple[str, bool]]:
    """Each name that is not a folder, and whether it is a link. A log in a project's root costs no walk of it."""
    anchored = all(each.startswith("/") and "**" not in each for each in globs)
    depth = max((each.count("/") for each in globs), default=0) if anchored else 64
    folders = [""]
    while folders:
        reading.stop_if_cancelled()
        folder = folders.pop()
        try:
            entries = list(os.scandir(os.path.join(reading.paths.root, folder)))
        except PermissionError:
            if not reading.paths.limited:
                notes.append(f"Not searched: Grantline's account may not list `{shown(folder) or '.'}`.")
            continue
        except OSError:
            continue
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield folder + entry.name, entry.is_symlink()
            elif folder.count("/") + 1 < depth and entry.name not in (".git", "node_modules"):
                folders.append(f"{folder}{entry.name}/")


def _chosen(readers: list[Reader], origin: str) -> list[Reader]:
    try:
        fits = matcher(with_rotations(origin))
    except ValueError as error:
        raise CallError("invalid_arguments", str(error)) from None
    if chosen := [reader for reader in readers if origin == reader.content.name or fits(reader.content.name)]:
        return chosen
    names = ", ".join(f"`{reader.content.name}`" for reader in readers[:10])
    raise CallError("not_found", f"No log file matches `origin`. The newest are: {names or 'none'}.")
