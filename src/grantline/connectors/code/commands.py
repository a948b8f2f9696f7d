"""Runs git: without a shell, with a minimal environment, and never a program that a repository names."""

import os
import re
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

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
FILTERS = ("config", "-z", "--name-only", "--get-regexp", r"^filter\.")
_OBJECT_HEADER = re.compile(rb"([0-9a-f]{40,64}) \w+ (\d+)\n")

Child = subprocess.Popen[bytes]


def names(output: bytes) -> list[str]:
    """The entries of what a command printed with -z."""
    return os.fsdecode(output).split("\0")[:-1]


def literal(*paths: str) -> list[str]:
    """The end of a command that is limited to these files or folders."""
    return ["--", *(f":(literal){path}" for path in paths if path)]


def failure(command: str) -> CallError:
    problem = f"`git {command}` failed. The repository may be damaged or a partial clone; try `git fsck` in it."
    return CallError("source_unavailable", problem)


def _ask(child: Child, question: bytes) -> None:
    assert child.stdin
    with suppress(BrokenPipeError):  # the missing answer tells
        child.stdin.write(question)
        child.stdin.flush()


def _end(child: Child) -> None:
    child.kill()
    with suppress(BrokenPipeError), child:  # leaving closes its pipes
        pass
    child.wait()


class Reader:
    """A `git cat-file`, which gives one object after another."""

    def __init__(self, child: Child) -> None:
        self.child, self.bytes_read = child, 0

    def contents(self, name: str, path: str) -> tuple[str, bytes] | None:
        output = self.child.stdout
        assert output and "\n" not in name
        _ask(self.child, os.fsencode(f"{name}\n"))
        if not (line := output.readline()):  # git exits on some names, such as one beyond the reflog
            self.end()
        if not (header := _OBJECT_HEADER.fullmatch(line)):
            return None
        check_size(path, size := int(header[2]))
        self.bytes_read += size
        data = output.read(size)
        if output.read(1) != b"\n":
            raise failure("cat-file")
        return header[1].decode(), data

    def end(self) -> None:
        _end(self.child)


class Git:
    """The git processes of one call. One thread uses and closes it; any other may cancel it."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _ENVIRONMENT
        self._settings = dict(_SETTINGS)
        self._children: list[Child] = []
        self._early: dict[tuple[str, ...], Child] = {}
        self._reader: Reader | None = None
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
            raise failure(arguments[0])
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

    def sizes(self, ids: Sequence[str]) -> list[int]:
        question = "".join(f"{id}\n" for id in ids).encode()
        output = self.run("cat-file", "--batch-check=%(objectsize)", "--buffer", input=question, accept=(0, 128))
        sizes = [int(line) if line.isdigit() else 0 for line in output.splitlines()]
        return sizes + [0] * (len(ids) - len(sizes))  # a partial clone lacks some

    def contents(self, name: str, path: str = "") -> tuple[str, bytes] | None:
        """An object's id and bytes, if there is one. `path` is what an error calls it."""
        if not self._reader or self._reader.child.poll() is not None:
            self._reader = Reader(self._start(("cat-file", "--batch")))
        try:
            return self._reader.contents(name, path)
        except CallError:
            self.end_reader()
            raise
        finally:
            self.stop_if_cancelled()

    def rules_ignore(self, path: str) -> bool:
        """Whether today's rules match a path, be it tracked or not."""
        judge = self._judge
        assert judge.stdout
        _ask(judge, os.fsencode(f"./{path}\0"))
        answer = b""
        while answer.count(b"\0") < 4:  # the rule's file, line and pattern, then the path
            if not (more := os.read(judge.stdout.fileno(), 1 << 16)):
                raise failure("check-ignore")
            answer += more
        return answer.split(b"\0")[2][:1] not in (b"", b"!")

    def adopt(self, reader: Reader) -> None:
        with self._lock:
            self._reader = reader
            self._children.append(reader.child)

    def release_reader(self, max_bytes_read: int) -> Reader | None:
        """Lets the reader outlive this call, if it is fit for another."""
        with self._lock:
            reader, self._reader = self._reader, None
            if not reader or self._cancelled or reader.bytes_read > max_bytes_read:
                return None
            self._children.remove(reader.child)
        return reader

    def end_reader(self) -> None:
        """The next object is then read by a new process."""
        if self._reader:
            self._reader.child.kill()
            self._reader = None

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
            _end(child)

    @cached_property
    def _judge(self) -> Child:
        command = ("check-ignore", "--no-index", "--verbose", "--non-matching", "-z", "--stdin")
        return self._start(command, {"GIT_FLUSH": "1"})

    def _start(self, arguments: tuple[str, ...], environment: Mapping[str, str] | None = None) -> Child:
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
