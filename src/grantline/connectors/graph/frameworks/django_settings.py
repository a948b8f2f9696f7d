"""Django's settings, in a module or a class, and the objects that they name."""

from functools import cache

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Class, Frame, Module, Opaque, Value, texts

_TELLING = ("INSTALLED_APPS", "ROOT_URLCONF", "REST_FRAMEWORK")


def setting(program: Program, name: str, near: Frame) -> Value | None:
    scopes = [program.load(each).names for each in _modules(program, near.module.repo)]
    found = next(filter(None, (names.get(name) for names in scopes)), None)
    if found is None:
        classes = (each for names in scopes for each in names.values() if type(each) is Class)
        found = next((program.classes.field(each, name) for each in classes if name in each.fact.fields), None)
    if isinstance(found, Opaque) and found.arguments:  # from the environment
        return found.arguments.get(0 if found.name.endswith("Value") else None, "default") or found
    return found


def named(program: Program, path: Value, near: Frame) -> Value:
    """What a dotted path stands for, if it is the project's."""
    if not isinstance(path, str):
        return path
    module = program.modules.find(near.module, path.rpartition(".")[0] or "?")
    return (module and program.exported(module, path.rpartition(".")[2])) or path


def listed(program: Program, name: str, near: Frame) -> list[Value]:
    return [named(program, each, near) for each in texts(setting(program, name, near))]


@cache
def _modules(program: Program, repo: str) -> list[Module]:
    ours = (each for each in program.modules.all if each.repo == repo and each.language == "python")
    return [each for each in ours if not each.test and ("settings" in each.path or _configures(each))]


def _configures(module: Module) -> bool:
    steps = module.source.body.parts if isinstance(module.source.body, f.Block) else ()
    return any(type(each) is f.Bind and each.name in _TELLING for each in steps)
