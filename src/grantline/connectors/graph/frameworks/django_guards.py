"""What Django and its REST framework run before a view: middleware, authentication and permissions."""

import re

from grantline.connectors.graph.frameworks.django_orm import DjangoOrm
from grantline.connectors.graph.frameworks.django_settings import listed, named, setting
from grantline.connectors.graph.frameworks.findings import add
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    UNKNOWN,
    Arguments,
    Class,
    Frame,
    Instance,
    Items,
    Opaque,
    Value,
    entry,
    flatten,
    words,
)

_MIDDLEWARE = ("__call__", "process_request", "process_view", "process_response")
_CHECKS = ("has_permission", "authenticate", "authenticate_credentials", "get_user")
_OF_BACKENDS = {
    "SessionAuthentication": ("get_user",),
    "OIDCAuthentication": ("get_or_create_user", "filter_users_by_claims", "create_user", "update_user"),
}
"""What each of these classes asks of the project's authentication backends."""


def _run(program: Program, owner: Value, names: tuple[str, ...], given: Arguments | None = None) -> list[Frame]:
    instance = program.classes.instance(owner) if isinstance(owner, Class) else owner
    if not isinstance(instance, Instance):
        return []
    return [program.enter(method, given) for name in names for method in program.classes.methods(instance, name)[:1]]


def middleware(program: Program, near: Frame) -> list[Frame]:
    frames = []
    for each in listed(program, "MIDDLEWARE", near):
        frames += _run(program, each, _MIDDLEWARE) + [program.enter(it) for it in program.callbacks.within(each, near)]
    return frames


def permissions(program: Program, stated: Value | None, near: Frame, row: Value | None = None) -> list[Frame]:
    """`row` is the object that the view fetches, if it fetches one."""
    stated = stated or entry(setting(program, "REST_FRAMEWORK", near), "DEFAULT_PERMISSION_CLASSES")
    frames = []
    for each in (named(program, each, near) for each in flatten(stated)):
        frames += _run(program, each, _CHECKS[:1])
        if row:
            given = Arguments([Opaque("request"), UNKNOWN, row], {}, near, 0)
            frames += _run(program, each, ("has_object_permission",), given)
    return frames


def authentication(program: Program, stated: Value | None, near: Frame) -> list[Frame]:
    models = program.framework(DjangoOrm).models
    stated = stated or entry(setting(program, "REST_FRAMEWORK", near), "DEFAULT_AUTHENTICATION_CLASSES")
    frames = []
    for each in (named(program, each, near) for each in flatten(stated or Items(["SessionAuthentication"]))):
        frames += _run(program, each, _CHECKS[1:])
        bases = program.classes.library_bases(each) if isinstance(each, Class) else [each]
        names = " ".join(words(Items(list(bases))))
        for backend in listed(program, "AUTHENTICATION_BACKENDS", near):
            frames += _run(program, backend, _OF_BACKENDS.get(names.rpartition(".")[2], ()))
        if re.search(r"(?<!Base)Authentication", names) and (user := models.user(near)):
            tokens = "knox_authtoken" if "knox" in names else "authtoken_token"
            frames.append(frame := Frame(user.module))
            has_tokens = bool(re.search(r"\bTokenAuthentication", names))
            add(frame, [models.table(user), tokens * has_tokens], "read", user.fact.line or 1)
    return frames
