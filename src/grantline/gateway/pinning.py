"""Asks each upstream for its tools, and says what a new lock would change."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from typing import Literal

import msgspec
from msgspec import Struct

from grantline.config.loading import Config, ConfigFiles
from grantline.config.locating import accept, state_folder
from grantline.config.lock import Pin, Pins, encode_lock
from grantline.config.saving import replace_file
from grantline.connectors.api import Withheld
from grantline.contract import schemas
from grantline.contract.errors import CallError
from grantline.gateway import dispatch
from grantline.gateway.assembly import Assembly
from grantline.gateway.resources import Redactors, Resource
from grantline.gateway.validation import Validator
from grantline.guards.credentials import Credentials


class Change(Struct):
    resource: str
    tool: str
    change: Literal["new", "changed", "removed"]
    risk: str | None
    """None if the tool will stay denied; `note` then says why."""
    note: str | None
    before: Pin | None
    after: Pin | None


class Survey(Struct):
    config: Config
    pins: dict[str, Pins]
    changes: list[Change]
    failures: dict[str, str]
    """An upstream that failed keeps the pins that it had."""

    def under(self, config: Config) -> "Survey":
        """The same answers, under a configuration that gives the tools other risks."""
        return msgspec.structs.replace(_compared(config, self.pins), failures=self.failures)

    def save(self) -> None:
        """Writes the lock, and accepts it together with the configuration as it was read."""
        files = self.config.files
        if self.pins or files.lock_text:
            files = ConfigFiles(files.path, files.text, encode_lock(self.pins))
            replace_file(files.lock_path, files.lock_text)
        accept(files)


async def survey(config: Config, only: Collection[str] | None = None) -> Survey:
    """With `only`, no other upstream is started, and the others keep the pins that they had."""
    asked = [each for each in _upstreams(_resources(config)) if only is None or each.name in only]
    async with AsyncExitStack() as stack:
        if using_oauth := [each for each in asked if each.settings.oauth]:
            from grantline.gateway.oauth import keeper_of
            from grantline.store.state import open_store

            opening = open_store(state_folder(config.files.path), config.project, config.settings.store)
            store = await stack.enter_async_context(opening)
            for each in using_oauth:
                each.oauth = keeper_of(each, store, config.project, lambda: None)
        answers = await asyncio.gather(*map(_discover, asked))
    return _compared(config, {resource.name: answer for resource, answer in zip(asked, answers, strict=True)})


def ungraded(config: Config) -> list[str]:
    """The MCP servers without `tools`, `prompts` or `resources`. An empty table is the operator's own decision."""
    written = config.settings.resources
    servers = [name for name, each in config.resources.items() if each.kind == "mcp"]
    return [name for name in servers if written[name].keys().isdisjoint(("tools", "prompts", "resources"))]


def _resources(config: Config) -> dict[str, Resource]:
    redactors = Redactors(Credentials(config.resources.values()))
    return {name: Resource(name, config, redactors) for name in config.resources}


def _upstreams(resources: dict[str, Resource]) -> list[Resource]:
    return [resource for resource in resources.values() if resource.connector.discover]


def _compared(config: Config, answers: Mapping[str, Pins | CallError]) -> Survey:
    resources = _resources(config)
    result = Survey(config, {}, [], {})
    for resource in _upstreams(resources):
        before = config.pins.get(resource.name, {})
        found = answers.get(resource.name, before)
        if isinstance(found, CallError):
            result.failures[resource.name] = resource.redactor().text(found.message)
            found = before
        result.pins[resource.name] = found
        result.changes += _changes(resource, before, found)
    Assembly(replace(config, pins=result.pins))  # a clash of names, or a rule that no longer fits, stops it here
    return result


async def _discover(resource: Resource) -> Pins | CallError:
    discover, call = resource.connector.discover, dispatch.operators_call(resource)
    assert discover
    try:
        definitions = await dispatch.run(resource, None, call, lambda client: discover(client, call))
    except CallError as error:
        return error
    finally:
        await resource.close()
    # The lock is meant to be committed, so a credential that an upstream repeats must stay out of it.
    redactor = resource.redactor()
    return {name: Pin(schemas.digest(each), redactor.value(each)) for name, each in definitions.items()}


def _changes(resource: Resource, before: Pins, after: Pins) -> list[Change]:
    changes = [Change(resource.name, name, "removed", None, None, before[name], None) for name in before.keys() - after]
    for name, pin in after.items():
        if name not in before or before[name].hash != pin.hash:
            kind: Literal["new", "changed"] = "changed" if name in before else "new"
            risk, note = _risk_or_reason(resource, name, pin)
            changes.append(Change(resource.name, name, kind, risk, note, before.get(name), pin))
    return sorted(changes, key=lambda change: change.tool)


def _risk_or_reason(resource: Resource, name: str, pin: Pin) -> tuple[str | None, str | None]:
    """The risk at which one tool would be offered, or the reason why it would not."""
    offered = partial(resource.connector.offers, resource.name, resource.settings)
    offers = list(offered({name: pin}))
    anyway = {offer.capability.id for offer in offered({}) if not isinstance(offer, Withheld)}  # they need no pin
    for offer in offers:
        if not isinstance(offer, Withheld) and offer.capability.id not in anyway:
            try:
                Validator(offer.capability)
            except CallError as error:
                return None, error.message
            return offer.capability.risk, None
    reasons = (offer.reason for offer in offers if isinstance(offer, Withheld) and offer.id.endswith(name))
    return None, next(reasons, None)
