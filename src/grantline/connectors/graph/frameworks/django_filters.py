"""What a view's search fields, filter set and filter backends join to its query."""

from grantline.connectors.graph.frameworks.django_orm import DjangoOrm
from grantline.connectors.graph.frameworks.findings import add
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Arguments, Class, Frame, Instance, Opaque, Value, flatten, texts


def apply_filters(program: Program, view: Instance, model: Class, frame: Frame, line: int) -> None:
    classes, orm = program.classes, program.framework(DjangoOrm)

    def join(lookups: Value | None, joins_last: bool = False) -> None:
        for lookup in texts(lookups) or getattr(lookups, "entries", []):
            add(frame, orm.models.along(model, lookup, joins_last), "read", line)

    def run(owner: Class, name: str, *given: Value) -> None:
        for method in classes.methods(classes.instance(owner), name)[:1]:
            frame.calls.setdefault(program.enter(method, Arguments(list(given), {}, frame, line), insist=True), line)

    for name in ("search_fields", "filterset_fields", "ordering"):
        join(classes.field(view, name), name == "filterset_fields")
    for backend in flatten(classes.field(view, "filter_backends")):
        if isinstance(backend, Class):
            run(backend, "filter_queryset", Opaque("request"), orm.query_set(model), view)
    if isinstance(filters := classes.field(view, "filterset_class") or classes.field(view, "filter_class"), Class):
        join(orm.models.meta(filters, "fields"))
        for name in classes.fields(filters):
            if isinstance(made := classes.attribute(filters, name), Opaque | Instance) and made.arguments:
                orm.read(made.arguments.get(None, "queryset"), frame, line)
                if method := made.arguments.text(None, "method"):
                    run(filters, method, orm.query_set(model))
                else:
                    join(made.arguments.text(0, "field_name") or name)
