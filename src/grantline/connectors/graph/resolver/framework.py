"""How a framework's module takes part in resolving."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from grantline.connectors.graph.resolver.values import Arguments, Frame, Function, Instance, Opaque, Record, Value

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program


@dataclass(slots=True)
class Site:
    """One call, as it is written."""

    name: str
    receiver: Value | None
    callee: Value
    arguments: Arguments
    markup: bool

    @property
    def frame(self) -> Frame:
        return self.arguments.frame

    @property
    def line(self) -> int:
        return self.arguments.line

    def passing(self, values: list[Value]) -> Arguments:
        """For another call that this one causes."""
        return Arguments(values, {}, self.frame, self.line)


@dataclass(slots=True)
class LibrarySite(Site):
    """A call that leaves the project."""

    callee: Opaque


class Framework:
    """Overrides the hooks that it needs. It adds findings to frames, and routes and pages to the program."""

    languages: ClassVar[tuple[str, ...]]
    libraries: ClassVar[tuple[str, ...]] = ()
    """If any are named, it takes part only where an import holds one of these words."""

    def __init__(self, program: "Program") -> None:
        self.program = program

    def library_call(self, site: LibrarySite) -> Value | None:
        """Returns the call's result, if this framework knows it."""
        return None

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        """After any call, with the frames that it entered."""

    def defined(self, function: Function) -> None:
        """A function with decorators is defined outside a class."""

    def created(self, instance: Instance, arguments: Arguments) -> Instance:
        """An object is made. Returns the one that stands for it."""
        return instance

    def entered(self, frame: Frame, function: Function) -> None:
        """A method without a body has been called."""

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        """A member of a class, an instance or something opaque is read. Returns its value, to replace the usual one."""
        return None

    def setting(self, name: str, frame: Frame) -> Value | None:
        """A library's `config` is asked for a key."""
        return None

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        """A member is set."""

    def record(self, record: Record) -> None:
        """An object literal has been read."""

    def global_name(self, name: str, frame: Frame) -> Value | None:
        """A name that nothing declares."""
        return None

    def start(self) -> None:
        """Every module has been read; most functions have not."""

    def finish(self) -> None:
        """Every function has been read."""
