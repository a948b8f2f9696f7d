"""`code.get_history`."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from grantline.connectors.api import Call, Found
from grantline.connectors.code.capabilities import GetHistory
from grantline.connectors.code.commands import literal, names
from grantline.connectors.code.repository import View
from grantline.connectors.code.snapshots import Scope, missing
from grantline.connectors.pages import Page, when
from grantline.contract.result import Item
from grantline.guards.paths import shown

_MAX_FILES = 20
_MAX_FILE_CHARACTERS = 1000
_MAX_LABEL_LENGTH = 200
_MAX_BATCH = 4096
# Each option overrides a setting that would change the output or run a program.
_LOG = (
    *("log", "-z", "--format=%x00%H%x00%at%x00%an%x00%B", "--name-only", "--relative", "--root", "--encoding=UTF-8"),
    *("--no-renames", "--no-follow", "--no-show-signature", "--no-notes", "--no-color", "--no-ext-diff"),
    *("--no-textconv", "--ignore-submodules=none"),
)


class Commit(NamedTuple):
    id: str
    time: int | None
    author: str
    message: str
    files: list[str]


def label(text: str, call: Call) -> str:
    """The first line of a name or message, redacted before it is shortened."""
    line = call.redactor.text(text).strip().partition("\n")[0].rstrip()
    return line if len(line) <= _MAX_LABEL_LENGTH else line[:_MAX_LABEL_LENGTH] + "…"


def get_history(view: View, arguments: GetHistory, call: Call) -> Found:
    ref, skip, offset = call.position or (arguments.ref, 0, 0)
    scope, page = view.scope(arguments.path), Page(call)
    if not (revision := view.revision(ref) if ref else view.work_tree.revision):
        return page.found(None, None, "The repository has no commit yet.")
    for index, commit in _visible_commits(view, revision.id, scope, skip, call.limit + 1):
        redacted = call.redactor.text(commit.message)
        message = redacted[offset:]
        if (sent := page.add_text(message, partial(_item, commit, label(redacted, call), call))) is None:
            return page.found((revision.id, index, 0), revision.id)
        if redacted != commit.message:
            page.report_masks("message")
        if sent != message:
            return page.found((revision.id, index, offset + len(sent)), revision.id)
        offset = 0
    if scope.path and not page.items and not next(view.snapshot(ref).files(scope), None):
        raise missing(scope.path)
    return page.found(None, revision.id)


def _visible_commits(view: View, start: str, scope: Scope, skip: int, batch: int) -> Iterator[tuple[int, Commit]]:
    """Commits that changed a visible file, with their places in git's own list. Hidden files leave no trace."""
    everything = scope == Scope() and view.is_whole_repository and not view.paths.limited
    merges = () if everything else ("--no-merges",)
    within = (*merges, start, *literal(scope.path or ("" if view.is_whole_repository else ".")))
    while True:
        commits = list(_parse(view.git.run(*_LOG, f"--skip={skip}", f"--max-count={batch}", *within)))
        visible = view.work_tree.visible({path for commit in commits for path in commit.files if scope.covers(path)})
        for index, commit in enumerate(commits, skip):
            withheld = view.work_tree.withheld_at(commit.id, visible.intersection(commit.files))
            files = [path for path in commit.files if path in visible and path not in withheld]
            if files or (everything and not commit.files):  # a merge lists no files
                yield index, commit._replace(files=files)
        if len(commits) < batch:
            return
        skip, batch = skip + batch, min(batch * 4, _MAX_BATCH)


def _parse(output: bytes) -> Iterator[Commit]:
    entries = iter(names(output)[1:])
    for id in entries:
        time, author, message = (next(entries).encode(errors="surrogateescape").decode(errors="replace") for _ in "123")
        files = list(takewhile(bool, entries))
        files[:1] = (first.removeprefix("\n") for first in files[:1])
        yield Commit(id, int(time) if time.isdecimal() else None, author, message.rstrip("\n"), files)


def _item(commit: Commit, subject: str, call: Call, message: str) -> Item:
    files = [shown(path) for path in commit.files[:_MAX_FILES]]
    while sum(map(len, files)) > _MAX_FILE_CHARACTERS:
        files.pop()
    return Item(
        object_type="commit",
        object_id=commit.id,
        updated_at=when(commit.time),
        evidence_url_or_path=commit.id,
        summary=subject,
        fields={
            "author": label(commit.author, call),
            "message": message,
            "files": files,
            "file_count": len(commit.files),
        },
    )
