"""What the generic views, serializers and forms of Django and its REST framework do on a project's behalf."""

import re

from grantline.connectors.graph.frameworks.django_filters import apply_filters
from grantline.connectors.graph.frameworks.django_models import Relation
from grantline.connectors.graph.frameworks.django_orm import DjangoOrm
from grantline.connectors.graph.frameworks.findings import Gap, add
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Instance,
    Opaque,
    Value,
    either,
    instances,
    is_true,
    options,
    texts,
)

# Each inherited action, as the steps that it takes. A step with a dot is taken on the serializer or form.
_ACTIONS = {
    "list": ("get_queryset", "filter_queryset", ".data"),
    "retrieve": ("get_object", ".data"),
    "create": (".is_valid", "perform_create", ".data"),
    "update": ("get_object", ".is_valid", "perform_update", ".data"),
    "partial_update": ("update",),
    "destroy": ("get_object", "perform_destroy"),
    "perform_create": (".create",),
    "perform_update": (".update",),
    "form_valid": (".save",),
}
_PAGES: dict[str, dict[str, tuple[str, ...]]] = {
    "ListView": {"get": ("get_queryset", "get_context_data")},
    "DetailView": {"get": ("get_object", "get_context_data")},
    "TemplateView": {"get": ("get_context_data",)},
    "RedirectView": {"get": ("get_redirect_url",)},
    "FormView": {"get": ("get_context_data",), "post": (".is_valid", "form_valid")},
    "CreateView": {"get": ("get_context_data",), "post": (".is_valid", "form_valid", "perform_save")},
    "UpdateView": {
        "get": ("get_object", "get_context_data"),
        "post": ("get_object", ".is_valid", "form_valid", "perform_save"),
    },
    "DeleteView": {"get": ("get_object", "get_context_data"), "post": ("get_object", "perform_destroy")},
}
VERBS = {
    "list": "get",
    "create": "post",
    "retrieve": "get",
    "update": "put",
    "partial_update": "patch",
    "destroy": "delete",
}


