"""Finds the file that an import names."""

import json
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver import bundlers
from grantline.connectors.graph.resolver.values import HOLE, Module

_SCRIPT_ENDINGS = [
    f"{index}.{suffix}" for index in ("", "/index") for suffix in ("ts", "tsx", "js", "jsx", "vue", "mjs", "cjs")
]
_JSON_NOISE = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?(?:\*/|\Z)|,(?=\s*[\]}])', re.DOTALL)


class Application(NamedTuple):
    """One of the programs in a repository."""

    repo: str
    folder: str


def closeness(one: Module, other: Module) -> int:
    return (one.repo == other.repo) + len(posixpath.commonprefix([one.path.split("/"), other.path.split("/")]))


def nearest(to: Module, candidates: Iterable[Module]) -> Module | None:
    return max(candidates, key=lambda each: (closeness(to, each), not each.test, -len(each.path)), default=None)


def ancestors(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]
    yield ""


def _within(folder: str, *paths: str) -> str:
    return posixpath.normpath(posixpath.join(folder, *paths))


def declared(body: f.Expr | None) -> Iterator[f.Expr]:
    """The statements at the top of a module."""
    if isinstance(body, f.Block):
        for part in body.parts:
            yield from declared(part)
    elif body:
        yield body


class Modules:
    def __init__(self, modules: list[Module]) -> None:
        self.all = modules
        self.by_path = {(each.repo, each.path): each for each in modules}
        self._python: dict[str, list[Module]] = defaultdict(list)
        self._namespaces: dict[tuple[str, str], Module] = {}
        self._roots = {""}
        self._java: dict[str, list[Module]] = defaultdict(list)
        self._packages: dict[str, Module] = {}
        self._go_folders: dict[tuple[str, str], list[Module]] = defaultdict(list)
        self._go_names: dict[tuple[str, str, str], Module] = {}
        self._go_methods: dict[tuple[str, str, str], dict[str, list[tuple[Module, f.Function]]]] = defaultdict(dict)
        self._go_roots: dict[str, Module] = {}
        self._aliases: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self.settings = cache(self._settings)
        self.application = cache(self._application)
        self.dependencies = cache(self._dependencies)
        self._scripts = cache(self._script)
        for module in list(modules):
            self._register(module)

    def _register(self, module: Module) -> None:
        source, name = module.source, module.path.rpartition("/")[2]
        if source.language == "python":
            parts = module.path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                self._python[".".join(parts[start:])].append(module)
            if name in ("manage.py", "main.py", "app.py", "wsgi.py"):
                self._roots.add(module.path.removesuffix(name))
            for folder in ancestors(module.folder):  # a folder is a package even without `__init__.py`
                place = (module.repo, f"{folder}/__init__.py")
                if folder and place not in self.by_path and place not in self._namespaces:
                    self._namespaces[place] = Module(*place, f.Source("python"), module.test)
                    self._register(self._namespaces[place])
        elif source.language == "java":
            for step in declared(source.body):
                if isinstance(step, f.Bind):
                    self._java[f"{source.package}.{step.name}"].append(module)
        elif source.language == "go":
            self._go_folders[module.repo, module.folder].append(module)
            for step in declared(source.body):
                if isinstance(step, f.Bind):
                    self._go_names.setdefault((module.repo, module.folder, step.name), module)
                elif isinstance(step, f.Function):
                    self.go_methods(module, step.owner).setdefault(step.name, []).append((module, step))
        elif bundlers.SETTINGS.fullmatch(name):
            is_set_aside = module.folder.endswith(("build", "config"))  # as in older projects
            root = self.application(module).folder if is_set_aside else module.folder
            self._aliases[module.repo, root] |= bundlers.aliases(source.body)
        elif name == "go.mod" and (found := re.search(r"^module\s+(\S+)", source.text, re.MULTILINE)):
            self._go_roots[found[1]] = module
        elif name == "package.json" and isinstance(package := self.settings(module.repo, module.path).get("name"), str):
            self._packages[package] = module

    def find(self, importer: Module, name: str) -> Module | None:
        match importer.language:
            case "python":
                return self._python_module(importer, name)
            case "java":
                return nearest(importer, self._java.get(name, ()))
            case "go":
                return self._go_package(importer, name)
        return self._scripts(importer.repo, importer.folder, name)

    def matching(self, importer: Module, name: str) -> list[Module]:
        """The Python modules that a name may stand for, where part of it is not known."""
        if HOLE not in name:
            return list(filter(None, [self._python_module(importer, name)]))
        pattern = re.compile(re.escape(name).replace(HOLE, r"\w+"))
        names = filter(pattern.fullmatch, self._python) if name.strip(HOLE + ".") else ()
        return list(filter(None, (self._python_module(importer, each) for each in names)))

    def sibling(self, module: Module, name: str) -> Module | None:
        """The file of the same package that declares a name, in languages where that needs no import."""
        if module.language == "java":
            return nearest(module, self._java.get(f"{module.source.package}.{name}", ()))
        return self._go_names.get((module.repo, module.folder, name)) if module.language == "go" else None

    def go_methods(self, module: Module, owner: str) -> dict[str, list[tuple[Module, f.Function]]]:
        return self._go_methods[module.repo, module.folder, owner]

    def submodule(self, package: Module, name: str) -> Module | None:
        is_package = package.path.endswith("__init__.py")
        return self._python_file(package.repo, _within(package.folder, name)) if is_package else None

    def _application(self, module: Module) -> Application:
        if module.language == "script":
            roots = (each for each in ancestors(module.folder) if self._has_package(module.repo, each))
            return Application(module.repo, next(roots, ""))
        root, found, _ = f"/{module.path}".partition("/src/main/")
        return Application(module.repo, root[1:] if found else module.path.partition("/")[0])

    def _has_package(self, repo: str, folder: str) -> bool:
        return (repo, _within(folder, "package.json")) in self.by_path

    def _python_file(self, repo: str, stem: str) -> Module | None:
        package = (repo, _within(stem, "__init__.py"))
        return self.by_path.get(package) or self.by_path.get((repo, f"{stem}.py")) or self._namespaces.get(package)

    def _python_module(self, importer: Module, name: str) -> Module | None:
        if dots := len(name) - len(name.lstrip(".")):
            stem = _within(importer.folder, "../" * (dots - 1), name[dots:].replace(".", "/"))
            return self._python_file(importer.repo, stem)

        def importable(module: Module) -> bool:
            """So that `import redis` does not find `app/core/redis.py`."""
            root = module.path.removesuffix(".py").removesuffix("/__init__")[: -len(name)]
            in_package = (module.repo, f"{root}__init__.py") in self.by_path
            is_package = module.path.endswith("__init__.py")
            beside = importer.path.startswith(root)
            if name.partition(".")[0] in sys.stdlib_module_names or (module is importer and not is_package):
                return False
            return ("." in name or beside or is_package) and (not in_package or root in self._roots)

        return nearest(importer, filter(importable, self._python.get(name, ())))

    def _go_package(self, importer: Module, path: str) -> Module | None:
        for root in ancestors(path):
            if found := self._go_roots.get(root):
                folder = _within(found.folder, path[len(root) + 1 :]).removeprefix(".")
                return next(iter(self._go_folders.get((found.repo, folder), ())), None)
        return None

    def _settings(self, repo: str, path: str) -> dict[str, Any]:
        module = self.by_path.get((repo, path))
        try:
            found = json.loads(_JSON_NOISE.sub(lambda noise: noise[1] or "", module.source.text)) if module else {}
        except (ValueError, RecursionError):
            return {}
        return found if isinstance(found, dict) else {}

    def _script(self, repo: str, folder: str, name: str) -> Module | None:
        for its_repo, stem in self._script_stems(repo, folder, name.partition("?")[0]):
            for ending in ("", *_SCRIPT_ENDINGS):
                path = posixpath.normpath((stem.removesuffix(".js") if ending else stem) + ending)
                if (found := self.by_path.get((its_repo, path))) and found.language == "script":
                    return found
        return None

    def _script_stems(self, repo: str, folder: str, name: str) -> Iterator[tuple[str, str]]:
        if name.startswith("."):
            yield repo, _within(folder, name)
            return
        top = "/".join(name.split("/")[: 2 if name.startswith("@") else 1])
        for above in ancestors(folder):
            for file in ("tsconfig.json", "jsconfig.json", "tsconfig.app.json", "tsconfig.base.json"):
                yield from ((repo, stem) for stem in _aliased(self.settings(repo, _within(above, file)), above, name))
            for alias, target in self._aliases.get((repo, above), {}).items():
                if f"{name}/".startswith(f"{alias}/"):
                    yield repo, _within(above, target, name[len(alias) + 1 :])
        if package := self._packages.get(top):
            inner = name[len(top) + 1 :]
            yield from ((package.repo, _within(package.folder, source, inner)) for source in ("src", "", "lib"))
        if any(top in self.dependencies(repo, above) for above in ancestors(folder)):
            return
        # By custom, an alias that could not be read stands for the source folder or one within it.
        bare = name.lstrip("/@~#$")
        for above in ancestors(folder):
            if self._has_package(repo, above) or not above:
                yield from ((repo, _within(above, source, bare)) for source in ("src", "", "app"))

    def _dependencies(self, repo: str, folder: str) -> set[str]:
        package = self.settings(repo, _within(folder, "package.json"))
        lists = (package.get(kind) for kind in ("dependencies", "devDependencies", "peerDependencies"))
        return {name for names in lists if isinstance(names, dict) for name in names}


def _aliased(settings: dict[str, Any], folder: str, name: str) -> Iterator[str]:
    match settings:
        case {"compilerOptions": {"paths": dict(paths), **others}}:
            base = _within(folder, str(others.get("baseUrl", ".")))
            for pattern, targets in paths.items():
                prefix, star, _ = pattern.partition("*")
                if isinstance(targets, list) and (name.startswith(prefix) if star else name == prefix):
                    yield from (_within(base, str(target).replace("*", name[len(prefix) :])) for target in targets)
