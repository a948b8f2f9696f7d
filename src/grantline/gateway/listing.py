"""Capabilities as callers and operators read about them."""

from typing import Any

from grantline.contract.errors import CallError
from grantline.contract.invocation import Invocation
from grantline.gateway import finder
from grantline.gateway.access import Refused, View
from grantline.gateway.catalogue import Catalogue, Route, Tool
from grantline.policy.evaluator import Caller, Decision
from grantline.policy.leases import Lease, Subject, Terms


def describe(view: View, tool: Tool) -> dict[str, Any]:
    capability, routes = tool.capability, view.open_routes(tool)
    schema = tool.published_schema
    if "resource" in capability.added_arguments and "resource" in schema["properties"]:
        choice: dict[str, Any] = {"type": "string", "enum": list(routes)}
        said = {name: route.resource.settings.description for name, (route, _) in routes.items()}
        if any(said.values()):
            choice["description"] = "; ".join(f"{name}: {words}" for name, words in said.items() if words)
        schema = schema | {"properties": schema["properties"] | {"resource": choice}}
        if len(routes) > 1:
            schema["required"] = [*schema.get("required", ()), "resource"]
    verdicts = {verdict for _, decision in routes.values() for verdict in (decision.verdict, *decision.undecided)}
    described = {
        "id": tool.id,
        "name": tool.name,
        "version": capability.version,
        "description": capability.description,
        "risk": capability.risk,
        "operation": capability.operation,
        "read_only": capability.read_only,
        "requires_approval": bool(verdicts & {"draft_only", "require_approval"}),
        "resources": list(routes),
        "scopes": list(capability.scopes),
        "errors": list(capability.errors),
        "audited": list(capability.audited),
        "evidence": list(capability.evidence),
        "repeats": capability.repeats,
        "schema_hash": capability.schema_hash,
        "input_schema": schema,
        "output_schema": capability.output_schema,
    }
    if capability is finder.CALL:  # it is as risky as the riskiest that it can name, and answers as that one does
        riskiest = max((each.capability for each in view.tools()), key=lambda each: each.risk, default=capability)
        described |= {key: getattr(riskiest, key) for key in ("risk", "operation", "read_only")}
        described["output_schema"] = None
    return described


def explain(
    catalogue: Catalogue, view: View, name: str, arguments: dict[str, Any], *, for_operator: bool
) -> dict[str, Any]:
    """What a call would get, and why. Only an operator is told about what is hidden."""
    route = None
    try:
        route, decision = view.resolve(name, arguments)
        if arguments.keys() - {"resource"}:
            principal = view.standing.principal
            caller = Caller(principal, Lease.root(Subject(principal.user), Terms(), 0))
            invocation = Invocation(name=name, arguments=arguments, surface="cli")
            decision = view.grant(caller, invocation, route, decision, arguments).decision
    except Refused as refused:
        if refused.refusal and (for_operator or route):
            return _answer(name, *refused.refusal)
        for resource, withheld in catalogue.withheld if for_operator else ():
            if name in (withheld.id, withheld.id.replace(".", "_")) and arguments.get("resource") in (None, resource):
                decision = Decision("deny", f"resources.{resource}", withheld.reason)
                return _answer(name, None, decision) | {"resource": resource}
        decision = Decision("deny", "catalogue", refused.message)
    except CallError as error:
        decision = Decision("deny", "input_schema", error.message)
    return _answer(name, route, decision)


def _answer(name: str, route: Route | None, decision: Decision) -> dict[str, Any]:
    depends = decision.undecided and decision.verdict != "deny"
    return {
        "capability": route.target.capability.id if route else name,
        "risk": route.target.capability.risk if route else None,
        "resource": route.resource.name if route else None,
        "verdict": decision.verdict,
        "rule": decision.rule,
        "reason": decision.reason + (" Rules may decide otherwise, given the arguments." if depends else ""),
        "approvers": [str(quorum) for quorum in decision.quorums],
    }
