"""The `folder` kind of resource. Every command imports this, so what reads documents is loaded on use."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grantline.connectors.api import Call, Connector, Context, Finding, Offer, Proposal, ScopedFiles
from grantline.connectors.docs import capabilities
from grantline.connectors.docs.folder.settings import (
    MARKDOWN,
    SUFFIXES,
    FolderSettings,
    Rules,
    is_passed_over,
    served_files,
)

if TYPE_CHECKING:
    from grantline.connectors.docs.folder.library import Library

_USUAL_NAMES = ("docs", "doc", "documentation", "documents", "wiki", "handbook", "runbooks", "adr", "文档")
_MAX_FOLDERS_LOOKED_AT = 200
IMPORTS = (f"{__package__}.library",)


@asynccontextmanager
async def open_library(settings: FolderSettings, context: Context, rules: Rules) -> AsyncIterator["Library"]:
    from grantline.connectors.docs.folder.library import Library

    library = Library(settings, context, rules)
    try:
        yield library
    finally:
        await library.close()


def in_library(answer: str) -> Callable[["Library", Any, Call], Awaitable[Any]]:
    """A handler for a blocking function of a view, named as `module:function` so that it is imported on use."""
    module, name = answer.split(":")

    async def handler(library: "Library", arguments: Any, call: Call) -> Any:
        def work(view: object) -> Any:
            return getattr(import_module(module, __package__), name)(view, arguments, call)

        return await library.run(work, call)

    return handler


async def check(library: "Library", call: Call) -> list[Finding]:
    from grantline.connectors.docs.folder import answers

    return await library.run(lambda view: answers.check(view, call), call)


def scoped(settings: FolderSettings) -> list[ScopedFiles]:
    def scope_of(data: bytes) -> str | None:
        from grantline.connectors.docs.folder import formats

        return formats.markdown_scope(data, settings.encoding)

    return [ScopedFiles(settings.path, MARKDOWN, scope_of)]


def files_under(top: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    """For `detect`: the first of a folder's documents."""
    for folder, folders, names in islice(os.walk(top), _MAX_FOLDERS_LOOKED_AT):
        folders[:] = sorted(name for name in folders if not is_passed_over(name))
        yield from (Path(folder, name) for name in sorted(names) if name.lower().endswith(suffixes))


def _detect(project: Path) -> Iterator[Proposal]:
    for path in sorted(project.iterdir()):
        if path.name.lower() in _USUAL_NAMES and not path.is_symlink() and any(files_under(path, SUFFIXES)):
            yield Proposal(path.name.lower() if path.name.isascii() else "documents", {"path": path.name})


_propose, _preview = in_library(".review:propose"), in_library(".review:preview")
_OFFERS = (
    Offer(capabilities.SEARCH, in_library(".answers:search")),
    Offer(capabilities.GET_DOCUMENT, in_library(".answers:get_document")),
    Offer(capabilities.LIST_VERSIONS, in_library(".versions:list_versions")),
    Offer(capabilities.CREATE_REVIEW_REQUEST, _propose, in_library(".review:withdraw"), _preview),
    Offer(capabilities.UPDATE_DOCUMENT, _propose, in_library(".review:withdraw"), _preview),
)

connector = Connector(
    version="1",
    settings=FolderSettings,
    open=lambda settings, context: open_library(settings, context, Rules()),
    imports=lambda settings: IMPORTS,
    offers=lambda name, settings, pins: _OFFERS,
    check=check,
    files=served_files,
    scoped=scoped,
    detect=_detect,
    limits_objects=True,
)
