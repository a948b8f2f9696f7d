import socket
import subprocess
import sys

import pytest

from tests.support import fetching, loopback


def test_a_socket_beyond_loopback_fails_the_test():
    # The event is raised by hand, so nothing would be dialled even if the guard were broken.
    with socket.socket() as unconnected:
        sys.audit("socket.connect", unconnected, ("127.0.0.1", 9))
        with pytest.raises(PermissionError):
            sys.audit("socket.connect", unconnected, ("192.0.2.1", 9))

    assert loopback.take_attempts() == ["socket.connect 192.0.2.1"]


def test_a_child_process_is_watched_too():
    script = "import socket, sys; sys.audit('socket.connect', socket.socket(), (sys.argv[1], 9))"

    exits = [subprocess.run([sys.executable, "-c", script, host]).returncode for host in ("127.0.0.1", "192.0.2.1")]

    assert exits == [0, 1]
    assert loopback.take_attempts() == ["socket.connect 192.0.2.1"]


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (["no-such-program"], "cannot be run"),
        ([sys.executable, "-c", "raise SystemExit('offline')"], "offline"),
        ([sys.executable, "-c", "import time; time.sleep(60)"], "took over"),
    ],
)
def test_what_cannot_be_fetched_skips_with_the_reason_and_is_tried_once(tmp_path, monkeypatch, command, reason):
    monkeypatch.setattr(fetching, "CACHE", tmp_path / "cache")
    tries = []

    def fetch(folder):
        tries.append(folder)
        fetching.run_or_skip(*command, timeout=0.1 if reason == "took over" else 60)

    for _ in range(2):
        with pytest.raises(pytest.skip.Exception, match=f"thing could not be fetched.*{reason}"):
            fetching.cached_folder("thing", fetch)

    assert len(tries) == 1
