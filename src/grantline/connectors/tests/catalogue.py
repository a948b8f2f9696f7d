"""All the results in a folder, grouped into plans and cases. Each file is read once, until it changes."""

import posixpath
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec import Struct

from grantline.connectors.tests import allure, junit
from grantline.connectors.tests.folder import Damaged, RunFolder, Stamp
from grantline.connectors.tests.model import Fixtures, Outcome, short_id
from grantline.contract.errors import CallError
from grantline.guards.paths import shown

RESULT, CONTAINER = "-result.json", "-container.json"

_ALLURE_NAME = re.compile(r"[0-9a-f]{12}-(?:result|container)\.json$")
_Content = list[Outcome] | Fixtures | CallError | None


class Execution(Struct, gc=False):
    id: str
    plan: str
    outcome: Outcome
    modified: float
    failed_attempts: int
    superseded: bool = False

    @property
    def order(self) -> float:
        return self.outcome.order or self.modified


@dataclass
class Plan:
    id: str
    executions: list[Execution] = field(default_factory=list)
    modified: float = 0
    unread: list[CallError] = field(default_factory=list)

    @property
    def order(self) -> float:
        return max((execution.order for execution in self.executions), default=self.modified)


def totals(executions: Iterable[Execution]) -> dict[str, int]:
    return dict(Counter(execution.outcome.status for execution in executions))


def _plan_of(path: str) -> str:
    """Allure writes a file for each result, and Surefire and Gradle one for each class. Their folder is the run."""
    folder, name = posixpath.split(path)
    if name.lower().endswith(".json"):
        return shown(posixpath.join(folder, f"*{RESULT}"))
    return shown(posixpath.join(folder, "TEST-*.xml") if name.startswith("TEST-") else path)


class Catalogue:
    """One state of the folder. Plans, and each case's executions, are newest first."""

    def __init__(self, files: dict[str, tuple[Stamp, _Content]]) -> None:
        stamps = (short_id(path, stamp) for path, (stamp, content) in files.items() if content is not None)
        self.version = short_id("".join(stamps))
        self.unread: dict[str, CallError] = {}
        self.containers: dict[str, list[str]] = defaultdict(list)
        plans: dict[str, Plan] = {}
        for path, (stamp, content) in files.items():
            if isinstance(content, Fixtures):
                for child in content.children:
                    self.containers[child].append(path)
            elif content is not None:
                plan = plans.get(plan_id := _plan_of(path)) or plans.setdefault(plan_id, Plan(plan_id))
                plan.modified = max(plan.modified, stamp.modified)
                if isinstance(content, CallError):
                    self.unread[shown(path)] = content
                    plan.unread.append(content)
                    continue
                place = shown(path)
                for outcome in content:
                    own_id = f"{place}#{outcome.anchor}" if outcome.anchor else place
                    plan.executions.append(Execution(own_id, plan_id, outcome, stamp.modified, outcome.failed_attempts))
        self.plans = {plan.id: plan for plan in sorted(plans.values(), key=lambda plan: -plan.order)}
        self.executions: dict[str, Execution] = {}
        cases: dict[str, list[Execution]] = {}
        for plan in self.plans.values():
            if plan.id.endswith(RESULT):
                _mark_retries(plan.executions)
            for execution in plan.executions:
                self.executions[execution.id] = execution
                cases.setdefault(execution.outcome.case, []).append(execution)
            plan.executions = [execution for execution in plan.executions if not execution.superseded]
        # The collector walks lists but not such tuples, and every call waits while it does.
        self.cases = {
            case: tuple(sorted(history, key=lambda execution: (-execution.order, execution.superseded)))
            for case, history in cases.items()
        }


def _mark_retries(executions: list[Execution]) -> None:
    executions.sort(key=lambda execution: execution.order)
    previous: dict[str, Execution] = {}
    for execution in executions:
        if earlier := previous.get(key := execution.outcome.history or execution.id):
            earlier.superseded = True
            execution.failed_attempts = earlier.failed_attempts + (earlier.outcome.status == "failed")
        previous[key] = execution


class Reader:
    def __init__(self) -> None:
        self._files: dict[str, tuple[Stamp, _Content]] = {}
        self._catalogue: Catalogue | None = None
        self._lock = threading.Lock()

    def current(self, folder: RunFolder) -> Catalogue:
        with self._lock:
            stamps = folder.files((".xml", RESULT, CONTAINER))
            for path in self._files.keys() - stamps.keys():
                self._catalogue = None
                del self._files[path]
            for path, stamp in stamps.items():
                if path not in self._files or self._files[path][0] != stamp:
                    folder.mind_deadline()  # what was read stays, so the next call gets further
                    self._catalogue = None
                    self._files[path] = stamp, _read(folder, path)
            if self._catalogue is None:
                self._catalogue = Catalogue({path: self._files[path] for path in sorted(self._files)})
            return self._catalogue


def _read(folder: RunFolder, path: str) -> _Content:
    try:
        data = folder.confinement.read(path)
        if path.lower().endswith(RESULT):
            return [allure.read_result(path, data)] if is_allure(path) or b'"uuid"' in data else None
        if path.lower().endswith(CONTAINER):
            return allure.read_container(path, data) if is_allure(path) else None
        return junit.read(path, data)
    except Damaged as damage:
        return damage.error(path)
    except CallError as error:
        return CallError(error.code, error.message)  # without the traceback, which would keep the file's bytes


def is_allure(path: str) -> bool:
    """Its files are named by a UUID, which tells them from a `lint-result.json`."""
    return bool(_ALLURE_NAME.search(path))


def in_detail(folder: RunFolder, catalogue: Catalogue, outcome: Outcome) -> Outcome:
    read = folder.confinement.read
    try:
        if not outcome.anchor:
            containers = [read(path) for path in catalogue.containers.get(outcome.uuid, ())]
            return allure.read_detailed(outcome.path, read(outcome.path), containers)
        if again := junit.read(outcome.path, read(outcome.path), detailed=outcome.anchor):
            return again[0]
    except Damaged as damage:
        raise damage.error(outcome.path) from None
    raise CallError("conflict", f"`{shown(outcome.path)}` has just changed. List the executions again.")
