"""The one road. Every call, from every surface, is `Road.call`."""

import asyncio
from functools import partial

from grantline.contract.errors import CallError
from grantline.contract.invocation import Invocation
from grantline.contract.result import Result
from grantline.gateway import dispatch
from grantline.gateway.access import Refused
from grantline.gateway.actions.desk import Desk
from grantline.gateway.admission import Identify
from grantline.gateway.assembly import Assembly
from grantline.gateway.reading import Reader
from grantline.gateway.recording import Recorder
from grantline.gateway.relay import relay_for
from grantline.gateway.strangers import Strangers
from grantline.gateway.trip import Granted, Trip
from grantline.gateway.validation import arguments_of
from grantline.gateway.watching import Watch
from grantline.guards.limits import Gate
from grantline.policy.evaluator import Caller
from grantline.store.database import Transaction
from grantline.store.state import Store

_MAX_MESSAGE = 2000


class Road:
    def __init__(
        self, assembly: Assembly, store: Store, reader: Reader, desk: Desk, watch: Watch, strangers: Strangers
    ) -> None:
        self._watch, self._strangers = watch, strangers
        self._views, self._redactors = assembly.views, assembly.redactors
        self._store, self._reader, self._desk = store, reader, desk
        limits = assembly.config.settings.limits
        self.gate = Gate("The gateway", limits.max_concurrent, limits.max_waiting, limits.max_wait)
        self._recorder = Recorder(store.keys, assembly.redactors)

    async def call(self, invocation: Invocation, identify: Identify) -> Result:
        trip = self._watch.begun(invocation)
        try:
            # Admit.
            caller = trip.caller = await identify()
            async with self.gate.turn(caller.lease.id):
                arguments = trip.arguments = await arguments_of(invocation)
                # Resolve, among what this caller may see.
                view = self._views(caller.standing(invocation.surface))
                arguments = trip.arguments = view.unwrapped(invocation, arguments)
                route, decision = trip.route, trip.decision = view.resolve(invocation.name, arguments)
                if route.target.capability.object_arguments:
                    arguments = await self._desk.with_object_ids(caller, route, arguments)
                # Validate and decide.
                granted = trip.follow(view.grant(caller, invocation, route, decision, arguments))
                await self._spend(trip, granted)
                if invocation.client:
                    granted.client = relay_for(granted, view, partial(self.call, identify=identify))
                if route.target.capability.read_only:
                    # Connector; filter and redact; bound.
                    result = await self._reader.read(trip, granted, view)
                else:
                    # Hold, or record the intent; then the same, at most once.
                    result = await self._desk.submit(granted, self._recorder.record(trip, None))
                    trip.count(result)
        except CallError as error:
            result = self._refusal(trip, error)
        except Exception as error:
            result = self._refusal(trip, dispatch.internal(error))
        except asyncio.CancelledError:
            self._abandon(trip)
            raise
        # Record the outcome.
        return await self._release(trip, result)

    async def refuse(self, invocation: Invocation, error: CallError, caller: Caller | None = None) -> Result:
        """For a request that its surface could not even read."""
        trip = self._watch.begun(invocation)
        trip.caller = caller
        return await self._release(trip, self._refusal(trip, error))

    async def conclude(self, invocation: Invocation, identify: Identify, action_id: str) -> Result:
        """Answers a call whose action was decided while its client waited."""
        trip = Trip(invocation, caller=await identify(), arguments=await arguments_of(invocation))
        action = await self._store.actions.get(action_id)
        assert action and trip.caller and trip.arguments is not None
        view = self._views(trip.caller.standing(invocation.surface))
        trip.route, trip.decision = view.resolve(invocation.name, trip.arguments)
        return await self._once_recorded(trip, await self._desk.answer(action, replayed=False))

    async def _spend(self, trip: Trip, granted: Granted) -> None:
        """A write pays its cost when it becomes an action, so that a repeat does not."""
        lease = granted.caller.lease
        cost = granted.route.cost if granted.route.target.capability.read_only else 0
        if lease.metered or self._store.database.failing:  # while commits fail, no source is troubled
            await self._store.database.write(partial(self._store.leases.spend, lease=lease, calls=1, cost=cost))
        trip.cost = trip.paid = cost

    def _refusal(self, trip: Trip, error: CallError) -> Result:
        route = trip.route
        name = route.target.capability.versioned_id if route else self._recorder.safe(trip.invocation.name)
        redactor = route.resource.redactor() if route else self._redactors.current()
        message = redactor.text(error.message.encode(errors="replace").decode())
        message = message if len(message) < _MAX_MESSAGE else message[:_MAX_MESSAGE] + "…"
        if route and not route.target.capability.read_only and "Nothing was done" not in message:
            message += " Nothing was done."
        if isinstance(error, Refused) and error.refusal:
            trip.route, trip.decision = error.refusal
        return Result.failure(name, error.code, message)

    def _abandon(self, trip: Trip) -> None:
        if trip.caller or self._strangers.gets_a_record("cancelled"):
            self._store.ledger.record(self._recorder.record(trip, None)).add_done_callback(asyncio.Future.exception)
        self._watch.ended(trip, None)

    async def _release(self, trip: Trip, result: Result) -> Result:
        released = None
        try:
            released = await self._once_recorded(trip, result)
            return released
        finally:
            self._watch.ended(trip, released)

    async def _once_recorded(self, trip: Trip, result: Result) -> Result:
        """No result leaves before its record is durable, but for the refusals of a flood of strangers."""
        if trip.caller is None and result.error and not self._strangers.gets_a_record(result.error.code):
            return result
        try:
            if trip.caller and trip.caller.lease.metered and result.source:
                return await self._charge(trip, result)
            result.audit_ref = await self._store.ledger.record(self._recorder.record(trip, result))
        except CallError as error:
            doubt = f" The action {result.action.id} may have run. Repeat the call later." if result.action else ""
            withheld = Result.failure(result.capability, error.code, error.message + doubt)
            withheld.action = result.action
            return withheld
        return result

    async def _charge(self, trip: Trip, result: Result) -> Result:
        """A read that would overdraw the budget in bytes is withheld. What a write did is always told."""
        assert trip.caller
        message = "The result is larger than what is left of the lease's budget in bytes. Ask for less."
        overdrawn = Result.failure(result.capability, "budget_exhausted", message)
        records = self._recorder.record(trip, overdrawn), self._recorder.record(trip, result)
        lease, unpaid = trip.caller.lease, trip.cost - trip.paid

        def charge(transaction: Transaction) -> Result:
            fits = self._store.leases.charge(transaction, lease, trip.result_bytes, unpaid, withhold=not result.action)
            released = result if fits else overdrawn
            released.audit_ref = self._store.ledger.append(transaction, records[fits])
            return released

        return await self._store.database.write(charge)
