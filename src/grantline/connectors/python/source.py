"""The Python file behind a resource. The text that is hashed is the text that is run."""

import ast
import sys
import traceback
from dataclasses import dataclass
from hashlib import sha256
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.metadata import entry_points
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from grantline.connectors.python.reading import Module
from grantline.connectors.python.settings import PythonSettings
from grantline.connectors.python.signature import Unusable
from grantline.contract.errors import CallError, did_you_mean

GROUP = "grantline.tools"
MAX_SOURCE_BYTES = 4 << 20


@dataclass(frozen=True)
class Source:
    key: str
    """The setting that names it."""
    path: Path
    text: str
    module: str | None
    """Of a plug-in."""

    @classmethod
    def read(cls, resource: str, settings: PythonSettings) -> "Source":
        key = f"resources.{resource}.{'path' if settings.path else 'plugin'}"
        path, module = (settings.path, None) if settings.path else _installed(key, settings.plugin or "")
        try:
            if not path.is_file() or path.stat().st_size > MAX_SOURCE_BYTES:
                raise _unavailable(
                    key, f"{path.name} is missing, or is not a file of at most {MAX_SOURCE_BYTES >> 20} MiB."
                )
            return cls(key, path, decode_source(path.read_bytes()), module)
        except (OSError, SyntaxError, UnicodeError) as error:
            raise _unavailable(key, f"{path.name} cannot be read as Python text ({type(error).__name__}).") from None

    @property
    def hash(self) -> str:
        return "sha256:" + sha256(self.text.encode()).hexdigest()

    def definitions(self) -> dict[str, dict[str, Any]]:
        try:
            module = Module(ast.parse(self.text))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            place = f"{self.path.name}:{getattr(error, 'lineno', None) or 1}"
            raise _unavailable(
                self.key, f"{place} is not valid Python: {getattr(error, 'msg', 'it is too deep')}."
            ) from None
        definitions, code = {}, {"code": self.hash}
        for function in module.tools():
            try:
                definitions[function.name] = module.signature(function).definition | code
            except Unusable as flaw:
                definitions[function.name] = {"problem": f"{self.path.name}:{function.lineno}: {flaw}"} | code
        if not definitions:
            raise _unavailable(self.key, f"{self.path.name} has no top-level function under `@grantline.tool`.")
        return definitions

    def run(self) -> ModuleType:
        name = self.module or f"grantline_tools_{sha256(bytes(self.path)).hexdigest()[:8]}_{self.hash[-8:]}"
        module, package = ModuleType(name), name.rpartition(".")[0]
        module.__file__, module.__package__ = str(self.path), package
        if self.module and self.path.name == "__init__.py":
            module.__package__, module.__path__ = name, [str(self.path.parent)]
        try:
            if package:
                import_module(package)
            sys.modules[name] = module  # dataclasses and annotations look it up
            exec(compile(self.text, self.path, "exec", dont_inherit=True), module.__dict__)
        except (Exception, SystemExit) as error:
            sys.modules.pop(name, None)
            raise _unavailable(self.key, f"Importing it raised {described(error, str(self.path))}.") from None
        return module


def described(error: BaseException, filename: str) -> str:
    """Its type and place. Not its text, which may quote data or a credential."""
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == filename]
    missing = f" for `{error.name}`" if isinstance(error, ModuleNotFoundError) and error.name else ""
    return type(error).__name__ + missing + (f" at {Path(filename).name}:{lines[-1]}" if lines else "")


def _installed(key: str, plugin: str) -> tuple[Path, str]:
    """Finds the module's file without importing it or its packages."""
    entries = {entry.name: entry.module for entry in entry_points(group=GROUP)}
    if plugin not in entries:
        raise _unavailable(key, f"No installed package has `{plugin}` in `{GROUP}`.{did_you_mean(plugin, entries)}")
    name, *inner = entries[plugin].split(".")
    spec = PathFinder.find_spec(name) or find_spec(name)
    for part in inner:
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    if not (spec and spec.origin):
        raise _unavailable(key, f"The module `{entries[plugin]}` of `{plugin}` is not installed.")
    return Path(spec.origin), entries[plugin]


def _unavailable(key: str, message: str) -> CallError:
    return CallError("source_unavailable", f"{key}: {message}")
