"""The `cards` kind of resource: a folder of documents, under stricter rules."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from grantline.connectors.api import Call, Connector, Found, Offer, Proposal
from grantline.connectors.cards import capabilities
from grantline.connectors.docs.folder.connector import IMPORTS, check, files_under, in_library, open_library, scoped
from grantline.connectors.docs.folder.settings import MARKDOWN, FolderSettings, Rules, served_files
from grantline.connectors.docs.scopes import OWNER_ONLY
from grantline.contract.capability import Arguments
from grantline.contract.errors import CallError
from grantline.contract.result import Item
from grantline.guards.paths import Confinement

if TYPE_CHECKING:
    from grantline.connectors.docs.folder.document import Document
    from grantline.connectors.docs.folder.library import Library

SERVED = ("reviewed", "promoted")
_USUAL_NAME = re.compile(r"(?:knowledge[-_ ]?)?cards|knowledge|kb|知识卡片|知识库", re.IGNORECASE)
_FILES_LOOKED_AT = 20


def _vet(card: "Document") -> "Document":
    """What is wrong with a card is told to the owner alone, since its scope may be the very thing."""
    status = card.labels.get("status", "").casefold()
    if status in SERVED and card.scope:
        return replace(card, labels=card.labels | {"status": status})
    problem = card.problem
    if status in SERVED or (card.scope and not status and not problem):
        problem = "source_rejected", f"`{card.path}` is not served: its front matter needs a `status` and a `scope`."
    return type(card)(card.path, scope=OWNER_ONLY, problem=problem, withheld=not problem)


_RULES = Rules(MARKDOWN, _vet, OWNER_ONLY, "knowledge_card", ("status", "owner", "reviewer"))


async def _reindex(library: "Library", arguments: Arguments, call: Call) -> Found:
    await library.rebuild()
    item = Item(
        object_type="index",
        object_id="index",
        updated_at=None,
        evidence_url_or_path=None,
        summary="A rebuild is queued.",
        fields={"index": "queued"},
    )
    return Found([item])


def _detect(project: Path) -> Iterator[Proposal]:
    paths = sorted(path for depth in ("*", "*/*") for path in project.glob(depth) if _USUAL_NAME.fullmatch(path.name))
    found: list[Path] = []
    for path in paths:
        is_new = not any(map(path.is_relative_to, found)) and path.resolve().is_relative_to(project.resolve())
        if is_new and any(map(_is_card, islice(files_under(path, MARKDOWN), _FILES_LOOKED_AT))):
            found.append(path)
            name = f"cards{len(found)}" if len(found) > 1 else "cards"
            yield Proposal(name, {"path": path.relative_to(project).as_posix()})


def _is_card(path: Path) -> bool:
    from grantline.connectors.docs.folder import formats, front_matter

    with suppress(CallError, front_matter.Unreadable):
        labels = formats.outline(path.name, Confinement(path.parent).read(path.name), None).labels
        return "status" in labels and "scope" in labels
    return False


_OFFERS = (
    Offer(capabilities.SEARCH, in_library(f"{__package__}.answers:search")),
    Offer(capabilities.GET, in_library(f"{__package__}.answers:get")),
    Offer(capabilities.REINDEX, _reindex),
)

connector = Connector(
    version="1",
    settings=FolderSettings,
    open=lambda settings, context: open_library(settings, context, _RULES),
    imports=lambda settings: IMPORTS,
    offers=lambda name, settings, pins: _OFFERS,
    check=check,
    files=served_files,
    scoped=scoped,
    exclusive=True,
    detect=_detect,
    limits_objects=True,
)
