"""A work tree's names, for a reader of all of them. git walks the folders again only if its answer may differ."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from grantline.connectors.code.commands import names
from grantline.connectors.code.repository import View
from grantline.connectors.code.watcher import Watcher, stamp_of
from grantline.connectors.turns import give_way

_SETTINGS = ("config", "-z", "--type=path", "--get-regexp", r"^core\.(excludesfile|ignorecase)$")


class Listing:
    """One thread at a time may use it."""

    def __init__(self, wanted: Callable[[str], object]) -> None:
        self.watcher = Watcher()
        self.paths: list[str] = []
        """Those wanted, hidden or not."""
        self._wanted = wanted
        self._folders: set[str] = set()
        self._rules: object = None

    def update(self, view: View) -> bool:
        """False if no wanted file has come, gone or been written to."""
        earlier, self._rules = self._rules, None
        changed, rules = self.watcher.changed_files(view.paths.root), _rules(view)
        if is_stale := rules != earlier or changed is None or any(map(self._matters, changed)):
            if self.watcher.is_working:
                self._watch_all(view)
            self.paths = list(filter(self._wanted, view.work_tree.listed("")))
            for folder in sorted(_leading_to(self.paths) - self._folders):  # an ignored one may hold a tracked file
                self.watcher.watch(folder)
        self._rules = rules
        return is_stale

    def _matters(self, path: str) -> bool:
        return bool(self._wanted(path)) or path.endswith((".gitignore", ".git"))

    def _watch_all(self, view: View) -> None:
        """Every folder in which git would see a new file, though it lists none there now."""
        walked, pending = set(), [""]
        while pending:
            view.git.stop_if_cancelled()
            give_way()
            walked.add(folder := pending.pop())
            self.watcher.watch(folder)
            with suppress(OSError), os.scandir(f"{view.paths.root}/{folder}") as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False) and entry.name != ".git":
                        inner = f"{folder}{entry.name}/"
                        if inner in self._folders or not view.work_tree.ignores(inner.removesuffix("/")):
                            pending.append(inner)
        self._folders = walked


def _leading_to(paths: list[str]) -> set[str]:
    folders = {""}
    for path in paths:
        while (path := path[: path.rfind("/", 0, -1) + 1]) not in folders:
            folders.add(path)
    return folders


def _rules(view: View) -> object:
    """All that decides git's answer from outside the folder: its index, and the ignore rules that are kept there."""
    top, git_dir, common_dir = map(Path, view.layout)
    settings = dict(each.partition("\n")[::2] for each in names(view.git.run(*_SETTINGS, accept=(0, 1, 128))))
    home = view.git.environment.get("XDG_CONFIG_HOME") or f"{view.git.environment.get('HOME')}/.config"
    files = [
        git_dir / "index",
        common_dir / "info/exclude",
        top / settings.get("core.excludesfile", f"{home}/git/ignore"),
        *(folder / ".gitignore" for folder in Path(view.paths.root).parents if folder.is_relative_to(top)),
    ]
    return settings, [stamp_of(file) for file in files]
