"""What the generic views of Django and its REST framework do on a project's behalf."""

import re

from grantline.connectors.graph.frameworks.django_filters import apply_filter_set, apply_filters
from grantline.connectors.graph.frameworks.django_orm import DjangoOrm
from grantline.connectors.graph.frameworks.django_serializers import DjangoSerializers
from grantline.connectors.graph.frameworks.findings import Gap
from grantline.connectors.graph.frameworks.python_web import call_own
from grantline.connectors.graph.languages.literals import METHOD
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.values import (
    UNKNOWN,
    Class,
    Frame,
    Instance,
    Value,
    either,
    instances,
    options,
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
_GIVEN = {
    "perform_create": "get_serializer",
    "perform_update": "get_serializer",
    "form_valid": "get_serializer",
    "perform_destroy": "get_object",
    "filter_queryset": "get_queryset",
}
"""The step whose result each is given."""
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
METHOD_OF = {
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

    @property
    def _orm(self) -> DjangoOrm:
        return self.program.framework(DjangoOrm)

    def inherited(self, view: Instance) -> list[str]:
        """The actions and HTTP methods that its library's classes give it."""
        found = []
        for base in self._orm.bases(view):
            words = re.findall(r"[A-Z][a-z]+", base) if base.endswith(("APIView", "ModelMixin")) else []
            words = {"ModelViewSet": list(METHOD_OF), "ReadOnlyModelViewSet": ["list", "retrieve"]}.get(base, words)
            found += [word.lower() for word in words if word.lower() in METHOD_OF] + list(_PAGES.get(base, ()))
        return [*found, "partial_update"] if "update" in found else found

    def library_call(self, site: LibrarySite) -> Value | None:
        receiver, given = site.callee.of, site.arguments
        if site.name in ("paginate_queryset", "Paginator") and instances(query := given.get(0)):
            self._orm.read(query, site.frame, site.line)
            return query
        if not isinstance(receiver, Instance) or "View" not in "".join(self._orm.bases(receiver)):
            return None
        result = self.default(receiver, site.name, site.frame, site.line, given.get(0))
        if site.name == "get_serializer":
            return either(self.program.framework(DjangoSerializers).created(each, given) for each in instances(result))
        return result

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if name != "qs" or not isinstance(of, Instance) or "FilterSet" not in self._orm.bases(of):
            return None
        if model := self._orm.models.resolve(self._orm.models.meta(of.cls, "model"), frame):
            apply_filter_set(self.program, of.cls, model, frame, line)
            return self._orm.query_set(model)
        return None

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        """A view may choose these while it runs."""
        if name in ("serializer_class", "permission_classes") and isinstance(of, Instance) and METHOD in of.fields:
            of.fields[name] = either([value, self.program.classes.field(of, name)])

    def step(self, view: Instance, name: str, frame: Frame, line: int) -> Value | None:
        """The view's own method of this name, or else the library's."""
        source = _GIVEN.get(name, "get_serializer" if name.startswith(".") else None)
        given = self.step(view, source, frame, line) if source else None
        if name.startswith("."):
            self._serializer_step(given, name, frame, line)
            return None
        own = call_own(self.program, view, name, frame, line, given or UNKNOWN)
        return own or self.default(view, name, frame, line, given)

    def _serializer_step(self, serializers: Value | None, step: str, frame: Frame, line: int) -> None:
        if step in (".create", ".update") and not instances(serializers):
            frame.findings.append(Gap("the view's serializer is not known", line))
        for each in instances(serializers):
            name = "to_representation" if step == ".data" else step[1:]
            self.program.framework(DjangoSerializers).run(each, name, frame, line)

    def default(self, view: Instance, name: str, frame: Frame, line: int, given: Value | None = None) -> Value | None:
        """What the library's own method of this name does."""
        classes, orm = self.program.classes, self._orm
        if name in ("get_serializer_class", "get_form_class"):
            return classes.field(view, name.removeprefix("get_"))
        if name in ("get_serializer", "get_form"):
            chosen = self.step(view, "get_serializer_class", frame, line)
            chosen = chosen or self.step(view, "get_form_class", frame, line)
            return either(classes.instance(each) for each in options(chosen) if isinstance(each, Class))
        if name == "get_permissions":
            return classes.field(view, "permission_classes")
        if name == "get_queryset":
            model = orm.models.resolve(classes.field(view, "model"), frame)
            query = classes.field(view, "queryset") or (model and orm.query_set(model))
            if not instances(query):
                frame.findings.append(Gap("the view's query set is not known", line))
            orm.read(query, frame, line)
            return query
        if name in ("get_object", "perform_destroy", "paginate_queryset", "filter_queryset"):
            query = given if instances(given) else self.step(view, "get_queryset", frame, line)
            orm.read(query, frame, line)
            for each in instances(query):
                if name == "perform_destroy":
                    orm.call_method(each.cls, "delete", frame, line)
                elif name == "filter_queryset":
                    apply_filters(self.program, view, each.cls, frame, line)
            return either(instances(query)) if name == "get_object" else query
        if name in ("perform_create", "perform_update") and instances(given):
            self._serializer_step(given, _ACTIONS[name][0], frame, line)
            return None
        if name == "perform_save" and (model := orm.models.resolve(classes.field(view, "model"), frame)):
            orm.call_method(model, "save", frame, line)
        by_page = (steps for base in orm.bases(view) if (steps := _PAGES.get(base, {}).get(name)))
        by_verb = (action for action in self.inherited(view) if METHOD_OF.get(action) == name)
        for step in _ACTIONS.get(name) or next(by_page, None) or list(by_verb)[:1]:
            self.step(view, step, frame, line)
        return None
