"""Signing in where the configuration names no client."""

import json

import pytest

from grantline.contract.errors import CallError
from tests.console.desk import console, text_of
from tests.oauth.test_grants import sign_in_due
from tests.oauth.world import who
from tests.support.inside import inside


def at_the_provider(world):
    """A source that is its own authorisation server."""
    return f"""
        [resources.api]
        kind = "openapi"
        url = "{world.issuer}"
        access = "both"
        allow = ["read"]
        tools.me = {{ risk = "R1", description = "Who I am.", call = "GET /me" }}
        credential.oauth = {{ flow = "authorization_code", scopes = ["openid"] }}
    """


@pytest.mark.parametrize("method", ["none", "client_secret_basic", "client_secret_post"])
async def test_a_registered_client_stays_sealed_and_refreshes_and_revokes_after_a_restart(project, world, method):
    world.control(metadata=json.dumps({"token_endpoint_auth_methods_supported": ["private_key_jwt", method]}))
    async with inside(project, world.api(client=None)) as gateway:
        await sign_in_due(world, gateway)
    async with inside(project) as gateway:
        assert await who(await gateway.agent()) == "ada"
        assert await gateway.service.resources["api"].oauth.sign_out("owner", "owner")
    (client,) = world.control()["registered"]
    assert (client["token_endpoint_auth_method"], client["application_type"]) == (method, "native")
    assert world.asked("refresh_token") == 1
    assert not world.about(world.seen[-1])["active"]
    assert client.get("client_secret", client["client_id"]).encode() not in project.stored()


async def test_a_person_whose_client_the_server_dropped_signs_in_again_from_the_console(project, world):
    async with console(project, world.api(client=None)) as gateway:
        await sign_in_due(world, gateway)
        (client,) = world.control()["registered"]
        managing = {"authorization": f"Bearer {client['registration_access_token']}"}
        assert world.http.delete(client["registration_client_uri"], headers=managing).status_code == 204
        agent, visitor = await gateway.agent(), await gateway.visitor("owner")
        assert "is no longer signed in" in (await agent.call("api.whoami", {})).error.message

        leaving = await visitor.get("/accounts/api/sign-in", follow_redirects=False)
        assert "Signed in" in text_of(await visitor.get(world.consent(leaving.headers["location"], "grace")))
        assert await who(agent) == "grace"


async def test_a_source_that_is_its_own_authorisation_server_needs_no_issuer(project, world):
    async with inside(project, at_the_provider(world)) as gateway:
        await world.sign_in(gateway, "api", "owner", "ada")
        assert (await (await gateway.agent()).call("api.me", {})).items[0].fields["sub"] == "ada"


def test_another_site_that_a_source_names_is_the_operators_to_accept(project, world):
    line = f'issuer = "{world.issuer}"'
    project.configure(world.wiki(client=None).replace(line, ""))
    assert f"If you trust it, set `{line}`" in project.run("login", "wiki", "--port", 0).stderr
    assert world.control()["registered"] == []


@pytest.mark.parametrize(
    ("metadata", "scope", "said"),
    [
        ({"token_endpoint": "SITE/token"}, "openid", "is on another site"),
        ({"registration_endpoint": None}, "openid", "does not let clients register themselves.* set `client_id`"),
        ({}, "nonesuch", r"registered no client \(HTTP 400, invalid_client_metadata\). Check `scopes`"),
    ],
)
async def test_a_sign_in_that_cannot_register_says_what_to_set(project, world, metadata, scope, said):
    world.control(metadata=json.dumps(metadata).replace("SITE", world.site))
    async with inside(project, at_the_provider(world).replace("openid", scope)) as gateway:
        with pytest.raises(CallError, match=said):
            await world.sign_in(gateway, "api", "owner", "ada")


def test_only_a_sign_in_can_do_without_a_client(project, world):
    project.configure(world.api("client_credentials", client=None))
    assert "client_id" in project.run("tools").stderr
