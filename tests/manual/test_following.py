"""Follows pages as a reader does: at a terminal, in the demo's sample project, from the top down."""

import ast
import asyncio
import os
import pty
import re
import shlex
import subprocess
import sys
import tomllib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import tomlkit

from grantline.surfaces.demo.sample import make_sample
from scripts.examples import ROOT, examples
from tests.manual.reading import KNOWN, commands, extended
from tests.setup.conftest import SERVER
from tests.support import servers
from tests.support.surfaces import served
from tests.support.tls import Authority


@dataclass
class Reader:
    before: str = ""
    """What they have done already."""
    writes: dict[str, str] = field(default_factory=dict)
    """What they write in place of the page's words."""
    types: str = "y\n" * 5
    is_new: bool = False
    """They have no configuration yet, and accept each edit themselves."""


def first(pattern, command):
    return f"$({command} | grep -Eo '{pattern}' | sed -n 1p)"


A_NEW_DRAFT = first("act_[0-9a-f]+", "grantline call tracker.update_task --idempotency-key $$-$((n += 1))")
FOLLOWED = {
    "README.md": Reader(writes={"your-project": "."}, is_new=True),
    "docs/tutorial.md": Reader("cd ~", {"ACTION_ID": first("act_[0-9a-f]+", "grantline actions list")}, is_new=True),
    "docs/setup.md": Reader("mkdir -p ~/.config/fish/completions", {"your-project": "."}, is_new=True),
    "docs/surfaces.md": Reader(),
    "docs/policy.md": Reader(writes={"LEASE_ID": first("lease_[0-9a-f]+", "grantline lease list")}),
    "docs/writes.md": Reader(writes={"ACTION_ID": A_NEW_DRAFT, "orders-test.db": "orders.db"}),
    "docs/ledger.md": Reader("grantline call code.list_files --session-id run-42"),
    "docs/console.md": Reader(),
    "docs/mcp-servers.md": Reader("export TRACKER_TOKEN=the-trackers-token"),
    "docs/logs.md": Reader(),
    "docs/store.md": Reader("grantline call code.list_files", {"/backups/": "../backup-", "2027-01-01": "2100-01-01"}),
    "docs/bridge.md": Reader(types=f"glt_{'a' * 43}\n\x04"),
}
# They install, build, hold a fixed port, or need another machine's paths or an empty store. Each is still parsed.
NOT_RUN = re.compile(r"pip |make |claude |createdb |\(umask .* /etc/|grantline (serve|store (copy|restore))")
STEP = "--- next step ---"


def without_vendors(configuration, local=("sqlite:", "postgresql://postgres@127.0.0.1:")):
    """Less every table that names another machine, so that following a page dials nothing."""

    def is_local(table):
        return not any("://" in str(value) and not str(value).startswith(local) for value in table.values())

    tables = tomllib.loads(configuration)
    tables["resources"] = {name: table for name, table in tables["resources"].items() if is_local(table)}
    kept = {key: value for key, value in tables.items() if key == "resources" or "://" not in str(value)}
    return tomlkit.dumps(kept)


def steps(page, reader):
    """Each as a shell command, and the output that it must give."""

    def written(text):
        for words, own in reader.writes.items():
            text = text.replace(words, own)
        return text

    def configure(text):
        return f"printf %s {shlex.quote(without_vendors(text))} > grantline.toml && grantline pin --yes", []

    text = KNOWN
    if not reader.is_new:
        yield configure(text)
    yield reader.before or "true", []
    for example in examples(ROOT / page):
        if example.language == "toml" and reader.is_new and "project" not in tomllib.loads(example.text):
            yield f"printf '\\n%s' {shlex.quote(example.text)} >> grantline.toml", []
        elif example.language == "toml":
            yield configure(text := extended(text, written(example.text)))
        yield from ((written(each.text), each.shown) for each in commands(example) if not NOT_RUN.match(each.text))


def at_a_terminal(script, typed, **options):
    ours, theirs = pty.openpty()
    with subprocess.Popen(["sh", "-c", script], stdin=theirs, stdout=theirs, stderr=theirs, **options) as shell:
        os.close(theirs)
        os.write(ours, typed.encode())
        output = bytearray()
        try:
            with suppress(OSError):  # how Linux says that the other end has closed
                while chunk := os.read(ours, 1 << 16):
                    output += chunk
        finally:
            shell.kill()
            os.close(ours)
    return re.sub(r"\x1b\[[\d;]*\w|\r", "", output.decode())


def follow(page, reader, home):
    make_sample(home / "sample")
    (home / "sample/grantline.toml").unlink()
    Authority(home / "sample")
    (home / "bin").mkdir()
    (home / "started.changes").write_text('{"update_task": "Changes a task."}')
    programs = {"npx": shlex.join([*SERVER, str(home / "started")]), "python": f'{shlex.quote(sys.executable)} "$@"'}
    for name, program in programs.items():
        (home / "bin" / name).write_text(f"#!/bin/sh\nexec {program}\n")
        (home / "bin" / name).chmod(0o755)
    path = os.pathsep.join([str(home / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    own = {name: value for name, value in os.environ.items() if not re.match(r"XDG_|CLAUDE_|CODEX_|GEMINI_", name)}
    taken = list(steps(page, reader))
    script = "".join(f"n=$((n + 1))\n{command}\necho {STEP} $?\n" for command, _ in taken)

    output = at_a_terminal(script, reader.types, cwd=home / "sample", env=own | {"HOME": str(home), "PATH": path})

    outputs = re.findall(rf"(.*?){STEP} (\d+)", output, re.S)
    assert len(outputs) == len(taken), output
    for (command, shown), (said, status) in zip(taken, outputs, strict=True):
        assert shown or status == "0", f"{command}\n{said}"
        pattern = ".*".join(r"\s+".join(map(re.escape, line.split())).replace("…", ".*") for line in shown)
        assert re.search(pattern, said, re.S), f"{command}\n{said}"


@pytest.mark.parametrize("page", FOLLOWED)
def test_a_reader_can_follow_the_page(page, tmp_path):
    follow(page, FOLLOWED[page], tmp_path.resolve())


async def test_a_reader_can_follow_the_page_on_databases(tmp_path):
    with servers.postgres() as server:
        await server.run(
            "create table customer (id int, address text)",
            "create table orders (id int, total int, manager text, placed date)",
            "create table ticket (id int, title text, state text, department text)",
        )
        password = f"mkdir -p ~/.config/shop; (umask 077; echo {servers.ADMIN_PASSWORD} > ~/.config/shop/orders)"
        url = {"postgresql://reader@db.internal/orders?sslmode=verify-full": server.url("postgres", password=None)}
        follow("docs/sql.md", Reader(password, url), tmp_path.resolve())


def test_the_python_of_the_page_on_surfaces_runs(project, monkeypatch):
    make_sample(project.folder)
    project.config.write_text(without_vendors(KNOWN))
    monkeypatch.chdir(project.folder)
    names = {"token": project.token()}
    with served(project) as server:
        for example in (each for each in examples(ROOT / "docs/surfaces.md") if each.language == "python"):
            source = example.text.replace("http://127.0.0.1:8750", server.url)
            if running := eval(compile(source, "surfaces.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
                asyncio.run(running)
            assert names.pop("result").items[0].fields["rows"] == [[1]]
