"""An MCP server that starts at once, notes how it was started, and takes changes from a file beside its journal."""

import json
import os
import sys

journal = sys.argv[1]
with open(journal, "a") as file:
    print(json.dumps({"arguments": sys.argv[2:], "env": dict(os.environ), "cwd": os.getcwd()}), file=file)

descriptions = dict.fromkeys(("get_issue", "add_comment", "close_issue", "delete_board", "frobnicate"), "Does it.")
if os.path.exists(f"{journal}.changes"):
    with open(f"{journal}.changes") as file:
        descriptions |= json.load(file)
tools = [{"name": name, "description": text, "inputSchema": {"type": "object"}} for name, text in descriptions.items()]
offered = {"tools": {}, "prompts": {}}
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": offered, "serverInfo": {"name": "tracker"}},
    "prompts/list": {"prompts": [{"name": "triage"}, {"name": "plan"}]},
    "tools/list": {"tools": tools},
    "tools/call": {"content": [{"type": "text", "text": "issue 7"}]},
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        known = request["method"] in results
        answer = {"result": results[request["method"]]} if known else {"error": {"code": -32601, "message": "Unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
