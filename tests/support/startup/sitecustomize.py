"""Python imports this at start, in each child of a test that inherits its PYTHONPATH."""

import os

_guard = os.path.join(os.path.dirname(os.path.dirname(__file__)), "loopback.py")
with open(_guard, encoding="utf-8") as _source:
    # Not imported: the repository's folder is not on a child's path, and must not be put there.
    exec(compile(_source.read(), _guard, "exec"), _names := {"__file__": _guard})
_names["watch"]()
