"""The values in a Spring application's own settings files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from posixpath import commonprefix

import yaml

from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import HOLE, Module

_FILE = re.compile(r"(?:^|/)application([\w-]*)\.(?:ya?ml|properties)$")
_PLACEHOLDER = re.compile(r"\$\{([^:}]*)(?::([^}]*))?\}")


def documents(module: Module) -> list[object]:
    """Of a YAML file, with every value as text. Maven's `@name@` is not YAML until it is built."""
    try:
        text = re.sub(r"(?<=\s)@[\w.-]+@", "unknown", module.source.text)
        return list(yaml.load_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        module.source.broken_at = mark.line + 1 if mark else 1
        return []


def _relaxed(key: str) -> str:
    return re.sub(r"[-_]", "", key).lower()


def _flat(value: object, key: str, seen: set[int]) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key[1:], value
    elif isinstance(value, dict) and id(value) not in seen:  # an alias may repeat it without end
        seen.add(id(value))
        for name, inner in value.items():
            yield from _flat(inner, f"{key}.{name}", seen)


@cache
def _files(program: Program) -> list[tuple[Module, str, dict[str, str]]]:
    """Each with its profile and its values."""
    found = []
    for module in program.modules.all:
        if not module.test and (named := _FILE.search(module.path)):
            if module.path.endswith(".properties"):
                pairs = re.findall(r"(?m)^[ \t]*([\w.-]+)[ \t]*[:=][ \t]*(.*)", module.source.text)
            else:
                pairs = [pair for each in reversed(documents(module)) for pair in _flat(each, "", set())]
            found.append((module, named[1].lstrip("-"), {_relaxed(key): value.strip() for key, value in pairs}))
    return found


@cache
def _nearest(program: Program, repo: str, root: str) -> list[tuple[str, dict[str, str]]]:
    """A module without settings is taken to be part of the application that has the most."""
    by_folder: dict[tuple[int, str], list[tuple[str, dict[str, str]]]] = defaultdict(list)
    for module, profile, values in _files(program):
        shared = (module.repo == repo) + len(commonprefix([module.path.split("/"), root.split("/")]))
        by_folder[shared, module.folder.removesuffix("/config")].append((profile, values))
    best = max(by_folder, key=lambda key: (key[0], sum(len(values) for _, values in by_folder[key])), default=None)
    return by_folder[best] if best else []


def setting(program: Program, name: str, near: Module, depth: int = 3) -> str | None:
    """From the files nearest to a module: those of its active profile, or else the plain ones."""
    ours = _nearest(program, near.repo, "".join(near.folder.partition("src/main")[:2]))
    plain = [values for profile, values in ours if not profile]
    stated = re.findall(r"\w[\w-]*", " ".join(values.get("spring.profiles.active", "") for values in plain))
    active = stated if any(profile in stated for profile, _ in ours) else ["dev", "local"]
    chosen = [values for profile, values in ours if profile in active] + plain
    found = next((values[_relaxed(name)] for values in chosen if _relaxed(name) in values), None)
    return found and (expanded(program, found, near, depth - 1) if depth else HOLE)


def expanded(program: Program, text: str, near: Module, depth: int = 3) -> str:
    """With each `${key:default}` filled in."""
    return _PLACEHOLDER.sub(
        lambda key: setting(program, key[1], near, depth) or (HOLE if key[2] is None else key[2]), text
    )
