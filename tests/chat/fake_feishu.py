import json

from tests.chat.feishu_sdk import APP, FeishuStandIn, done, error, paged
from tests.chat.world import DEPARTMENTS, PEOPLE, SUBMITTED, World
from tests.support.standin import route


def user(name):
    return {
        "open_id": f"ou_{name}",
        "name": name.title(),
        "email": f"{name}@example.com",
        "mobile": "+8613000000000",
        "job_title": "Engineer",
        "leader_user_id": "ou_bob",
        "department_ids": [f"od-{PEOPLE[name]}"],
        "status": {"is_activated": True, "is_resigned": name == "gone"},
    }


def message(at, content, kind="text", chat="oc_team", **more):
    body = {"content": content if isinstance(content, str) else json.dumps(content)}
    facts = {"message_id": f"om_{at}", "chat_id": chat, "msg_type": kind, "create_time": f"{SUBMITTED + at}000"}
    return facts | {"body": body, "sender": {"id": "ou_ann", "sender_type": "user"}, **more}


class FakeFeishu(FeishuStandIn, World):
    kind, settings = "feishu", f'app_id = "{APP}"'
    person, department, chat = "ou_{}".format, "od-{}".format, "oc_{}".format

    def __init__(self):
        super().__init__()
        self.inbox, self.history, self.amount, self.step = [], [], "1200", "PENDING"
        self.sent, self.link = {}, "https://pay.example/?to=ann"

    @property
    def cards(self):
        return {to: content for to, content in self.inbox if isinstance(content, dict)}

    @route("GET", "/contact/v3/users/{id}")
    def get_user(self, request, id):
        return done(user=user(id[3:])) if id[3:] in PEOPLE else error(41050)

    @route("GET", "/contact/v3/users/batch")
    def get_users(self, request):
        return done(items=[user(id[3:]) for id in request.query.getall("user_ids") if id[3:] in PEOPLE])

    @route("POST", "/contact/v3/users/batch_get_id")
    def find_users(self, request):
        known = {user(name)["email"]: {"user_id": f"ou_{name}"} for name in PEOPLE}
        return done(user_list=[{"email": email, **known.get(email, {})} for email in request.json["emails"]])

    @route("GET", "/contact/v3/users/find_by_department")
    def members(self, request):
        names = [name for name, at in PEOPLE.items() if f"od-{at}" == request.query["department_id"]]
        return paged(request.query, list(map(user, names)))

    @route("GET", "/contact/v3/departments/{id}/children")
    def departments(self, request, id):
        rows = [
            {"open_department_id": f"od-{at}", "name": name, "parent_department_id": f"od-{parent}"}
            for at, (name, parent) in DEPARTMENTS.items()
            if id in ("0", f"od-{parent}")
        ]
        return paged(request.query, rows)

    @route("GET", "/im/v1/chats/{id}")
    def get_chat(self, request, id):
        return done(name=id[3:].title(), external=id == "oc_partners", user_count="12")

    @route("GET", "/im/v1/messages")
    def messages(self, request):
        asked = request.query
        first, last = int(asked.get("start_time", 0)), int(asked.get("end_time", 10**11))
        rows = [each for each in self.history if each.get(f"{asked['container_id_type']}_id") == asked["container_id"]]
        return paged(asked, [each for each in rows[::-1] if first <= int(each["create_time"][:-3]) <= last])

    @route("POST", "/im/v1/messages", writes=True)
    def send(self, request):
        to, content = request.json["receive_id"], json.loads(request.json["content"])
        assert to[:3] == {"open_id": "ou_", "chat_id": "oc_"}[request.query["receive_id_type"]]
        assert len(request.body) < 30_000 and len(request.json["uuid"]) <= 50
        if to.startswith("ou_") and to[3:] not in PEOPLE:
            return error(230013)
        if request.json["msg_type"] == "post":
            ((element,),) = content["zh_cn"]["content"]
            assert element.keys() == {"tag", "text"} and element["tag"] == "text"
            content = element["text"]
        if all(earlier.json.get("uuid") != request.json["uuid"] for earlier in self.applied):
            self.inbox.append((to, content))
        self.sent[id := f"om_hidden{len(self.sent)}"] = content
        return done(message_id=id, chat_id="oc_hidden")

    @route("PATCH", "/im/v1/messages/{id}", writes=True)
    def change_card(self, request, id):
        changed = json.loads(request.json["content"])
        assert self.sent[id]["config"]["update_multi"] and changed["config"]["update_multi"]
        self.sent[id].update(changed)
        return done()

    @route("GET", "/approval/v4/instances/{id}")
    def approval(self, request, id):
        if id != "2027":
            return error(1390003)
        receipt = f"https://files.example/receipt?signature={len(self.requests)}"
        form = [{"name": "Amount", "type": "amount", "value": self.amount}, {"name": "Receipt", "value": [receipt]}]
        form += [{"name": "Pay at", "type": "input", "value": self.link}]
        return done(
            instance_code=id,
            approval_code="expenses",
            approval_name="Travel",
            status="PENDING",
            open_id="ou_ann",
            start_time=f"{SUBMITTED}000",
            form=json.dumps(form),
            task_list=[
                {"id": "t1", "open_id": "ou_cai", "status": "APPROVED", "end_time": f"{SUBMITTED + 60}000"},
                {"id": "t2", "open_id": "ou_bob", "status": self.step, "end_time": "0"},
            ],
            timeline=[{"type": "PASS", "task_id": "t1", "open_id": "ou_cai", "comment": "Fine"}],
        )

    @route("POST", "/approval/v4/tasks/approve", writes=True)
    def approve(self, request):
        self.step = "APPROVED"
        return done()
