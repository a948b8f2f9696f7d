"""What a view's search fields, filter set and filter backends join to its query."""

from grantline.connectors.graph.frameworks.django_orm import DjangoOrm
from grantline.connectors.graph.frameworks.findings import touch
from grantline.connectors.graph.frameworks.python_web import call_own
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Class,
    Frame,
    Instance,
    Opaque,
    Value,
    entries,
    flatten,
    made_with,
    texts,
)


def apply_filters(program: Program, view: Instance, model: Class, frame: Frame, line: int) -> None:
    classes, orm = program.classes, program.framework(DjangoOrm)
    for name in ("search_fields", "filterset_fields", "ordering", "ordering_fields"):
        _join(orm, model, classes.field(view, name), frame, line, name == "filterset_fields")
    for backend in flatten(classes.field(view, "filter_backends")):
        call_own(program, backend, "filter_queryset", frame, line, Opaque("request"), orm.query_set(model), view)
    if isinstance(filters := classes.field(view, "filterset_class") or classes.field(view, "filter_class"), Class):
        apply_filter_set(program, filters, model, frame, line)


def apply_filter_set(program: Program, filters: Class, model: Class, frame: Frame, line: int) -> None:
    classes, orm = program.classes, program.framework(DjangoOrm)
    _join(orm, model, orm.models.meta(filters, "fields"), frame, line)
    call_own(program, filters, "filter_queryset", frame, line, orm.query_set(model))
    for name in classes.fields(filters):
        if given := made_with(classes.attribute(filters, name)):
            orm.read(given.get(None, "queryset"), frame, line)
            if method := given.text(None, "method"):
                call_own(program, filters, method, frame, line, orm.query_set(model))
            else:
                _join(orm, model, given.text(0, "field_name") or name, frame, line)


def _join(orm: DjangoOrm, model: Class, lookups: Value | None, frame: Frame, line: int, last: bool = False) -> None:
    for lookup in texts(lookups) or entries(lookups):
        touch(frame, orm.models.along(model, lookup, last), "read", line)
