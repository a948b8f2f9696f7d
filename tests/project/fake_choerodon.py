"""Choerodon, after the controllers and queries of its agile and test services. None is packaged as an oracle."""

import html
from collections import Counter
from urllib.parse import parse_qsl

from tests.project.world import FakeTracker
from tests.support.standin import CANARY, Reply, route

AGILE, TEST = "/agile/v1/projects/{project}", "/test/v1/projects/{project}"
TIME = "2026-12-31 01:02:11"
TYPES = {"story": "故事", "task": "任务", "bug": "缺陷", "sub_task": "子任务"}
VERDICTS = ["通过", "失败", "未执行", "受阻"]
CASES = {1: (2, 1, "Refund a card"), 2: (2, 1, "Refund a gift"), 3: (5, 3, "Refund a salary"), 4: (2, 2, "登录")}
"""Project, folder and name."""
PLANS = {1: (2, "Spring run", "2026-11-01"), 2: (2, "Summer run", "2026-12-01"), 3: (5, "Reviews", "2026-12-02")}
RUNS = {
    1: (1, 1, "通过"),
    2: (1, 2, "受阻"),
    3: (2, 1, "失败"),
    4: (2, 2, "通过"),
    5: (2, 4, "未执行"),
    6: (3, 3, "失败"),
}
"""Plan, case and verdict."""


def sealed(id):
    return f"=x{id}=="


def opened(id):
    assert id.startswith("=x") and id.endswith("=="), "ids are opaque"
    return id[2:-2]


def fail(code="error.other"):
    return Reply(200, {"failed": True, "code": code, "message": CANARY})


def paged(request, rows):
    page, size = int(request.query["page"]), int(request.query["size"])
    return {"totalElements": len(rows), "content": rows[page * size : (page + 1) * size]}


def plain(markup):
    return html.unescape(markup.removeprefix("<p>").removesuffix("</p>").replace("<br>", "\n"))


def like(pattern, text):
    return pattern in ("%", "_") or pattern.lower() in text.lower()


