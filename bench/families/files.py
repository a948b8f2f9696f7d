"""The families that read a repository or a folder."""

import json
import random
from collections.abc import AsyncIterator
from xml.etree import ElementTree

from bench.codemap import generate
from bench.documents import vocabulary, write_documents
from bench.evidence import har, junit
from bench.families.project import SEED, Case, Project, program
from bench.logs import FILES, LINES, write_logs
from bench.reads import write_repository

RG = ("rg", "--no-config", "--no-ignore")


async def repository(project: Project) -> AsyncIterator[Case]:
    repo, size, text = project.folder / "repo", 300 * project.scale, "def __reduce__"
    write_repository(repo, size, size, SEED)
    await project.serve({"repo": 'kind = "git"\npath = "repo"'})
    grep = program("git", "-C", repo, "grep", "-nIF", "--untracked", text)
    hits, arguments = len(grep().splitlines()), {"query": text, "limit": 1000}
    yield Case("code", "code.search", f"{size:,} files, {hits} hits", arguments, hits, "git grep", grep)
    count = 20 * project.scale
    log = program("git", "-C", repo, "log", f"-{count}", "--name-only")
    yield Case("code", "code.get_history", f"{count} commits", {"limit": count}, count, "git log", log)


async def documents(project: Project) -> AsyncIterator[Case]:
    docs, cards, words = project.folder / "docs", project.folder / "cards", vocabulary(random.Random(SEED))
    pages, notes = 300 * project.scale, 50 * project.scale
    write_documents(docs, pages, words)
    write_documents(cards, notes, words, "---\nstatus: reviewed\nscope: team\n---\n")
    await project.serve(
        {
            "docs": 'kind = "folder"\npath = "docs"',
            "cards": 'kind = "cards"\npath = "cards"',
            "context": 'kind = "context"\nsources = ["docs", "cards"]',
        }
    )
    query = words(0, 6)
    for family, input, folders in (
        ("docs", f"{pages:,} files", [docs]),
        ("knowledge_card", f"{notes} cards", [cards]),
        ("context", f"{pages + notes:,} of both", [docs, cards]),
    ):
        search = program(*RG, "-ic", "|".join(query.split()), *folders)
        yield Case(family, f"{family}.search", input, {"query": query}, 10, "rg", search)


async def code_map(project: Project) -> AsyncIterator[Case]:
    repo, size = project.folder / "repo", 300 * project.scale
    generate(repo, size)
    await project.serve({"repo": 'kind = "git"\npath = "repo"', "map": 'kind = "codemap"\nrepos = ["repo"]'})
    search = program(*RG, "-nw", "function exportThing23", repo)
    yield Case("graph", "graph.find_symbol", f"{size:,} files", {"name": "exportThing23"}, 1, "rg", search)
    yield Case("link", "link.trace_table", f"{size:,} files", {"table": "thing19_job"}, 6)


async def log_files(project: Project) -> AsyncIterator[Case]:
    logs, minutes = project.folder / "logs", 3 * project.scale
    write_logs(logs, minutes, SEED)
    await project.serve({"logs": 'kind = "logfiles"\npath = "logs"\ntimezone = "UTC"'})
    size, search = sum(each.stat().st_size for each in logs.iterdir()), program(*RG, "-i", "card expired", logs)
    hits = len(search().splitlines())
    yield Case("logs", "logs.search", f"{size / 1e6:.0f} MB of files", {"query": "card expired"}, hits, "rg", search)
    entries, last = LINES // 10 * project.scale, f"2026-01-01 00:{FILES:02}"
    yield Case(
        "logs",
        "logs.summarize",
        f"{entries:,} entries",
        {"since": f"{last}:{60 - 6 * project.scale:02}", "until": f"2026-01-01 00:{FILES + 1:02}"},
        entries,
        count=lambda result: sum(each["fields"]["count"] for each in result["items"]),
    )


async def evidence(project: Project) -> AsyncIterator[Case]:
    reports, recordings = project.folder / "reports", project.folder / "recordings"
    for folder, write, count in (reports, junit, results := 3000 * project.scale), (recordings, har, results // 10):
        folder.mkdir()
        write(folder, count)
    await project.serve(
        {"results": 'kind = "reports"\npath = "reports"', "runs": 'kind = "browser"\npath = "recordings"'}
    )
    yield Case(
        "tests",
        "tests.list_executions",
        f"{results:,} results",
        {"status": "failed"},
        50,
        "xml.etree",
        lambda: ElementTree.parse(reports / "junit.xml").findall("testcase[failure]"),
    )
    yield Case(
        "browser",
        "browser.get_recording",
        f"{results // 10:,} requests",
        {"id": "run.har", "only": "request", "limit": 1000},
        1 + results // 200,
        "json",
        lambda: json.loads((recordings / "run.har").read_bytes()),
    )
