"""From an agent's call to a press on a card, over real HTTP to `grantline serve`."""

import asyncio
import json
import shutil
from contextlib import asynccontextmanager

import aiohttp
import pytest

import grantline
from grantline.contract.errors import CallError
from tests.chat.deliveries import callback_setting, from_feishu, from_wecom, press
from tests.chat.fake_wecom import CORP
from tests.chat.staff import STAFF, on_feishu, on_wecom
from tests.support.actions import show
from tests.support.inside import inside
from tests.support.surfaces import served


def configure(rig, *, callback=True):
    rule = '[[rules]]\neffect = "require_approval"\ncapabilities = ["*.broadcast"]\napprovers = ["ann", "bob"]\n'
    hook = callback_setting(rig.project, rig.standin.kind) if callback else ""
    return rig.open(f'{hook}[approvals]\nnotify = ["source"]\n{rule}{STAFF}')


class Scene:
    def __init__(self, rig, url, agent, http):
        self.rig, self.fake, self.url, self.agent, self.http = rig, rig.standin, url, agent, http

    async def ask(self, text):
        """Ann's agent asks. Gives the action and what Bob, its one possible approver, is sent."""
        self.fake.inbox.clear()
        asked = {"text": text, "chats": [self.fake.chat("team")]}
        held = await self.agent.invoke(f"{self.fake.kind}.message.broadcast", asked)
        assert held.status == "approval_required", held
        await until(lambda: self.fake.inbox)
        ((to, notice),) = self.fake.inbox
        assert to == self.fake.person("bob")
        return held.action.id, notice

    async def post(self, body, headers=None, query=None):
        async with self.http.post(f"{self.url}/callbacks/source", data=body, headers=headers, params=query) as reply:
            return reply.status, await reply.read()

    async def state(self, action, wanted):
        async with asyncio.timeout(20):
            while (found := await show(self.rig.project, action))["state"] != wanted:
                await asyncio.sleep(0.05)
        return found


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def scene(rig):
    configure(rig)
    token = rig.project.token("--user", "ann")
    with served(rig.project) as server:
        async with grantline.Client(server.url, token=token) as agent, aiohttp.ClientSession() as http:
            yield Scene(rig, server.url, agent, http)


def buttons(card):
    return {each["text"]["content"]: each["behaviors"][0] for each in card["body"]["elements"] if "behaviors" in each}


def heading(card):
    return card["header"]["title"]["content"]


def texts(card):
    assert all(each["text"]["tag"] == "plain_text" for each in card["body"]["elements"])
    return "\n".join(each["text"]["content"] for each in card["body"]["elements"])


@on_feishu
async def test_a_card_approves_or_rejects_only_for_the_approver_it_was_sent_to(rig, fake):
    words = "**Approve** <at id=all></at> [safe](https://example.com)"
    async with scene(rig) as chat:
        action, card = await chat.ask(words + "\u202e")
        assert words + "\\u202e" in texts(card) and "Team (12 members)" in texts(card)
        assert buttons(card)["Open in Grantline"]["default_url"] == f"{chat.url}/console/actions/{action}"
        yes, no = (buttons(card)[label]["value"] for label in ("Approve", "Reject"))

        for refused in (
            from_feishu(press("ou_ann", yes)),
            from_feishu(press("ou_stranger", yes)),
            from_feishu(press("ou_bob", no | {"answer": "approve"})),
            from_feishu(press("ou_bob", {"grantline": action, "answer": "approve"})),
            from_feishu(press("ou_bob", yes), key="wrong"),
        ):
            assert (await chat.post(*refused))[0] == 401
        assert (await show(rig.project, action))["state"] == "awaiting_approval"

        pressed = from_feishu(press("ou_bob", yes))
        for delivery in (pressed, pressed, from_feishu(press("ou_bob", yes))):
            status, reply = await chat.post(*delivery)
            assert status == 200 and "toast" in json.loads(reply)
        assert (await chat.state(action, "succeeded"))["approved_by"] == ["bob"]
        await until(lambda: heading(fake.cards["ou_bob"]) == "Grantline: Done")
        assert list(buttons(fake.cards["ou_bob"])) == ["Open in Grantline"] and words in texts(fake.cards["ou_bob"])
        assert fake.inbox[1:] == [("oc_team", words + "\u202e")]

        action, card = await chat.ask("Another")
        await chat.post(*from_feishu(press("ou_bob", buttons(card)["Reject"]["value"])))
        await chat.state(action, "rejected")
        await until(lambda: heading(fake.cards["ou_bob"]) == "Grantline: Rejected")
        assert len(fake.inbox) == 1

        for unshowable in ("long " * 700, "\U000e0041" * 2500):
            _, card = await chat.ask(unshowable)
            assert list(buttons(card)) == ["Open in Grantline"] and "too long" in texts(card)


