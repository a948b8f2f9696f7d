"""A repository's source files, as one client of it shows them."""

import threading
import time
from collections.abc import Hashable
from hashlib import sha256
from itertools import filterfalse
from typing import NamedTuple

from msgspec import Struct

from grantline.connectors.code.listing import Listing
from grantline.connectors.code.repository import View
from grantline.connectors.code.snapshots import File
from grantline.connectors.graph.indexing.job import Input
from grantline.connectors.graph.languages import language_of
from grantline.connectors.turns import give_way
from grantline.contract.errors import CallError
from grantline.guards.paths import shown
from grantline.guards.redaction import Redactor
from grantline.guards.text import decode

MAX_FILES, MAX_FILE_BYTES = 50_000, 2 << 20
_BUNDLED_LINE = 300  # on average; no person writes such lines
_SETTLE_SECONDS = 2  # file times can be this coarse, so a newer file may change again unseen


class Entry(Struct, frozen=True, gc=False):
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
        self._listing, self._lock = Listing(language_of), threading.Lock()
        self._watched: tuple[Survey, list[str], str | None] | None = None

    def survey(self, view: View, earlier: Survey | None, redactor: Redactor, texts: dict[bytes, str]) -> Survey:
        """Reads only the files that have changed, and adds their text to `texts`."""
        with self._lock:
            watched, self._watched = self._watched, None
            is_stale = self._listing.update(view) | self._listing.watcher.may_have_missed()  # both must run
            paths, head = list(filterfalse(view.paths.hides, self._listing.paths)), view.work_tree.version()
            if len(paths) > MAX_FILES:
                problem = f"A code map takes {MAX_FILES} files from a repository. Narrow its `path`."
                raise CallError("too_large", problem)
            if is_stale or not earlier or watched != (earlier, paths, head):
                earlier = self._look(view, paths, earlier, redactor, texts)
            self._watched = earlier, paths, head
        return earlier

    def close(self) -> None:
        with self._lock:
            self._listing.watcher.close()

    def _look(
        self, view: View, paths: list[str], earlier: Survey | None, redactor: Redactor, texts: dict[bytes, str]
    ) -> Survey:
        tree, known, entries = view.work_tree, earlier.entries if earlier else {}, {}
        for file in filter(None, map(tree.regular, paths)):
            view.git.stop_if_cancelled()
            give_way()
            entry = known.get(file.path)
            if not entry or entry.stamp != file.stamp:
                entry = _read(view, file, redactor, texts)
            if file.hard_links > 1 or entry is _UNREAD:
                self._listing.watcher.doubt()
            entries[file.path] = entry
        if earlier and tree.version() == earlier.head and entries == known:
            return earlier
        # The first that differs from the commit settles it, so those that have just changed go first.
        suspects = sorted(known | entries, key=lambda path: entries.get(path) is known.get(path))
        return Survey(entries, tree.version(), tree.version(tree.modified(suspects)))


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
