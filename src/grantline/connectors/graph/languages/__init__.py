"""Turns one file into plain facts. Another language is another reader, and a line in `language_of`."""

import re
from functools import lru_cache

_BY_SUFFIX = {
    "py": "python",
    "java": "java",
    "go": "go",
    "vue": "vue",
    "tsx": "tsx",
    **dict.fromkeys(("ts", "mts", "cts"), "typescript"),
    **dict.fromkeys(("js", "jsx", "mjs", "cjs"), "javascript"),
    **dict.fromkeys(("xml", "prisma", "sql"), "text"),
}
_SETTINGS = re.compile(
    r"[tj]sconfig[\w.]*\.json|package\.json|go\.mod|application[\w-]*\.(?:ya?ml|properties)"
    r"|(?:[\w.-]*(?:openapi|swagger)[\w.-]*|api)\.ya?ml"
)
_NOT_THE_PROJECTS = re.compile(
    r"(?:^|/)(?:node_modules|site-packages|vendor|dist|\.venv)/|[.-]min\.js$|(?:^|/)pom\.xml$"
)
_TEST = re.compile(  # a `mock` folder is a front end's stand-in server, but a Python package may have that name
    r"(?:^|/)(?:__tests__|__mocks__|e2e|cypress|src/test)/|(?:^|/)(?:test_[^/]*|tests|conftest)\.py$"
    r"|[._-](?:test|spec|stories)\.(?:[jt]sx?|go|py)$|^(?:(?!src/|pages/|views/)[^/]+/)*(?:tests?/|mocks?/(?!.*\.py$))"
)


@lru_cache(maxsize=200_000)  # every call asks it of every file
def language_of(path: str) -> str | None:
    name = path.rpartition("/")[2]
    language = _BY_SUFFIX.get(name.rpartition(".")[2]) or ("text" if _SETTINGS.fullmatch(name) else None)
    return None if not language or _NOT_THE_PROJECTS.search(path) else language


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))
