"""A `git` resource knows nothing of a document's `scope`, so one over the same files would show it to anyone."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from grantline.connectors.docs.scopes import Audience
from grantline.contract.invocation import Principal
from grantline.gateway import dispatch
from grantline.gateway.resources import Objects, Resource
from grantline.gateway.service import Service
from grantline.policy.evaluator import Standing
from grantline.policy.leases import Subject
from grantline.policy.principals import principal_of

if TYPE_CHECKING:
    from grantline.connectors.code.repository import View as RepositoryView
    from grantline.connectors.docs.folder.library import View as LibraryView


async def shown_out_of_scope(service: Service, repository: Resource) -> tuple[list[str], list[str]]:
    """The documents that a `git` resource shows to people who lack their scope, and those people."""
    readers = list(_readers(service, repository)) if repository.settings.kind == "git" else []
    scopes: dict[str, str] = {}
    for resource in service.resources.values() if readers else ():
        if resource.settings.kind in ("folder", "cards"):
            scopes |= await _scoped_documents(resource)
    paths: set[str] = set()
    people: dict[str, None] = {}
    shown: dict[Objects, dict[str, str]] = {}
    for principal, objects in readers if scopes else ():
        if objects not in shown:
            shown[objects] = await _visible(repository, objects, scopes)
        if beyond := {path for path, scope in shown[objects].items() if not Audience(principal).admits(scope)}:
            paths |= beyond
            people[principal.user] = None
    return sorted(paths), list(people)


def _readers(service: Service, repository: Resource) -> Iterator[tuple[Principal, Objects]]:
    """Each user, and a member of each of the identity provider's groups, with the paths that they reach."""
    project = service.config.settings
    subjects = [Subject(user) for user in project.users]
    if identity := project.identity:
        departments = repository.settings.departments or ()
        subjects += [Subject(f"the group {each}", identity.issuer, (each,), departments) for each in identity.roles]
    routes = [route for tool in service.catalogue.tools if (route := tool.routes.get(repository.name))]
    for principal in filter(None, (principal_of(project, subject) for subject in subjects)):
        views = [service.views(Standing(principal, (), access)) for access in ("tool", "direct")]
        decisions = [view.decision(route) for view in views for route in routes]
        yield from ((principal, each) for each in {each.objects for each in decisions if each.verdict != "deny"})


async def _scoped_documents(folder: Resource) -> dict[str, str]:
    """Each one's scope, by its real path."""
    call = dispatch.operators_call(folder)

    def scoped(view: "LibraryView") -> dict[str, str]:
        scopes = {each.path: each.scope for segment in view.segments for each in segment.documents if each.scope}
        return {os.path.realpath(Path(view.paths.root, view.paths.parse(path))): each for path, each in scopes.items()}

    return dict(await dispatch.run(folder, None, call, lambda library: library.run(scoped, call)))


async def _visible(repository: Resource, objects: Objects, scopes: dict[str, str]) -> dict[str, str]:
    def visible(view: "RepositoryView") -> dict[str, str]:
        files = ((file.path, os.path.join(view.paths.root, file.target)) for file in view.snapshot().files())
        return {path: scopes[real] for path, real in files if real in scopes}

    call = dispatch.operators_call(repository)
    return dict(await dispatch.run(repository, objects, call, lambda git: git.run(visible)))
