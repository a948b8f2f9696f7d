"""Tries a configuration: each resource, its credentials, who can use it, the policy's examples and the ledger."""

import glob
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from msgspec import Struct

from grantline.config.loading import Config, ConfigFiles
from grantline.config.settings import entries, stored_references
from grantline.contract.errors import CallError
from grantline.contract.invocation import OWNER
from grantline.gateway import dispatch
from grantline.gateway.assembly import Assembly
from grantline.gateway.catalogue import Route
from grantline.gateway.peers import OperatorsPeers
from grantline.gateway.pinning import ungraded
from grantline.gateway.registry import load_config
from grantline.gateway.rehearsal import run_examples
from grantline.gateway.resources import Resource
from grantline.gateway.service import Service
from grantline.guards.credentials import Credentials, read_private_file
from grantline.policy.evaluator import Standing

Level = Literal["ok", "note", "warning", "error"]
Said = tuple[Level, str]

_MAX_NAMES = 8


class Outcome(Struct):
    subject: str
    """`resources.NAME`, `settings`, `examples`, `against`, `ledger` or `probe.NAME`."""
    level: Level
    message: str


async def check_resource(service: Service, name: str) -> list[Outcome]:
    resource = service.resources[name]
    routes = [each for tool in service.catalogue.tools if (each := tool.routes.get(name)) and not each.alias]
    said = list(_credentials(resource.settings, service.config.folder))
    if name in ungraded(service.config) and not service.config.pins.get(name):
        # Nobody may have agreed to run it yet: `init --yes` imports whatever came with a clone.
        said.append(("warning", "It was not started, and nothing can use it. Run `grantline pin` to grant its tools."))
    else:
        said += (tried := await _tried(service, resource))
        if routes or not any(level == "error" for level, _ in tried):  # else that error is why it offers nothing
            said += _use(service, resource, routes)
        said += _withheld(service, resource)
    said += _sharing(service, resource, routes)
    if not any(level in ("warning", "error") for level, _ in said):
        said.insert(0, ("ok", "It answers." if resource.connector.check else "It opens."))
    return [Outcome(f"resources.{name}", level, resource.redactor().text(text)) for level, text in dict.fromkeys(said)]


def check_policy(service: Service) -> list[Outcome]:
    project = service.config.settings
    own = [getattr(project, key) for key in project.__struct_fields__ if key not in ("resources", "examples")]
    outcomes = [Outcome("settings", *said) for said in _credentials(own, service.config.folder)]
    return outcomes + check_examples(service, "examples")


def check_examples(assembly: Assembly, subject: str) -> list[Outcome]:
    tried, outcomes = run_examples(assembly), []
    for at, each in enumerate(tried):
        if not each.passed:
            call = f"`{each.example.capability}` for {each.example.user}"
            got = f"should be {each.example.expect}, and is {each.verdict} by `{each.rule}`"
            outcomes.append(Outcome(subject, "error", f"examples[{at}]: {call} {got}. {each.reason}"))
    if tried and all(each.passed for each in tried):
        outcomes.append(Outcome(subject, "ok", f"The policy decides each example as expected ({len(tried)})."))
    return outcomes


def proposed(config: Config, path: Path) -> Config:
    """A copy of the configuration seldom comes with a lock, and would seem to lose every outside tool."""
    files = ConfigFiles.read(path)
    return load_config(replace(files, lock_text=files.lock_text or config.files.lock_text))


async def check_ledger(service: Service) -> list[Outcome]:
    found = await service.store.ledger.verify()
    if found.ok:
        return [Outcome("ledger", "ok", f"Its chain verifies. Records: {found.records}.")]
    return [Outcome("ledger", "error", problem) for problem in found.problems]


