"""What an expression may stand for. A string is a `str`, with `HOLE` wherever its text is not known."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.model import HOLE as HOLE

BUILT_IN = "built-in"
"""The library of a global name that the project does not define."""
MAX_OPTIONS = 24
_VERBS = frozenset(("get", "post", "put", "patch", "delete"))  # a router's or a client's method, passed on
_SMALL = 8  # a larger collection is told apart by its identity, which is quicker


@dataclass(eq=False, repr=False, slots=True)
class Module:
    repo: str
    path: str
    source: f.Source
    test: bool
    frame: "Frame | None" = None
    address_parts: dict[str, f.Text] = field(default_factory=dict)
    """Those that have been read in it."""
    language: str = field(init=False)

    def __post_init__(self) -> None:
        self.language = self.source.language

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]


@dataclass(eq=False, repr=False, slots=True)
class Frame:
    """A module, a class body, or one function with one set of arguments. It is a scope, and a node of the graph."""

    module: Module
    parent: "Frame | None" = None
    function: f.Function | None = None
    cls: "Class | None" = None
    this: "Value | None" = None
    names: "dict[str, Value]" = field(default_factory=dict)
    given: "list[Value]" = field(default_factory=list)
    """The arguments that set it apart from the function's other frames."""
    caller: "Frame | None" = None
    """The first that gave those."""
    calls: "dict[Frame, int]" = field(default_factory=dict)
    """With the line of the first call."""
    findings: list[Any] = field(default_factory=list)
    """What the frameworks found here: see `frameworks.findings`."""
    unresolved: dict[str, int] = field(default_factory=dict)
    """Methods called on a receiver of unknown type."""
    classes: "set[Class]" = field(default_factory=set)
    """Those that it names."""
    callbacks: "list[tuple[Function, list[Value], int]]" = field(default_factory=list)
    result: "Value | None" = None
    running: bool = False
    behaviour: int = 0
    """A hash of all that was found here and below."""
    reading_line: int = 0
    """In a class body: that of the field whose value is being worked out."""

    def scopes(self) -> "Iterator[Frame]":
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.parent


@dataclass(eq=False, repr=False, slots=True, frozen=True)
class Function:
    overloads: list[f.Function]
    scope: Frame
    this: "Value | None" = None

    @property
    def fact(self) -> f.Function:
        return self.overloads[0]

    def bound_to(self, this: "Value | None") -> "Function":
        return Function(self.overloads, self.scope, this)


@dataclass(eq=False, repr=False, slots=True)
class Class:
    fact: f.Class
    scope: Frame
    methods: dict[str, list[f.Function]]
    instances: "dict[Hashable, Instance]" = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.fact.name

    @property
    def module(self) -> Module:
        return self.scope.module


@dataclass(eq=False, repr=False, slots=True)
class Instance:
    cls: Class
    type_arguments: "list[Value]"
    fields: "dict[str, Value]" = field(default_factory=dict)
    lineage: list[Frame] | None = None
    """The body of its class and of each ancestor in the project, with their type parameters filled in."""
    library_bases: "list[Opaque]" = field(default_factory=list)
    constructed: bool = False
    arguments: "Arguments | None" = None
    """Of the call that made it, if it stands for that one object."""
    origin: str = ""
    """Where a framework knows it to come from, such as a database."""


@dataclass(eq=False, repr=False, slots=True)
class Record:
    entries: "dict[str, Value]"
    frame: Frame


@dataclass(eq=False, repr=False, slots=True)
class Items:
    items: "list[Value]"


@dataclass(eq=False, repr=False, slots=True)
class Either:
    options: "list[Value]"


@dataclass(eq=False, repr=False, slots=True)
class Arguments:
    positional: "list[Value]"
    keywords: "dict[str, Value]"
    frame: Frame
    line: int
    literals: dict[str, str] | None = None
    """Of an element: the props that decide its component's branches."""
    fixed: "Sequence[Value]" = ()
    """The texts among them that can be no other, since they are written in the call."""

    def get(self, at: int | None, *names: str) -> "Value | None":
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        return self.positional[at] if at is not None and -len(self.positional) <= at < len(self.positional) else None

    def text(self, at: int | None, *names: str) -> str | None:
        return first_text(self.get(at, *names))

    @property
    def all(self) -> "list[Value]":
        return [*self.positional, *self.keywords.values()]


@dataclass(eq=False, repr=False, slots=True)
class Opaque:
    """Something of a library's, or unknown. It remembers how it was reached: `select(User).where(…)`."""

    name: str
    of: "Value | None" = None
    arguments: Arguments | None = None
    """Of the call or the subscript that gave it."""
    library: str = ""
    """Where its root came from; empty if that is unknown."""
    holds: "Instance | None" = None
    """What it contains or yields, as `List<User>` and a query for users do."""

    def chain(self) -> "Iterator[Opaque]":
        link: Value | None = self
        while type(link) is Opaque:
            yield link
            link = link.of

    @property
    def root(self) -> "Value":
        """The project's value that the chain starts from, or else its first link."""
        *_, first = self.chain()
        return first if first.of is None else first.of

    def made_by(self, *names: str) -> "Opaque | None":
        """The nearest call in the chain that has one of these names."""
        return next((link for link in self.chain() if link.arguments and link.name in names), None)


