"""Stand-ins for Superset and Metabase. The slow tests hold the first to a real one; the second follows the source."""

import csv
import io
import json
import re
import uuid
from datetime import UTC, datetime

from tests.bi.world import BROKEN, CHARTS, COLUMNS, DASHBOARDS, ORDERS, PAYROLL, PLACES, REVENUE, ROW_LIMIT, SALES
from tests.bi.world import TOP_REGIONS as TOP
from tests.support.standin import CANARY, Reply, StandIn, route

UPDATED = "2026-12-30T17:02:11Z"


class SupersetFacts:
    settings = 'kind = "superset"\ndashboards = ["1", "3", "4"]'
    secret = "analyst:a-throwaway-password"
    metric, other_metric, hidden_metric = "1:revenue", "1:orders", "2:payroll"
    new_definition = "SUM(amount) * 2"


class FakeBi(StandIn):
    def __init__(self, oracle=None):
        super().__init__(oracle)
        self.dashboards = dict(DASHBOARDS)
        self.tables = {ORDERS: (COLUMNS, [*SALES]), REVENUE: ({"region": "text", "revenue": "number"}, TOP)}

    def matching(self, text):
        return [id for id, title in self.dashboards.items() if text.lower() in title.lower()]

    def csv(self, chart):
        columns, rows = self.tables[chart]
        csv.writer(text := io.StringIO()).writerows([list(columns), *rows])
        return Reply(200, headers={"Content-Type": "text/csv"}, body=text.getvalue().encode())


class FakeSuperset(SupersetFacts, FakeBi):
    prefix = "/api/v1"

    def __init__(self, oracle=None):
        super().__init__(oracle)
        self.metrics = {
            1: [
                {"id": 1, "metric_name": "revenue", "expression": "SUM(amount)", "description": "Before tax"},
                {"id": 2, "metric_name": "orders", "expression": "COUNT(*)", "description": "Kept"},
            ],
            2: [{"id": 3, "metric_name": "payroll", "expression": "SUM(amount)"}],
        }

    def authenticate(self, request):
        if request.headers.get("Authorization") != f"Bearer jwt-number-{len(self.logins)}":
            return self.expired(request)
        return None

    @route("POST", "/security/login", login=True)
    def login(self, request):
        if "{username}:{password}".format(**request.json) != self.secret:
            return Reply(401, {"message": "Not authorized"})
        return {"access_token": f"jwt-number-{len(self.logins)}"}

    @route("GET", "/security/csrf_token/")
    def csrf(self, request):
        return Reply(200, {"result": "csrf"}, {"Set-Cookie": "session=cookie; HttpOnly; Path=/"})

    @route("GET", "/dashboard/")
    def listed(self, request):
        q = request.query["q"]
        text = re.search(r"value:'((?:!.|[^'!])*)'", q)
        ids = self.matching(re.sub("!(.)", r"\1", text[1]) if text else "")
        if one := re.search(r"opr:'eq',value:(\d+)\)", q):
            ids = [id for id in ids if id == int(one[1])]
        page, size = (
            map(int, paging.groups()) if (paging := re.search(r"page:(\d+),page_size:(\d+)\)$", q)) else (0, 20)
        )
        common = {
            "changed_on_utc": "2026-12-30T17:02:11.000000+0000",
            "owners": [{"first_name": "Ada", "last_name": "L"}],
        }
        rows = [{"id": id, "dashboard_title": self.dashboards[id], **common} for id in ids]
        return {"count": len(ids), "result": rows[page * size :][:size]}

    @route("GET", "/dashboard/{id}/charts")
    def placed(self, request, id):
        form = {"datasource": "1__table", "viz_type": "table"}
        rows = [
            {
                "id": chart,
                "slice_name": CHARTS[chart],
                "changed_on": "2026-12-30T17:02:11",
                "form_data": form | {"metrics": ["revenue"] * (chart == REVENUE)},
            }
            for chart, place in PLACES.items()
            if place == int(id)
        ]
        return {"result": rows}

    @route("GET", "/chart/{id}")
    def chart(self, request, id):
        if (id := int(id)) not in CHARTS:
            return Reply(404, {"message": "Not found"})
        saved = {
            "datasource": {"id": 1, "type": "table"},
            "form_data": {"slice_id": id},
            "queries": [{"row_limit": ROW_LIMIT if id == REVENUE else 10_000}] * (2 if id == REVENUE else 1),
        }
        chart = {"id": id, "slice_name": CHARTS[id], "dashboards": [{"id": PLACES[id]}]}
        return {"result": chart | {"query_context": json.dumps(saved)}}

    @route("POST", "/chart/data")
    def data(self, request):
        chart = request.json["form_data"]["slice_id"]
        assert len(request.json["queries"]) == 1 and chart != PAYROLL
        if chart == BROKEN:
            return Reply(400, {"message": CANARY})
        if request.json["result_format"] == "csv":
            return self.csv(chart)
        columns, rows = self.tables[chart]
        data = [dict(zip(columns, row, strict=True)) for row in rows]
        for row in data * ("sold_at" in columns):
            row["sold_at"] = datetime.fromisoformat(row["sold_at"]).replace(tzinfo=UTC).timestamp() * 1000
        types = [["number", "text", "time"].index(each) for each in columns.values()]
        return {"result": [{"colnames": list(columns), "coltypes": types, "data": data, "sql_rowcount": len(data)}]}

    @route("GET", "/dataset/{id}/related_objects")
    def related(self, request, id):
        if int(id) not in self.metrics:
            return Reply(404, {"message": "Not found"})
        return {"charts": {"count": 3, "result": []}, "dashboards": {"count": 1, "result": [{"id": int(id)}]}}

    @route("GET", "/dataset/{id}")
    def dataset(self, request, id):
        metrics = [each | {"changed_on": "2026-12-30T17:02:11"} for each in self.metrics[int(id)]]
        return {"result": {"id": int(id), "table_name": "sales", "metrics": metrics}}

    @route("PUT", "/dataset/{id}", writes=True)
    def update(self, request, id):
        assert (request.headers["X-CSRFToken"], request.headers["Cookie"]) == ("csrf", "session=cookie")
        known = {each["id"]: each for each in self.metrics[int(id)]}
        self.metrics[int(id)] = [known[each["id"]] | each for each in request.json["metrics"]]
        return {"id": int(id), "result": request.json}


