"""The `github` family's contract."""

from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta

from grantline.connectors.vendor.contracts import ERRORS
from grantline.contract.capability import Arguments, Capability, Paging, Risk

Name = Annotated[str, Meta(min_length=1, max_length=255)]
Text = Annotated[str, Meta(min_length=1, max_length=65_536)]
Words = Annotated[str, Meta(max_length=200, description="Words to find, without qualifiers.")]
Repository = Annotated[Name, Meta(description="owner/name")]
Id = Annotated[Name, Meta(description="owner/name#12, or its URL")]
Sha = Annotated[str, Meta(pattern="^[0-9a-f]{40}$")]
CheckState = Literal["failure", "pending", "success", "skipped"]

_LIST = Paging(default_limit=20, max_limit=100)
_THREAD = Paging(max_limit=200)


class SearchRepositories(Arguments):
    query: Words = ""


class SearchIssues(Arguments):
    query: Words = ""
    repository: Repository | None = None
    type: Literal["issue", "pull_request"] = "issue"
    state: Literal["open", "closed"] | None = None
    author: Name | None = None
    assignee: Name | None = None
    label: Name | None = None


class SearchCommits(Arguments):
    query: Words
    repository: Repository | None = None
    author: Name | None = None


class Get(Arguments):
    id: Id


class ListCiRuns(Arguments):
    repository: Repository | None = None
    branch: Name | None = None
    head_sha: Sha | None = None
    status: Literal["queued", "in_progress", "completed", "success", "failure", "cancelled"] | None = None


class AddComment(Arguments):
    id: Id
    text: Text


class CreatePullRequest(Arguments):
    title: Name
    head: Annotated[Name, Meta(description="A branch that is already pushed.")]
    repository: Repository | None = None
    base: Name | None = None
    text: Text | None = None
    draft: bool = False


class MergePullRequest(Arguments):
    id: Id
    method: Literal["merge", "squash", "rebase"] = "merge"
    head_sha: Annotated[Sha, Meta(description="The commit that you reviewed.")] | None = None


class TriggerDeployment(Arguments):
    ref: Annotated[Name, Meta(description="A branch, tag or commit.")]
    environment: Name
    repository: Repository | None = None
    description: Annotated[str, Meta(max_length=140)] = ""


class RepositoryFields(TypedDict):
    owner: str
    description: str | None
    default_branch: str
    private: bool
    archived: bool
    language: str | None


class IssueFields(TypedDict):
    title: str
    state: str
    owner: str | None
    assignees: list[str]
    labels: list[str]
    comments: int


class ThreadFields(IssueFields):
    text: str


class PullRequestFields(ThreadFields):
    draft: bool
    head: str
    head_sha: str
    base: str
    mergeable_state: str
    changed_files: int
    additions: int
    deletions: int


class CommitFields(TypedDict):
    repository: str
    sha: str
    owner: str | None
    text: str


class RunFields(TypedDict):
    name: str | None
    status: str | None
    conclusion: str | None
    event: str
    branch: str | None
    head_sha: str
    owner: str | None


class Check(TypedDict):
    name: str
    state: CheckState


class ChecksFields(TypedDict):
    state: Literal["failure", "pending", "success", "none"]
    counts: dict[str, int]
    checks: list[Check]


class MergeFields(TypedDict):
    sha: str | None


def _capability(name: str, description: str, arguments: type[Arguments], risk: Risk = "R0", **more: Any) -> Capability:
    named = arguments.__struct_fields__
    return Capability(
        id=f"github.{name}",
        description=description,
        arguments=arguments,
        risk=risk,
        operation="read" if risk == "R0" else "write",
        errors=ERRORS if risk == "R0" else (*ERRORS, "conflict"),
        audited=tuple(each for each in named if each not in ("query", "text", "title", "description")),
        object_arguments=("id",) if "id" in named else (),
        **more,
    )


SEARCH_REPOSITORIES = _capability(
    "search_repositories",
    "Find repositories by name or description.",
    SearchRepositories,
    fields=RepositoryFields,
    paging=_LIST,
)
SEARCH_ISSUES = _capability(
    "search_issues",
    "Find issues or pull requests by text, state, author, assignee or label, newest first.",
    SearchIssues,
    fields=IssueFields,
    paging=_LIST,
)
SEARCH_COMMITS = _capability(
    "search_commits",
    "Find commits on default branches, by message or author.",
    SearchCommits,
    fields=CommitFields,
    paging=_LIST,
)
GET_ISSUE = _capability("get_issue", "Read an issue, then its comments.", Get, fields=ThreadFields, paging=_THREAD)
GET_PULL_REQUEST = _capability(
    "get_pull_request", "Read a pull request, then its comments.", Get, fields=PullRequestFields, paging=_THREAD
)
LIST_CI_RUNS = _capability(
    "list_ci_runs",
    "GitHub Actions runs, and whether each passed or failed, newest first.",
    ListCiRuns,
    fields=RunFields,
    paging=_LIST,
)
PR_CHECKS = _capability(
    "pr.checks", "Whether a pull request's CI checks pass: their names, states and counts.", Get, fields=ChecksFields
)
ADD_COMMENT = _capability("add_comment", "Comments on an issue or pull request.", AddComment, "R2")
CREATE_PULL_REQUEST = _capability("create_pull_request", "Opens a pull request.", CreatePullRequest, "R3")
MERGE_PULL_REQUEST = _capability(
    "merge_pull_request",
    "Merges a pull request, only at the commit that is approved.",
    MergePullRequest,
    "R4",
    fields=MergeFields,
)
TRIGGER_DEPLOYMENT = _capability(
    "trigger_deployment", "Creates a deployment of the commit that `ref` names now.", TriggerDeployment, "R4"
)
