"""`bridge`."""

import os

import click

from grantline.surfaces.cli.shared import run


@click.command()
@click.option("--config", required=True, metavar="FILE", help="The bridge's own JSON file, with mode 0600.")
@click.option("--portable-names", is_flag=True, help="List QingLong's tools without dots, for clients that need it.")
def bridge(config: str, portable_names: bool) -> None:
    """Serve a remote gateway's tools, or a QingLong cluster's, on standard input and output."""
    from grantline.surfaces.bridge.process import serve_bridge

    run(serve_bridge(os.path.abspath(config), portable_names=portable_names))
