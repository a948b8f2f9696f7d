import subprocess
import sys

PROGRAM = """
import sys
from grantline.surfaces.mcp.loading import importing_the_sdk

with importing_the_sdk():
    import grantline.surfaces.http.server, grantline.surfaces.mcp.stdio
assert "mcp.client" not in sys.modules

import mcp, pydantic
from mcp.server import MCPServer

assert mcp.Client and mcp.server.MCPServer is MCPServer and not hasattr(mcp, "nothing")
assert pydantic.create_model("Own", number=int).__pydantic_complete__
"""


def test_a_server_loads_no_sdk_client_yet_a_users_tool_finds_the_sdk_and_pydantic_as_usual():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
