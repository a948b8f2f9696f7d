"""`code.get_blame`."""

import codecs
import os
import re
from functools import cache, partial
from itertools import accumulate, groupby
from typing import NamedTuple

from grantline.connectors.api import Call, Found
from grantline.connectors.code.capabilities import Lines
from grantline.connectors.code.commands import FILTERS
from grantline.connectors.code.document import count_lines
from grantline.connectors.code.files import Excerpt
from grantline.connectors.code.history import label
from grantline.connectors.code.repository import View
from grantline.connectors.code.snapshots import File, Snapshot
from grantline.connectors.pages import Page, lines_of, when
from grantline.contract.result import Item
from grantline.guards.paths import shown

_GROUP = re.compile(rb"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)\n(.*?)^filename ([^\n]*)\n", re.MULTILINE | re.DOTALL)


class Origin(NamedTuple):
    commit: str | None
    summary: str
    author: str | None = None
    time: int | None = None


UNCOMMITTED = Origin(None, "not committed")
ELSEWHERE = Origin(None, "moved from a file that this resource does not show")


def blame(view: View, snapshot: Snapshot, file: File, data: bytes, first: int, last: int) -> list[Origin]:
    """Where each of these lines came from. `data` is the file's bytes, and lines are counted as git counts them."""
    origins = [UNCOMMITTED] * (last - first + 1)
    if not snapshot.revision or snapshot.lacks([file]):
        return origins
    if snapshot is view.work_tree:
        view.git.disable_filters()
        source = "--contents=-"
    else:
        source, data = snapshot.revision.id, b""
    options = ("--incremental", "--no-textconv", "--no-ignore-revs-file", "--encoding=UTF-8", f"-L{first},{last}")
    groups = _GROUP.findall(view.git.run("blame", *options, source, "--", f"./{file.target}", input=data))
    # A line may come from the file under an earlier name, which git gives from the top of the repository.
    earlier = {name: view.within(_unquote(name)) for *_, name in groups}
    visible = {file.target} | view.work_tree.visible({path for path in earlier.values() if path} - {file.target})

    @cache
    def is_shown(commit: str | None, path: str | None) -> bool:
        return path in visible and not (commit and path and view.work_tree.withheld_at(commit, [path]))

    commits: dict[bytes, Origin] = {}
    for commit, line, count, details, name in groups:
        if commit not in commits:
            commits[commit] = _origin(commit.decode(), details)
        at, origin = int(line) - first, commits[commit]
        origins[at : at + int(count)] = [origin if is_shown(origin.commit, earlier[name]) else ELSEWHERE] * int(count)
    return origins


def _unquote(name: bytes) -> str:
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)


def _origin(commit: str, details: bytes) -> Origin:
    if not commit.strip("0"):
        return UNCOMMITTED
    about = dict(line.partition(" ")[::2] for line in details.decode(errors="replace").split("\n"))
    return Origin(commit, about["summary"], about["author"], int(about["author-time"]))


def get_blame(view: View, arguments: Lines, call: Call) -> Found:
    if not arguments.ref:
        view.git.start_early(FILTERS)
    excerpt, page = Excerpt(view, arguments, call), Page(call)
    document, at, line = excerpt.document, excerpt.start, excerpt.line
    count = count_lines(document.text[at : min(excerpt.end, at + call.max_bytes)])  # no more can fit on the page
    numbers = _git_lines(excerpt)[line - 1 : line - 1 + count]
    origins = blame(view, excerpt.snapshot, excerpt.file, excerpt.data, numbers[0], numbers[-1]) if count else []
    for origin, run in groupby(origins[number - numbers[0]] for number in numbers):
        length = len(list(run))
        text = document.text[at : document.after(length, at)]
        if (sent := page.add_text(text, partial(_item, excerpt.file, origin, line, call))) is None:
            break
        if document.masked:
            page.report_masks("text")
        at, line = at + len(sent), line + length
        if sent != text:
            break
    return excerpt.found(page, at)


def _git_lines(excerpt: Excerpt) -> range | list[int]:
    """git's number for each line. In UTF-16 and UTF-32 it also breaks lines within characters such as 上."""
    document = excerpt.document
    if not document.encoding.startswith(("utf-16", "utf-32")):
        return range(1, document.total_lines + 1)
    breaks = (line.encode(document.encoding).count(b"\n") + 1 for line in document.original.split("\n"))
    return list(accumulate(breaks, initial=1))


def _item(file: File, origin: Origin, first: int, call: Call, text: str) -> Item:
    last = first + count_lines(text) - 1
    return Item(
        object_type="blame",
        object_id=shown(file.path),
        updated_at=when(origin.time),
        evidence_url_or_path=lines_of(file.path, first, last),
        summary=label(origin.summary, call),
        fields={
            "commit": origin.commit,
            "author": origin.author and label(origin.author, call),
            "start_line": first,
            "end_line": last,
            "text": text,
        },
    )
