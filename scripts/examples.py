"""The examples of the manual."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from grantline.config.parsing import parse
from grantline.config.settings import ResourceSettings
from grantline.gateway.registry import connector_for

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


class Example(NamedTuple):
    language: str
    text: str


def examples(page: Path) -> list[Example]:
    return [Example(*block) for block in re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"), re.S | re.M)]


def resources(page: Path) -> Iterator[tuple[str, ResourceSettings]]:
    for text in (each.text for each in examples(page) if each.language == "toml"):
        for name, table in tomllib.loads(text).get("resources", {}).items():
            if "kind" in table:
                yield name, parse(connector_for(table["kind"]).settings, table, f"resources.{name}", ROOT)