class FakeChoerodon(FakeTracker):
    kind, secret = "choerodon", "grantline:s3cret-of-the-source"
    more_settings = 'organization = 7\nsite_url = "https://c7n.example"\ntimezone = "Asia/Shanghai"'
    projects = {"shop": "2", "hr": "5"}
    codes = {"shop": "SHOP2", "hr": "HR"}
    people = {"ada": sealed(1), "bo": sealed(2)}

    def __init__(self):
        super().__init__()
        self.revisions = Counter()
        self.steps = [
            {"testStep": "Sign in", "testData": "password: hunter2-9x", "expectedResult": "Home"},
            {"testStep": "Ask for a refund", "testData": None, "expectedResult": "Paid back"},
        ]

    def task_id(self, row):
        return f"{self.codes[row.project]}-{row.number}"

    def authenticate(self, request):
        assert request.headers["H-Tenant-Id"] == "7"
        return None if request.headers["Authorization"].startswith("Bearer session-") else self.expired(request)

    def failed(self, request):
        return fail()

    def project(self, number):
        return next(name for name, each in self.projects.items() if each == number)

    def status(self, state):
        return {"id": sealed(state), "name": self.statuses[state], "type": state}

    def issue(self, row):
        return {
            "issueId": sealed(row.number),
            "issueNum": self.task_id(row),
            "projectId": int(self.projects[row.project]),
            "issueTypeId": sealed("task"),
            "summary": row.title,
            "statusVO": self.status(row.state),
            "priorityVO": {"id": sealed(1), "name": "中"},
            "assigneeId": self.people.get(row.assignee, 0),
            "assigneeRealName": row.assignee and row.assignee.title(),
            "reporterRealName": "Bo",
            "estimatedEndTime": row.due and f"{row.due} 18:00:00",
            "lastUpdateDate": TIME,
        }

    def whole(self, row):
        more = {"description": row.description, "objectVersionNumber": self.revisions[row.number], "applyType": "agile"}
        return self.issue(row) | more

    def apply(self, row, given):
        row.title, row.due = given.get("summary", row.title), given.get("estimatedEndTime", "")[:10] or row.due
        if "description" in given:
            row.description = plain(given["description"])
        if "assigneeId" in given:
            (row.assignee,) = [name for name, id in self.people.items() if id == given["assigneeId"]]
        self.revisions[row.number] += 1
        return Reply(201, self.whole(row))

    def current(self, given):
        row = self.rows[int(opened(given["issueId"]))]
        return row if int(given["objectVersionNumber"]) == self.revisions[row.number] else None

    @route("POST", "/oauth/oauth/token", login=True)
    def login(self, request):
        if "{client_id}:{client_secret}".format(**dict(parse_qsl(request.body.decode()))) != self.secret:
            return self.expired(request)
        return {"access_token": f"session-{len(self.logins)}-a1b2c3", "expires_in": 3600}

    @route("GET", "/iam/choerodon/v1/users/self")
    def me(self, request):
        return {"id": self.people["ada"]}

    @route("POST", AGILE + "/issues/include_sub")
    def search(self, request, project):
        asked, assignees = request.json, request.json["otherArgs"].get("assigneeId")
        number = asked["searchArgs"].get("issueNum", "").removeprefix(f"{self.codes[self.project(project)]}-").lower()
        rows = [
            self.issue(row)
            for row in self.rows.values()
            if row.project == self.project(project)
            and number in self.task_id(row).lower()
            and all(like(word, row.title) for word in asked.get("contents", ()))
            and (not assignees or self.people.get(row.assignee) in assignees)
        ]
        return paged(request, rows[:: {"issueNum,asc": 1, "issueNum,desc": -1}[request.query["sort"]]])

    @route("GET", AGILE + "/issues/{id}")
    def get(self, request, project, id):
        return self.whole(self.rows[int(opened(id))])

    @route("POST", AGILE + "/issues", writes=True)
    def create(self, request, project):
        assert {"typeCode", "summary", "priorityCode", "priorityId", "issueTypeId"} <= set(request.json)
        return self.apply(self.add(self.project(project), ""), request.json)

    @route("PUT", AGILE + "/issues", writes=True)
    def edit(self, request, project):
        return self.apply(row, request.json) if (row := self.current(request.json)) else fail("error.Issue.update")

    @route("PUT", AGILE + "/issues/update_status", writes=True)
    def move(self, request, project):
        if not (row := self.current(request.query)):
            return fail("error.Issue.update")
        row.state = opened(request.query["transformId"]).removeprefix("to-")
        return self.apply(row, {})

    @route("GET", AGILE + "/schemes/query_transforms")
    def transforms(self, request, project):
        return [{"id": sealed(f"to-{state}"), "statusVO": self.status(state)} for state in self.statuses]

    @route("GET", AGILE + "/schemes/query_issue_types")
    def types(self, request, project):
        return [{"id": sealed(code), "name": name, "typeCode": code} for code, name in TYPES.items()]

    @route("GET", AGILE + "/priority/default")
    def priority(self, request, project):
        return {"id": sealed(1), "name": "中"}

    @route("GET", AGILE + "/product_version/versions")
    def versions(self, request, project):
        names = self.milestones[self.project(project)]
        return [{"versionId": sealed(name), "name": name, "statusCode": "version_planning"} for name in names]

    @route("GET", AGILE + "/issue_comment/{id}")
    def comments(self, request, project, id):
        row = self.rows[int(opened(id))]
        alike = {"lastUpdateDate": TIME, "replySize": row.replies}
        return [
            {"commentId": sealed(f"{opened(id)}-{at}"), "commentText": text, **alike}
            for at, text in enumerate(row.comments)
        ]

    @route("POST", AGILE + "/issue_comment", writes=True)
    def comment(self, request, project):
        self.rows[int(opened(request.json["issueId"]))].comments.append(plain(request.json["commentText"]))
        return Reply(201, self.comments(request, project, request.json["issueId"])[-1])

    @route("DELETE", AGILE + "/issue_comment/self/{id}", writes=True)
    def uncomment(self, request, project, id):
        number, at = map(int, opened(id).split("-"))
        del self.rows[number].comments[at]
        return Reply(204)

    # The test manager. Like the real one, it finds most things by id whatever project the address names.

    def case(self, id):
        project, _, name = CASES[id]
        return {
            "caseId": sealed(id),
            "projectId": project,
            "caseNum": f"T-{id}",
            "summary": name,
            "lastUpdateDate": TIME,
        }

    def run(self, id):
        _, case, verdict = RUNS[id]
        copied = {name: self.case(case)[name] for name in ("caseId", "projectId", "summary")}
        return copied | {"executeId": sealed(id), "executionStatusName": verdict}

    def runs(self, request):
        assert request.query["cycle_id"] == ""
        return [id for id, (plan, *_) in RUNS.items() if sealed(plan) == request.query["plan_id"]]

    @route("GET", TEST + "/issueFolder/query")
    def folders(self, request, project):
        return {"rootIds": sorted({sealed(folder) for owner, folder, _ in CASES.values() if owner == int(project)})}

    @route("POST", TEST + "/case/list_by_folder_id")
    def cases(self, request, project):
        rows = [self.case(id) for id, (_, folder, _) in CASES.items() if sealed(folder) == request.query["folder_id"]]
        words = request.json["contents"] or [""]
        rows = [each | {"folderName": "Pay"} for each in rows if any(like(word, each["summary"]) for word in words)]
        return paged(request, rows)

    @route("GET", TEST + "/case/{id}/info")
    def case_info(self, request, project, id):
        if (number := int(opened(id))) not in CASES:
            return fail("error.test.case.is.not.exist")
        files = [{"fileName": "cards.csv", "url": "https://files.example/cards.csv"}]
        return self.case(number) | {"description": "<p>A paid order</p>", "folder": "Pay", "attachment": files}

    @route("GET", TEST + "/case/step/query/{id}")
    def case_steps(self, request, project, id):
        return Reply(201, self.steps)

    @route("GET", TEST + "/plan/project_plan")
    def plans(self, request, project):
        return [
            {"planId": sealed(id), "name": name, "startDate": f"{day} 08:00:00"}
            for id, (owner, name, day) in PLANS.items()
            if owner == int(project)
        ]

    @route("GET", TEST + "/cycle/case/query/status")
    def totals(self, request, project):
        counts = Counter(RUNS[id][2] for id in self.runs(request))
        return {
            "statusVOList": [each | {"count": counts[each["statusName"]]} for each in self.verdicts(request, project)]
        }

    @route("POST", TEST + "/status/query")
    def verdicts(self, request, project):
        return [{"statusId": sealed(at), "statusName": name} for at, name in enumerate(VERDICTS)]

    @route("POST", TEST + "/cycle/case/query/caseList")
    def executions(self, request, project):
        more = {"assignedUser": {"realName": "Bo"}, "lastUpdateDate": TIME, "cycleName": "Pay"}
        return paged(request, [self.run(id) | more for id in self.runs(request)])

    @route("POST", TEST + "/cycle/case/{id}/info")
    def execution(self, request, project, id):
        assert "searchArgs" in request.json, "the real one fails without it"
        number = int(opened(id))
        if number not in RUNS or self.run(number)["projectId"] != int(project):
            return fail("error.cycle.case.not.exist")
        return self.run(number) | {"executorDate": TIME, "description": "<p>A paid order</p>"}

    @route("GET", TEST + "/cycle/case/step/query/{id}")
    def execution_steps(self, request, project, id):
        *passed, last = (each | {"stepStatus": sealed(0)} for each in self.steps)
        files = [{"attachmentName": "error.png", "url": "https://files.example/error.png"}]
        last |= {"stepStatus": sealed(1), "description": "Got a 500", "stepAttachment": files}
        return paged(request, [*passed, last])
