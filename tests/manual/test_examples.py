"""Every example, read by the real loader, parser and schemas. It needs no server, so it never skips."""

import json
import re
import subprocess
import tomllib

import click
import msgspec
import pytest

from grantline.config.loading import ConfigFiles
from grantline.contract.errors import CallError
from grantline.contract.result import Result
from grantline.gateway.assembly import Assembly
from grantline.gateway.registry import connector_for, load_config
from grantline.gateway.rehearsal import run_examples
from grantline.gateway.validation import Validator
from grantline.surfaces.cli import grantline
from scripts.examples import PAGES, ROOT, examples
from tests.manual.reading import KNOWN, Command, commands, extended, known

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def assembled(folder, text):
    return Assembly(load_config(ConfigFiles(folder / "grantline.toml", text, "")))


def parsed(arguments):
    """The command's name and parameters. Nothing is run."""
    command, context = grantline, None
    while True:
        context = command.make_context(command.name, list(arguments), context)
        if not isinstance(command, click.Group):
            return command.name, context.params
        _, command, arguments = command.resolve_command(context, arguments)


def check_command(command, assembly):
    assert subprocess.run(["sh", "-n"], input=command.text, text=True).returncode == 0
    for extras in re.findall(r"pip install '\S*\[(.*)\]'", command.text):
        offered = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert set(extras.split(",")) <= offered.keys()
    for target in re.findall(r"^make ([\w-]+)", command.text):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    if arguments := command.arguments():
        name, _ = parsed(arguments)
        if name == "call":
            check_call(assembly, *arguments[1:3])


def check_call(assembly, name, arguments="{}"):
    tool = next((each for each in assembly.catalogue.tools if name in each.capability.spellings), None)
    if tool is None:  # an outside tool, whose schema only its server has
        resource = assembly.config.resources[name.partition(".")[0]]
        assert connector_for(resource.kind).discover and isinstance(json.loads(arguments), dict)
        return
    arguments = json.loads(arguments)
    assert arguments.get("resource", next(iter(tool.routes))) in tool.routes
    Validator(tool.capability).normalise(arguments)


@each_page
def test_every_configuration_loads_and_every_command_fits_it(page, tmp_path, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)  # the reader has these files
    text = known(page)
    assembly = assembled(tmp_path, text)
    for example in examples(page):
        if example.language == "toml":
            assembly = assembled(tmp_path, text := extended(text, example.text))
            assert all(each.passed for each in run_examples(assembly))
        for command in commands(example):
            check_command(command, assembly)


@pytest.mark.parametrize(
    "wrong",
    [
        "grantline cal code.search",
        "A=1 grantline lease issue --for 2h > token",
        "docker compose exec grantline grantline lease make",
        """grantline call code.search '{"text": "refund"}'""",
        """grantline call code.search '{"query": "refund", "resource": "orders"}'""",
        "grantline call code.grep",
        "pip install 'grantline[postgresql]'",
        "make tests",
    ],
)
def test_a_wrong_command_is_caught(tmp_path, wrong):
    with pytest.raises((AssertionError, click.UsageError, CallError, KeyError)):
        check_command(Command(wrong, []), assembled(tmp_path, KNOWN))


def test_the_result_that_is_shown_fits_the_real_type():
    (shown,) = (json.loads(each.text) for each in examples(ROOT / "docs/concepts.md") if each.language == "json")

    assert msgspec.convert(shown, Result).to_dict() == shown
