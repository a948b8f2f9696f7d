"""Passport's strategies and Better Auth's sessions, which a Node server runs with no call of its own."""

from collections import defaultdict

from grantline.connectors.graph.frameworks.findings import Around, touch
from grantline.connectors.graph.frameworks.prisma import Prisma
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite, Site
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import Frame, Items, Opaque, Value, texts


class NodeAuth(Framework):
    languages = ("script",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._strategies: dict[str, list[Value]] = defaultdict(list)
        self._uses: list[Site] = []

    def library_call(self, site: LibrarySite) -> Value | None:
        receiver, given = site.receiver, site.arguments
        if not isinstance(receiver, Opaque):
            return None
        if site.name == "getSession" and receiver.made_by("betterAuth"):
            tables = self.program.framework(Prisma).tables(("session", "user"), site.frame.module)
            touch(site.frame, tables, "read", site.line)
        elif receiver.name != "passport":
            return None
        elif site.name == "use" and isinstance(made := given.get(-1), Opaque) and made.arguments:
            name = given.text(0) or made.library.removeprefix("passport-").partition("-")[0]
            self._strategies[name or made.name.removesuffix("Strategy").lower()] += made.arguments.positional[-1:]
        elif site.name == "deserializeUser":
            self._strategies["session"] += given.positional
        elif site.name == "authenticate":
            self._uses.append(site)
        return None

    def frames(self, middleware: Opaque) -> list[Frame]:
        """Of `passport.authenticate(…)` or `passport.session()`."""
        if not middleware.arguments or getattr(middleware.of, "name", "") != "passport":
            return []
        names = texts(middleware.arguments.get(0)) or [middleware.name]
        callbacks = Items([each for name in names for each in self._strategies[name]])
        return [
            self.program.enter(each) for each in self.program.callbacks.within(callbacks, middleware.arguments.frame)
        ]

    def finish(self) -> None:
        for site in list(self._uses):
            used = self.frames(Opaque(site.name, site.receiver, site.arguments))
            site.frame.findings += [Around(each, site.line) for each in used]
