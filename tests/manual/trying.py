"""What a page leaves unsaid after a configuration: `pin`, `check` and a first read.

These are the real commands, run in the test's process to spare three start-ups for each example.
"""

import json

from click.testing import CliRunner

from grantline.surfaces.cli import grantline

_KINDS = {
    ("audit.query_trace", "{}"): "audit",
    ("bi.search_dashboards", "{}"): "metabase superset",
    ("browser.list_recordings", "{}"): "browser",
    ("code.list_files", "{}"): "git",
    ("context.search", '{"query": "refund"}'): "context",
    ("crm.search_accounts", "{}"): "hubspot",
    ("db.list_tables", "{}"): "sql",
    ("docs.search", '{"query": "refund"}'): "confluence feishu_docs folder notion",
    ("feishu.list_departments", "{}"): "feishu",
    ("finance.search_expenses", "{}"): "erpnext",
    ("github.search_repositories", "{}"): "github",
    ("graph.find_symbol", '{"name": "save"}'): "gitnexus",
    ("graph.find_symbol", '{"name": "refund"}'): "codemap",
    ("knowledge_card.search", '{"query": "refund"}'): "cards",
    ("logs.search", "{}"): "logfiles loki opensearch",
    ("project.search_tasks", "{}"): "choerodon feishu_project jira linear zentao",
    ("tests.list_executions", "{}"): "reports",
    ("wecom.list_departments", "{}"): "wecom",
}
READS = {kind: (name, json.loads(arguments)) for (name, arguments), kinds in _KINDS.items() for kind in kinds.split()}


def command(folder, *arguments):
    return CliRunner().invoke(grantline, [*arguments, "--project-dir", str(folder)], catch_exceptions=False)


def accept(folder):
    done = command(folder, "pin", "--yes")
    assert done.exit_code == 0, done.output


def call(folder, name, arguments, *options):
    done = command(folder, "call", name, json.dumps(arguments), *options)
    assert done.stdout, done.output
    return json.loads(done.stdout)


def everything(folder, resources, own_reads):
    accept(folder)
    checks = json.loads(command(folder, "check", "--json").stdout)["checks"]
    # A shared credential is always warned of, also where it is meant.
    wrong = [each for each in checks if each["level"] in ("warning", "error") and "one account" not in each["message"]]
    assert not wrong, json.dumps(wrong, indent=1)
    for resource, table in resources.items():
        if "kind" in table and "read" in table["allow"]:
            if resource in own_reads:
                result = call(folder, *own_reads[resource])
            else:
                assert table["kind"] in READS, f"The page's test must give `reads` for {resource}"
                name, arguments = READS[table["kind"]]
                result = call(folder, name, arguments | {"resource": resource})
            assert result["status"] == "ok" and result["items"], json.dumps(result, indent=1)
            assert result["source"]["resource"] == resource
