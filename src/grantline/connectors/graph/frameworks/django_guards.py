"""What Django and its REST framework run before a view: middleware, authentication and permissions."""

import re

from grantline.connectors.graph.frameworks.django_orm import DjangoOrm
from grantline.connectors.graph.frameworks.django_settings import listed, named, setting
from grantline.connectors.graph.frameworks.findings import touch
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    UNKNOWN,
    Arguments,
    Class,
    Frame,
    Items,
    Opaque,
    Value,
    constants,
    entry,
    flatten,
)

_MIDDLEWARE = ("__call__", "process_request", "process_view", "process_response")
_AUTHENTICATES = ("authenticate", "authenticate_credentials", "get_user")
_OF_BACKENDS = {
    "SessionAuthentication": ("get_user",),
    "OIDCAuthentication": ("get_or_create_user", "filter_users_by_claims", "create_user", "update_user"),
}
"""What each of these classes asks of the project's authentication backends."""


def _run(program: Program, owner: Value, *names: str, given: Arguments | None = None) -> list[Frame]:
    return [program.enter(method, given) for method in program.classes.nearest_methods(owner, *names)]


def middleware(program: Program, near: Frame) -> list[Frame]:
    frames = []
    for each in listed(program, "MIDDLEWARE", near):
        frames += _run(program, each, *_MIDDLEWARE)
        frames += [program.enter(it) for it in program.callbacks.within(each, near)]
    return frames


def permissions(program: Program, stated: Value | None, near: Frame, row: Value | None = None) -> list[Frame]:
    """`row` is the object that the view fetches, if it fetches one."""
    stated = stated or entry(setting(program, "REST_FRAMEWORK", near), "DEFAULT_PERMISSION_CLASSES")
    frames = []
    for each in (named(program, each, near) for each in flatten(stated)):
        frames += _run(program, each, "has_permission")
        if row:
            given = Arguments([Opaque("request"), UNKNOWN, row], {}, near, 0)
            frames += _run(program, each, "has_object_permission", given=given)
    return frames


def authentication(program: Program, stated: Value | None, near: Frame) -> list[Frame]:
    models = program.framework(DjangoOrm).models
    stated = stated or entry(setting(program, "REST_FRAMEWORK", near), "DEFAULT_AUTHENTICATION_CLASSES")
    frames = []
    for each in (named(program, each, near) for each in flatten(stated or Items(["SessionAuthentication"]))):
        frames += _run(program, each, *_AUTHENTICATES)
        bases = program.classes.library_bases(each) if isinstance(each, Class) else [each]
        names = " ".join(constants(Items(list(bases))))
        for backend in listed(program, "AUTHENTICATION_BACKENDS", near):
            frames += _run(program, backend, *_OF_BACKENDS.get(names.rpartition(".")[2], ()))
        if re.search(r"(?<!Base)Authentication", names) and (user := models.user(near)):
            tables = [models.table(user)]
            if re.search(r"\bTokenAuthentication", names):
                tables.append("knox_authtoken" if "knox" in names else "authtoken_token")
            frames.append(frame := Frame(user.module))
            touch(frame, tables, "read", user.fact.line or 1)
    return frames
