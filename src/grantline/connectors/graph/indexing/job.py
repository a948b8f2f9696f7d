"""What the child process is asked, and where it keeps its work."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

LACKS_TEXT = 3
"""The exit status that says that the cache has lost a file whose text was not sent."""


class Input(Struct, array_like=True, gc=False):
    repo: str
    path: str
    digest: bytes
    """Of its language and its redacted text, so cached facts only ever reach someone who can read that text."""
    text: str | None = None


class Job(Struct):
    facts: str
    """The file that caches what was read of each text."""
    output: str
    inputs: list[Input]


@cache
def edition() -> str:
    """Changes with the code that builds maps, so that nothing cached outlives it."""
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return sha256(b"".join(each.read_bytes() for each in sources)).hexdigest()[:12]