async def _tried(service: Service, resource: Resource) -> list[Said]:
    call, check = dispatch.operators_call(resource), resource.connector.check
    call.peers = OperatorsPeers(resource, service.catalogue)
    if resource.oauth and (missing := await resource.oauth.missing(OWNER.user)):
        return [("warning", f"It was not tried. {missing}")]
    for reference in stored_references(resource.settings):
        if reference.per_user and not Path(own := str(reference.file).replace("{user}", OWNER.user)).exists():
            return [("warning", f"It was not tried, since each user has their own credential. Put yours in {own}.")]

    async def findings(client: object) -> list[Said]:
        return [(each.level, each.message) for each in (await check(client, call) if check else ())]

    try:
        return await dispatch.run(resource, None, call, findings)
    except CallError as error:
        return [("error", error.message)]


def _credentials(settings: object, folder: Path) -> Iterator[Said]:
    for key, value in entries(settings):
        if isinstance(value, str) and any('"$' not in each for each in Credentials([{key: value}]).known()):
            yield "warning", f"`{key}` holds a secret as text. Keep it in a file or a variable, and refer to that."
    for reference in stored_references(settings):
        try:
            if reference.per_user:
                for path in sorted(glob.glob(glob.escape(str(reference.file)).replace("{user}", "*"))):
                    read_private_file(Path(path))
            else:
                Credentials(()).read(reference)
        except CallError as error:
            yield "error", error.message
        if reference.file and reference.file.is_relative_to(folder) and (folder / ".git").exists():
            yield "warning", f"{reference.file} is in the repository, where it could be committed. Move it out."


def _use(service: Service, resource: Resource, routes: list[Route]) -> Iterator[Said]:
    """The owner may do all that a resource allows, so what is closed to the owner is closed to everyone."""
    if not routes and not resource.settings.callback:
        step = "Check its `tools`" if getattr(resource.settings, "tools", None) else "List its tools in `tools`"
        mend = f" {step}, and run `grantline pin`." if resource.connector.discover else ""
        yield "warning", f"Nothing can use it: it offers no capability.{mend}"
    # A resource has the same verdicts under each access that it is open to.
    view = service.views(Standing(OWNER, (), "direct" if resource.settings.access == "direct" else "tool"))
    decisions = {route.target.capability: view.decision(route) for route in routes}
    closed = {capability: decision for capability, decision in decisions.items() if decision.verdict == "deny"}
    if closed and len(closed) == len(decisions):
        yield "warning", f"Nothing can use it. {next(iter(closed.values())).reason}"
        return
    for capability, decision in closed.items():
        if capability.raw_schema and decision.rule.endswith((".allow", "input_schema")):  # listed, so wanted
            yield "warning", f"`{capability.id}` cannot be called. {decision.reason}"


def _withheld(service: Service, resource: Resource) -> Iterator[Said]:
    withheld = [each for name, each in service.catalogue.withheld if name == resource.name]
    listed = tuple(f".{tool}" for tool in getattr(resource.settings, "tools", ()))
    for each in withheld:
        if f".{each.id}".endswith(listed):
            yield "warning", each.reason
    if others := [each.id for each in withheld if not f".{each.id}".endswith(listed)]:
        yield "note", f"Withheld: {_some(others)}. `grantline explain NAME` says why."


def _sharing(service: Service, resource: Resource, routes: list[Route]) -> Iterator[Said]:
    name, settings = resource.name, resource.settings
    if settings.shared_credential:
        scopes = ", ".join(settings.scopes or ())
        yield "warning", f"Everyone with the scope {scopes} acts as one account in the source. Prefer `{{user}}` files."
    refused = defaultdict(list)
    for user in service.config.settings.users:
        principal = service.admission.principal(user)
        decisions = (service.views(Standing(principal, (), "tool")).decision(route) for route in routes)
        if stopped := next((each for each in decisions if each.rule.endswith(".shared_credential")), None):
            refused[stopped.reason].append(user)
    for reason, users in refused.items():
        yield "warning", f"A role of {_some(users)} grants more than they can use. {reason}"
    in_production = set(stored_references(settings) if settings.environment == "production" else ())
    for other, theirs in service.config.resources.items():
        if theirs.environment != "production" and not in_production.isdisjoint(stored_references(theirs)):
            yield "warning", f"`{other}` ({theirs.environment}) has a credential of `{name}`. Give it one of its own."


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MAX_NAMES]) + (f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else "")
