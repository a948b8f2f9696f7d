"""The five capabilities over a folder of reports."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from msgspec.json import encode

from grantline.connectors.api import Call, Context, Finding, Found
from grantline.connectors.pages import Page, masks_in
from grantline.connectors.tests import capabilities
from grantline.connectors.tests.catalogue import Catalogue, Execution, Plan, Reader, in_detail, totals
from grantline.connectors.tests.folder import RunFolder, RunFolderSettings
from grantline.connectors.tests.items import MESSAGE_LENGTH, Items, plan_item
from grantline.connectors.tests.model import Details
from grantline.contract.errors import CallError, changed_between_pages
from grantline.contract.result import Item
from grantline.guards.paths import shown
from grantline.guards.text import decode

T = TypeVar("T")
Position = tuple[str, int, int]
"""The catalogue's version, an index, and an offset in the output at that index."""


class _Output(NamedTuple):
    name: str
    text: str = ""
    attachment: str = ""
    """The path of the file that holds the text."""


class Reports:
    def __init__(self, settings: RunFolderSettings, context: Context) -> None:
        self._settings, self._context, self._reader = settings, context, Reader()
        self._kept = _Kept()

    async def run(self, work: Callable[["View"], T], call: Call) -> T:
        def in_thread() -> T:
            folder = RunFolder(self._settings, self._context, call)
            return work(View(folder, self._reader.current(folder), call, self._kept))

        return await asyncio.to_thread(in_thread)


