"""Issues, pull requests, runs and checks."""

import math
from collections import Counter
from typing import TypeVar, get_args

from msgspec import Struct, field

from grantline.connectors.api import Found
from grantline.connectors.github.capabilities import Check, ChecksFields, CheckState, Get, ListCiRuns
from grantline.connectors.github.client import GitHub, within
from grantline.connectors.github.objects import Comment, Issue, PullRequest, Runs
from grantline.connectors.github.search import MAX_RESULTS
from grantline.connectors.vendor import Numbered, item
from grantline.connectors.vendor.texts import continued
from grantline.contract.errors import CallError
from grantline.contract.result import Item

_PAGE = 100
_MAX_PAGES = 10
_MAX_NAMED_CHECKS = 100
_WORST_FIRST: tuple[CheckState, ...] = get_args(CheckState)
_STATES: dict[str | None, CheckState] = {
    None: "pending",
    "pending": "pending",
    "success": "success",
    "neutral": "skipped",
    "skipped": "skipped",
}


class _CheckRun(Struct):
    name: str
    state: str | None = field(name="conclusion")


class _Status(Struct):
    name: str = field(name="context")
    state: str = field()


class _CheckRuns(Struct):
    total_count: int
    rows: list[_CheckRun] = field(name="check_runs")


class _Statuses(Struct):
    total_count: int
    rows: list[_Status] = field(name="statuses")


T = TypeVar("T", _CheckRuns, _Statuses)


async def get_issue(github: GitHub, asked: Get) -> Found:
    issue = await github.issue(asked.id)
    return await _with_comments(github, issue, issue.item(text=issue.body))


async def get_pull_request(github: GitHub, asked: Get) -> Found:
    pull = await github.pull_request(asked.id)
    return await _with_comments(github, pull, pull.item())


async def list_ci_runs(github: GitHub, asked: ListCiRuns) -> Found:
    page = Numbered(github.call, _PAGE)
    filters = {"branch": asked.branch, "head_sha": asked.head_sha, "status": asked.status}
    query = filters | {"exclude_pull_requests": True, "per_page": page.size, "page": page.number}
    found = await github.read("GET", within(github.allowed(asked.repository), "/actions/runs"), query=query, into=Runs)
    for run in found.workflow_runs:
        github.reach.require(run.repository.full_name)
    total = min(found.total_count, MAX_RESULTS) if any(filters.values()) else found.total_count
    position = page.next(found.workflow_runs, total)
    notes = [f"GitHub filters only {total:,} runs."] if position is None and total < found.total_count else []
    return Found([run.item() for run in page.unseen(found.workflow_runs)], position, notes=notes)


async def pr_checks(github: GitHub, asked: Get) -> Found:
    pull = await github.pull_request(asked.id)
    fields = await checks_of(github, pull)
    notes = []
    if len(fields["checks"]) > _MAX_NAMED_CHECKS:
        del fields["checks"][_MAX_NAMED_CHECKS:]
        notes = [f"All are counted, but only {_MAX_NAMED_CHECKS} are named, the worst first."]
    url = f"{pull.html_url}/checks"
    return Found([item("checks", pull.id, None, url, "checks", fields)], version=pull.head.sha, notes=notes)


async def checks_of(github: GitHub, pull: PullRequest) -> ChecksFields:
    """GitHub has two kinds. Its own summary covers only one, and says `pending` when there are none."""
    checks = await _checks(github, pull, "check-runs", _CheckRuns) + await _checks(github, pull, "status", _Statuses)
    checks.sort(key=lambda check: _WORST_FIRST.index(check["state"]))
    worst = checks[0]["state"] if checks else "skipped"
    counts = Counter(check["state"] for check in checks)
    return {
        "state": "none" if worst == "skipped" else worst,
        "counts": {state: counts[state] for state in _WORST_FIRST},
        "checks": checks,
    }


async def _checks(github: GitHub, pull: PullRequest, kind: str, into: type[T]) -> list[Check]:
    checks: list[Check] = []
    address = within(pull.repository_name, "/commits/{}/{}", pull.head.sha, kind)
    for page in range(1, _MAX_PAGES + 1):
        found = await github.read("GET", address, query={"per_page": _PAGE, "page": page}, into=into)
        checks += [Check(name=row.name, state=_STATES.get(row.state, "failure")) for row in found.rows]
        if page * _PAGE >= found.total_count:
            return checks
    raise CallError("too_large", f"It has over {_MAX_PAGES * _PAGE:,} checks. See them on GitHub.")


async def _with_comments(github: GitHub, thread: Issue | PullRequest, first: Item) -> Found:
    """Fetches comments only as far as this page can reach."""
    call, items = github.call, [first]
    wanted = min(thread.comments, (call.position[0] if call.position else 0) + call.limit)
    address = within(thread.repository_name, "/issues/{}/comments", thread.number)
    for page in range(1, math.ceil(wanted / _PAGE) + 1):
        comments = await github.read("GET", address, query={"per_page": _PAGE, "page": page}, into=list[Comment])
        items += [comment.item() for comment in comments]
    return continued(call, items, "text")
