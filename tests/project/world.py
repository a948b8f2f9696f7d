"""What every tracker's stand-in holds, so that one suite can ask the same of each.

To add a vendor, write tests/project/fake_KIND.py with a subclass of `FakeTracker`. The suite finds it by itself.
"""

from dataclasses import dataclass, field

from tests.support.standin import StandIn

UPDATED = "2026-12-30T17:02:11Z"


@dataclass
class Row:
    number: int
    project: str
    """`shop`, which the resource reaches, or `hr`, which it does not."""
    title: str
    state: str = "todo"
    assignee: str | None = None
    """`ada`, who owns the credential, or `bo`. Their names are Ada and Bo."""
    description: str = ""
    due: str | None = None
    comments: list[str] = field(default_factory=list)
    replies: int = 0
    """To each comment, where the vendor has threads."""


class FakeTracker(StandIn):
    """Serves `rows` and `milestones` in its vendor's form, and applies writes to them."""

    kind: str
    more_settings = ""
    secret = "s3cret-of-the-source"
    projects = {"shop": "SHOP", "hr": "HR"}
    """As `projects` in the settings and the `project` argument name them."""
    people = {"ada": "ada", "bo": "bo"}
    """Their `assignee_id`."""
    statuses = {"todo": "To Do", "doing": "In Progress", "done": "Done"}
    create_with = {}
    """Arguments that `create_task` needs here beside `title`."""
    has_comments = True

    def __init__(self):
        super().__init__(self.load_oracle())
        rows = [
            Row(1, "shop", "Refund fails", "doing", "ada", "Steps:\n1. 退款 <b> & `x`", "2027-02-01", ["Seen it"]),
            Row(2, "shop", "Refund is slow", "todo", "bo"),
            Row(3, "hr", "Refund the salary", "todo", "ada"),
            Row(4, "shop", "New basket", "done", "bo"),
            Row(5, "shop", "Dark theme"),
            Row(6, "shop", "Gift cards"),
        ]
        self.rows = {row.number: row for row in rows}
        self.milestones = {"shop": ["Spring", "Summer", "Autumn"], "hr": ["Reviews"]}

    def load_oracle(self):
        return None

    def task_id(self, row):
        return f"{self.projects[row.project]}-{row.number}"

    def row(self, task_id):
        return next((row for row in self.rows.values() if self.task_id(row) == task_id), None)

    def add(self, project, title, **more):
        row = self.rows[len(self.rows) + 1] = Row(len(self.rows) + 1, project, title, **more)
        return row
