"""What using an entity does with no query in sight: lazy relations are loaded, and changes are stored."""

import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from grantline.connectors.graph.frameworks.findings import Access, Route, found_in, leading_to, touch
from grantline.connectors.graph.frameworks.jpa import Jpa
from grantline.connectors.graph.frameworks.jpa_entities import NEW, SAVING, SENT, STORED, Entities
from grantline.connectors.graph.frameworks.spring_settings import setting
from grantline.connectors.graph.resolver.framework import Framework, Site
from grantline.connectors.graph.resolver.overloads import property_of
from grantline.connectors.graph.resolver.program import Program
from grantline.connectors.graph.resolver.values import (
    Arguments,
    Class,
    Frame,
    Instance,
    Items,
    Opaque,
    Value,
    constants,
    instances,
    is_true,
    texts,
    walk,
)

_CHANGES = frozenset(("add", "addAll", "remove", "removeAll", "removeIf", "retainAll", "clear", "put"))
_COLLECTION = re.compile(r"(?:Array|Linked|Hash|Tree|empty)\w*")
_ANSWERS = re.compile(
    r"ok|success|succeed|body|data|setData|ResponseEntity|(?:Api|Ajax|Json|Common)?(?:Result|Response)"
)


class _Proxy(NamedTuple):
    """What the latest getter gave, if that was a relation whose key its owner holds."""

    frame: Frame
    line: int
    rows: list[Instance]
    findings_before: int

    def is_receiver_of(self, site: Site) -> bool:
        return (self.frame, self.line, self.rows) == (site.frame, site.line, instances(site.receiver))


def _is_empty(value: Value | None) -> bool:
    if isinstance(value, Opaque):
        is_collection = value.arguments and not value.arguments.positional and _COLLECTION.fullmatch(value.name)
        return value.name == "null" or bool(is_collection)
    return isinstance(value, Items) and not value.items


