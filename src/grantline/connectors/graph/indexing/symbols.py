"""Folds frames into the functions, classes and modules that a person would name."""

from grantline.connectors.graph import model
from grantline.connectors.graph.frameworks.findings import Around, Route, found_in
from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Class, Frame, Instance, Module


class Symbols:
    def __init__(self, program: Program, routes: list[Route]) -> None:
        self.all: list[model.Symbol] = []
        self.files = {module: at for at, module in enumerate(program.modules.all)}
        self._known: dict[int, int] = {}
        self._inline = {
            id(route.frames[0].function): f"{route.method} {route.path}" for route in routes if not route.name
        }
        """A handler without a name is called after its route."""
        for cls in program.classes.all:
            symbol = self.all[self._of_class(cls)]
            for body in program.classes.lineage(cls)[1:] if cls.fact.bases else ():  # its ancestors
                symbol.calls.setdefault(self.of(body), cls.fact.line)
        frames = [(frame, self.of(frame)) for frame in program.frames if frame.module in self.files]
        methods = {symbol.name.rpartition(".")[2] for symbol in self.all if symbol.kind != "module"}
        for frame, at in frames:
            symbol = self.all[at]
            for callee, line in (*frame.calls.items(), *found_in(frame, Around)):
                is_named = callee.function and callee.function.name  # else it may be part of this very symbol
                if callee.module in self.files and ((other := self.of(callee)) != at or is_named):
                    symbol.calls.setdefault(other, line)
            for cls in frame.classes:
                if cls.module in self.files and (other := self._of_class(cls)) not in (at, symbol.owner):
                    symbol.calls.setdefault(other, frame.function.line if frame.function else 1)
            symbol.unresolved |= {name: line for name, line in frame.unresolved.items() if name in methods}

    def of(self, frame: Frame) -> int:
        """A function without a name belongs to the one that it is written in."""
        if (fact := frame.function) and (name := fact.name or self._inline.get(id(fact))):
            if (known := self._known.get(id(fact))) is not None:
                return known
            cls = frame.parent.cls if frame.parent else None
            owner = cls or (frame.this.cls if fact.owner and isinstance(frame.this, Instance) else None)
            name = f"{cls.name if cls else fact.owner}.{name}" if cls or fact.owner else name
            if name == "default":
                name = frame.module.path.rpartition(".")[0].removesuffix("/index").rpartition("/")[2]
            if name.endswith(f".{f.CONSTRUCTOR}") and frame.module.language == "python":
                name = name.removesuffix(f.CONSTRUCTOR) + "__init__"
            kind: model.SymbolKind = "method" if owner else "function"
            symbol = model.Symbol(name, kind, self.files[frame.module], fact.line, fact.end)
            symbol.owner = self._of_class(owner) if owner else None
            return self._add(fact, symbol)
        if frame.cls:
            return self._of_class(frame.cls)
        return self.of(frame.parent) if frame.parent else self._of_module(frame.module)

    def _of_class(self, cls: Class) -> int:
        if (known := self._known.get(id(cls.fact))) is not None:
            return known
        return self._add(cls.fact, model.Symbol(cls.name, "class", self.files[cls.module], cls.fact.line, cls.fact.end))

    def _of_module(self, module: Module) -> int:
        if (known := self._known.get(id(module))) is not None:
            return known
        return self._add(module, model.Symbol(module.path.rpartition("/")[2], "module", self.files[module], 1, 1))

    def _add(self, identity: object, symbol: model.Symbol) -> int:
        self._known[id(identity)] = len(self.all)
        self.all.append(symbol)
        return len(self.all) - 1
