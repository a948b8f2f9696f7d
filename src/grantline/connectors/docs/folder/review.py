"""A proposed edit, as one commit on a new branch.

It is built from objects alone, so the work tree, the index and the current branch are not involved, and no hook runs.
"""

import os
import secrets
from difflib import unified_diff
from typing import NamedTuple

from grantline.connectors.api import Call, Found, Preview
from grantline.connectors.code.commands import Git
from grantline.connectors.docs.capabilities import CreateReviewRequest, UpdateDocument
from grantline.connectors.docs.folder.document import Document
from grantline.connectors.docs.folder.editing import edited
from grantline.connectors.docs.folder.library import View
from grantline.connectors.docs.folder.settings import EDITABLE
from grantline.connectors.docs.folder.versions import earlier
from grantline.connectors.docs.scopes import Audience
from grantline.connectors.vendor.binding import require_as_approved
from grantline.contract.errors import CallError
from grantline.contract.result import Item

BRANCHES = "grantline-review/"
_EMAIL = "grantline@localhost"

Request = CreateReviewRequest | UpdateDocument


class _Plan(NamedTuple):
    document: Document
    path: str
    parent: str
    blob: str
    data: bytes | None
    """None if only a review is asked for."""


def preview(view: View, request: Request, call: Call) -> Preview:
    plan = _plan(view, request, call)
    before = plan.document.text
    after = before if plan.data is None else view.read(plan.path, plan.data, call.redactor).text
    patch = "\n".join(unified_diff(before.split("\n"), after.split("\n"), "before", "after", lineterm=""))
    summary = f"Propose a change to {plan.document.path} on a new review branch."
    return Preview(summary=summary, after={"patch": patch}, binding=plan.blob)


def propose(view: View, request: Request, call: Call) -> Found:
    plan, git = _plan(view, request, call), view.git
    require_as_approved(call, plan.blob)
    tree = f"{plan.parent}^{{tree}}"
    if plan.data is not None:
        blob = git.run("hash-object", "-w", "--no-filters", "--stdin", input=plan.data).strip()
        prefix = git.run("rev-parse", "--show-prefix").removesuffix(b"\n")
        tree = _with_file(git, tree, (prefix + os.fsencode(plan.path)).split(b"/"), blob).decode()
    branch = BRANCHES + (call.action_id or secrets.token_hex(8))
    title = f"{'Review' if plan.data is None else 'Update'} {plan.document.path}"
    message = "\n\n".join(filter(None, (title, request.comment))).replace("\0", "")
    people = {"GIT_AUTHOR_NAME": f"{call.principal.user} (agent)", "GIT_COMMITTER_NAME": "Grantline"}
    people |= {"GIT_AUTHOR_EMAIL": _EMAIL, "GIT_COMMITTER_EMAIL": _EMAIL}
    making = "commit-tree", "--no-gpg-sign", "-p", plan.parent, tree
    commit = git.run(*making, input=f"{message}\n".encode(), environment=people).decode().strip()
    git.run("update-ref", "--no-deref", f"refs/heads/{branch}", commit, "", environment=people)  # only if it is new
    item = Item(
        object_type="review_branch",
        object_id=plan.document.path,
        updated_at=None,
        evidence_url_or_path=branch,
        summary=title,
        fields={"branch": branch, "commit": commit},
    )
    return Found([item], version=plan.parent, undo=[branch, commit])


def withdraw(view: View, made: list[str], call: Call) -> None:
    branch, commit = made
    ref = f"refs/heads/{branch}"
    state = view.git.run("for-each-ref", "--format=%(objectname)%(worktreepath)", ref).strip()
    if state not in (b"", commit.encode()):
        raise CallError("conflict", f"`{branch}` has new commits or is checked out. Delete it with git if you wish.")
    if state:
        view.git.run("update-ref", "--no-deref", "-d", ref, commit)


def _plan(view: View, request: Request, call: Call) -> _Plan:
    found, path = view.find(request.id, Audience(call.principal))
    if not view.head:
        raise CallError("source_rejected", "Edits arrive as git branches, and no commit holds this folder.")
    if found.problem:
        raise CallError(*found.problem)
    if view.version(found) != view.head.commit:
        raise CallError("conflict", f"`{found.path}` has changes that are not committed. A person must commit first.")
    base = request.base_version
    if base and (base.endswith("-dirty") or earlier(view, found, path, base, call)[0].text != found.text):
        raise CallError("conflict", f"`{found.path}` has changed since `base_version`. Read it again.")
    blob, data = view.head.blobs[path], None
    if request.text is not None:
        if not path.lower().endswith(EDITABLE) or not (stored := view.git.contents(blob, path)):
            raise CallError("source_rejected", "Only Markdown, text and reStructuredText can be edited.")
        data = edited(stored[1], request.text, request.replace, view.settings.encoding, call.redactor)
    elif request.replace is not None:
        raise CallError("invalid_arguments", "`replace` needs the `text` that takes its place.")
    return _Plan(found, path, view.head.commit, blob, data)


def _with_file(git: Git, tree: str, names: list[bytes], blob: bytes) -> bytes:
    """A tree that differs from another in one file's contents."""
    entries = []
    for entry in git.run("ls-tree", "--full-tree", "-z", tree).split(b"\0")[:-1]:
        about, _, name = entry.partition(b"\t")
        kind, _, id = about.rpartition(b" ")
        if name == names[0]:
            id = _with_file(git, id.decode(), names[1:], blob) if names[1:] else blob
        entries.append(b"%b %b\t%b\0" % (kind, id, name))
    return git.run("mktree", "-z", "--missing", input=b"".join(entries)).strip()
