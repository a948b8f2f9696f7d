"""What a name stands for: in a scope, in a module, or through an import."""

import builtins
import typing
from typing import TYPE_CHECKING

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.values import BUILT_IN, Class, Frame, Instance, Module, Opaque, Value

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program

_BUILT_INS = frozenset(dir(builtins))


class Names:
    def __init__(self, program: "Program") -> None:
        self._program, self._classes, self._modules = program, program.classes, program.modules
        self._searching: set[tuple[Module, str]] = set()
        self.imported_modules: set[Module] = set()

    def lookup(self, name: str, frame: Frame) -> Value | None:
        scope, in_class_body = frame, frame.module.language == "python"
        java = frame.module.language == "java"
        while True:
            if (found := scope.names.get(name)) is not None:
                return found
            field = scope.cls.fact.fields.get(name) if scope.cls and in_class_body else None
            sees_fields = scope.cls and (java or (field and not 0 < scope.reading_line <= field.line))
            this = scope.this if sees_fields else None
            if isinstance(this, Instance) and (found := self._classes.field(this, name)) is not None:
                return found
            in_class_body = in_class_body and scope.function is None
            if scope.parent is None:
                return self.exported(scope.module, name, inside=True)
            scope = scope.parent

    def exported(self, module: Module, name: str, inside: bool = False) -> Value | None:
        """`inside` says that the module's own code asks."""
        names = self._program.load(module).names
        if (found := names.get(name)) is not None:
            return found
        if (module, name) in self._searching:
            return None if inside else self._modules.submodule(module, name)
        self._searching.add((module, name))
        try:
            found = self._search(module, name, inside)
        finally:
            self._searching.discard((module, name))
        if found is not None and (not isinstance(found, Opaque) or found.library):
            names[name] = found
        return found

    def _search(self, module: Module, name: str, inside: bool) -> Value | None:
        source = module.source
        if imported := source.imports.get(name):
            return self.imported(imported, self._program.load(module))
        if other := self._modules.sibling(module, name):
            return self._program.load(other).names.get(name)
        if not inside and (other := self._modules.submodule(module, name)):
            return other
        if inside and source.language == "script":  # `export * from` gives the module itself no names
            return None
        for wildcard in source.wildcards:
            if source.language == "java":
                found = self.java_name(f"{wildcard}.{name}", module)
            else:
                other = self._modules.find(module, wildcard)
                found = other and self.exported(other, name)
            if found is not None:
                return found
        return None

    def library_of(self, name: str, module: Module) -> str:
        """Of a name that the project does not define. In Python it may come from `from library import *`."""
        if not module.source.wildcards or module.language != "python" or name in _BUILT_INS or name[0] == "$":
            return BUILT_IN
        outside = (each for each in module.source.wildcards if not self._modules.find(module, each))
        return next((each for each in outside if (each == "typing") == (name in typing.__all__)), BUILT_IN)

    def java_name(self, path: str, importer: Module) -> Value | None:
        """A class, or a static member of one."""
        owner, _, name = path.rpartition(".")
        if found := self._modules.find(importer, path):
            return self._program.load(found).names.get(name)
        if owner.rpartition(".")[2][:1].isupper() and isinstance(cls := self.java_name(owner, importer), Class):
            return next(iter(self._classes.methods(cls, name)), None) or self._classes.field(cls, name)
        return None

    def imported(self, imported: f.Import, frame: Frame) -> Value:
        path, name = imported.module, imported.name
        if frame.module.language == "java":
            found = self.java_name(path, frame.module)
            return Opaque(path.rpartition(".")[2], library=path) if found is None else found
        if not (module := self._modules.find(frame.module, path)):
            missing = path.startswith((".", "@/", "~/"))
            library = Opaque(path.rpartition("/")[2].rpartition(".")[2], library="" if missing else path)
            return library if name in (None, "default") else Opaque(name or "", library, library=library.library)
        self.imported_modules.add(module)
        if name == "default":
            found = None if module.path.endswith(".vue") else self.exported(module, name)
            return module if found is None else found
        return module if name is None else self._program.member(module, name, frame)
