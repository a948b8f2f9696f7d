"""MyBatis-Plus, and the generic mappers like it, whose inherited methods work on an entity's table."""

import re
from functools import cache

from grantline.connectors.graph.frameworks.findings import Access, Gap, Operation, Table
from grantline.connectors.graph.frameworks.spelling import snake_case
from grantline.connectors.graph.frameworks.spring_settings import setting
from grantline.connectors.graph.model import bare
from grantline.connectors.graph.resolver.framework import Framework, LibrarySite
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    BUILT_IN,
    Class,
    Frame,
    Instance,
    Opaque,
    Value,
    instances,
    is_true,
)

_LIBRARIES = ("com.baomidou", "tk.mybatis", "com.github.yulichang", "com.mybatisflex")
_BASES = re.compile(r"\w*(?:Mapper|Service(?:Impl)?|Repository)|Model")
_READS = re.compile(r"select|get(?!BaseMapper|Class|Entity|Sql)|list|page|count|exist|query$|lambdaQuery")
_WRITES = re.compile(r"insert|save|update|delete|remove|lambdaUpdate")


def _is_theirs(name: Opaque, frame: Frame) -> bool:
    by_wildcard = name.library == BUILT_IN and not name.name.endswith("Repository")
    return any(
        each.startswith(_LIBRARIES) for each in (frame.module.source.wildcards if by_wildcard else [name.library])
    )


class MyBatisPlus(Framework):
    languages = ("java",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._table = cache(self._table_of)

    def _table_of(self, entity: Class) -> str:
        prefix = setting(self.program, "mybatis-plus.global-config.db-config.table-prefix", entity.module) or ""
        for body in self.program.classes.lineage(entity):
            named = body.cls and self.program.decorator(body.cls.fact.decorators, body, "TableName", "Table")
            if named and (name := named.text(0, "value", "name")):
                return prefix + bare(name) if is_true(named.get(None, "keepGlobalPrefix")) else bare(name)
        return prefix + snake_case(entity.name)

    def start(self) -> None:
        program = self.program
        for cls in program.classes.all:
            if cls.fact.decorators and program.decorator_of(cls, "TableName"):
                columns = []
                for name, (variable, body) in program.classes.fields(cls).items():
                    named = program.decorator(variable.decorators, body, "TableField", "TableId")
                    columns.append(bare((named and named.text(0, "value")) or snake_case(name)))
                program.findings.append(Table(self._table(cls), frozenset(columns)))

    def _type_arguments(self, of: Value | None) -> list[Value] | None:
        """None unless it inherits from one of these libraries."""
        for base in self.program.classes.library_bases(of) if isinstance(of, Instance) else ():
            if base.arguments and _BASES.fullmatch(base.name) and _is_theirs(base, base.arguments.frame):
                return base.arguments.positional
        return None

    def global_name(self, name: str, frame: Frame) -> Value | None:
        return self._mapper(self.program.members.this(frame)) if name == "baseMapper" else None

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        return self._mapper(of) if name == "baseMapper" else None

    def _mapper(self, service: Value | None) -> Value | None:
        given = self._type_arguments(service) or []
        if len(given) == 1 and isinstance(service, Instance):  # its interface names only the entity
            given = self._type_arguments(next(iter(self.program.classes.implementations(service)), None)) or []
        return self.program.classes.instance(given[0]) if len(given) == 2 and isinstance(given[0], Class) else None

    def library_call(self, site: LibrarySite) -> Value | None:
        name, receiver, first = site.name, site.receiver, site.arguments.get(0)
        if name == "getBaseMapper":
            return self._mapper(receiver) or receiver
        if name in ("leftJoin", "innerJoin", "rightJoin") and isinstance(first, Class):
            site.frame.findings.append(Access(self._table(first), "read", site.line))
            return None
        if name.endswith(("ChainWrapper", "Chain")):
            name, receiver = "update" if "Update" in name else "select", first
        given = self._type_arguments(receiver)
        if isinstance(receiver, Opaque) and receiver.name == "Db" and _is_theirs(receiver, site.frame):
            given = [first] if isinstance(first, Class) else [each.cls for each in instances(first)]
            given = given or self._type_arguments(self.program.members.this(site.frame)) or []
        operation: Operation | None = "write" if _WRITES.match(name) else "read" if _READS.match(name) else None
        if given is None or not operation:
            return None
        if not given or not isinstance(entity := given[-1], Class):
            site.frame.findings.append(Gap(f"the entity of {name} is not known", site.line))
            return None
        if isinstance(receiver, Instance) and receiver.cls is entity and name.startswith("get"):
            return None  # an active record's own getter
        if "OrUpdate" in name:  # it first looks for the row
            site.frame.findings.append(Access(self._table(entity), "read", site.line))
        site.frame.findings.append(Access(self._table(entity), operation, site.line))
        return Opaque(name, receiver, site.arguments, "mybatis-plus", self.program.classes.instance(entity))
