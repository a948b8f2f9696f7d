"""One `python` resource, open: its functions, each run only while it is as it was pinned."""

import asyncio
import inspect
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, MappingView
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from grantline.connectors.api import Call, Context, Finding, Found
from grantline.connectors.python.marking import is_tool
from grantline.connectors.python.settings import PythonSettings
from grantline.connectors.python.signature import Signature, Unusable
from grantline.connectors.python.source import Source, described
from grantline.connectors.records import as_fields, as_item, window
from grantline.contract.capability import Capability
from grantline.contract.errors import CallError
from grantline.contract.result import Item
from grantline.contract.schemas import digest

T = TypeVar("T")
Function = Callable[..., Any]

_MAX_UNPAGED = 10_000  # more than any page holds, and an end to an endless generator
_SERIES: tuple[type[Any], ...] = (Iterator, MappingView, range, deque)  # each stands for a list


def definitions_of(functions: Iterable[Function]) -> dict[str, dict[str, Any]]:
    """Of the embedding program's own functions. Their code is the gateway's own, so only the contract is pinned."""
    definitions = {}
    for function in functions:
        try:
            if not is_tool(function):
                raise Unusable("It is not under `@grantline.tool`.")
            definitions[function.__name__] = Signature.of(function).definition
        except Unusable as flaw:
            definitions[function.__name__] = {"problem": f"{_place(function)}: {flaw}"}
    return definitions


class Toolbox:
    def __init__(self, settings: PythonSettings, context: Context) -> None:
        self._settings, self._resource, self._pins = settings, context.resource, context.pins
        self._functions: dict[str, Any] | None = None
        self._signatures: dict[str, Signature] = {}
        self._loading: asyncio.Future[dict[str, Any]] | None = None
        # Its own threads, so that a function that hangs holds up no other resource.
        self._threads = ThreadPoolExecutor(settings.max_concurrent, f"grantline-{context.resource}")

    def take(self, functions: Iterable[Function]) -> None:
        self._functions = {function.__name__: function for function in functions}

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def discover(self) -> dict[str, dict[str, Any]]:
        if self._settings.embedded:  # only that program can pin them
            return {name: pin.definition for name, pin in self._pins.items()}
        return await asyncio.to_thread(lambda: Source.read(self._resource, self._settings).definitions())

    async def check(self) -> list[Finding]:
        if self._settings.embedded and self._functions is None:
            return []
        if not self._pins:
            await self.discover()
            return [Finding("warning", "It is not pinned, so it was not run. Run `grantline pin`.")]
        findings = []
        for name in (name for name, pin in self._pins.items() if "problem" not in pin.definition):
            try:
                await self._function(name)
            except CallError as error:
                findings.append(Finding("error", error.message))
        return findings

    async def call(self, name: str, capability: Capability, arguments: dict[str, Any], call: Call) -> Found:
        function, signature = await self._function(name)
        given = signature.converted(arguments) | dict.fromkeys(signature.calls, call)
        given |= {each: call.credential(self._settings.credentials[each]) for each in signature.secrets}
        # One past the page shows whether there is more.
        most = _already_sent(call.position) + call.limit + 1 if capability.paging else _MAX_UNPAGED
        try:
            if inspect.iscoroutinefunction(function):
                value = await function(**given)
            else:
                value = await self._on_thread(partial(_called, function, given))
                value = await value if inspect.isawaitable(value) else value
            if isinstance(value, _SERIES):
                value = await self._on_thread(partial(_first, value, most))
            elif isinstance(value, AsyncIterator):
                value = await _first_async(value, most)
        except CallError:
            raise
        except (Exception, SystemExit) as error:
            message = f"`{name}` raised {described(error, _filename(function))}."
            raise CallError("source_rejected", message, uncertain=True) from None
        try:
            return _found(name, _place(function), value, call, most, paged=capability.paging is not None)
        except (TypeError, ValueError, RecursionError):
            message = f"`{name}` returned a value that has no form in JSON. Mend {_place(function)}."
            if capability.read_only:
                raise CallError("source_rejected", message) from None
            return Found([], notes=[message])  # the write has happened

    async def _function(self, name: str) -> tuple[Function, Signature]:
        function = (self._functions if self._functions is not None else await self._loaded()).get(name)
        if function is None:
            raise CallError("source_unavailable", f"`{name}` is pinned, but is not among the resource's functions.")
        if name not in self._signatures:
            try:
                signature = Signature.of(function)
            except Unusable as flaw:
                raise CallError("source_unavailable", f"{_place(function)}: {flaw}") from None
            if self._settings.embedded and digest(signature.definition) != self._pins[name].hash:
                raise CallError("definition_changed", f"`{name}` has changed since it was pinned. Call `Gateway.pin`.")
            if missing := [each for each in signature.secrets if each not in self._settings.credentials]:
                key = f"resources.{self._resource}.credentials.{missing[0]}"
                raise CallError("source_unavailable", f"`{name}` takes a credential. The operator must set {key}.")
            self._signatures[name] = signature
        return function, self._signatures[name]

    async def _loaded(self) -> dict[str, Any]:
        """The file runs once, however many calls wait for it or give up. After a failure it is tried again."""
        if self._settings.embedded:
            message = f"The functions of `{self._resource}` are in the program that gives them to `Gateway.open`."
            raise CallError("source_unavailable", message)
        if self._loading is None or (self._loading.done() and self._loading.exception()):
            self._loading = self._on_thread(self._load)
        self._functions = await asyncio.shield(self._loading)
        return self._functions

    def _load(self) -> dict[str, Any]:
        source = Source.read(self._resource, self._settings)
        if {pin.definition.get("code") for pin in self._pins.values()} != {source.hash}:
            message = f"{source.key}: {source.path.name} has changed since it was pinned, so it is not run."
            raise CallError("definition_changed", f"{message} Review it, then run `grantline pin`.")
        return vars(source.run())

    def _on_thread(self, work: Callable[[], T]) -> "asyncio.Future[T]":
        return asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, work)


