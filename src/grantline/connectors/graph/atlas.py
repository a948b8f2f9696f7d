"""The client of a `codemap` resource: an index for each way of seeing its repositories, kept up to date."""

import asyncio
import logging
import os
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from pathlib import Path
from subprocess import DEVNULL, PIPE

from msgspec import DecodeError, msgpack

from grantline.connectors.api import Call
from grantline.connectors.code.capabilities import READ_FILE
from grantline.connectors.code.repository import Repository
from grantline.connectors.graph.index import Index
from grantline.connectors.graph.indexing.job import LACKS_TEXT, Input, Job, edition
from grantline.connectors.graph.model import CodeMap, load
from grantline.connectors.graph.sources import Survey, Surveyor, inputs
from grantline.contract.errors import CallError
from grantline.guards.paths import shown
from grantline.guards.redaction import Redactor

_KEPT = 4  # outlooks in memory, and maps on disk
_MAX_BUILD_SECONDS = 600


@dataclass
class _Outlook:
    """What one set of clients shows through one redactor."""

    surveyors: dict[str, Surveyor]
    surveys: dict[str, Survey] = field(default_factory=dict)
    name: str = ""
    index: Index | None = None
    updating: "asyncio.Task[Index] | None" = None


class Atlas:
    def __init__(self, repos: tuple[str, ...], cache: Path) -> None:
        self._repos, self._cache = repos, cache
        self._outlooks: dict[tuple[Redactor, tuple[Repository, ...]], _Outlook] = {}
        self._tasks: set[asyncio.Task[Index]] = set()
        self._building = asyncio.Lock()

    async def index(self, call: Call) -> Index:
        """Of the files that this caller may read, as they are now."""
        assert call.peers
        clients = tuple([await call.peers.client(name, READ_FILE) for name in self._repos])
        key = (call.redactor, clients)
        outlook = self._outlooks.pop(key, None) or _Outlook({repo: Surveyor() for repo in self._repos})
        self._outlooks[key] = outlook
        if len(self._outlooks) > _KEPT:
            await self._drop(self._outlooks.pop(next(iter(self._outlooks))))
        if outlook.updating and not outlook.updating.done():  # it may have looked before this call began
            await asyncio.wait([outlook.updating])
        if not outlook.updating or outlook.updating.done():
            # A task of its own, so that a long first build outlasts the call that began it.
            outlook.updating = asyncio.create_task(self._update(outlook, clients, call.redactor))
            self._tasks.add(outlook.updating)
            outlook.updating.add_done_callback(self._forget)
        return await asyncio.shield(outlook.updating)

    def _forget(self, task: "asyncio.Task[Index]") -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # so that asyncio does not log a failure whose caller has gone

    async def close(self) -> None:
        for task in (tasks := list(self._tasks)):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*map(self._drop, self._outlooks.values()))

    async def _drop(self, outlook: _Outlook) -> None:
        await asyncio.gather(*(asyncio.to_thread(surveyor.close) for surveyor in outlook.surveyors.values()))

    async def _update(self, outlook: _Outlook, clients: tuple[Repository, ...], redactor: Redactor) -> Index:
        texts: dict[bytes, str] = {}
        looks = (
            client.run(partial(surveyor.survey, earlier=outlook.surveys.get(repo), redactor=redactor, texts=texts))
            for (repo, surveyor), client in zip(outlook.surveyors.items(), clients, strict=True)
        )
        surveys = dict(zip(self._repos, await asyncio.gather(*looks), strict=True))
        index = outlook.index
        if index and all(found is outlook.surveys.get(repo) for repo, found in surveys.items()):
            return index
        files, name = await asyncio.to_thread(_listed, surveys, texts)
        if not index or name != outlook.name:
            code_map = await asyncio.to_thread(self._stored, name) or await self._build(name, files)
            if not code_map:
                outlook.surveys = {}
                return await self._update(outlook, clients, redactor)
            index = await asyncio.to_thread(Index, code_map)
        versions = [f"{repo}@{found.version}" for repo, found in surveys.items()]
        index.version = surveys[self._repos[0]].version if len(versions) == 1 else " ".join(versions)
        entries = (pair for found in surveys.values() for pair in found.entries.items())
        skipped = (f"{shown(path)} {entry.problem}" for path, entry in entries if entry.problem)
        index.problems = [*index.map.problems, *skipped]
        outlook.surveys, outlook.name, outlook.index = surveys, name, index
        return index

    def _stored(self, name: str) -> CodeMap | None:
        with suppress(OSError, ValueError, DecodeError):
            return load((self._cache / name).read_bytes())
        return None

    async def _build(self, name: str, files: list[Input]) -> CodeMap | None:
        """In a child, which keeps the parsers' time and memory out of the gateway. None if it needs every text."""
        async with self._building:
            await asyncio.to_thread(self._make_room)
            job = Job(str(self._cache / f"{edition()}.facts"), str(self._cache / name), files)
            child = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "grantline.connectors.graph.indexing"),
                stdin=PIPE,
                stdout=DEVNULL,
                stderr=PIPE,
                env={key: os.environ[key] for key in ("PYTHONPATH", "PYTHONHOME", "HOME") if key in os.environ},
                start_new_session=True,
            )
            try:
                async with asyncio.timeout(_MAX_BUILD_SECONDS):
                    _, complaints = await child.communicate(await asyncio.to_thread(msgpack.encode, job))
            except TimeoutError:
                raise CallError("too_large", "The code map took too long to build. Narrow `repos`.") from None
            finally:
                if child.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(child.pid, signal.SIGKILL)
                    await child.wait()
            if complaints:
                level = logging.WARNING if child.returncode else logging.DEBUG
                logging.getLogger(__name__).log(level, "Indexing: %s", complaints[-4000:].decode(errors="replace"))
            if child.returncode == LACKS_TEXT:
                return None
            if code_map := await asyncio.to_thread(self._stored, name):
                return code_map
        raise CallError("source_unavailable", "The code map could not be built. Grantline's log has the reason.")

    def _make_room(self) -> None:
        self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileNotFoundError):  # another process is doing the same
            maps = sorted(self._cache.glob("*.map"), key=lambda each: -each.stat().st_mtime)
            for stale in (*maps[_KEPT:], *(each for each in self._cache.glob("*.facts") if each.stem != edition())):
                stale.unlink()


def _listed(surveys: dict[str, Survey], texts: dict[bytes, str]) -> tuple[list[Input], str]:
    """With the name of their map. It follows from every path and text, so no other set of files can find it."""
    files = [file for repo, found in surveys.items() for file in inputs(repo, found, texts)]
    identity = msgpack.encode([edition(), [(file.repo, file.path, file.digest) for file in files]])
    return files, f"{sha256(identity).hexdigest()}.map"
