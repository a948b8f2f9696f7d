"""The `codemap` kind of resource. Every command imports this, so the map itself is loaded on use."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, ClassVar

from grantline.config.settings import BadSetting, ResourceSettings
from grantline.connectors.api import Call, Connector, Context, Finding, Found, Offer
from grantline.connectors.graph import capabilities
from grantline.contract.capability import Capability
from grantline.contract.errors import CallError
from grantline.contract.times import Duration

if TYPE_CHECKING:
    from grantline.connectors.graph.atlas import Atlas

_GRAMMARS = ("", "_python", "_java", "_javascript", "_typescript", "_go")


class CodemapSettings(ResourceSettings, frozen=True, kw_only=True):
    repos: tuple[str, ...]
    timeout: Duration = Duration(120)
    """The first call waits for the index."""

    source_has_permissions: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not self.repos or len(set(self.repos)) < len(self.repos):
            raise BadSetting("repos", 'must name one or more `git` resources, each once: ["api", "web"].')


@asynccontextmanager
async def _open(settings: CodemapSettings, context: Context) -> AsyncIterator["Atlas"]:
    if not all(find_spec(f"tree_sitter{grammar}") for grammar in _GRAMMARS):
        raise CallError("source_unavailable", "A code map needs its parsers. Install `grantline[codemap]`.")
    from grantline.connectors.graph.atlas import Atlas

    atlas = Atlas(settings.repos, context.cache)
    try:
        yield atlas
    finally:
        await atlas.close()


def _offer(capability: Capability) -> Offer["Atlas"]:
    async def handler(atlas: "Atlas", arguments: Any, call: Call) -> Found:
        from grantline.connectors.graph.answers import answer

        return await answer(capability, await atlas.index(call), arguments, call)

    return Offer(capability, handler)


async def _check(atlas: "Atlas", call: Call) -> list[Finding]:
    index = await atlas.index(call)
    if not index.map.symbols:
        return [Finding("warning", "No Python, Java, JavaScript, TypeScript, Vue or Go file is visible in `repos`.")]
    return [Finding("warning", f"{problem}.") for problem in index.problems]


connector = Connector(
    version="1",
    settings=CodemapSettings,
    open=_open,
    imports=lambda settings: [f"{__package__}.atlas", f"{__package__}.answers"],
    offers=lambda name, settings, pins: map(_offer, (*capabilities.GRAPH, *capabilities.LINK)),
    check=_check,
    uses=lambda settings: settings.repos,
)
