"""The client of a `git` resource. Other connectors that read a repository use it too:

files = await repository.run(lambda view: list(view.snapshot().files()))
"""

import asyncio
import glob
import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from grantline.connectors.api import ScopedFiles
from grantline.connectors.code.commands import Git
from grantline.connectors.code.corpus import Corpus
from grantline.connectors.code.kept import KeptIndex, KeptReader
from grantline.connectors.code.layout import Layout, locate
from grantline.connectors.code.screen import Scopes, Screen
from grantline.connectors.code.settings import GitSettings
from grantline.connectors.code.snapshots import Revision, Scope, Snapshot
from grantline.connectors.code.tree import Tree
from grantline.connectors.code.work_tree import WorkTree
from grantline.contract.errors import CallError
from grantline.contract.invocation import OWNER, Principal
from grantline.guards.paths import Confinement, matcher

T = TypeVar("T")

_THREADS = 8
# Not a range, an option, a path within a commit, or a search of commit messages (which would probe them).
_REF = re.compile(r"(?![-^])(?!.*(?:\.\.|\^\{/))[^\x00-\x1f:]{1,255}")


class View:
    """The repository as one call sees it. Its methods block, so it exists only within `Repository.run`."""

    def __init__(self, work_tree: WorkTree, layout: Layout, encoding: str | None, corpus: Corpus) -> None:
        self.work_tree, self.git, self.paths = work_tree, work_tree.git, work_tree.paths
        self.layout, self.encoding, self.corpus = layout, encoding, corpus
        self._prefix = f"{self.paths.root}/".removeprefix(os.path.join(layout.work_tree, ""))
        self.is_whole_repository = not self._prefix

    def within(self, path: str) -> str | None:
        """The resource's name for a path that git gives from the top of the repository; None if it is outside."""
        return path.removeprefix(self._prefix) if path.startswith(self._prefix) else None

    def snapshot(self, ref: str | None = None) -> Snapshot:
        """The visible files of a commit, or of the work tree."""
        return Tree(self.revision(ref), self.work_tree) if ref else self.work_tree

    def revision(self, ref: str) -> Revision:
        if not _REF.fullmatch(ref := ref.strip()):
            raise CallError("invalid_arguments", "A ref is one branch, tag or commit, such as `main` or `HEAD~2`.")
        if "@{" in ref:  # a running git remembers which branch was checked out, and its upstream
            self.git.end_reader()
        if revision := Revision.named(self.git, ref):
            return revision
        raise CallError("not_found", f"`{ref}` names no commit. Give a branch, tag or commit that exists.")

    def scope(self, written: str) -> Scope:
        """What a caller means by a file, a folder or a glob."""
        path = self.paths.parse(written)
        if not {"*", "?"} & set(path):
            return Scope(path)
        try:
            return Scope(glob=matcher([path.replace("[", "[[]")]))  # brackets are common in the names of routes
        except ValueError as error:
            raise CallError("invalid_arguments", str(error)) from None


class Repository:
    def __init__(
        self,
        settings: GitSettings,
        protected: Iterable[Path],
        only: tuple[str, ...] | None = None,
        scoped: tuple[ScopedFiles, ...] = (),
    ) -> None:
        self._settings = settings
        self._protected, self._only = tuple(protected), only
        self._scoped, self._scopes = scoped, Scopes()
        self._layout: Layout | None = None
        self._corpus = Corpus(settings.encoding)
        self._reader, self._index = KeptReader(), KeptIndex()
        self._threads = ThreadPoolExecutor(_THREADS, "git")

    async def run(self, work: Callable[[View], T], principal: Principal = OWNER) -> T:
        """Does some work off the event loop, within one principal's scopes. Cancelling kills its git processes."""
        git = Git(str(self._settings.path))
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, self._work, git, work, principal)
        except asyncio.CancelledError:
            git.cancel()
            raise

    async def close(self) -> None:
        await asyncio.to_thread(self._threads.shutdown)
        self._reader.close()

    def _work(self, git: Git, work: Callable[[View], T], principal: Principal) -> T:
        try:
            layout = self._layout = self._layout or locate(git)
            git.environment |= {"GIT_DIR": layout.git_dir, "GIT_WORK_TREE": layout.work_tree}
            own = (Path(glob.escape(folder)) for folder in (layout.git_dir, layout.common_dir))
            paths = Confinement(
                self._settings.path, deny=self._settings.deny, protected=(*self._protected, *own), only=self._only
            )
            screen = Screen(paths.root, layout, self._scoped, principal, self._scopes)
            work_tree = WorkTree(git, paths, screen, lambda: self._index.read(git, paths.root, layout.git_dir))
            with self._reader.lent_to(git, paths.root, layout.common_dir):
                return work(View(work_tree, layout, self._settings.encoding, self._corpus))
        finally:
            git.close()
