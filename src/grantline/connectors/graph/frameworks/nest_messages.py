"""NestJS's commands, queries and events, whose handlers are found by what they are decorated with."""

from fnmatch import fnmatchcase

from grantline.connectors.graph.frameworks.findings import Around
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Class, Function, Instance, Opaque, Value, texts

_HANDLERS = ("CommandHandler", "QueryHandler", "EventsHandler")


class NestMessages(Framework):
    languages = ("script",)
    libraries = ("@nestjs/cqrs", "@nestjs/event-emitter")

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._sent: list[Site] = []

    def library_call(self, site: LibrarySite) -> Value | None:
        is_bus = isinstance(site.receiver, Opaque) and site.receiver.library.startswith((*self.libraries, "eventemit"))
        if is_bus and site.name in ("execute", "publish", "emit", "emitAsync"):
            self._sent.append(site)
        return None

    def finish(self) -> None:
        program = self.program
        by_class: list[tuple[Value, Function]] = []
        by_name: list[tuple[str, Function]] = []
        for cls in (each for each in program.classes.written_in("script") if not each.module.test):
            handled = program.decorator_of(cls, *_HANDLERS)
            for method in program.methods_of(cls):
                if handled and method.fact.name in ("execute", "handle"):
                    by_class += [(each, method) for each in handled.positional if isinstance(each, Class)]
                for each in program.decorators_of(method):
                    by_name += [(name, method) for name in texts(each.arguments.get(0)) if each.name == "OnEvent"]
        for site in list(self._sent):
            message = site.arguments.get(0)
            heard = [method for cls, method in by_class if isinstance(message, Instance) and message.cls is cls]
            heard += [method for name, method in by_name if any(fnmatchcase(each, name) for each in texts(message))]
            for entered in map(program.enter, heard):
                if site.name == "execute":
                    site.frame.calls.setdefault(entered, site.line)
                else:
                    site.frame.findings.append(Around(entered, site.line))
