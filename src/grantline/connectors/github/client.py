"""Reaching GitHub: settings, signing in, its errors, and finding objects within the allowed repositories."""

import asyncio
import re
import time
from collections.abc import Iterable
from urllib.parse import urlsplit

from msgspec import Struct

from grantline.config.settings import BadSetting, Positive
from grantline.connectors.api import Finding
from grantline.connectors.github.objects import Issue, PullRequest, Repository
from grantline.connectors.vendor import Api, Response, Token, VendorSettings, exists, path
from grantline.contract.errors import CallError

_NAME = r"[\w-]+/[\w.-]+"
_REPOSITORY = re.compile(_NAME, re.ASCII)
_ID = re.compile(rf"(?:({_NAME})?#)?(\d{{1,10}})", re.ASCII)
_LINK = re.compile(rf"https?://[^/]+/({_NAME})/(?:issues|pull)/(\d{{1,10}})(?:[/?#].*)?", re.ASCII)
_INSTALLATION_TOKEN_SECONDS = 3600


class GitHubSettings(VendorSettings, frozen=True, kw_only=True):
    url: str = "https://api.github.com"
    repositories: tuple[str, ...] = ()
    app_id: Positive | str | None = None
    """With it, `credential` is the App's private key."""
    installation_id: Positive | None = None

    object_list = "repositories"
    objects_ignore_case = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if urlsplit(self.url).hostname in ("github.com", "www.github.com"):
            raise BadSetting("url", "leave it out for github.com.")
        if (self.app_id is None) != (self.installation_id is None):
            raise BadSetting("app_id", "an App needs both `app_id` and `installation_id`.")
        for each in self.repositories:
            if each != "*" and not re.fullmatch(r"[^/\s:]+/[^/\s]+", each):
                raise BadSetting("repositories", f'write {each!r} as "owner/name" or "owner/*".')


class _Issued(Struct):
    token: str


class GitHub(Api[GitHubSettings]):
    name = "GitHub"
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}

    @property
    def prefix(self) -> str:
        """Enterprise Server keeps its API under the site's own address."""
        address = urlsplit(self.settings.url.rstrip("/"))
        return "" if address.path or address.netloc.lower().startswith("api.") else "/api/v3"

    async def login(self, secret: str) -> Token:
        if self.settings.installation_id is None:
            if secret.startswith("-----BEGIN"):
                raise CallError("source_unavailable", "The credential is a key. Set `app_id` and `installation_id`.")
            return Token(secret)
        proof = await asyncio.to_thread(_app_proof, str(self.settings.app_id), secret)
        address = path("/app/installations/{}/access_tokens", self.settings.installation_id)
        try:
            issued = await self.exchange("POST", address, headers={"Authorization": f"Bearer {proof}"}, into=_Issued)
        except CallError as error:
            if error.code == "not_found":
                raise CallError("source_rejected", "The App has no such `installation_id` on GitHub.") from None
            raise
        return Token(issued.token, _INSTALLATION_TOKEN_SECONDS)

    def failure(self, response: Response) -> CallError | None:
        headers = response.headers
        if response.status in (403, 429):
            if "Retry-After" in headers:
                return self.throttled(headers["Retry-After"])
            if headers.get("X-RateLimit-Remaining") == "0" and headers.get("X-RateLimit-Reset", "").isdecimal():
                return self.throttled(int(headers["X-RateLimit-Reset"]) - int(time.time()))
            if response.status == 429 or "rate limit" in str(response.object.get("message")).lower():
                return self.throttled(60)
        if response.status == 405:
            message = "GitHub cannot merge it: see its reviews, checks, conflicts and merge methods."
            return CallError("conflict", message)
        return super().failure(response)

    async def probe(self) -> Iterable[Finding]:
        if not self.reach.names:
            await self.read("GET", "/search/repositories", query={"q": "a", "per_page": 1}, into=dict)
        return [
            Finding("error", f"{name} is missing, renamed, or out of this credential's reach.")
            for name in self.reach.to_probe
            if not await exists(self.repository(name))
        ]

    def allowed(self, given: str | None) -> str:
        """A repository's name. It may be left out if there is only one."""
        name = self.reach.given_or_only("repository", given)
        if not _REPOSITORY.fullmatch(name):
            raise CallError("invalid_arguments", "Write a repository as owner/name.")
        self.reach.require(name)
        return name

    # GitHub redirects from a renamed repository or a transferred issue, so each reply is checked as well.

    async def repository(self, given: str | None) -> Repository:
        found = await self.read("GET", within(self.allowed(given)), into=Repository)
        self.reach.require(found.full_name)
        return found

    async def issue(self, id: str) -> Issue:
        found = await self.read("GET", self._address(id, "/issues/{}"), into=Issue)
        self.reach.require(found.repository_name)
        return found

    async def pull_request(self, id: str) -> PullRequest:
        found = await self.read("GET", self._address(id, "/pulls/{}"), into=PullRequest)
        self.reach.require(found.repository_name)
        return found

    def _address(self, id: str, template: str) -> str:
        if not (match := _ID.fullmatch(id.strip()) or _LINK.fullmatch(id.strip())):
            raise CallError("invalid_arguments", "Write `id` as owner/name#12, or give its URL.")
        return within(self.allowed(match[1]), template, match[2])


def within(repository: str, template: str = "", *segments: str | int) -> str:
    owner, _, name = repository.partition("/")
    return path("/repos/{}/{}" + template, owner, name, *segments)


def _app_proof(app_id: str, key: str) -> str:
    import jwt

    now = int(time.time())
    try:
        # GitHub allows ten minutes; a minute at each end is for clocks that differ.
        return jwt.encode({"iss": app_id, "iat": now - 60, "exp": now + 540}, key, algorithm="RS256")
    except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
        raise CallError("source_unavailable", "With `app_id`, the credential must be the App's .pem key.") from None
