"""Turns what a caller sent into the one value that policy, the ledger and the source all see."""

import asyncio
from typing import Any

import jsonschema_rs
import msgspec

from grantline.contract.capability import Capability
from grantline.contract.errors import CallError, did_you_mean
from grantline.contract.invocation import Invocation
from grantline.guards.limits import MAX_ARGUMENT_BYTES, THREAD_BYTES, check_depth, too_deep, too_large

_MAX_PROBLEMS = 3


async def arguments_of(invocation: Invocation) -> dict[str, Any]:
    sent, size = invocation.arguments, invocation.request_bytes
    if (len(sent) if isinstance(sent, bytes) else size or 0) > THREAD_BYTES:
        return await asyncio.to_thread(read_arguments, sent, size)
    return read_arguments(sent, size)


def read_arguments(sent: Any, request_bytes: int | None = None) -> dict[str, Any]:
    """Takes JSON as bytes, or already decoded, and checks its size and depth."""
    try:
        may_be_large = request_bytes is None or request_bytes > MAX_ARGUMENT_BYTES
        if may_be_large and len(sent if isinstance(sent, bytes) else msgspec.json.encode(sent)) > MAX_ARGUMENT_BYTES:
            raise too_large()
        arguments = msgspec.json.decode(sent.strip() or b"{}") if isinstance(sent, bytes) else sent
    except RecursionError:
        raise too_deep() from None
    except (TypeError, ValueError, msgspec.DecodeError) as error:
        raise CallError("invalid_arguments", f"The arguments are not valid JSON: {error}.") from None
    if arguments is None:
        return {}
    if not isinstance(arguments, dict):
        raise CallError("invalid_arguments", 'The arguments must be a JSON object, such as {"name": "value"}.')
    check_depth(arguments)
    return arguments


class Validator:
    def __init__(self, capability: Capability) -> None:
        self._capability = capability
        try:
            self._schema = jsonschema_rs.validator_for(capability.input_schema, retriever=_never_fetch, mask="it")
        except (ValueError, jsonschema_rs.ReferencingError):
            message = f"The input schema of `{capability.id}` is not usable. Its server must mend it; then pin again."
            raise CallError("source_rejected", message) from None

    def normalise(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if self._schema.is_valid(arguments):
            return arguments
        mended = self._mend(arguments)
        if self._schema.is_valid(mended):
            return mended
        errors = zip(self._schema.iter_errors(mended), range(_MAX_PROBLEMS), strict=False)
        problems = " ".join(self._describe(error) for error, _ in errors)
        raise CallError("invalid_arguments", f"The arguments do not fit `{self._capability.id}`. {problems}")

    def for_connector(self, arguments: dict[str, Any]) -> Any:
        capability = self._capability
        arguments = capability.own_arguments(arguments)
        if capability.raw_schema is not None:
            return arguments
        try:
            return msgspec.convert(arguments, capability.arguments, strict=False)
        except msgspec.ValidationError as error:
            raise CallError("invalid_arguments", f"The arguments do not fit `{capability.id}`. {error}.") from None

    def _mend(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Some clients send JSON inside a string, or null for "not given". Only what is invalid as sent is changed."""
        mended = dict(arguments)
        required = self._capability.input_schema.get("required", ())
        for name in self._faulty(arguments):
            value = arguments[name]
            if value is None and name not in required:
                del mended[name]
            elif isinstance(value, str):
                try:
                    mended[name] = msgspec.json.decode(value)
                except (msgspec.DecodeError, RecursionError):
                    continue
        check_depth(mended)
        return mended

    def _faulty(self, arguments: dict[str, Any]) -> set[str]:
        kinds = jsonschema_rs.ValidationErrorKind
        return {
            str(error.instance_path[0])
            for error, _ in zip(self._schema.iter_errors(arguments), range(100), strict=False)
            if len(error.instance_path) == 1
            and isinstance(error.kind, kinds.Type | kinds.AnyOf | kinds.OneOfNotValid | kinds.Enum)
        }

    def _describe(self, error: jsonschema_rs.ValidationError) -> str:
        if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.AdditionalProperties) and not error.instance_path:
            known = self._capability.input_schema.get("properties", {})
            name = error.kind.unexpected[0]
            return f"`{name}` is not an argument." + (did_you_mean(name, known) or f" It takes: {', '.join(known)}.")
        place = ".".join(map(str, error.instance_path))
        return f"`{place}`: {error.message}." if place else f"{error.message}."


def _never_fetch(uri: str) -> Any:
    raise ValueError("remote references are never fetched")
