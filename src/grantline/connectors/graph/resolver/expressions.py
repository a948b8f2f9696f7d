"""Gives each kind of expression its value."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from grantline.connectors.graph.languages import facts as f
from grantline.connectors.graph.languages import literals
from grantline.connectors.graph.resolver import conditions, standard
from grantline.connectors.graph.resolver.framework import Site
from grantline.connectors.graph.resolver.values import (
    BUILT_IN,
    FLAGS,
    HOLE,
    OMITTED,
    UNKNOWN,
    Arguments,
    Class,
    Either,
    Frame,
    Function,
    Instance,
    Items,
    Opaque,
    Record,
    Value,
    either,
    instances,
    options,
)

if TYPE_CHECKING:
    from grantline.connectors.graph.resolver.program import Program

_MAX_ROUNDS, _ROUNDS_IN_FUNCTION = 100, 24
_RETURNED = Opaque("")
"""The value of a statement after which nothing runs."""
_PARAMETER = re.compile(r"\{\w*\}|/:\w+")


def _is_blank(value: Value) -> bool:
    return [each for each in options(value) if type(each) is str] == [""]


class Expressions:
    """Each kind in `facts.Expr` has the method of its name: `_call` for a `Call`."""

    def __init__(self, program: "Program") -> None:
        self._program, self._classes, self._calls = program, program.classes, program.calls
        self._members = program.members
        self._defined: set[int] = set()
        self._looping = False
        self._values: dict[type, Callable[[Any, Frame], Value]] = {
            kind: getattr(self, f"_{kind.__name__.lower()}") for kind in f.Expr.__args__
        }

    def value(self, expression: f.Expr | None, frame: Frame) -> Value:
        return UNKNOWN if expression is None else self._values[type(expression)](expression, frame)

    def arguments(self, call: f.Call, frame: Frame) -> Arguments:
        keywords: dict[str, Value] = {}
        for name, written in call.keywords.items():
            value = self.value(written, frame)
            keywords |= value.entries if not name and isinstance(value, Record) else {name: value}
            if not name and written != f.Name("kwargs"):
                keywords[""] = UNKNOWN  # it may hold more than was seen
        found = Arguments(self._elements(call.arguments, frame), keywords, frame, call.line)
        if frame.module.language == "python" and frame.function:
            if call.arguments and type(call.arguments[-1]) is f.Spread:
                keywords[""] = UNKNOWN
            found.fixed = conditions.fixed_texts(call, found)
        return found

    def _elements(self, written: list[f.Expr], frame: Frame) -> list[Value]:
        found: list[Value] = []
        for each in written:
            value = self._values[type(each)](each, frame)
            found += value.items if type(each) is f.Spread and type(value) is Items else [value]
        return found

    def _call(self, call: f.Call, frame: Frame) -> Value:
        written, receiver = call.callee, None
        if type(written) is f.Index and (names := self._method_names(written, frame)):
            each_way = (f.Call(f.Member(written.of, name), call.arguments, {}, call.line) for name in names)
            return either([self._call(each, frame) for each in each_way])
        if type(written) is not f.Member:
            callee = self.value(written, frame)
            name = written.id if type(written) is f.Name else ""
            arguments = self.arguments(call, frame)
            if call.markup and type(callee) is Function and isinstance(attributes := call.arguments[0], f.Record):
                has_defaults = f"{callee.fact.name}.defaultProps" in callee.scope.names
                arguments.literals = None if has_defaults else literals.given(attributes, callee.fact.props)
            return self._calls.call(Site(name, None, callee, arguments, call.markup))
        name, java = written.name, frame.module.language == "java"
        if written.of == f.ENCLOSING:
            arguments = self.arguments(call, frame)
            receiver, callee = self._program.overloads.enclosing(name, arguments)
        elif written.of == f.SUPER:
            arguments, receiver = self.arguments(call, frame), self._members.this(frame)
            callee = self._members.inherited(receiver, name, arguments)
        else:
            receiver = self.value(written.of, frame)
            arguments = self.arguments(call, frame)
            callee = either(
                [
                    (java and self._program.overloads.method(each, name, arguments))
                    or self._members.member(each, name, frame, call.line)
                    for each in options(receiver)
                ]
            )
        return self._calls.call(Site(name, receiver, callee, arguments, call.markup))

    def _method_names(self, index: f.Index, frame: Frame) -> list[str]:
        """Of `client[method](…)`."""
        keys = self._elements(index.keys, frame) if frame.module.language == "script" else []
        return [each for key in keys for each in options(key) if type(each) is str and each.isidentifier()]

    def _import(self, imported: f.Import, frame: Frame) -> Value:
        return self._program.names.imported(imported, frame)

    def _text(self, text: f.Text, frame: Frame) -> Value:
        if text.line:
            path = text.value.partition("?")[0]
            for part in _PARAMETER.split(path) if "{" in path or ":" in path else (path,):
                frame.module.address_parts.setdefault(part.strip("/"), text)
        return text.value

    def _name(self, name: f.Name, frame: Frame) -> Value:
        if (found := frame.names.get(name.id)) is not None:
            return found
        if name.id == "this" or name.id == "super":
            return self._members.this(frame)
        if (found := self._program.lookup(name.id, frame)) is not None:
            if type(found) is Class:
                frame.classes.add(found)
            return found
        for framework in self._program.hooks(frame, "global_name"):
            if (found := framework.global_name(name.id, frame)) is not None:
                return found
        return FLAGS.get(name.id) or Opaque(name.id, library=self._program.names.library_of(name.id, frame.module))

    def _member(self, member: f.Member, frame: Frame) -> Value:
        return self._members.member(self.value(member.of, frame), member.name, frame, member.line)

    def _index(self, index: f.Index, frame: Frame) -> Value:
        of, keys = self.value(index.of, frame), self._elements(index.keys, frame)
        first = keys[0] if keys else UNKNOWN
        if type(of) is Opaque and of.name == "config" and type(first) is str:
            for framework in self._program.hooks(frame, "setting"):
                if (stated := framework.setting(first, frame)) is not None:
                    return stated
        match of:
            case Items(items):
                at = int(first) if isinstance(first, str) and first.isdecimal() else len(items)
                return items[at] if at < len(items) else either(items)
            case Opaque(of=None | Opaque(), arguments=None, holds=None) if of.library:  # `List[int]`
                is_member = isinstance(first, str) and frame.module.language == "script"
                if not is_member and not isinstance(first, Instance):
                    return Opaque(of.name, of.of, Arguments(keys, {}, frame, 0), of.library)
            case Class():
                return Opaque("", of, Arguments(keys, {}, frame, 0))
            case Record() if first == "" or not isinstance(first, str | Either):
                return either(of.entries.values())
            case Opaque(holds=Instance() as held):
                return held
            case Instance() if not (isinstance(first, str) and first.isidentifier()):
                return of  # `user, created = …`
        return either([self._members.member(of, name, frame) for name in options(first) if isinstance(name, str)])

    def _join(self, join: f.Join, frame: Frame) -> Value:
        parts = [self.value(part, frame) for part in join.parts]
        if frame.module.language != "script":
            return standard.join(parts)
        for at, written in enumerate(join.parts):
            before = parts[at - 1] if at and type(written) is not f.Text else None
            if isinstance(before, str) and before.endswith("/") and _is_blank(parts[at]):
                # An id that is empty now is set before it is used, though a function may mean to give nothing.
                parts[at] = Either(["", HOLE]) if type(written) is f.Call else HOLE
        return standard.join(parts)

    def _record(self, written: f.Record, frame: Frame) -> Value:
        record = Record({}, frame)
        for name, each in written.entries:
            value = self.value(each, frame)
            if name:
                record.entries[self._computed_key(name, frame) if name[0] == "[" else name] = value
                continue
            for spread in options(value):
                if isinstance(spread, Record):
                    record.entries |= spread.entries
        for framework in self._program.hooks(frame, "record"):
            framework.record(record)
        return record

    def _computed_key(self, written: str, frame: Frame) -> str:
        first, *members = written.strip("[]").split(".")
        value = self._name(f.Name(first), frame)
        for name in members:
            value = self._members.member(value, name, frame)
        return value if isinstance(value, str) else written

    def _items(self, items: f.Items, frame: Frame) -> Value:
        return Items(self._elements(items.items, frame))

    def _spread(self, spread: f.Spread, frame: Frame) -> Value:
        return self.value(spread.of, frame)

    def _either(self, written: f.Either, frame: Frame) -> Value:
        return either([self.value(each, frame) for each in written.options])

    def _cast(self, cast: f.Cast, frame: Frame) -> Value:
        return self._program.types.typed(self.value(cast.value, frame), cast.type, frame)

    def _block(self, block: f.Block, frame: Frame) -> Value:
        for part in block.parts:
            if self._values[type(part)](part, frame) is _RETURNED:
                return _RETURNED
        return UNKNOWN

    def _when(self, when: f.When, frame: Frame) -> Value:
        if when.among:
            subject = self.value(when.subject, frame)
            holds = subject in when.among if isinstance(subject, str) else None
        else:
            holds = conditions.truth(self._program, when.subject, frame)
        if holds is not None:
            return self.value(when.then if holds else when.otherwise, frame)
        both = (self.value(when.then, frame), self.value(when.otherwise, frame))
        return either(each for each in both if each is not _RETURNED)

    def _test(self, test: f.Test, frame: Frame) -> Value:
        conditions.truth(self._program, test, frame)
        return UNKNOWN

    def _reference(self, reference: f.Reference, frame: Frame) -> Value:
        method = self._member(reference.method, frame)
        is_plain = type(method) is Function and len(method.overloads) == 1
        takes_one = type(method) is not Function or any(len(each.parameters) == 1 for each in method.overloads)
        return Function([reference.call], frame) if takes_one and not is_plain else method

    def _bind(self, bind: f.Bind, frame: Frame) -> Value:
        value, scope = self.value(bind.value, frame), frame
        if frame.module.language == "java" and type(bind.value) is not f.Cast:
            self._set_bare_field(bind.name, value, frame)
        if bind.maybe:
            if frame.module.language != "python":  # where it would be a new local
                scope = next((each for each in frame.scopes() if bind.name in each.names and not each.cls), frame)
            earlier = scope.names.get(bind.name)
            if earlier is not None and type(value) is not Class:
                keeps = type(earlier) is Instance and not instances(value)
                value = earlier if keeps else either([value, earlier])
        scope.names[bind.name] = value
        return value

    def _set_bare_field(self, name: str, value: Value, frame: Frame) -> None:
        this = frame.parent.this if frame.parent and frame.function else None
        if type(this) is Instance and frame.function and name not in frame.names:
            for framework in self._program.hooks(frame, "assigned"):
                framework.assigned(this, name, value, frame, frame.function.line)

    def _assign(self, assign: f.Assign, frame: Frame) -> Value:
        target, value = self.value(assign.of, frame), self.value(assign.value, frame)
        value = UNKNOWN if value is OMITTED else value
        if assign.name.startswith("["):
            self._assign_by_key(target, assign.name, value, frame)
            return value
        local = assign.of.id if isinstance(assign.of, f.Name) and frame.function else None
        for of in options(target):
            if isinstance(of, Record) and of.frame is not frame and local and local in frame.names:
                of = frame.names[local] = Record(dict(of.entries), frame)  # other callers share the argument
            self._members.assign(of, assign.name, value, frame, assign.line)
        return value

    def _assign_by_key(self, target: Value, written: str, value: Value, frame: Frame) -> None:
        """Of `['text']` or `[name]`, as in a loop that copies options."""
        is_literal = written.startswith("['")
        key = written[2:-2] if is_literal else self._computed_key(written, frame)
        is_known = is_literal or (key != written and value is not UNKNOWN)
        if isinstance(target, Record) and target.frame is frame and is_known:
            target.entries[key] = value

    def _return(self, written: f.Return, frame: Frame) -> Value:
        value = self.value(written.value, frame)
        frame.result = value if frame.result is None else either([frame.result, value])
        return _RETURNED if written.final else UNKNOWN

    def _loop(self, loop: f.Loop, frame: Frame) -> Value:
        over, nested, results = self.value(loop.over, frame), self._looping, []
        if isinstance(over, Opaque):
            over = over.holds or Opaque("", over, None, "" if over.library == BUILT_IN else over.library)
        elements = over.items if isinstance(over, Items) else [over]
        if nested or len(elements) > (_ROUNDS_IN_FUNCTION if frame.function else _MAX_ROUNDS) or not elements:
            elements = [either(elements)]
        self._looping = nested or len(elements) > 1
        try:
            for element in elements:
                frame.names[f.ELEMENT.id] = element
                self.value(loop.body, frame)
                results.append(self.value(loop.yields, frame))
        finally:
            self._looping = nested
        return UNKNOWN if all(each is UNKNOWN for each in results) else Items(results)

    def _function(self, fact: f.Function, frame: Frame) -> Value:
        function = Function([fact], frame)
        if id(fact) not in self._defined and not fact.owner:
            self._defined.add(id(fact))
            self._program.functions.append(function)
            if fact.decorators:
                for framework in self._program.hooks(frame, "defined"):
                    framework.defined(function)
        return function

    def _class(self, fact: f.Class, frame: Frame) -> Value:
        return self._classes.define(fact, frame)