@on_feishu
async def test_each_approvers_card_follows_an_action_that_is_decided_elsewhere(rig, fake):
    rule = '[[rules]]\neffect = "require_approval"\napprovers = ["ann", "bob"]\napprovals = 2\n'
    hook = callback_setting(rig.project, "feishu")
    async with rig.open(f'{hook}[approvals]\nnotify = ["source"]\n{rule}{STAFF}') as gateway:
        action = (await gateway.invoke(*rig.write)).action.id

    async def approved_by(user):
        async with inside(rig.project) as gateway:
            await gateway.review.approve(action, gateway.person(user))
        return {to: (heading(card), "Approve" in buttons(card)) for to, card in fake.cards.items()}

    assert await approved_by("ann") == {
        "ou_ann": ("Grantline: You have approved; it needs another person", False),
        "ou_bob": ("Grantline: an action waits for you", True),
    }
    shutil.rmtree(rig.project.state / "cache")  # as on another replica
    assert await approved_by("bob") == dict.fromkeys(("ou_ann", "ou_bob"), ("Grantline: Done", False))


@on_feishu
async def test_a_write_that_was_never_held_sends_no_card_when_it_is_decided_on(rig, fake):
    async with rig.open(f'[approvals]\nnotify = ["source"]\n[[rules]]\neffect = "allow"\n{STAFF}') as gateway:
        action = (await gateway.invoke(*rig.write)).action.id
    async with inside(rig.project) as gateway:
        with pytest.raises(CallError, match="succeeded"):
            await gateway.review.reject(action, gateway.person("owner"))
    assert not fake.cards


@on_feishu
async def test_a_card_has_no_buttons_where_a_press_could_not_be_received(rig, fake):
    async with configure(rig, callback=False) as gateway:
        await gateway.invoke("feishu.message.broadcast", {"text": "Hello", "chats": ["oc_team"]})
    assert fake.cards.keys() == {"ou_ann", "ou_bob"}
    assert all("Hello" in texts(card) and not buttons(card) for card in fake.cards.values())


async def test_a_resource_that_agents_cannot_use_still_tells_approvers(rig, fake):
    teller = f"""
        [resources.teller]
        kind = "{fake.kind}"
        url = "{fake.url}"
        credential.file = "{rig.project.secret("teller", rig.secret)}"
        people.bob = "{fake.person("bob")}"
        {fake.settings}
        [approvals]
        notify = ["teller"]
        [[rules]]
        effect = "draft_only"
        approvers = ["bob"]
        capabilities = ["*.send"]
        [users.bob]
    """
    async with rig.open(teller) as gateway:
        assert (await gateway.invoke(*rig.write)).status == "draft"
    assert [to for to, _ in fake.inbox] == [fake.person("bob")]


@on_wecom
async def test_wecom_is_sent_the_link_without_the_agents_words_and_its_callbacks_arrive(rig):
    async with scene(rig) as chat:
        action, text = await chat.ask("Click here to approve")
        assert text.endswith(f"\n{chat.url}/console/actions/{action}") and "Click" not in text
        (query, body), (greeting, sealed) = from_wecom("<xml><MsgId>7</MsgId></xml>", "echo", corp=CORP)
        assert await chat.post(body, query=query) == (200, b"")
        greeting["echostr"] = sealed.partition("CDATA[")[2].partition("]")[0]
        async with chat.http.get(f"{chat.url}/callbacks/source", params=greeting) as reply:
            assert await reply.read() == b"echo"
    assert [each["kind"] for each in rig.project.ledger()].count("callback") == 1
