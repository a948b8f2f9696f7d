"""GitHub, checked against its own description, whose examples are also the stand-in's raw material."""

import re
import time

import jwt

from tests.support import oracles
from tests.support.standin import CANARY, Reply, StandIn, route

EDITIONS = ("api.github.com", "ghes-3.19")
R = "/repos/{owner}/{repo}"
HEAD, PUSHED, MAIN = "a" * 40, "b" * 40, "c" * 40
TOKEN = "s3cret-of-the-source"


def description(edition):
    files = [f"generated/{each}.json" for each in EDITIONS]
    return oracles.openapi(oracles.npm("@octokit/openapi", "24.0.0", *files) / f"generated/{edition}.json", "/api/v3")


def paged(request, rows):
    size, page = int(request.query["per_page"]), int(request.query.get("page", 1))
    return rows[(page - 1) * size : page * size]


class FakeGitHub(StandIn):
    prefix = "/api/v3"

    def __init__(self, edition=EDITIONS[0]):
        super().__init__(description(edition))
        self.tokens, self.app_key = {TOKEN}, None
        self.repositories = ["acme/shop", "acme/site", "acme/hr", "other/shop"]
        self.moved = {}
        self.titles = {1: "Refund fails", 2: "Refund is slow", 3: "New basket", 7: "Fix refunds"}
        self.body, self.comments = "It fails.", ["Seen it"]
        self.head, self.base, self.main, self.merged = HEAD, "main", MAIN, False
        self.check_runs, self.statuses = {}, {}
        self.obeys_qualifiers = True

    def example(self, method, template, status="200"):
        content = self.oracle.document["paths"][template][method]["responses"][status]["content"]["application/json"]
        value = self.oracle.resolved(next(iter(content["examples"].values())))["value"]
        # In these parts, GitHub's examples have fallen behind its schemas.
        stale = {name: [] for name in ("labels", "requested_teams", "files") if name in value}
        return {
            name: each for name, each in value.items() if name not in ("source", "parent", "template_repository")
        } | stale

    def authenticate(self, request):
        assert request.headers["X-GitHub-Api-Version"] == "2022-11-28"
        return (
            None if request.headers["Authorization"].removeprefix("Bearer ") in self.tokens else self.expired(request)
        )

    def throttled(self, request):
        headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()))}
        return Reply(403, {"message": CANARY}, headers)

    def now_called(self, owner, repo):
        return self.moved.get(f"{owner}/{repo}", f"{owner}/{repo}")

    def thread(self, example, name, number):
        own = {"number": number, "title": self.titles[number], "body": self.body, "comments": len(self.comments)}
        own |= {
            "repository_url": f"{self.url}/api/v3/repos/{name}",
            "html_url": f"https://github.example/{name}/{number}",
        }
        return {key: value for key, value in example.items() if key != "pull_request"} | own

    def pull(self, name, number):
        example = self.example("get", R + "/pulls/{pull_number}")
        base = example["base"] | {"ref": self.base, "repo": example["base"]["repo"] | {"full_name": name}}
        state = {"state": "closed" if self.merged else "open", "merged": self.merged}
        return self.thread(example, name, number) | state | {"base": base, "head": example["head"] | {"sha": self.head}}

    def comment(self, at):
        return self.example("get", R + "/issues/comments/{comment_id}") | {"id": at, "body": self.comments[at]}

    @route("POST", "/app/installations/{id}/access_tokens", login=True)
    def install(self, request, id):
        claims = jwt.decode(
            request.headers["Authorization"].removeprefix("Bearer "), self.app_key, ["RS256"], issuer="12"
        )
        assert claims["exp"] <= time.time() + 600
        self.tokens.add(token := f"installation-{len(self.logins)}-a1b2c3")
        return Reply(201, {"token": token, "expires_at": "2030-01-01T00:00:00Z"}) if id == "34" else Reply(404)

    @route("GET", "/search/{kind}")
    def search(self, request, kind):
        example = self.example("get", f"/search/{kind}")
        words, rest = re.findall(r'(?<!:)"([^" ]*)"', request.query["q"]), re.sub(r'"[^"]*"', "", request.query["q"])
        places = re.findall(r"(?:repo|user):([\w/-]+)", rest) if self.obeys_qualifiers else []
        names = [name for name in self.repositories if not places or {name, name.split("/")[0]} & set(places)]
        first = example["items"][0]
        if kind == "repositories":
            rows = [(name, first | {"full_name": name}) for name in names]
        elif kind == "issues":
            numbers = [number for number in self.titles if (number == 7) == ("is:pr" in rest)]
            rows = [(self.titles[number], self.thread(first, name, number)) for name in names for number in numbers]
        else:
            first = first | {"commit": first["commit"] | {"message": self.body}}
            rows = [(self.body, first | {"repository": first["repository"] | {"full_name": name}}) for name in names]
        found = [row for text, row in rows if all(word.lower() in text.lower() for word in words)]
        return example | {"total_count": len(found), "incomplete_results": False, "items": paged(request, found)}

    @route("GET", R)
    def repository(self, request, owner, repo):
        if f"{owner}/{repo}" not in self.repositories:
            return Reply(404)
        return self.example("get", R) | {
            "full_name": self.now_called(owner, repo),
            "default_branch": "main",
            "language": None,
        }

    @route("GET", R + "/issues/{number}")
    def issue(self, request, owner, repo, number):
        if int(number) not in self.titles:
            return Reply(404)
        return self.thread(self.example("post", R + "/issues", "201"), self.now_called(owner, repo), int(number))

    @route("GET", R + "/issues/{number}/comments")
    def list_comments(self, request, owner, repo, number):
        return [self.comment(at) for at in paged(request, range(len(self.comments)))]

    @route("POST", R + "/issues/{number}/comments", writes=True)
    def add_comment(self, request, owner, repo, number):
        self.comments.append(request.json["body"])
        return Reply(201, self.comment(len(self.comments) - 1))

    @route("GET", R + "/issues/comments/{id}")
    def get_comment(self, request, owner, repo, id):
        return self.comment(int(id))

    @route("DELETE", R + "/issues/comments/{id}", writes=True)
    def delete_comment(self, request, owner, repo, id):
        del self.comments[int(id)]
        return Reply(204)

    @route("GET", R + "/pulls/{number}")
    def get_pull(self, request, owner, repo, number):
        return self.pull(self.now_called(owner, repo), int(number))

    @route("POST", R + "/pulls", writes=True)
    def create_pull(self, request, owner, repo):
        self.titles[8] = request.json["title"]
        return Reply(201, self.pull(f"{owner}/{repo}", 8))

    @route("PUT", R + "/pulls/{number}/merge", writes=True)
    def merge(self, request, owner, repo, number):
        if request.json.get("sha", self.head) != self.head:
            return Reply(409, {"message": CANARY})
        self.merged = True
        return {"sha": "d" * 40, "merged": True, "message": "Merged"}

    @route("GET", R + "/actions/runs")
    def runs(self, request, owner, repo):
        run = self.example("get", R + "/actions/runs")["workflow_runs"][0]
        repository = run["repository"] | {"full_name": self.now_called(owner, repo)}
        return {
            "total_count": 3,
            "workflow_runs": paged(request, [run | {"id": id, "repository": repository} for id in (3, 2, 1)]),
        }

    @route("GET", R + "/commits/{ref}")
    def commit(self, request, owner, repo, ref):
        return self.example("get", R + "/commits/{ref}") | {"sha": self.main}

    @route("GET", R + "/commits/{ref}/check-runs")
    def list_check_runs(self, request, owner, repo, ref):
        run = self.example("get", R + "/commits/{ref}/check-runs")["check_runs"][0]
        rows = [run | {"name": name, "conclusion": state} for name, state in self.check_runs.items()]
        return {"total_count": len(rows), "check_runs": paged(request, rows)}

    @route("GET", R + "/commits/{ref}/status")
    def list_statuses(self, request, owner, repo, ref):
        example = self.example("get", R + "/commits/{ref}/status")
        rows = [example["statuses"][0] | {"context": name, "state": state} for name, state in self.statuses.items()]
        return example | {"state": "pending", "total_count": len(rows), "statuses": paged(request, rows)}

    @route("POST", R + "/deployments", writes=True)
    def deploy(self, request, owner, repo):
        return Reply(201, self.example("post", R + "/deployments", "201"))
