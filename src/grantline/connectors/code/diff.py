"""`code.get_diff`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from grantline.connectors.api import Call, Found
from grantline.connectors.code import patches
from grantline.connectors.code.capabilities import GetDiff
from grantline.connectors.code.commands import FILTERS, names
from grantline.connectors.code.document import Document, fingerprint
from grantline.connectors.code.repository import View
from grantline.connectors.code.snapshots import Revision, Scope, read_blob
from grantline.connectors.code.work_tree import UNTRACKED
from grantline.connectors.pages import Page, changed, lines_of, when
from grantline.contract.errors import CallError
from grantline.contract.result import Item
from grantline.guards.paths import shown
from grantline.guards.text import decode

_ABSENT, _LINK, _SUBMODULE = "000000", "120000", "160000"
_RAW = ("--raw", "-z", "--no-abbrev", "--relative", "--find-renames", "--no-ext-diff", "--no-textconv")


class Side(NamedTuple):
    path: str
    mode: str
    blob: str | None
    """None in the work tree."""


@dataclass
class Change:
    old: Side | None
    new: Side | None
    remark: str = ""
    """Why there is no patch."""
    time: float | None = None
    documents: list[Document] = field(default_factory=list)
    hunks: str = ""

    @property
    def path(self) -> str:
        side = self.new or self.old
        assert side
        return side.path

    @property
    def status(self) -> str:
        if self.old and self.new:
            return "modified" if self.old.path == self.new.path else "renamed"
        return "added" if self.new else "deleted"

    @cached_property
    def counts(self) -> str:
        return " ".join(sign + str(self.hunks.count("\n" + sign)) for sign in "+-")

    @cached_property
    def patch(self) -> str:
        old = f"a/{shown(self.old.path)}" if self.old else "/dev/null"
        new = f"b/{shown(self.new.path)}" if self.new else "/dev/null"
        return self.hunks and f"--- {old}\n+++ {new}\n{self.hunks}"


def get_diff(view: View, arguments: GetDiff, call: Call) -> Found:
    base_ref, head_ref, start, offset, expected = call.position or (arguments.base, arguments.head, "", 0, None)
    if not head_ref:
        view.git.start_early(UNTRACKED, FILTERS)
    unborn = base_ref in (None, "", "HEAD") and not view.work_tree.revision
    base = None if unborn else view.revision(base_ref or "HEAD")
    head = view.revision(head_ref) if head_ref else None
    start, page, position = view.paths.parse(start), Page(call), None
    changes = [change for change in _changes(view, base, head, view.scope(arguments.path)) if change.path >= start]
    for change in _compared(view, changes, head, call):
        if offset and (change.path, fingerprint(change.patch.encode())) != (start, expected):
            raise changed(start)
        patch = change.patch[offset:]
        sent = page.add_text(patch, partial(_item, change, offset))
        if sent and any(document.masked for document in change.documents):
            page.report_masks("patch")
        if sent != patch:
            reached = offset + len(sent or "")
            position = (
                base and base.id,
                head and head.id,
                shown(change.path),
                reached,
                fingerprint(change.patch.encode()),
            )
            break
        offset = 0
    else:
        if offset:
            raise changed(start)
    if head:
        return page.found(position, head.id)
    sent_paths = [view.paths.parse(item.object_id) for item in page.items]
    dirty = bool(sent_paths) and (base == view.work_tree.revision or view.work_tree.modified(sent_paths))
    return page.found(position, view.work_tree.version(dirty))


def _changes(view: View, base: Revision | None, head: Revision | None, scope: Scope) -> list[Change]:
    """The visible files that may differ, in order of name."""
    if head:
        assert base
        found = list(_parse(view.git.run("diff-tree", "-r", *_RAW, base.id, head.id, "--"), in_work_tree=False))
    else:
        view.git.disable_filters()
        start = base.id if base else view.git.run("hash-object", "-t", "tree", "--stdin").decode().strip()
        output = view.git.run("diff-index", *_RAW, "--ignore-submodules=all", start, "--")
        tracked = {change.path: change for change in _parse(output, in_work_tree=True)}
        for path in names(view.git.run(*UNTRACKED)):
            if view.work_tree.regular(path):
                tracked.setdefault(path, Change(None, None)).new = Side(path, "100644", None)
        found = list(tracked.values())
    found = [change for change in found if any(scope.covers(side.path) for side in _sides(change))]
    shows = view.work_tree.shows
    for change in found:
        old, new = (side if side and shows(side.path, side.blob) else None for side in (change.old, change.new))
        if (old, new) != (change.old, change.new):
            change.old, change.new = old, new
            change.remark = "moved to or from a file that this resource does not show"
    return sorted((change for change in found if _sides(change)), key=lambda change: change.path)


def _sides(change: Change) -> list[Side]:
    return [side for side in (change.old, change.new) if side]


def _parse(output: bytes, *, in_work_tree: bool) -> Iterator[Change]:
    entries = iter(names(output))
    for entry in entries:
        old_mode, new_mode, old_blob, new_blob, status = entry[1:].split(" ")
        old_path = next(entries)
        new_path = next(entries) if status[0] == "R" else old_path
        yield Change(
            Side(old_path, old_mode, old_blob) if old_mode != _ABSENT else None,
            Side(new_path, new_mode, None if in_work_tree else new_blob) if new_mode != _ABSENT else None,
        )


def _compared(view: View, changes: Iterable[Change], head: Revision | None, call: Call) -> Iterator[Change]:
    """The changes that are real, with their hunks. One git process compares about as many as a page can hold."""
    batch: list[Change] = []
    size = 0

    def finish() -> list[Change]:
        texts = [change for change in batch if change.documents]
        pairs = [(change.documents[0].text, change.documents[1].text) for change in texts]
        for change, hunks in zip(texts, patches.hunks(view.git, pairs), strict=True):
            change.hunks = hunks
        return batch

    for change in changes:
        view.git.stop_if_cancelled()
        change.time = head and head.time
        if _load(view, change, call):
            batch.append(change)
            size += sum(len(document.text) for document in change.documents)
        if len(batch) > call.limit or size > 64 * call.max_bytes:
            yield from finish()
            batch, size = [], 0
    yield from finish()


def _load(view: View, change: Change, call: Call) -> bool:
    """Reads both sides. False if they are the same after all: git suspects any file whose time has changed."""
    old, new = change.old, change.new
    if {side.mode for side in _sides(change)} & {_LINK, _SUBMODULE}:
        change.remark = "a link or submodule"
        return not _is_same_link(view, change)
    if change.remark:
        return True
    try:
        before = read_blob(view.git, old.blob, old.path) if old and old.blob else b""
        after = read_blob(view.git, new.blob, new.path) if new and new.blob else b""
        if new and not new.blob and (file := view.work_tree.regular(new.path)):
            after, change.time = view.work_tree.read(file), file.time
            after = view.work_tree.as_committed(new.path, after, before) if old else after
    except CallError as error:
        change.remark = error.message
        return True
    if before == after and old and new:
        change.remark = "same content" if old.mode == new.mode else f"mode {old.mode} to {new.mode}"
        return (old.path, old.mode) != (new.path, new.mode)
    texts = [text for data in (before, after) if (text := decode(data, view.encoding))]
    if len(texts) < 2:
        change.remark = "binary"
    else:
        change.documents = [Document(text, call.redactor) for text in texts]
        if before != after and change.documents[0].text == change.documents[1].text:
            change.remark = "only masked text or the encoding differs"
    return True


def _is_same_link(view: View, change: Change) -> bool:
    old, new = change.old, change.new
    if not (old and old.blob and old.mode == _LINK and new == old._replace(blob=None)):
        return False
    with suppress(OSError):
        return os.readlink(os.fsencode(f"{view.paths.root}/{old.path}")) == read_blob(view.git, old.blob, old.path)
    return False


def _item(change: Change, offset: int, patch: str) -> Item:
    lines = [new if change.new else old for old, new in patches.outermost(change.hunks)]
    place = lines_of(change.path, lines[0].start, lines[-1].stop - 1) if lines and lines[0] else shown(change.path)
    return Item(
        object_type="diff",
        object_id=shown(change.path),
        updated_at=when(change.time),
        evidence_url_or_path=place,
        summary=f"{change.status}, {change.remark or change.counts}" + (" (continued)" if offset else ""),
        fields={
            "status": change.status,
            "old_path": shown(change.old.path) if change.old and change.status == "renamed" else None,
            "patch": patch,
        },
    )