Value: TypeAlias = str | Module | Function | Class | Instance | Record | Items | Either | Opaque

UNKNOWN = Opaque("")
FLAGS = {name: Opaque(name) for name in ("True", "False", "$omitted")}
"""Python's, whose functions often take one that chooses what they do."""
OMITTED = FLAGS["$omitted"]
"""A parameter whose default is `None`, and that the caller left out."""


def options(value: Value | None) -> list[Value]:
    return value.options if type(value) is Either else [] if value is None else [value]


def contents(value: Value | None) -> list[Value]:
    """The options or the elements, of a value that has them."""
    return value.options if type(value) is Either else value.items if type(value) is Items else []


def either(values: Iterable[Value | None]) -> Value:
    """What is known of any of them. An unknown option adds nothing to a known one."""
    given = list(values)
    if len(given) == 1:
        return UNKNOWN if given[0] is None else given[0]
    known: dict[Hashable, Value] = {}
    vague = UNKNOWN
    for value in given[: MAX_OPTIONS * 4]:
        for each in options(value):
            if type(each) is not Opaque:
                known[each] = each
            elif each.holds:  # one query for the same rows stands for them all
                known.setdefault((each.library, each.holds), each)
            elif (each.library and each.arguments) or type(each.of) is str:  # or a method of a text
                known[each] = each
            elif vague is UNKNOWN and FLAGS.get(each.name) is not each:
                vague = each
    found = list(known.values())[:MAX_OPTIONS]
    return Either(found) if len(found) > 1 else found[0] if found else vague


def flatten(value: Value | None, depth: int = 6) -> list[Value]:
    """Every option and element."""
    if type(value) is Either or type(value) is Items:
        return [each for part in contents(value) for each in flatten(part, depth - 1)] if depth else []
    return [] if value is None else [value]


def texts(value: Value | None) -> list[str]:
    return [each for each in flatten(value) if type(each) is str]


def first_text(value: Value | None) -> str | None:
    return next(iter(texts(value)), None)


def instances(value: Value | None) -> list[Instance]:
    """Those that it is or holds."""
    found = (each.holds if type(each) is Opaque else each for each in flatten(value))
    return [each for each in found if type(each) is Instance]


def first_instance(value: Value | None) -> Instance | None:
    return next(iter(instances(value)), None)


def made_with(value: Value | None) -> Arguments | None:
    """The arguments of the call that gave it."""
    return value.arguments if isinstance(value, Opaque | Instance) else None


def walk(starts: Iterable[Frame], follows: Callable[[Frame, Frame], bool] | None = None) -> dict[Frame, Frame | None]:
    """Every frame that is reached, nearest first, with the one that calls it."""
    reached: dict[Frame, Frame | None] = dict.fromkeys(starts)
    waiting = deque(reached)
    while waiting:
        for callee in (frame := waiting.popleft()).calls:
            if callee not in reached and (not follows or follows(frame, callee)):
                reached[callee] = frame
                waiting.append(callee)
    return reached


def constants(value: Value | None) -> list[str]:
    """Their names, written either way: `"GET"` or `Method.GET`."""
    return [each if isinstance(each, str) else each.name for each in flatten(value) if isinstance(each, str | Opaque)]


def is_true(value: Value | None) -> bool:
    return type(value) is Opaque and value.name in ("True", "true")


def entry(value: Value | None, *names: str) -> Value | None:
    for record in options(value):
        if type(record) is Record:
            for name in names:
                if name in record.entries:
                    return record.entries[name]
    return None


def entries(value: Value | None) -> dict[str, Value]:
    return value.entries if type(value) is Record else {}


def key(value: Value | None, depth: int = 3) -> Hashable:
    """Equal for values that a function would treat alike, and None for one that tells it nothing."""
    if type(value) is Opaque:
        is_made = value.library and (value.arguments or value.name in _VERBS) and value.library != BUILT_IN
        return value if is_made or FLAGS.get(value.name) is value else value.holds
    if type(value) is Function:
        return (id(value.fact), value.scope)
    if type(value) is Record:
        if not depth:
            return None
        if len(value.entries) > _SMALL and value.frame.function is None:
            return value
        known = [(name, found) for name, inner in value.entries.items() if (found := key(inner, depth - 1)) is not None]
        return tuple(known) or None
    if type(value) is Items or type(value) is Either:
        if len(inner := contents(value)) > _SMALL:
            return value
        keys = [key(each, depth - 1) for each in inner] if depth else []
        return tuple(keys) if any(each is not None for each in keys) else None
    return value
