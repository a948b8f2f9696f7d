"""Reads credentials at each use, and remembers their values so that redaction can find them."""

import glob
import math
import os
import re
import stat
import threading
import time
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path
from urllib.parse import unquote

from grantline.config.settings import Reference, entries, stored_references
from grantline.contract.errors import CallError

MAX_CREDENTIAL_BYTES = 64 << 10
_PER_USER_RESCAN_SECONDS = 1
_MASKED_AFTER_EXPIRY_SECONDS = 300  # for a source whose clock runs behind
_SECRET_NAME = (
    r"(?:authorization|cookie|passw(?:or)?d|passphrase|secret|token|[-_](?:pass|pat|pwd)"
    r"|(?:api|access|app|auth|license|private|secret|subscription)[-_]?key)"
)
_SECRET_KEY = re.compile(rf"{_SECRET_NAME}$", re.IGNORECASE)
# A URL's password, a token as its user or in its query, and `--token=VALUE`, `TOKEN=VALUE` or `Authorization: VALUE`.
_WITHIN_LITERAL = re.compile(
    rf"://[^/:\s]*:([^/\s]+)@|://([\w-]{{20,}})@|[?&](?:key|sig|[\w-]*{_SECRET_NAME})=([^&#\s]+)"
    rf"|^[\w-]*{_SECRET_NAME}(?:=|: ?)(.+)",
    re.IGNORECASE,
)
# A variable that a child process fills in, or the risk of a tool named like `get_token`.
_NOT_A_VALUE = re.compile(r"\$\{\w+\}|(?:^| )\$[A-Z_]+$|^R[0-4]$")

_state = attrgetter("st_mode", "st_uid", "st_size", "st_mtime_ns")


class Secret:
    """A value that shows itself only to `reveal`: not to printing, logging, JSON or pickle."""

    __slots__ = ("_value",)

    def __init__(self, value: str) -> None:
        self._value = value

    def reveal(self) -> str:
        return self._value

    @property
    def identity(self) -> int:
        """Equal for two that stand for the same account, so that a session opened with one serves the other."""
        return hash(self._value)

    def __repr__(self) -> str:
        return "Secret(...)"

    def __reduce__(self) -> str:
        raise TypeError("a Secret cannot be serialised")


class Renewed(Secret):
    """An access token that the gateway replaces in place. Reveal it anew for each request."""

    __slots__ = ()

    def renew(self, value: str) -> None:
        self._value = value

    @property
    def identity(self) -> int:
        return id(self)


class UnfitFile(Exception):
    """Says what is wrong and its mend, to follow the file's name. It holds no path."""


def read_private_file(path: Path) -> Secret:
    try:
        return Secret(read_guarded(path))
    except UnfitFile as problem:
        raise CallError("source_unavailable", f"The credential file {path} {problem}") from None


