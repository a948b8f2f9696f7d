"""Linear. Every request is validated and executed against Linear's own schema, which also checks each reply."""

import uuid
from functools import cache

import graphql

from tests.project.world import FakeTracker
from tests.support import oracles
from tests.support.standin import CANARY, Reply, route

TIME = "2026-12-30T17:02:11.482Z"
TYPES = {"todo": "unstarted", "doing": "started", "done": "completed"}
COMPARISONS = {
    "eq": lambda value, given: value == given,
    "in": lambda value, given: value in given,
    "containsIgnoreCase": lambda value, given: given.lower() in value.lower(),
    "and": lambda value, given: all(passes(value, each) for each in given),
    "or": lambda value, given: any(passes(value, each) for each in given),
    "some": lambda value, given: any(passes(each, given) for each in value),
}


class Missing(Exception):
    pass


@cache
def schema(file):
    return graphql.build_schema(file.read_text(), assume_valid=True)


def passes(value, tests):
    return value is not None and all(
        COMPARISONS[name](value, given) if name in COMPARISONS else passes(value[name], given)
        for name, given in tests.items()
    )


def connection(nodes):
    def resolve(info, first=50, after=None, filter=None):
        found, start = [node for node in nodes if passes(node, filter or {})], int(after or 0)
        page = {"hasNextPage": start + first < len(found), "endCursor": str(start + first)}
        return {"nodes": found[start : start + first], "pageInfo": page}

    return resolve


def error(status, kind, code, message=CANARY):
    return Reply(status, {"errors": [{"message": message, "extensions": {"type": kind, "code": code}}]})


class FakeLinear(FakeTracker):
    kind, secret = "linear", "lin_api_s3cret-of-the-source"

    def __init__(self):
        super().__init__()
        self.schema = schema(oracles.spec("linear.schema.graphql"))

    def is_write(self, request):
        return request.json["query"].startswith("mutation")

    def authenticate(self, request):
        return None if request.headers["Authorization"] == self.secret else self.expired(request)

    def throttled(self, request):
        return error(400, "ratelimited", "RATELIMITED")

    def expired(self, request):
        return error(400, "authentication error", "AUTHENTICATION_ERROR")

    def refused(self, request):
        return error(200, "forbidden", "FORBIDDEN")

    def failed(self, request):
        if request.writes:
            return Reply(200, {"data": {"result": {"success": False}}})
        return error(200, "invalid input", "INVALID_INPUT")

    @route("POST", "/graphql")
    def execute(self, request):
        document = graphql.parse(request.json["query"])
        assert not graphql.validate(self.schema, document)
        result = graphql.execute_sync(self.schema, document, self.root(), variable_values=request.json["variables"])
        if result.errors and isinstance(result.errors[0].original_error, Missing):
            return error(200, "invalid input", "INPUT_ERROR", "Entity not found: Issue")
        assert not result.errors
        return {"data": result.data}

    def root(self):
        milestones = [
            {"id": name, "name": name, "updatedAt": TIME, "status": "next", "project": self.roadmap(project)}
            for project, names in self.milestones.items()
            for name in names
        ]
        return {
            "viewer": self.person("ada"),
            "teams": connection([self.team(project) for project in self.projects]),
            "projectMilestones": connection(milestones),
            "issues": connection([self.issue(row) for row in reversed(self.rows.values())]),
            "issue": lambda info, id: self.issue(self.find(id)),
            "comment": lambda info, id: self.comment(*self.find_comment(id)),
            "issueCreate": self.create,
            "issueUpdate": lambda info, id, input: self.apply(self.find(id), input),
            "commentCreate": self.add_comment,
            "commentDelete": self.delete_comment,
        }

    def find(self, id):
        if row := self.row(id.removeprefix("id-of-")):
            return row
        raise Missing

    def find_comment(self, id):
        key, at = id.split("/")
        return self.row(key), int(at)

    def person(self, who):
        return who and {"id": who, "name": who.title(), "isMe": who == "ada"}

    def state(self, state):
        return {"id": state, "name": self.statuses[state], "type": TYPES[state]}

    def team(self, project):
        return {"id": project, "key": self.projects[project], "states": connection(list(map(self.state, TYPES)))}

    def roadmap(self, project):
        return {"id": f"roadmap-{project}", "url": "https://linear.example/p", "accessibleTeams": [self.team(project)]}

    def comment(self, row, at):
        more = {"createdAt": TIME, "updatedAt": TIME, "children": connection([{"id": "a-reply"}] * row.replies)}
        return {"id": f"{self.task_id(row)}/{at}", "url": "https://linear.example/c", "body": row.comments[at], **more}

    def issue(self, row):
        return {
            "id": f"id-of-{self.task_id(row)}",
            "identifier": self.task_id(row),
            "url": f"https://linear.example/issue/{self.task_id(row)}",
            "updatedAt": TIME,
            "title": row.title,
            "description": row.description or None,
            "dueDate": row.due,
            "priority": 0,
            "priorityLabel": "No priority",
            "team": self.team(row.project),
            "state": self.state(row.state),
            "assignee": self.person(row.assignee),
            "comments": connection([self.comment(row, at) for at in range(len(row.comments))]),
        }

    def apply(self, row, given):
        names = {
            "title": "title",
            "description": "description",
            "assigneeId": "assignee",
            "dueDate": "due",
            "stateId": "state",
        }
        vars(row).update({ours: given[theirs] for theirs, ours in names.items() if theirs in given})
        return {"success": True, "issue": self.issue(row)}

    def create(self, info, input):
        assert uuid.UUID(input["id"]).version == 4
        return self.apply(self.add(input["teamId"], ""), input)

    def add_comment(self, info, input):
        (row := self.find(input["issueId"])).comments.append(input["body"])
        return {"success": True, "comment": self.comment(row, len(row.comments) - 1)}

    def delete_comment(self, info, id):
        row, at = self.find_comment(id)
        del row.comments[at]
        return {"success": True}
