"""Output for people and for programs. Text from agents and sources never reaches a terminal as a control code."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unicodedata import east_asian_width

import click

from grantline.surfaces.showing import as_json, plain, spelt_out

_MAX_CELL = 100


def say(text: str = "", **style: Any) -> None:
    click.secho(spelt_out(text), **style)


def print_json(value: Any) -> None:
    click.echo(as_json(value, indent=2 if sys.stdout.isatty() else -1).encode())


def print_line(value: Any) -> None:
    click.echo(as_json(value, indent=-1).encode())


@contextmanager
def progress(doing: str) -> Iterator[None]:
    """At a terminal, work that takes over a second shows that it is alive."""
    done, started = threading.Event(), time.monotonic()

    def tick() -> None:
        shown = False
        while not done.wait(1):
            shown = True
            click.echo(f"\r{plain(doing)}… {time.monotonic() - started:.0f} s", err=True, nl=False)
        click.echo("\r\x1b[K" if shown else "", err=True, nl=False)

    ticking = threading.Thread(target=tick, daemon=True)
    if sys.stderr.isatty():
        ticking.start()
    try:
        yield
    finally:
        done.set()
        if ticking.is_alive():
            ticking.join()


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str = "") -> None:
    cells = [[cell(value) for value in row] for row in rows]
    if not cells and empty:
        click.echo(empty)
        return
    lines = [[cell(head) for head in heads], *cells]
    widths = [max(map(width_of, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        padded = (text + " " * (width - width_of(text)) for text, width in zip(line, widths, strict=True))
        click.secho("  ".join(padded).rstrip(), bold=number == 0)


def cell(value: object) -> str:
    text = " ".join(spelt_out("-" if value is None else str(value)).split())
    return text if len(text) <= _MAX_CELL else text[: _MAX_CELL - 1] + "…"


def width_of(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
