"""Document search: its speed on 10,000 documents, and its ranking beside SQLite FTS5.

`python -m bench.documents [SETS]`. SETS is a folder of public labelled sets; docs/documents.md says how to fill it.
"""

import json
import math
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import uvloop

import grantline

DOCUMENTS, QUERIES = 10_000, 200
CONFIG = """project = "bench"
[resources.docs]
kind = "folder"
path = "docs"
access = "both"
allow = ["read"]
timeout = "5m"
"""

Words = Callable[[int, int], str]
"""Takes a document's number, which chooses the script, and how many words to give."""


class Labelled(NamedTuple):
    name: str
    documents: dict[str, str]
    queries: list[tuple[str, dict[str, int]]]
    """Each with the grades of its relevant documents."""


def labelled_sets(sets: Path) -> Iterator[Labelled]:
    def rows(path: str) -> list[dict]:
        return [json.loads(line) for line in (sets / path).read_text().splitlines()]

    def captions(name: str, title: str) -> Labelled:
        asked = [(q["query"], {p["id"]: p["score"] for p in q["positives"]}) for q in rows(f"{name}/queries.jsonl")]
        documents = {row["id"]: row["text"] for row in rows(f"{name}/candidates.jsonl")}
        return Labelled(title, documents, [query for query in asked if query[1]])

    def entries(name: str) -> list[str]:
        return [entry.partition(".W\n")[2] for entry in (sets / "cranfield" / name).read_text().split(".I ")[1:]]

    yield captions("CapRetrieval", "CapRetrieval (Chinese, short queries)")
    articles = json.loads((sets / "cmrc2018/cmrc2018_dev.json").read_text())
    questions = [(qa["query_text"], {each["context_id"]: 1}) for each in articles for qa in each["qas"]]
    yield Labelled(
        "CMRC 2018 dev (Chinese, questions)", {a["context_id"]: a["context_text"] for a in articles}, questions
    )
    yield captions("CapRetrievalEn", "CapRetrievalEn (English, short queries)")
    grades: dict[int, dict[str, int]] = {}
    for query, document, code in map(str.split, (sets / "cranfield/cranqrel").read_text().splitlines()):
        if 1 <= int(code) <= 4:
            grades.setdefault(int(query), {})[document] = 5 - int(code)
    abstracts = {str(number): text for number, text in enumerate(entries("cran.all.1400"), 1)}
    questions = [(text, grades[number]) for number, text in enumerate(entries("cran.qry"), 1)]
    yield Labelled("Cranfield (English, questions)", abstracts, questions)


def ndcg(ranked: list[str], grades: dict[str, int]) -> float:
    def gain(values: list[int]) -> float:
        return sum(value / math.log2(rank + 2) for rank, value in enumerate(values[:10]))

    return gain([grades.get(name, 0) for name in ranked]) / gain(sorted(grades.values(), reverse=True))


def fts5_quality(labelled: Labelled) -> float:
    """Han characters and their pairs, fed to `porter unicode61`, with every term of the query joined by OR."""

    def split(text: str) -> str:
        return re.sub("[\u3400-\u9fff]+", lambda run: f" {' '.join([*run[0], *re.findall('(?=(..))', run[0])])} ", text)

    database = sqlite3.connect(":memory:")
    database.execute("create virtual table docs using fts5(name unindexed, body, tokenize = 'porter unicode61')")
    database.executemany("insert into docs values (?, ?)", ((n, split(t)) for n, t in labelled.documents.items()))
    scores = []
    for query, grades in labelled.queries:
        match = " OR ".join(f'"{term}"' for term in re.findall(r"\w+", split(query)))
        found = database.execute("select name from docs where docs match ? order by rank limit 10", [match])
        scores.append(ndcg([name for (name,) in found], grades))
    return statistics.mean(scores)


@asynccontextmanager
async def served(folder: Path) -> AsyncIterator[grantline.Gateway]:
    (folder / "grantline.toml").write_text(CONFIG)
    os.environ["GRANTLINE_STATE_DIR"] = str(folder / "state")
    async with grantline.Gateway.open(folder / "grantline.toml") as gateway:
        yield gateway


