"""MapStruct, and the libraries that copy like-named properties, where one side is a JPA entity."""

from functools import cached_property

from grantline.connectors.graph.frameworks.jpa_entities import SENT
from grantline.connectors.graph.frameworks.jpa_objects import JpaObjects
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Opaque,
    Value,
    flatten,
    instances,
    is_true,
    texts,
)

_COPIERS = frozenset(("copyProperties", "map", "toBean", "copyToList", "convertValue"))
_MAX_DEPTH = 4


class BeanMappers(Framework):
    languages = ("java",)

    @cached_property
    def _objects(self) -> JpaObjects:
        return self.program.framework(JpaObjects)

    def library_call(self, site: LibrarySite) -> Value | None:
        if site.name not in _COPIERS or len(given := site.arguments.positional) < 2:
            return None
        classes, entities, frame = self.program.classes, self._objects.entities, site.frame
        made = classes.instance(given[1]) if isinstance(given[1], Class) else None
        for source, target in zip(instances(given[0]), instances(made or given[1]), strict=False):
            if made and entities.tables(made.cls):
                made = entities.row(made.cls, SENT)
            elif entities.tables(target.cls):
                self._fill(target, self._shared(source, target, texts(site.arguments.get(2))), frame, site.line)
            else:
                self._copy(source, target, None, frame, site.line, _MAX_DEPTH)
        return made and Opaque(site.name, site.callee, site.arguments, "mapper", made)

    def entered(self, frame: Frame, function: Function) -> None:
        program, entities, fact, mapper = self.program, self._objects.entities, function.fact, function.scope.this
        if not isinstance(mapper, Instance) or not fact.parameters or not self._settings(mapper):
            return
        given = {each.name: instances(frame.names[each.name])[:1] for each in fact.parameters}
        updated = [each.name for each in fact.parameters if program.decorator(each.decorators, frame, "MappingTarget")]
        targets = given.pop(updated[0]) if updated else instances(program.result(frame))[:1]
        for source, target in ((each, target) for some in given.values() for each in some for target in targets):
            if not entities.tables(target.cls):
                method = function if self._rules(function) else self._method_for(mapper, source, target, None)
                self._copy(source, target, method or function, frame, fact.line, _MAX_DEPTH)
            elif updated:
                ignored = [name for name, rule in self._rules(function).items() if is_true(rule.get(None, "ignore"))]
                self._fill(target, self._shared(source, target, ignored), frame, fact.line)
            else:
                frame.result = Opaque(fact.name, None, None, "mapper", entities.row(target.cls, SENT))

    def _settings(self, mapper: Instance) -> Arguments | None:
        return self.program.decorator_of(mapper.cls, "Mapper")

    def _shared(self, source: Instance, target: Instance, ignored: list[str]) -> list[str]:
        fields = self.program.classes.fields
        return [name for name in fields(target) if name in fields(source) and name not in ignored]

    def _fill(self, entity: Instance, names: list[str], frame: Frame, line: int) -> None:
        for name in names:
            self._objects.change(entity, name, frame, line)

    def _rules(self, method: Function) -> dict[str, Arguments]:
        """Each `@Mapping`, by its target."""
        found = []
        for each in self.program.decorators_of(method):
            listed = flatten(each.arguments.get(0, "value")) if each.name == "Mappings" else []
            if each.name == "Mapping":
                found.append(each.arguments)
            found += [inner.arguments for inner in listed if isinstance(inner, Opaque) and inner.arguments]
        return {each.text(None, "target") or "": each for each in found}

    def _method_for(self, mapper: Instance, source: Instance, target: Instance, named: str | None) -> Function | None:
        """The one that MapStruct would use between two types, in this mapper or those that it uses."""
        program, settings = self.program, self._settings(mapper)
        used = [each for each in flatten(settings.get(None, "uses") if settings else None) if isinstance(each, Class)]
        for method in (each for cls in (mapper.cls, *used) for each in program.methods_of(cls)):
            fact, scope = method.fact, method.scope
            own_name = program.decorator(fact.decorators, scope, "Named")
            if len(fact.parameters) == 1 and (own_name and own_name.text(0, "value")) == named:
                types = [program.types.declared(each, scope) for each in (fact.parameters[0].type, fact.returns)]
                if named or [getattr(each, "cls", None) for each in types] == [source.cls, target.cls]:
                    return method
        return None

    def _copy(
        self, source: Instance, target: Instance, by: Function | None, frame: Frame, line: int, depth: int
    ) -> None:
        """Reads each relation that the target has a property for."""
        program, classes, entities = self.program, self.program.classes, self._objects.entities
        if not depth or not (relations := entities.relations(source.cls)):
            return
        rules = self._rules(by) if by else {}
        whole = program.decorator_of(by, "BeanMapping") if by else None
        implied = () if whole and is_true(whole.get(None, "ignoreByDefault")) else classes.fields(target)
        for name in dict.fromkeys((*implied, *rules)):
            rule = rules.get(name) or Arguments([], {}, frame, line)
            first, *rest = (rule.text(None, "source") or name).removeprefix(_parameter(by)).split(".")
            if first not in relations or is_true(rule.get(None, "ignore")) or rest == ["id"]:
                continue
            self._objects.read(source, first, frame, line)
            entities.follow(relations[first].target if source.origin != SENT else None, rest[:-1], frame, line)
            if rest:
                continue
            pairs = zip(instances(classes.field(source, first)), instances(classes.field(target, name)), strict=False)
            for inner, copy in pairs:
                mapper, named = by.scope.this if by else None, rule.text(None, "qualifiedByName")
                method = self._method_for(mapper, inner, copy, named) if isinstance(mapper, Instance) else None
                if method and method.fact.body:
                    given = Arguments([classes.field(source, first) or inner], {}, frame, line)
                    frame.calls.setdefault(program.enter(method, given), line)
                else:
                    self._copy(inner, copy, method, frame, line, depth - 1)


def _parameter(method: Function | None) -> str:
    """A source may start with the parameter's name."""
    return f"{method.fact.parameters[0].name}." if method else ""
