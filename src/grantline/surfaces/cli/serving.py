"""`stdio`, `serve` and `demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from grantline.config.settings import USUAL_PORT
from grantline.surfaces.cli.shared import (
    configurations,
    locating,
    log_format,
    require_operator,
    run,
    wants_json,
    with_service,
)
from grantline.surfaces.mcp.loading import importing_the_sdk

if TYPE_CHECKING:
    from grantline.gateway.service import Service


@click.command()
@log_format
@locating
def stdio() -> None:
    """Serve MCP on standard input and output, for one local agent."""
    with importing_the_sdk():
        from grantline.surfaces.mcp.stdio import serve_stdio
    from grantline.telemetry.tracing import sending_spans

    async def serve_traced(service: "Service") -> None:
        with sending_spans():
            await serve_stdio(service)

    with_service(serve_traced)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=USUAL_PORT, show_default=True, help="0 takes a free one."
)
@click.option("--workers", type=click.IntRange(1, 256), default=1, show_default=True, help="Processes.")
@click.option("--tls-cert", type=Path, metavar="FILE", help="Serve HTTPS with this PEM certificate chain.")
@click.option("--tls-key", type=Path, metavar="FILE", help="The certificate's private key.")
@click.option(
    "--drain-delay",
    type=click.IntRange(0, 3600),
    default=0,
    metavar="SECONDS",
    help="After SIGTERM, serve on for this long while /readyz says no.",
)
@click.option(
    "--drain-timeout",
    type=click.IntRange(1, 3600),
    default=30,
    metavar="SECONDS",
    show_default=True,
    help="Then wait this long for calls under way.",
)
@log_format
@locating
def serve(
    host: str,
    port: int,
    workers: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    drain_delay: int,
    drain_timeout: int,
) -> None:
    """Serve MCP at /mcp and REST at /v1. Every caller needs a token from `lease issue`.

    Repeat --config to serve several projects.
    """
    with importing_the_sdk():
        from grantline.surfaces.http.server import Drain, load_tls, serve_http

    if (tls_cert is None) != (tls_key is None):
        raise click.UsageError("Give --tls-cert and --tls-key together.")
    require_operator()
    tls = load_tls(tls_cert, tls_key) if tls_cert and tls_key else None
    serve_http(configurations(), host, port, workers, run, tls, Drain(drain_delay, drain_timeout))


@click.command()
@click.option("--keep", type=Path, metavar="DIR", help="Make the sample project here, and leave it.")
@locating
def demo(keep: Path | None) -> None:
    """Make a small sample project, and drive it through a real MCP client."""
    from grantline.surfaces.demo import run_demo

    run(run_demo(keep, as_json=wants_json()))
