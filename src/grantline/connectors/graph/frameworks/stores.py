"""Actions that are reached through a store: Pinia, Zustand, Vuex, dva and RTK Query."""

from collections import defaultdict

from grantline.connectors.graph.frameworks.findings import Request
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    UNKNOWN,
    Arguments,
    Frame,
    Function,
    Items,
    Module,
    Opaque,
    Record,
    Value,
    entry,
    texts,
    words,
)


class Stores(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._states: dict[Value, Value] = {}
        self._actions: dict[str, list[tuple[str, Function]]] = defaultdict(list)
        self._dispatched: list[tuple[str, Frame, int]] = []

    def library_call(self, site: Site) -> Value | None:
        callee, last = site.callee, site.arguments.get(-1)
        if (
            state := self._states.get(site.receiver if site.name == "getState" and site.receiver else callee)
        ) is not None:
            if isinstance(last, Function):  # a selector
                return self.program.enter(last, Arguments([state], {}, site.frame, site.line), insist=True).result
            return state
        if not isinstance(callee, Opaque) or last is None:
            return None
        if callee.name == "defineStore" or (
            callee.library == "zustand" and callee.name in ("create", "createStore", "zustand")
        ):
            return self._store(last, site)
        if callee.name in ("createApi", "injectEndpoints") and isinstance(
            endpoints := entry(last, "endpoints"), Function
        ):
            return self._endpoints(endpoints, site)
        return None

    def _store(self, definition: Value, site: Site) -> Value:
        store = Opaque("store", library="store")
        if isinstance(definition, Record):
            parts = (definition.entries.get(name) for name in ("getters", "actions"))
            state: Value = Record({}, definition.frame)
            for part in parts:
                if isinstance(part, Record) and isinstance(state, Record):
                    state.entries |= part.entries
        else:
            wrapper = Opaque("", arguments=Arguments([definition], {}, site.frame, site.line))
            setups = [each for each in self.program.callbacks.wrapped(wrapper) if isinstance(each, Function)]
            state = (self.program.enter(setups[0]).result if setups else None) or UNKNOWN
        self._states[store] = state
        return store

    def _endpoints(self, endpoints: Function, site: Site) -> Value:
        made = self.program.enter(endpoints).result
        api = Record({"injectEndpoints": Opaque("injectEndpoints", library="store")}, site.frame)
        for name, endpoint in made.entries.items() if isinstance(made, Record) else ():
            query = (
                entry(endpoint.arguments.get(0), "query", "queryFn")
                if isinstance(endpoint, Opaque) and endpoint.arguments
                else None
            )
            if isinstance(query, Function):
                frame = self.program.enter(query)
                method = next(iter(words(entry(frame.result, "method"))), "").upper()
                frame.facts += [
                    Request(method, url, query.fact.line) for url in texts(entry(frame.result, "url") or frame.result)
                ]
                hook = name[:1].upper() + name[1:]
                api.entries |= dict.fromkeys((f"use{hook}Query", f"useLazy{hook}Query", f"use{hook}Mutation"), query)
        return api

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        first, last = site.arguments.get(0), site.arguments.get(-1)
        if site.name == "dispatch":
            self._dispatched += [(name, site.frame, site.line) for name in texts(entry(first, "type") or first)]
        elif site.name == "mapActions":
            names = texts(Items(list(last.entries.values())) if isinstance(last, Record) else last)
            namespace = f"{first}/" if isinstance(first, str) else ""
            self._dispatched += [(namespace + name, site.frame, site.line) for name in names]

    def record(self, record: Record) -> None:
        if actions := record.entries.get("actions") or record.entries.get("effects"):
            self._register(actions, "".join(texts(record.entries.get("namespace"))))

    def _register(self, actions: Value | None, namespace: str) -> None:
        found = (
            actions.entries
            if isinstance(actions, Record)
            else self.program.load(actions).names
            if isinstance(actions, Module)
            else {}
        )
        for name, action in found.items():
            if isinstance(action, Function):
                self._actions[name].append((f"{namespace}/{action.scope.module.path}".lower(), action))

    def finish(self) -> None:
        application = self.program.modules.application
        for module in self.program.modules.all:
            if "store" in module.path and module.frame:
                self._register(module.frame.names.get("actions"), "")
        for written, frame, line in self._dispatched:
            namespace, _, name = written.rpartition("/")
            candidates = self._actions.get(written) or self._actions.get(name, [])
            ours = [pair for pair in candidates if application(pair[1].scope.module) == application(frame.module)]
            place = namespace.rpartition("/")[2].lower() or frame.module.path.lower()
            for _, action in [pair for pair in ours if place in pair[0]] or ours:
                frame.calls.setdefault(self.program.enter(action), line)
