"""Importing the MCP SDK is most of a server's start, and a third of its memory. This leaves out what is not used."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec, module_from_spec
from typing import Any

# New objects. Fewer, and calls under way alone would start collections; many more, and large messages would pile up,
# since the SDK leaves each in a cycle.
_COLLECT_AFTER = 3000


@contextmanager
def importing_the_sdk() -> Iterator[None]:
    """For a process of our own. A program that embeds Grantline imports as it likes."""
    gc.disable()
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True  # of its hundreds of models, each is built at its first use
    for package in ("mcp", "mcp.server"):
        _put_off(package)
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
        gc.freeze()  # what was imported lives for good, so collections need not walk it
        gc.set_threshold(_COLLECT_AFTER)
        gc.enable()


def _put_off(package: str) -> None:
    """Its `__init__` only re-exports, which loads the SDK's client and cryptography. It runs once it is needed."""
    if package in sys.modules or not (spec := find_spec(package)) or not (loader := spec.loader):
        return
    module = sys.modules[package] = module_from_spec(spec)

    def complete(name: str) -> Any:
        if name.startswith("__") and name != "__all__":
            raise AttributeError(name)
        del module.__getattr__
        loader.exec_module(module)
        return getattr(module, name)

    module.__getattr__ = complete  # type: ignore[method-assign]
    if (parent := package.rpartition("."))[0]:
        setattr(sys.modules[parent[0]], parent[2], module)
