"""WeCom's users, departments and approvals, and their items. It has no links to them, so evidence is an API path."""

from typing import Any

from msgspec import Struct, field

from grantline.connectors.chat import capabilities as contract
from grantline.connectors.chat.messenger import approval_item
from grantline.connectors.vendor import item, utc
from grantline.contract.result import Item

_ACTIVE = 1
_DECISIONS = {1: "pending", 2: "approved", 3: "rejected"}
_STATUSES = _DECISIONS | {4: "withdrawn", 6: "withdrawn", 7: "deleted", 10: "paid"}
_STEPS = _DECISIONS | {4: "transferred", 11: "returned", 12: "transferred", 13: "approved"}


class User(Struct):
    userid: str
    name: str = ""
    department: list[int] = []
    position: str | None = None
    email: str | None = None
    biz_mail: str | None = None
    direct_leader: list[str] = []
    status: int = _ACTIVE

    def member(self, **more: Any) -> Item:
        fields = {"name": self.name, "departments": list(map(str, self.department)), **more}
        return item("user", self.userid, None, f"user/get?userid={self.userid}", self.name, fields)

    def item(self) -> Item:
        return self.member(
            title=self.position or None,
            email=self.biz_mail or self.email or None,
            manager=next(iter(self.direct_leader), None),
            active=self.status == _ACTIVE,
        )


class Department(Struct):
    id: int
    name: str = ""
    parentid: int = 0
    department_leader: list[str] = []

    def item(self) -> Item:
        parent, leader = str(self.parentid) if self.parentid else None, next(iter(self.department_leader), None)
        fields = {"name": self.name, "parent": parent, "leader": leader}
        return item("department", self.id, None, f"department/list?id={self.id}", self.name, fields)


class Person(Struct):
    userid: str | None = None


class Decision(Struct):
    sp_status: int
    approver: Person = field(default_factory=Person)
    speech: str | None = None
    sptime: int = 0


class Node(Struct):
    details: list[Decision] = []


class Approval(Struct):
    sp_no: str
    sp_status: int
    sp_name: str = ""
    apply_time: int = 0
    applyer: Person = field(default_factory=Person)
    batch_applyer: list[Person] = []
    sp_record: list[Node] = []
    notifyer: list[Person] = []
    apply_data: dict[str, Any] = {}

    @property
    def decisions(self) -> list[Decision]:
        return [decision for node in self.sp_record for decision in node.details]

    @property
    def involved(self) -> set[str]:
        people = [
            self.applyer,
            *self.batch_applyer,
            *self.notifyer,
            *(decision.approver for decision in self.decisions),
        ]
        return {person.userid for person in people if person.userid}

    def item(self) -> Item:
        fields = contract.Approval(
            title=self.sp_name,
            status=_STATUSES.get(self.sp_status, str(self.sp_status)),
            applicant=self.applyer.userid,
            created_at=utc(self.apply_time),
            form=_filled(self.apply_data.get("contents") or []),
            steps=[
                contract.Step(
                    approver=each.approver.userid,
                    status=_STEPS.get(each.sp_status, str(each.sp_status)),
                    comment=each.speech or None,
                    decided_at=utc(each.sptime),
                )
                for each in self.decisions
            ],
        )
        return approval_item(self.sp_no, f"oa/getapprovaldetail#{self.sp_no}", fields)


def _filled(part: Any) -> Any:
    """A form as it was filled in: without hidden controls, translations, and the blanks of other kinds of value."""
    match part:
        case [{"text": text, "lang": _}, *_]:
            return text
        case list():
            return [_filled(each) for each in part if not (isinstance(each, dict) and each.get("hidden"))]
        case {"control": control}:
            return {"name": _filled(part.get("title")) or control, "value": _filled(part.get("value"))}
        case dict():
            given = {key: _filled(value) for key, value in part.items() if value not in ("", [], {}, None)}
            return given if len(given) > 1 else next(iter(given.values()), None)
    return part
