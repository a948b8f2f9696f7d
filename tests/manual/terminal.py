"""A shell on a pseudo-terminal, which takes one command at a time."""

import json
import os
import pty
import re
import select
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support.bridge import HELLO

_ENDED = r"--- ended with (\d+) in (.*) ---\n"
_PATIENCE = 150  # seconds; just within a test's limit, so that a failure shows the screen


class Terminal:
    def __init__(self, folder):
        self.folder = Path(folder)
        self._keyboard, device = pty.openpty()
        script, writing = os.pipe()
        # Commands come by a pipe of their own, so that what is typed goes to the program that asks.
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
        self._shell = subprocess.Popen(
            ["sh", f"/dev/fd/{script}"], cwd=folder, pass_fds=[script], start_new_session=True, **streams
        )
        os.close(script)
        os.close(device)
        self._script, self._shown = writing, b""
        os.write(self._script, b"trap : TERM\n")

    @property
    def screen(self):
        """What the last command has printed so far, without its colours."""
        return re.sub(r"\x1b\[[\d;]*\w|\r", "", self._shown.decode(errors="replace"))

    def start(self, command):
        self._shown = b""
        os.write(self._script, f'{command}\necho "--- ended with $? in $PWD ---"\n'.encode())

    def type(self, text):
        os.write(self._keyboard, text.encode())

    def wait_for(self, pattern):
        """Says yes to each question on the way."""
        while not (found := re.search(pattern, self.screen)):
            assert not re.search(_ENDED, self.screen), f"It ended without printing {pattern}:\n{self.screen}"
            assert select.select([self._keyboard], [], [], _PATIENCE)[0], f"It went silent:\n{self.screen}"
            self._shown += os.read(self._keyboard, 1 << 16)
            if self.screen.endswith("[y/N]: "):
                self.type("y\n")
        return found

    def call_over_mcp(self, name, arguments):
        """Types an agent's call to the MCP server that is running here. Gives its structured result."""
        calling = {"name": name, "arguments": arguments}
        for id, (method, params) in enumerate([("initialize", HELLO), ("tools/call", calling)]):
            self.type(json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}) + "\n")
            reply = self.wait_for(rf'(?m)^(?=.*"id":{id}\b).*"(result|error)".*\n')[0]
        return json.loads(reply)["result"]["structuredContent"]

    def finish(self):
        """The command's exit status, and all that it printed."""
        ended = self.wait_for(_ENDED)
        self.folder = Path(ended[2])
        return int(ended[1]), self.screen[: ended.start()]

    def stop(self):
        """Asks the command to end. The shell stays."""
        os.killpg(self._shell.pid, signal.SIGTERM)

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.wait()
        os.close(self._script)
        os.close(self._keyboard)
