"""The tables of grantline.toml that say who may do what."""

from pathlib import Path
from typing import Any, Literal, get_args

from grantline.config.settings import BadSetting, Positive, Reference, Settings, check_url
from grantline.contract.capability import Risk
from grantline.contract.times import Duration

Verdict = Literal["allow", "draft_only", "require_approval", "deny"]
STRICTNESS: tuple[Verdict, ...] = get_args(Verdict)

Globs = tuple[str, ...] | None
"""Names or globs. Left out, it sets no limit; empty, it matches nothing."""


class User(Settings, frozen=True):
    organisation: str | None = None
    departments: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()


class Role(Settings, frozen=True, kw_only=True):
    resources: tuple[str, ...]
    capabilities: Globs = None
    projects: Globs = None
    environments: Globs = None
    max_risk: Risk = "R0"
    scopes: tuple[str, ...] = ()
    objects: dict[str, tuple[str, ...]] = {}
    """By resource: the only paths, tables or other objects that this role reaches."""
    hide: tuple[str, ...] = ()


class Rule(Settings, frozen=True, kw_only=True):
    effect: Verdict
    name: str | None = None
    reason: str | None = None
    capabilities: Globs = None
    resources: Globs = None
    environments: Globs = None
    when: str | None = None
    approvers: tuple[str, ...] = ()
    approver_roles: tuple[str, ...] = ()
    approvals: Positive = 1

    def __post_init__(self) -> None:
        if (self.approvers or self.approver_roles) and self.effect in ("allow", "deny"):
            raise BadSetting("effect", 'only "require_approval" and "draft_only" take approvers.')
        if self.approvals > max(len(set(self.approvers)), 1) and not self.approver_roles:
            raise BadSetting("approvals", "is more than could ever approve. Add `approvers` or `approver_roles`.")


class Example(Settings, frozen=True, kw_only=True):
    """What the operator expects of the policy. `grantline check` tries it."""

    capability: str
    expect: Verdict
    user: str = "owner"
    arguments: dict[str, Any] = {}
    access: Literal["tool", "direct"] = "tool"


class Identity(Settings, frozen=True, kw_only=True):
    issuer: str
    audience: str
    jwks_url: str | None = None
    ca_file: Path | None = None
    required_scopes: tuple[str, ...] = ()
    user_claim: str = "sub"
    organisation_claim: str | None = None
    departments_claim: str | None = None
    roles_claim: str = "groups"
    roles: dict[str, tuple[str, ...]] = {}
    """The roles that each value of `roles_claim` gives."""
    client_id: str | None = None
    """With `client_secret`: the console's registration, for people to sign in."""
    client_secret: Reference | None = None

    def __post_init__(self) -> None:
        check_url("issuer", self.issuer, private=True)
        check_url("jwks_url", self.jwks_url, private=True)


class Webhook(Settings, frozen=True):
    url: str
    secret: Reference

    def __post_init__(self) -> None:
        check_url("url", self.url)


class Approvals(Settings, frozen=True):
    decide_within: Duration = Duration(86400)
    use_within: Duration = Duration(3600)
    ask_in_client: bool = True
    webhook: Webhook | None = None
    notify: tuple[str, ...] = ()
    """Chat resources through which approvers are told."""


class Alias(Settings, frozen=True, kw_only=True):
    capability: str
    resource: str | None = None
    arguments: dict[str, str] = {}
    """The new name of each old argument; "" for one that has none."""
    mode: Literal["legacy", "shadow", "standard"] = "standard"
    legacy: str | None = None
    """The old MCP tool."""

    def __post_init__(self) -> None:
        if "@" not in self.capability:
            raise BadSetting("capability", f'must fix a version, such as "{self.capability}@1".')
        if self.mode != "standard" and not self.legacy:
            raise BadSetting("legacy", f'is missing. Mode "{self.mode}" needs the old tool: legacy = "RESOURCE.TOOL".')
