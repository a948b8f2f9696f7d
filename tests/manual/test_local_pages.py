"""Pages that need only this machine."""

import ast
import asyncio

from tests.browser.conftest import running
from tests.graph.test_gitnexus import stand_in
from tests.manual.reader import follows
from tests.support import chromium
from tests.support.project import Project
from tests.support.surfaces import served

ISSUE = ("tracker.get_issue", {"id": 7})


@follows("README.md", "docs/setup.md")
def test_a_new_reader_sets_up_their_project(reader):
    reader.run("mkdir -p ~/.config/fish/completions")
    reader.writes["your-project"], reader.reads["tracker"] = ".", ISSUE
    reader.follow()


@follows("docs/tutorial.md")
def test_a_new_reader_gets_through_the_tutorial(reader):
    reader.run("cd ~")
    reader.follow(until="ACTION_ID")
    reader.writes["ACTION_ID"] = reader.last(r"act_\w+")
    reader.follow()


@follows("docs/git.md")
def test_a_reader_narrows_a_repository(reader):
    reader.has_a_project()
    reader.machine.write("customers/list.txt", "Refund North Bakery")
    reader.follow()
    assert reader.calls("code.read_file", {"path": "customers/list.txt"})["error"]["code"] == "denied"


@follows("docs/test-results.md")
def test_a_reader_serves_test_results(reader):
    reader.has_a_project()
    reader.run("cp test-results/junit.xml .")
    reader.follow()


@follows("docs/ledger.md")
def test_a_reader_queries_the_ledger(reader):
    reader.has_a_project()
    record = reader.calls("code.list_files", {}, "--session-id", "run-42")["audit_ref"]
    reader.reads["ledger"] = ("audit.query_trace", {"session_id": "run-42"})
    reader.follow()
    assert record in reader.said


@follows("docs/documents.md")
def test_a_reader_serves_documents_and_writes_a_card(reader):
    reader.has_a_project()
    (card,) = reader.takes("markdown")
    reader.machine.write("cards/window.md", card)
    reader.follow()
    (found,) = reader.calls("knowledge_card.search", {"query": "working days"})["items"]
    assert (found["fields"]["title"], found["fields"]["reviewer"]) == ("Refund window", "risk")


@follows("docs/code-map.md")
def test_a_reader_maps_their_code(reader):
    reader.has_a_project()
    commit = reader.run("git rev-parse HEAD").strip()
    reader.machine.install("gitnexus", *stand_in(reader.machine.project / "src", commit))
    reader.follow()


@follows("docs/browser.md")
def test_a_reader_reads_recordings_and_captures_a_page(reader):
    reader.has_a_project()
    site = reader.starts(running())
    site.routes["/"] = "<title>Orders</title>"
    # Chromium's sandbox cannot run as root, as the page says.
    own = f'executable = "{chromium.executable()}"\nsandbox = false'
    reader.writes['["http://localhost:3000"]'] = f'["{site.url}"]\n{own}'
    reader.follow()
    assert reader.calls("browser.capture_page", {"url": site.url})["items"][0]["fields"]["status"] == 200


@follows("docs/tool-search.md")
def test_a_reader_turns_on_tool_search(reader):
    reader.has_a_project()
    reader.exports("GRANTLINE_SEARCH_MODEL", "off")  # tests/road/test_tool_ranking.py fetches it, from a stand-in
    reader.follow()
    assert reader.calls("tools.search", {"query": "query the database"})["items"][0]["object_id"] == "db.query"


@follows("docs/surfaces.md")
def test_a_reader_calls_from_python_and_the_command_line(reader, monkeypatch):
    reader.has_a_project()
    project = Project(reader.machine.project, None)
    reader.writes["http://127.0.0.1:8750"] = reader.starts(served(project)).url
    monkeypatch.chdir(project.folder)
    names = {"token": project.token()}
    for source in reader.takes("python"):
        if running := eval(compile(source, "surfaces.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names):
            asyncio.run(running)
        assert names.pop("result").items[0].fields["rows"] == [[1]]
    reader.follow()
