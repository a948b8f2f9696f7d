"""The catalogue as OpenAI's and Anthropic's tool definitions, and their tool calls as calls on the road."""

from abc import ABC, abstractmethod
from typing import Any, Literal

import msgspec

from grantline.contract.result import Result

Format = Literal["openai", "openai-responses", "anthropic"]


class Toolkit(ABC):
    """A model makes these calls, so they have "tool" access."""

    async def tool_definitions(self, format: Format) -> list[dict[str, Any]]:
        """For a request's `tools`. "openai" is Chat Completions."""
        return [_definition(format, each) for each in await self._agents_tools()]

    async def dispatch(self, tool_call: Any, **context: str | None) -> dict[str, Any]:
        """Runs a tool call in any of the formats, as an SDK's object or a dict, and gives the answer to send back.

        `context` takes `session_id`, `workflow_run` and `traceparent`.
        """
        context = {name: value and str(value) for name, value in context.items()}  # a UUID, say
        match tool_call.model_dump() if hasattr(tool_call, "model_dump") else tool_call:
            case {"type": "tool_use", "id": call_id, "name": str(name), "input": arguments}:
                result = await self._agents_call(name, arguments, context)
                answer = {"type": "tool_result", "tool_use_id": call_id, "content": _text(result)}
                return answer | {"is_error": not result.ok}
            case {"type": "function_call", "call_id": call_id, "name": str(name), "arguments": arguments}:
                result = await self._agents_call(name, _raw(arguments), context)
                return {"type": "function_call_output", "call_id": call_id, "output": _text(result)}
            case {"id": call_id, "function": {"name": str(name), "arguments": arguments}}:
                result = await self._agents_call(name, _raw(arguments), context)
                return {"role": "tool", "tool_call_id": call_id, "content": _text(result)}
        raise ValueError("Give one tool call: a `tool_use` block, a `function_call` item or a member of `tool_calls`.")

    @abstractmethod
    async def _agents_tools(self) -> list[dict[str, Any]]: ...

    @abstractmethod
    async def _agents_call(self, name: str, arguments: Any, context: dict[str, Any]) -> Result: ...


def _definition(format: Format, listed: dict[str, Any]) -> dict[str, Any]:
    named, schema = {key: listed[key] for key in ("name", "description")}, {"properties": {}} | listed["input_schema"]
    match format:
        case "anthropic":
            return named | {"input_schema": schema}
        case "openai":
            return {"type": "function", "function": named | {"parameters": schema}}
        case "openai-responses":  # its strict mode has no optional arguments
            return {"type": "function", **named, "parameters": schema, "strict": False}
    raise ValueError(f'{format!r} is not "openai", "openai-responses" or "anthropic".')


def _raw(arguments: Any) -> Any:
    """A model's JSON may be broken. The road says how, and records the attempt."""
    return arguments.encode(errors="replace") if isinstance(arguments, str) else arguments


def _text(result: Result) -> str:
    return msgspec.json.encode(result).decode()
