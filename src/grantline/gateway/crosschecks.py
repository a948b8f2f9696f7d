"""Mistakes that show only when the tables of the configuration are read together with the catalogue."""

from collections.abc import Iterable

from grantline.config.loading import Config
from grantline.config.policy import Rule
from grantline.config.project import require_known
from grantline.config.settings import BadSetting
from grantline.contract.errors import did_you_mean
from grantline.gateway.actions.receipts import check_reveal
from grantline.gateway.catalogue import Catalogue
from grantline.gateway.resources import Resource
from grantline.policy.evaluator import Policy, Target
from grantline.policy.leases import matches


def crosscheck(config: Config, resources: dict[str, Resource], catalogue: Catalogue, policy: Policy) -> None:
    """Raises `BadSetting`."""
    targets = [route.target for tool in catalogue.tools for route in tool.routes.values() if not route.alias]
    targets = [target for target in targets if target.resource in resources]  # no rule applies to action.get_status
    for name, resource in resources.items():
        own = [each for each in targets if each.resource == name]
        _check_resource(f"resources.{name}", resource, resources, own, config.settings.identity is not None)
    for name, role in config.settings.roles.items():
        _require_match(f"roles.{name}.resources", role.resources, resources)
        for limited in role.objects:
            if not resources[limited].connector.limits_objects:
                raise BadSetting(f"roles.{name}.objects.{limited}", "this kind of resource has no objects to limit.")
        covered = (target.capability for target in targets if target.is_among(role))
        _require_match(
            f"roles.{name}.hide", role.hide, {field for each in covered for field in each.field_names}, exact=True
        )
    for name in config.settings.approvals.notify:
        if resources[name].connector.notify is None:
            raise BadSetting("approvals.notify", f"`{name}` is not a chat resource.")
    # The tools of an upstream that has never been pinned are not known yet, and cannot be called either.
    declaring = {target.resource for target in targets if target.capability.schema}  # these need no pin
    all_known = all(config.pins.get(n) or n in declaring for n, each in resources.items() if each.connector.discover)
    for key, rule, condition in policy.rules:
        _check_rule(key, rule, config, catalogue, targets, all_known)
        covered_schemas = {t.capability.id: t.capability.input_schema for t in targets if t.falls_under(rule)}
        try:
            if condition:
                condition.check(covered_schemas)
        except ValueError as error:
            raise BadSetting(f"{key}.when", str(error)) from None


def _check_resource(
    key: str, resource: Resource, resources: dict[str, Resource], targets: list[Target], has_identity: bool
) -> None:
    settings = resource.settings
    if settings.shared_credential and not settings.scopes:
        raise BadSetting(f"{key}.scopes", "a shared credential must name the scopes that may use it.")
    if settings.oauth and settings.oauth.flow == "token_exchange" and not has_identity:
        raise BadSetting(f"{key}.credential.oauth.flow", "exchanges tokens from an identity provider. Add [identity].")
    require_known(key, resource.uses, resources.keys() - {resource.name})
    if settings.callback:
        require_known(f"{key}.callback.scheme", [settings.callback.scheme], ["standard", *resource.connector.schemes])
    check_reveal(f"{key}.reveal", settings.reveal, [target.capability for target in targets])
    held = [f"{capability}@{version}" for capability, version in settings.versions.items()]
    require_known(f"{key}.versions", held, [target.capability.versioned_id for target in targets])
    if targets:
        _require_match(f"{key}.costs", settings.costs, [name for each in targets for name in each.capability.spellings])


def _check_rule(
    key: str, rule: Rule, config: Config, catalogue: Catalogue, targets: list[Target], all_known: bool
) -> None:
    """A misspelt name would leave a rule that never applies."""
    _require_match(f"{key}.resources", rule.resources, config.resources)
    environments = {"production", "test", *(settings.environment for settings in config.resources.values())}
    _require_match(f"{key}.environments", rule.environments, environments)
    for name, settings in config.resources.items():
        written = settings.environment.strip().lower()
        for meant in () if matches(rule.environments, settings.environment) else rule.environments or ():
            if meant.lower() == written or (meant, written) == ("production", "prod"):
                missed = f'`{key}` is for "{meant}", so it would miss "{settings.environment}". Write "{meant}".'
                raise BadSetting(f"resources.{name}.environment", missed)
    if all_known:
        offered = [name for target in targets for name in target.capability.spellings]
        _require_match(f"{key}.capabilities", rule.capabilities, offered + [each.id for _, each in catalogue.withheld])
    covered = [target for target in targets if target.is_among(rule)]
    if all_known and covered and not any(target.falls_under(rule) for target in covered):
        raise BadSetting(f"{key}.effect", 'all that it covers only reads, and only a write can be held. Use "deny".')
    for glob in rule.capabilities or ():
        named = [target for target in targets if matches([glob], *target.capability.spellings)]
        if named and rule.effect not in ("allow", "deny") and all(target.capability.read_only for target in named):
            raise BadSetting(f"{key}.effect", f'`{glob}` only reads, and only a write can be held. Use "deny".')


def _require_match(key: str, globs: Iterable[str] | None, known: Iterable[str], *, exact: bool = False) -> None:
    for glob in globs or ():
        if glob not in known and (exact or not (glob == "*" or matches([glob], *known))):
            raise BadSetting(key, f"`{glob}` matches nothing.{did_you_mean(glob, known) or ' Mend it, or remove it.'}")
