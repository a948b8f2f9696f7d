"""How often `tools.search` has a right tool in its first five, by words alone and with the model.

usage: python -m bench.tool_search CATALOGUE.json [REQUESTS.toml] [--misses]

The catalogue maps a prefix (gh, files, memory, playwright, notion) to the tools that its server lists. All of
Grantline's own capabilities are added. docs/tool-search.md names the servers. `grantline check` fetches the model.
"""

import argparse
import json
import time
import tomllib
from pathlib import Path

from grantline.contract.capability import Capability
from grantline.gateway.catalogue import Tool
from grantline.gateway.search import meaning
from grantline.gateway.search.index import Index
from scripts.reference import built_in


def tools_of(catalogue: Path) -> dict[Tool, str]:
    """No resource has a description, and an outside tool is a read if its server says so."""
    served_by = {each: " ".join(sorted(k for k in kinds if " " not in k)) for each, kinds in built_in().items()}
    for prefix, definitions in json.loads(catalogue.read_text()).items():
        for each in definitions:
            graded = {} if each.get("annotations", {}).get("readOnlyHint") else {"operation": "write", "risk": "R2"}
            id, description = f"{prefix}.{each['name']}", each.get("description", "")
            served_by[Capability(id=id, description=description, definition=each, **graded)] = f"{prefix} mcp"
    return {Tool(each.id, each.name, each): words for each, words in served_by.items()}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("catalogue", type=Path)
    parser.add_argument("requests", type=Path, nargs="?", default=Path(__file__).with_name("tool_requests.toml"))
    parser.add_argument("--misses", action="store_true")
    given = parser.parse_args()
    tools, requests = tools_of(given.catalogue), tomllib.loads(given.requests.read_text())
    assert {name for right in requests.values() for name in right} <= {tool.id for tool in tools}
    print(f"{len(tools)} tools, {len(requests)} requests\n")
    print("| Search | Right first | Right in the first five | CPU to index | CPU a search |\n|---|--:|--:|--:|--:|")
    for name, encoder in (("Words alone", lambda: None), ("With the model", meaning.encoder)):
        started = time.process_time()
        index, indexed = Index(tools, encoder()), time.process_time()
        found = {request: [tool.id for tool in index.ranked(request)[:5]] for request in requests}
        each = (time.process_time() - indexed) / len(requests)
        first, five = ([r for r, ids in found.items() if set(ids[:n]) & set(requests[r])] for n in (1, 5))
        scores = " | ".join(f"{len(hits)} ({len(hits) / len(requests):.0%})" for hits in (first, five))
        print(f"| {name} | {scores} | {indexed - started:.1f} s | {each * 1e3:.1f} ms |")
        for request in (request for request in requests if given.misses and request not in five):
            print("  missed:", request, requests[request], "found:", *found[request])


if __name__ == "__main__":
    main()
