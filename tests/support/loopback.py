"""Fails any test that opens a socket beyond this machine, even if the code under test swallows the error.

It sees Python's own sockets, in the test's process and in every Python child that inherits its environment.
"""

import atexit
import ipaddress
import os
import socket
import sys

_JOURNAL = "GRANTLINE_TEST_LOOPBACK_JOURNAL"


def is_local(host) -> bool:
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "", "localhost")


def watch():
    def audit(event, arguments):
        if event in ("socket.connect", "socket.sendto"):
            if arguments[0].family not in (socket.AF_INET, socket.AF_INET6):
                return
            host = arguments[1][0]
        elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
            host = arguments[0]
        else:
            return
        if not is_local(host):
            # Looked up now: an xdist worker is first watched as a child, and then starts a journal of its own.
            with open(os.environ.get(_JOURNAL, os.devnull), "a", encoding="utf-8") as attempts:
                print(event, host, file=attempts)
            raise PermissionError(f"tests stay on loopback, but this one tried {host}")

    sys.addaudithook(audit)


def install():
    """Watches this process, and has its children watch themselves."""
    import tempfile

    descriptor, os.environ[_JOURNAL] = tempfile.mkstemp(prefix="grantline-loopback-")
    os.close(descriptor)
    atexit.register(os.unlink, os.environ[_JOURNAL])
    startup = os.path.join(os.path.dirname(__file__), "startup")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (startup, os.environ.get("PYTHONPATH"))))
    watch()


def take_attempts() -> list[str]:
    with open(os.environ[_JOURNAL], "r+", encoding="utf-8") as journal:
        attempts = journal.read().splitlines()
        journal.truncate(0)
    return attempts
