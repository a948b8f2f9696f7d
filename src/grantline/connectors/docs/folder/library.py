"""The client of a `folder` or `cards` resource: an index that is brought up to date at each call."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

from grantline.connectors.api import Call, Context
from grantline.connectors.code.commands import Git
from grantline.connectors.code.document import fingerprint
from grantline.connectors.docs.folder import document, repository
from grantline.connectors.docs.folder.document import Document
from grantline.connectors.docs.folder.index import Index, Reader, segment_of
from grantline.connectors.docs.folder.listing import File, Listing
from grantline.connectors.docs.folder.segment import Segment
from grantline.connectors.docs.folder.settings import FolderSettings, Rules
from grantline.connectors.docs.scopes import Audience
from grantline.contract import schemas
from grantline.contract.errors import CallError
from grantline.guards.paths import Confinement, shown
from grantline.guards.redaction import Redactor
from grantline.version import __version__

T = TypeVar("T")

_THREADS = 4
_SHARE_OF_TIME = 0.95  # so that a slow first build is explained, not just timed out


@dataclass(frozen=True)
class View:
    """The folder as one call sees it. Its methods block, so it exists only within `Library.run`."""

    settings: FolderSettings
    rules: Rules
    paths: Confinement
    git: Git
    head: repository.Head | None
    """None outside git, and before the first commit."""
    segments: tuple[Segment, ...]
    files: dict[str, File]
    closed_folders: list[str]
    read: Reader
    checked_at: float

    @property
    def commit(self) -> str | None:
        return self.head.commit if self.head else None

    def find(self, written: str, audience: Audience) -> tuple[Document, str]:
        """A document, and the path of its bytes. One that is out of the caller's scopes is answered as missing."""
        path = self.paths.parse(written)
        found = self.segments[segment_of(path)].by_path.get(shown(path))
        if not found or found.withheld or not audience.admits(found.scope) or path not in self.files:
            raise CallError("not_found", "There is no such document. Give an `object_id` that a search returned.")
        return found, self.files[path].target

    def version(self, found: Document) -> str:
        if not self.head:
            return fingerprint(found.text.encode())
        file = self.files.get(found.path) or self.files.get(self.paths.parse(found.path))
        return self.head.version(file.target if file else "", found.stamp, self.paths.read)

    def problems(self, audience: Audience) -> list[str]:
        unreadable = (each for segment in self.segments for each in segment.unreadable if audience.admits(each.scope))
        closed = self.closed_folders if audience.admits(self.rules.unreadable_scope) else []
        problems = [f"Grantline's account may not list `{shown(folder)}`." for folder in closed]
        return sorted(problems + [each.problem[1] for each in unreadable if each.problem])


class Library:
    def __init__(self, settings: FolderSettings, context: Context, rules: Rules) -> None:
        self._settings, self._context, self._rules = settings, context, rules
        # All that changes what a file becomes. Which files are shown is checked at each start.
        recipe = [__version__, settings.kind, settings.encoding, settings.personal_data]
        cache = context.cache / schemas.short_digest(recipe) / schemas.short_digest(context.objects)
        self._index = Index(cache, self._read, rules.unreadable_scope)
        self._listing = Listing(rules.suffixes)
        self._head: repository.Head | None = None
        self._in_git = self._built = False
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(_THREADS, "documents")
        self._rebuilding: Future[None] | None = None

    async def run(self, work: Callable[[View], T], call: Call) -> T:
        """Does some work off the event loop. If the call is cancelled, indexing goes on for the next."""
        git = Git(str(self._settings.path))

        def job() -> T:
            with closing(git):
                return work(self._view(git, call.redactor))

        try:
            async with asyncio.timeout(None if self._built else call.seconds_left * _SHARE_OF_TIME):
                return await asyncio.get_running_loop().run_in_executor(self._threads, job)
        except TimeoutError:
            raise CallError("timeout", "The index is still being built, and keeps what is done. Try again.") from None
        finally:
            git.cancel()

    async def rebuild(self) -> None:
        """Queues a build from nothing. Should the program end first, the next search does it."""
        await asyncio.to_thread(self._index.delete_cache)
        if not self._rebuilding or self._rebuilding.done():
            self._rebuilding = self._threads.submit(self._rebuild, self._context.redactor())

    async def close(self) -> None:
        self._index.stopped = True
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)
        self._listing.close()

    def _rebuild(self, redactor: Redactor) -> None:
        with self._lock:
            self._index.forget()
            self._built = False
        with closing(Git(str(self._settings.path))) as git:
            self._view(git, redactor)

    def _read(self, path: str, data: bytes, redactor: Redactor) -> Document:
        return self._rules.vet(document.read(path, data, self._settings.encoding, redactor))

    def _view(self, git: Git, redactor: Redactor) -> View:
        settings, context, listing = self._settings, self._context, self._listing
        paths = Confinement(settings.path, deny=settings.deny, protected=context.protected, only=context.objects)
        with self._lock, closing(Git(paths.root)) as own_git:
            checked_at = time.time()
            if listing.update(paths, lambda: self._ignored(own_git)) or self._index.redactor is not redactor:
                self._index.update(listing.files, paths, redactor)
            if not self._in_git:
                self._head = None
            elif not self._head or self._head.has_moved:
                self._head = repository.Head(own_git)
            self._built = True
            return View(
                settings=settings,
                rules=self._rules,
                paths=paths,
                git=git,
                head=self._head if self._head and self._head.commit else None,
                segments=tuple(self._index.segments),
                files=listing.files,
                closed_folders=listing.closed_folders,
                read=self._read,
                checked_at=checked_at,
            )

    def _ignored(self, git: Git) -> set[str]:
        self._in_git = repository.is_in_git(git)
        return repository.ignored(git) if self._in_git else set()
