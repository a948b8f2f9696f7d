"""What Django's forms and the serializers of its REST framework do on a project's behalf."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from grantline.connectors.graph.frameworks.django_models import Relation
from grantline.connectors.graph.frameworks.django_orm import DjangoOrm
from grantline.connectors.graph.frameworks.findings import Gap, touch
from grantline.connectors.graph.frameworks.python_web import call_own
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    UNKNOWN,
    Arguments,
    Class,
    Frame,
    Function,
    Instance,
    Opaque,
    Record,
    Value,
    either,
    entries,
    entry,
    flatten,
    instances,
    is_true,
    made_with,
    texts,
)


class _Field(NamedTuple):
    name: str
    declared: Value | None
    options: dict[str, Value]
    relation: Relation | None
    """The model's relation that it stands for."""

    @property
    def source(self) -> str:
        return next(iter(texts(self.options.get("source"))), self.name)

    @property
    def is_writable(self) -> bool:
        kind = getattr(self.declared, "name", "")
        return not is_true(self.options.get("read_only")) and not re.search("Method|ReadOnly|Hidden", kind)


class DjangoSerializers(Framework):
    languages = ("python",)
    libraries = ("django", "rest_framework")

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._outputs: dict[Class, Frame] = {}
        self._data: dict[Class, Record] = {}

    @property
    def _orm(self) -> DjangoOrm:
        return self.program.framework(DjangoOrm)

    def _is_a(self, of: Instance, kinds: str = "Serializer|Form") -> bool:
        names = "".join(self._orm.bases(of))
        return "View" not in names and bool(re.search(kinds, names))

    def library_call(self, site: LibrarySite) -> Value | None:
        if isinstance(receiver := site.callee.of, Instance) and self._is_a(receiver):
            return self._default(receiver, site.name, site.frame, site.line)
        return None

    def created(self, instance: Instance, arguments: Arguments) -> Instance:
        """A serializer that is given a row updates it, and one that is given only data creates one."""
        if instance.arguments or not arguments.get(1, "data") or not self._is_a(instance, "Serializer"):
            return instance
        how = "update" if arguments.get(0, "instance") else "create"
        return instance.cls.instances.setdefault(how, Instance(instance.cls, [], origin=how))

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if name in ("data", "instance", "validated_data", "cleaned_data") and type(of) is Instance and self._is_a(of):
            if name != "data":
                return self._row(of) if name == "instance" else self._validated(of)
            self.run(of, "to_representation", frame, line)
        return None

    def _model(self, serializer: Instance) -> Class | None:
        return self._orm.models.resolve(self._orm.models.meta(serializer.cls, "model"), serializer.cls.scope)

    def _row(self, serializer: Instance) -> Value | None:
        return (model := self._model(serializer)) and self.program.classes.instance(model)

    def run(self, serializer: Instance, name: str, frame: Frame, line: int) -> None:
        """The project's method of this name, or else the library's."""
        given = [self._row(serializer) or Opaque("instance")] if name in ("to_representation", "update") else []
        given += [self._validated(serializer)] if name in ("create", "update") else []
        if call_own(self.program, serializer, name, frame, line, *given) is None:
            self._default(serializer, name, frame, line)

    def _fields(self, serializer: Instance) -> Iterator[_Field]:
        classes, models, model = self.program.classes, self._orm.models, self._model(serializer)
        relations = models.relations(model) if model else {}
        listed, excluded, fixed = (
            texts(models.meta(serializer.cls, name)) for name in ("fields", "exclude", "read_only_fields")
        )
        if listed in ([], ["__all__"]):
            listed = [*classes.fields(serializer), *(each[0] for each in (models.declarations(model) if model else ()))]
        for name in dict.fromkeys(each for each in listed if each not in (*excluded, "Meta")):
            declared = classes.attribute(serializer, name)
            if given := made_with(declared):
                options = given.keywords
            else:
                extra = entry(models.meta(serializer.cls, "extra_kwargs"), name)
                options = entries(extra) | ({"read_only": Opaque("True")} if name in fixed else {})
            field = _Field(name, declared, options, None)
            yield field._replace(relation=relations.get(field.source))

    def _validated(self, serializer: Instance) -> Record:
        """Its clean data, in which a related field holds a row."""
        if not (data := self._data.get(serializer.cls)):
            data = self._data[serializer.cls] = Record({}, serializer.cls.scope)
            for each in self._fields(serializer):
                rows: list[Value] = [*instances(each.options.get("queryset"))]
                if each.relation and each.declared is None:
                    rows = [self.program.classes.instance(each.relation.target)]
                data.entries[each.source] = either(rows)
        return data

    def _default(self, serializer: Instance, name: str, frame: Frame, line: int) -> Value | None:
        cls = serializer.cls
        if name == "to_representation":
            if not (output := self._outputs.get(cls)):
                output = self._outputs[cls] = Frame(cls.module, self.program.classes.lineage(cls)[0])
                self.program.frames.append(output)
                self._output(self.program.classes.instance(cls), output, cls.fact.line)
            frame.calls.setdefault(output, line)
        elif name == "is_valid":
            self._validate(serializer, frame, line)
        elif name == "save" and self._is_a(serializer, "Serializer"):
            action = serializer.origin or (frame.function.name if frame.function else "")
            for method in [each for each in ("create", "update") if each in action] or ("create", "update"):
                self.run(serializer, method, frame, line)
        elif name in ("save", "create", "update") and (model := self._model(serializer)):
            self._orm.call_method(model, "save", frame, line)
            links = (each.relation.link for each in self._fields(serializer) if each.relation and each.is_writable)
            touch(frame, links, "write", line)
        elif name in ("create", "update") and not {"Serializer", "Form"} & set(self._orm.bases(serializer)):
            frame.findings.append(Gap(f"the model that {cls.name} saves is not known", line))
        return self._row(serializer) if name in ("save", "create", "update") else None

    def _validate(self, serializer: Instance, frame: Frame, line: int, depth: int = 3) -> None:
        """A related row must exist, and a unique value must not."""
        program, models, model = self.program, self._orm.models, self._model(serializer)
        data = self._validated(serializer)
        for method in program.classes.method_names(serializer):
            if method.startswith(("validate", "clean", "to_internal")):
                given = data if method == "validate" else data.entries.get(method.partition("_")[2], UNKNOWN)
                call_own(program, serializer, method, frame, line, given)
        declarations = models.declarations(model) if model else ()
        unique = {name for name, _, its in declarations if is_true(its.get(None, "unique"))}
        self._check(models.meta(serializer.cls, "validators"), frame, line)
        together = set(texts(models.meta(model, "unique_together"))) if model else set()
        if together and together <= {each.source for each in self._fields(serializer)}:
            touch(frame, [models.table(model)], "read", line)
        for each in (each for each in self._fields(serializer) if each.is_writable):
            if each.declared is None:
                asked = each.relation.target if each.relation else model if each.source in unique else None
                touch(frame, [models.table(asked)], "read", line)
            elif isinstance(each.declared, Instance) and self._is_a(each.declared, "Serializer") and depth:
                self._validate(each.declared, frame, line, depth - 1)
            else:
                self._check(each.declared, frame, line)

    def _check(self, checks: Value | None, frame: Frame, line: int, depth: int = 3) -> None:
        """Runs a field or a validator, and those within it."""
        for each in flatten(checks) if depth else ():
            if isinstance(each, Function):
                frame.calls.setdefault(self.program.enter(each), line)
            elif isinstance(each, Instance):
                for name in ("to_internal_value", "__call__"):
                    call_own(self.program, each, name, frame, line)
            if given := made_with(each):
                self._orm.read(given.get(0, "queryset"), frame, line)
                for name in ("validators", "child"):
                    self._check(given.get(None, name), frame, line, depth - 1)

    def _output(self, serializer: Instance, frame: Frame, line: int) -> None:
        row = self._row(serializer) or Opaque("instance")
        for each in self._fields(serializer):
            declared, relation, kind = each.declared, each.relation, getattr(each.declared, "name", "")
            if is_true(each.options.get("write_only")):
                continue
            if kind == "SerializerMethodField" and isinstance(declared, Opaque) and declared.arguments:
                method = declared.arguments.text(0, "method_name") or f"get_{each.name}"
                call_own(self.program, serializer, method, frame, line, row)
                continue
            holds_key = relation and relation.forward and not relation.link
            by_key = holds_key and (declared is None or kind.startswith(("PrimaryKey", "Hyperlinked")))
            if not by_key or self._orm.models.meta(serializer.cls, "depth"):
                value = row
                for step in each.source.split("."):
                    value = self.program.member(value, step, frame, line)
                    if isinstance(value, Function):  # a source may be a method
                        frame.calls.setdefault(entered := self.program.enter(value), line)
                        value = self.program.result(entered)
            if isinstance(declared, Instance):
                self.run(declared, "to_representation", frame, line)
