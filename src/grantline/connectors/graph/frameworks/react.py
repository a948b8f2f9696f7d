"""React's contexts, Redux's `connect`, and the mutations of TanStack Query, which run only where they are used."""

from collections import defaultdict

from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Frame,
    Function,
    Items,
    Opaque,
    Record,
    Value,
    either,
    entry,
    flatten,
)


class React(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._provided: dict[Value, list[Value]] = defaultdict(list)
        self._taken: list[tuple[Value, list[str], Frame, int]] = []
        """Each use of a context, with the members that are read of it."""

    def library_call(self, site: LibrarySite) -> Value | None:
        callee = site.callee
        if site.markup and (context := callee.made_by("createContext")):
            if value := entry(site.arguments.get(0), "value"):
                self._provided[context].append(value)
        elif callee.name == "connect" and callee.arguments and site.arguments.positional:
            return self._connected(site.arguments.positional[0], callee.arguments.get(1), site)
        elif callee.name in ("inject", "useContext") and callee.arguments:
            self._taken += [(each, [], site.frame, site.line) for each in callee.arguments.positional[:1]]
        elif site.name == "provide" and len(site.arguments.positional) == 2:  # Vue's way to the same end
            self._provided[site.arguments.positional[0]].append(site.arguments.positional[1])
        return None

    def _connected(self, component: Value, actions: Value | None, site: Site) -> Value:
        """Redux's `connect(…, actions)(Component)`, whose component may use any of those actions."""
        made = self.program.enter(actions).result if isinstance(actions, Function) else actions
        functions = self.program.callbacks.within(made, site.frame) if made else []
        site.frame.callbacks += [(each, [], site.line) for each in functions]
        return Opaque("connected", None, site.passing([component, either(functions)]), "redux")

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if type(of) is not Opaque or not of.library:
            return None
        if of.arguments and of.name == "useMutation" and name.startswith("mutate"):
            frame.callbacks += [(each, [], line) for each in self.program.callbacks.within(of, frame)]
        elif (taken := of.made_by("useContext", "use", "inject")) and taken.arguments and taken.arguments.positional:
            # The provider may not have been read yet.
            path = [link.name for link in of.chain()][: list(of.chain()).index(taken)]
            self._taken.append((taken.arguments.positional[0], [*reversed(path), name], frame, line))
        return None

    def finish(self) -> None:
        for context, path, frame, line in list(self._taken):
            value = either(self._provided.get(context, ()))
            for name in path:
                is_pair = isinstance(value, Items) and name.isdecimal()  # `[state, actions]`
                value = either(flatten(value)) if is_pair else self.program.member(value, name, frame, line)
            if not isinstance(value, Record):
                frame.callbacks += [(each, [], line) for each in self.program.callbacks.within(value, frame)]
            self.program.callbacks.run(frame)
