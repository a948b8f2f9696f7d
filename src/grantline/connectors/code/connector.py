"""The `git` kind of resource. Every command imports this, so what reads a repository is loaded on use."""

import glob
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grantline.connectors.api import Call, Connector, Context, Finding, Found, Offer, Proposal
from grantline.connectors.code import capabilities
from grantline.connectors.code.settings import GitSettings
from grantline.contract.capability import Capability

if TYPE_CHECKING:
    from grantline.connectors.code.repository import Repository


@asynccontextmanager
async def _open(settings: GitSettings, context: Context) -> AsyncIterator["Repository"]:
    from grantline.connectors.code.repository import Repository

    repository = Repository(settings, context.protected, context.objects, context.scoped)
    try:
        yield repository
    finally:
        await repository.close()


def _offer(capability: Capability) -> Offer["Repository"]:
    async def handler(repository: "Repository", arguments: Any, call: Call) -> Found:
        from grantline.connectors.code.answers import ANSWERS

        return await repository.run(lambda view: ANSWERS[capability](view, arguments, call), call.principal)

    return Offer(capability, handler)


async def _check(repository: "Repository", call: Call) -> list[Finding]:
    if await repository.run(lambda view: next(view.snapshot().files(), None)):
        return []
    return [Finding("warning", "No file is visible. Check `path` and `deny`, and that git does not ignore the folder.")]


def _detect(folder: Path) -> Iterator[Proposal]:
    """The repository that the folder is in, or else those that are directly in it."""
    if any(os.path.exists(each / ".git") for each in (folder, *folder.parents)):
        yield Proposal("repo", {"path": "."})
    else:
        for name in sorted(os.listdir(folder)):
            if name[0] not in ".~" and not os.path.islink(folder / name) and os.path.exists(folder / name / ".git"):
                yield Proposal(name, {"path": name})


git = Connector(
    version="1",
    settings=GitSettings,
    open=_open,
    imports=lambda settings: [f"{__package__}.answers"],
    offers=lambda name, settings, pins: map(_offer, capabilities.ALL),
    check=_check,
    detect=_detect,
    limits_objects=True,
    files=lambda settings, folder: [Path(glob.escape(str(settings.path)))],
)
