"""Where the parts of a repository are."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from grantline.connectors.code.commands import Git
from grantline.contract.errors import CallError

_MIN_GIT = (2, 31)  # the first that takes settings from the environment


class Layout(NamedTuple):
    work_tree: str
    git_dir: str
    common_dir: str

    def work_trees(self) -> Iterator[str]:
        """This one, the main one and those linked to it. They share one history."""
        yield self.work_tree
        yield self.common_dir.removesuffix("/.git")
        for pointer in Path(self.common_dir).glob("worktrees/*/gitdir"):
            with suppress(OSError):
                yield os.path.dirname(pointer.parent / os.fsdecode(pointer.read_bytes()))


def locate(git: Git) -> Layout:
    question = ("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
    answer = os.fsdecode(git.run(*question, accept=(0, 128))).split("\n")[:-1]
    if len(answer) > len(Layout._fields):  # an old git repeats the option that it does not know
        raise CallError("source_unavailable", "Install git {}.{} or later.".format(*_MIN_GIT))
    if len(answer) < len(Layout._fields) or not Path(git.folder).resolve().is_relative_to(answer[0]):
        problem = "The resource's `path` is not a folder in a git work tree. Correct it, or run `git init` there."
        raise CallError("source_unavailable", problem)
    return Layout(*answer)
