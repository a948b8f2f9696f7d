"""Linear's GraphQL documents, and the shapes of their answers. All that varies travels as variables."""

from typing import Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")

_ISSUE = """id identifier url updatedAt title dueDate priority priorityLabel team { key } state { name type }
    assignee { id name } creator { id name } projectMilestone { id name }"""
_PAGE = "pageInfo { hasNextPage endCursor }"
_COMMENT = "id url updatedAt body user { id name }"

# Each names its one field `result`, so that one envelope reads them all.
ISSUES = f"""query($filter: IssueFilter, $first: Int, $after: String) {{
    result: issues(filter: $filter, first: $first, after: $after) {{ nodes {{ {_ISSUE} }} {_PAGE} }} }}"""
ISSUE = f"""query($id: String!, $comments: Boolean!) {{ result: issue(id: $id) {{ {_ISSUE} description
    comments(first: 100) @include(if: $comments) {{ nodes {{ {_COMMENT} createdAt }} {_PAGE} }} }} }}"""
MILESTONES = f"""query($filter: ProjectMilestoneFilter, $first: Int, $after: String) {{
    result: projectMilestones(filter: $filter, first: $first, after: $after) {{
    nodes {{ id name updatedAt targetDate status project {{ id url }} }} {_PAGE} }} }}"""
TEAMS = """query($filter: TeamFilter) { result: teams(filter: $filter, first: 1) {
    nodes { id states(first: 100) { nodes { id name } } } } }"""
VIEWER = "query { result: viewer { id name } }"
COMMENT = f"query($id: String) {{ result: comment(id: $id) {{ {_COMMENT} children(first: 1) {{ nodes {{ id }} }} }} }}"
CREATE_COMMENT = f"""mutation($input: CommentCreateInput!) {{
    result: commentCreate(input: $input) {{ success comment {{ {_COMMENT} }} }} }}"""
DELETE_COMMENT = "mutation($id: String!) { result: commentDelete(id: $id) { success } }"
CREATE_ISSUE = """mutation($input: IssueCreateInput!) {
    result: issueCreate(input: $input) { success issue { identifier url } } }"""
UPDATE_ISSUE = """mutation($id: String!, $input: IssueUpdateInput!) {
    result: issueUpdate(id: $id, input: $input) { success } }"""


class Data(Struct, Generic[T]):
    result: T


class Answer(Struct, Generic[T]):
    data: Data[T]


class Camel(Struct, rename="camel"):
    pass


class PageInfo(Camel):
    has_next_page: bool
    end_cursor: str | None


class Nodes(Camel, Generic[T]):
    nodes: list[T]
    page_info: PageInfo | None = None

    @property
    def next(self) -> str | None:
        return self.page_info.end_cursor if self.page_info and self.page_info.has_next_page else None


class Named(Camel):
    id: str
    name: str


class Keyed(Camel):
    key: str


class State(Camel):
    name: str
    type: str


class Comment(Camel):
    id: str
    url: str
    updated_at: str
    body: str
    user: Named | None
    created_at: str = ""


class Thread(Comment, kw_only=True):
    children: Nodes[object]


class Linked(Camel):
    identifier: str
    url: str


class Issue(Linked):
    id: str
    updated_at: str
    title: str
    due_date: str | None
    priority: float
    priority_label: str
    team: Keyed
    state: State
    assignee: Named | None
    creator: Named | None
    project_milestone: Named | None
    description: str | None = None
    comments: Nodes[Comment] | None = None


class Project(Camel):
    id: str
    url: str


class Milestone(Named):
    updated_at: str
    target_date: str | None
    status: str
    project: Project


class Team(Camel):
    id: str
    states: Nodes[Named]


class Outcome(Camel):
    success: bool
    issue: Linked | None = None
    comment: Comment | None = None


class Extensions(Camel):
    type: str = ""
    code: str = ""


class Error(Camel):
    message: str = ""
    extensions: Extensions | None = None


class Errors(Camel):
    errors: list[Error] = []
    data: object = None
