"""What a source file says, in terms that all languages share. It depends on that file alone, so it can be cached."""

from typing import TypeAlias

from msgspec import Struct


class Fact(Struct, array_like=True, tag=True, tag_field="fact", gc=False):
    pass


class Text(Fact):
    value: str
    line: int = 0
    """Only in a script, of one that may be part of an address."""


class Name(Fact):
    id: str


class Member(Fact):
    of: "Expr"
    name: str
    line: int = 0


class Index(Fact):
    """A subscript, or a generic type with its arguments."""

    of: "Expr"
    keys: "list[Expr]"


class Call(Fact):
    callee: "Expr"
    arguments: "list[Expr]"
    keywords: "dict[str, Expr]"
    line: int
    markup: bool = False
    """An element such as `<List url=… />`; its one argument holds the attributes."""


class Join(Fact):
    """A concatenation or a template."""

    parts: "list[Expr]"


class Record(Fact):
    entries: "list[tuple[str, Expr]]"
    """An empty key spreads its value."""


class Items(Fact):
    items: "list[Expr]"


class Spread(Fact):
    of: "Expr"


class Either(Fact):
    options: "list[Expr]"


class Cast(Fact):
    value: "Expr"
    type: "Expr"


class Import(Fact):
    module: str
    name: str | None = None


class Block(Fact):
    """Statements, or an expression whose value does not matter. It is kept for the calls within it."""

    parts: "list[Expr]"


class Bind(Fact):
    name: str
    value: "Expr"
    maybe: bool = False
    """In a branch, so the earlier value may survive."""


class Assign(Fact):
    of: "Expr"
    name: str
    value: "Expr"
    line: int


class Return(Fact):
    value: "Expr"
    final: bool = False
    """Whether nothing after it runs. Only a reader that marks every branch with `When` may say so."""


class When(Fact):
    """A branch that a flag, or a comparison with fixed texts, may decide."""

    subject: "Expr"
    among: list[str]
    """Empty if the subject is a flag, or a `Test` of flags."""
    then: "Expr"
    otherwise: "Expr"


class Test(Fact):
    """Part of a condition. Its operator is `and`, `or`, `not`, `==`, `in` or `is None`."""

    operator: str
    parts: "list[Expr]"


class Reference(Fact):
    """`a::b`, with a function that calls it, for when it is a library's."""

    method: Member
    call: "Function"


class Loop(Fact):
    """Its body finds each element under the name `ELEMENT`."""

    over: "Expr"
    body: "Expr"
    yields: "Expr | None" = None
    """In a comprehension."""


class Variable(Fact):
    """A parameter or a field."""

    name: str
    type: "Expr | None" = None
    value: "Expr | None" = None
    decorators: "list[Expr]" = []
    line: int = 0
    rest: str = ""
    """`*` takes the remaining arguments, and `**` the remaining keywords."""


class Function(Fact):
    name: str
    line: int
    end: int
    parameters: list[Variable]
    body: "Expr | None"
    """None if it is abstract."""
    returns: "Expr | None" = None
    decorators: "list[Expr]" = []
    owner: str = ""
    """The type that it is a method of, where methods are declared apart from their type."""
    props: dict[str, str] = {}
    """Those of a component that its branches test, each with its value when left out: see `literals`."""


class Class(Fact):
    name: str
    line: int
    end: int
    bases: "list[Expr]"
    fields: dict[str, Variable]
    methods: dict[str, list[Function]]
    decorators: "list[Expr]" = []
    type_parameters: list[Variable] = []
    keywords: "dict[str, Expr]" = {}
    abstract: bool = False


Expr: TypeAlias = (
    Text | Name | Member | Index | Call | Join | Record | Items | Spread | Either | Cast | Import | Block | Bind
    | Assign | Return | When | Test | Reference | Loop | Function | Class
)  # fmt: skip

NOTHING = Block([])
THIS, SUPER, ELEMENT = Name("this"), Name("super"), Name("$element")
ENCLOSING = Name("$enclosing")
"""The receiver of a method that is called without one."""
CONSTRUCTOR = "constructor"
ENTER = "$enter"
"""Called with the manager of a `with` statement."""
DEFAULT = "$default"
"""Called with a value, and what stands in if it is left out."""
SETTER = "="
"""Follows a property's name in the key of its setter among a class's methods."""


def name_of(written: Expr) -> str:
    """The last name in `a`, `a.b` or `a.b(…)`, as of a decorator."""
    named = written.callee if type(written) is Call else written
    return named.id if type(named) is Name else named.name if type(named) is Member else ""


class Source(Struct, array_like=True, gc=False):
    language: str
    body: Expr | None = None
    imports: dict[str, Import] = {}
    wildcards: list[str] = []
    """Modules whose every name is imported."""
    package: str = ""
    text: str = ""
    """Of a file that is not a program, such as a schema."""
    broken_at: int = 0
    """The first line that did not parse."""
