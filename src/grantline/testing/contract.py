"""Runs one resource's capabilities down the real road, and holds them to what the manual promises of all."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch

import jsonschema_rs

from grantline.contract.capability import Capability
from grantline.contract.errors import CallError, did_you_mean
from grantline.contract.invocation import OWNER, Invocation, Surface
from grantline.contract.result import Result
from grantline.gateway import dispatch
from grantline.gateway.catalogue import Route
from grantline.gateway.peers import OperatorsPeers
from grantline.gateway.service import Service
from grantline.surfaces.embedded import Functions, open_service

Arguments = Mapping[str, Any]

ODD_TEXTS = ("", " ", "..", "../../x", "a\0b", "a\r\nb", "'\"`;%{}\\", "-x", "好🙂", "x" * 5000)
ODD_NUMBERS = (0, -1, 2**63)
_MAX_PAGES = 200


async def check_contract(
    config: str | Path, resource: str, examples: Mapping[str, Arguments], *, tools: Functions | None = None
) -> None:
    """Raises `AssertionError` with every breach. `examples` has arguments that succeed, for each capability by id.

    Writes are approved and really run, so point the resource at a test source. The state is a temporary one.
    """
    before = asyncio.all_tasks()
    with tempfile.TemporaryDirectory() as state, patch.dict(os.environ, GRANTLINE_STATE_DIR=state):
        os.environ.pop("GRANTLINE_TOKEN_FILE", None)
        async with open_service(config, tools) as service:
            breaches = [each async for each in _Trial(service, resource).breaches(examples)]
    if started := asyncio.all_tasks() - before:
        _, left = await asyncio.wait(started, timeout=1)
        names = (getattr(task.get_coro(), "__qualname__", "") for task in left)
        breaches += [f"The task {name} is still running after the client was closed." for name in names]
    if breaches:
        raise AssertionError("\n".join([f"`{resource}` breaks the contract:", *dict.fromkeys(breaches)]))


class _Trial:
    def __init__(self, service: Service, resource: str) -> None:
        if resource not in service.resources:
            raise AssertionError(f"There is no resource `{resource}`.{did_you_mean(resource, service.resources)}")
        self._service, self._resource = service, service.resources[resource]
        self._surface: Surface = "python" if self._resource.settings.access == "direct" else "cli"
        self._identify = service.admission.local("contract")

    async def breaches(self, examples: Mapping[str, Arguments]) -> AsyncIterator[str]:
        view, name = await self._service.view(self._identify, self._surface), self._resource.name
        routes = {tool.id: pair[0] for tool in view.tools() if (pair := view.open_routes(tool).get(name))}
        if not routes:
            yield "It offers nothing that may be called. Look at `access`, `allow` and `grantline check`."
        for each in routes.keys() - examples.keys():
            yield f"{each}: there is no example for it."
        async for breach in self._checked():
            yield breach
        for each, arguments in examples.items():
            if each not in routes:
                yield f"{each}: the resource does not offer it."
                continue
            async for breach in self._tried(routes[each], dict(arguments)):
                yield f"{each}: {breach}"

    async def _checked(self) -> AsyncIterator[str]:
        check, call = self._resource.connector.check, dispatch.operators_call(self._resource)
        call.peers = OperatorsPeers(self._resource, self._service.catalogue)
        try:
            findings = (
                await dispatch.run(self._resource, None, call, lambda client: check(client, call)) if check else ()
            )
        except CallError as error:
            yield f"check: {error.message}"
        else:
            for finding in findings:
                if finding.level == "error":
                    yield f"check: {finding.message}"

    async def _tried(self, route: Route, arguments: dict[str, Any]) -> AsyncIterator[str]:
        capability = route.target.capability
        if not capability.description.strip():
            yield "it has no description."
        if capability.read_only:
            result = await self._call(capability, arguments)
        else:
            arguments["idempotency_key"] = f"contract-{capability.name}"
            result = await self._approved(capability, arguments)
        if result.error:
            yield f"its example failed with {result.error.code}: {result.error.message}"
            return
        for breach in _misshapen(capability, result):
            yield breach
        more = self._read(capability, arguments, result) if capability.read_only else self._undone(route, result)
        async for breach in more:
            yield breach

    async def _read(self, capability: Capability, arguments: dict[str, Any], result: Result) -> AsyncIterator[str]:
        if not result.items:
            yield "its example found nothing, so it shows nothing. Give one that does."
        if _ids([result]) != _ids([await self._call(capability, arguments)]):
            yield "the same read gave other items the second time."
        if capability.paging:
            whole, singly = (
                await self._pages(capability, arguments),
                await self._pages(capability, arguments | {"limit": 1}),
            )
            if failed := next((page.error for page in whole + singly if page.error), None):
                yield f"following its cursors failed with {failed.code}: {failed.message}"
            elif singly[-1].page.truncated:
                yield f"its cursors do not end within {_MAX_PAGES} pages of one item."
            elif any(len(page.items) > 1 for page in singly):
                yield "it gave more items than `limit`."
            elif _ids(whole) != _ids(singly):
                yield "pages of one item do not add up to the whole list. Return `Found.next` whenever there is more."
        for name, value in _odd_values(capability):
            error = (await self._call(capability, arguments | {name: value})).error
            if error and error.code == "internal":
                yield f"it crashed on {name}={value!r:.30}. Raise `CallError` for what it cannot take."

    async def _undone(self, route: Route, result: Result) -> AsyncIterator[str]:
        if route.offer.undo and result.action:
            try:
                await self._service.review.undo(result.action.id, OWNER)
            except CallError as error:
                yield f"its undo failed: {error.message}"

    async def _approved(self, capability: Capability, arguments: dict[str, Any]) -> Result:
        result = await self._call(capability, arguments)
        if result.action and result.status in ("draft", "approval_required"):
            await self._service.review.approve(result.action.id, OWNER)
            return await self._call(capability, arguments)
        return result

    async def _pages(self, capability: Capability, arguments: dict[str, Any]) -> list[Result]:
        pages = [await self._call(capability, arguments)]
        while (cursor := pages[-1].page.next_cursor) and len(pages) < _MAX_PAGES:
            pages.append(await self._call(capability, arguments | {"cursor": cursor}))
        return pages

    async def _call(self, capability: Capability, arguments: dict[str, Any]) -> Result:
        named = {"resource": self._resource.name} if "resource" in capability.added_arguments else {}
        invocation = Invocation(name=capability.versioned_id, arguments=arguments | named, surface=self._surface)
        return await self._service.road.call(invocation, self._identify)


def _misshapen(capability: Capability, result: Result) -> Iterator[str]:
    if capability.relayed:
        return
    for error in jsonschema_rs.validator_for(capability.output_schema or {}).iter_errors(result.to_dict()):
        yield f"its result does not fit its schema at {'.'.join(map(str, error.instance_path))}: {error.message:.200}"
    for item in result.items if capability.read_only else ():
        for part in capability.evidence:
            if not getattr(item, part, True):
                yield f"an item has no `{part}`, so nobody could check it."
        if capability.field_names and (undeclared := item.fields.keys() - capability.field_names):
            yield f"`{min(undeclared)}` is not among its declared fields, so no role could hide it."


def _ids(pages: list[Result]) -> list[str]:
    """One item that continues over pages, as a text or a table's rows do, counts once."""
    ids = [item.object_id for page in pages for item in page.items]
    return ids[:1] if len(set(ids)) == 1 else ids


def _odd_values(capability: Capability) -> Iterator[tuple[str, Any]]:
    for name, schema in capability.input_schema.get("properties", {}).items():
        if name not in capability.added_arguments and isinstance(schema, dict):
            odd = {"string": ODD_TEXTS, "integer": ODD_NUMBERS, "number": ODD_NUMBERS}.get(str(schema.get("type")), ())
            yield from ((name, value) for value in odd)
