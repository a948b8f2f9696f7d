"""Asks GitNexus, and shows of its answers only what the caller may read of the repository."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from grantline.connectors.api import Call, Finding, Found
from grantline.connectors.code.capabilities import READ_FILE
from grantline.connectors.code.repository import Repository
from grantline.connectors.graph.capabilities import FindSymbol, GetImpact, TraceCalls
from grantline.connectors.graph.items import NO_USE_FOUND, ambiguous, capped, paged, risk, symbol_item
from grantline.connectors.mcp.pins import TOOLS, Pinned
from grantline.connectors.mcp.tools import Tool
from grantline.connectors.mcp.upstream import Upstream
from grantline.contract.capability import Capability
from grantline.contract.errors import CallError
from grantline.contract.schemas import digest

ENVIRONMENT = {
    "GITNEXUS_MCP_READ_ONLY": "1",
    "GITNEXUS_NO_UPDATE_NOTIFIER": "1",
    "GITNEXUS_LBUG_EXTENSION_INSTALL": "never",
}
_ANALYZE = "Run `gitnexus analyze --index-only` in the repository."
_MAX_RELATED = 1000

Json = dict[str, Any]


class Nexus:
    def __init__(self, upstream: Upstream, repo: str) -> None:
        self._upstream, self._repo = upstream, repo
        self._tools: dict[str, Json] = {}

    async def check(self, call: Call) -> list[Finding]:
        return [Finding("warning", note) for note in (await self._inquiry(call)).notes]

    async def answer(self, capability: Capability, arguments: Any, call: Call) -> Found:
        try:
            inquiry = await self._inquiry(call)
            found: Found = await getattr(inquiry, capability.id.removeprefix("graph."))(arguments)
        except (KeyError, TypeError, AttributeError):
            raise CallError(
                "source_unavailable", "GitNexus answered in an unknown form. Version 1.6 is known."
            ) from None
        found.version, found.notes = inquiry.commit, [*found.notes, *inquiry.notes]
        return found

    async def _inquiry(self, call: Call) -> "_Inquiry":
        assert call.peers
        repository: Repository = await call.peers.client(self._repo, READ_FILE)
        root, head = await repository.run(lambda view: (str(view.paths.root), view.snapshot().version()))
        offset: int | None = 0
        while offset is not None:
            listing = await self._ask("list_repos", {"offset": offset}, call)
            for each in listing.get("repositories", ()):
                if each.get("path") == root:
                    commit = each.get("lastCommit")
                    notes = [] if commit == head else [f"GitNexus's index is not of the current commit. {_ANALYZE}"]
                    return _Inquiry(
                        lambda tool, given: self._ask(tool, given | {"repo": root}, call),
                        repository,
                        call,
                        commit,
                        notes,
                    )
            following = listing.get("pagination", {}).get("nextOffset")
            offset = following if isinstance(following, int) and following > offset else None
        raise CallError("source_unavailable", f"GitNexus has no index of `{self._repo}`. {_ANALYZE}")

    async def _ask(self, name: str, arguments: Json, call: Call) -> Json:
        self._tools = self._tools or await self._upstream.discover(call)
        if not (definition := self._tools.get(name)):
            raise CallError("source_unavailable", f"The `command` does not serve GitNexus's tool `{name}`.")
        tool = Tool(Pinned(TOOLS, name, digest(definition), Capability(id=name, description="")), {})
        try:
            result = (await tool.handle(self._upstream, arguments, call)).items[0].fields
        except CallError as error:
            if error.code != "definition_changed":
                raise
            self._tools = {}
            raise CallError("source_unavailable", "GitNexus has changed its tools. Call again.") from None
        try:  # JSON, and then a hint in Markdown
            reply = json.JSONDecoder().raw_decode(result["content"][0]["text"].lstrip())[0]
        except (ValueError, LookupError, TypeError):
            reply = None
        if result.get("isError") or not isinstance(reply, dict):
            raise CallError("source_rejected", f"GitNexus could not answer. {_ANALYZE}")
        if (failure := reply.get("error")) and not str(failure).endswith("' not found"):
            raise CallError("source_rejected", f"GitNexus reported a failure. {_ANALYZE}")
        return reply


@dataclass
class _Inquiry:
    """One call. Each capability is the method of its name."""

    ask: Callable[[str, Json], Awaitable[Json]]
    repository: Repository
    call: Call
    commit: str | None
    notes: list[str]

    async def find_symbol(self, arguments: FindSymbol) -> Found:
        found = await self._named(arguments.name, arguments.path)
        return paged(found, lambda symbol: symbol_item(_place(symbol)), self.call)

    async def trace_calls(self, arguments: TraceCalls) -> Found:
        target = await self._chosen(arguments.symbol, arguments.path)
        direction = "upstream" if arguments.direction == "callers" else "downstream"
        related, _ = await self._related(target, arguments.depth, direction=direction, relationTypes=["CALLS"])
        start = self.call.position or 0
        shown = related[start : start + self.call.limit]
        replies = await asyncio.gather(*(self.ask("context", {"uid": each["id"]}) for each in shown))
        for symbol, reply in zip(shown, replies, strict=True):
            symbol |= reply.get("symbol", {})  # only this gives its line
        return paged(related, lambda symbol: symbol_item(_place(symbol), depth=symbol["depth"]), self.call)

    async def get_impact(self, arguments: GetImpact) -> Found:
        target = await self._chosen(arguments.symbol, arguments.path)
        related, unresolved = await self._related(target, arguments.depth, direction="upstream")
        if not related:
            unresolved.append(NO_USE_FOUND)
        files = list(dict.fromkeys(each["filePath"] for each in related))
        verdict = risk(len(related), 0, not unresolved)
        found = symbol_item(
            _place(target),
            f"{verdict} impact: {len(related)} callers in {len(files)} files",
            risk=verdict,
            callers=capped([_name(each) for each in related], "callers", self.notes),
            files=capped(files, "files", self.notes),
            unresolved=unresolved,
        )
        return Found([found])

    async def _visible(self, symbols: list[Json]) -> list[Json]:
        paths = {each["filePath"] for each in symbols if each.get("filePath")}
        visible = await self.repository.run(lambda view: view.work_tree.visible(paths), self.call.principal)
        return [each for each in symbols if each.get("filePath") in visible]

    async def _named(self, written: str, within: str) -> list[Json]:
        """GitNexus knows a symbol by its bare name, or by its own id."""
        file, _, name = written.strip().removesuffix("()").rpartition(":")
        within, short = file or within, name.rpartition(".")[2]
        reply = await self.ask("context", {"name": short, "file_path": within} if within else {"name": short})
        if reply.get("totalCandidates", 0) > len(candidates := reply.get("candidates", [])):
            self.notes.append("GitNexus lists only some of the symbols of that name. Give `path`.")
        found = await self._visible([reply["symbol"]] if "symbol" in reply else candidates)
        return [each for each in found if f".{_name(each)}".endswith(f".{name}") and within in each["filePath"]]

    async def _chosen(self, written: str, within: str) -> Json:
        found = await self._named(written, within)
        if len(found) > 1:
            raise ambiguous(written, [_place(each) for each in found])
        if not found:
            raise CallError("not_found", f"No symbol is named `{written}`. Try graph.find_symbol.")
        return found[0]

    async def _related(self, target: Json, depth: int, **options: Any) -> tuple[list[Json], list[str]]:
        """With the reasons why there may be more."""
        arguments = {"target": target["name"], "target_uid": target["uid"], "maxDepth": depth, "includeTests": True}
        reply = await self.ask("impact", arguments | options | {"limit": _MAX_RELATED})
        if "error" in reply:
            raise CallError("not_found", f"GitNexus no longer knows `{target['name']}`. {_ANALYZE}")
        related = [each for level in reply["byDepth"].values() for each in level]
        doubts = []
        if reply.get("partial") or reply.get("epistemic", "exact") != "exact" or reply["impactedCount"] > len(related):
            doubts.append("GitNexus says that its answer is incomplete")
            self.notes.append(f"{doubts[0]}, so there may be more.")
        return await self._visible(related), doubts


def _name(symbol: Json) -> str:
    """An id such as `Method:store.py:Ledger.record#1` holds the class."""
    qualified = str(symbol.get("uid") or symbol["id"]).rpartition(":")[2].partition("#")[0]
    return qualified if qualified.endswith(symbol["name"]) else str(symbol["name"])


def _place(symbol: Json) -> Json:
    line = symbol.get("startLine") or symbol.get("line") or 1
    return {"name": _name(symbol), "file": symbol["filePath"], "line": line, "kind": symbol.get("kind", "").lower()}
