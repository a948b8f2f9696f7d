"""Routers within routers."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from grantline.connectors.graph.resolver.values import Arguments, Frame, Instance, Opaque, Value, options


class Mount(NamedTuple):
    parent: Value | None
    prefix: str
    guards: list[Value]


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
            frame.facts.append((each, mount.parent, mount.prefix))  # so that each call of this function is followed

    def paths(self, router: Value | None, seen: tuple[Value, ...] = ()) -> Iterator[list[tuple[Value, Mount | None]]]:
        """Each way from a root down to a router: the routers on it, and how each is mounted in the one before."""
        if router is None or router in seen or len(seen) > 12:
            return
        if router not in self._mounts:
            yield [(router, None)]
        for mount in self._mounts.get(router, ()):
            for above in self.paths(mount.parent, (*seen, router)):
                yield [*above, (router, mount)]


def made_with(router: Value | None) -> Arguments | None:
    return router.arguments if isinstance(router, Opaque | Instance) else None
