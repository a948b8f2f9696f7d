"""Times built-in reads beside the plain tool that does the same work: python -m bench.reads [REPOSITORY ...]

The repositories are made of pieces of Python's own library; name real ones to time those too. "First" is the first call
of its kind on a resource that has answered one other call. "Later" and "plain" are medians, taken by turns. Every
process is kept to one core. Grantline gives its first page, and git the same commits and lines, or all that it has.
"""

import asyncio
import os
import random
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from bench.servers import MEASURED_CORE
from bench.surfaces import Ask, in_python

ROUNDS = 7
GRANTED = 'access = "both", allow = ["read"]'
SIZES = {"small": (100, 100, 10_000), "large": (5000, 5000, 1_000_000)}  # files, commits, rows


class Case(NamedTuple):
    label: str
    capability: str
    arguments: dict[str, Any]
    plain: Callable[[], object]


def git(folder: Path, *arguments: str, input: bytes = b"") -> bytes:
    done = subprocess.run(["git", "-C", folder, *arguments], input=input, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def write_repository(folder: Path, files: int, commits: int, seed: int = 1) -> None:
    chance, library = random.Random(seed), sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    lines = [line for file in library for line in file.read_bytes().splitlines(keepends=True)]
    starts = (chance.randrange(len(lines) - 400) for _ in range(files))
    texts = {f"src/p{n % 17}/q{n % 29}/m{n}.py": lines[at : at + n % 380 + 20] for n, at in enumerate(starts)}
    paths, stream = list(texts), []
    for number in range(commits):
        stream.append(b"commit refs/heads/main\ncommitter B <b@example.com> %d +0000\ndata 7\nChange\n" % number)
        for path in {chance.choice(paths), chance.choice(paths[-50:])} if number else paths:
            texts[path].insert(chance.randrange(len(texts[path])), chance.choice(lines))
            text = b"".join(texts[path])
            stream.append(b"M 100644 inline %b\ndata %d\n%b\n" % (path.encode(), len(text), text))
    folder.mkdir()
    git(folder, "init", "-qb", "main")
    git(folder, "fast-import", "--quiet", input=b"".join(stream))
    git(folder, "checkout", "-qf")
    for path in paths[:3]:
        (folder / path).write_bytes(b"".join(texts[path][1:]))


def write_database(path: Path, rows: int) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("create table orders (id integer primary key, sku text, quantity integer)")
        database.executemany("insert into orders values (?, ?, ?)", ((n, f"s{n % 50}", n % 7) for n in range(rows)))


def git_cases(folder: Path) -> Iterator[Case]:
    changed = git(folder, "log", "-200", "--format=", "--name-only", "-z").decode().split("\0")
    file = max(sorted(path for path in set(changed) if (folder / path).is_file()), key=changed.count)
    rare, regex, grep = "quokka_refund", r"class +Quokka\w+\(", ("grep", "-nI")
    for label, capability, arguments, command in (
        ("Search, rare text", "search", {"query": rare}, (*grep, "--untracked", "-F", rare)),
        ("Search, any case", "search", {"query": rare, "ignore_case": True}, (*grep, "--untracked", "-iF", rare)),
        ("Search, regex", "search", {"query": regex, "regex": True}, (*grep, "--untracked", "-E", regex)),
        ("Search at a commit", "search", {"query": rare, "ref": "HEAD~5"}, (*grep, "-F", rare, "HEAD~5")),
        ("Read a file", "read_file", {"path": file, "ref": "HEAD"}, ("show", f"HEAD:{file}")),
        ("List files", "list_files", {}, ("ls-files", "-co", "--exclude-standard")),
        ("List files at a commit", "list_files", {"ref": "HEAD~5"}, ("ls-tree", "-r", "HEAD~5")),
        ("History", "get_history", {}, ("log", "-20", "--name-only")),
        ("History of a file", "get_history", {"path": file}, ("log", "-20", "--name-only", "--", file)),
        ("Blame", "get_blame", {"path": file, "end_line": 100}, ("blame", "-L1,100", "--", file)),
        ("Diff of the work tree", "get_diff", {}, ("status", "-vv", "-uall")),
        ("Diff of commits", "get_diff", {"base": "HEAD~10", "head": "HEAD"}, ("diff", "HEAD~10", "HEAD")),
    ):
        yield Case(label, f"code.{capability}", arguments, lambda command=command: git(folder, *command))


def database_cases(database: sqlite3.Connection) -> Iterator[Case]:
    for label, sql in (
        ("Slow query", "select sku, sum(quantity) from orders group by sku"),
        ("1,000 rows", "select id, sku, quantity from orders where id < 1000"),
    ):
        yield Case(label, "db.query", {"sql": sql}, lambda sql=sql: database.execute(sql).fetchall())


async def row(where: str, case: Case, ask: Ask) -> str:
    async def ours() -> float:
        seconds, result = await ask(case.capability, case.arguments)
        assert result["status"] == "ok", result
        return 1000 * seconds

    def theirs() -> float:
        started = time.perf_counter()
        case.plain()
        return 1000 * (time.perf_counter() - started)

    theirs()  # so that neither waits for the disk
    first = await ours()
    later, plain = map(median, zip(*[(await ours(), theirs()) for _ in range(ROUNDS)], strict=True))

    def cells(ours: float) -> str:
        return f"{ours:.1f} | " + (f"{ours / plain:.1f}×" if max(ours, plain) > 10 else "")

    return f"| {where} | {case.label} | {plain:.1f} | {cells(first)} | {cells(later)} |"


def configure(folder: Path, repository: Path, database: Path | None) -> Path:
    lines = ['project = "bench"', f'resources.repo = {{ kind = "git", path = "{repository}", {GRANTED} }}']
    if database:
        lines.append(f'resources.db = {{ kind = "sql", url = "sqlite:///{database}", tables = ["*"], {GRANTED} }}')
    (folder / "grantline.toml").write_text("\n".join(lines))
    return folder / "grantline.toml"


async def opened(ask: Ask, case: Case) -> Ask:
    """Starting is timed elsewhere."""
    is_query = case.capability == "db.query"
    await (ask("db.query", {"sql": "select 1"}) if is_query else ask("code.get_history", {"limit": 1}))
    return ask


async def through_python(where: str, config: Path, cases: list[Case]) -> None:
    for case in cases:
        async with in_python(config) as ask:
            print(await row(where, case, await opened(ask, case)), flush=True)


async def main(folder: Path, stack: ExitStack) -> None:
    os.environ["GRANTLINE_STATE_DIR"] = str(folder / "state")
    for size, (files, commits, rows) in SIZES.items():
        write_repository(folder / size, files, commits)
        write_database(folder / f"{size}.db", rows)
    time.sleep(2)  # files written just now are never remembered
    for size in SIZES:
        git(folder / size, "update-index", "-q", "--refresh")
    print("Times are in ms. Ratios are given where either takes over 10.\n")
    print("| Input | Read | Plain | First | Ratio | Later | Ratio |\n|---|---|--:|--:|--:|--:|--:|")
    for repository in map(Path, sys.argv[1:]):
        config = configure(folder, repository.resolve(), None)
        await through_python(repository.name, config, list(git_cases(repository)))
    for size in SIZES:
        database = stack.enter_context(closing(sqlite3.connect(folder / f"{size}.db")))
        cases = [*git_cases(folder / size), *database_cases(database)]
        await through_python(size, configure(folder, folder / size, folder / f"{size}.db"), cases)


if __name__ == "__main__":
    os.sched_setaffinity(0, {MEASURED_CORE})
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as open_databases:
        asyncio.run(main(Path(scratch), open_databases))
