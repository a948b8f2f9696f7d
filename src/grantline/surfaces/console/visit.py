"""One request to the console, and the ways to answer it."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode, urlsplit

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from grantline.contract.errors import CallError
from grantline.contract.invocation import AUDIT_SCOPE, Invocation, Principal
from grantline.contract.result import Result
from grantline.gateway.access import View
from grantline.gateway.service import Service
from grantline.policy.evaluator import Standing
from grantline.policy.leases import Lease, Subject, Terms
from grantline.store.ledger_index import LedgerIndex
from grantline.surfaces.console.rendering import TEMPLATES
from grantline.surfaces.console.sessions import Sessions

ROOT = "/console"
_FED_BY = {"/gaps": "context.report_gap", "/map": "link.trace_route"}
_LEASE_SECONDS = 60
_MAX_PARAMETER = 300


@dataclass
class Knock:
    """A request from someone who may not be signed in."""

    service: Service
    sessions: Sessions
    index: LedgerIndex
    request: Request

    @property
    def base(self) -> str:
        """Where a browser finds the console. A proxy may serve the gateway under a path."""
        return urlsplit(self.service.public_url or "").path + ROOT

    def asked(self, name: str) -> str:
        return "".join(filter(str.isprintable, self.request.query_params.get(name, "")[:_MAX_PARAMETER])).strip()

    def asked_number(self, name: str) -> int | None:
        return int(text) if (text := self.asked(name)).isdecimal() else None

    def url(self, path: str, /, **query: object) -> str:
        given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return f"{self.base}{path}{'?' if given else ''}{given}"

    def redirect(self, path: str, /, **query: object) -> Response:
        return RedirectResponse(self.url(path, **query), 303)

    def page(self, template: str, code: int = 200, /, **values: Any) -> Response:
        shared = {"visit": self, "url": self.url, "project": self.service.config.project}
        html = TEMPLATES.get_template(f"{template}.html").render(shared | values)
        return HTMLResponse(html.encode(errors="replace"), code)

    def cookie(self, purpose: str) -> str:
        return self.request.cookies.get(self.sessions.cookie_name(purpose), "")

    def set_cookie(self, response: Response, purpose: str, value: str, seconds: int) -> None:
        secure = self.request.scope["scheme"] == "https" or (self.service.public_url or "").startswith("https:")
        name = self.sessions.cookie_name(purpose)
        response.set_cookie(name, value, seconds, path=self.base, secure=secure, httponly=True, samesite="lax")

    def then_index(self, response: Response) -> Response:
        async def catch_up() -> None:
            with suppress(CallError):  # the page has gone out, and the next one tries again
                await self.index.catch_up(wait=False)

        response.background = BackgroundTask(catch_up)
        return response


@dataclass
class Visit(Knock):
    """A request from a person who is signed in."""

    subject: Subject
    person: Principal
    form_token: str
    form: Mapping[str, str] = field(default_factory=dict)

    @property
    def sees_all(self) -> bool:
        return self.person.holds(AUDIT_SCOPE)

    @property
    def absent_pages(self) -> list[str]:
        """Those that nothing in this project feeds."""
        offered = self.service.catalogue.by_name
        flows = {each.oauth.flow for each in self.service.config.resources.values() if each.oauth}
        accounts = [] if "authorization_code" in flows else ["/accounts"]
        return accounts + [path for path, capability in _FED_BY.items() if capability not in offered]

    def require_auditor(self) -> None:
        if not self.sees_all:
            raise CallError("denied", f"This is for the owner, and for holders of the scope `{AUDIT_SCOPE}`.")

    def view(self, person: Principal | None = None) -> View:
        """What an agent of that person's is offered, under a lease that narrows nothing."""
        return self.service.views(Standing(person or self.person, (), "tool"))

    async def call(self, subject: Subject, name: str, arguments: dict[str, Any], key: str | None = None) -> Result:
        """Down the road, under a lease that ends with the call. The ledger says who issued it, and for whom."""
        service = self.service
        lease = Lease.root(subject, Terms(), _LEASE_SECONDS, f"console, by {self.person.user}")
        await service.admission.issue(lease, self.person.user)
        try:
            invocation = Invocation(name=name, arguments=arguments, surface="console", idempotency_key=key)
            return await service.road.call(invocation, lambda: service.admission.by_id(lease.id))
        finally:
            await service.store.database.write(lambda transaction: service.store.leases.end(transaction, lease.id))


Page = Callable[[Visit], Awaitable[Response]]
