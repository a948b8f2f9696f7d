"""A document's past, from git. A version is shown only to those whom its own scope admitted, too."""

import re
from collections.abc import Iterator
from itertools import count, islice

from grantline.connectors.api import Call, Found
from grantline.connectors.code.commands import literal
from grantline.connectors.code.commit_files import CommitFiles
from grantline.connectors.code.history import label
from grantline.connectors.docs.capabilities import ListVersions
from grantline.connectors.docs.folder.document import Document
from grantline.connectors.docs.folder.library import View
from grantline.connectors.docs.folder.settings import MARKDOWN
from grantline.connectors.docs.scopes import Audience
from grantline.connectors.pages import when
from grantline.contract.errors import CallError
from grantline.contract.result import Item

_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_BATCH = 128
_LOG = ("log", "-z", "--format=%H%x00%at%x00%an%x00%B", "--encoding=UTF-8", "--no-follow", "--no-show-signature")


def list_versions(view: View, arguments: ListVersions, call: Call) -> Found:
    found, target = view.find(arguments.id, Audience(call.principal))
    now = view.version(found)
    start, sent = call.position or (view.commit, 0)
    uncommitted = []
    if now != view.commit and not call.position:
        uncommitted = [_item(found, now, found.modified, None, "The file as it is now, which no commit holds")]
    room = call.limit - len(uncommitted)
    commits = list(islice(_commits(view, found, target, start, call), sent, sent + room + 1)) if start else []
    return Found(uncommitted + commits[:room], (start, sent + room) if len(commits) > room else None, now)


def earlier(view: View, found: Document, target: str, version: str, call: Call) -> tuple[Document, str]:
    """The document at a commit, and that commit's whole id."""
    commit = view.git.contents(f"{version}^{{commit}}") if view.head and _COMMIT.fullmatch(version) else None
    if commit and (then := _at(view, target, commit[0], call)):
        then.path = found.path
        return then, commit[0]
    raise CallError("not_found", "The document has no such version. Use one from docs.list_versions.")


def _at(view: View, target: str, commit: str, call: Call) -> Document | None:
    entry = CommitFiles(view.git, commit).get(target)
    if not entry or not (stored := view.git.contents(entry.id, target)):
        return None
    then = view.read(target, stored[1], call.redactor)
    return then if Audience(call.principal).admits(then.scope) else None


def _commits(view: View, found: Document, target: str, start: str, call: Call) -> Iterator[Item]:
    may_be_scoped = not call.principal.is_owner and target.lower().endswith(MARKDOWN)
    for skip in count(0, _BATCH):
        asked = f"--skip={skip}", f"--max-count={_BATCH}", start, *literal(target)
        entries = view.git.run(*_LOG, *asked).decode(errors="replace").split("\0")[:-1]
        for at in range(0, len(entries), 4):
            commit, time, author, message = entries[at : at + 4]
            if not may_be_scoped or _at(view, target, commit, call):
                moment = int(time) if time.isdecimal() else None
                yield _item(found, commit, moment, label(author, call), label(message, call))
        if len(entries) < 4 * _BATCH:
            return


def _item(found: Document, version: str, time: float | None, author: str | None, message: str) -> Item:
    return Item(
        object_type="document_version",
        object_id=found.path,
        updated_at=when(time),
        evidence_url_or_path=f"{found.path}@{version}",
        summary=message,
        fields={"version": version, "author": author, "message": message},
    )
