"""The chain of a page, a route or a table, traced as the signed-in person."""

from starlette.responses import Response

from grantline.contract.errors import CallError
from grantline.surfaces.console.drawing import laid_out
from grantline.surfaces.console.visit import Visit
from grantline.surfaces.diagrams import diagram, mermaid, page_diagram

_KINDS = ("page", "route", "table")
_WIDE = {"limit": 50}  # a usual page is cut to suit an agent


async def page(visit: Visit) -> Response:
    kind, name, view = visit.asked("kind") or "route", visit.asked("name"), visit.view()
    if kind not in _KINDS or (tool := view.find(f"link.trace_{kind}")) is None:
        raise CallError("not_found", "No code map is granted to you.")
    shown = {"kind": kind, "name": name, "kinds": _KINDS, "resources": list(view.open_routes(tool))}
    if not name:
        return visit.page("chains", **shown)
    table, _, column = name.partition(" ")
    given = {"table": table, "column": column.strip()} if kind == "table" else {"path": name}
    given |= {"resource": visit.asked("resource"), "cursor": visit.request.query_params.get("cursor", "")}
    result = await visit.call(visit.subject, tool.id, {key: value for key, value in given.items() if value} | _WIDE)
    drawn = page_diagram(name, result.items) if kind == "page" else diagram(result.items)
    return visit.page("chains", **shown, result=result, drawing=laid_out(drawn), mermaid=mermaid(drawn))
