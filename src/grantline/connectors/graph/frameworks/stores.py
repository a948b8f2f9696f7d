"""Actions that are reached through a store: Pinia, Zustand, Vuex, dva and RTK Query."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import Forwarded, Request, found_in
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    UNKNOWN,
    Frame,
    Function,
    Items,
    Module,
    Opaque,
    Record,
    Value,
    constants,
    entries,
    entry,
    made_with,
    texts,
)


class _Action(NamedTuple):
    namespace: str
    function: Function


class Stores(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._states: dict[Value, Value] = {}
        self._definitions: list[Record] = []
        self._dispatched: list[tuple[str, list[Value], Site]] = []

    def library_call(self, site: LibrarySite) -> Value | None:
        callee, last = site.callee, site.arguments.get(-1)
        store = site.receiver if site.name == "getState" and site.receiver else callee
        if (state := self._states.get(store)) is not None:
            if isinstance(last, Function):  # a selector
                return self.program.enter(last, site.passing([state]), insist=True).result
            return state
        if last is None:
            return None
        if callee.name in ("call", "fork") and "redux-saga" in callee.library:
            target, *rest = site.arguments.positional
            name, given = getattr(target, "name", ""), site.passing(rest)
            return self.program.calls.call(Site(name, getattr(target, "of", None), target, given, False))
        is_zustand = callee.library == "zustand" and callee.name in ("create", "createStore", "zustand")
        if is_zustand or callee.name == "defineStore":
            return self._store(last, site)
        if callee.name in ("createApi", "injectEndpoints"):
            endpoints = entry(last, "endpoints")
            return self._endpoints(endpoints, site) if isinstance(endpoints, Function) else None
        return None

    def _store(self, definition: Value, site: Site) -> Value:
        store = Opaque("store", None, site.passing([]), "store")
        if isinstance(definition, Record):
            members = entries(entry(definition, "getters")) | entries(entry(definition, "actions"))
            state: Value = Record(members, definition.frame)
        else:
            wrapped = self.program.callbacks.wrapped(site.passing([definition]))
            setups = [each for each in wrapped if isinstance(each, Function)]
            given = site.passing([UNKNOWN, store])  # Zustand's `(set, get)`
            state = (self.program.enter(setups[0], given, insist=True).result if setups else None) or UNKNOWN
        self._states[store] = state
        return store

    def _endpoints(self, endpoints: Function, site: Site) -> Value:
        made = self.program.enter(endpoints).result
        api = Record({"injectEndpoints": Opaque("injectEndpoints", library="store")}, site.frame)
        for name, endpoint in entries(made).items():
            given = made_with(endpoint)
            if given and isinstance(query := entry(given.get(0), "query", "queryFn"), Function):
                frame = self.program.enter(query)
                method = next(iter(constants(entry(frame.result, "method"))), "").upper()
                urls = texts(entry(frame.result, "url") or frame.result)
                frame.findings += [Request(method, url, query.fact.line) for url in urls]
                hook = name[:1].upper() + name[1:]
                api.entries |= dict.fromkeys((f"use{hook}Query", f"useLazy{hook}Query", f"use{hook}Mutation"), query)
        return api

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        first, last = site.arguments.get(0), site.arguments.get(-1)
        if site.name == "dispatch":
            payload = site.arguments.positional[1:2]
            self._dispatched += [(name, payload, site) for name in texts(entry(first, "type") or first)]
        elif site.name == "mapActions":
            names = texts(Items(list(last.entries.values())) if isinstance(last, Record) else last)
            namespace = f"{first}/" if isinstance(first, str) else ""
            self._dispatched += [(namespace + name, [], site) for name in names]

    def record(self, record: Record) -> None:
        if "actions" in record.entries or "effects" in record.entries or "modules" in record.entries:
            self._definitions.append(record)

    def _members(self, value: Value | None) -> dict[str, Value]:
        return self.program.load(value).names if isinstance(value, Module) else entries(value)

    def _actions_of(self, actions: Value | None) -> Iterator[tuple[str, Function]]:
        for name, action in list(self._members(actions).items()):
            for each in self.program.callbacks.wrapped(action.arguments) if isinstance(action, Opaque) else [action]:
                if isinstance(each, Function):
                    yield name, each

    def _all_actions(self) -> dict[str, list[_Action]]:
        """By name. A module's namespace is its key in a store, or else somewhere in its file's path."""
        definitions = [each.entries for each in self._definitions]
        definitions += [each.frame.names for each in self.program.modules.all if "store" in each.path and each.frame]
        keys = {
            id(self._members(module)): name
            for each in self._definitions
            for name, module in self._members(each.entries.get("modules")).items()
        }
        found: dict[str, list[_Action]] = defaultdict(list)
        for each in definitions:
            namespace = keys.get(id(each)) or "".join(texts(each.get("namespace")))
            for name, function in self._actions_of(each.get("actions") or each.get("effects")):
                found[name].append(_Action(namespace, function))
        return found

    def finish(self) -> None:
        application, actions = self.program.modules.application, self._all_actions() if self._dispatched else {}
        for written, payload, site in self._dispatched:
            (namespace, _, name), module = written.rpartition("/"), site.frame.module
            candidates = actions.get(written) or actions.get(name, [])
            ours = [each for each in candidates if application(each.function.scope.module) == application(module)]
            key = namespace.rpartition("/")[2]
            place = key.lower() or module.path.lower()
            named = [each for each in ours if key and each.namespace == key]
            placed = [each for each in ours if place in each.function.scope.module.path.lower()]
            given = site.passing([UNKNOWN, *payload]) if payload else None
            for action in named or placed or ours:
                entered = self.program.enter(action.function, given)
                site.frame.calls.setdefault(entered, site.line)
                entered.findings += [each.request for each in found_in(entered, Forwarded)]
