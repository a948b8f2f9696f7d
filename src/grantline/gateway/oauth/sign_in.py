"""The authorisation code flow with PKCE, for whichever surface receives the browser."""

import secrets
from collections.abc import Mapping

from msgspec import Struct, field
from yarl import URL

from grantline.contract.errors import CallError, did_you_mean
from grantline.gateway.oauth.personal import PersonalTokens
from grantline.gateway.oauth.server import DeadGrant, pkce_challenge, shown_code
from grantline.gateway.resources import Resource
from grantline.store.grants import Client

SIGN_IN_SECONDS = 600


def accounts(resources: Mapping[str, Resource]) -> dict[str, PersonalTokens]:
    """The resources that people sign in to."""
    return {name: each.oauth for name, each in resources.items() if isinstance(each.oauth, PersonalTokens)}


def account(among: Mapping[str, PersonalTokens], name: str) -> PersonalTokens:
    if name not in among:
        mend = did_you_mean(name, among) or ' One needs `flow = "authorization_code"` in its `credential.oauth`.'
        raise CallError("not_found", f"`{name}` is not a resource to sign in to.{mend}")
    return among[name]


class Attempt(Struct):
    """The surface must see to it that an answer bears this `state`, and is taken once."""

    resource: str
    user: str
    return_to: str
    state: str = field(default_factory=lambda: secrets.token_urlsafe(32))
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(48))
    client: Client | None = None

    async def address(self, keeper: PersonalTokens) -> str:
        """Where the browser must go. It may register a client, so keep the attempt only after this."""
        server = keeper.server
        if "S256" not in (await server.metadata()).code_challenge_methods_supported:
            raise server.failure("does not offer PKCE with S256, without which nobody is signed in.")
        if not (client_id := server.settings.client_id):
            self.client = await server.register(self.return_to)
            client_id = self.client.client_id
        query = {
            "response_type": "code",
            "client_id": client_id,
            "redirect_uri": self.return_to,
            "state": self.state,
            **pkce_challenge(self.verifier),
            **server.wanted,
        }
        page = URL(await server.endpoint("authorization_endpoint"))
        if "offline_access" in server.settings.scopes and "prompt" not in page.query:
            query["prompt"] = "consent"  # OpenID providers ignore that scope without it
        return str(page.update_query(query))

    async def finish(self, keeper: PersonalTokens, answer: Mapping[str, str], by: str) -> None:
        server = keeper.server
        metadata = await server.metadata()
        unnamed = None if metadata.authorization_response_iss_parameter_supported else metadata.issuer
        if metadata.issuer and answer.get("iss", unnamed) != metadata.issuer:
            raise CallError("denied", "The answer is from another authorisation server, so nobody was signed in.")
        if not answer.get("code"):
            reason = shown_code(answer.get("error", ""))
            mend = "Nothing has changed. If you did not decline, check the credential's `scopes`."
            raise CallError("denied", f"The sign-in to `{self.resource}` was refused ({reason}). {mend}")
        form = {"grant_type": "authorization_code", "code": answer["code"], "code_verifier": self.verifier}
        try:
            tokens = await server.tokens(form | {"redirect_uri": self.return_to} | server.target, self.client)
        except DeadGrant:
            raise server.failure("did not confirm this sign-in. Start again.") from None
        await keeper.sign_in(self.user, tokens, by, self.client)
