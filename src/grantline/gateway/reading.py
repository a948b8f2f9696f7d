"""The stretch of the road that a granted read takes."""

import asyncio

from grantline.contract.errors import CallError
from grantline.contract.result import Result
from grantline.gateway import dispatch, finder, relay, shadow
from grantline.gateway.access import View
from grantline.gateway.actions.desk import Desk
from grantline.gateway.actions.status import GET_STATUS
from grantline.gateway.cursors import Cursors
from grantline.gateway.peers import PeersOf
from grantline.gateway.shaping import Shaper
from grantline.gateway.trip import Granted, Trip

_ONLY_ENCODE = frozenset(("mcp-http", "mcp-stdio", "rest"))
_SHADOW_SECONDS = 2  # the longest that the old tool's answer waits to be compared


class Reader:
    def __init__(self, cursors: Cursors, shaper: Shaper, desk: Desk) -> None:
        self._cursors, self._shaper, self._desk = cursors, shaper, desk

    async def read(self, trip: Trip, granted: Granted, view: View) -> Result:
        real = granted.stands_in_for
        if real and real.route.alias and real.route.alias.settings.mode == "shadow":
            return await self._read_both(trip, granted, real, view)
        return await self._read(trip, granted, view)

    async def _read(self, trip: Trip, granted: Granted, view: View) -> Result:
        resource, capability = granted.route.resource, granted.route.target.capability
        place = self._cursors.place(granted)
        call = dispatch.new_call(resource, granted.caller, granted.invocation, self._shaper.room(granted))
        if capability.paging:
            call.limit = place.span or int(granted.arguments.get("limit", capability.paging.default_limit))
            call.position = place.position
        if capability.relayed and not granted.stands_in_for:  # an old tool's answer is compared
            call.takes_raw = granted.invocation.surface in _ONLY_ENCODE
        if resource.uses:
            call.peers = PeersOf(granted, call, view, self._shaper)
        action = None
        if capability is GET_STATUS:
            found, action = await self._desk.status(view, granted.typed.id, call)
        elif resource.name == finder.RESOURCE:
            from grantline.gateway.search.answers import answer

            found = await answer(view, granted, call)
        elif capability.primitive == "client":
            found = relay.spoken(granted)
        else:
            found = await dispatch.handle(granted, call)
        if found.cost is not None:
            trip.cost = found.cost
        result, trip.result_bytes = await self._shaper.shape(granted, place, call.limit, found)
        result.action = action
        return result

    async def _read_both(self, trip: Trip, old: Granted, new: Granted, view: View) -> Result:
        """The old tool answers. Nothing that the new one does can change that answer."""

        async def attempt() -> Result:
            try:
                return await self._read(Trip(new.invocation), new, view)
            except CallError as error:
                return Result.failure("", error.code, "")

        beside = asyncio.create_task(attempt())
        try:
            result = await self._read(trip, old, view)
            await asyncio.wait([beside], timeout=_SHADOW_SECONDS)
            if beside.done() and not beside.exception():
                trip.agrees = await asyncio.to_thread(shadow.agree, result, beside.result())
            return result
        finally:
            beside.cancel()