class JpaObjects(Framework):
    languages = ("java",)

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._changes: list[tuple[Instance, Frame, int]] = []
        self._relation_changes: list[tuple[list[str | None], Frame, int]] = []
        self._answers: dict[Frame, list[Instance]] = defaultdict(list)
        self._proxy: _Proxy | None = None

    @cached_property
    def entities(self) -> Entities:
        return self.program.framework(Jpa).entities

    def created(self, instance: Instance, arguments: Arguments) -> Instance:
        if not self.entities.tables(instance.cls):
            return instance
        is_whole = any(self.entities.of(each) and type(each) is not Instance for each in arguments.positional)
        return self.entities.row(instance.cls, SENT if is_whole else NEW)

    def read(self, owner: Instance, name: str, frame: Frame, line: int) -> None:
        relation = self.entities.relations(owner.cls).get(name)
        if relation and not relation.eager and owner.origin not in (NEW, SENT):
            self.entities.follow(owner.cls, [name], frame, line)

    def change(self, owner: Instance, name: str, frame: Frame, line: int, value: Value | None = None) -> None:
        entities = self.entities
        if name not in self.program.classes.fields(owner) or "Transient" in entities.annotations(owner.cls, name):
            return
        relation = entities.relations(owner.cls).get(name)
        if relation and owner.origin != SENT and not (owner.origin == NEW and _is_empty(value)):
            keyed = relation.many and relation.owns and not relation.link  # the other's table holds the key
            stored = [each for each in entities.of(value) if each.origin == STORED and not relation.many]
            cascades = relation.cascades & (SAVING | {"REMOVE"}) and not stored
            tables = [
                relation.link if relation.owns else None,
                *entities.tables(relation.target if cascades or keyed else None),
            ]
            self._relation_changes.append((tables, frame, line))
        if owner.origin not in (NEW, SENT) and not (relation and (relation.many or not relation.owns)):
            self._changes.append((owner, frame, line))

    def member(self, of: Value, name: str, frame: Frame, line: int) -> Value | None:
        if type(of) is Instance and frame.function and frame.parent and frame.parent.this is not of:
            self.read(of, name, frame, line)
        return None

    def assigned(self, of: Value, name: str, value: Value, frame: Frame, line: int) -> None:
        if frame.function and frame.function.name == f"set{name[:1].upper()}{name[1:]}":
            return  # a setter is seen where it is called
        for owner in self.entities.of(of):
            self.change(owner, name, frame, line, value)

    def called(self, site: Site, entered: list[Frame], result: Value) -> None:
        name, receiver, given, frame = site.name, site.receiver, site.arguments.positional, site.frame
        if name in _CHANGES and type(receiver) is Opaque:
            for owner in self.entities.of(receiver.of):
                if (field := property_of(receiver.name)) in self.entities.relations(owner.cls):
                    self.change(owner, field, frame, site.line)
        elif name.startswith("get") and not given:
            self._get(site, result)
        elif name.startswith("set") and len(given) == 1:
            for owner in self.entities.of(receiver):
                self.change(owner, property_of(name), frame, site.line, given[0])
        if name in ("map", "flatMap") and given and type(getter := given[0]) is Opaque and type(getter.of) is Instance:
            self.read(next(iter(self.entities.of(receiver)), getter.of), property_of(getter.name), frame, site.line)
        elif given and _ANSWERS.fullmatch(name) and (rows := self.entities.of(Items(given))):
            self._answers[frame] += rows

    def _get(self, site: Site, result: Value) -> None:
        findings, proxy = site.frame.findings, self._proxy
        if proxy and site.name == "getId" and proxy.is_receiver_of(site):
            del findings[proxy.findings_before :]  # it has its key without being loaded
        before, field, owners = len(findings), property_of(site.name), self.entities.of(site.receiver)
        for owner in owners:
            self.read(owner, field, site.frame, site.line)
        relation = self.entities.relations(owners[0].cls).get(field) if owners else None
        is_proxy = relation and relation.owns and not relation.many
        self._proxy = _Proxy(site.frame, site.line, instances(result), before) if is_proxy else None

    def finish(self) -> None:
        self._store_changes()
        for route in self.program.findings:
            if isinstance(route, Route) and route.module.language == "java":
                self._respond(route)

    def _store_changes(self) -> None:
        """A transaction stores what it changes in the entities that it has loaded, with no call to `save`."""
        if not self._changes and not self._relation_changes:
            return
        java = [each for each in self.program.frames if each.module.language == "java"]
        saving = self.program.framework(Jpa).saving
        within = walk((*filter(self._begins_transaction, java), *saving))
        before_saving = walk(leading_to(java, saving.__contains__))
        for changed, frame, line in self._relation_changes:
            if frame in within or frame in before_saving:
                touch(frame, changed, "write", line)
        for owner, frame, line in self._changes:
            tables = self.entities.tables(owner.cls)
            nearby = (frame, *frame.calls, *(inner for each in frame.calls for inner in each.calls))
            reads = (each for near in nearby for each in found_in(near, Access) if each.operation == "read")
            if frame in within and (owner.origin == STORED or any(each.table in tables for each in reads)):
                touch(frame, tables, "write", line)

    def _begins_transaction(self, frame: Frame) -> bool:
        if not (frame.function and frame.parent and (cls := frame.parent.cls)):
            return False
        found = self.program.decorator(frame.function.decorators + cls.fact.decorators, frame.parent, "Transactional")
        return found is not None and not is_true(found.get(None, "readOnly"))

    def _respond(self, route: Route) -> None:
        """An entity that a handler answers with is written out whole, while its session is still open."""
        for frame in route.frames:
            wrapped = (row for each in (walk([frame]) if self._answers else ()) for row in self._answers.get(each, ()))
            rows = [each for each in (*instances(frame.result), *wrapped) if each.origin == STORED]
            if rows and setting(self.program, "spring.jpa.open-in-view", route.module) != "false":
                for row in rows:
                    self._serialise(row.cls, [], frame, route.line, set())

    def _serialise(self, cls: Class | None, ignored: list[str], frame: Frame, line: int, seen: set[Class]) -> None:
        if not cls or cls in seen:
            return
        seen.add(cls)
        by_class = self.program.decorator_of(cls, "JsonIgnoreProperties")
        ignored = ignored + texts(by_class.get(0, "value") if by_class else None)
        for name in self.entities.relations(cls):
            marks = self.entities.annotations(cls, name)
            hidden = "JsonIgnore" in marks or "JsonBackReference" in marks
            write_only = "JsonProperty" in marks and constants(marks["JsonProperty"].get(None, "access")) == [
                "WRITE_ONLY"
            ]
            if name not in ignored and not hidden and not write_only:
                inner = texts(marks["JsonIgnoreProperties"].get(0, "value")) if "JsonIgnoreProperties" in marks else []
                self._serialise(self.entities.follow(cls, [name], frame, line), inner, frame, line, seen)
