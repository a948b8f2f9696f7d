"""What a resource of kind `mcp` may say."""

import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from grantline.config.settings import BadSetting, Positive, Reference, ResourceSettings, check_url
from grantline.connectors.grading import Rule, check_prefix
from grantline.connectors.mcp.headers import HEADER_NAME
from grantline.contract.capability import Risk
from grantline.contract.client import METHODS, Asking, Telling
from grantline.contract.times import Duration

_OUR_HEADERS = re.compile(r"accept|host|content-(type|length)|transfer-encoding|last-event-id|mcp-.*", re.IGNORECASE)


class McpSettings(ResourceSettings, frozen=True, kw_only=True):
    command: tuple[str, ...] | None = None
    env: dict[str, str | Reference] = {}
    cwd: Path | None = None
    url: str | None = None
    headers: dict[str, str | Reference] = {}
    credential: Reference | None = None
    ca_file: Path | None = None
    tools: dict[str, Risk | Rule] = {}
    prompts: dict[str, Literal["R0", "R1"]] = {}
    resources: dict[str, Literal["R0", "R1"]] = {}
    relay: tuple[Literal[Asking, Telling, "completion"], ...] = ()
    answer_timeout: Duration = Duration(300)
    prefix: str | None = None
    session_per: Literal["lease", "user", "resource"] = "lease"
    max_sessions: Positive | None = None
    idle_timeout: Duration = Duration(900)
    start_timeout: Duration = Duration(120)
    recheck_after: Duration = Duration(5)

    def __post_init__(self) -> None:
        if (self.command is None) == (self.url is None):
            raise BadSetting("", 'give exactly one of `command = ["program", "argument"]` and `url = "https://…/mcp"`.')
        if self.url is None:
            self._check_command()
        else:
            self._check_url(self.url)
        check_prefix(self.prefix)
        if self.session_per == "resource" and any(reference.per_user for reference in self.references):
            raise BadSetting("session_per", 'a per-user credential is never shared. Write "user" or "lease".')

    @property
    def talks_back(self) -> bool:
        return any(kind != "completion" for kind in self.relay)

    @property
    def longest_call(self) -> float:
        return self.timeout + (self.answer_timeout if METHODS.keys() & self.relay else 0)

    @property
    def references(self) -> list[Reference]:
        values = (self.credential, *self.env.values(), *self.headers.values())
        return [value for value in values if isinstance(value, Reference)]

    def _check_command(self) -> None:
        if not self.command or not self.command[0].strip() or "\0" in "".join(self.command):
            raise BadSetting("command", 'must name a program and its arguments: ["npx", "some-mcp-server"].')
        for key in ("headers", "credential", "ca_file"):
            if getattr(self, key):
                raise BadSetting(key, "goes with `url`. Give a command what it needs in `env`.")
        for name in self.env:
            if not re.fullmatch(r"[^=\0]+", name):
                raise BadSetting("env", f"{name!r} cannot be the name of a variable.")

    def _check_url(self, url: str) -> None:
        check_url("url", url)
        if "@" in urlsplit(url).netloc:
            raise BadSetting("url", "must not hold a user or password. Use `credential` or `headers`.")
        for key in ("env", "cwd"):
            if getattr(self, key):
                raise BadSetting(key, "goes with `command`. Give a URL its secrets in `credential` or `headers`.")
        for name in self.headers:
            if not HEADER_NAME.fullmatch(name):
                raise BadSetting("headers", f"{name!r} cannot be the name of a header.")
            if _OUR_HEADERS.fullmatch(name):
                raise BadSetting(f"headers.{name}", "is set by Grantline. Remove it.")
            if self.credential and name.lower() == "authorization":
                raise BadSetting(f"headers.{name}", "`credential` already sets this header. Keep one of the two.")
