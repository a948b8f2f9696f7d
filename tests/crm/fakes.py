"""The same accounts, opportunities and conversations in ERPNext and in HubSpot. Opportunity 3 is outside the limits."""

from tests.crm import sdk
from tests.finance.fake_erpnext import OTHER, SHOP, UPDATED, FakeErpNext
from tests.support.standin import CANARY, Reply, StandIn, route

ACCOUNTS = {"71": "Acme", "72": "Bolt 工业", "73": "Crate"}
STAGES = ["Prospecting", "Negotiation", "Contract sent"]
OPPORTUNITIES = {
    "1": ("Acme renewal", "71", "Prospecting", "open"),
    "2": ("Bolt pilot", "72", "Negotiation", "won"),
    "3": ("Acme merger", "71", "Prospecting", "open"),
    "4": ("Acme add-on", "71", "Negotiation", "lost"),
}
KINDS = ["email", "call", "email", "email", "meeting"]
"""Of opportunity 1's communications, newest first."""


class ErpNextCrm(FakeErpNext):
    everything = 'kind = "erpnext"\ncompanies = ["*"]'

    def __init__(self):
        super().__init__()
        for id, name in ACCOUNTS.items():
            self.add("Customer", id, customer_name=name, website="acme.example", account_manager="ada@example.com")
        for stage in STAGES:
            self.add("Sales Stage", stage)
        for id, (title, account, stage, state) in OPPORTUNITIES.items():
            party = {"opportunity_from": "Customer", "party_name": account, "customer_name": ACCOUNTS[account]}
            status = {"open": "Replied", "won": "Converted", "lost": "Lost"}[state]
            deal = self.add(
                "Opportunity", id, title=title, company=OTHER if id == "3" else SHOP, status=status, **party
            )
            deal |= {"sales_stage": stage, "opportunity_amount": 1234567890123.1, "currency": "USD"}
            deal |= {"expected_closing": "2027-03-01", "opportunity_owner": "ada@example.com"}
        self.timelines["Customer", "71"] = self.timelines["Opportunity", "1"] = [
            {"name": f"{n}", "creation": f"2026-12-0{9 - n} 08:00:00", "content": f"Text {n}"}
            | {"communication_medium": {"call": "Phone"}.get(kind, kind.title()), "sender": "ada@example.com"}
            for n, kind in enumerate(KINDS)
        ]

    def stage(self, id):
        return self.docs["Opportunity"][id]["sales_stage"]

    def set_amount(self, id, amount):
        self.docs["Opportunity"][id]["opportunity_amount"] = amount

    def set_text(self, n, text):
        self.timelines["Opportunity", "1"][n]["content"] = text


