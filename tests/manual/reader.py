"""Follows a page as a reader does: at a terminal, in the demo's sample project, from the top down.

@follows("docs/acme.md")
def test_a_reader_connects_acme(reader):
    acme = reader.starts(FakeAcme())
    reader.connects("cards", acme.url, acme.secret)    # the page's `[resources.cards]`
    reader.writes["CARD-12"] = "c0"                     # in place of the page's words
    reader.follow()
"""

import re
import shlex
import tomllib
from functools import wraps

import pytest
import tomlkit

from scripts.examples import ROOT
from tests.manual import trying
from tests.manual.machine import require_loopback
from tests.manual.reading import Command, extended, known, steps
from tests.manual.terminal import Terminal

FOLLOWED = set()


def follows(*pages):
    """Gives the test a `reader` of each page, who must get to its end."""
    FOLLOWED.update(ROOT / page for page in pages)

    def mark(test):
        @wraps(test)
        def to_the_end(reader, **fixtures):
            test(reader, **fixtures)
            assert not reader.ahead and not reader.untried, "the test stopped before the end of the page"

        return pytest.mark.parametrize("reader", pages, indirect=True)(to_the_end)

    return mark


class Reader:
    def __init__(self, page, machine, stack, portal):
        self._page, self.machine, self._stack, self._portal = page, machine, stack, portal
        self.ahead = steps(page)
        self.writes = {}
        """What they write in place of the page's words."""
        self.reads = {}
        """By resource: a call that it must answer, where `trying.READS` has none for its kind."""
        self.untried = {}
        """The tables that were added since the configuration was last tried."""
        self.said = ""
        """All that their commands have printed."""
        self._configuration, self._settings, self._credentials = None, {}, {}
        self.terminal = self._new_terminal(machine.project)

    def starts(self, server):
        """It runs until the test ends, on another thread if it is asynchronous."""
        if hasattr(server, "__aenter__"):
            server = self._portal.wrap_async_context_manager(server)
        return self._stack.enter_context(server)

    def connects(self, resource, url, credential=None, **settings):
        self._settings[resource] = {"url": url, **settings}
        if credential:
            self._credentials[resource] = credential

    def exports(self, name, value):
        self.machine.export(name, value)
        self.run(f"export {name}={shlex.quote(str(value))}")

    def has_a_project(self):
        """The one that pages take for granted."""
        self._configuration = ""
        self._configure(self._written(known(self._page)))
        trying.accept(self.machine.project)
        self.untried = {}

    def takes(self, language):
        """The page's examples in a language that no terminal runs. They are now the test's to run."""
        taken = [step for step in self.ahead if not isinstance(step, Command) and step.language == language]
        assert taken
        self.ahead = [step for step in self.ahead if step not in taken]
        return [self._written(step.text) for step in taken]

    def follow(self, until=None):
        """To the end, or up to the next step that holds these words."""
        while self.ahead:
            if until and until in self.ahead[0].text:
                return
            step = self.ahead.pop(0)
            if isinstance(step, Command):
                self.run(self._written(step.text), [self._written(line) for line in step.shown])
            else:
                assert step.language == "toml", f"Nothing runs this example:\n{step.text}"
                self.tries()
                self._configure(self._written(step.text))
        assert not until, f"the page has no {until}"
        self.tries()

    def run(self, command, shown=()):
        require_loopback(command)
        assert not Command(command, []).stays(), f"The page's test must call `leaves_running` for: {command}"
        self.terminal.start(command)
        return self.sees(self.terminal, command, shown)

    def leaves_running(self, words):
        """Follows up to the command that holds these words, and starts it in a terminal of its own."""
        self.follow(until=words)
        step = self.ahead.pop(0)
        assert not step.shown, "this test must wait for what the page shows"
        require_loopback(command := self._written(step.text).removesuffix("&"))
        terminal = self._new_terminal(self.terminal.folder)
        terminal.start(command)
        return terminal

    def sees(self, terminal, command="", shown=()):
        """The command ends well, or with the refusal that the page shows, and prints each line that it shows."""
        status, said = terminal.finish()
        self.said += said
        refused = any(re.match(r'"status": "(?!ok)|"code":|deny:|\w+ was not pinned', line) for line in shown)
        pattern = ".*".join(r"\s+".join(map(re.escape, line.split())).replace("…", ".*") for line in shown)
        assert (status == 0 or refused) and re.search(pattern, said, re.S), f"{command}\n{said}"
        assert refused or '"items": []' not in said, f"It found nothing: {command}"
        return said

    def last(self, pattern):
        return re.findall(pattern, self.said)[-1]

    def calls(self, name, arguments, *options):
        return trying.call(self.terminal.folder, name, arguments, *options)

    def tries(self):
        """What the page added is accepted and passes `check`, and each resource that it defined answers a read."""
        if untried := self.untried:
            self.untried = {}
            trying.everything(self.terminal.folder, untried.get("resources", {}), self.reads)

    def _configure(self, example):
        self.untried = tomllib.loads(example)
        if self._configuration is None and "project" not in self.untried:  # `init` wrote the file
            require_loopback(example)
            with open(self.terminal.folder / "grantline.toml", "a") as file:
                file.write(f"\n{example}")
            return
        tables = tomllib.loads(extended(self._configuration or "", example))
        for name in self.untried.get("resources", {}).keys() & self._settings.keys():
            tables["resources"][name] |= self._settings[name]
        self._configuration = tomlkit.dumps(tables)
        for name, secret in self.machine.configure(self._configuration, self._credentials).items():
            self.exports(name, secret)

    def _written(self, text):
        text = self.machine.rooted(text)
        for words, own in self.writes.items():
            text = text.replace(words, own)
        return text

    def _new_terminal(self, folder):
        terminal = Terminal(folder)
        self._stack.callback(terminal.close)
        return terminal