def read_guarded(
    path: Path | str, max_bytes: int = MAX_CREDENTIAL_BYTES, *, strict: bool = False, public: bool = False
) -> str:
    """The checks are made on the open descriptor, so the file cannot be swapped after them.

    `strict` also asks for a canonical path, mode 0600 exactly, and no change during the read.
    A `public` file, such as a CA's, may be root's and be read by anyone.
    """
    try:
        if strict and os.path.realpath(path) != str(path):
            raise UnfitFile("must be named by its real, absolute path, with no link in it.")
        # A FIFO must not hang the call.
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | (os.O_NOFOLLOW if strict else 0))
        try:
            status = os.fstat(descriptor)
            _check_status(status, max_bytes, strict=strict, public=public)
            content = os.read(descriptor, status.st_size if strict else max_bytes)
            if strict and _state(os.fstat(descriptor)) != _state(status):
                raise UnfitFile("changed while it was read. Replace it by renaming a new file over it.")
        finally:
            os.close(descriptor)
        text = content.decode("utf-8-sig").strip()
    except OSError as error:
        raise UnfitFile(f"cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UnfitFile("is not UTF-8 text. Save it as UTF-8.") from None
    if not text:
        raise UnfitFile("is empty.")
    return text


def _check_status(status: os.stat_result, max_bytes: int, *, strict: bool, public: bool) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise UnfitFile("is not a regular file.")
    if status.st_uid != os.geteuid() and not (public and status.st_uid == 0):
        raise UnfitFile("belongs to another user. Give it to the account that runs Grantline.")
    if public:
        if status.st_mode & 0o022:
            raise UnfitFile("can be changed by other users. Run `chmod go-w` on it.")
    elif status.st_mode & 0o077:
        raise UnfitFile("is open to other users. Run `chmod 600` on it.")
    elif strict and status.st_mode & 0o777 != 0o600:
        raise UnfitFile("must have mode 0600. Run `chmod 600` on it.")
    if status.st_size > max_bytes:
        raise UnfitFile(f"is over {max_bytes >> 10} KiB.")


class Credentials:
    """Every credential that some settings hold or refer to."""

    def __init__(self, settings: Iterable[object]) -> None:
        self._known: frozenset[str] = frozenset()
        self._forget_at: dict[str, float] = {}
        self._versions: dict[str, tuple[int, int]] = {}
        self._next_rescan = 0.0
        self._learning = threading.Lock()
        settings, option = list(settings), ""
        for key, value in entries(settings):
            if isinstance(value, str):
                self._learn_literal(option or key, value)
                option = value if key == "command" and value.startswith("-") and "=" not in value else ""
        references = stored_references(settings)
        self._variables = [reference.env for reference in references if reference.env]
        self._files = [str(each.file) for each in references if each.file and not each.per_user]
        self._globs = [glob.escape(str(each.file)).replace("{user}", "*") for each in references if each.per_user]

    @property
    def files(self) -> list[Path]:
        """Where credentials are kept, as globs."""
        return [Path(pattern) for pattern in (*map(glob.escape, self._files), *self._globs)]

    def read(self, reference: Reference | str, user: str = "owner") -> Secret:
        """The current value. A plain string in the settings stands for itself."""
        if isinstance(reference, str):
            return Secret(reference)
        if reference.oauth:
            raise CallError("source_unavailable", "This kind of resource cannot use `oauth`. Use `file` or `env`.")
        if reference.file is None:
            if not (value := os.environ.get(reference.env or "", "").strip()):
                raise CallError("source_unavailable", f"Set the variable {reference.env} where Grantline runs.")
            return self.learn(value)
        if reference.per_user and ("/" in user or "\0" in user or user.startswith(".")):
            raise CallError("denied", "This user's name cannot be part of a credential file's path.")
        return self.learn(read_private_file(Path(str(reference.file).replace("{user}", user))).reveal())

    def learn(self, value: str, lifetime: float = math.inf) -> Secret:
        """Have a value masked from now on, such as a token that a source issued for `lifetime` seconds.

        Expired ones are forgotten when a new one comes, since the patterns must then be compiled anyway.
        """
        if value and self._forget_at.get(value) != math.inf:
            with self._learning:
                now = time.time()
                until = now + lifetime + _MASKED_AFTER_EXPIRY_SECONDS
                self._forget_at[value] = max(until, self._forget_at.get(value, 0))
                if value not in self._known:
                    self._forget_at = {each: at for each, at in self._forget_at.items() if at > now}
                    self._known = frozenset(self._forget_at)
        return Secret(value)

    def known(self) -> frozenset[str]:
        """Every value that is to be masked. It is the same object until a new one appears."""
        for name in self._variables:
            self.learn(os.environ.get(name, "").strip())
        for path in self._files:
            self._learn_file(path)
        if self._globs and time.monotonic() > self._next_rescan:
            self._next_rescan = time.monotonic() + _PER_USER_RESCAN_SECONDS
            for pattern in self._globs:
                for path in glob.glob(pattern):
                    self._learn_file(path)
        return self._known

    def _learn_file(self, path: str) -> None:
        # A file that is too open to be used still holds a credential, so this read is not the strict one.
        try:
            status = os.stat(path)
            version = (status.st_ino, status.st_ctime_ns)
            if self._versions.get(path) != version and 0 < status.st_size <= MAX_CREDENTIAL_BYTES:
                self.learn(Path(path).read_text("utf-8-sig").strip())
                # File times are coarse, so a file that has only just changed may change again unseen.
                if time.time() - status.st_ctime > 0.1:
                    self._versions[path] = version
        except (OSError, UnicodeDecodeError):
            pass  # using it will say what is wrong

    def _learn_literal(self, key: str, value: str) -> None:
        found = [match[match.lastindex or 0] for match in _WITHIN_LITERAL.finditer(value)]
        if _SECRET_KEY.search(key) and not value.startswith("--"):
            found.append(value)
        for each in found:
            if not _NOT_A_VALUE.search(each):
                self.learn(each)
                self.learn(unquote(each))
