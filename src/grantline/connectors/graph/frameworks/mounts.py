"""Routers within routers."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from grantline.connectors.graph.resolver.values import Frame, Value, options

UNMOUNTED = "its router is mounted at run time, or not at all, so the path may lack a prefix"
_MAX_DEPTH = 12


class Mount(NamedTuple):
    parent: Value | None
    prefix: str
    guards: list[Value]


def set_apart(frame: Frame, *registered: Hashable) -> None:
    """Notes what a function has registered, so that each of its calls is read: see `resolver.readings`."""
    frame.findings.append(registered)


class Mounts:
    def __init__(self) -> None:
        self._mounts: dict[Value, list[Mount]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._mounts)

    def __contains__(self, router: Value) -> bool:
        return router in self._mounts

    def add(self, child: Value | None, mount: Mount, frame: Frame) -> None:
        if frame.module.test:
            return
        for each in options(child):
            self._mounts[each].append(mount)
            set_apart(frame, each, mount.parent, mount.prefix)

    def paths(self, router: Value | None, seen: tuple[Value, ...] = ()) -> Iterator[list[tuple[Value, Mount | None]]]:
        """Each way from a root down to a router: the routers on it, and how each is mounted in the one before."""
        if router is None or router in seen or len(seen) > _MAX_DEPTH:
            return
        if router not in self._mounts:
            yield [(router, None)]
        for mount in self._mounts.get(router, ()):
            for above in self.paths(mount.parent, (*seen, router)):
                yield [*above, (router, mount)]
