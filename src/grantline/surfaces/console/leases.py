"""Leases, with what each has spent, and revoking one."""

from starlette.responses import Response

from grantline.contract.errors import CallError
from grantline.surfaces.console.visit import Visit

_PAGE = 50


async def page(visit: Visit) -> Response:
    ended, start = visit.asked("show") == "ended", visit.asked_number("start") or 0
    found = [
        lease
        for lease in reversed(await visit.service.store.leases.listed(ended_too=ended))
        if (lease["state"] != "active") == ended and (visit.sees_all or lease["user"] == visit.person.user)
    ]
    more = start + _PAGE if len(found) > start + _PAGE else None
    return visit.page("leases", leases=found[start : start + _PAGE], ended=ended, more=more)


async def revoke(visit: Visit) -> Response:
    """The owner may revoke any lease, and everyone their own."""
    lease = await visit.service.store.leases.even_if_revoked(visit.request.path_params["id"])
    if lease is None or not (visit.person.is_owner or lease.subject.user == visit.person.user):
        raise CallError("not_found", "There is no such lease that you may revoke.")
    await visit.service.admission.revoke(lease.id, visit.person.user)
    return visit.redirect("/leases", revoked="yes")
