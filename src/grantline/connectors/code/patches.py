"""Compares texts that are already redacted, so that no hunk can start in the middle of a secret."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from grantline.connectors.code.commands import Git
from grantline.connectors.code.document import count_lines

_NO_SETTINGS = {"GIT_DIR": os.devnull, "HOME": os.devnull, "XDG_CONFIG_HOME": "", "GIT_CONFIG_GLOBAL": os.devnull}
# Each begins with plain text, which is found many times sooner than the start of a line.
_FILE_HEADER = re.compile(r"diff --git (?<![^\n].{11})\S+/(\d+) .*\n(?:[^@].*\n)*")
_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
# git's default heading of a hunk is a line cut short, which could look like a secret or be half a mask.
_HEADING = re.compile(r"(@@ (?<![^\n].{3})[^@]+ @@).*")


def hunks(git: Git, pairs: Sequence[tuple[str, str]]) -> list[str]:
    """The unified diff of each pair of old and new text, without its header."""
    found = {at: _whole(old, new) for at, (old, new) in enumerate(pairs) if old == new or not old or not new}
    if len(found) < len(pairs):
        with TemporaryDirectory(prefix="grantline-") as folder:
            for side, name in enumerate("ab"):
                Path(folder, name).mkdir()
                for at in range(len(pairs)) - found.keys():
                    Path(folder, name, str(at)).write_bytes(pairs[at][side].encode())
            environment = _NO_SETTINGS | {"GIT_CONFIG_NOSYSTEM": "1"}
            command = ("-C", folder, "diff", "--no-index", "--no-renames", "--text", "--", "a", "b")
            parts = _FILE_HEADER.split(git.run(*command, accept=(1,), environment=environment).decode(errors="ignore"))
        found |= {int(at): _HEADING.sub(r"\1", body) for at, body in zip(parts[1::2], parts[2::2], strict=True)}
    return [found[at] for at in range(len(pairs))]


def _whole(old: str, new: str) -> str:
    if old == new:
        return ""
    text, sign = (old, "-") if old else (new, "+")
    lines = f"1,{count_lines(text)}"
    header = f"@@ -{lines} +0,0 @@\n" if old else f"@@ -0,0 +{lines} @@\n"
    body = sign + text.removesuffix("\n").replace("\n", f"\n{sign}") + "\n"
    return header + body + ("" if text.endswith("\n") else "\\ No newline at end of file\n")


def outermost(patch: str) -> list[tuple[range, range]]:
    """The old and the new lines of the first hunk and of the last, if there is any."""
    headers = (_HUNK_HEADER.match(patch, at) for at in (0, patch.rfind("\n@@ ") + 1))
    return [
        (range(int(old), int(old) + int(old_count or 1)), range(int(new), int(new) + int(new_count or 1)))
        for old, old_count, new, new_count in (header.groups() for header in headers if header)
    ]
