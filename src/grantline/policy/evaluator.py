"""The one pure evaluator behind calling, listing and explaining."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from grantline.config.policy import STRICTNESS, Role, Rule, Verdict
from grantline.config.project import ProjectSettings
from grantline.config.settings import BadSetting, Reference, ResourceSettings, entries
from grantline.contract.capability import Capability
from grantline.contract.invocation import Principal, Surface
from grantline.policy.approvers import Quorum
from grantline.policy.conditions import Condition
from grantline.policy.leases import Lease, Terms, matches

Access = Literal["direct", "tool"]

_BY_RISK: dict[str, tuple[Verdict, str]] = {
    "R3": ("draft_only", "An R3 write is saved as a draft for a person to apply."),
    "R4": ("require_approval", "An R4 write always waits for a person."),
}


class Standing(Struct, frozen=True):
    """All that a decision knows of a caller."""

    principal: Principal
    limits: tuple[Terms, ...]
    access: Access


class Caller(Struct, frozen=True):
    principal: Principal
    lease: Lease

    def standing(self, surface: Surface) -> Standing:
        limits = tuple([link.terms for link in self.lease.chain])
        return Standing(self.principal, limits, "direct" if surface == "python" else "tool")


class Decision(Struct, frozen=True):
    verdict: Verdict
    rule: str
    """The setting that decided."""
    reason: str
    visible_because: str = ""
    objects: tuple[str, ...] | None = None
    hidden_fields: frozenset[str] = frozenset()
    quorums: tuple[Quorum, ...] = ()
    undecided: tuple[Verdict, ...] = ()
    """The effects of the rules that turn on arguments which were not given."""

    def and_also(self, other: "Decision") -> "Decision":
        """For a call that must satisfy both."""
        stricter = max(self, other, key=lambda decision: STRICTNESS.index(decision.verdict))
        return replace(stricter, quorums=self.quorums + other.quorums, undecided=self.undecided + other.undecided)


@dataclass(frozen=True, eq=False)
class Target:
    """A capability on one resource."""

    capability: Capability
    resource: str
    settings: ResourceSettings

    @cached_property
    def has_own_credentials(self) -> bool:
        outgoing = replace(self.settings, callback=None)
        references = [value for _, value in entries(outgoing) if isinstance(value, Reference)]
        return bool(references) and all(reference.per_user for reference in references)

    def is_among(self, where: Role | Rule | Terms) -> bool:
        return (
            matches(where.environments, self.settings.environment)
            and matches(where.resources, self.resource)
            and matches(where.capabilities, *self.capability.spellings)
        )

    def falls_under(self, rule: Rule) -> bool:
        """Only a write can be held."""
        return self.is_among(rule) and (rule.effect in ("deny", "allow") or not self.capability.read_only)


class Policy:
    def __init__(self, project: ProjectSettings) -> None:
        """Raises `BadSetting`."""
        self._project = project
        self.rules = [(f"rules[{at}]", rule, _condition(at, rule)) for at, rule in enumerate(project.rules)]

    def decide(
        self,
        standing: Standing,
        target: Target,
        arguments: Mapping[str, Any] | None = None,
        unknown: Collection[str] = (),
    ) -> Decision:
        """Each step can only refuse or narrow: the resource, the lease, the person, then risk and rules.

        A listing gives no `arguments`; a replay of the ledger names those that it has only as hashes.
        """
        grant = _resource_refusal(target, standing.access) or _lease_refusal(standing.limits, target)
        grant = grant or self._grant(standing.principal, target)
        if grant.verdict == "deny":
            return grant
        facts = _facts(standing.principal, target, arguments or {}) if self.rules else {}
        matched: list[tuple[str, Rule]] = []
        undecided: list[Verdict] = []
        for key, rule, condition in self.rules:
            if not target.falls_under(rule):
                continue
            name = f"rules.{rule.name}" if rule.name else key
            try:
                not_given = None if arguments is None else unknown
                holds = condition.holds(facts, target.capability.input_schema, not_given) if condition else True
            except Exception:
                reason = "A rule's condition cannot be evaluated on these arguments. Give each one that it reads."
                return Decision("deny", name, reason)
            if holds:
                matched.append((name, rule))
            elif holds is None:
                undecided.append(rule.effect)
        return _by_risk_and_rules(replace(grant, undecided=tuple(undecided)), target.capability, matched)

    def _grant(self, principal: Principal, target: Target) -> Decision:
        name, settings, capability = target.resource, target.settings, target.capability
        if principal.is_owner:
            reason = f"`{name}` allows {capability.operation}."
            return Decision("allow", f"resources.{name}.allow", reason, "local owner")
        for key, held in (("departments", principal.departments), ("scopes", principal.scopes)):
            wanted = getattr(settings, key)
            if wanted is not None and set(wanted).isdisjoint(held):
                return Decision("deny", f"resources.{name}.{key}", f"`{name}` is only for the {key} {list(wanted)}.")
        if missing := [scope for scope in capability.scopes if not principal.holds(scope)]:
            return Decision("deny", "scopes", f"`{capability.id}` needs the scope `{missing[0]}`.")
        roles = {role: self._project.roles[role] for role in principal.roles if self._covers(role, target)}
        if not roles:
            reason = f"No role of `{principal.user}` grants `{capability.id}` ({capability.risk}) on `{name}`."
            return Decision("deny", "roles", reason)
        if (credential := _credential_used(target)) is None:
            mend = "Use OAuth or {user} in its credential, or set shared_credential = true and name its `scopes`."
            reason = f"Above R0, `{name}` must be reached with each user's own credential. {mend}"
            return Decision("deny", f"resources.{name}.shared_credential", reason)
        first = next(iter(roles))
        reason, because = f"The role `{first}` grants it.", f"role {first}{credential}"
        return Decision("allow", f"roles.{first}", reason, because, *_reach(list(roles.values()), name))

    def _covers(self, name: str, target: Target) -> bool:
        role = self._project.roles.get(name)
        if role is None or target.capability.risk > role.max_risk:
            return False
        return matches(role.projects, self._project.project) and target.is_among(role)


def _condition(at: int, rule: Rule) -> Condition | None:
    try:
        return None if rule.when is None else Condition(rule.when)
    except ValueError as error:
        raise BadSetting(f"rules[{at}].when", str(error)) from None


def _resource_refusal(target: Target, access: Access) -> Decision | None:
    name, settings, operation = target.resource, target.settings, target.capability.operation
    if settings.access not in (access, "both"):
        mend = f'Set access = "{access}" or "both".'
        return Decision("deny", f"resources.{name}.access", f"`{name}` is not open to {access} access. {mend}")
    if operation not in settings.allow:
        mend = f'Add "{operation}" to its `allow` list.'
        return Decision("deny", f"resources.{name}.allow", f"`{name}` does not allow {operation}. {mend}")
    return None


def _lease_refusal(limits: tuple[Terms, ...], target: Target) -> Decision | None:
    for terms in limits:
        if not target.is_among(terms) or target.capability.risk > (terms.max_risk or "R4"):
            return Decision("deny", "lease", f"The lease is limited to {terms.reach}. Ask for a wider one.")
    return None


def _credential_used(target: Target) -> str | None:
    """Words for `visible_because`, or None if the call would widen what the source allows this user."""
    if target.has_own_credentials:
        return ", with the user's own credential"
    if not target.settings.source_has_permissions:
        return ""
    if target.settings.shared_credential:
        return ", with a shared credential"
    return "" if target.capability.risk == "R0" else None


def _reach(roles: list[Role], resource: str) -> tuple[tuple[str, ...] | None, frozenset[str]]:
    """Objects and hidden fields. Roles add up, but never so that one's objects show with another's fields."""
    if unlimited := [frozenset(role.hide) for role in roles if resource not in role.objects]:
        return None, frozenset.intersection(*unlimited)
    objects = tuple(sorted({glob for role in roles for glob in role.objects[resource]}))
    return objects, frozenset(name for role in roles for name in role.hide)


def _facts(principal: Principal, target: Target, arguments: Mapping[str, Any]) -> dict[str, Any]:
    capability, settings = target.capability, target.settings
    implied: dict[str, Any] = {"resource": target.resource} if "resource" in capability.added_arguments else {}
    if capability.paging:
        implied["limit"] = capability.paging.default_limit
    return {
        "principal": asdict(principal) | {"organisation": principal.organisation or ""},
        "resource": {
            "name": target.resource,
            "kind": settings.kind,
            "environment": settings.environment,
            "owner": settings.owner or "",
        },
        "capability": {"id": capability.id, "risk": capability.risk, "operation": capability.operation},
        "arguments": {**implied, **arguments},
    }


def _by_risk_and_rules(grant: Decision, capability: Capability, matched: list[tuple[str, Rule]]) -> Decision:
    """The strictest match wins. A matching `allow` lets an R3 run; nothing lowers R4."""
    quorums = tuple(
        Quorum(rule.approvers, rule.approver_roles, rule.approvals)
        for _, rule in matched
        if rule.approvers or rule.approver_roles
    )
    name, rule = max(matched, key=lambda match: STRICTNESS.index(match[1].effect), default=("", None))
    if rule and (capability.risk != "R4" or rule.effect in ("deny", "require_approval")):
        reason = rule.reason or f"The rule `{name}` says {rule.effect}."
        return replace(grant, verdict=rule.effect, rule=name, reason=reason, quorums=quorums)
    if capability.risk in _BY_RISK:
        verdict, reason = _BY_RISK[capability.risk]
        return replace(grant, verdict=verdict, rule=f"risk.{capability.risk}", reason=reason, quorums=quorums)
    return grant