class _Kept:
    """The last thing made of each kind, so that the pages of a long output do not each read and mask all of it."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[object, Any]] = {}

    def get(self, kind: str, key: object, make: Callable[[], T], *, afresh: bool = False) -> T:
        kept = self._last.get(kind)
        if afresh or kept is None or kept[0] != key:
            kept = self._last[kind] = key, make()
        made: T = kept[1]
        return made


class View:
    """One call's answers."""

    def __init__(self, folder: RunFolder, catalogue: Catalogue, call: Call, kept: _Kept) -> None:
        self._folder, self._catalogue, self._call, self._kept = folder, catalogue, call, kept
        position: Position = call.position or (catalogue.version, 0, 0)
        version, self._index, self._offset = position
        if version != catalogue.version:
            raise changed_between_pages()

    def check(self) -> list[Finding]:
        problems = [*self._folder.notes, *(error.message for error in self._catalogue.unread.values())]
        if not self._catalogue.plans and not problems:
            problems.append("No JUnit XML or Allure result was found. Check `path` and `include`.")
        return [Finding("warning", problem) for problem in problems[:10]]

    def search_cases(self, arguments: capabilities.SearchCases) -> Found:
        words = arguments.query.casefold().split()

        def matches(latest: Execution) -> bool:
            text = f"{latest.outcome.suite} {latest.outcome.name}"
            # A search finds only what a read would show.
            return not words or (_holds(text, words) and _holds(self._items(latest).clean(text), words))

        hits = filter(matches, (history[0] for history in self._catalogue.cases.values()))
        return self._listed(hits, lambda hit: self._items(hit).case(), self._catalogue.unread.values())

    def get_case(self, arguments: capabilities.ById) -> Found:
        history = self._history(arguments.id)
        items, details = self._in_detail(history[0])
        texts = {"description": details.description, "location": details.location}
        fields: dict[str, Any] = {name: items.clean(text, 2 * MESSAGE_LENGTH) for name, text in texts.items() if text}
        fields |= {"totals": totals(history), "last_execution": history[0].id}
        notes = [error.message for error in self._catalogue.unread.values()]
        steps = [{"action": step["action"], "depth": step["depth"]} for step in details.steps]
        for name, value in (("labels", details.labels), ("steps", steps)):
            if value and not self._add_if_small(items, fields, name, value):
                notes.insert(0, f"The {name} are too long to show here. `tests.get_execution` gives the steps in full.")
        case = [items.case(**fields)]
        return Found(case, None, self._catalogue.version, masks_in(case), notes)

    def list_plans(self, arguments: capabilities.ListPlans) -> Found:
        words = arguments.query.casefold().split()
        plans = (plan for plan in self._catalogue.plans.values() if plan.executions or not plan.unread)
        hits = (plan for plan in plans if _holds(self._call.redactor.text(plan.id), words))
        return self._listed(hits, plan_item, self._catalogue.unread.values())

    def list_executions(self, arguments: capabilities.ListExecutions) -> Found:
        plans = [self._plan(arguments.plan)] if arguments.plan else self._catalogue.plans.values()
        executions = (execution for plan in plans for execution in plan.executions)
        if arguments.case:
            executions = (each for each in self._history(arguments.case) if arguments.plan in (None, each.plan))
        hits = (each for each in executions if arguments.status in (None, each.outcome.status))
        unread = (error for plan in plans for error in plan.unread)
        return self._listed(hits, lambda hit: self._items(hit).execution(), unread)

    def get_execution(self, arguments: capabilities.ById) -> Found:
        execution, unread = self._catalogue.executions.get(arguments.id), self._catalogue.unread
        if execution is None:
            if error := unread.get(arguments.id) or unread.get(arguments.id.rpartition("#")[0]):
                raise CallError(error.code, error.message)
            raise CallError("not_found", "There is no such execution. `tests.list_executions` gives their ids.")
        items, details = self._in_detail(execution)
        page = Page(self._call)
        fields: dict[str, Any] = {}
        outputs = [_Output(*each) for each in details.outputs]
        message = execution.outcome.message
        if len(message) > MESSAGE_LENGTH and not (outputs and message in outputs[0].text):
            outputs.insert(0, _Output("message", message))
        for name, value in (("steps", details.steps), ("attachments", details.attachments)):
            if value and not self._add_if_small(items, fields, name, value):
                outputs.append(_Output(name, "".join(f"{_as_line(each)}\n" for each in value)))
        outputs += [_Output(name, attachment=path) for name, path in details.readable]
        if self._call.position is None:
            page.add(items.execution(**fields))
        following = self._add_outputs(page, items, execution.id, outputs)
        return Found(page.items, following, self._catalogue.version, masks_in(page.items), self._folder.notes)

    def _add_outputs(self, page: Page, items: Items, execution_id: str, outputs: list[_Output]) -> Position | None:
        offset = self._offset
        for at, output in enumerate(outputs[self._index :], self._index):
            self._folder.mind_deadline()
            key = self._catalogue.version, execution_id, at, self._call.redactor
            # The catalogue's version does not cover attachments, so what is kept serves only to go on with one.
            if text := self._kept.get("output", key, partial(self._clean_output, items, output), afresh=not offset):
                rest = text[offset : offset + self._call.max_bytes]
                offset += len(page.add_text(rest, partial(items.output, output.name, output.attachment)) or "")
                if offset < len(text):
                    return self._catalogue.version, at, offset
            offset = 0
        return None

    def _clean_output(self, items: Items, output: _Output) -> str:
        if not output.attachment:
            return items.clean(output.text)
        try:
            if decoded := decode(self._folder.confinement.read(output.attachment)):
                return items.clean(decoded.text)
            self._folder.notes.append(f"`{shown(output.attachment)}` is not text.")
        except CallError as error:
            self._folder.notes.append(error.message)
        return ""

    def _add_if_small(self, items: Items, fields: dict[str, Any], name: str, value: Any) -> bool:
        room = self._call.max_bytes // 2 - len(encode(fields))
        if len(value) < room and len(encode(clean := items.all_clean(value))) < room:
            fields[name] = clean
        return name in fields

    def _listed(self, hits: Iterator[T], make: Callable[[T], Item], unread: Iterable[CallError]) -> Found:
        errors = list(unread)
        if errors and not self._catalogue.executions:
            raise CallError(errors[0].code, errors[0].message)
        page, following = Page(self._call), None
        for hit in islice(hits, self._index, None):
            if not page.add(make(hit)):
                following = self._catalogue.version, self._index + len(page.items), 0
                break
        notes = [*self._folder.notes, *(error.message for error in errors)]
        return Found(page.items, following, self._catalogue.version, masks_in(page.items), notes)

    def _history(self, case: str) -> tuple[Execution, ...]:
        if case not in self._catalogue.cases:
            raise CallError("not_found", "There is no such case. `tests.search_cases` gives their ids.")
        return self._catalogue.cases[case]

    def _plan(self, plan_id: str) -> Plan:
        if (plan := self._catalogue.plans.get(plan_id)) is None:
            raise CallError("not_found", "There is no such plan. `tests.list_plans` gives their ids.")
        if plan.unread and not plan.executions:
            raise CallError(plan.unread[0].code, plan.unread[0].message)
        return plan

    def _items(self, execution: Execution) -> Items:
        return Items(execution, self._call.redactor)

    def _in_detail(self, execution: Execution) -> tuple[Items, Details]:
        key = self._catalogue.version, execution.id
        outcome = self._kept.get("details", key, lambda: in_detail(self._folder, self._catalogue, execution.outcome))
        assert outcome.details is not None
        return Items(execution, self._call.redactor, outcome), outcome.details


def _holds(text: str, words: list[str]) -> bool:
    folded = text.casefold()
    return all(word in folded for word in words)


def _as_line(entry: Any) -> str:
    return "  " * int(entry.get("depth", 0)) + " | ".join(value for key, value in entry.items() if key != "depth")
