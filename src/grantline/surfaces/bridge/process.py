"""Runs the bridge, in a process that does nothing else."""

import gc
import logging
import sys
from importlib.util import find_spec, module_from_spec


async def serve_bridge(config: str, *, portable_names: bool) -> None:
    logging.disable()  # libraries log what they were sent, and the text of exceptions
    logging.captureWarnings(True)
    _keep_imports_lean()

    from grantline.surfaces.bridge import files
    from grantline.surfaces.bridge.cluster import Cluster
    from grantline.surfaces.bridge.gateway import Gateway
    from grantline.surfaces.bridge.link import Link
    from grantline.surfaces.mcp.wire import Wire

    settings = files.read_bridge(config)
    gc.set_threshold(700)  # a closed TLS connection holds large buffers until it is collected
    async with Link(settings) as link:
        remote = Cluster(link, portable_names) if settings.dialect is files.QINGLONG else Gateway(link)
        await Wire(remote.server(), remote.refuse_oversized).serve()


def _keep_imports_lean() -> None:
    """The bridge has a bound on its memory."""
    for package in ("mcp", "mcp.server"):  # their `__init__` only re-exports, which loads the SDK's client and crypto
        if package not in sys.modules and (spec := find_spec(package)):
            sys.modules[package] = module_from_spec(spec)
