"""The parts of GitHub's replies that are used, and the items made of them."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from grantline.connectors.vendor import item, utc
from grantline.contract.result import Item

T = TypeVar("T")


class User(Struct):
    login: str | None = None


class Label(Struct):
    name: str = ""


class Named(Struct):
    full_name: str


class Matches(Struct, Generic[T]):
    total_count: int
    incomplete_results: bool
    items: list[T]


class Repository(Named):
    html_url: str
    default_branch: str
    private: bool
    archived: bool
    description: str | None
    language: str | None
    updated_at: str | None

    @property
    def repository_name(self) -> str:
        return self.full_name

    def item(self) -> Item:
        shown = ("description", "default_branch", "private", "archived", "language")
        fields = {"owner": self.full_name.partition("/")[0]} | {name: getattr(self, name) for name in shown}
        return item("repository", self.full_name, utc(self.updated_at), self.html_url, self.full_name, fields)


class Thread(Struct, kw_only=True):
    """What issues and pull requests share."""

    number: int
    title: str
    state: str
    html_url: str
    updated_at: str
    user: User | None
    labels: list[Label | str]
    comments: int
    assignees: list[User] | None = None
    body: str | None = None

    def fields(self) -> dict[str, Any]:
        return {
            "title": self.title,
            "state": self.state,
            "owner": self.user and self.user.login,
            "assignees": [each.login for each in self.assignees or ()],
            "labels": [each if isinstance(each, str) else each.name for each in self.labels],
            "comments": self.comments,
        }


class Merge(Struct):
    merged_at: str | None = None


class Issue(Thread, kw_only=True):
    repository_url: str
    pull_request: Merge | None = None

    @property
    def repository_name(self) -> str:
        return "/".join(self.repository_url.split("/")[-2:])

    @property
    def id(self) -> str:
        return f"{self.repository_name}#{self.number}"

    def item(self, **more: str | None) -> Item:
        merged = {"state": "merged"} if self.pull_request and self.pull_request.merged_at else {}
        kind = "pull_request" if self.pull_request else "issue"
        return item(kind, self.id, utc(self.updated_at), self.html_url, self.title, self.fields() | merged | more)


class Head(Struct):
    label: str | None
    sha: str


class Base(Struct):
    ref: str
    repo: Named


class PullRequest(Thread, kw_only=True):
    head: Head
    base: Base
    merged: bool
    mergeable_state: str
    changed_files: int
    additions: int
    deletions: int
    draft: bool = False

    @property
    def repository_name(self) -> str:
        return self.base.repo.full_name

    @property
    def id(self) -> str:
        return f"{self.repository_name}#{self.number}"

    def change(self) -> dict[str, Any]:
        shown = ("draft", "mergeable_state", "changed_files", "additions", "deletions")
        ends = {"head": self.head.label or "", "head_sha": self.head.sha, "base": self.base.ref}
        return ends | {name: getattr(self, name) for name in shown}

    def item(self) -> Item:
        fields = self.fields() | self.change() | {"state": "merged" if self.merged else self.state, "text": self.body}
        return item("pull_request", self.id, utc(self.updated_at), self.html_url, self.title, fields)


class Comment(Struct):
    id: int
    html_url: str
    updated_at: str
    user: User | None
    body: str = ""

    def item(self) -> Item:
        fields = {"owner": self.user and self.user.login, "text": self.body}
        return item("comment", self.id, utc(self.updated_at), self.html_url, "comment", fields)


class Signature(Struct):
    name: str | None = None
    date: str | None = None


class GitCommit(Struct):
    message: str
    author: Signature | None
    committer: Signature | None


class Commit(Struct):
    sha: str
    html_url: str
    commit: GitCommit

    @property
    def author_name(self) -> str | None:
        return self.commit.author.name if self.commit.author else None


class FoundCommit(Commit):
    repository: Named

    @property
    def repository_name(self) -> str:
        return self.repository.full_name

    def item(self) -> Item:
        name, when = self.repository_name, self.commit.committer.date if self.commit.committer else None
        fields = {"repository": name, "sha": self.sha, "owner": self.author_name, "text": self.commit.message}
        return item("commit", f"{name}@{self.sha}", utc(when), self.html_url, self.sha[:12], fields)


class Run(Struct):
    id: int
    html_url: str
    updated_at: str
    display_title: str
    status: str | None
    conclusion: str | None
    event: str
    head_branch: str | None
    head_sha: str
    repository: Named
    name: str | None = None
    actor: User | None = None

    def item(self) -> Item:
        fields = {name: getattr(self, name) for name in ("name", "status", "conclusion", "event", "head_sha")}
        fields |= {"branch": self.head_branch, "owner": self.actor and self.actor.login}
        return item("ci_run", self.id, utc(self.updated_at), self.html_url, self.display_title, fields)


class Runs(Struct):
    total_count: int
    workflow_runs: list[Run]