class FakeHubSpot(StandIn):
    secret = "pat-a-throwaway-token"
    settings = 'kind = "hubspot"\npipelines = ["default"]'
    everything = 'kind = "hubspot"\npipelines = ["*"]'
    texts = {"email": "hs_email_text", "call": "hs_call_body", "meeting": "hs_meeting_body"}

    def __init__(self):
        super().__init__(sdk.oracle())
        owned = {"hubspot_owner_id": "9"}
        self.objects = {kind: {} for kind in ("deals", "emails", "calls", "meetings", "notes")}
        self.objects["companies"] = {id: owned | {"name": it, "domain": "acme.example"} for id, it in ACCOUNTS.items()}
        for id, (title, account, stage, state) in OPPORTUNITIES.items():
            pipeline = "77" if id == "3" else "default"
            deal = {"dealname": title, "pipeline": pipeline, "dealstage": f"{pipeline}{STAGES.index(stage)}"}
            deal |= {"hs_is_closed": str(state != "open").lower(), "hs_is_closed_won": str(state == "won").lower()}
            deal |= {"amount": "1234567890123.1", "closedate": "2027-03-02T03:00:00.120Z"}
            self.objects["deals"][id] = deal | owned | {"associations.company": account}
        for n, kind in enumerate(KINDS):
            activity = {"hs_timestamp": f"2026-12-0{9 - n}T00:00:00.000Z", self.texts[kind]: f"Text {n}"}
            self.objects[f"{kind}s"][f"{n}"] = (
                activity | owned | {"associations.deal": "1", "associations.company": "71"}
            )

    def stage(self, id):
        return STAGES[int(self.objects["deals"][id]["dealstage"].removeprefix("default"))]

    def set_amount(self, id, amount):
        self.objects["deals"][id]["amount"] = str(amount)

    def set_text(self, n, text):
        self.objects[f"{KINDS[n]}s"][str(n)][self.texts[KINDS[n]]] = text

    def authenticate(self, request):
        return None if request.headers.get("Authorization") == f"Bearer {self.secret}" else self.expired(request)

    def refused(self, request):
        return Reply(403, {"status": "error", "category": "MISSING_SCOPES", "message": CANARY})

    def record(self, kind, id, properties):
        times = {"createdAt": UPDATED, "updatedAt": "2026-12-30T17:02:11.482Z"}
        return {"id": id, "properties": {name: self.objects[kind][id].get(name) for name in properties}, **times}

    def batch(self, results):
        return {"status": "COMPLETE", "startedAt": UPDATED, "completedAt": UPDATED, "results": results}

    @route("GET", "/account-info/v3/details")
    def details(self, request):
        return {"portalId": 4242, "uiDomain": "app-eu1.hubspot.com", "companyCurrency": "USD", "timeZone": "US/Eastern"}

    @route("GET", "/crm/v3/owners/")
    def owners(self, request):
        owner = {"createdAt": UPDATED, "updatedAt": UPDATED, "archived": False, "type": "PERSON"}
        if "after" in request.query:
            return {"results": [owner | {"id": "9", "email": "ada@example.com"}]}
        return {"results": [owner | {"id": "8"}], "paging": {"next": {"after": "more"}}}

    @route("GET", "/crm/v3/pipelines/deals")
    def pipelines(self, request):
        def labelled(id, label, order):
            common = {"createdAt": UPDATED, "updatedAt": UPDATED, "archived": False}
            return common | {"id": id, "label": label, "displayOrder": order}

        def stages(pipeline):
            return [labelled(f"{pipeline}{n}", name, n) | {"metadata": {}} for n, name in enumerate(STAGES)][::-1]

        return {"results": [labelled(id, "Sales", 0) | {"stages": stages(id)} for id in ("77", "default")]}

    @route("POST", "/crm/v3/objects/{kind}/search")
    def search(self, request, kind):
        asked = request.json
        tests = [each for group in asked["filterGroups"] for each in group["filters"]]
        found = [
            id
            for id, has in self.objects[kind].items()
            if all(has.get(each["propertyName"]) in each.get("values", [each.get("value")]) for each in tests)
            and asked.get("query", "").lower() in (has.get("name") or has.get("dealname", "")).lower()
        ][:: -1 if asked["sorts"] == ["-createdate"] else 1]
        start = int(asked.get("after", 0))
        if (end := start + asked["limit"]) > 10_000:
            return Reply(400, {"category": "VALIDATION_ERROR"})
        page = {"total": len(found), "results": [self.record(kind, id, asked["properties"]) for id in found[start:end]]}
        return page | ({"paging": {"next": {"after": str(end)}}} if end < len(found) else {})

    @route("GET", "/crm/v3/objects/{kind}/{id}")
    def one(self, request, kind, id):
        known = id in self.objects[kind]
        return (
            self.record(kind, id, request.query["properties"].split(",")) if known else Reply(404, {"message": CANARY})
        )

    @route("PATCH", "/crm/v3/objects/deals/{id}", writes=True)
    def update(self, request, id):
        self.objects["deals"][id] |= request.json["properties"]
        return self.record("deals", id, request.json["properties"])

    @route("POST", "/crm/v3/objects/companies/batch/read")
    def companies(self, request):
        asked = request.json
        return self.batch([self.record("companies", each["id"], asked["properties"]) for each in asked["inputs"]])

    @route("POST", "/crm/v4/associations/deals/companies/batch/read")
    def associations(self, request):
        def link(company, type_id):
            label = {"category": "HUBSPOT_DEFINED", "typeId": type_id}
            return {"toObjectId": company, "associationTypes": [label]}

        deals = {
            each["id"]: self.objects["deals"][each["id"]].get("associations.company") for each in request.json["inputs"]
        }
        links = [{"from": {"id": id}, "to": [link("73", 341), link(main, 5)]} for id, main in deals.items() if main]
        return Reply(200 if all(deals.values()) else 207, self.batch(links))
