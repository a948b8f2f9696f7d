"""Actions that are reached through a store: Pinia, Zustand, Vuex, dva and RTK Query."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import Request
from grantline.connectors.graph.frameworks.requests import Forwarded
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
        if callee.name in ("call", "fork") and "redux-saga" in callee.library:
            target, *rest = site.arguments.positional
            name, given = getattr(target, "name", ""), Arguments(rest, {}, site.frame, site.line)
            return self.program.calls.call(Site(name, getattr(target, "of", None), target, given, False))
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
        store = Opaque("store", None, Arguments([], {}, site.frame, site.line), "store")
        if isinstance(definition, Record):
            parts = (definition.entries.get(name) for name in ("getters", "actions"))
            state: Value = Record({}, definition.frame)
            for part in parts:
                if isinstance(part, Record) and isinstance(state, Record):
                    state.entries |= part.entries
        else:
            wrapper = Opaque("", arguments=Arguments([definition], {}, site.frame, site.line))
            setups = [each for each in self.program.callbacks.wrapped(wrapper) if isinstance(each, Function)]
            given = Arguments([UNKNOWN, store], {}, site.frame, site.line)  # Zustand's `(set, get)`
            state = (self.program.enter(setups[0], given, insist=True).result if setups else None) or UNKNOWN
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
            payload = site.arguments.positional[1:2]
            self._dispatched += [(name, payload, site) for name in texts(entry(first, "type") or first)]
        elif site.name == "mapActions":
            names = texts(Items(list(last.entries.values())) if isinstance(last, Record) else last)
            namespace = f"{first}/" if isinstance(first, str) else ""
            self._dispatched += [(namespace + name, [], site) for name in names]

    def record(self, record: Record) -> None:
        if "actions" in record.entries or "effects" in record.entries or "modules" in record.entries:
            self._definitions.append(record)

    def _entries(self, value: Value | None) -> dict[str, Value]:
        if isinstance(value, Module):
            return self.program.load(value).names
        return value.entries if isinstance(value, Record) else {}

    def _actions_of(self, actions: Value | None) -> Iterator[tuple[str, Function]]:
        for name, action in list(self._entries(actions).items()):
            for each in self.program.callbacks.wrapped(action) if isinstance(action, Opaque) else [action]:
                if isinstance(each, Function):
                    yield name, each

    def _all_actions(self) -> dict[str, list[_Action]]:
        """By name. A module's namespace is its key in a store, or else somewhere in its file's path."""
        definitions = [each.entries for each in self._definitions]
        definitions += [each.frame.names for each in self.program.modules.all if "store" in each.path and each.frame]
        keys = {
            id(self._entries(module)): name
            for each in self._definitions
            for name, module in self._entries(each.entries.get("modules")).items()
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
            given = Arguments([UNKNOWN, *payload], {}, site.frame, site.line) if payload else None
            for action in named or placed or ours:
                entered = self.program.enter(action.function, given)
                site.frame.calls.setdefault(entered, site.line)
                entered.facts += [each.request for each in entered.facts if type(each) is Forwarded]