async def search(gateway: grantline.Gateway, query: str) -> tuple[list[str], float]:
    """The documents found, and the milliseconds that the whole call took."""
    started = time.perf_counter()
    result = await gateway.invoke("docs.search", {"query": query})
    assert result.ok, result.error
    return [Path(item.object_id).stem for item in result.items], (time.perf_counter() - started) * 1000


async def our_quality(labelled: Labelled, folder: Path) -> float:
    (folder / "docs").mkdir()
    for name, text in labelled.documents.items():
        (folder / "docs" / f"{name}.txt").write_text(text)
    async with served(folder) as gateway:
        return statistics.mean([ndcg((await search(gateway, query))[0], grades) for query, grades in labelled.queries])


def vocabulary(chance: random.Random) -> Words:
    """Frequencies follow Zipf's law."""
    latin = ["".join(chance.choices("etaoinshrdlucmfwyp", k=chance.randint(3, 9))) + " " for _ in range(30_000)]
    han = ["".join(chr(0x4E00 + int(3000 * chance.random() ** 3)) for _ in "12") for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, 30_001)))
    return lambda number, count: "".join(chance.choices(han if number % 2 else latin, cum_weights=weights, k=count))


def write_documents(folder: Path, count: int, words: Words, front_matter: str = "") -> None:
    """Half are in each script, with three sections of 100 words."""
    for number in range(count):
        path = folder / str(number % 100) / f"{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        sections = (f"## {words(number, 3)}\n\n" + "\n".join(words(number, 20) for _ in range(5)) for _ in range(3))
        path.write_text(f"{front_matter}# {words(number, 4)}\n\n" + "\n\n".join(sections))
    identity = "-c", "user.name=bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0"
    for command in (("init", "-q"), ("add", folder.name), (*identity, "commit", "-qm", "Add documents")):
        subprocess.run(["git", *command], cwd=folder.parent, check=True)


async def speed(folder: Path) -> list[tuple[str, str]]:
    words = vocabulary(chance := random.Random(1))
    write_documents(folder / "docs", DOCUMENTS, words)
    async with served(folder) as gateway:
        rows = [("First search, which builds the index", f"{(await search(gateway, 'first'))[1]:,.0f}")]
    async with served(folder) as gateway:
        rows.append(("First search of a later process", f"{(await search(gateway, 'first'))[1]:,.0f}"))
        for number, script in enumerate(("Latin", "Han")):
            times = sorted([(await search(gateway, words(number, chance.randint(2, 8))))[1] for _ in range(QUERIES)])
            spread = f"{statistics.median(times):.1f} / {times[QUERIES * 95 // 100]:.1f}"
            rows.append((f"A query of 2 to 8 {script} words, median / 95th percentile", spread))
        for title, name in (("changed", "0"), ("new", "new")):
            (folder / "docs/0" / f"{name}.md").write_text(f"quokka{title}")
            found, took = await search(gateway, f"quokka{title}")
            assert found == [name]
            rows.append((f"The search that finds a {title} file", f"{took:.0f}"))
    return rows


async def main() -> None:
    print(f"| {DOCUMENTS:,} Markdown files in git | ms |\n|---|---|")
    with TemporaryDirectory() as folder:
        for title, figure in await speed(Path(folder)):
            print(f"| {title} | {figure} |")
    if sys.argv[1:]:
        print("\n| nDCG@10 | Queries | Grantline | SQLite FTS5 |\n|---|---|---|---|")
        for labelled in labelled_sets(Path(sys.argv[1])):
            with TemporaryDirectory() as folder:
                ours = await our_quality(labelled, Path(folder))
            print(f"| {labelled.name} | {len(labelled.queries):,} | {ours:.3f} | {fts5_quality(labelled):.3f} |")


if __name__ == "__main__":
    uvloop.run(main())
