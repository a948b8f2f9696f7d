"""Runs git: without a shell, with a minimal environment, and never a program that a repository names."""

import os
import re
import subprocess
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from grantline.contract.errors import CallError
from grantline.guards.paths import check_size

# The home folder is kept because the user's own ignore rules are there.
_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_FLUSH": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",  # for a git that is too old to know the line above
}
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "diff.orderFile": os.devnull,
    "safe.directory": "*",  # that check guards against the programs of another's repository, and none is run
}
_PATHS_PER_COMMAND = 200
READER = ("cat-file", "--batch")
FILTERS = ("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
_OBJECT_HEADER = re.compile(rb"([0-9a-f]{40,64}) (\w+) (\d+)\n")


class Object(NamedTuple):
    id: str
    size: int


def names(output: bytes) -> list[str]:
    """The entries of what a command printed with -z."""
    return os.fsdecode(output).split("\0")[:-1]


def entry_id(about: str) -> str:
    return about.rpartition(" ")[2]


def literal(*paths: str) -> list[str]:
    """The end of a command that is limited to these files or folders."""
    return ["--", *(f":(literal){path}" for path in paths if path)]


class Git:
    """The git processes of one call. One thread uses and closes it; any other may cancel it."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _ENVIRONMENT
        self._settings = dict(_SETTINGS)
        self._children: list[subprocess.Popen[bytes]] = []
        self._early: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}
        self._filters_disabled = False
        self._lock = threading.Lock()
        self._cancelled = False

    def run(
        self,
        *arguments: str,
        input: bytes = b"",
        accept: tuple[int, ...] = (0,),
        environment: Mapping[str, str] | None = None,
    ) -> bytes:
        child = self._early.pop(arguments, None) or self._start(arguments, environment)
        if child.stdin and not input:  # with one pipe left, it is read whole and not polled
            child.stdin.close()
            child.stdin = None
        output, _ = child.communicate(input)
        with self._lock:
            self._children.remove(child)
        if child.returncode not in accept:
            raise self._failure(arguments[0])
        return output

    def start_early(self, *commands: tuple[str, ...]) -> None:
        """Lets commands that will be needed work beside the others. Most of a small one's time is its start."""
        self._early |= {command: self._start(command) for command in commands if command not in self._early}

    def disable_filters(self) -> None:
        """Must precede any command that reads the work tree's files, which git would pass through filter programs."""
        if self._filters_disabled:
            return
        for key in names(self.run(*FILTERS, accept=(0, 1))):
            self._settings[key] = "false" if key.endswith(".required") else ""
        self._filters_disabled = True

    def entries(self, commit: str, paths: Collection[str]) -> dict[str, str]:
        """The object ids of those of some files that a commit has."""
        within, wanted = paths if len(paths) <= _PATHS_PER_COMMAND else (), set(paths)
        return {path: entry_id(about) for path, about in self.tree(commit, *within).items() if path in wanted}

    def tree(self, commit: str, *within: str) -> dict[str, str]:
        """A commit's files, each with its mode, type and id."""
        listed = (entry.partition("\t") for entry in names(self.run("ls-tree", "-r", "-z", commit, *literal(*within))))
        return {path: about for about, _, path in listed}

    def sizes(self, ids: Sequence[str]) -> list[int]:
        question = "".join(f"{id}\n" for id in ids).encode()
        output = self.run("cat-file", "--batch-check=%(objectsize)", "--buffer", input=question, accept=(0, 128))
        sizes = [int(line) if line.isdigit() else 0 for line in output.splitlines()]
        return sizes + [0] * (len(ids) - len(sizes))  # a partial clone lacks some

    def contents(self, name: str, path: str = "") -> tuple[str, bytes] | None:
        """An object's id and bytes, if there is one. `path` is what an error calls it."""
        if not (found := self._ask(name)):
            return None
        try:
            check_size(path, found.size)
        except CallError:
            self._reader.kill()
            del self._reader
            raise
        output = self._reader.stdout
        assert output
        data = output.read(found.size)
        if output.read(1) != b"\n":
            raise self._failure("cat-file")
        return found.id, data

    def stop_if_cancelled(self) -> None:
        if self._cancelled:
            raise CallError("timeout", "The call was cancelled.")

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for child in self._children:
                child.kill()

    def close(self) -> None:
        self.cancel()
        for child in self._children:
            with suppress(BrokenPipeError), child:  # leaving closes its pipes and reaps it
                pass
            child.wait()

    @cached_property
    def _reader(self) -> subprocess.Popen[bytes]:
        return self._early.pop(READER, None) or self._start(READER)

    def _ask(self, name: str) -> Object | None:
        assert "\n" not in name
        reader = self._reader
        assert reader.stdin and reader.stdout
        with suppress(BrokenPipeError):
            reader.stdin.write(os.fsencode(name) + b"\n")
            reader.stdin.flush()
        if not (line := reader.stdout.readline()):  # git exits on some names, such as one beyond the reflog
            del self._reader
            self.stop_if_cancelled()
        header = _OBJECT_HEADER.fullmatch(line)
        return Object(header[1].decode(), int(header[3])) if header else None

    def _start(
        self, arguments: tuple[str, ...], environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        variables = {**self.environment, **(environment or {}), "GIT_CONFIG_COUNT": str(len(self._settings))}
        for at, (key, value) in enumerate(self._settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
        with self._lock:
            self.stop_if_cancelled()
            try:
                child = subprocess.Popen(
                    ("git", "--no-pager", "-C", self.folder, *arguments),
                    env=variables,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                )
            except OSError as error:
                problem = f"git cannot be run: {error.strerror}. It must be on the PATH where Grantline runs."
                raise CallError("source_unavailable", problem) from None
            self._children.append(child)
        return child

    def _failure(self, command: str) -> CallError:
        problem = f"`git {command}` failed. The repository may be damaged or a partial clone; try `git fsck` in it."
        return CallError("source_unavailable", problem)
