"""Runs a connector's code: in its resource's turn, under its deadline, and with its failures made safe to show."""

import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from grantline.connectors.api import Call, Found
from grantline.contract.errors import CallError
from grantline.contract.invocation import OWNER, Invocation, Progress
from grantline.gateway.deadlines import Deadline
from grantline.gateway.recording import trace_id
from grantline.gateway.resources import Objects, Resource
from grantline.gateway.trip import Granted
from grantline.guards.limits import MAX_RELAYED_BYTES
from grantline.policy.evaluator import Caller
from grantline.policy.leases import Lease, Subject, Terms
from grantline.telemetry import tracing

T = TypeVar("T")

log = logging.getLogger(__name__)


def new_call(resource: Resource, caller: Caller, invocation: Invocation, max_bytes: int) -> Call:
    return Call(
        principal=caller.principal,
        lease_id=caller.lease.id,
        deadline=time.monotonic() + resource.settings.timeout,
        limit=1,
        position=None,
        max_bytes=max_bytes,
        redactor=resource.redactor(),
        credentials=resource.credentials,
        progress=invocation.progress and _redacting(invocation.progress, resource),
        traceparent=invocation.traceparent if trace_id(invocation.traceparent) else None,
    )


def operators_call(resource: Resource) -> Call:
    """For what the gateway does in its own name, such as listing an upstream's tools."""
    caller = Caller(OWNER, Lease.root(Subject(OWNER.user), Terms(), resource.settings.timeout))
    return new_call(resource, caller, Invocation(name="", arguments={}, surface="cli"), MAX_RELAYED_BYTES)


def handle(granted: Granted, call: Call) -> Awaitable[Found]:
    route, call.client = granted.route, granted.client
    return run(
        route.resource, granted.decision.objects, call, lambda client: route.offer.handler(client, granted.typed, call)
    )


async def run(
    resource: Resource, objects: Objects, call: Call, work: Callable[[Any], Awaitable[T]], *, undoes: bool = False
) -> T:
    """`work` takes the resource's client."""
    started = False
    try:
        async with resource.gate.turn(call.lease_id):
            with Deadline(call, resource.deadlines):
                client = await resource.client(objects)
                if resource.oauth:
                    work = await resource.oauth.ready(call, work, writes=undoes or call.action_id is not None)
                started = True
                return await (_traced(resource, call, partial(work, client)) if tracing.spans else work(client))
    except CallError:
        raise
    except TimeoutError:
        message = (
            f"`{resource.name}` did not answer within {resource.settings.timeout:g} s. Ask for less, or try again."
        )
        raise CallError("timeout", message, uncertain=started) from None
    except Exception as error:
        raise internal(error, uncertain=started) from None


def _traced(resource: Resource, call: Call, work: Callable[[], Awaitable[T]]) -> Awaitable[T]:
    def within(traceparent: str) -> Awaitable[T]:
        call.traceparent = traceparent
        return work()

    assert tracing.spans
    return tracing.spans.visit(resource.name, resource.settings.kind, call.traceparent, within)


def internal(error: Exception, *, uncertain: bool = False) -> CallError:
    # Not the exception's text, which may quote data or a credential.
    log.error("Unexpected %s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    message = "Grantline met an unexpected fault. The operator will find the place in its log."
    return CallError("internal", message, uncertain=uncertain)


def _redacting(report: Progress, resource: Resource) -> Progress:
    return lambda done, total, message: report(done, total, message and resource.redactor().text(message))
