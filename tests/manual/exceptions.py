"""All that a reader does not run. Any other example is run, or fails its page's test."""

NOT_RUN = {
    "pip install ": "It installs. The extras that it names must exist",
    "make ": "It installs, and then runs this suite or the demo. The target must exist",
    "docker compose ": "It needs a Docker daemon and an image registry",
    "claude mcp add ": "It is another product's command",
}
"""By how the command starts. A `grantline` command inside one is still parsed."""

RUN_ELSEWHERE = {
    ("extending.md", "python"): "tests/extending/test_manual.py",
    ("extending.md", "toml"): "tests/extending/test_manual.py",
    ("extending.md", "sh"): "tests/extending/test_manual.py",
    ("new-vendor.md", "python"): "tests/manual/test_new_vendor.py",
    ("operations.md", "nginx"): "tests/operations/test_proxy.py",
}
"""Each of these tests takes all the page's examples in that language."""
