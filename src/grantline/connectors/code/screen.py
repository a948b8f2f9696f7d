"""Keeps the documents of a `folder` or `cards` resource to their `scope` when they are read through git."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from grantline.connectors.api import ScopedFiles
from grantline.connectors.code.layout import Layout
from grantline.connectors.docs.scopes import OWNER_ONLY, Audience
from grantline.contract.errors import CallError
from grantline.contract.invocation import Principal

Scopes = dict[Hashable, str | None]
"""Those already read, by file and version."""

_MAX_KNOWN = 100_000


class Screen:
    """For one call."""

    def __init__(
        self, root: str, layout: Layout, scoped: Sequence[ScopedFiles], principal: Principal, known: Scopes
    ) -> None:
        self._root, self._audience, self._known = root, Audience(principal), known
        self._folders = set(_in_work_tree(scoped, layout)) if scoped and not principal.is_owner else set()
        if len(known) > _MAX_KNOWN:
            known.clear()

    def covers(self, path: str) -> bool:
        return bool(self._folders and self._owners(path))

    def withholds(self, path: str, read: Callable[[], bytes], version: Hashable = None) -> bool:
        """Whether a file names a scope that the caller lacks. Only with a `version` is its scope remembered."""
        if not self._folders:
            return False
        return not all(self._audience.admits(self._scope(each, read, version)) for each in self._owners(path))

    def _owners(self, path: str) -> list[ScopedFiles]:
        """A file that only history has may be a document under an earlier name, whichever folder it was in."""
        whole = os.path.join(self._root, path)
        name = whole.casefold()
        return [
            each
            for folder, each in self._folders
            if name.endswith(each.suffixes) and (name.startswith(folder) or _is_gone(whole))
        ]

    def _scope(self, owner: ScopedFiles, read: Callable[[], bytes], version: Hashable) -> str | None:
        try:
            return self._known[owner, version]
        except KeyError:
            pass
        try:
            scope = owner.scope_of(read())
        except CallError:
            return OWNER_ONLY
        if version:
            self._known[owner, version] = scope
        return scope


def _in_work_tree(scoped: Iterable[ScopedFiles], layout: Layout) -> Iterator[tuple[str, ScopedFiles]]:
    """The folders that are in any of the repository's work trees, each at its place in this one."""
    own, tops = _spelt(layout.work_tree), set(map(_spelt, layout.work_trees()))
    for each in scoped:
        folder = _spelt(each.folder)
        for top in tops:
            if folder.startswith(top) or top.startswith(folder):
                yield own + folder[len(top) :], each


def _is_gone(file: str) -> bool:
    return not os.path.isfile(file) or os.path.realpath(file) != file


def _spelt(folder: str | os.PathLike[str]) -> str:
    return os.path.join(os.path.realpath(folder), "").casefold()
