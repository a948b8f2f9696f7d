"""How the paths of routes and the names of tables are spelt."""

import re

from grantline.connectors.graph.resolver.values import HOLE


def path_of(*parts: str) -> str:
    """Joins the parts of a route's path, and writes every parameter as `{name}`."""
    path = re.sub(r"/{2,}", "/", "/" + "/".join(part for part in parts if part))
    path = re.sub(
        r"<(?:[^<>:]*:)?(\w+)>|(?<=[/.-]):(\w+)(?:\([^()]*\))?\??", lambda found: f"{{{found[1] or found[2]}}}", path
    )
    return re.sub(r"\{(\w+):(?!path\})(?:[^{}]|\{[^{}]*\})*\}", r"{\1}", path).replace(HOLE, "{?}")


def covers(prefix: str, path: str) -> bool:
    """Whether middleware that is added at a prefix runs for a route's path."""
    wanted, given = (path_of(each).strip("/").split("/") for each in (re.split(r"[{(]?\.?\*", prefix)[0], path))
    pairs = zip(wanted, given, strict=False)
    return len(wanted) <= len(given) and all(each in ("", its) or each[0] == "{" for each, its in pairs)


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
