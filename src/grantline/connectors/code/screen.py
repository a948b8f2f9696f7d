"""Keeps the documents of a `folder` or `cards` resource to their `scope` when they are read through git."""

import os
from collections.abc import Callable, Hashable, Iterable

from grantline.connectors.api import ScopedFiles
from grantline.connectors.docs.scopes import OWNER_ONLY, Audience
from grantline.contract.errors import CallError
from grantline.contract.invocation import Principal

Scopes = dict[Hashable, str | None]
"""Those already read, by file and version."""

_MAX_KNOWN = 100_000


class Screen:
    """For one call."""

    def __init__(self, root: str, scoped: Iterable[ScopedFiles], principal: Principal, known: Scopes) -> None:
        self._root, self._audience, self._known = root, Audience(principal), known
        self._folders = [] if principal.is_owner else [(_spelt(each.folder), each) for each in scoped]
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
        whole = os.path.join(self._root, path).casefold()
        return [each for folder, each in self._folders if whole.startswith(folder) and whole.endswith(each.suffixes)]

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


def _spelt(folder: os.PathLike[str]) -> str:
    return os.path.join(os.path.realpath(folder), "").casefold()
