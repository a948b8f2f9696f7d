"""Runs the bridge, in a process that does nothing else."""

import logging

from grantline.surfaces.mcp.loading import importing_the_sdk


async def serve_bridge(config: str, *, portable_names: bool) -> None:
    logging.disable()  # libraries log what they were sent, and the text of exceptions
    logging.captureWarnings(True)
    with importing_the_sdk():
        from grantline.surfaces.bridge import files
        from grantline.surfaces.bridge.cluster import Cluster
        from grantline.surfaces.bridge.gateway import RemoteGateway
        from grantline.surfaces.bridge.link import Link
        from grantline.surfaces.mcp.wire import Wire

    settings = files.read_bridge(config)
    async with Link(settings) as link:
        remote = Cluster(link, portable_names) if settings.dialect is files.QINGLONG else RemoteGateway(link)
        await Wire(remote.server(), remote.refuse_oversized).serve()
