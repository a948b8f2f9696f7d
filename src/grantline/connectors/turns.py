"""Keeps a long loop in a thread from shutting other calls out."""

import time

_TURN_SECONDS = 0.001
_due = 0.0


def give_way() -> None:
    """For each round of a loop that lets go of the GIL only for moments, as to read a file or to redact a line.

    Such a loop has the GIL back before a waiting thread wakes, and each time that thread's wait for a forced switch
    starts again. The shortest sleep there is lets it in.
    """
    global _due
    if time.monotonic() > _due:
        time.sleep(1e-6)
        _due = time.monotonic() + _TURN_SECONDS
