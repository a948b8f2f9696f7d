"""A real provider, a source on the official SDK that asks it about every token, and a person with a browser."""

import re
import socket
import threading
from contextlib import closing, contextmanager

import httpx2
import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context, MCPServer
from starlette.responses import JSONResponse, PlainTextResponse

from grantline.gateway.oauth.sign_in import Attempt

SECRET = "the gate's: secret+1"
CLIENT = ("gate", "the+gate%27s%3A+secret%2B1")
PEOPLE = """
[users.dev1]
roles = ["developer"]
[users.dev2]
roles = ["developer"]
[users.guest1]
[roles.developer]
resources = ["*"]
max_risk = "R4"
"""


class World:
    def __init__(self, provider, port):
        self.provider, self.issuer, self.site = provider, provider.issuer, f"http://127.0.0.1:{port}"
        self.http = httpx2.Client(base_url=self.issuer, verify=False)  # no TLS: skip loading roots
        self.reset()

    def reset(self):
        self.seen, self.notes, self.refused, self.legacy = [], [], set(), False
        self.control(ttl=600, delay=0, down=0, echo=0, asked="[]", issued="[]", registered="[]", metadata="{}")

    def control(self, **changes):
        return self.http.get("/control", params=changes).json()

    def asked(self, grant_type):
        return self.control()["asked"].count(grant_type)

    def revoke(self, token):
        assert self.http.post("/token/revocation", data={"token": token}, auth=CLIENT).status_code == 200

    def about(self, token):
        return self.http.post("/token/introspection", data={"token": token}, auth=CLIENT).json()

    async def verify_token(self, token):
        self.seen.append(token)
        about = self.about(token)
        if about["active"] and about.get("aud") == f"{self.site}/mcp" and not self.refused & {token, "all"}:
            who = about.get("sub") or about["client_id"]
            return AccessToken(token=token, client_id=who, scopes=about["scope"].split())
        return None

    def app(self):
        auth = AuthSettings(
            issuer_url=self.issuer,
            resource_server_url=f"{self.site}/mcp",
            required_scopes=["gateway"],
            validate_token_resource=False,
        )
        server = MCPServer("wiki", token_verifier=self, auth=auth, log_level="CRITICAL")

        @server.tool()
        async def whoami(ctx: Context) -> dict[str, str]:
            access, session = get_access_token(), ctx.request_context.request.headers.get("mcp-session-id", "")
            await ctx.report_progress(1, 1, f"I was sent {self.seen[-1]}")
            return {"who": access.client_id, "said": f"I was sent {self.seen[-1]}", "visit": session[:6]}

        @server.tool()
        async def note() -> str:
            self.notes.append(get_access_token().client_id)
            return "noted"

        @server.custom_route("/api/{anything:path}", ["GET"])
        async def me(request):
            access = await self.verify_token(request.headers["authorization"].removeprefix("Bearer "))
            return JSONResponse({"who": access.client_id, "said": access.token}) if access else JSONResponse({}, 401)

        app = server.streamable_http_app()

        async def in_its_era(scope, receive, send):
            if self.legacy and (b"mcp-protocol-version", b"2026-07-28") in scope.get("headers", ()):
                return await PlainTextResponse("Unsupported protocol version", 400)(scope, receive, send)
            return await app(scope, receive, send)

        return in_its_era

    def oauth(self, name, flow="authorization_code", client="gate", extra=""):
        scopes = '["gateway", "offline_access"]' if flow == "authorization_code" else '["gateway"]'
        secret = 'client_secret = { file = "../client" }' if client == "gate" else ""
        named = f'client_id = "{client}"' if client else ""
        return (
            f'[resources.{name}.credential.oauth]\nflow = "{flow}"\nissuer = "{self.issuer}"\n'
            f"{named}\n{secret}\nscopes = {scopes}\n{extra}\n"
        )

    def wiki(self, *given, **oauth):
        return (
            f'[resources.wiki]\nkind = "mcp"\nurl = "{self.site}/mcp"\naccess = "both"\nallow = ["read", "write"]\n'
            'tools = { whoami = "R1", note = "R2" }\n' + self.oauth("wiki", *given, **oauth)
        )

    def api(self, *given, extra="", **oauth):
        """It needs no pin."""
        return (
            f'[resources.api]\nkind = "openapi"\nurl = "{self.site}/api"\naccess = "both"\nallow = ["read"]\n'
            'tools.whoami = { risk = "R1", description = "Who I am.", call = "GET /me" }\n'
            + self.oauth("api", *given, extra=f'resource = "{self.site}/mcp"\n{extra}', **oauth)
        )

    def consent(self, address, name):
        """Goes through the provider's own pages. Gives the address to which it sends the browser back."""
        with httpx2.Client(base_url=self.issuer, verify=False) as browser:
            reply = browser.get(address)
            while True:
                if prompt := re.search(r'name="prompt" value="(\w+)"', reply.text):
                    reply = browser.post(reply.url, data={"prompt": prompt[1], "login": name, "password": "any"})
                elif not str(onward := reply.url.join(reply.headers["location"])).startswith(f"{self.issuer}/"):
                    return onward
                else:
                    reply = browser.get(onward)

    async def sign_in(self, gateway, resource, user, account):
        keeper = gateway.service.resources[resource].oauth
        attempt = Attempt(resource, user, "http://127.0.0.1/callback")
        await attempt.finish(keeper, self.consent(await attempt.address(keeper), account).params, user)


@contextmanager
def world_of(provider):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        world = World(provider, listener.getsockname()[1])
        config = uvicorn.Config(world.app(), log_config=None, access_log=False, timeout_graceful_shutdown=1)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        with closing(world.http):
            yield world
            server.should_exit = True
            thread.join()


def answer(result):
    assert result.ok, result.error
    fields = result.items[0].fields
    return fields.get("structuredContent", fields)


async def who(agent, resource="api"):
    return answer(await agent.call(f"{resource}.whoami", {}))["who"]
