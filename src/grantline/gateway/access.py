"""What one caller can reach. Resolving, deciding and listing all come from the one evaluator."""

import asyncio
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, TypeVar

from grantline.contract.capability import Primitive
from grantline.contract.errors import CallError, did_you_mean
from grantline.contract.invocation import Invocation
from grantline.gateway import finder
from grantline.gateway.actions.status import GET_STATUS
from grantline.gateway.aliases import renamed
from grantline.gateway.catalogue import Catalogue, Route, Tool
from grantline.gateway.trip import Granted
from grantline.policy.evaluator import Caller, Decision, Policy, Standing

T = TypeVar("T")

Open = dict[str, tuple[Route, Decision]]
"""A tool's routes that are open to one caller, by resource."""


class Refused(CallError):
    """`refusal` is for the ledger and the operator. What is hidden is answered exactly as what does not exist."""

    refusal: tuple[Route, Decision] | None = None


class View:
    def __init__(self, policy: Policy, catalogue: Catalogue, standing: Standing) -> None:
        self._policy, self._catalogue, self.standing = policy, catalogue, standing
        self._open: dict[Tool, Open] = {}
        self._named: dict[str, tuple[Open, bool]] = {}
        self.memo: dict[object, Any] = {}
        self._building = asyncio.Lock()

    async def remembered(self, key: object, build: Callable[[], T]) -> T:
        """A surface's own form of the listing. It is built once, on a thread, since there may be thousands of tools."""
        if key not in self.memo:
            async with self._building:
                if key not in self.memo:
                    self.memo[key] = await asyncio.to_thread(build)
        built: T = self.memo[key]
        return built

    def decision(self, route: Route) -> Decision:
        """As far as it can be told without arguments."""
        if route.target.capability is GET_STATUS:
            if any(not tool.capability.read_only and self.open_routes(tool) for tool in self._catalogue.tools):
                return Decision("allow", "actions", "It comes with any write.", "the caller's own action")
            return Decision("deny", "actions", "It comes with any write, and none is granted.")
        if route.resource.name == finder.RESOURCE:
            return Decision("allow", "listing", "It shows only what the caller may use.", "the caller's own tools")
        decision = self._policy.decide(self.standing, route.target)
        if decision.verdict != "deny" and route.flaw:
            return Decision("deny", "input_schema", route.flaw)
        if whole := route.target.capability.part_of:
            return decision.and_also(self.decision(self._catalogue.by_name[whole].routes[route.resource.name]))
        if route.alias and route.alias.legacy:
            return decision.and_also(self.decision(route.alias.legacy))
        return decision

    def open_routes(self, tool: Tool) -> Open:
        if tool not in self._open:
            decided = {name: (route, self.decision(route)) for name, route in tool.routes.items()}
            self._open[tool] = {name: pair for name, pair in decided.items() if pair[1].verdict != "deny"}
        return self._open[tool]

    def tools(self, primitive: Primitive = "tool") -> list[Tool]:
        every = (tool for tool in self._catalogue.tools if finder.RESOURCE not in tool.routes)
        return [tool for tool in every if tool.capability.primitive == primitive and self.open_routes(tool)]

    def listed(self) -> list[Tool]:
        """What a listing shows. A tool that it leaves to be searched for can still be called by name."""
        finders = [tool for tool in self._catalogue.tools if finder.RESOURCE in tool.routes]
        return finders if finders and self.standing.access == "tool" else self.tools()

    def unwrapped(self, invocation: Invocation, arguments: dict[str, Any]) -> dict[str, Any]:
        """Turns a `tools.call` into the call that it names, and gives that one's arguments."""
        while (tool := self._catalogue.by_name.get(invocation.name)) and tool.capability is finder.CALL:
            wrapped = tool.routes[finder.RESOURCE].validator.normalise(arguments)
            arguments = invocation.arguments = wrapped.get("arguments", {})
            invocation.name = wrapped["name"]
        return arguments

    def find(self, name: str) -> Tool | None:
        return next((tool for tool in self._versions(name) if self.open_routes(tool)), None)

    def resolve(self, name: str, arguments: dict[str, Any]) -> tuple[Route, Decision]:
        routes, takes_resource = self._named.get(name) or self._routes_named(name)
        wanted = arguments.get("resource") if takes_resource else None
        if wanted is None and len(routes) == 1:
            return next(iter(routes.values()))
        if isinstance(wanted, str) and wanted in routes:
            return routes[wanted]
        if not routes:
            mend = did_you_mean(name, (each.id for each in self.tools())) or " List the tools to see yours."
            message = f"There is no such capability, or it is not granted to you.{mend}"
            raise self._hidden(Refused("unknown_capability", message), name, wanted)
        choices = ", ".join(f"`{resource}`" for resource in routes)
        if not isinstance(wanted, str):
            raise CallError("invalid_arguments", f"Name the `resource`, one of: {choices}.")
        message = f"There is no such resource for this capability, or it is not granted to you. Use: {choices}."
        raise self._hidden(Refused("not_found", message), name, wanted)

    def grant(
        self, caller: Caller, invocation: Invocation, route: Route, decision: Decision, arguments: dict[str, Any]
    ) -> Granted:
        """Validates the arguments, then decides whatever turns on them."""
        alias = route.alias
        own = route.validator.normalise(renamed(alias.settings, arguments) if alias else arguments)
        if decision.undecided or alias:
            decision = self._policy.decide(self.standing, route.target, route.target.capability.defaults | own)
            if decision.verdict == "deny":
                refused = Refused("denied", decision.reason)
                refused.refusal = route, decision
                raise refused
        if whole := route.target.capability.part_of:
            self._require_whole(route, self._catalogue.by_name[whole].routes[route.resource.name], own)
        granted = Granted(caller, route, decision, own, route.validator.for_connector(own), invocation)
        if alias and alias.legacy:
            old = self.grant(caller, invocation, alias.legacy, self.decision(alias.legacy), arguments)
            old.decision, old.stands_in_for = old.decision.and_also(decision), granted
            return old
        return granted

    def _require_whole(self, part: Route, whole: Route, arguments: dict[str, Any]) -> None:
        """A rule on the whole's arguments holds for its parts, and refuses a part that does not give them."""
        if (decision := self._policy.decide(self.standing, whole.target, arguments)).verdict == "deny":
            refused = Refused("denied", decision.reason)
            refused.refusal = part, decision
            raise refused

    def _routes_named(self, name: str) -> tuple[Open, bool]:
        """Of every version that the name can mean, and whether an argument chooses among them."""
        if not (versions := list(self._versions(name))):
            return {}, False  # not kept, since a caller can make up names without end
        routes: Open = {}
        for tool in versions:
            routes = self.open_routes(tool) | routes
        self._named[name] = routes, "resource" in versions[-1].capability.added_arguments
        return self._named[name]

    def _versions(self, name: str) -> Iterator[Tool]:
        tool = self._catalogue.by_name.get(name)
        while tool:
            yield tool
            tool = tool.older if name in (tool.capability.id, tool.capability.name) else None

    def _hidden(self, error: Refused, name: str, wanted: object) -> Refused:
        routes = (route for tool in self._versions(name) for route in tool.routes.values())
        if route := next((route for route in routes if wanted in (None, route.resource.name)), None):
            error.refusal = route, self.decision(route)
        return error


Views = Callable[[Standing], View]


def views_of(policy: Policy, catalogue: Catalogue) -> Views:
    """A view is a pure function of the configuration and the standing, so recent ones are kept."""
    return lru_cache(maxsize=128)(partial(View, policy, catalogue))
