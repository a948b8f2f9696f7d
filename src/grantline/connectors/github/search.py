"""GitHub's three searches. Queries are built here, so the caller's words never become qualifiers."""

import re
from typing import TypeVar

from grantline.connectors.api import Found
from grantline.connectors.github.capabilities import SearchCommits, SearchIssues, SearchRepositories
from grantline.connectors.github.client import GitHub
from grantline.connectors.github.objects import FoundCommit, Issue, Matches, Repository
from grantline.connectors.vendor import Numbered
from grantline.connectors.vendor.texts import shortened
from grantline.contract.errors import CallError

T = TypeVar("T", Repository, Issue, FoundCommit)

MAX_RESULTS = 1000
_MAX_ALTERNATIVES = 6  # a query may hold five operators
_MAX_MESSAGE = 2000


async def search_repositories(github: GitHub, asked: SearchRepositories) -> Found:
    terms = [*_words(asked.query), "fork:true"]
    return await _search(github, "repositories", Matches[Repository], terms, None, sort=None)


async def search_issues(github: GitHub, asked: SearchIssues) -> Found:
    terms = [
        *_words(asked.query),
        "is:issue" if asked.type == "issue" else "is:pr",
        *_qualifiers(state=asked.state, author=asked.author, assignee=asked.assignee, label=asked.label),
    ]
    return await _search(github, "issues", Matches[Issue], terms, asked.repository, sort="created")


async def search_commits(github: GitHub, asked: SearchCommits) -> Found:
    if not (words := _words(asked.query)):
        raise CallError("invalid_arguments", "GitHub searches commits only with at least one word in `query`.")
    terms = [*words, *_qualifiers(author=asked.author)]
    found = await _search(github, "commits", Matches[FoundCommit], terms, asked.repository, sort="committer-date")
    return shortened(github.call, found, "text", _MAX_MESSAGE)


async def _search(
    github: GitHub, kind: str, into: type[Matches[T]], terms: list[str], repository: str | None, sort: str | None
) -> Found:
    if github.reach.names == [] and not repository:
        return Found([])
    places = [f"repo:{github.allowed(repository)}"] if repository else _places(github)
    page = Numbered(github.call, 100)
    query = {"sort": sort, "per_page": page.size, "page": page.number}
    if kind == "issues" and len(places) > 1:
        # Between two places, a space means "or" to the older issue search and "and" to the advanced one.
        places, query["advanced_search"] = [f"({' OR '.join(places)})"], "true"
    found = await github.read("GET", f"/search/{kind}", query={"q": " ".join(terms + places), **query}, into=into)
    position = page.next(found.items, min(found.total_count, MAX_RESULTS))
    notes = ["GitHub's search timed out, so matches may be missing."] if found.incomplete_results else []
    if position is None and found.total_count > MAX_RESULTS:
        notes.append(f"GitHub gives only the first {MAX_RESULTS:,} matches. Narrow the search.")
    items = [each.item() for each in page.unseen(found.items) if github.reach.allows(each.repository_name)]
    return Found(items, position, notes=notes)


def _places(github: GitHub) -> list[str]:
    """Qualifiers that cover all allowed repositories, as tightly as a query can."""
    names = github.reach.names
    if names and len(names) <= _MAX_ALTERNATIVES:
        return [f"repo:{github.allowed(name)}" for name in names]
    for patterns in [names] if names else reversed(github.reach.lists):
        owners = dict.fromkeys(pattern.partition("/")[0].lower() for pattern in patterns)
        if len(owners) <= _MAX_ALTERNATIVES and all(re.fullmatch(r"[\w-]+", owner) for owner in owners):
            return [f"user:{owner}" for owner in owners]
    if github.reach.everything:
        return []
    raise CallError("invalid_arguments", "This resource spans too many owners for one search. Name a `repository`.")


def _words(query: str) -> list[str]:
    return [f'"{word}"' for word in re.findall(r'[^\s"\\]+', query)]


def _qualifiers(**values: str | None) -> list[str]:
    return [f"{name}:{_value(value)}" for name, value in values.items() if value]


def _value(text: str) -> str:
    return text if re.fullmatch(r"@?[\w/-]+", text) else '"' + re.sub(r'["\\\s]', " ", text) + '"'
