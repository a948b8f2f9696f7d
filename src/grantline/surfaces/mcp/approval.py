"""Asks the local owner in their own client. Only stdio does: elsewhere, a client's yes proves nothing."""

import asyncio
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mcp.shared.exceptions import MCPError

from grantline.contract.errors import CallError
from grantline.contract.invocation import OWNER
from grantline.contract.result import Result
from grantline.gateway.actions.notices import headline, what_will_happen
from grantline.gateway.actions.stored import Request
from grantline.gateway.admission import token_file
from grantline.gateway.service import Service
from grantline.store.actions import WAITING
from grantline.surfaces.mcp.sdk import Context, InputRequired, is_modern, kinds_declared
from grantline.surfaces.showing import plain

ANSWER_SECONDS = 300
STATE = "approval."
_FORM = {
    "type": "object",
    "properties": {"approve": {"type": "boolean", "title": "Run it now"}},
    "required": ["approve"],
}


class InPlace:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._asked: dict[str, tuple[str, float]] = {}
        """By the state that a modern client must send back: the action, and when the question lapses."""

    async def decide(self, context: Context, params: Mapping[str, Any], result: Result) -> bool:
        """Whether the owner has decided on the action for which `result` waits. Any trouble leaves it waiting."""
        if result.action is None or result.status not in ("draft", "approval_required") or not self._may_ask(context):
            return False
        action_id = result.action.id
        with suppress(CallError, MCPError, TimeoutError, ValueError):
            if "requestState" in params:
                answer = self._returned(params, action_id)
            elif question := await self._question(action_id):
                answer = await self._ask(context, action_id, question)
            else:
                return False
            button, ticked = answer.get("action"), (answer.get("content") or {}).get("approve")
            if button == "accept" and ticked is True:
                await self._service.review.approve(action_id, OWNER)
                return True
            if button == "decline" or (button == "accept" and ticked is False):
                await self._service.review.reject(action_id, OWNER)
                return True
        return False

    def _may_ask(self, context: Context) -> bool:
        takes_forms = "elicitation" in kinds_declared(context)
        return takes_forms and token_file() is None and self._service.config.settings.approvals.ask_in_client

    async def _question(self, action_id: str) -> str | None:
        action = await self._service.review.find(action_id, OWNER)
        request = await self._service.store.actions.opened(action, "request", Request)
        if action.quorums or action.state not in WAITING or not request or not (detail := what_will_happen(request)):
            return None
        return plain(self._service.redactors.current().text(f"Grantline: {headline(action)}.\n\n{detail}"))

    async def _ask(self, context: Context, action_id: str, question: str) -> dict[str, Any]:
        if is_modern(context):
            now, state = time.monotonic(), STATE + secrets.token_urlsafe(16)
            self._asked = {key: asked for key, asked in self._asked.items() if asked[1] > now}
            self._asked[state] = action_id, now + ANSWER_SECONDS
            form = {"mode": "form", "message": question, "requestedSchema": _FORM}
            requests = {"approval": {"method": "elicitation/create", "params": form}}
            raise InputRequired({"resultType": "input_required", "inputRequests": requests, "requestState": state})
        async with asyncio.timeout(ANSWER_SECONDS):
            return (await context.session.elicit_form(question, _FORM, context.request_id)).model_dump()

    def _returned(self, params: Mapping[str, Any], action_id: str) -> dict[str, Any]:
        asked_about, lapses = self._asked.pop(params["requestState"], ("", 0))
        answer = (params.get("inputResponses") or {}).get("approval")
        return answer if asked_about == action_id and time.monotonic() < lapses and isinstance(answer, dict) else {}
