"""Vue: a component's options, its mixins, what its template uses, and what is installed globally."""

import re
from functools import cached_property

from grantline.connectors.graph.languages.facts import Bind
from grantline.connectors.graph.languages.vue import TEMPLATE, TEMPLATE_FUNCTION
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.modules import Application, declared
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Function,
    Module,
    Opaque,
    Record,
    Value,
    entries,
    entry,
    flatten,
)

_COMPONENT_NAMES = frozenset(("this", "proxy", "vm", "ctx", "globalProperties", "window", "prototype", "useNuxtApp"))
_AUTO_IMPORTED = re.compile(r"(?:^|/)(?:composables|stores?|hooks|utils)/")
_DEFINERS = ("defineComponent", "extend", "defineNuxtComponent")


def _plain(tag: str) -> str:
    return tag.replace("-", "").replace("_", "").lower()


class Vue(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._application = program.modules.application
        self._globals: dict[str, dict[Application, Value]] = {}
        self._members: dict[Value, dict[str, Value]] = {}
        self._tags: dict[tuple[Application | Module, str], Value] = {}

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        if isinstance(of, Opaque) and of.name in ("prototype", "globalProperties", "window"):
            self._globals.setdefault(name, {})[self._application(frame.module)] = value

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if type(of) is not Opaque or not (of.name in _COMPONENT_NAMES or name.startswith("$")):
            return None
        found = self._members.get(of, {}).get(name)
        if isinstance(found, Function):
            return found.bound_to(of)
        return self._installed(name, frame) if found is None else found

    def _installed(self, name: str, frame: Frame) -> Value | None:
        return self._globals[name].get(self._application(frame.module)) if name in self._globals else None

    def global_name(self, name: str, frame: Frame) -> Value | None:
        if (found := self._installed(name, frame)) is not None:
            return found
        if name in self._auto_imports and (module := self._auto_imports[name].get(self._application(frame.module))):
            return self.program.exported(module, name)
        return None

    @cached_property
    def _auto_imports(self) -> dict[str, dict[Application, Module]]:
        found: dict[str, dict[Application, Module]] = {}
        for module in self.program.modules.all:
            if module.language == "script" and _AUTO_IMPORTED.search(module.path):
                application = self._application(module)
                if {"nuxt", "unplugin-auto-import"} & self.program.modules.dependencies(*application):
                    for step in declared(module.source.body):
                        if isinstance(step, Bind):
                            found.setdefault(step.name, {})[application] = module
        return found

    def library_call(self, site: LibrarySite) -> Value | None:
        frame, tag = site.frame, site.arguments.text(0) or ""
        if site.name == "component" and (component := site.arguments.get(1)):
            self._tags[self._application(frame.module), _plain(tag)] = component
        elif (
            site.name in ("inject", "provide") and "plugins/" in frame.module.path and (value := site.arguments.get(1))
        ):
            self._globals.setdefault(f"${tag}", {})[self._application(frame.module)] = value
        elif site.name == TEMPLATE:
            places: tuple[Application | Module, ...] = (frame.module, self._application(frame.module))
            found = next(filter(None, (self._tags.get((place, _plain(tag))) for place in places)), None)
            if found:
                self._use(found, frame, site.line)
        elif site.markup and site.callee.name in _DEFINERS:
            self._mount(site.callee, frame, site.line)
        return None

    def _use(self, component: Value, frame: Frame, line: int) -> None:
        if isinstance(component, Function) and isinstance(loaded := self.program.enter(component).result, Module):
            component = loaded
        if isinstance(component, Record):
            self._mount(component, frame, line)
        else:
            self.program.calls.call(Site("", None, component, Arguments([], {}, frame, line), markup=True))

    def start(self) -> None:
        components = [module for module in self.program.modules.all if module.path.endswith(".vue")]
        for module in components:
            _, found, inner = module.path.removesuffix(".vue").removesuffix("/index").rpartition("components/")
            if found:  # it may be used with no import
                for name in (inner.replace("/", ""), inner.rpartition("/")[2]):
                    self._tags.setdefault((self._application(module), _plain(name)), module)
        for module in self.program.modules.all:
            if "plugins/" in module.path and module.language == "script":
                self.program.guarded(module, self._plugin, module)
        for module in components:
            self.program.guarded(module, self._component, module)

    def _plugin(self, module: Module) -> None:
        """Nuxt runs each, and installs what it injects or provides."""
        default = self.program.load(module).names.get("default")
        for setup in self.program.callbacks.wrapped(default.arguments) if isinstance(default, Opaque) else [default]:
            provided = entry(self.program.enter(setup).result, "provide") if isinstance(setup, Function) else None
            for name, value in entries(provided).items():
                self._globals.setdefault(f"${name}", {})[self._application(module)] = value

    def _component(self, module: Module) -> None:
        program, frame = self.program, self.program.load(module)
        for name in module.source.imports:
            if isinstance(imported := program.lookup(name, frame), Module) and imported.path.endswith(".vue"):
                frame.calls.setdefault(program.load(imported), 1)
        own = dict(frame.names)
        self._tags |= {(module, _plain(name)): value for name, value in own.items() if name[0].isupper()}
        members = self._mount(own.get("default"), frame, 1)
        for name, value in own.items():
            if isinstance(value, Function) and value.scope is frame:
                scope = Frame(module, frame, names=dict(members)) if name == TEMPLATE_FUNCTION else frame
                frame.calls.setdefault(program.enter(Function(value.overloads, scope)), value.fact.line)
            elif isinstance(value, Class) and value.module is module:
                entered = program.calls.enter_all(program.classes.instance(value))
                frame.calls |= dict.fromkeys(entered, value.fact.line)

    def _mount(self, definition: Value | None, frame: Frame, line: int) -> dict[str, Value]:
        """Enters a component's functions with `this` set, and gives its members."""
        this = Opaque("this", arguments=Arguments([], {}, frame, line))
        members = self._members[this] = {}
        parts, handlers = self._with_mixins(definition), list[Function]()
        for part in parts:
            for name in ("data", "setup", "props", "computed", "methods"):
                value = part.entries.get(name)
                if isinstance(value, Function):
                    value = self.program.enter(value.bound_to(this)).result
                members |= entries(value)
                if name == "data" and value:  # such as the handlers in a table's settings
                    handlers += self.program.callbacks.within(value, part.frame)
            registered = entries(part.entries.get("components"))
            self._tags |= {(frame.module, _plain(name)): value for name, value in registered.items()}
        for name, value in list(members.items()):
            if isinstance(value, Record) and "default" in value.entries:  # a prop
                members[name] = value.entries["default"]
        for part in parts:
            for name, getter in entries(part.entries.get("computed")).items():
                if isinstance(getter, Function):
                    result = self.program.enter(getter.bound_to(this)).result
                    members[name] = getter if result is None or isinstance(result, Opaque) else result
        for handler in handlers:
            frame.calls.setdefault(self.program.enter(handler), handler.fact.line)
        for part in parts:
            inherited = part.frame.module is not parts[-1].frame.module
            for name, value in part.entries.items():
                if name not in ("mixins", "extends", "components") and not (inherited and name == "methods"):
                    for each in self.program.callbacks.within(value, part.frame):
                        entered = self.program.enter(each.bound_to(this))
                        frame.calls.setdefault(entered, line if inherited else each.fact.line)
        return {name: each.bound_to(this) if isinstance(each, Function) else each for name, each in members.items()}

    def _with_mixins(self, definition: Value | None, depth: int = 4) -> list[Record]:
        found = []
        for each in flatten(definition) if depth else ():
            if isinstance(each, Opaque) and each.name in _DEFINERS and each.arguments:
                found += self._with_mixins(each.arguments.get(0), depth - 1)
            elif isinstance(each, Module):
                found += self._with_mixins(self.program.load(each).names.get("default"), depth - 1)
            elif isinstance(each, Record):
                for name in ("extends", "mixins"):
                    found += self._with_mixins(each.entries.get(name), depth - 1)
                found.append(each)
        return found