class DjangoViews(Framework):
    languages = ("python",)
    libraries = ("django", "rest_framework")

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._outputs: dict[Class, Frame] = {}

    @property
    def _orm(self) -> DjangoOrm:
        return self.program.framework(DjangoOrm)

    def _bases(self, of: Value | None) -> list[str]:
        bases = self.program.classes.library_bases(of) if isinstance(of, Instance | Class) else []
        return [base.name for base in bases if base.library.startswith(("django", "rest_framework", "drf_", "dj_"))]

    def inherited(self, view: Instance) -> list[str]:
        """The actions and HTTP methods that its library's classes give it."""
        found = []
        for base in self._bases(view):
            words = re.findall(r"[A-Z][a-z]+", base) if base.endswith(("APIView", "ModelMixin")) else []
            words = {"ModelViewSet": list(VERBS), "ReadOnlyModelViewSet": ["list", "retrieve"]}.get(base, words)
            found += [word.lower() for word in words if word.lower() in VERBS] + list(_PAGES.get(base, ()))
        return found + ["partial_update"] * ("update" in found)

    def library_call(self, site: Site) -> Value | None:
        receiver, frame = site.callee.of if isinstance(site.callee, Opaque) else None, site.frame
        if not isinstance(receiver, Instance) or not (bases := "".join(self._bases(receiver))):
            return None
        if "View" in bases:
            result = self.default(receiver, site.name, frame, site.line)
            if site.name == "get_serializer":
                return either(self.created(each, site.arguments) for each in instances(result))
            return result
        if "Serializer" in bases or "Form" in bases:
            return self._serializer_default(receiver, site.name, frame, site.line)
        return None

    def created(self, instance: Instance, arguments: Arguments) -> Instance:
        """A serializer that is given a row updates it, and one that is given only data creates one."""
        if instance.arguments or not arguments.get(1, "data") or "Serializer" not in "".join(self._bases(instance)):
            return instance
        how = "update" if arguments.get(0, "instance") else "create"
        return instance.cls.instances.setdefault(how, Instance(instance.cls, [], origin=how))

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if (
            name in ("data", "instance")
            and isinstance(of, Instance)
            and re.search("Serializer|Form", "".join(self._bases(of)))
        ):
            if name == "instance":
                return (model := self._model(of)) and self.program.classes.instance(model)
            self._on(of, "to_representation", frame, line)
        return None

    def _own(self, of: Instance, name: str, frame: Frame, line: int, *given: Value) -> Value | None:
        """Calls the project's method, if it has one."""
        for method in self.program.classes.methods(of, name)[:1]:
            frame.calls.setdefault(
                entered := self.program.enter(method, Arguments(list(given), {}, frame, line), insist=True), line
            )
            return self.program.result(entered)
        return None

    def step(self, view: Instance, name: str, frame: Frame, line: int) -> Value | None:
        if name.startswith("."):
            for serializer in instances(self.step(view, "get_serializer", frame, line)):
                self._on(serializer, "to_representation" if name == ".data" else name[1:], frame, line)
            return None
        given: list[Value | None] = []
        if name in ("perform_create", "perform_update", "form_valid"):
            given = [self.step(view, "get_serializer", frame, line)]
        elif name in ("perform_destroy", "filter_queryset"):
            given = [self.step(view, "get_object" if name == "perform_destroy" else "get_queryset", frame, line)]
        return self._own(view, name, frame, line, either(given)) or self.default(view, name, frame, line)

    def default(self, view: Instance, name: str, frame: Frame, line: int) -> Value | None:
        """What the library's own method of this name does."""
        classes, orm = self.program.classes, self._orm
        if name in ("get_serializer_class", "get_form_class"):
            return classes.field(view, name[4:])
        if name in ("get_serializer", "get_form"):
            chosen = self.step(view, "get_serializer_class", frame, line) or self.step(
                view, "get_form_class", frame, line
            )
            return either(classes.instance(each) for each in options(chosen) if isinstance(each, Class))
        if name == "get_permissions":
            return classes.field(view, "permission_classes")
        if name == "get_queryset":
            model = orm.models.resolve(classes.field(view, "model"), frame)
            query = classes.field(view, "queryset") or (model and orm.query_set(model))
            if not instances(query):
                frame.facts.append(Gap("the view's query set is not known", line))
            orm.read(query, frame, line)
            return query
        if name in ("get_object", "perform_destroy", "paginate_queryset", "filter_queryset"):
            query = self.step(view, "get_queryset", frame, line)
            orm.read(query, frame, line)
            for each in instances(query):
                if name == "perform_destroy":
                    orm.call_method(each.cls, "delete", frame, line)
                elif name == "filter_queryset":
                    apply_filters(self.program, view, each.cls, frame, line)
            return either(instances(query)) if name == "get_object" else query
        if name == "perform_save" and (model := orm.models.resolve(classes.field(view, "model"), frame)):
            orm.call_method(model, "save", frame, line)
        by_page = (steps for base in self._bases(view) if (steps := _PAGES.get(base, {}).get(name)))
        by_verb = (action for action in self.inherited(view) if VERBS.get(action) == name)
        for step in _ACTIONS.get(name) or next(by_page, None) or list(by_verb)[:1]:
            self.step(view, step, frame, line)
        return None

    def _model(self, serializer: Instance) -> Class | None:
        return self._orm.models.resolve(self._orm.models.meta(serializer.cls, "model"), serializer.cls.scope)

    def _on(self, serializer: Instance, name: str, frame: Frame, line: int) -> None:
        model = self._model(serializer)
        given = [self.program.classes.instance(model)] if model and name in ("to_representation", "update") else []
        if self._own(serializer, name, frame, line, *given) is None:
            self._serializer_default(serializer, name, frame, line)

    def _fields(self, serializer: Instance, model: Class | None) -> list[tuple[str, Value | None, Relation | None]]:
        """Each field's source, how it is declared, and the model's relation that it stands for."""
        classes, models = self.program.classes, self._orm.models
        relations = models.relations(model) if model else {}
        listed, excluded = texts(models.meta(serializer.cls, "fields")), texts(models.meta(serializer.cls, "exclude"))
        if listed in ([], ["__all__"]):
            listed = [
                *classes.fields(serializer),
                *(name for name, _, _ in (models.declarations(model) if model else ())),
            ]
        found = []
        for name in dict.fromkeys(each for each in listed if each not in (*excluded, "Meta")):
            declared = classes.attribute(serializer, name)
            source = (
                isinstance(declared, Opaque | Instance)
                and declared.arguments
                and declared.arguments.text(None, "source")
            ) or name
            found.append((source, declared, relations.get(source)))
        return found

    def _serializer_default(self, serializer: Instance, name: str, frame: Frame, line: int) -> Value | None:
        orm, classes, model = self._orm, self.program.classes, self._model(serializer)
        if name == "to_representation":
            if not (output := self._outputs.get(serializer.cls)):
                output = self._outputs[serializer.cls] = Frame(
                    serializer.cls.module, classes.lineage(serializer.cls)[0]
                )
                self.program.frames.append(output)
                self._output(classes.instance(serializer.cls), model, output, serializer.cls.fact.line)
            frame.calls.setdefault(output, line)
        elif name == "is_valid":
            for body in classes.lineage(serializer):
                for method in (
                    each
                    for each in (body.cls.methods if body.cls else ())
                    if each.startswith(("validate", "clean", "to_internal"))
                ):
                    self._own(serializer, method, frame, line)
            self._validate(serializer, model, frame, line)
        elif name == "save" and "Serializer" in "".join(self._bases(serializer)):
            action = serializer.origin or (frame.function.name if frame.function else "")
            for method in [each for each in ("create", "update") if each in action] or ("create", "update"):
                self._on(serializer, method, frame, line)
        elif name in ("save", "create", "update") and model:
            orm.call_method(model, "save", frame, line)
            add(
                frame,
                (relation.link for _, _, relation in self._writable(serializer, model) if relation),
                "write",
                line,
            )
        return classes.instance(model) if model and name in ("save", "create", "update") else None

    def _validate(self, serializer: Instance, model: Class | None, frame: Frame, line: int) -> None:
        """A related row must exist, and a unique value must not."""
        orm = self._orm
        fields = orm.models.declarations(model) if model else ()
        unique = {name for name, _, given in fields if is_true(given.get(None, "unique"))}
        for source, declared, relation in self._writable(serializer, model):
            if isinstance(declared, Instance):  # the project's own kind of field
                self._own(declared, "to_internal_value", frame, line)
            elif isinstance(declared, Opaque) and declared.arguments:
                orm.read(declared.arguments.get(None, "queryset"), frame, line)
            elif declared is None:
                add(
                    frame,
                    [orm.models.table(relation.target if relation else model if source in unique else None)],
                    "read",
                    line,
                )

    def _writable(self, serializer: Instance, model: Class | None) -> list[tuple[str, Value | None, Relation | None]]:
        fixed = texts(self._orm.models.meta(serializer.cls, "read_only_fields"))
        return [
            (source, declared, relation)
            for source, declared, relation in self._fields(serializer, model)
            if source not in fixed
            and not _flag(declared, "read_only")
            and not re.search("Method|ReadOnly|Hidden", getattr(declared, "name", ""))
        ]

    def _output(self, serializer: Instance, model: Class | None, frame: Frame, line: int) -> None:
        orm, classes = self._orm, self.program.classes
        instance: Value = classes.instance(model) if model else Opaque("instance")
        for source, declared, relation in self._fields(serializer, model):
            kind = getattr(declared, "name", "")
            if _flag(declared, "write_only"):
                continue
            if kind == "SerializerMethodField" and isinstance(declared, Opaque) and declared.arguments:
                self._own(
                    serializer, declared.arguments.text(0, "method_name") or f"get_{source}", frame, line, instance
                )
                continue
            by_key = (
                relation
                and relation.forward
                and not relation.link
                and (declared is None or kind.startswith(("PrimaryKey", "Hyperlinked")))
            )
            if not by_key or orm.models.meta(serializer.cls, "depth"):
                value = instance
                for step in source.split("."):
                    value = self.program.member(value, step, frame, line)
            if isinstance(declared, Instance):
                self._on(declared, "to_representation", frame, line)


def _flag(declared: Value | None, name: str) -> bool:
    return isinstance(declared, Opaque | Instance) and bool(
        declared.arguments and is_true(declared.arguments.get(None, name))
    )