def _found(name: str, where: str, value: Any, call: Call, most: int, *, paged: bool) -> Found:
    if isinstance(value, Found):
        msgspec.json.encode(value.items)
        return value
    if not isinstance(value, list | tuple):
        return Found([] if value is None else [_item(name, value, name, where)])
    items = [_item(name, each, f"{name}#{at}", where) for at, each in enumerate(value[:most], 1)]
    return Found(*window(items, call.position, call.limit)) if paged else Found(items)


def _item(name: str, value: Any, place: str, where: str) -> Item:
    if isinstance(value, Item):
        msgspec.json.encode(value)
        return value
    return as_item(name, as_fields(msgspec.to_builtins(value, str_keys=True, enc_hook=_dumped)), place, where)


def _dumped(value: Any) -> Any:
    if not hasattr(value, "model_dump"):
        raise TypeError
    return value.model_dump(mode="json")  # a Pydantic model


def _already_sent(position: Any) -> int:
    match position:
        case [int(sent), str()]:  # a `Mark`; any other position is the function's own, from `Found.next`
            return sent
    return 0


def _called(function: Function, given: dict[str, Any]) -> Any:
    try:
        return function(**given)
    except StopIteration as error:  # a future cannot carry it, and the call would hang
        raise RuntimeError().with_traceback(error.__traceback__) from None


def _first(values: Iterable[Any], most: int) -> list[Any]:
    return list(islice(values, most))


async def _first_async(values: AsyncIterator[Any], most: int) -> list[Any]:
    taken = []
    async for value in values:
        taken.append(value)
        if len(taken) == most:
            break
    return taken


def _filename(function: Function) -> str:
    return str(getattr(getattr(inspect.unwrap(function), "__code__", None), "co_filename", ""))


def _place(function: Function) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{Path(code.co_filename).name}:{code.co_firstlineno}" if code else function.__name__
