"""A repository's source files, as one client of it shows them."""

import threading
import time
from collections.abc import Hashable
from hashlib import sha256
from typing import NamedTuple

from grantline.connectors.code.repository import View
from grantline.connectors.code.snapshots import File
from grantline.connectors.code.watcher import Watcher
from grantline.connectors.graph.indexing.job import Input
from grantline.connectors.graph.languages import language_of
from grantline.contract.errors import CallError
from grantline.guards.paths import shown
from grantline.guards.redaction import Redactor
from grantline.guards.text import decode

MAX_FILES, MAX_FILE_BYTES = 50_000, 2 << 20
_BUNDLED_LINE = 300  # on average; no person writes such lines
_SETTLE_SECONDS = 2  # file times can be this coarse, so a newer file may change again unseen


class Entry(NamedTuple):
    stamp: Hashable
    digest: bytes | None
    """None if the file is not mapped."""
    problem: str | None = None


_UNREAD = Entry(None, None, "could not be read")


class Survey(NamedTuple):
    entries: dict[str, Entry]
    head: str | None
    version: str | None


class Surveyor:
    """Follows one repository, and looks at its files only when one may have changed."""

    def __init__(self) -> None:
        self._watcher, self._lock = Watcher(), threading.Lock()
        self._watched: tuple[Survey | None, list[str], str | None] | None = None

    def survey(self, view: View, earlier: Survey | None, redactor: Redactor, texts: dict[bytes, str]) -> Survey:
        """Reads only the files that have changed, and adds their text to `texts`."""
        # git is asked each time, since its rules and its index are in more places than can be watched.
        paths, head = view.work_tree.candidates(language_of), view.work_tree.version()
        if len(paths) > MAX_FILES:
            raise CallError("too_large", f"A code map takes {MAX_FILES} files from a repository. Narrow its `path`.")
        with self._lock:
            watched, self._watched = self._watched, None
            changed = self._watcher.changed_files(view.paths.root)
            if not earlier or watched != (earlier, paths, head) or changed is None or any(map(language_of, changed)):
                for folder in _folders(paths):
                    self._watcher.watch(folder)
                earlier = self._look(view, paths, earlier, redactor, texts)
            self._watched = earlier, paths, head
        return earlier

    def close(self) -> None:
        with self._lock:
            self._watcher.close()

    def _look(
        self, view: View, paths: list[str], earlier: Survey | None, redactor: Redactor, texts: dict[bytes, str]
    ) -> Survey:
        tree, known, entries = view.work_tree, earlier.entries if earlier else {}, {}
        for file in filter(None, map(tree.regular, paths)):
            view.git.stop_if_cancelled()
            entry = known.get(file.path)
            if not entry or entry.stamp != file.stamp:
                entry = _read(view, file, redactor, texts)
            if file.hard_links > 1 or entry is _UNREAD:
                self._watcher.doubt()
            entries[file.path] = entry
        if earlier and tree.version() == earlier.head and entries == known:
            return earlier
        # The first that differs from the commit settles it, so those that have just changed go first.
        suspects = sorted(known | entries, key=lambda path: entries.get(path) is known.get(path))
        return Survey(entries, tree.version(), tree.version(tree.modified(suspects)))


def _folders(paths: list[str]) -> list[str]:
    """All that lead to these files, each after the one that holds it."""
    folders = {""}
    for path in paths:
        while (path := path[: path.rfind("/", 0, -1) + 1]) not in folders:
            folders.add(path)
    return sorted(folders)


def inputs(repo: str, found: Survey, texts: dict[bytes, str]) -> list[Input]:
    mapped = ((path, entry.digest) for path, entry in found.entries.items())
    return [Input(repo, shown(path), digest, texts.get(digest)) for path, digest in mapped if digest]


def _read(view: View, file: File, redactor: Redactor, texts: dict[bytes, str]) -> Entry:
    stamp = file.stamp if abs(time.time() - (file.time or 0)) > _SETTLE_SECONDS else None
    is_program = language_of(file.path) != "text"
    if (file.size or 0) > MAX_FILE_BYTES:
        return Entry(stamp, None, f"is over {MAX_FILE_BYTES >> 20} MiB" if is_program else None)
    try:
        decoded = decode(view.work_tree.read(file), view.encoding)
    except CallError:
        return _UNREAD
    if not decoded:
        return Entry(stamp, None, "is not text")
    text = decoded.text
    if file.path.endswith(".xml") and "<mapper" not in text:
        return Entry(stamp, None)
    if is_program and len(text) > _BUNDLED_LINE * (text.count("\n") + 30):
        return Entry(stamp, None)
    text = redactor.text(text).replace("\r\n", "\n")
    digest = sha256(f"{language_of(file.path)}\0{text}".encode()).digest()
    texts[digest] = text
    return Entry(stamp, digest)
