"""`grantline demo`: the official MCP client drives `grantline stdio` on a sample project."""

import asyncio
import json
import os
import shlex
import sys
from collections import Counter
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult, TextContent

from grantline.contract.errors import CallError
from grantline.surfaces.cli.output import print_json, say
from grantline.surfaces.demo.sample import make_sample


class Tour:
    def __init__(self, folder: Path, state: Path, *, quiet: bool) -> None:
        self._arguments = ["-m", "grantline", "--config", str(folder / "grantline.toml")]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GRANTLINE_")}
        self._environment = inherited | {"GRANTLINE_STATE_DIR": str(state)}
        self._quiet, self._refunds, self._approving = quiet, folder / "refunds.txt", False
        self.steps: list[dict[str, Any]] = []

    async def take(self) -> None:
        await self._command("pin", "--yes")
        server = StdioServerParameters(command=sys.executable, args=[*self._arguments, "stdio"], env=self._environment)
        async with Client(server, elicitation_callback=self._play_the_person) as agent:
            self._begin("An agent connects over MCP, and sees only what is granted")
            families = Counter(tool.name.partition("_")[0] for tool in (await agent.list_tools()).tools)
            self._show("tools", ", ".join(f"{family} ({count})" for family, count in families.items()))
            for step in (self._read, self._mask_and_refuse, self._investigate, self._trace, self._pay):
                await step(agent)
        self._begin("Every call, refused or not, is in a tamper-evident ledger")
        for record in reversed(await self._command("audit", "query", "--resource", "payments")):
            self._show("record", f"{record['audit_ref']:24} {record['kind']:10} {record['status']}")
        self._show("verified", f"{(await self._command('audit', 'verify'))['records']} records, chain intact")

    async def _read(self, agent: Client) -> None:
        self._begin("A read comes back with its evidence")
        result = await self._call(agent, "code_search", {"query": "REFUND_WINDOW_DAYS ="})
        item, source = result["items"][0], result["source"]
        self._show("found", item["fields"]["text"])
        self._show("evidence", f"{item['evidence_url_or_path']} at commit {source['version'][:7]}")
        self._show("visible", f"{source['permission_scope']}, as {source['visible_because']}")
        self._show("recorded", result["audit_ref"])

    async def _mask_and_refuse(self, agent: Client) -> None:
        self._begin("Personal data is masked with no setting needed, and a refusal says why")
        result = await self._call(agent, "db_query", {"sql": "select * from customers"})
        for row in result["items"][0]["fields"]["rows"]:
            self._show("row", json.dumps(row))
        for sql in ("select company from customers where email like 'o%'", "delete from orders"):
            error = (await self._call(agent, "db_query", {"sql": sql}, "error"))["error"]
            self._show(error["code"], error["message"])

    async def _investigate(self, agent: Client) -> None:
        self._begin("Documents, test results and browser recordings answer in the same form")
        for name, arguments in (
            ("context_search", {"query": "late refund"}),
            ("tests_list_executions", {"status": "failed"}),
            ("browser_get_recording", {"id": "refund.har", "only": "request"}),
        ):
            for item in (await self._call(agent, name, arguments))["items"]:
                self._show("found", f"{item['summary']}  [{item['evidence_url_or_path']}]")

    async def _trace(self, agent: Client) -> None:
        self._begin("One call leads from a log line to its source, route and page")
        line = (await self._call(agent, "logs_search", {"level": "error"}))["items"][0]["fields"]["text"]
        self._show("found", line)
        if find_spec("tree_sitter") is None:
            self._show("skipped", "The code map needs the extra `codemap`.")
            return
        item = (await self._call(agent, "link_trace_log", {"message": line}))["items"][0]
        self._show("source", f"{item['evidence_url_or_path']}, last changed by {item['fields']['author']}")
        self._show("route", ", ".join(item["fields"]["routes"]))
        self._show("page", ", ".join(item["fields"]["pages"]))

    async def _pay(self, agent: Client) -> None:
        self._begin("A payment stops for a person, and is made once however often it is asked for")
        refund = {"order": 1001, "amount": "48.50"}
        self._show_action(await self._call(agent, "payments_refund", refund, "approval_required"))
        self._approving = True
        for _ in range(2):
            self._show_action(await self._call(agent, "payments_refund", refund))

    async def _play_the_person(self, context: object, params: object) -> ElicitResult:
        if not self._approving:
            return ElicitResult(action="cancel")
        self._show("person", "approves, in their own client (played by the demo)")
        return ElicitResult(action="accept", content={"approve": True})

    def _show_action(self, result: dict[str, Any]) -> None:
        made = len(self._refunds.read_text().splitlines()) if self._refunds.exists() else 0
        replayed = ", replayed" if made and result["action"]["replayed"] else ""
        self._show("result", f"{result['status']}{replayed}; refunds made at the source: {made}")

    async def _call(self, agent: Client, name: str, arguments: dict[str, Any], expected: str = "ok") -> Any:
        self._show("agent", f"{name} {json.dumps(arguments)}")
        (content,) = (await agent.call_tool(name, arguments)).content
        assert isinstance(content, TextContent)
        result = json.loads(content.text)
        if result["status"] != expected:
            raise CallError("internal", f"The demo expected `{expected}` from {name}, and got: {content.text}")
        return result

    async def _command(self, *words: str) -> Any:
        process = await asyncio.create_subprocess_exec(
            sys.executable, *self._arguments, *words, "--json", env=self._environment, stdout=asyncio.subprocess.PIPE
        )
        output, _ = await process.communicate()
        if process.returncode:
            raise CallError("internal", f"`grantline {' '.join(words)}` failed: {output.decode()}")
        return json.loads(output)

    def _begin(self, title: str) -> None:
        self.steps.append({"title": title, "shown": []})
        if not self._quiet:
            say(f"\n{len(self.steps)}. {title}", bold=True)

    def _show(self, label: str, text: str) -> None:
        self.steps[-1]["shown"].append([label, text])
        if not self._quiet:
            say(f"   {label:9} {text}", fg="cyan" if label == "agent" else None)


async def run_demo(keep: Path | None, *, as_json: bool) -> None:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="grantline-demo-")))
        folder = keep.resolve() if keep else scratch / "shop"
        make_sample(folder)
        tour = Tour(folder, scratch / "state", quiet=as_json)
        try:
            await tour.take()
        except* CallError as failures:
            failure: Any = failures
            while isinstance(failure, ExceptionGroup):  # the client nests its task groups
                failure = failure.exceptions[0]
            raise failure from None
    if as_json:
        print_json({"steps": tour.steps})
    else:
        _show_next_steps()


def _show_next_steps() -> None:
    program = Path(sys.executable).with_name("grantline")
    command = shlex.quote(str(program)) if program.exists() else f"{shlex.quote(sys.executable)} -m grantline"
    say("\nNow your own project", bold=True)
    say(f"   cd YOUR_PROJECT\n   {command} init                  # finds its repository, databases and MCP servers")
    say(f"   {command} connect claude-code   # or cursor, vscode, codex, gemini, claude-desktop")
