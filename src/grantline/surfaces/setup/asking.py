"""The questions that `init` and `pin` share. They go to standard error, so that --json stays clean."""

import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

import click

from grantline.config.lock import Pins
from grantline.config.settings import entries, stored_references
from grantline.gateway.pinning import Survey
from grantline.surfaces.cli.output import print_table, say
from grantline.surfaces.setup.grading import Grades, graded, proposals
from grantline.surfaces.setup.risks import DENIED, GRADES, Proposed
from grantline.surfaces.showing import plain

_LEVELS = "R0 and R1 read. R2 writes at once. R3 is drafted for you to apply. R4 and deletes wait for your approval."
_REACHING = ("url", "path", "cwd", "executable", "plugin", "issuer", "jwks_url", "token_url", "revocation_url")


@contextmanager
def or_nothing() -> Iterator[None]:
    """Ends the command if a question gets no answer."""
    try:
        yield
    except click.Abort:
        say("\nNothing was changed. To go on without being asked, add --yes.", err=True)
        sys.exit(1)


def reach_of(settings: object) -> list[str]:
    """Whole and uncut: a file that came with a clone can start any program, and send any credential anywhere."""
    match getattr(settings, "command", None):
        case ("sh", "-c", script):
            lines = [f"runs in sh: {script}"]
        case command:
            lines = [f"runs {shlex.join(command)}"] if command else []
    for table in (settings, getattr(settings, "oauth", None)):
        lines += [f"{key} {value}" for key in _REACHING if (value := getattr(table, key, None))]
    lines += [f"sets {key}={value}" for key, value in entries(getattr(settings, "env", {})) if isinstance(value, str)]
    lines += [f"reads {each.file or f'${each.env}'}" for each in stored_references(settings)]
    return [line.replace("\n", "\\n") for line in lines]


def confirm_risks(found: Survey, resources: Iterable[str]) -> Survey:
    """The survey under a configuration that holds the risks that the user agreed to."""
    config = found.config
    say(f"\n{_LEVELS}", err=True)
    for resource in resources:
        pins = found.pins[resource]
        grades = proposals(config, resource, pins)
        say(f"\nThe {len(grades)} tools of {resource}", bold=True, err=True)
        in_order = sorted(grades.items(), key=lambda item: GRADES.index(item[1].grade))
        used = max(map(len, grades)) + max(len(each.reason) for each in grades.values()) + len("  denied     ")
        room = max(shutil.get_terminal_size((120, 24)).columns - used, 12)
        with redirect_stdout(sys.stderr):
            rows = ((name, grade, reason, _description(pins, name, room)) for name, (grade, reason) in in_order)
            print_table(("TOOL", "RISK", "BECAUSE", "IT SAYS"), rows)
        question = "Grant these? [y]es, [n]one of them, or [e]dit each"
        answers = click.Choice(["y", "n", "e", "yes", "no", "none", "edit"], case_sensitive=False)
        answer = click.prompt(question, type=answers, show_choices=False, err=True)[0]
        if answer != "n":
            config = graded(config, resource, _edited(grades, pins) if answer == "e" else grades)
    return found.under(config)


def _edited(grades: Grades, pins: Pins) -> Grades:
    say(f"For each, press Enter or give one of: {', '.join(GRADES)}.", err=True)
    edited = {}
    for name, proposed in grades.items():
        say(_description(pins, name, 2000), dim=True, err=True)
        choice = click.Choice(GRADES, case_sensitive=False)
        grade = click.prompt(plain(name), proposed.grade, type=choice, show_choices=False, err=True)
        edited[name] = proposed if grade == proposed.grade else Proposed(grade, "by choice" if grade == DENIED else "")
    return edited


def _description(pins: Pins, name: str, most: int) -> str:
    words = " ".join(str(pins[name].definition.get("description") or "").split())
    return words if len(words) <= most else words[: most - 1] + "…"
