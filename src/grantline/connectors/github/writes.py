"""GitHub's writes, each with what its approver is shown."""

from typing import Any

from msgspec import Struct

from grantline.connectors.api import Found, Preview
from grantline.connectors.github.capabilities import AddComment, CreatePullRequest, MergePullRequest, TriggerDeployment
from grantline.connectors.github.client import GitHub, within
from grantline.connectors.github.objects import Comment, Commit, PullRequest
from grantline.connectors.github.reads import checks_of
from grantline.connectors.vendor import receipt
from grantline.connectors.vendor.binding import comment_changed
from grantline.contract import schemas
from grantline.contract.errors import CallError

ACTION_KEY = "grantline_action_id"
"""In a deployment's payload, from where GitHub's callbacks bring it back."""


class _Merged(Struct):
    merged: bool
    sha: str


class _Deployment(Struct):
    id: int


async def preview_comment(github: GitHub, asked: AddComment) -> Preview:
    issue = await github.issue(asked.id)
    return Preview(summary=f"Comment on {issue.id}: {issue.title}", after={"text": asked.text})


async def add_comment(github: GitHub, asked: AddComment) -> Found:
    issue = await github.issue(asked.id)
    address = within(issue.repository_name, "/issues/{}/comments", issue.number)
    made = await github.write("POST", address, json={"body": asked.text}, into=Comment)
    return receipt("comment", made.id, made.html_url, undo=[issue.repository_name, made.id, schemas.digest(made.body)])


async def remove_comment(github: GitHub, made: Any) -> None:
    repository, id, digest = made
    address = within(github.allowed(repository), "/issues/comments/{}", id)
    if schemas.digest((await github.read("GET", address, into=Comment)).body) != digest:
        raise comment_changed(github.name)
    await github.write("DELETE", address, into=object)


async def preview_pull_request(github: GitHub, asked: CreatePullRequest) -> Preview:
    repository = await github.repository(asked.repository)
    base = asked.base or repository.default_branch
    return Preview(
        summary=f"Open a pull request in {repository.full_name}, from {asked.head} into {base}",
        after={"title": asked.title, "text": asked.text, "draft": asked.draft},
        binding=base,
    )


async def create_pull_request(github: GitHub, asked: CreatePullRequest) -> Found:
    repository = await github.repository(asked.repository)
    base = asked.base or github.call.approved or repository.default_branch
    body = {"title": asked.title, "head": asked.head, "base": base, "body": asked.text or "", "draft": asked.draft}
    made = await github.write("POST", within(repository.full_name, "/pulls"), json=body, into=PullRequest)
    return receipt("pull_request", made.id, made.html_url)


async def preview_merge(github: GitHub, asked: MergePullRequest) -> Preview:
    pull = await _open_pull_request(github, asked)
    checks = await checks_of(github, pull)
    return Preview(
        summary=f"Merge {pull.id} at {pull.head.sha[:12]} into {pull.base.ref}: {pull.title}",
        before=pull.change()
        | {"author": pull.user and pull.user.login, "checks": checks["counts"], "url": pull.html_url},
        after={"state": "merged", "method": asked.method},
        binding=_ends(pull),
    )


async def merge_pull_request(github: GitHub, asked: MergePullRequest) -> Found:
    pull = await _open_pull_request(github, asked)
    if _ends(pull) != github.call.approved:
        raise CallError("conflict", "Its head commit or base branch is no longer the one approved. Ask again.")
    address = within(pull.repository_name, "/pulls/{}/merge", pull.number)
    done = await github.write("PUT", address, json={"sha": pull.head.sha, "merge_method": asked.method}, into=_Merged)
    if not done.merged:
        raise github.declined()
    return receipt("pull_request", pull.id, pull.html_url, sha=done.sha)


async def preview_deployment(github: GitHub, asked: TriggerDeployment) -> Preview:
    name = (await github.repository(asked.repository)).full_name
    commit = await github.read("GET", within(name, "/commits/{}", asked.ref), query={"per_page": 1}, into=Commit)
    subject = commit.commit.message.partition("\n")[0]
    return Preview(
        summary=f"Deploy {name} {asked.ref} at {commit.sha[:12]} to {asked.environment}",
        after={"commit": commit.sha, "subject": subject, "author": commit.author_name, "url": commit.html_url},
        binding=commit.sha,
    )


async def trigger_deployment(github: GitHub, asked: TriggerDeployment) -> Found:
    repository = await github.repository(asked.repository)
    body = {
        "ref": github.call.approved,
        "environment": asked.environment,
        "description": asked.description,
        "auto_merge": False,  # or GitHub would first merge the default branch into the ref
        "payload": {ACTION_KEY: github.call.action_id},
    }
    try:
        made = await github.write("POST", within(repository.full_name, "/deployments"), json=body, into=_Deployment)
    except CallError as error:
        if error.code == "conflict":
            raise CallError("conflict", "GitHub deploys a commit only once all of its checks have passed.") from None
        raise
    return receipt("deployment", made.id, f"{repository.html_url}/deployments")


async def _open_pull_request(github: GitHub, asked: MergePullRequest) -> PullRequest:
    pull = await github.pull_request(asked.id)
    if pull.state != "open":
        raise CallError("conflict", f"It is already {'merged' if pull.merged else 'closed'}.")
    if asked.head_sha not in (None, pull.head.sha):
        raise CallError("conflict", "Its head is no longer `head_sha`. Review the new commits.")
    return pull


def _ends(pull: PullRequest) -> list[str]:
    """GitHub's own precondition covers the head, but not a change of base."""
    return [pull.id, pull.head.sha, pull.base.ref]
