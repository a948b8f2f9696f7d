"""The four operations within a resource's projects, each on behalf of one person."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from grantline.config.settings import Reference
from grantline.connectors.api import Call, Finding, Found
from grantline.connectors.code.document import fingerprint
from grantline.connectors.pages import Page, changed, when
from grantline.connectors.vendor import ignoring
from grantline.connectors.vendor.reach import Reach, not_found
from grantline.contract.errors import CallError, Code
from grantline.contract.result import Item, Redaction
from grantline.guards.credentials import Secret
from grantline.guards.redaction import KINDS, mask
from grantline.qinglong import client
from grantline.qinglong.client import Answer
from grantline.qinglong.operations import CANCEL, DIAGNOSE, INSPECT, MAX_ID_LENGTH, OUTPUT, Operation, Target
from grantline.qinglong.replies import Reply

if TYPE_CHECKING:
    from grantline.guards.http import Http

R = TypeVar("R", bound=Reply)

_COST_SECONDS = 5
_TURNED_AWAY = ("not_ready", "admission_capacity_exhausted")
"""The server errors that come before the cluster does anything."""
_MEANINGS: dict[int, tuple[Code, str]] = {
    401: ("source_rejected", "Check that the credential is right and has not expired."),
    403: ("source_rejected", "Check the credential's permissions in this project."),
    408: ("timeout", "Try again."),
    409: ("conflict", "The id was used with other arguments, or the run is not in a state for this."),
    422: ("source_rejected", "Its model policy or budget forbids this."),
    429: ("rate_limited", "Try again later."),
    504: ("timeout", "Try again."),
}


@dataclass
class Cluster:
    http: "Http"
    origin: str
    credential: Reference
    projects: Reach

    async def diagnose(self, asked: Target, call: Call) -> Found:
        own = _own(asked, call)
        answer = await self._send(DIAGNOSE, own, call)
        cost = 0 if answer.reply.replayed else await self._cost(own, call)
        return Found([self._item(DIAGNOSE, asked, answer)], cost=cost)

    async def inspect(self, asked: Target, call: Call) -> Found:
        answer = await self._read(INSPECT, asked, call)
        at = answer.reply.finalized_at_ms or answer.reply.admitted_at_ms
        return Found([self._item(INSPECT, asked, answer, at)])

    async def output(self, asked: Target, call: Call) -> Found:
        answer = await self._read(OUTPUT, asked, call)
        item = self._item(OUTPUT, asked, answer, answer.reply.reference.sealed_at_ms)
        text = await asyncio.to_thread(call.redactor.text, answer.reply.result.text)
        offset, seen = call.position or (0, None)
        now = fingerprint(text.encode())
        if seen not in (None, now):
            raise changed(asked.request_id)

        def with_text(piece: str) -> Item:
            reply = item.fields["result"]
            completion = reply["result"] | {"text": piece}
            return replace(item, fields={**item.fields, "result": reply | {"result": completion}})

        page = Page(call)
        piece = page.add_text(text[offset : offset + call.max_bytes], with_text) or ""
        offset += len(piece)
        masks = [Redaction("items.0.fields.result", kind, n) for kind in KINDS if (n := piece.count(mask(kind)))]
        return Found(page.items, (offset, now) if offset < len(text) else None, redactions=masks)

    async def cancel(self, asked: Target, call: Call) -> Found:
        self.projects.require(asked.project_id)
        try:
            answer = await self._send(CANCEL, _own(asked, call), call)
        except CallError as error:
            if error.code == "not_found":
                raise CallError("denied", "You started no such diagnosis, and may cancel only your own.") from None
            raise
        return Found([self._item(CANCEL, asked, answer, answer.reply.cancel_requested_at_ms)])

    async def check(self, call: Call) -> Iterable[Finding]:
        if not self.credential.per_user:
            self._token(call)
        findings = []
        if not await client.is_ready(self.http, self.origin):
            findings.append(Finding("error", "The cluster says that it is not ready. Check its log."))
        if self.projects.names == []:
            findings.append(
                Finding("warning", '`projects` is empty, so nothing is reached. List them, or write ["*"].')
            )
        return findings

    async def _read(self, operation: Operation[R], asked: Target, call: Call) -> Answer[R]:
        """The caller's own diagnosis, or else the one that has this very id in the cluster."""
        if (own := _own(asked, call)) != asked:
            with ignoring("not_found"):
                return await self._send(operation, own, call)
        return await self._send(operation, asked, call)

    async def _cost(self, own: Target, call: Call) -> float | None:
        """In US dollars. Only an inspection tells it; if that fails, the resource's `costs` stand."""
        with suppress(CallError, TimeoutError):
            async with asyncio.timeout(min(_COST_SECONDS, call.seconds_left / 2)):
                target = Target(project_id=own.project_id, source_run_id=own.source_run_id, request_id=own.request_id)
                usage = (await self._send(INSPECT, target, call)).reply.usage
                return usage.cost_micros / 1e6 if usage and usage.cost_micros is not None else None
        return None

    async def _send(self, operation: Operation[R], target: Target, call: Call) -> Answer[R]:
        self.projects.require(target.project_id)
        try:
            return await client.send(self.http, self.origin, self._token(call), operation, target)
        except client.Rejected as refusal:
            raise _explain(refusal) from None

    def _token(self, call: Call) -> Secret:
        token = call.credential(self.credential)
        if not client.TOKEN.fullmatch(token.reveal()):
            raise CallError("source_unavailable", "The credential is not a QingLong API token, which begins `ql3c_`.")
        return token

    def _item(self, operation: Operation[R], asked: Target, answer: Answer[R], at_ms: int | None = None) -> Item:
        """Its `object_id` is the cluster's id for the diagnosis, while the reply keeps the caller's."""
        reply = answer.reply
        return Item(
            object_type="failure_diagnosis",
            object_id=reply.request_id,
            updated_at=when(at_ms and at_ms / 1000),
            evidence_url_or_path=f"{self.origin}{asked.collection}/{reply.request_id}",
            summary=f"diagnosis of run {reply.source_run_id}: {reply.status}",
            fields=operation.envelope(answer.request_id, replace(reply, request_id=asked.request_id)),
        )


def _own(target: Target, call: Call) -> Target:
    """Each person's ids get a prefix of their own, so ownership needs no state and holds in every process."""
    prefix = f"gl-{_digest(call.principal.user)[:24]}-"
    if target.request_id.startswith(prefix):
        return target
    fits = len(prefix + target.request_id) <= MAX_ID_LENGTH
    return replace(target, request_id=prefix + (target.request_id if fits else _digest(target.request_id)))


def _digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def _explain(refusal: client.Rejected) -> CallError:
    if refusal.status == 404 and refusal.code != "route_not_found":
        return not_found()
    failed = refusal.status >= 500
    usual: tuple[Code, str] = (
        ("source_unavailable", "Try again later.")
        if failed
        else ("source_rejected", "Check the arguments, and that Cluster Copilot is switched on.")
    )
    code, mend = _MEANINGS.get(refusal.status, usual)
    wait = f" It asks for a pause of {refusal.retry_after} s." if refusal.retry_after else ""
    uncertain = (failed or refusal.status == 408) and refusal.code not in _TURNED_AWAY
    return CallError(code, f"QingLong answered {refusal.status} `{refusal.code}`. {mend}{wait}", uncertain=uncertain)