class FakeMetabase(FakeBi):
    prefix = "/api"
    settings = 'kind = "metabase"\ncollections = ["5", "root"]'
    secret = "mb_a-throwaway-key"
    metric, other_metric, hidden_metric = "11", "12", "13"
    new_definition = '{"database":1,"type":"query","query":{"source-table":2,"aggregation":[["count"]]}}'
    collections = {1: 5, 2: 6, 3: None, 4: 5}
    types = {"time": "type/DateTime", "text": "type/Text", "number": "type/Decimal"}

    def __init__(self):
        super().__init__()
        self.cards = {id: self.card(id, name, self.collections[PLACES[id]]) for id, name in CHARTS.items()}
        for id, description, collection in ((11, "Before tax", 5), (12, "Kept", 5), (13, None, 6)):
            self.cards[id] = self.card(id, "revenue", collection) | {"type": "metric", "description": description}

    def card(self, id, name, collection):
        options = {"lib/uuid": "NEW"}
        aggregation = ["metric", options, 11] if id == REVENUE else ["sum", options, ["field", options, 7]]
        query = {"lib/type": "mbql/query", "database": 1, "stages": [{"source-table": 2, "aggregation": [aggregation]}]}
        card = {"id": id, "name": name, "collection_id": collection, "type": "question", "display": "table"}
        return card | {"dataset_query": query, "updated_at": "2026-12-30T17:02:11.482Z"}

    def authenticate(self, request):
        return None if request.headers.get("X-API-Key") == self.secret else Reply(401, body=b"Unauthenticated")

    def failed(self, request):
        return Reply(202, {"status": "failed", "error": CANARY, "data": {"rows": [], "cols": []}})

    @route("GET", "/search")
    def search(self, request):
        assert set(request.query) <= {"q", "models", "limit", "offset"} and request.query["models"] == "dashboard"
        hits = [
            {"id": id, "name": self.dashboards[id], "collection": {"id": self.collections.get(id, 6)}}
            | {"updated_at": UPDATED, "creator_common_name": "Ada L"}
            for id in self.matching(request.query.get("q", ""))
        ]
        return {"data": hits[int(request.query["offset"]) :][: int(request.query["limit"])], "total": len(hits)}

    @route("GET", "/dashboard/{id}")
    def dashboard(self, request, id):
        if (id := int(id)) not in self.dashboards:
            return Reply(404, body=b"Not found.")
        placed = [{"card": self.cards[chart], "series": []} for chart, place in PLACES.items() if place == id]
        # A text box, a card that the key may not read, and one that it may but the resource may not.
        placed += [{"card": {"query_average_duration": None}}, {"card": {"id": 99}, "series": [self.cards[PAYROLL]]}]
        found = {"id": id, "name": self.dashboards[id], "collection_id": self.collections[id], "updated_at": UPDATED}
        return found | {"dashcards": placed}

    @route("GET", "/card/{id}")
    def get_card(self, request, id):
        if int(id) not in self.cards:
            return Reply(404, body=b"Not found.")
        return json.loads(re.sub("NEW", lambda _: str(uuid.uuid4()), json.dumps(self.cards[int(id)])))

    @route("POST", "/card/{id}/query")
    def query(self, request, id):
        assert request.json == {} and int(id) != PAYROLL
        if int(id) == BROKEN:
            return self.failed(request)
        columns, rows = self.tables[int(id)]
        data = {"cols": [{"name": name, "base_type": self.types[kind]} for name, kind in columns.items()], "rows": rows}
        return Reply(202, {"status": "completed", "data": data | {"rows_truncated": ROW_LIMIT * (rows is TOP) or None}})

    @route("POST", "/card/{id}/query/csv")
    def export(self, request, id):
        assert request.json == {"format_rows": False} and int(id) != PAYROLL
        if int(id) == BROKEN:
            return Reply(200, headers={"Content-Type": "text/csv"}, body=json.dumps(self.failed(request).json).encode())
        return self.csv(int(id))

    @route("PUT", "/card/{id}", writes=True)
    def update(self, request, id):
        assert set(request.json) <= {"dataset_query", "description"}
        self.cards[int(id)] |= request.json
        return self.cards[int(id)]
